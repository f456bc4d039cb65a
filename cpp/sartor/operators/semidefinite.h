// Tests and factors of positive semidefinite matrices.
#pragma once

#include "sartor/operators/matrix.h"

namespace sartor {

// Marks a storage whose matrix is symmetric and semidefinite by construction, so that it needs no test.
struct KnownSemidefinite {};

bool is_symmetric(const Matrix& matrix);

// By a Cholesky factorisation with each diagonal entry increased by a fraction of itself. That is a test of the matrix
// scaled to a unit diagonal, so the result does not depend on the units of any variable.
bool is_semidefinite(const Matrix& symmetric);

// An L with L L' near the matrix, a column at a time from the largest remaining diagonal entry. It stops at `most`
// columns, or when no entry of the remaining diagonal is above `tolerance` times its first value.
struct PivotedCholesky {
  PivotedCholesky(const Matrix& symmetric, Index most, double tolerance);

  Dense factor;
  Indices pivots;
  Vector remainder;  // the diagonal of the matrix minus L L'
};

}  // namespace sartor
