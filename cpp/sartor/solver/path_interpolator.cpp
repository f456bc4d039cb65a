#include "sartor/solver/path_interpolator.h"

namespace sartor {
namespace {

// Whether an input can reach A or Q, as against only the terms' weights and forms.
bool affects_matrices(const Description& description, Index input) {
  std::vector<char> depends;
  for (const Instruction& step : description.program) {
    depends.push_back((step.operation == Operation::input && step.constants[0] == input) ||
                      std::ranges::any_of(step.arguments, [&](int argument) { return depends[argument]; }));
  }
  return std::ranges::any_of(description.terms, [&](const TermSpec& term) {
    const bool slack_may_change = term.kind == TermSpec::zero || term.kind == TermSpec::at_most_zero;
    return depends[term.argument] || term.level != kNone || term.kind == TermSpec::quadratic || slack_may_change;
  });
}

struct Shares {
  double low, high;

  double mix(double one, double other) const { return one == other ? one : low * one + high * other; }
  Piecewise mix(const Piecewise& one, const Piecewise& other) const {
    return one == other || high == 0 ? one : low == 0 ? other : low * one + high * other;
  }
  Vector tilts(const Term& one, const Term& other) const {
    return Vector::NullaryExpr(one.size(), [&](Index i) { return mix(one.tilt(i), other.tilt(i)); });
  }
};

bool have_same_weights(const Term& one, const Term& other) {
  for (Index i = 0; i < one.size(); ++i) {
    if (one.weight(i) != other.weight(i) || one.tilt(i) != other.tilt(i)) return false;
  }
  return true;
}

Inputs& with_value(Inputs& inputs, Index which, const Array& value) { return inputs.replace(which, value), inputs; }

}  // namespace

bool only_weighs(const Description& description, Index input) {
  constexpr int kCurved = 2;
  Indices degrees;
  for (const Instruction& step : description.program) {
    int most = 0, total = 0;
    for (const int argument : step.arguments) most = std::max(most, degrees[argument]), total += degrees[argument];
    const auto degree = [&] {
      switch (step.operation) {
        case Operation::input:
          return static_cast<int>(step.constants[0] == input);
        case Operation::multiply:
        case Operation::matmul:
          return total;
        case Operation::divide:
          return degrees[step.arguments[1]] > 0 ? kCurved : most;
        case Operation::add:
        case Operation::transpose:
        case Operation::reshape:
        case Operation::broadcast:
        case Operation::sum:
          return most;
        default:
          return most > 0 ? kCurved : 0;
      }
    };
    degrees.push_back(std::min(degree(), kCurved));
  }
  return degrees[description.objective] < kCurved && std::ranges::all_of(
                                                         description.terms,
                                                         [&](const TermSpec& term) {
                                                           return degrees[term.argument] == 0 &&
                                                                  (term.form == kNone || degrees[term.form] == 0);
                                                         });
}

std::unique_ptr<PathInterpolator> PathInterpolator::of(const Description& description, Inputs& inputs, Index which,
                                                       std::span<const Array> values, Binding::Passes passes) {
  // At zero a term loses its corners, and with them its likeness to the others.
  const auto is_positive = [](const Array& one) {
    return one.shape.empty() && one.values && *one.values > 0 && *one.values < kInfinity;
  };
  if (values.size() < 4 || !std::ranges::all_of(values, is_positive) || !only_weighs(description, which)) return {};
  const auto [least, most] = std::ranges::minmax_element(values, {}, [](const Array& one) { return *one.values; });
  if (*least->values == *most->values) return {};
  auto blend = std::make_unique<PathInterpolator>(description, inputs, which, *least, *most, passes);
  if (!blend->ends_are_alike()) return {};
  const StandardForm &low = blend->low_, &high = blend->high_;
  blend->varying_ = where(length(low.terms), [&](Index k) { return !have_same_weights(low.terms[k], high.terms[k]); });
  blend->has_costs_ =
      Shares{1, 0}.tilts(low.penalty, low.penalty).any() || !have_same_weights(low.penalty, high.penalty);
  return blend;
}

PathInterpolator::PathInterpolator(const Description& description, Inputs& inputs, Index which, const Array& least,
                                   const Array& most, Binding::Passes passes)
    : inputs_(inputs),
      which_(which),
      least_(*least.values),
      most_(*most.values),
      binding_(description, with_value(inputs, which, least), passes),
      low_(binding_.model()),
      high_(Binding(description, with_value(inputs, which, most), passes).model()) {}

bool PathInterpolator::ends_are_alike() const {
  const auto same_function = [](const Term& one, const Term& other) {
    const PiecewiseTable *table = table_of(one), *twin = table_of(other);
    return one.size() == other.size() && (!table || (table->ends == twin->ends && table->kinds == twin->kinds));
  };
  return low_.penalties().ends == high_.penalties().ends && low_.owners.size() == high_.owners.size() &&
         std::ranges::equal(low_.terms, high_.terms, same_function);
}

const Binding& PathInterpolator::now() {
  const double value = inputs_.entries(which_)[0];
  const Shares shares{(most_ - value) / (most_ - least_), (value - least_) / (most_ - least_)};
  StandardForm& model = binding_.model();
  for (const int k : varying_) {
    const Term &one = low_.terms[k], &other = high_.terms[k];
    const Vector weights =
        Vector::NullaryExpr(one.function().groups, [&](Index g) { return shares.mix(one.weight(g), other.weight(g)); });
    // The function stays owned by the model at the low end.
    model.terms[k] = Term({std::shared_ptr<void>(), &one.function()}, weights, shares.tilts(one, other));
    model.terms[k].offset = one.offset;
  }
  PiecewiseTable table = low_.penalties();
  for (Index run = 0; run < length(table.kinds); ++run)
    table.kinds[run] = shares.mix(table.kinds[run], high_.penalties().kinds[run]);
  model.penalty = Term(std::make_shared<PiecewiseFunction>(std::move(table)), {},
                       has_costs_ ? shares.tilts(low_.penalty, high_.penalty) : Vector());
  model.penalty.offset = low_.penalty.offset, model.constant = shares.mix(low_.constant, high_.constant);
  return binding_;
}

PathBinder::PathBinder(const Description& description, Inputs& inputs, Index input_index, std::span<const Array> values,
                       Binding::Passes passes)
    : description_(description),
      inputs_(inputs),
      input_index_(input_index),
      passes_(passes),
      shares_matrices_(input_index == kNone || !affects_matrices(description, input_index)) {
  if (shares_matrices_ && input_index != kNone)
    interpolator_ = PathInterpolator::of(description, inputs, input_index, values, passes);
}

const Binding& PathBinder::bind(const Array& value) {
  if (input_index_ == kNone && binding_) return *binding_;
  if (input_index_ != kNone) inputs_.replace(input_index_, value);
  return interpolator_ ? interpolator_->now() : binding_.emplace(description_, inputs_, passes_);
}

}  // namespace sartor
