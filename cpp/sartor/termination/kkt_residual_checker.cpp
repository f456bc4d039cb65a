#include "sartor/termination/kkt_residual_checker.h"

#include <bit>

#include "sartor/termination/tolerances.h"

namespace sartor {
namespace {

// The initial cost of violating a constraint by its own scale, relative to the variation of the objective.
constexpr double kInitialPenalty = 10;
// An entry near zero takes this fraction of the root mean square of its variable, at the start and later.
constexpr double kInitialScaleFraction = 0.1;
constexpr double kScaleFraction = 0.01;
// A scale falls to no less than this fraction of its initial value.
constexpr double kMinScaleFraction = 1e-6;
// The algorithms' residuals are relative to at least this fraction of the variation. The Newton model is the test that
// is relative to the value.
constexpr double kMinVariationFraction = 1e-3;
// Row scales shrink where the data has an offset of over this many standard deviations, by at most the second factor.
constexpr double kMaxOffsetRatio = 1e2;
constexpr double kMinRowScaleFactor = 1e-6;

// Random probes estimate the row scales. Evaluations that take under these many nanoseconds afford more of them.
constexpr double kCheapEvaluationCost = 1e5;
constexpr double kTrivialEvaluationCost = 1e4;
constexpr Index kScaleUpdateInterval = 8;

// A step this long removes a term from the augmented Lagrangian, and a variation this small is that removal's residue.
constexpr double kInfiniteStep = 1e100;
constexpr double kNegligibleVariation = 1e-70;

double compute_root_mean_square(View values) {
  return values.stableNorm() / std::sqrt(std::max<Index>(values.size(), 1));
}

double compute_relative_error(double error, double scale) {
  if (error == 0) return 0;
  return std::isfinite(error + scale) ? error / scale : kInfinity;
}

}  // namespace

Vector KktResidualChecker::compute_variable_scales(double fraction_of_mean, View min_scales) const {
  const Vector& x = iterate_.x;
  Vector floors(x.size());
  Vector lower(x.size());
  Vector upper(x.size());
  for (const Extent& extent : iterate_.model.variables)
    extent.of(floors).fill(fraction_of_mean * compute_root_mean_square(extent.of(x)));
  iterate_.model.convex.penalty.domain(lower, upper);
  return floors.cwiseMax(min_scales).cwiseMin(upper - lower).cwiseMax(x.cwiseAbs());
}

Vector KktResidualChecker::estimate_row_scales(const Vector& variable_scales, int probe_count) {
  Vector squares = Vector::Zero(iterate_.model.rows());
  if (largest(iterate_.lagrangian.steps) == 0) return squares;
  for (int probe = 0; probe < probe_count; ++probe) {
    const Vector direction = variable_scales.cwiseProduct(iterate_.random.signs(variable_scales.size()));
    squares += iterate_.lagrangian.row_changes(direction).cwiseAbs2();
  }
  const double offset_factor = kMaxOffsetRatio * std::sqrt(iterate_.model.centered_fraction);
  return std::clamp(offset_factor, kMinRowScaleFactor, 1.0) * (squares / probe_count).cwiseSqrt();
}

double KktResidualChecker::estimate_variation(const Vector& variable_scales) {
  const Face& face = iterate_.face;
  const Vector scales = (face.lower.array() < face.upper.array()).select(variable_scales, iterate_.x.cwiseAbs());
  const Vector product =
      iterate_.hessian_times(face.only_free(scales.cwiseProduct(iterate_.random.signs(scales.size()))), false);
  const double first_order =
      scales.cwiseProduct(iterate_.gradient).stableNorm() + scales.cwiseProduct(face.slope).stableNorm();
  return first_order + (finite(product) ? scales.cwiseProduct(product).stableNorm() : 0);
}

// Requires an iterate whose nonsmooth terms are removed, so that the objective's own variation shows.
void KktResidualChecker::initialize_penalty_parameters() {
  Lagrangian& lagrangian = iterate_.lagrangian;
  Vector projected = lagrangian.rows;
  for (const Term& term : lagrangian.terms()) term.project(part(projected, term));
  const int probe_count = lagrangian.cost() < kCheapEvaluationCost ? 16 : 3;
  const Vector changes = estimate_row_scales(iterate_.unit, probe_count)
                             .cwiseMax(kInitialScaleFraction * (lagrangian.rows - projected).cwiseAbs());
  const Vector distances = (changes.array() > 0).select(changes, largest(changes) > 0 ? largest(changes) : 1);
  Vector variations = Vector::Zero(iterate_.model.rows());
  for (const Term& term : lagrangian.terms()) {
    if (!term.function().smooth()) part(variations, term) = term.energies(part(distances, term));
  }
  initial_variation_ = estimate_variation(iterate_.unit) + iterate_.unit.cwiseProduct(iterate_.gradient).stableNorm() +
                       variations.stableNorm();
  is_constant_ = !(initial_variation_ > kNegligibleVariation);
  if (is_constant_) initial_variation_ = 1;

  const double per_row = initial_variation_ / std::sqrt(std::max<Index>((lagrangian.steps.array() > 0).count(), 1));
  for (const Term& term : lagrangian.terms()) {
    if (term.function().smooth()) continue;
    auto steps = part(lagrangian.steps, term);
    const Eigen::ArrayXd variation = part(variations, term);
    const auto has_cost = variation > kNegligibleVariation * per_row;
    steps = part(distances, term).array().square() / (kInitialPenalty * has_cost.select(variation, per_row));
    if (!term.function().elementwise()) steps.fill(steps.mean());
  }
}

bool KktResidualChecker::initialize_scales() {
  Lagrangian& lagrangian = iterate_.lagrangian;
  Vector scales_of_zeros = Vector::Zero(iterate_.x.size());
  for (const Extent& extent : iterate_.model.variables) {
    const double magnitude = compute_root_mean_square(extent.of(iterate_.x));
    extent.of(scales_of_zeros) = (extent.of(iterate_.x).array() == 0).cast<double>() * (magnitude > 0 ? magnitude : 1);
  }
  iterate_.unit = compute_variable_scales(kInitialScaleFraction, scales_of_zeros);

  const Vector multipliers = std::exchange(lagrangian.multipliers, Vector::Zero(iterate_.model.rows()));
  for (const Term& term : lagrangian.terms())
    part(lagrangian.steps, term).fill(term.function().smooth() ? 0 : kInfiniteStep);
  const bool is_in_domain = iterate_.refresh();
  lagrangian.multipliers = multipliers;
  if (!is_in_domain) return false;
  initialize_penalty_parameters();
  call_count_ = 0;
  if (!iterate_.refresh()) return false;
  update_scales();
  return true;
}

void KktResidualChecker::update_scales() {
  const Lagrangian& lagrangian = iterate_.lagrangian;
  variable_scales_ = compute_variable_scales(kScaleFraction, kMinScaleFraction * iterate_.unit);
  row_scales_ = estimate_row_scales(variable_scales_, lagrangian.cost() < kCheapEvaluationCost ? 4 : 2);
  for (const Term& term : lagrangian.terms()) {
    if (!term.function().elementwise()) part(row_scales_, term).fill(largest(part(row_scales_, term)));
  }
  variation_ = estimate_variation(variable_scales_) + lagrangian.slopes.cwiseAbs().dot(row_scales_);
  const double magnitude = std::abs(iterate_.value);
  const double centered_variation = iterate_.model.centered_fraction * variation_;
  scale_ = is_constant_ ? 1 : std::clamp(magnitude, kMinVariationFraction * centered_variation, variation_);
  // Near a minimum of zero, the rounding inside a term such as log(1 + x * x) far exceeds the value's own.
  const double inner_rounding = std::min(4 * kEpsilon * initial_variation_, kScaleFraction * variation_);
  iterate_.noise = 3 * kEvaluationError * (magnitude + variation_) + inner_rounding;
}

double KktResidualChecker::compute_stationarity() const {
  // The gradient's rounding error grows with the uncentred variation.
  const double scale = is_constant_ ? 1 : std::max(scale_, kMinVariationFraction * variation_);
  return compute_relative_error(variable_scales_.cwiseProduct(iterate_.face.slope).stableNorm(), scale);
}

Vector KktResidualChecker::compute_violations() const {
  return (iterate_.lagrangian.rows - iterate_.lagrangian.prox)
      .cwiseAbs()
      .binaryExpr(row_scales_, &compute_relative_error);
}

// A sum of squares of magnitude `variation` has the rounding error sqrt(value * variation) * epsilon.
double KktResidualChecker::compute_allowed_decrease(double tolerance) const {
  if (is_constant_) return kInfinity;
  const double magnitude = std::abs(iterate_.value);
  const double rounding =
      kEvaluationError * (magnitude + std::sqrt(magnitude * variation_) + kEvaluationError * variation_);
  return tolerance * magnitude + rounding;
}

bool KktResidualChecker::is_value_zero() const {
  return std::abs(iterate_.value) <= kZeroOptimumFraction * iterate_.model.centered_fraction * variation_;
}

KktResiduals KktResidualChecker::evaluate_residuals() const {
  const Lagrangian& lagrangian = iterate_.lagrangian;
  const double violation_cost = lagrangian.slopes.cwiseAbs().dot((lagrangian.rows - lagrangian.prox).cwiseAbs());
  return {compute_stationarity(), largest(compute_violations()), compute_relative_error(violation_cost, scale_)};
}

KktResiduals KktResidualChecker::compute_residuals(double tolerance) {
  const KktResiduals residuals = evaluate_residuals();
  ++call_count_;
  const bool is_due =
      std::has_single_bit(static_cast<std::uint64_t>(call_count_)) || call_count_ % kScaleUpdateInterval == 0;
  if (!is_due && residuals.stationarity > tolerance && iterate_.lagrangian.cost() > kTrivialEvaluationCost)
    return residuals;
  update_scales();
  return evaluate_residuals();
}

}  // namespace sartor
