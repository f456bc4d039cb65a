// Projections on balls, spheres, orthonormal columns and sparse vectors.
#pragma once

#include "sartor/problem/nonconvex_problem.h"

namespace sartor {

// Whether the prox of a variable's penalty, and then the projection on a set, is the prox of the two together.
bool suits_penalty(const Set& set, const Extent& extent, const StandardForm& model);

// The nearest matrix with orthonormal columns.
Dense nearest_orthonormal(const Dense& matrix);

// Sets a block of x to the minimiser, within its sets, of its penalty plus
//   gradient'(u - x) + sum of stiffness (u - x)^2 / 2,
// where both are for the block alone. A frozen variable stays as it is, and is not counted if it is zero.
void proximal_step(const VariableBlock& block, const StandardForm& model, const std::vector<char>& frozen,
                   View gradient, View stiffness, Vector& x);

// Moves x into the bounds and into every block's sets.
void project(const NonconvexProblem& model, Vector& x);

}  // namespace sartor
