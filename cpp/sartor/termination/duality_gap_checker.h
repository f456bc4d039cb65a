// Computes the residuals of the iterates of one convex solve. Measurements that take a pass over the data wait until
// the cheaper criteria hold. optimality.h maps the residuals to a status.
#pragma once

#include "sartor/termination/dual_bound.h"
#include "sartor/termination/optimality.h"
#include "sartor/termination/residual_evaluator.h"

namespace sartor {

// The user's objective, for a model whose own objective has auxiliary variables.
struct ExactObjective {
  std::function<double(View x)> evaluate = {};
  // The rounding error of `evaluate`, if presolve has made the model's objective the more accurate one.
  std::function<double(View x, View y)> estimate_error = {};
};

// Holds the best proven bound, and decides when a projection is worth its cost.
class DualBoundTracker {
 public:
  explicit DualBoundTracker(const StandardForm& model) : dual_(model) {}

  double get_bound() const { return bound_; }
  DualBound::Estimate update_by_scaling(const Iterate& point);
  void update_from_zero_multipliers();
  // `predicted_gap` is the gap that a projection is expected to leave.
  bool should_project(const Iterate& point, double value, double predicted_gap, double allowed_gap);
  void allow_projection() { gap_at_last_projection_ = kInfinity; }
  void update_by_projection(const Iterate& point, double scale, bool is_strict);
  // A bound above the value of a feasible point is a numerical error, and is discarded.
  void discard_if_above(double feasible_value);

 private:
  DualBound dual_;
  double bound_ = -kInfinity;
  double gap_at_last_projection_ = kInfinity;
  double last_value_ = kInfinity;
  unsigned unchanged_value_count_ = 0;
  bool has_tried_zero_multipliers_ = false;
};

class DualityGapChecker {
 public:
  DualityGapChecker(const StandardForm& model, LazyScaling& scaling, double tolerance,
                    ExactObjective exact_objective = {});

  enum class Effort {
    kLazy,    // skips what cannot change the status
    kPrimal,  // only the value, the constraints and the bound that needs no multipliers
    kFull,
  };
  // Recomputes the products of `point` if the algorithm's running sums have drifted.
  Residuals compute_residuals(Iterate& point, Effort effort = Effort::kLazy);
  double get_bound() const { return tracker_.get_bound(); }
  // The variables have been translated to an earlier iterate, which may have been on its way to infinity. Without a
  // bound, the first-order gap then covers a move of that length.
  void set_origin(Vector origin) { origin_ = std::move(origin); }
  // The next iterate does not continue the last ones, so their failed projections do not count against it.
  void allow_projection() { tracker_.allow_projection(); }

 private:
  void refresh_products(Iterate& point) const;
  Residuals evaluate_primal(const Iterate& point, const Vector& projected) const;
  void set_value(double value, Residuals& residuals) const;
  void set_bound(Residuals& residuals);
  void refine_dual_bound(const Iterate& point, const DualBound::Estimate& estimate, bool is_forced,
                         Residuals& residuals);
  void apply_exact_value(const Iterate& point, Residuals& residuals);
  double get_data_scale();

  const StandardForm& model_;
  const double tolerance_;
  const ExactObjective exact_objective_;
  const ResidualEvaluator evaluator_;
  DualBoundTracker tracker_;
  const bool is_nested_;
  std::optional<double> data_scale_;
  Vector origin_;
};

}  // namespace sartor
