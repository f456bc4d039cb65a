#include "sartor/generate/data_offsets.h"

namespace sartor {

double compute_centered_fraction(const Matrix& matrix) {
  constexpr Index kSampleSize = 16;  // enough for an order of magnitude
  if (matrix.is_sparse() || matrix.is_lazy() || matrix.rows() < 2) return 1;
  Indices rows(std::min(kSampleSize, matrix.rows()));
  for (Index k = 0; k < length(rows); ++k) rows[k] = static_cast<int>(k * matrix.rows() / length(rows));
  const Dense sample = product(Sparse::selection(rows, matrix.rows()), matrix.on_trust()).to_dense();
  double fraction = 1;
  for (const auto& column : sample.colwise()) {
    const double ratio = (column.array() - column.mean()).square().sum() / column.squaredNorm();
    if (ratio > square(kRounding)) fraction = std::min(fraction, ratio);
  }
  return fraction;
}

}  // namespace sartor
