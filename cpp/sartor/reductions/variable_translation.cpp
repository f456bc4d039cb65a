#include "sartor/reductions/variable_translation.h"

#include "sartor/termination/tolerances.h"

namespace sartor {
namespace {

// A term shows an offset if its median row varies by at most this fraction of its magnitude. Tolerances that are
// relative to the magnitudes are then that much too loose.
constexpr double kMaxRelativeVariation = 1e-3;
// A variable is translated if it is this many times the change that would account for the variation of its rows.
constexpr double kMinOffsetRatio = 1e2;
// Rows with many small terms also have large magnitudes. A translation must leave at most this fraction of them.
constexpr double kMaxRemainingFraction = 0.1;

bool is_linear_constraint(const Term& term) {
  const PiecewiseTable* table = table_of(term);
  return table && std::ranges::all_of(table->kinds, &Piecewise::is_indicator);
}

double compute_median(std::vector<double> values) {
  const auto middle = values.begin() + length(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

// `variations` has the distance that matters in each row, or zero if it is unknown. `get_max_ratio` gives
// the largest median of variation over magnitude that shows an offset.
Vector select_offsets(const StandardForm& model, const Vector& x, const Vector& magnitudes, const Vector& variations,
                      const std::function<double(const Term&)>& get_max_ratio) {
  Vector weights = Vector::Zero(model.rows());
  for (const Term& term : model.terms) {
    std::vector<double> known_variations;
    std::vector<double> ratios;
    for (Index i = term.offset; i < term.offset + term.size(); ++i) {
      if (magnitudes[i] == 0 || variations[i] == 0) continue;
      known_variations.push_back(variations[i]);
      ratios.push_back(variations[i] / magnitudes[i]);
    }
    if (!ratios.empty() && compute_median(std::move(ratios)) <= get_max_ratio(term))
      part(weights, term).fill(1 / compute_median(std::move(known_variations)));
  }
  if (!weights.any()) return {};
  const Vector sums = model.a.transposed_times(weights, Entries::absolute);
  const Vector squares = model.a.transposed_times(weights.cwiseAbs2(), Entries::squared);
  const Vector origin = (x.array().abs() * squares.array() > kMinOffsetRatio * sums.array()).select(x, 0);
  const bool is_effective = sums.dot((x - origin).cwiseAbs()) < kMaxRemainingFraction * sums.dot(x.cwiseAbs());
  return is_effective ? origin : Vector();
}

Vector drop_noise(const Vector& values, const Vector& noise) {
  return (values.array() > noise.array()).select(values, 0);
}

}  // namespace

Vector compute_anchor(const StandardForm& model) {
  Vector x = model.minimize_penalties();
  for (const auto [row, column, factor] : model.owners) {
    if (x[column] == 0) x[column] = -model.b[row] / factor;
  }
  if (model.q_center.size() > 0) x = model.within_bounds((model.q_center.array() != 0).select(model.q_center, x));
  return x;
}

// At a point that comes from the data, each row's distance from a breakpoint is meaningful.
Vector select_origin_at_anchor(const StandardForm& model, const Vector& x) {
  if (!x.any() || model.rows() == 0) return {};
  const Vector magnitudes = model.a.times(x.cwiseAbs(), Entries::absolute);
  const Vector z = model.arguments(x);
  Vector distances(model.rows());
  for (const Term& term : model.terms) part(distances, term) = term.distances(part(z, term));
  const Vector offsets = drop_noise(model.b.cwiseAbs(), kDataError * magnitudes);
  const Vector variations = (distances.array() > kEvaluationError * magnitudes.array()).select(distances, offsets);
  return select_offsets(model, x, magnitudes, variations, [](const Term&) { return kMaxRelativeVariation; });
}

// A small distance from a breakpoint or a minimiser may only mean a close fit, so the spread of the offsets also
// counts. In a nonsmooth term, that distance may be the algorithm's error alone.
Vector select_origin_at_iterate(const StandardForm& model, const Vector& x, double max_loss_variation) {
  const bool uses_losses = max_loss_variation > kEvaluationError;
  const auto has_offsets = [&](const Term& term) { return is_linear_constraint(term) && part(model.b, term).any(); };
  if (!x.any() || !finite(x) || model.rows() == 0) return {};
  if (!uses_losses && std::ranges::none_of(model.terms, has_offsets)) return {};
  const Vector magnitudes = model.a.times(x.cwiseAbs(), Entries::absolute);
  const Vector z = uses_losses ? model.arguments(x) : Vector();
  Vector variations = Vector::Zero(model.rows());
  for (const Term& term : model.terms) {
    const auto offsets = part(model.b, term);
    if (is_linear_constraint(term)) {
      part(variations, term) = drop_noise(offsets.cwiseAbs(), kDataError * part(magnitudes, term));
    } else if (uses_losses) {
      const Vector deviations = (offsets.array() - compute_median({offsets.begin(), offsets.end()})).abs();
      part(variations, term) = drop_noise(deviations, kDataError * part(magnitudes, term));
      if (!term.function().smooth()) continue;
      const Vector distances = drop_noise(term.distances(part(z, term)), kEvaluationError * part(magnitudes, term));
      part(variations, term) = part(variations, term).cwiseMax(distances);
    }
  }
  return select_offsets(model, x, magnitudes, variations, [&](const Term& term) {
    return is_linear_constraint(term) ? kMaxRelativeVariation : std::min(kMaxRelativeVariation, max_loss_variation);
  });
}

VariableTranslation::VariableTranslation(Vector origin) {
  substitution_.origin = std::move(origin);
  is_analyzed_ = true;
}

bool VariableTranslation::accepts(const StandardForm& model) {
  if (!std::exchange(is_analyzed_, true)) {
    const Vector x = compute_anchor(model);
    const bool has_only_quadratic = model.q_center.size() > 0 && model.rows() == 0;
    substitution_.origin = has_only_quadratic ? x : select_origin_at_anchor(model, x);
  }
  return !substitution_.is_identity() || model.q_center.size() > 0;
}

}  // namespace sartor
