// An iterate's residuals as the driver uses them: its status, and its distance from `optimal`.
#pragma once

#include "sartor/termination/optimality.h"

namespace sartor {

struct ConvergenceInfo {
  Residuals residuals;
  bool is_optimal = false;
  bool is_certified = false;  // by a bound, and not by the residuals alone

  // In the objective's units. `gap` stands for whichever criterion is furthest from holding.
  double gap = kInfinity;
  double target_gap = 0;
  // Relative, like the tolerance.
  double infeasibility = kInfinity;
  double error = kInfinity;  // of the value and the constraints
};

// Without a bound, the residuals must meet `uncertified_tolerance`.
inline ConvergenceInfo summarize_convergence(const Residuals& residuals, double tolerance,
                                             double uncertified_tolerance) {
  ConvergenceInfo info{residuals};
  if (!std::isfinite(residuals.value)) return info;
  info.is_certified = is_optimal_by_bound(residuals, tolerance);
  info.is_optimal = info.is_certified || is_optimal_by_residuals(residuals, uncertified_tolerance);

  info.gap = std::max(std::min(residuals.get_gap(), residuals.predicted_gap), residuals.violation_cost);
  info.target_gap = compute_allowed_gap(residuals, tolerance);
  if (residuals.may_be_zero && 2 * info.gap >= residuals.scale)
    info.target_gap = std::max(info.target_gap, kZeroOptimumFraction * residuals.data_scale);
  info.target_gap = std::max(info.target_gap, std::numeric_limits<double>::min());
  info.error = std::max(tolerance * info.gap / info.target_gap, residuals.primal_residual);
  if (!info.is_optimal && info.gap <= info.target_gap && std::isfinite(residuals.dual_residual)) {
    const bool has_bound = residuals.get_gap() <= info.target_gap;
    // The relative residual stays near 1 while one term dominates a gradient, and its odds show the progress.
    const double odds = residuals.dual_residual / std::max(1 - residuals.dual_residual, std::sqrt(tolerance));
    const double dual_excess = has_bound ? square(odds) / tolerance : odds / uncertified_tolerance;
    const double complementarity_excess =
        residuals.complementarity / compute_allowed_complementarity(residuals, tolerance);
    info.gap =
        std::max(info.gap, info.target_gap * std::fmax(dual_excess, std::min(complementarity_excess, 1 / tolerance)));
  }
  info.infeasibility = std::max(residuals.primal_residual, tolerance * residuals.violation_cost / info.target_gap);
  return info;
}

}  // namespace sartor
