// The few linear constraints of a quadratic problem, under the method of multipliers.
#pragma once

#include "sartor/problem/standard_form.h"

namespace sartor {

// The most variables whose block of a lazy quadratic is stored, as a rule and at the outside. With its factor, a block
// then takes 270 MB and 1.1 GB.
inline constexpr Index kLargestLazySet = 4096, kLargestToStore = 8192;

struct FewRows {
  // Whether the model's rows are few, and all constraints.
  static bool describes(const StandardForm& model);
  // `curvature` is the objective's, in each variable.
  FewRows(const StandardForm& model, const Vector& curvature);

  Index size() const { return length(allowed); }
  // The multiplier of row i at the argument z, from its last one.
  double multiplier(Index i, double z, double last) const {
    const double shifted = z + softness[i] * last;
    return (shifted - allowed[i].clamp(shifted)) / softness[i];
  }

  // In the root of the objective's units.
  double violation(const Vector& z) const;
  // A variable that is bounded on one side gives a bound only if its gradient has the right sign. Where a row caps such
  // variables, as their sum does, this raises its multiplier until they all have.
  void make_dual_feasible(const StandardForm& model, Iterate& point) const;

  Dense normals;  // a column for each row
  std::vector<Interval> allowed;
  Vector softness;  // the inverse of a penalty that curves each variable a tenth as much as the objective does
};

inline bool is_free(const Piecewise& g, double x) {
  const Interval slopes = g.subgradients(x);
  return slopes.lower == slopes.upper;
}

// y -> the largest y (z - from) for z in the interval.
Piecewise support_function(Interval interval, double from);

// The objective's curvature in each variable, on its flattest piece, without Q.
Vector least_curvatures(const StandardForm& model);

}  // namespace sartor
