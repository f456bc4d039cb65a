// The measurements of an iterate that termination needs. Each is invariant to the units of the objective, of each row
// and of each variable.
#pragma once

#include "sartor/problem/problem_scaling.h"

namespace sartor {

// |A| |x| + |b|
Vector compute_row_magnitudes(const StandardForm& model, const Vector& x);

// |A|' |y| + |Q| |x| + |c| on `columns`: the magnitude of the terms in the gradient of the Lagrangian.
Vector compute_gradient_magnitudes(const StandardForm& model, const Iterate& point, const Indices& columns);

// The subgradient of g at x that is nearest to -A'y - Q x.
Vector find_nearest_subgradient(const StandardForm& model, const Iterate& point);

// Gives all entries of each group of a function that is not elementwise their maximum, since they share one unit.
void equalize_groups(const StandardForm& model, Vector& row_values);

// The objective without the model's constant.
struct ObjectiveValue {
  double value = 0;
  double magnitude = 0;  // the sum of the magnitudes of its terms
};

class ResidualEvaluator {
 public:
  ResidualEvaluator(const StandardForm& model, LazyScaling& scaling) : model_(model), scaling_(scaling) {}

  // A point near `point.z` in the domains of all terms. The other methods take it as `projected`.
  Vector project_onto_domains(const Iterate& point) const;
  ObjectiveValue evaluate_objective(const Iterate& point, const Vector& projected) const;

  double compute_primal_residual(const Iterate& point, const Vector& projected) const;
  // The same to within an order of magnitude, with no pass over the data.
  double estimate_primal_residual(const Iterate& point, const Vector& projected) const;
  // `gradient` is the subgradient of the Lagrangian. A result below `resolution` may be overestimated up to it.
  double compute_dual_residual(const Iterate& point, const Vector& gradient, double resolution) const;
  double compute_complementarity(const Iterate& point, const Vector& projected) const;

  // The sum of the losses and penalties if each had the median nonzero value of its term.
  double compute_median_loss(const Iterate& point, const Vector& projected) const;
  // The change in the losses when each row moves by its rounding error, in the direction of the smaller change.
  double compute_loss_rounding_error(const Iterate& point, const Vector& projected) const;
  // The losses and penalties at the cold start.
  double compute_cold_start_scale() const;
  // The objective's terms when each variable has the magnitude of the offsets and bounds of its connected component.
  double compute_equilibrated_scale() const;
  // The typical magnitude of each variable's connected component at x.
  Vector compute_variable_scales(const Vector& x) const;

 private:
  Vector compute_data_levels() const;
  Vector compute_variable_levels(const Vector& x) const;
  Vector compute_multiplier_scales(const Iterate& point) const;
  Vector compute_multiplier_magnitudes(const Iterate& point) const;

  const StandardForm& model_;
  LazyScaling& scaling_;
  mutable Vector data_levels_;  // computed on first use
};

}  // namespace sartor
