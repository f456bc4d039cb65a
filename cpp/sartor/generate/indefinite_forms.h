// Quadratic forms whose matrix is indefinite. Such a form is convex if the matrix is positive semidefinite on the
// entries that remain after the fixed variables are substituted.
#pragma once

#include "sartor/generate/draft.h"

namespace sartor {

// Adds each of `draft.indefinite_forms` to the objective, with the fixed variables replaced by their values, so that
// the algorithms receive a positive semidefinite Q. Requires that bounds have been folded into the penalty.
// Throws NonconvexDataError if a form is indefinite in the free variables.
void add_indefinite_forms(Draft& draft);

// The gradient of those forms at `x` with respect to the fixed variables, which Q omits. Other entries are zero.
Vector compute_fixed_gradient(const Draft& draft, const Vector& x);

}  // namespace sartor
