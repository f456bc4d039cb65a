// Matrices in compressed rows.
#pragma once

#include <bit>
#include <cstring>

#include "sartor/linalg/types.h"

namespace sartor {

// Borrowed rows. A row's columns may come in any order, but none twice.
struct SparseView {
  Index rows = 0, columns = 0;
  const std::int64_t* start = nullptr;
  const int* index = nullptr;
  const double* value = nullptr;

  Index entries() const { return start[rows]; }
  Index count(Index row) const { return start[row + 1] - start[row]; }

  // Compilers vectorise plain loops here with wide gathers, which are slower than loading two entries at a time.
  double dot(Index row, const double* x) const {
    Pair sums[4] = {{0, 0}, {0, 0}, {0, 0}, {0, 0}};
    Index k = start[row];
    const Index end = start[row + 1];
    for (; k + 7 < end; k += 8) {
      for (int lane = 0; lane < 4; ++lane) sums[lane] += pair_at(k + 2 * lane, x) * Pair::Map(value + k + 2 * lane);
    }
    double sum = ((sums[0] + sums[1]) + (sums[2] + sums[3])).sum();
    for (int rest = 0; rest < 7 && k < end; ++rest, ++k) sum += value[k] * x[index[k]];
    return sum;
  }

  void add_to(Index row, double factor, double* __restrict sum) const {
    Index k = start[row];
    const Index end = start[row + 1];
    for (const Index last = end - k >= 32 ? end - 3 : k; k < last; k += 4) {
      const int at[] = {index[k], index[k + 1], index[k + 2], index[k + 3]};
      const Pair one = Pair(sum[at[0]], sum[at[1]]) + factor * Pair::Map(value + k),
                 other = Pair(sum[at[2]], sum[at[3]]) + factor * Pair::Map(value + k + 2);
      sum[at[0]] = one[0], sum[at[1]] = one[1], sum[at[2]] = other[0], sum[at[3]] = other[1];
    }
    for (; k < end; ++k) sum[index[k]] += factor * value[k];
  }

  using Pair = Eigen::Array2d;
  Pair pair_at(Index k, const double* x) const {
    std::uint64_t both;
    std::memcpy(&both, index + k, sizeof both);
    const auto low = static_cast<std::uint32_t>(both), high = static_cast<std::uint32_t>(both >> 32);
    return std::endian::native == std::endian::little ? Pair(x[low], x[high]) : Pair(x[high], x[low]);
  }
};

// Owned rows, built by push() and end_row(). No operation costs time in the number of columns, except transposed():
// a model may hold thousands of small expressions over one large variable.
struct Sparse {
  Index columns = 0;
  std::vector<std::int64_t> start{0};
  Indices index;
  std::vector<double> value;

  Sparse() = default;
  explicit Sparse(Index columns, Index empty_rows = 0) : columns(columns), start(empty_rows + 1, 0) {}
  // Row i has a single 1, in column chosen[i].
  static Sparse selection(Indices chosen, Index columns);

  Index rows() const { return length(start) - 1; }
  Index entries() const { return length(index); }
  Index count(Index row) const { return start[row + 1] - start[row]; }
  SparseView view() const { return {rows(), columns, start.data(), index.data(), value.data()}; }
  operator SparseView() const { return view(); }

  void push(Index column, double entry) { index.push_back(static_cast<int>(column)), value.push_back(entry); }
  void end_row() { start.push_back(entries()); }
  // Ends a row that may name a column twice, and drops its zeros.
  void merge_row();
  void append_row(SparseView source, Index row, double factor = 1);
  void append(SparseView below);
  void scale_rows(View factors);
};

Sparse transposed(SparseView matrix);
// Row k is column chosen[k]. Each entry is multiplied by its row's factor, if those are given.
Sparse transposed(SparseView matrix, const Indices& chosen, View factors);
Sparse product(SparseView left, SparseView right);
Sparse sum(std::span<const SparseView> terms);
Vector product(SparseView matrix, View x);

}  // namespace sartor
