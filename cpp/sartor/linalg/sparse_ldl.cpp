#include "sartor/linalg/sparse_ldl.h"

#include <Eigen/OrderingMethods>
#include <Eigen/SparseCore>

#include "sartor/linalg/runtime.h"

namespace sartor {
namespace {

template <class Visit>
void for_each_entry(SparseView matrix, Visit visit) {
  for (Index row = 0; row < matrix.rows; ++row) {
    for (Index k = matrix.start[row]; k < matrix.start[row + 1]; ++k) visit(row, matrix.index[k], matrix.value[k]);
  }
}

Indices minimum_degree_order(SparseView couplings) {
  const Index size = couplings.rows;
  if (couplings.entries() == 0) return sequence(size);
  Eigen::VectorXi degree = Eigen::VectorXi::Ones(size);
  for_each_entry(couplings, [&](Index i, Index j, double) { ++degree[i], ++degree[j]; });
  Eigen::SparseMatrix<float> pattern(size, size);
  pattern.resizeNonZeros(degree.sum());
  int* start = pattern.outerIndexPtr();
  std::partial_sum(degree.begin(), degree.end(), start + 1);
  Indices next(start, start + size);
  const auto link = [&](Index i, Index j) { pattern.innerIndexPtr()[next[i]++] = static_cast<int>(j); };
  for (Index i = 0; i < size; ++i) link(i, i);
  for_each_entry(couplings, [&](Index i, Index j, double) { link(i, j), link(j, i); });
  std::fill_n(pattern.valuePtr(), pattern.nonZeros(), 1.0f);
  Eigen::PermutationMatrix<Eigen::Dynamic, Eigen::Dynamic, int> order;
  Eigen::AMDOrdering<int>()(pattern.selfadjointView<Eigen::Lower>(), order);
  return {order.indices().begin(), order.indices().end()};
}

// A row of one or two entries, such as a graph's edge, goes first, which leaves at most one coupling in its place.
// Only the graph of the others needs the search, which is often the dearest part of a factorisation.
Indices elimination_order(SparseView couplings, Index first_row) {
  const auto is_short = [&](Index node) { return node >= first_row && couplings.count(node) <= 2; };
  Indices order = where(couplings.rows, is_short);
  const Indices others = where(couplings.rows, std::not_fn(is_short));
  Sparse joins(first_row);
  for (const int row : order) {
    if (couplings.count(row) == 2) joins.append_row(couplings, row), joins.end_row();
  }
  const Sparse joins_of = transposed(joins);
  Sparse rest(length(others));
  for (const int node : others) {
    for (Index k = couplings.start[node]; k < couplings.start[node + 1]; ++k) rest.push(couplings.index[k], 1);
    for (Index k = 0; node < first_row && k < joins_of.count(node); ++k) {
      const int* ends = &joins.index[2 * joins_of.index[joins_of.start[node] + k]];
      if (const int other = ends[0] + ends[1] - node; other < node) rest.push(other, 1);
    }
    rest.merge_row();
  }
  for (const int k : minimum_degree_order(rest)) order.push_back(others[k]);
  return order;
}

Sparse permuted_lower(SparseView couplings, const Indices& order) {
  const Indices place = places_of(order, couplings.rows);
  Sparse lower(couplings.rows, couplings.rows);
  lower.index.resize(couplings.entries()), lower.value.resize(couplings.entries());
  for_each_entry(couplings, [&](Index i, Index j, double) { ++lower.start[std::max(place[i], place[j]) + 1]; });
  std::partial_sum(lower.start.begin(), lower.start.end(), lower.start.begin());
  std::vector<std::int64_t> next = lower.start;
  for_each_entry(couplings, [&](Index i, Index j, double value) {
    const Index slot = next[std::max(place[i], place[j])]++;
    lower.index[slot] = std::min(place[i], place[j]), lower.value[slot] = value;
  });
  return lower;
}

}  // namespace

SparseLdl::SparseLdl(SparseView couplings, Index first_row)
    : order_(elimination_order(couplings, first_row)),
      parent_(couplings.rows, -1),
      lower_(permuted_lower(couplings, order_)),
      start_(couplings.rows + 1, 0) {
  Indices visited(couplings.rows, -1);
  for (int row = 0; row < couplings.rows; ++row) {
    if (row % 1024 == 1023) checkpoint();
    visited[row] = row;
    for (Index k = lower_.start[row]; k < lower_.start[row + 1]; ++k) {
      for (int node = lower_.index[k]; visited[node] != row; node = parent_[node]) {
        if (parent_[node] < 0) parent_[node] = row;
        visited[node] = row;
        ++start_[node + 1];
      }
    }
  }
  for (const std::int64_t count : start_) cost_ += 10 + 3.0 * count + 0.25 * count * count;
  std::partial_sum(start_.begin(), start_.end(), start_.begin());
}

int SparseLdl::factor(View diagonal, bool keep_signs) {
  const Index size = length(order_);
  if (index_.empty()) require_memory(12.0 * entries());
  index_.resize(entries()), value_.resize(entries()), inverse_pivot_.resize(size);
  std::vector<std::int64_t> end = start_;
  Indices visited(size, -1), reach(size);
  Vector work = Vector::Zero(size);
  int replaced = 0;
  for (int row = 0; row < size; ++row) {
    if (cost_ > 1e7 && row % 8 == 0) checkpoint();
    // The entries of this row of L are the nodes that its couplings reach in the elimination tree.
    Index top = size;
    visited[row] = row;
    for (Index k = lower_.start[row]; k < lower_.start[row + 1]; ++k) {
      work[lower_.index[k]] += lower_.value[k];
      Index path = 0;
      for (int node = lower_.index[k]; visited[node] != row; node = parent_[node]) {
        reach[path++] = node, visited[node] = row;
      }
      while (path > 0) reach[--top] = reach[--path];
    }
    const double own = diagonal[order_[row]];
    double pivot = own, terms = std::abs(own);
    for (; top < size; ++top) {
      const int node = reach[top];
      const double entry = std::exchange(work[node], 0.0), scaled = entry * inverse_pivot_[node];
      for (Index k = start_[node], last = end[node]; k < last; ++k) work[index_[k]] -= value_[k] * entry;
      pivot -= scaled * entry, terms += std::abs(scaled * entry);
      index_[end[node]] = row, value_[end[node]++] = scaled;
    }
    const double signed_pivot = keep_signs ? (own < 0 ? -pivot : pivot) : std::abs(pivot);
    if (!(signed_pivot > 4e-16 * terms))
      pivot = std::copysign(std::max(std::abs(pivot), 1e-12 * terms), own), ++replaced;
    inverse_pivot_[row] = 1 / pivot;
  }
  return replaced;
}

void SparseLdl::solve(Span rhs) const {
  const SparseView columns{rhs.size(), rhs.size(), start_.data(), index_.data(), value_.data()};
  Vector work = gather(rhs, order_);
  for (Index j = 0; j < work.size(); ++j) columns.add_to(j, -work[j], work.data());
  for (Index j = work.size() - 1; j >= 0; --j) work[j] = work[j] * inverse_pivot_[j] - columns.dot(j, work.data());
  scatter(work, order_, rhs);
}

void SparseLdl::subtract_complement(Dense border, DenseSpan out) const {
  const Index size = length(order_);
  parallel_ranges(border.rows(), 0.2 * (entries() + size) * border.rows(), [&](Index first, Index count) {
    auto share = border.middleRows(first, count);
    for (Index j = 0; j < size; ++j) {
      if (j % 1024 == 1023) checkpoint();
      auto column = share.col(order_[j]);
      for (Index k = start_[j]; k < start_[j + 1]; ++k) share.col(order_[index_[k]]) -= value_[k] * column;
      column *= std::sqrt(std::abs(inverse_pivot_[j]));
    }
  });
  // Gather the columns with positive pivots on the left, so that each sign is one product.
  std::vector<char> positive(size);
  for (Index j = 0; j < size; ++j) positive[order_[j]] = inverse_pivot_[j] > 0;
  Index left = 0;
  for (Index right = size - 1; left <= right;) {
    if (positive[left]) {
      ++left;
    } else if (!positive[right]) {
      --right;
    } else {
      border.col(left++).swap(border.col(right--));
    }
  }
  add_outer(out, -1, border.leftCols(left), false);
  add_outer(out, 1, border.rightCols(size - left), false);
}

}  // namespace sartor
