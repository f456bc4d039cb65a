#include "sartor/linalg/sparse.h"

#include <ranges>

#include "sartor/linalg/runtime.h"

namespace sartor {

Sparse Sparse::selection(Indices chosen, Index columns) {
  Sparse matrix(columns, length(chosen));
  std::iota(matrix.start.begin(), matrix.start.end(), 0);
  matrix.value.assign(chosen.size(), 1.0);
  matrix.index = std::move(chosen);
  return matrix;
}

void Sparse::merge_row() {
  const Index first = start.back(), end = entries();
  Index flaws = first < end && value[first] == 0;
  for (Index k = first + 1; k < end; ++k) flaws += (index[k] <= index[k - 1]) | (value[k] == 0);
  if (flaws == 0) return end_row();
  if (!std::is_sorted(index.begin() + first, index.end())) {
    std::vector<std::pair<int, double>> row;
    for (Index k = first; k < entries(); ++k) row.emplace_back(index[k], value[k]);
    std::sort(row.begin(), row.end(), [](const auto& a, const auto& b) { return a.first < b.first; });
    for (Index k = first; k < entries(); ++k) std::tie(index[k], value[k]) = row[k - first];
  }
  Index kept = first;
  for (Index k = first; k < entries();) {
    const int column = index[k];
    double total = 0;
    for (; k < entries() && index[k] == column; ++k) total += value[k];
    if (total != 0) index[kept] = column, value[kept++] = total;
  }
  index.resize(kept), value.resize(kept);
  end_row();
}

void Sparse::append_row(SparseView source, Index row, double factor) {
  const Index begin = source.start[row], end = source.start[row + 1], known = entries();
  for (Index k = begin; end - begin < 16 && k < end; ++k) push(source.index[k], factor * source.value[k]);
  if (end - begin < 16) return;
  index.insert(index.end(), source.index + begin, source.index + end);
  value.insert(value.end(), source.value + begin, source.value + end);
  for (Index k = known; k < known + end - begin; ++k) value[k] *= factor;
}

void Sparse::append(SparseView below) {
  const Index offset = entries(), above = rows();
  start.resize(above + below.rows + 1);
  for (Index row = 1; row <= below.rows; ++row) start[above + row] = offset + below.start[row];
  index.insert(index.end(), below.index, below.index + below.entries());
  value.insert(value.end(), below.value, below.value + below.entries());
}

void Sparse::scale_rows(View factors) {
  if (entries() == 0) return;
  for (Index row = 0; row < rows(); ++row) {
    for (Index k = start[row]; k < start[row + 1]; ++k) value[k] *= factors[row];
  }
}

Sparse transposed(SparseView matrix) { return transposed(matrix, sequence(matrix.columns), Vector()); }

Sparse transposed(SparseView matrix, const Indices& chosen, View factors) {
  const int parts = std::min(parts_for(2.0 * matrix.entries() - 4.0 * matrix.columns), 4);
  const auto first_row = [&](int part) { return matrix.rows * part / parts; };
  // Each thread counts its rows' entries by column, and so learns where it will write them.
  std::vector<std::vector<std::int64_t>> next(parts);
  parallel(parts, [&](int part) {
    next[part].assign(matrix.columns, 0);
    const std::span own(matrix.index + matrix.start[first_row(part)], matrix.index + matrix.start[first_row(part + 1)]);
    for (const int j : own) ++next[part][j];
  });
  Sparse result(matrix.rows, length(chosen));
  std::vector<char> is_chosen(matrix.columns, false);
  for (Index k = 0, size = 0; k < length(chosen); result.start[++k] = size) {
    is_chosen[chosen[k]] = true;
    for (auto& own : next) size += std::exchange(own[chosen[k]], size);
  }
  require_memory(12.0 * result.start.back());
  result.index.resize(result.start.back()), result.value.resize(result.start.back());
  parallel(parts, [&](int part) {
    std::int64_t* __restrict places = next[part].data();
    int* __restrict index = result.index.data();
    double* __restrict value = result.value.data();
    const char* __restrict wanted = is_chosen.data();
    std::vector<std::int64_t> kept;
    for (Index row = first_row(part), last = first_row(part + 1); row < last; ++row) {
      if (row % 4096 == 4095) checkpoint();
      const double factor = factors.size() ? factors[row] : 1;
      const auto write = [&](Index k) {
        const Index place = places[matrix.index[k]]++;
        index[place] = static_cast<int>(row), value[place] = factor * matrix.value[k];
      };
      const Index begin = matrix.start[row], end = matrix.start[row + 1];
      if (length(chosen) == matrix.columns) {
        for (Index k = begin; k < end; ++k) write(k);
        continue;
      }
      if (length(kept) < end - begin) kept.resize(end - begin);
      Index count = 0;
      for (Index k = begin; k < end; ++k) kept[count] = k, count += wanted[matrix.index[k]];
      for (Index k = 0; k < count; ++k) write(kept[k]);
    }
  });
  return result;
}

// The product where no row of `left` has two entries, which is most of what binding a model asks for.
static Sparse chosen_rows(SparseView left, SparseView right, Index entries) {
  Sparse result(right.columns, left.rows);
  result.index.resize(entries), result.value.resize(entries);
  for (Index row = 0, size = 0; row < left.rows; result.start[++row] = size) {
    if (left.count(row) == 0) continue;
    const Index k = left.start[row], source = left.index[k];
    for (Index l = right.start[source]; l < right.start[source + 1]; ++l, ++size) {
      result.index[size] = right.index[l], result.value[size] = left.value[k] * right.value[l];
    }
  }
  return result;
}

static bool has_increasing_indices(SparseView matrix) {
  const std::span indices(matrix.index, matrix.entries());
  return std::ranges::adjacent_find(indices, std::greater_equal()) == indices.end();
}

// For a `left` of one row, if no two of the rows that it combines share a column.
static Sparse concatenate_scaled_rows(SparseView left, SparseView right, Index entries) {
  std::vector<std::int64_t> starts(left.entries() + 1);
  std::iota(starts.begin(), starts.end(), 0);
  Sparse result = chosen_rows({left.entries(), left.columns, starts.data(), left.index, left.value}, right, entries);
  result.start = {0, entries};
  return result;
}

Sparse product(SparseView left, SparseView right) {
  if (right.entries() == 0) return Sparse(right.columns, left.rows);
  double work = 0;
  for (Index k = 0; k < left.entries(); ++k) work += right.count(left.index[k]);
  const double most = std::min(work, static_cast<double>(left.rows) * right.columns);
  require_memory(12 * most);
  const auto is_short = [&](Index row) { return left.count(row) <= 1; };
  if (left.entries() <= left.rows && std::ranges::all_of(std::views::iota(Index{0}, left.rows), is_short))
    return chosen_rows(left, right, static_cast<Index>(work));
  // A table over the columns beats sorting, once there is enough work to pay for it.
  const bool uses_table = 16 * work >= right.columns && left.entries() > left.rows;
  if (uses_table && left.rows == 1 && has_increasing_indices(left) && has_increasing_indices(right))
    return concatenate_scaled_rows(left, right, static_cast<Index>(work));
  Sparse result(right.columns);
  result.start.reserve(left.rows + 1), result.index.reserve(most), result.value.reserve(most);
  std::vector<Index> place(uses_table ? right.columns : 0, -1);
  for (Index row = 0; row < left.rows; ++row) {
    const Index first = result.entries();
    for (Index k = left.start[row]; k < left.start[row + 1]; ++k) {
      const Index source = left.index[k];
      if (place.empty()) {
        result.append_row(right, source, left.value[k]);
        continue;
      }
      for (Index l = right.start[source]; l < right.start[source + 1]; ++l) {
        Index& slot = place[right.index[l]];
        if (slot < first) slot = result.entries(), result.push(right.index[l], 0);
        result.value[slot] += left.value[k] * right.value[l];
      }
    }
    place.empty() && left.count(row) > 1 ? result.merge_row() : result.end_row();
    if (row % 1024 == 1023) checkpoint();
  }
  return result;
}

Sparse sum(std::span<const SparseView> terms) {
  Sparse result(terms[0].columns);
  Index most = 0;
  for (const SparseView& term : terms) most += term.entries();
  result.index.reserve(most), result.value.reserve(most);
  for (Index row = 0; row < terms[0].rows; ++row) {
    for (const SparseView& term : terms) result.append_row(term, row);
    result.merge_row();
  }
  return result;
}

Vector product(SparseView matrix, View x) {
  Vector result(matrix.rows);
  for (Index row = 0; row < matrix.rows; ++row) result[row] = matrix.dot(row, x.data());
  return result;
}

}  // namespace sartor
