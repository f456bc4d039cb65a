#pragma once

#include "sartor/engines/coordinate_descent.h"
#include "sartor/engines/face_factor.h"

namespace sartor {

// Minimises gradient'(x - x0) + (x - x0)' H (x - x0) / 2 + the penalties, from x = x0. H has both triangles.
// Coordinate descent finds the pieces that the variables lie on; where it is slow, a factorisation finishes on those.
// Returns false if it could not reach `tolerance`, which is CoordinateDescent's. A `kept` factor carries over
// between calls with one H.
bool solve_dense_qp(DenseView hessian, Vector gradient, const Penalties& penalties, Vector& x, double tolerance,
                    FaceFactor* kept = nullptr);

}  // namespace sartor
