// A quadratic with a stored Hessian, a piecewise penalty on each variable, and a few linear constraints.
#pragma once

#include "sartor/engines/coordinate_descent.h"
#include "sartor/engines/few_rows.h"

namespace sartor {

struct BlockQp {
  // Coordinate descent in a fresh order each sweep, since a fixed one crawls where all variables are correlated.
  // Returns whether the moves of a sweep fell by `factor`, and gives up once that looks like costing over `budget`.
  bool sweep_until(double factor, double budget);

  struct Restraint {
    double damping;   // times `scale`, added to the Hessian
    double yielding;  // times the rows' softness
    double margin;    // a variable at a corner takes part if it is within this of violating optimality
    double accuracy;  // of the gradient; like the margin, it is over the root of `scale`
  };
  // Minimises exactly over the pieces that the variables are on or may enter. It updates x and y, and nothing else.
  // Returns the share of the variables that met the end of their piece, or nothing if rounding broke the step.
  std::optional<double> newton_step(const Restraint& restraint);
  static double newton_cost(Index size) { return 2e4 + square(size) * (3 + kProductCost * size / 4); }

  DenseView hessian;
  const FewRows& rows;
  Dense normals;  // a column for each variable
  Penalties penalties;
  Vector scale;        // positive, and at least each variable's curvature from the Hessian and the softened rows
  Vector x, gradient;  // the gradient leaves out the rows and the penalties
  Vector z;
  Vector y, centre;          // the latest multipliers, and those that the method of multipliers starts from
  double typical_pivot = 1;  // of the last Newton step, over `scale`: tiny if the Hessian is nearly singular
};

}  // namespace sartor
