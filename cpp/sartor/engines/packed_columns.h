// Columns of A, packed for coordinate steps, and a quadratic that is read through them.
#pragma once

#include "sartor/operators/operator.h"

namespace sartor {

struct Column {
  const double* value;
  const int* row;  // null for a dense column
  Index count;
  Index first = 0;  // the row from which it counts: the copies of one matrix share their entries
  int pivot = 0;    // the one among those of a ColumnQuadratic that it can overlap

  const float* singles = nullptr;  // if given, dot() and add_to() read this rounded copy of a dense column

  double dot(const Vector& v) const {
    if (singles) return dot_singles(v.data() + first);
    if (!row) return Eigen::Map<const Vector>(value, count).dot(v.segment(first, count));
    const std::int64_t ends[] = {0, count};
    return SparseView{1, 0, ends, row, value}.dot(0, v.data() + first);
  }
  double dot_singles(const double* v) const;
  // sum += factor * the column, each entry times its row's weight if those are given.
  void add_to(Span total, double factor, const double* weights = nullptr) const {
    double* __restrict sum = total.data() + first;
    const double* weight = weights ? weights + first : nullptr;
    const auto add_dense = [&](const auto* entries) {
      for (Index i = 0; !weight && i < count; ++i) sum[i] += factor * entries[i];
      for (Index i = 0; weight && i < count; ++i) sum[i] += factor * weight[i] * entries[i];
    };
    if (!row) {
      singles ? add_dense(singles) : add_dense(value);
    } else if (!weight) {
      const std::int64_t ends[] = {0, count};
      SparseView{1, 0, ends, row, value}.add_to(0, factor, sum);
    } else {
      for (Index k = 0; k < count; ++k) sum[row[k]] += factor * weight[row[k]] * value[k];
    }
  }
  void clear(Vector& total) const {
    for (Index k = 0; k < count; ++k) total[first + (row ? row[k] : k)] = 0;
  }
  // The sum of the weights times the squares, and the product with `along`.
  std::pair<double, double> measure(const Vector& weights, const Vector& along) const;
};

// A matrix with a row for each of the columns, and those rows.
Matrix pack_columns(const Operator& a, const Indices& columns);
Column column_of(const Matrix& packed, Index k);
// Those that have entries outside the bulk of the data, as an intercept has. The others pack faster without them.
Indices columns_beside_bulk(const Operator& a, Indices columns);

// A free dense column, such as an intercept, is correlated with most others and would slow them down, so such a "pivot"
// is minimised out after every move. It costs one number a column. No two pivots share a row.
struct ColumnQuadratic {
  const std::vector<Column>& columns;
  const Vector& weights;
  Vector start, gradient, diagonal, overlap;
  Vector pivot_curvatures = Vector::Ones(1);
  // The weights times A (x - start), and then the pivots' moves.
  Vector state = Vector::Zero(weights.size() + pivot_curvatures.size());
  const bool uniform = weights.minCoeff() == weights.maxCoeff();

  double& pivot_move(Index pivot) { return state[weights.size() + pivot]; }
  double slope(Index j) { return gradient[j] + columns[j].dot(state) + overlap[j] * pivot_move(columns[j].pivot); }

  double cost(Index j) const { return (columns[j].row ? 1.0 : 0.25) * columns[j].count; }

  void move(Index j, double change) {
    const Column& column = columns[j];
    uniform ? column.add_to(state, change * weights[0]) : column.add_to(state, change, weights.data());
    pivot_move(column.pivot) -= change * overlap[j] / pivot_curvatures[column.pivot];
  }

  double value(const Vector& x) const {
    const double bend = (state.head(weights.size()).array().square() / weights.array().max(1e-300)).sum();
    return gradient.dot(x - start) + (bend - pivot_curvatures.dot(state.tail(pivot_curvatures.size()).cwiseAbs2())) / 2;
  }
};

}  // namespace sartor
