#include "sartor/engines/packed_columns.h"

#include "sartor/operators/bulk.h"
#include "sartor/operators/submatrix.h"

namespace sartor {

std::pair<double, double> Column::measure(const Vector& weights, const Vector& along) const {
  const double *weight = weights.data() + first, *other = along.data() + first;
  if (!row) {
    const Eigen::Map<const Vector> values(value, count);
    return {values.cwiseAbs2().dot(weights.segment(first, count)), dot(along)};
  }
  double curvature = 0, overlap = 0;
  for (Index k = 0; k < count; ++k) curvature += square(value[k]) * weight[row[k]], overlap += value[k] * other[row[k]];
  return {curvature, overlap};
}

double Column::dot_singles(const double* v) const {
  constexpr Index kLanes = 32;
  double sums[kLanes] = {};
  Index i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    Eigen::internal::prefetch(singles + i + 256), Eigen::internal::prefetch(singles + i + 272);
    for (Index lane = 0; lane < kLanes; ++lane) sums[lane] += singles[i + lane] * v[i + lane];
  }
  for (; i < count; ++i) sums[i % kLanes] += singles[i] * v[i];
  return Eigen::Map<const Eigen::Array<double, kLanes, 1>>(sums).sum();
}

// Sparse data is read the way it is stored, and turned round once.
Matrix pack_columns(const Operator& a, const Indices& columns) {
  const Block& bulk = bulk_of(a);
  if (!bulk.matrix.is_sparse() || !bulk.matrix.by_rows()) {
    const Operator by_column = a.transposed();
    return Submatrix(by_column, columns, sequence(a.rows)).pack();
  }
  Indices own = columns;
  for (int& j : own) j = static_cast<int>(bulk.columns.find(j));
  if (std::ranges::max(own) < 0 && a.blocks.size() > 1) return pack_columns(without_bulk(a), columns);
  const bool is_plain = columns_beside_bulk(a, columns).empty() && std::ranges::min(own) >= 0 && bulk.copies == 1 &&
                        !bulk.columns.scaled() && bulk.rows.consecutive() && bulk.rows.size() == a.rows;
  if (!is_plain) return Matrix(transposed(Submatrix(a, sequence(a.rows), columns).to_sparse()));
  const Vector factors = bulk.rows.scaled() ? bulk.rows.read(Vector::Ones(a.rows), Entries::plain) : Vector();
  return Matrix(transposed(*bulk.matrix.storage().sparse(), own, factors));
}

Indices columns_beside_bulk(const Operator& a, Indices columns) {
  const Block& bulk = bulk_of(a);
  std::erase_if(columns, [&](int j) {
    return std::ranges::all_of(a.blocks,
                               [&](const Block& block) { return &block == &bulk || block.columns.find(j) < 0; });
  });
  return columns;
}

Column column_of(const Matrix& packed, Index k) {
  if (const SparseView* sparse = packed.storage().sparse())
    return {sparse->value + sparse->start[k], sparse->index + sparse->start[k], sparse->count(k)};
  return {packed.storage().dense() + k * packed.columns(), nullptr, packed.columns()};
}

}  // namespace sartor
