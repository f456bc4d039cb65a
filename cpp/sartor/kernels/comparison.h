// Inner products and distances between two sets of points, a tile at a time.
#pragma once

#include "sartor/operators/matrix.h"

namespace sartor {

using Chosen = std::span<const int>;

// A checked copy of a matrix that has a point in each row.
struct Points {
  Points(const Matrix& rows, bool keep_sparse);

  Index count, features;
  Dense dense;                   // a column for each point
  std::optional<Sparse> sparse;  // or a row for each, in order of feature
};

enum class Measure { dot, squared_distance, manhattan };

// A distance is accurate relative to itself, wherever the points lie, and is zero between equal points.
class Comparison {
 public:
  // Each feature is first multiplied by its entry of `scales`, unless that is empty. The points must outlive this.
  Comparison(const Points& left, const Points& right, Measure measure, Vector scales);

  void fill(Chosen rows, Chosen columns, DenseSpan out) const;
  double cost() const;  // of an entry, in nanoseconds
  // The largest measure of a point from the centre.
  double reach() const { return std::max(largest(left_sizes_), largest(right_sizes_)); }

 private:
  bool by_differences() const;
  Vector sizes_of(const Points& points) const;
  Dense centred(const Points& points, Chosen chosen) const;
  void fill_differences(Chosen rows, Chosen columns, DenseSpan out) const;
  void fill_products(Chosen rows, Chosen columns, DenseSpan out) const;
  void fill_sparse(Chosen rows, Chosen columns, DenseSpan out) const;
  void to_distances(Chosen rows, Chosen columns, DenseSpan overlaps) const;
  double exact_distance(int row, int column) const;

  const Points &left_, &right_;
  Measure measure_;
  bool scaled_;
  Vector scales_, centre_, left_sizes_, right_sizes_;
};

}  // namespace sartor
