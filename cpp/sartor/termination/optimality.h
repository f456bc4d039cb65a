// The definition of the status `optimal`: a pure function of an iterate's residuals. docs/solvers.md states it.
#pragma once

#include "sartor/termination/tolerances.h"

namespace sartor {

// A quantity that was not measured keeps its default, which fails its criterion.
struct Residuals {
  // In the objective's units.
  double value = kInfinity;
  double bound = -kInfinity;           // a proven lower bound on the optimum
  double gap_estimate = kInfinity;     // the duality gap to first order, which needs no dual feasibility
  double predicted_gap = kInfinity;    // the gap that a projection is expected to prove; only algorithms use it
  double complementarity = kInfinity;  // the sum of the rows' Fenchel-Young gaps
  double violation_cost = 0;           // the sum of |multiplier * violation|
  double scale = 0;                    // |value|, or less if a constant makes up most of it
  double variation = 0;                // the magnitude of the terms that change with x
  double typical_scale = 0;            // the lesser of `variation` and the objective if each row had the median loss
  double rounding_error = 0;           // of `value`
  double data_scale = 0;               // the magnitude of the objective in terms of the data alone
  bool may_be_zero = false;            // whether `bound` and `value` admit an optimum of zero

  // The largest componentwise relative errors in the constraints and in the Lagrangian's subgradient.
  double primal_residual = kInfinity;
  double dual_residual = kInfinity;

  double get_gap() const { return std::abs(value - bound); }
};

// Complementarity is compared with `variation`, which can be far below |value| in an ordinary model with a weak signal.
inline constexpr double kVariationFactor = 100;

// With a bound. At a loose tolerance, the gradient of a rare column converges long after the value.
inline double get_max_dual_residual(double tolerance) {
  return std::max(std::sqrt(tolerance), kVariationFactor * tolerance);
}

inline bool is_optimum_zero(const Residuals& residuals) {
  return residuals.may_be_zero && residuals.scale <= kZeroOptimumFraction * residuals.data_scale;
}

// The absolute part of the allowed gap.
inline double compute_gap_floor(const Residuals& residuals, double tolerance) {
  if (is_optimum_zero(residuals)) return kZeroOptimumFraction * residuals.data_scale;
  return std::min(residuals.rounding_error, std::sqrt(tolerance) * residuals.scale);
}

inline double compute_allowed_gap(const Residuals& residuals, double tolerance) {
  return tolerance * residuals.scale + compute_gap_floor(residuals, tolerance);
}

inline double compute_allowed_complementarity(const Residuals& residuals, double tolerance) {
  return kVariationFactor * tolerance * residuals.variation + compute_gap_floor(residuals, tolerance);
}

inline bool is_feasible(const Residuals& residuals, double tolerance) {
  return residuals.primal_residual <= tolerance &&
         residuals.violation_cost <= compute_allowed_gap(residuals, tolerance);
}

inline bool is_stationary(const Residuals& residuals, double tolerance, double max_dual_residual) {
  return residuals.dual_residual <= max_dual_residual &&
         residuals.complementarity <= compute_allowed_complementarity(residuals, tolerance);
}

inline bool is_gap_closed(const Residuals& residuals, double tolerance) {
  return is_feasible(residuals, tolerance) && residuals.get_gap() <= compute_allowed_gap(residuals, tolerance);
}

// No error can hide in such a gap. A gradient entry whose terms all vanish at the optimum may never look stationary.
inline bool is_gap_negligible(const Residuals& residuals) {
  return std::max(residuals.get_gap(), residuals.rounding_error) <= kDataError * residuals.variation;
}

// A median loss is below the mean by up to about this factor in data without outliers.
inline constexpr double kTypicalScaleFactor = 4;

// The gap meets the tolerance without the help of any outlier or constant. It then bounds the gradient as well.
inline bool is_gap_conclusive(const Residuals& residuals, double tolerance) {
  return std::max(residuals.get_gap(), residuals.rounding_error) <=
         kTypicalScaleFactor * tolerance * residuals.typical_scale;
}

inline bool is_optimal_by_bound(const Residuals& residuals, double tolerance) {
  return is_gap_closed(residuals, tolerance) &&
         (is_optimum_zero(residuals) || is_gap_negligible(residuals) || is_gap_conclusive(residuals, tolerance) ||
          is_stationary(residuals, tolerance, get_max_dual_residual(tolerance)));
}

inline bool is_optimal_by_residuals(const Residuals& residuals, double tolerance) {
  return is_feasible(residuals, tolerance) && residuals.gap_estimate <= compute_allowed_gap(residuals, tolerance) &&
         is_stationary(residuals, tolerance, tolerance);
}

}  // namespace sartor
