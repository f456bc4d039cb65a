#include "sartor/operators/semidefinite.h"

#include "sartor/linalg/runtime.h"
#include "sartor/linalg/sparse_ldl.h"
#include "sartor/operators/submatrix.h"

namespace sartor {
namespace {

Operator whole(const Matrix& matrix) {
  return {matrix.rows(), matrix.columns(), {{matrix, {0, matrix.rows()}, {0, matrix.columns()}}}};
}

}  // namespace

// Compares the products with one irregular vector, scaled so that every row has an equal say.
bool is_symmetric(const Matrix& matrix) {
  if (matrix.rows() != matrix.columns()) return false;
  const Operator map = whole(matrix);
  const Vector diagonal = map.diagonal().cwiseAbs();
  const Vector probe = Vector::NullaryExpr(map.rows, [&](Index i) {
    return (1.5 + std::sin(square(i + 1.0))) / std::sqrt(diagonal[i] + 1e-13 * largest(diagonal) + 1e-300);
  });
  const Vector difference = map.times(probe) - map.transposed_times(probe);
  return (difference.array().abs() <= 1e-8 * map.times(probe, Entries::absolute).array()).all();
}

bool is_semidefinite(const Matrix& symmetric) {
  // The most negative eigenvalue of the equilibrated matrix that counts as rounding error. A product A'A over a
  // million rows can have this error.
  constexpr double kEigenvalueTolerance = 1e-10;
  // Makes a row of zeros factorisable, and a row whose diagonal entry has underflowed.
  constexpr double kUnderflowMargin = 1e-300;
  const Vector raised = (1 + kEigenvalueTolerance) * whole(symmetric).diagonal().array() + kUnderflowMargin;
  if ((raised.array() <= 0).any()) return false;
  if (!symmetric.is_sparse()) {
    Dense factor = symmetric.to_dense();
    factor.diagonal() = raised;
    return factor_signed(factor) == 0;
  }
  const SparseView all = *symmetric.storage().sparse();
  Sparse lower(all.columns);
  for (Index i = 0; i < all.rows; ++i) {
    for (Index k = all.start[i]; k < all.start[i + 1]; ++k) {
      if (all.index[k] < i) lower.push(all.index[k], all.value[k]);
    }
    lower.end_row();
  }
  return SparseLdl(lower, lower.rows()).factor(raised, true) == 0;
}

PivotedCholesky::PivotedCholesky(const Matrix& symmetric, Index most, double tolerance) {
  const Operator map = whole(symmetric.by_rows() ? symmetric : symmetric.transposed());
  const Indices all = sequence(map.rows);
  remainder = map.diagonal();
  const Vector floor = tolerance * remainder.cwiseMax(0);
  most = std::min(most, map.rows);
  factor.resize(map.rows, 0);
  for (Index rank = 0, pivot = 0; rank < most; ++rank) {
    checkpoint();
    if ((remainder.array() > floor.array()).select(remainder, 0).maxCoeff(&pivot) <= 0) break;
    if (rank == factor.cols()) {
      require_memory(16.0 * map.rows * rank);
      factor.conservativeResize(map.rows, std::min(most, 2 * rank + 32));
    }
    auto column = factor.col(rank);
    column.setZero();
    Submatrix(map, {static_cast<int>(pivot)}, all).add_to(column, true);
    const Vector earlier = factor.row(pivot).head(rank);
    parallel_ranges(map.rows, 0.15 * map.rows * rank, [&](Index first, Index count) {
      column.segment(first, count).noalias() -= factor.block(first, 0, count, rank) * earlier;
    });
    column /= std::sqrt(remainder[pivot]);
    remainder = (remainder - column.cwiseAbs2()).cwiseMax(0), remainder[pivot] = 0;
    pivots.push_back(static_cast<int>(pivot));
  }
  factor.conservativeResize(map.rows, length(pivots));
}

}  // namespace sartor
