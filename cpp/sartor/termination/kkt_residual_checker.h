// The termination criteria of a non-convex problem: relative errors in the first-order conditions, and the decrease
// that a Newton step predicts.
#pragma once

#include "sartor/problem/nonconvex_iterate.h"

namespace sartor {

struct KktResiduals {
  double stationarity = kInfinity;
  double violation = kInfinity;
  double complementarity = 0;

  double worst() const { return std::max({stationarity, violation, complementarity}); }
};

class KktResidualChecker {
 public:
  explicit KktResidualChecker(NonconvexIterate& iterate) : iterate_(iterate) {}

  // At a new start: sets the variables' scales and the penalty parameters. Returns false outside the domain.
  bool initialize_scales();
  // Recomputes the magnitudes that the residuals are relative to, at the cost of a few gradients.
  void update_scales();
  // Updates the scales at growing intervals, and always before it reports a residual within `tolerance`.
  KktResiduals compute_residuals(double tolerance);
  double compute_stationarity() const;
  // The distance of each row from its prox, relative to the row's terms.
  Vector compute_violations() const;

  // The largest decrease that a locally optimal point may leave: tolerance * |value| plus rounding.
  double compute_allowed_decrease(double tolerance) const;
  // Whether the value is indistinguishable from an optimum of zero.
  bool is_value_zero() const;

  // The objective's magnitude, limited to the part that depends on the variables.
  double get_scale() const { return scale_; }
  double get_initial_variation() const { return initial_variation_; }

 private:
  Vector compute_variable_scales(double fraction_of_mean, View min_scales) const;
  Vector estimate_row_scales(const Vector& variable_scales, int probe_count);
  double estimate_variation(const Vector& variable_scales);
  void initialize_penalty_parameters();
  KktResiduals evaluate_residuals() const;

  NonconvexIterate& iterate_;
  Vector variable_scales_, row_scales_;
  double scale_ = 1;
  double variation_ = 0;  // the change of the objective's terms when each variable moves by its scale
  double initial_variation_ = 0;
  bool is_constant_ = false;
  Index call_count_ = 0;
};

}  // namespace sartor
