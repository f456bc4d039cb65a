// The second-order model of the augmented Lagrangian on the free variables of a non-convex problem. The decrease that
// it predicts is invariant to affine changes of the variables, which the norm of the gradient is not.
#pragma once

#include "sartor/problem/nonconvex_iterate.h"

namespace sartor {

// A minimiser of the model, or a descent direction if the model is not convex.
Vector compute_newton_step(NonconvexIterate& iterate);

}  // namespace sartor
