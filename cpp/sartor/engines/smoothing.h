// The method of multipliers sees each term that is not smooth through its Moreau envelope, shifted by its multipliers.
#pragma once

#include "sartor/problem/problem_scaling.h"

namespace sartor {

class Smoothing {
 public:
  // It covers the rows and, if asked, the penalty after them. Its vectors are that long.
  Smoothing(const StandardForm& model, LazyScaling& units, bool with_penalty);

  bool is_needed() const { return needed_; }
  double strength() const { return strength_; }
  // The least strength of any part, relative to the first.
  double weakest() const {
    return first_step_.size() ? (step_.array() > 0).select(first_step_.cwiseQuotient(step_), 1).minCoeff() : 1;
  }
  void set_strength(double strength);
  // Raises each part's strength by up to `growth`, as far as it lags behind the others at z. Where terms are nested or
  // constrained, their units are only a guess, and needless strength costs digits. A `relaxed` model gives some back.
  void strengthen_laggards(View z, View sizes, double growth, bool relaxed);

  // Sets prox, slope, curvature and coupling.
  void evaluate(View z);
  // Twice the gain in the dual from moving the multipliers to the slopes.
  double move() const { return needed_ ? step_.dot((slope - multipliers).cwiseAbs2()) : 0; }

  struct Derivatives {
    double first, second;
  };
  // Minimises along z + t dz for t up to `limit`, given the derivative at 0 and those of the objective's other terms.
  // Moves z, and leaves everything evaluated there. Returns t.
  double search(Span z, View dz, double descent, double limit, const std::function<Derivatives(double)>& others);

  Vector multipliers, prox, slope, curvature;
  Coupling coupling;

 private:
  template <class Visit>
  void for_terms(Visit visit) const;

  const StandardForm& model_;
  bool with_penalty_, needed_ = false;
  double strength_ = 1;
  Vector first_step_, step_, shifted_;  // the step is zero for a smooth term
};

}  // namespace sartor
