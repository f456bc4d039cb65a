// The current point of a local search, and the line search that moves it.
#pragma once

#include <random>

#include "sartor/problem/lagrangian.h"

namespace sartor {

// The standard fixes this generator's bits but not its distributions', so they are written out.
class Random {
 public:
  explicit Random(std::uint64_t seed) : bits_(seed) {}
  double uniform() { return (static_cast<double>(bits_() >> 11) + 0.5) * 0x1p-53; }
  // With mean 0 and variance 1, and never near 0.
  Vector signs(Index size) {
    return Vector::NullaryExpr(size, [&] {
      const double draw = 2 * uniform() - 1;
      return draw + std::copysign(0.46, draw);
    });
  }

 private:
  std::mt19937_64 bits_;
};

// Where the penalties are smooth around a point: each variable's piece, in the direction in which it wants to move.
// A variable that its corner holds has equal ends and a slope of zero.
struct Face {
  Vector slope, lower, upper, curvature;  // the slope is the whole objective's, and the curvature the penalty's

  bool is_free(Index j) const { return lower[j] < upper[j]; }
  Vector only_free(View values) const { return (lower.array() < upper.array()).select(values, 0); }
};

struct NonconvexIterate {
  NonconvexIterate(NonconvexProblem& model, std::uint64_t seed);

  // Computes the rest after a change in x, the multipliers or `frozen`. Returns whether the value is finite.
  bool refresh();
  // Moves along a direction, within the face, to a lower point. Returns the share of it that was taken, or 0.
  double advance(const Vector& direction);
  // Of the whole objective, on the free variables.
  Vector hessian_times(const Vector& direction, bool stiffness = true);
  // The size of each variable, for the length of steps.
  Vector reach() const { return x.cwiseAbs().cwiseMax(unit); }

  NonconvexProblem& model;
  Lagrangian lagrangian;
  Random random;
  Vector x, unit;            // the unit is the size of each variable at the start
  std::vector<char> frozen;  // variables that may not move
  Mask wanted = kAllVariables;
  double value = kInfinity, noise = 0;  // changes of the value within the noise are rounding
  Vector gradient;
  Face face;
  Index steps = 0;

 private:
  void find_face();
};

}  // namespace sartor
