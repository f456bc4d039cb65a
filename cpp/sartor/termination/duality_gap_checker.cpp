#include "sartor/termination/duality_gap_checker.h"

#include <bit>

#include "sartor/functions/epigraph.h"
#include "sartor/problem/loss_oracle.h"

namespace sartor {
namespace {

// A constant lowers the scale to no less than this fraction of itself, which covers the constant's own rounding.
constexpr double kMinConstantFraction = 1e-6;
// The user's objective at the cold start is trusted within this factor of the equilibrated scale.
constexpr double kMaxColdStartFactor = 1e3;

// The cost of the violations estimates to within this factor how far a value can be below the optimum.
constexpr double kViolationCostFactor = 10;

// The remaining constants only decide when a measurement is made.
// Multipliers that must be scaled by less than this are far from optimal.
constexpr double kMinOptimalFactor = 0.999;
// The exact primal residual is computed once the gap is within this factor of the allowed one.
constexpr double kNearGapFactor = 30;
// A failed projection is repeated after the gap has fallen by this factor.
constexpr double kProjectionProgress = 0.3;
// The first-order gap and the dual value without a projection are each reliable to within this factor.
constexpr double kGapEstimateFactor = 100;
// Drift of the running sums is ignored below this fraction of the allowed gap.
constexpr double kMaxDriftFraction = 0.01;
// The dual residual is resolved to this fraction of its tolerance, so that the driver can tell if polishing is needed.
constexpr double kUncertifiedResolution = 0.01;
// A conclusive gap spares the dual residual's passes over the data, if each takes this many nanoseconds. Smaller
// models are polished, which needs that residual.
constexpr double kMinSkippedPassCost = 5e4;

}  // namespace

DualBound::Estimate DualBoundTracker::update_by_scaling(const Iterate& point) {
  const DualBound::Estimate estimate = dual_.compute_by_scaling(point);
  if (estimate.is_proven) bound_ = std::max(bound_, estimate.value);
  return estimate;
}

void DualBoundTracker::update_from_zero_multipliers() {
  if (!std::exchange(has_tried_zero_multipliers_, true))
    bound_ = std::max(bound_, dual_.compute_from_zero_multipliers());
}

// Correlated columns inflate the predicted gap. Where each iteration is a pass over remote data, a value that has
// stopped changing also justifies a projection, at exponentially growing intervals.
bool DualBoundTracker::should_project(const Iterate& point, double value, double predicted_gap, double allowed_gap) {
  const bool is_unchanged = std::abs(std::exchange(last_value_, value) - value) <= allowed_gap;
  unchanged_value_count_ = is_unchanged ? unchanged_value_count_ + 1 : 0;
  if (point.oracle && unchanged_value_count_ > 1 && std::has_single_bit(unchanged_value_count_)) return true;
  if (point.provisional || predicted_gap > allowed_gap) return false;
  if (!(predicted_gap < kProjectionProgress * gap_at_last_projection_)) return false;
  gap_at_last_projection_ = predicted_gap;
  return true;
}

void DualBoundTracker::update_by_projection(const Iterate& point, double scale, bool is_strict) {
  bound_ = std::max(bound_, dual_.compute_by_projection(point, scale, is_strict));
}

void DualBoundTracker::discard_if_above(double feasible_value) {
  if (bound_ > feasible_value) bound_ = -kInfinity;
}

DualityGapChecker::DualityGapChecker(const StandardForm& model, LazyScaling& scaling, double tolerance,
                                     ExactObjective exact_objective)
    : model_(model),
      tolerance_(tolerance),
      exact_objective_(std::move(exact_objective)),
      evaluator_(model, scaling),
      tracker_(model),
      is_nested_(std::ranges::any_of(model.terms, epigraph_of)) {}

// y'(z - b) = x'(A'y) tests both products, weighted by their effect on the value, with no pass over the data.
void DualityGapChecker::refresh_products(Iterate& point) const {
  if (point.oracle) return;
  const double by_rows = point.y.dot(point.z - model_.b);
  const double magnitude =
      point.y.cwiseAbs().dot((point.z - model_.b).cwiseAbs()) + point.x.cwiseAbs().dot(point.aty.cwiseAbs());
  if (std::abs(by_rows - point.x.dot(point.aty)) <= kMaxDriftFraction * tolerance_ * magnitude) return;
  point.complete(model_);
}

double DualityGapChecker::get_data_scale() {
  if (data_scale_) return *data_scale_;
  double scale = evaluator_.compute_cold_start_scale();
  const double exact =
      exact_objective_.evaluate ? std::abs(exact_objective_.evaluate(model_.within_bounds()) - model_.constant) : 0;
  if (scale == 0 || (exact > scale && exact < kInfinity)) {
    const double equilibrated = evaluator_.compute_equilibrated_scale();
    const bool has_exact = exact > 0 && exact < kInfinity;
    // Failing that, the constant is the objective at the cold start, as in x'Qx - 2b'x + c.
    const double constant = model_.constant != 0 ? std::abs(model_.constant) : equilibrated;
    scale = has_exact ? std::max(scale, std::min(exact, kMaxColdStartFactor * equilibrated))
                      : std::clamp(constant, equilibrated / kMaxColdStartFactor, equilibrated);
  }
  return data_scale_.emplace(scale);
}

void DualityGapChecker::set_value(double value, Residuals& residuals) const {
  const double without_constant = std::max(std::abs(value - model_.constant), residuals.variation);
  residuals.value = value;
  residuals.scale = std::min(std::abs(value), without_constant + kMinConstantFraction * std::abs(model_.constant));
}

Residuals DualityGapChecker::evaluate_primal(const Iterate& point, const Vector& projected) const {
  Residuals residuals;
  const ObjectiveValue objective = evaluator_.evaluate_objective(point, projected);
  if (!std::isfinite(objective.value) || !finite(point.y)) return residuals;
  const auto multipliers = point.y.cwiseAbs();
  residuals.variation = multipliers.dot((point.z - model_.b).cwiseAbs()) +
                        point.x.cwiseAbs().dot(point.aty.cwiseAbs() + point.qx.cwiseAbs());
  if (point.oracle) residuals.variation += point.oracle->numbers[kVariation];
  const double magnitude = objective.magnitude + residuals.variation + multipliers.dot(model_.b.cwiseAbs());
  residuals.rounding_error = kEvaluationError * (magnitude + std::abs(model_.constant));
  set_value(objective.value + model_.constant, residuals);
  if (projected == point.z) {
    residuals.primal_residual = 0;
    return residuals;
  }
  Vector violations = (projected - point.z).cwiseAbs();
  if (model_.offset_magnitudes.size() > 0) violations = (violations - kEpsilon * model_.offset_magnitudes).cwiseMax(0);
  residuals.violation_cost = multipliers.dot(violations);
  return residuals;
}

void DualityGapChecker::set_bound(Residuals& residuals) {
  if (residuals.primal_residual == 0)
    tracker_.discard_if_above(residuals.value + residuals.rounding_error + tolerance_ * residuals.scale);
  const double zero = std::abs(residuals.value) <= residuals.scale ? 0 : model_.constant;
  residuals.may_be_zero =
      tracker_.get_bound() - zero <= residuals.rounding_error &&
      zero - residuals.value <= residuals.rounding_error + kViolationCostFactor * residuals.violation_cost;
  if (residuals.may_be_zero) residuals.data_scale = get_data_scale();
  if (residuals.scale == 0 || is_optimum_zero(residuals)) tracker_.update_from_zero_multipliers();
  residuals.bound = tracker_.get_bound();
  // Without an objective, the multipliers are arbitrary.
  if (residuals.may_be_zero && residuals.data_scale == 0 && residuals.get_gap() == 0) residuals.violation_cost = 0;
}

void DualityGapChecker::refine_dual_bound(const Iterate& point, const DualBound::Estimate& estimate, bool is_forced,
                                          Residuals& residuals) {
  const double allowed_gap = compute_allowed_gap(residuals, tolerance_);
  const double unprojected_gap = std::abs(residuals.value - estimate.value);
  const double predicted_gap = std::min(unprojected_gap, kGapEstimateFactor * residuals.gap_estimate);
  if (!is_forced && !tracker_.should_project(point, residuals.value, predicted_gap, allowed_gap)) return;
  for (const bool is_strict : {false, true}) {
    if (residuals.get_gap() <= allowed_gap) return;
    if (is_strict ? residuals.gap_estimate > allowed_gap && !point.oracle : estimate.is_proven) continue;
    tracker_.update_by_projection(point, allowed_gap / tolerance_, is_strict);
    set_bound(residuals);
  }
}

// The user's objective exceeds the model's by the effect of the violated constraints that define auxiliary variables.
void DualityGapChecker::apply_exact_value(const Iterate& point, Residuals& residuals) {
  const double exact = exact_objective_.evaluate(point.x);
  if (!std::isfinite(exact)) return;
  const auto& estimate_error = exact_objective_.estimate_error;
  if (estimate_error && std::abs(exact - residuals.value) <= estimate_error(point.x, point.y)) return;
  residuals.violation_cost = std::max(residuals.violation_cost, exact - residuals.value);
  set_value(exact, residuals);
  set_bound(residuals);
}

Residuals DualityGapChecker::compute_residuals(Iterate& point, Effort effort) {
  const bool is_full = effort == Effort::kFull;
  refresh_products(point);
  const Vector projected = evaluator_.project_onto_domains(point);
  Residuals residuals = evaluate_primal(point, projected);
  if (!std::isfinite(residuals.value)) return residuals;
  if (effort == Effort::kPrimal) {
    tracker_.update_from_zero_multipliers();
    residuals.bound = tracker_.get_bound();
    residuals.primal_residual = evaluator_.compute_primal_residual(point, projected);
    if (exact_objective_.evaluate) apply_exact_value(point, residuals);
    return residuals;
  }
  if (is_full) residuals.rounding_error += evaluator_.compute_loss_rounding_error(point, projected);

  const DualBound::Estimate estimate = tracker_.update_by_scaling(point);
  set_bound(residuals);
  const bool is_bound_sharp = estimate.is_proven && !is_nested_;
  const bool is_gap_open = residuals.get_gap() > compute_allowed_gap(residuals, tolerance_);
  if (!is_full && is_gap_open && is_bound_sharp && estimate.factor <= kMinOptimalFactor) {
    if (residuals.primal_residual > 0)
      residuals.primal_residual = evaluator_.estimate_primal_residual(point, projected);
    return residuals;
  }

  const Vector gradient = find_nearest_subgradient(model_, point) + point.aty + point.qx;
  residuals.complementarity = evaluator_.compute_complementarity(point, projected);
  residuals.gap_estimate = residuals.complementarity + gradient.cwiseAbs().dot(point.x.cwiseAbs());
  const double unprojected_gap = std::abs(residuals.value - estimate.value);
  const double least_gap = std::min({residuals.get_gap(), unprojected_gap, residuals.gap_estimate});
  if (!is_bound_sharp) {
    residuals.predicted_gap = residuals.gap_estimate;
    if (std::isfinite(unprojected_gap))
      residuals.predicted_gap =
          std::clamp(unprojected_gap, residuals.gap_estimate, kGapEstimateFactor * residuals.gap_estimate);
  }
  const double near_gap = kNearGapFactor * compute_allowed_gap(residuals, tolerance_);
  if (!is_full && std::max(least_gap, residuals.violation_cost) > near_gap) {
    if (residuals.primal_residual > 0)
      residuals.primal_residual = evaluator_.estimate_primal_residual(point, projected);
    if (!point.oracle) return residuals;
  } else {
    residuals.primal_residual = evaluator_.compute_primal_residual(point, projected);
  }
  if (!is_full && !is_feasible(residuals, tolerance_)) return residuals;
  if (is_gap_open) refine_dual_bound(point, estimate, is_full, residuals);
  // Where scaling alone gives a bound, an open gap is evidence against the iterate.
  if (is_bound_sharp) residuals.gap_estimate = residuals.get_gap();

  const double allowed_gap = compute_allowed_gap(residuals, tolerance_);
  const bool is_certified = residuals.get_gap() <= allowed_gap;
  if (!is_full && !is_certified && (residuals.gap_estimate > allowed_gap || point.provisional)) return residuals;
  if (is_certified && !point.oracle && model_.a.cost() + model_.q.cost() > kMinSkippedPassCost) {
    residuals.typical_scale = std::min(residuals.variation, evaluator_.compute_median_loss(point, projected));
    if (exact_objective_.evaluate) apply_exact_value(point, residuals);
    if (is_gap_conclusive(residuals, tolerance_) && residuals.scale > 0) {
      residuals.dual_residual = std::sqrt(residuals.get_gap() / residuals.scale);
      return residuals;
    }
  }
  const bool has_origin = origin_.size() > 0 && !is_certified;
  const double resolution = is_certified ? get_max_dual_residual(tolerance_) : kUncertifiedResolution * tolerance_;
  residuals.dual_residual = evaluator_.compute_dual_residual(point, gradient, has_origin ? kDataError : resolution);
  if (has_origin && residuals.dual_residual > kDataError)
    residuals.gap_estimate += gradient.cwiseAbs().dot(origin_.cwiseAbs());
  residuals.complementarity = std::min(residuals.complementarity, residuals.get_gap());
  if (!is_stationary(residuals, tolerance_, is_certified ? resolution : kInfinity))
    residuals.variation += evaluator_.compute_median_loss(point, projected);
  if (exact_objective_.evaluate) apply_exact_value(point, residuals);
  return residuals;
}

}  // namespace sartor
