// A model with a quadratic in the place of its far rows. It is of the variables' size, and the other engines solve it.
#pragma once

#include "sartor/problem/loss_oracle.h"

namespace sartor {

// About the point x. The gradient and the Hessian are on `columns`, and the other variables stay where they are.
struct Expansion {
  const Vector& x;
  const Indices& columns;
  Vector gradient;
  Dense hessian;
};

// Whether each variable is in the model's own rows or quadratic. An expansion's columns must include those that are.
std::vector<char> tied_variables(const StandardForm& model);

// The minimiser, with the multipliers of the model's own rows, which start at `y`. `tolerance` is relative to `size`.
std::optional<Iterate> solve_stand_in(const StandardForm& model, Expansion far, Vector y, double size,
                                      double tolerance);

}  // namespace sartor
