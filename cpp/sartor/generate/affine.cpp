#include "sartor/generate/affine.h"

#include "sartor/linalg/runtime.h"

namespace sartor {
namespace {

constexpr Index kLargestSize = std::numeric_limits<int>::max() - 1;

void check_size(Index rows, Index columns) {
  if (static_cast<double>(rows) * columns > kLargestSize) {
    throw MemoryError(text("an expression of shape (", rows, ", ", columns, ") needs ", 8e-9 * rows * columns,
                           " GB, and has more than the limit of ", kLargestSize, " entries"));
  }
  require_memory(50.0 * rows * columns);
}

template <class Place>
Affine rearranged(const Affine& a, Index rows, Index columns, Place place) {
  check_size(rows, columns);
  Indices places(rows * columns);
  for (Index j = 0; j < columns; ++j) {
    for (Index i = 0; i < rows; ++i) places[i + j * rows] = static_cast<int>(place(i, j));
  }
  return gathered(a, std::move(places), rows, columns);
}

// The broadcast down the rows of one variable for each column, as of an intercept, without a selection matrix.
Affine repeat_variables(const Affine& a, Index rows) {
  check_size(rows, a.columns);
  const Index size = rows * a.columns;
  Affine result{rows, a.columns, Vector(size), true, Sparse(a.structure.columns, size), {}};
  Sparse& structure = result.structure;
  std::iota(structure.start.begin(), structure.start.end(), 0);
  structure.index.reserve(size);
  structure.value.reserve(size);
  for (Index j = 0; j < a.columns; ++j) {
    result.offset.segment(j * rows, rows).fill(a.offset[j]);
    structure.index.insert(structure.index.end(), rows, a.structure.index[j]);
    structure.value.insert(structure.value.end(), rows, a.structure.value[j]);
  }
  return result;
}

// Multiplying by it is cheaper as plain sparse algebra than as a block of its own.
bool is_structural(const Matrix& matrix) {
  if (matrix.is_lazy()) return false;
  if (matrix.is_sparse()) return matrix.entries() <= 30'000 || matrix.entries() <= 3 * matrix.rows();
  return matrix.entries() <= 256 || matrix.rows() == 1;
}

// The variables that the rows pick, if each picks one and no two the same.
std::optional<Placement> as_selection(const Sparse& structure) {
  for (Index i = 0; i < structure.rows(); ++i) {
    if (structure.count(i) != 1) return std::nullopt;
  }
  Indices sorted = structure.index;
  if (!std::ranges::is_sorted(sorted)) std::ranges::sort(sorted);
  if (std::ranges::adjacent_find(sorted) != sorted.end()) return std::nullopt;
  return Placement(structure.index, Eigen::Map<const Vector>(structure.value.data(), structure.entries()));
}

// Renumbers the columns that are used, and returns them.
Indices compact(Sparse& matrix) {
  Indices used;
  if (matrix.entries() > matrix.columns / 16) {
    Indices place(matrix.columns, 0);
    for (const int j : matrix.index) place[j] = 1;
    used = where(matrix.columns, [&](Index j) { return place[j]; });
    for (Index k = 0; k < length(used); ++k) place[used[k]] = static_cast<int>(k);
    for (int& j : matrix.index) j = place[j];
  } else {
    used = matrix.index;
    std::ranges::sort(used), used.erase(std::unique(used.begin(), used.end()), used.end());
    for (int& j : matrix.index) j = static_cast<int>(std::ranges::lower_bound(used, j) - used.begin());
  }
  matrix.columns = length(used);
  return used;
}

// `left` times the rows of `block` that lie in [first, first + left.columns()).
void multiply_out(const Matrix& left, const Block& block, Index first, Index first_out, std::vector<Block>& out) {
  const Index height = block.matrix.rows();
  Sparse spread(left.columns());
  for (Index k = 0; k < height; ++k) {
    if (const Index row = block.rows[k] - first; row >= 0 && row < left.columns())
      spread.push(row, block.rows.scale(k));
    spread.end_row();
  }
  if (spread.entries() == 0) return;
  const Matrix inner = product(transposed(spread), block.matrix);
  out.push_back({product(left, inner), {first_out, left.rows()}, block.columns});
}

}  // namespace

Vector Affine::gradient(Index count) const {
  Vector total = Operator{size(), count, blocks}.transposed_times(Vector::Ones(size()));
  for (Index k = 0; k < structure.entries(); ++k) total[structure.index[k]] += structure.value[k];
  return total;
}

Affine mapped(SparseView map, const Affine& a, Index rows, Index columns) {
  Affine result = Affine::constant(rows, columns, product(map, a.offset));
  if (!(result.varies = a.varies)) return result;
  result.structure = product(map, a.structure);
  for (const Block& block : a.blocks) {
    for (Block& part : product(map, block)) result.blocks.push_back(std::move(part));
  }
  return result;
}

Affine gathered(const Affine& a, Indices places, Index rows, Index columns) {
  if (!a.varies) return Affine::constant(rows, columns, gather(a.offset, places));
  return mapped(Sparse::selection(std::move(places), a.size()), a, rows, columns);
}

Affine broadcast(Affine a, Index rows, Index columns) {
  if (a.rows == rows && a.columns == columns) return a;
  if (a.size() == 1 && !a.varies && static_cast<double>(rows) * columns < 1e7) {
    return Affine::constant(rows, columns, Vector::Constant(rows * columns, a.offset[0]));
  }
  const bool is_row_of_variables = a.varies && a.blocks.empty() && a.rows == 1 && a.columns == columns &&
                                   std::ranges::equal(a.structure.start, sequence(columns + 1));
  if (is_row_of_variables) return repeat_variables(a, rows);
  const Index down = a.rows > 1, across = a.columns > 1 ? a.rows : 0;
  return rearranged(a, rows, columns, [&](Index i, Index j) { return i * down + j * across; });
}

Affine transposed(Affine a) {
  if (a.rows > 1 && a.columns > 1)
    return rearranged(a, a.columns, a.rows, [&](Index i, Index j) { return j + i * a.rows; });
  std::swap(a.rows, a.columns);
  return a;
}

Affine summed(const Affine& a, int axis) {
  const Index rows = axis == 1 ? a.rows : 1, columns = axis == 0 ? a.columns : 1, count = rows * columns;
  const Indices& used = a.structure.index;
  if (count == 1 && a.varies && a.blocks.empty() &&
      std::ranges::adjacent_find(used, std::greater_equal()) == used.end()) {
    Affine total{1, 1, Vector::Constant(1, a.offset.sum()), true, Sparse(a.structure.columns), {}};
    total.structure.index = used, total.structure.value = a.structure.value, total.structure.end_row();
    return total;
  }
  Sparse map = Sparse::selection(sequence(a.size()), a.size());
  map.start.resize(count + 1);
  for (Index k = 1; k <= count; ++k) map.start[k] = k * (a.size() / count);
  for (Index k = 0; axis == 1 && k < a.size(); ++k)
    map.index[k] = static_cast<int>(k / a.columns + k % a.columns * a.rows);
  return mapped(map, a, rows, columns);
}

Affine concatenated(std::vector<Affine> parts, int axis) {
  Affine result;
  std::vector<Index> firsts;
  Index size = 0;
  for (const Affine& part : parts) {
    if (axis == 0 ? part.columns != parts[0].columns : part.rows != parts[0].rows) {
      throw InputError(text("cannot stack shapes (", parts[0].rows, ", ", parts[0].columns, ") and (", part.rows, ", ",
                            part.columns, ")"));
    }
    firsts.push_back(std::exchange(size, size + part.size()));
    result.rows = axis == 0 ? result.rows + part.rows : part.rows;
    result.columns = axis == 0 ? part.columns : result.columns + part.columns;
    if (part.varies) result.varies = true, result.structure.columns = part.structure.columns;
  }
  result.offset.resize(size);
  for (Index k = 0; k < length(parts); ++k) {
    Affine& part = parts[k];
    result.offset.segment(firsts[k], part.size()) = part.offset;
    if (result.varies) result.structure.append(part.varies ? part.structure : Sparse(0, part.size()));
    for (Block& block : part.blocks) block.rows.shift(firsts[k]), result.blocks.push_back(std::move(block));
  }
  if (axis == 1 || result.columns == 1) return result;
  Indices places;
  for (Index j = 0; j < result.columns; ++j) {
    for (Index k = 0; k < length(parts); ++k) {
      for (Index i = 0; i < parts[k].rows; ++i) places.push_back(static_cast<int>(firsts[k] + i + j * parts[k].rows));
    }
  }
  return gathered(result, std::move(places), result.rows, result.columns);
}

Affine added(std::vector<Affine> terms) {
  Affine result = Affine::constant(terms[0].rows, terms[0].columns, std::move(terms[0].offset));
  std::vector<SparseView> structures;
  Sparse* last = nullptr;
  for (Affine& term : terms) {
    if (&term != &terms[0]) result.offset += term.offset;
    result.varies |= term.varies;
    if (term.structure.entries() > 0) structures.push_back(term.structure);
    if (term.structure.entries() > 0 || (term.varies && !last)) last = &term.structure;
    for (Block& block : term.blocks) result.blocks.push_back(std::move(block));
  }
  // Terms mostly have variables of their own, and in this order the rows of their sum need no sorting.
  std::ranges::stable_sort(structures, {}, [](const SparseView& one) { return one.index[0]; });
  if (last) result.structure = structures.size() > 1 ? sum(structures) : std::move(*last);
  return result;
}

Affine scaled(Affine a, View factors) {
  a.offset.array() *= factors.array();
  a.structure.scale_rows(factors);
  for (Block& block : a.blocks) block.rows.rescale(factors);
  return a;
}

Affine product(const Matrix& left, Affine right) {
  const Index height = left.rows(), depth = left.columns(), copies = right.columns;
  if (depth != right.rows) {
    throw InputError(text("cannot multiply shapes (", height, ", ", depth, ") and (", right.rows, ", ", copies, ")"));
  }
  if (right.varies && is_structural(left) && (left.is_sparse() || right.blocks.size() < 8 || height == 1)) {
    Sparse one = left.to_sparse(), map(right.size());
    if (copies == 1) return mapped(one, right, height, 1);
    for (Index copy = 0; copy < copies; ++copy) {
      map.append(one);
      for (int& j : one.index) j += static_cast<int>(depth);
    }
    return mapped(map, right, height, copies);
  }
  require_memory(30.0 * height * copies);
  Affine result = Affine::constant(height, copies, Vector::Zero(height * copies));
  if ((right.offset.array() != 0).any())
    left.multiply(right.offsets(), Eigen::Map<Dense>(result.offset.data(), height, copies));
  if (!(result.varies = right.varies)) return result;
  result.structure = Sparse(right.structure.columns, result.size());
  const std::optional<Placement> picked = as_selection(right.structure);
  if (picked) result.blocks.push_back({left, {0, result.size()}, *picked, copies});
  for (Index copy = 0; copy < copies; ++copy) {
    Sparse rows(right.structure.columns);
    for (Index i = copy * depth; !picked && i < (copy + 1) * depth; ++i)
      rows.append_row(right.structure, i), rows.end_row();
    if (rows.entries() > 0) {
      Placement used(compact(rows));
      result.blocks.push_back({product(left, Matrix(std::move(rows))), {copy * height, height}, std::move(used)});
    }
    for (const Block& block : right.blocks) {
      for (Index k = 0; k < block.copies; ++k)
        multiply_out(left, block.copy(k), copy * depth, copy * height, result.blocks);
    }
  }
  return result;
}

std::vector<Block> into_blocks(Affine& a, bool only_dense) {
  std::vector<Block> blocks = std::exchange(a.blocks, {});
  if (a.structure.entries() < (only_dense ? 16 : 1)) return blocks;
  Sparse& rows = a.structure;
  const Index variables = rows.columns;
  const Indices used = compact(rows);
  const bool dense = rows.entries() >= 0.3 * rows.rows() * rows.columns;
  if (!dense && only_dense) {
    for (int& j : rows.index) j = used[j];
    rows.columns = variables;
    return blocks;
  }
  if (rows.columns == 1 && rows.entries() == rows.rows()) {
    // A full column, as an intercept's is, is dense already.
    blocks.push_back({Matrix(Dense(Dense::Map(rows.value.data(), rows.rows(), 1))), {0, a.size()}, Placement(used)});
    rows = Sparse(variables, a.size());
    return blocks;
  }
  Matrix matrix(std::exchange(rows, Sparse(variables, a.size())));
  if (dense)
    matrix = matrix.columns() < 8 ? Matrix(matrix.to_dense()) : Matrix(matrix.transposed().to_dense()).transposed();
  blocks.push_back({matrix, {0, a.size()}, Placement(used)});
  return blocks;
}

}  // namespace sartor
