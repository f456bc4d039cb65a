// Polishing: primal-dual active-set Newton steps (Hintermüller, Ito and Kunisch 2002) from a nearly optimal point, for
// a model whose terms are elementwise. Each step fixes the rows and variables that are at breakpoints, linearises the
// others, and solves the resulting equality-constrained quadratic program to rounding by iterative refinement.
#pragma once

#include "sartor/engines/engine.h"

namespace sartor {

bool supports_polishing(const StandardForm& model);
// The nanoseconds that a step takes apart from its factorisation.
double estimate_min_polishing_cost(const StandardForm& model);

// The task must have both x and y. With `uses_krylov`, conjugate gradients solve ill-conditioned systems as well.
std::unique_ptr<Engine> make_active_set_newton(const Task& task, bool uses_krylov);

}  // namespace sartor
