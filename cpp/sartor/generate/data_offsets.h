// Measures how much of a data matrix is a common offset.
#pragma once

#include "sartor/operators/matrix.h"

namespace sartor {

// The least ratio of a column's variance to its mean square, on a sample of the rows. Constant columns are ignored, and
// the result is 1 for a sparse or lazy matrix.
double compute_centered_fraction(const Matrix& matrix);

}  // namespace sartor
