// Lower bounds on the optimum from weak duality. For any y and any x0,
//
//   optimum >= b'y - f*(y) - g*(-A'y - Q x0) - x0'Q x0 / 2 + constant,
//
// which is finite only if (x0, y) is dual feasible. An iterate is made feasible by projection and then by scaling.
#pragma once

#include "sartor/problem/standard_form.h"

namespace sartor {

// The distance by which each multiplier of an elementwise term can move and remain in the domain of the conjugate.
Vector compute_multiplier_margins(const StandardForm& model, const Vector& y);
// Adds `step` to y, and clips the result to the domains of the elementwise conjugates.
void apply_multiplier_step(const StandardForm& model, Vector& y, const Vector& step);

// All values include the model's constant.
class DualBound {
 public:
  explicit DualBound(const StandardForm& model);

  struct Estimate {
    double value = -kInfinity;
    bool is_proven = false;  // otherwise `value` predicts the bound after a projection
    double factor = 1;       // by which the multipliers were scaled
  };
  // Takes no pass over the data. If `subgradient` is given, it replaces -A'y - Q x where they differ only by rounding.
  Estimate compute_by_scaling(const Iterate& point, const Vector& subgradient = {}) const;
  // Returns minus infinity if the projection fails. `scale` is the objective's. With `is_strict`, the gradient is also
  // made zero in every variable that is strictly inside a linear piece of its penalty.
  double compute_by_projection(Iterate point, double scale, bool is_strict) const;
  // The bound from y = 0, which is tight for a perfect fit.
  double compute_from_zero_multipliers() const;

 private:
  void absorb_into_singleton_rows(Vector& y, Vector& s) const;
  void remove_dual_residuals(const Iterate& point, const Vector& subgradient, Vector& s, Estimate& estimate) const;
  double compute_scaling_factor(const Vector& y, const Vector& s) const;
  double evaluate_dual(const Iterate& point, const Vector& y, const Vector& s, double factor) const;

  const StandardForm& model_;
  // A dual residual up to this fraction of its terms is a backward error at the level of rounding.
  const double residual_tolerance_;
  // The multipliers of a nested function come from an iterative prox, and a projection cannot move them.
  const double projected_tolerance_;
  Vector lower_, upper_;                 // the domain of g*
  std::vector<char> needs_projection_;   // for each variable, whether scaling cannot bring it into that domain
  std::vector<char> has_singleton_row_;  // see StandardForm::Owner
  bool is_zero_feasible_ = true;
};

}  // namespace sartor
