// The augmented Lagrangian of a model: each term that is not smooth is replaced by its Moreau envelope, shifted by its
// multipliers (Rockafellar 1976). The variables' own penalties and bounds stay as they are.
#pragma once

#include "sartor/problem/nonconvex_problem.h"

namespace sartor {

class Lagrangian {
 public:
  explicit Lagrangian(NonconvexProblem& model);

  // Infinite outside the domain. The other methods refer to the last point given here.
  double value(View x);
  // Both leave out the variables' penalties. Without `stiffness` the Hessian is the plain Lagrangian's.
  Vector gradient(Mask wanted = kAllVariables);
  Vector hessian_times(View direction, bool stiffness = true);
  // The Hessian's diagonal, as far as it comes from the convex model.
  Vector known_diagonal() const;
  Vector row_changes(View direction);
  // The user's objective, with no price on constraints.
  double objective() const;
  // Sets the multipliers of the projected terms to those that balance `force` best.
  void balance_projected(View force);

  const std::vector<Term>& terms() const { return terms_; }
  double cost() const { return cost_; }  // of a value, in nanoseconds

  Vector multipliers, steps;  // for each row; the step of a smooth term is zero
  Vector rows, prox, slopes;  // the terms' arguments, and the envelopes there
  bool projecting = false;    // then the projected terms are left out

 private:
  void pull_back(int order, Mask wanted, View seeds, Vector& total);
  Vector row_values(int order, View convex_rows) const;

  NonconvexProblem& model_;
  Tape::Schedule schedule_;
  std::vector<Term> terms_;
  Vector x_, qx_, curvatures_;
  Coupling coupling_;
  double cost_ = 0;
  bool has_adjoints_ = false;
};

}  // namespace sartor
