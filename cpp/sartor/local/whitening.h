// Where a variable W enters as X W, correlated columns of X make the problem ill-conditioned. In Z = L'W, where L L' is
// nearly X'X, they do not (LeCun, Kanter and Solla 1991).
#pragma once

#include "sartor/problem/nonconvex_problem.h"

namespace sartor {

class Whitening {
 public:
  // Leaves out the variables that have corners, and those whose factor costs more than a few values of `cost`.
  Whitening(const NonconvexProblem& model, double cost);

  Vector move_in(Vector move) const { return changed(std::move(move), &Factor::lower, true); }
  Vector move_out(Vector move) const { return changed(std::move(move), &Factor::inverse, true); }
  Vector slope_in(Vector slope) const { return changed(std::move(slope), &Factor::inverse, false); }

 private:
  struct Factor {
    Extent extent;
    Dense lower, inverse;
  };

  Vector changed(Vector values, Dense Factor::* matrix, bool transpose) const;

  std::vector<Factor> factors_;
};

}  // namespace sartor
