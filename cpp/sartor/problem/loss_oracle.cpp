#include "sartor/problem/loss_oracle.h"

#include "sartor/linalg/runtime.h"

namespace sartor {
namespace {

Dense unpacked(const Vector& triangle, Index order) {
  Dense gram = allocate(order, order);
  for (Index j = 0, k = 0; j < order; k += order - j++) gram.col(j).tail(order - j) = triangle.segment(k, order - j);
  symmetrise(gram);
  return gram;
}

}  // namespace

Vector packed(DenseView gram) {
  const Index order = gram.rows();
  Vector triangle(order * (order + 1) / 2);
  for (Index j = 0, k = 0; j < order; k += order - j++) triangle.segment(k, order - j) = gram.col(j).tail(order - j);
  return triangle;
}

Vector between(const Vector& from, const Vector& to, double share) {
  if (share == 1) return to;
  return Vector::NullaryExpr(from.size(), [&](Index j) { return std::fma(share, to[j] - from[j], from[j]); });
}

LossOracle::LossOracle(Exchange exchange, bool blocks_stay, Sums survey)
    : exchange_(std::move(exchange)), blocks_stay_(blocks_stay), survey_(std::move(survey)) {
  const auto by_term = survey_.numbers.tail(survey_.numbers.size() - kSurveyed).reshaped(2, Eigen::AutoSize);
  const Vector squares = by_term.row(0), counts = by_term.row(1);
  term_sizes_ = (counts.array() > 0).select(squares.cwiseQuotient(counts).cwiseSqrt(), 1);
}

std::optional<LossOracle> LossOracle::sample() const {
  // Blocks of few tiles would save less than the further rounds cost.
  const bool is_cheap = blocks_stay_ && !is_sample_ && surveyed(kSampled) <= surveyed(kRows) / (0.7 * kTilesPerSample);
  if (!is_cheap || surveyed(kSampled) < 100.0 * cost().size() + 500 || cost().size() >= kMaxGramColumns)
    return std::nullopt;
  LossOracle sample = *this;
  sample.is_sample_ = true, sample.last_ = nullptr;
  return sample;
}

Sums LossOracle::ask(Request request) const {
  checkpoint();
  request.on_sample = is_sample_;
  return exchange_(request);
}

RowState LossOracle::first_state(Vector x, double strength) const {
  return {term_sizes_, Dense(x.size(), 0), Vector::Constant(1, strength), x, Dense(x.size(), 0)};
}

// The first pass over the data finds the stiffness on its way.
const Vector& LossOracle::stiffness() {
  if (!last_) value(Vector::Zero(cost().size()));
  return stiffness_;
}

Vector LossOracle::sizes() {
  const auto squares = stiffness().array();
  return (squares > 0).select((energy_ / squares).sqrt(), 0);
}

std::shared_ptr<const OracleEvaluation> LossOracle::derive(RowState state, double share, const GramRequest& wanted,
                                                           Dense* gram) {
  const Index n = state.x.size();
  const Sums sums = ask({Request::derivatives, state, {}, Eigen::Vector2d(share, last_ ? 0 : 1), wanted, measured_});
  if (!last_) stiffness_ = sums.by_column.tail(n), energy_ = sums.numbers[kEnergy];
  if (!wanted.columns.empty()) *gram = unpacked(sums.gram, length(wanted.columns));
  return last_ = std::make_shared<OracleEvaluation>(OracleEvaluation{std::move(state), sums.numbers,
                                                                     sums.by_column.head(n), measured_,
                                                                     sums.by_column.segment(n, length(measured_))});
}

Dense LossOracle::gram(const RowState& state, const GramRequest& wanted) const {
  return unpacked(ask({Request::gram_alone, state, {}, {}, wanted}).gram, length(wanted.columns));
}

Vector LossOracle::slopes(const RowState& state, const Vector& to, const Vector& shares) const {
  return ask({Request::slopes, state, to, shares}).numbers;
}

double LossOracle::value(const Vector& x) {
  if (last_ && last_->state.x == x) return last_->numbers[kValue];
  RowState state = last_ ? last_->state : first_state(x, 1);
  state.x = x, state.repairs.resize(x.size(), 0);
  return derive(std::move(state))->numbers[kValue];
}

double LossOracle::dual(const OracleEvaluation& point, double factor) const {
  if (factor == 1) return point.numbers[kDual];
  return ask({Request::dual, point.state, {}, Vector::Constant(1, factor)}).numbers[0];
}

Vector LossOracle::gradient_terms(const OracleEvaluation& point, const Indices& columns) {
  const auto places = [&] {
    const Indices all = places_of(point.measured, point.aty.size());
    Indices own = columns;
    for (int& j : own) j = all[j];
    return own;
  };
  if (std::ranges::count(places(), -1) > 0) {
    point.terms = ask({Request::gradient_terms, point.state, {}, {}, {}, columns}).by_column;
    point.measured = measured_ = columns;
  }
  return gather(point.terms, places());
}

Dense LossOracle::room_gram(const OracleEvaluation& point, const Indices& columns) const {
  return gram(point.state, {columns, Weights::room});
}

std::shared_ptr<const OracleEvaluation> LossOracle::repaired(const OracleEvaluation& point, const Vector& shift) {
  RowState state = point.state;
  state.repairs.conservativeResize(Eigen::NoChange, state.repairs.cols() + 1);
  state.repairs.rightCols(1) = shift;
  // The bound that follows asks for these, and for few columns they cost less now than in a round of their own.
  if (shift.size() <= kNarrow) measured_ = sequence(shift.size());
  return derive(std::move(state));
}

Vector LossOracle::rates_along(const Vector& direction, const Vector& errors) const {
  return ask({Request::ray, {term_sizes_, {}, {}, {}, {}}, direction, errors}).numbers;
}

}  // namespace sartor
