#include "sartor/operators/submatrix.h"

#include "sartor/linalg/runtime.h"

namespace sartor {

// Whether the wanted places can be looked up in the placement, without a table of all places.
static bool is_direct(const Placement& placement, Index count, const Indices& wanted) {
  return placement.consecutive() && length(wanted) <= 4 * count;
}

Picks Submatrix::Chosen::between(Index first, Index end) const {
  const Index low = std::lower_bound(slot.begin(), slot.end(), first) - slot.begin();
  return all().part(low, std::lower_bound(slot.begin(), slot.end(), end) - slot.begin() - low);
}

Submatrix::Chosen Submatrix::choose(const Placement& placement, Index first, Index count, const Indices& wanted,
                                    const Indices& slots) {
  Chosen chosen;
  if (is_direct(placement, count, wanted)) {
    const Index low = placement[first];
    chosen.slot = where(length(wanted), [&](Index k) { return (wanted[k] >= low) & (wanted[k] < low + count); });
    chosen.source.resize(chosen.slot.size());
    for (Index k = 0; k < length(chosen.slot); ++k) chosen.source[k] = static_cast<int>(wanted[chosen.slot[k]] - low);
  } else {
    const auto slot_of = [&](Index k) { return slots[placement[first + k]]; };
    const auto earlier = [&](int a, int b) { return slot_of(a) < slot_of(b); };
    chosen.source = where(count, [&](Index k) { return slot_of(k) >= 0; });
    if (!std::ranges::is_sorted(chosen.source, earlier)) std::ranges::sort(chosen.source, earlier);
    for (const int k : chosen.source) chosen.slot.push_back(slot_of(k));
  }
  const Index size = length(chosen.source);
  chosen.scale.assign(size, 1.0);
  for (Index k = 0; placement.scaled() && k < size; ++k) chosen.scale[k] = placement.scale(first + chosen.source[k]);
  for (Index k = 1; k < size; ++k) {
    chosen.consecutive &= (chosen.source[k] == chosen.source[k - 1] + 1) & (chosen.slot[k] == chosen.slot[k - 1] + 1);
  }
  return chosen;
}

Submatrix::Submatrix(const Operator& map, const Indices& rows, const Indices& columns, View factors)
    : rows_(length(rows)), columns_(length(columns)) {
  if (rows_ == 0 || columns_ == 0) return;
  Indices row_slots, column_slots;
  for (const Block& block : map.blocks) {
    const Index height = block.matrix.rows(), width = block.matrix.columns();
    if (row_slots.empty() && !is_direct(block.rows, height, rows)) row_slots = places_of(rows, map.rows);
    if (column_slots.empty() && !is_direct(block.columns, width, columns))
      column_slots = places_of(columns, map.columns);
    for (Index copy = 0; copy < block.copies; ++copy) {
      Patch patch;
      patch.columns = choose(block.columns, copy * width, width, columns, column_slots);
      if (patch.columns.slot.empty()) continue;
      patch.rows = choose(block.rows, copy * height, height, rows, row_slots);
      if (patch.rows.slot.empty()) continue;
      for (Index k = 0; factors.size() && k < length(patch.rows.slot); ++k) {
        patch.rows.scale[k] *= factors[patch.rows.slot[k]];
      }
      patch.matrix = block.matrix;
      add_patch(std::move(patch));
    }
  }
  std::vector<char> touched(columns_, false);
  for (const Patch& patch : patches_) {
    for (const int slot : patch.columns.slot) overlapping_ |= std::exchange(touched[slot], true);
  }
}

void Submatrix::add_patch(Patch patch) {
  patch.matrix.check_finite();
  if (patch.matrix.is_sparse() && !patch.matrix.by_rows()) {
    // Filter along the stored lines first, so that only what was chosen is transposed.
    const Index lines = patch.matrix.columns(), width = patch.matrix.rows();
    const Operator stored{lines, width, {{patch.matrix.transposed(), {0, lines}, {0, width}}}};
    patch.matrix = Matrix(transposed(Submatrix(stored, patch.columns.source, patch.rows.source).to_sparse()));
    patch.rows.source = sequence(patch.matrix.rows()), patch.columns.source = sequence(patch.matrix.columns());
  }
  if (patch.matrix.is_sparse()) {
    patch.column_slot.assign(patch.matrix.columns(), -1), patch.column_scale.assign(patch.matrix.columns(), 0.0);
    for (Index k = 0; k < length(patch.columns.slot); ++k) {
      patch.column_slot[patch.columns.source[k]] = patch.columns.slot[k];
      patch.column_scale[patch.columns.source[k]] = patch.columns.scale[k];
    }
  }
  patches_.push_back(std::move(patch));
}

Submatrix::Extent Submatrix::extent(Index first, Index count) const {
  Extent extent{columns_, 0, 0};
  for (const Patch& patch : patches_) {
    const Index rows = patch.rows.between(first, first + count).size();
    if (rows == 0) continue;
    extent.first = std::min<Index>(extent.first, patch.columns.slot.front());
    extent.end = std::max<Index>(extent.end, patch.columns.slot.back() + 1);
    const double density = patch.matrix.entries() / patch.matrix.rows() / patch.matrix.columns();
    extent.entries += density * rows * length(patch.columns.slot);
  }
  extent.first = std::min(extent.first, extent.end);
  return extent;
}

bool Submatrix::along_columns() const {
  double balance = 0;
  for (const Patch& patch : patches_) {
    balance += (patch.matrix.by_rows() ? -1.0 : 1.0) * length(patch.rows.slot) * length(patch.columns.slot);
  }
  return balance > 0;
}

void Submatrix::add_to(Index first, Index count, double* out, Index row_stride, Index column_stride) const {
  for (const Patch& patch : patches_) {
    Picks rows = patch.rows.between(first, first + count);
    if (rows.size() == 0) continue;
    Indices slots(rows.slot.begin(), rows.slot.end());
    for (int& slot : slots) slot -= static_cast<int>(first);
    rows.slot = slots;
    const Storage& storage = patch.matrix.storage();
    if (const SparseView* sparse = storage.sparse()) {
      for (Index k = 0; k < rows.size(); ++k) {
        double* target = out + slots[k] * row_stride;
        for (Index l = sparse->start[rows.source[k]], end = sparse->start[rows.source[k] + 1]; l < end; ++l) {
          const int column = sparse->index[l], slot = patch.column_slot[column];
          if (slot >= 0) target[slot * column_stride] += rows.scale[k] * patch.column_scale[column] * sparse->value[l];
        }
      }
    } else if (patch.matrix.by_rows()) {
      storage.add_picks(rows, patch.columns.all(), out, row_stride, column_stride);
    } else {
      storage.add_picks(patch.columns.all(), rows, out, column_stride, row_stride);
    }
  }
}

void Submatrix::add_to(DenseSpan out, bool transpose) const {
  if (patches_.empty()) return;
  const Index row_stride = transpose ? out.outerStride() : 1, column_stride = transpose ? 1 : out.outerStride();
  const Index strip = std::max<Index>(64, 2'000'000 / columns_);
  parallel_ranges(rows_, extent(0, rows_).entries, [&](Index first, Index count) {
    for (Index row = first; row < first + count; row += strip) {
      if (row > first) checkpoint();
      add_to(row, std::min(strip, first + count - row), out.data() + row * row_stride, row_stride, column_stride);
    }
  });
}

void Submatrix::read_rows(Index first, Index count, Sparse& out) const {
  struct Reader {
    const Patch* patch;
    Picks rows;
    Dense values;  // of a dense patch, a column for each row
    Index next = 0;
  };
  std::vector<Reader> readers;
  Index most = 0;
  for (const Patch& patch : patches_) {
    Reader reader{&patch, patch.rows.between(first, first + count), {}};
    if (reader.rows.size() == 0) continue;
    if (const SparseView* sparse = patch.matrix.storage().sparse()) {
      for (const int row : reader.rows.source) most += sparse->count(row);
    } else {
      Picks rows = reader.rows, columns = patch.columns.all();
      const Indices order = sequence(std::max(rows.size(), columns.size()));
      rows.slot = std::span(order).first(rows.size()), columns.slot = std::span(order).first(columns.size());
      reader.values.setZero(columns.size(), rows.size());
      patch.matrix.by_rows() ? patch.matrix.storage().add_picks(rows, columns, reader.values.data(), columns.size(), 1)
                             : patch.matrix.storage().add_picks(columns, rows, reader.values.data(), 1, columns.size());
      most += reader.values.size();
    }
    readers.push_back(std::move(reader));
  }
  out.columns = columns_;
  out.start.resize(count + 1), out.index.resize(most + 1), out.value.resize(most + 1);
  int* __restrict index = out.index.data();
  double* __restrict value = out.value.data();
  Index size = 0;
  for (Index row = 0; row < count; ++row) {
    for (Reader& reader : readers) {
      if (reader.next == reader.rows.size() || reader.rows.slot[reader.next] != first + row) continue;
      const Patch& patch = *reader.patch;
      const Index k = reader.next++;
      for (Index l = 0; l < reader.values.rows(); ++l) {
        index[size] = patch.columns.slot[l], value[size] = reader.values(l, k);
        size += value[size] != 0;
      }
      if (reader.values.size() > 0) continue;
      const SparseView& sparse = *patch.matrix.storage().sparse();
      const int* slot = patch.column_slot.data();
      const double *scale = patch.column_scale.data(), factor = reader.rows.scale[k];
      Index l = sparse.start[reader.rows.source[k]];
      const Index end = sparse.start[reader.rows.source[k] + 1];
      if (length(patch.columns.slot) == sparse.columns) {
        for (; l < end; ++l, ++size)
          index[size] = slot[sparse.index[l]], value[size] = factor * scale[sparse.index[l]] * sparse.value[l];
      }
      for (; l < end; ++l) {
        const int column = sparse.index[l];
        index[size] = slot[column], value[size] = factor * scale[column] * sparse.value[l];
        size += slot[column] >= 0;
      }
    }
    out.start[row + 1] = size;
  }
  out.index.resize(size), out.value.resize(size);
  if (const SparseView rows = out; overlapping_ && readers.size() > 1) out = sum(std::span(&rows, 1));
}

Sparse Submatrix::to_sparse() const {
  constexpr Index kStrip = 256;
  const double entries = extent(0, rows_).entries;
  require_memory(12 * entries);
  double scanned = 0;
  for (const Patch& patch : patches_) scanned += patch.matrix.entries() * length(patch.rows.slot) / patch.matrix.rows();
  const int parts = parts_for(scanned);
  std::vector<Sparse> shares(parts, Sparse(columns_));
  parallel(parts, [&](int part) {
    Sparse strip;
    // Untouched memory costs nothing, whereas growing would hold the old and the new at once.
    const auto room = static_cast<Index>(std::min(scanned, 2 * entries) + rows_);
    shares[part].index.reserve(room), shares[part].value.reserve(room);
    for (Index row = rows_ * part / parts, end = rows_ * (part + 1) / parts; row < end; row += kStrip) {
      if (scanned > 1e6) checkpoint();
      read_rows(row, std::min(kStrip, end - row), strip);
      shares[part].append(strip);
    }
  });
  for (int part = 1; part < parts; ++part) shares[0].append(std::exchange(shares[part], Sparse()));
  return std::move(shares[0]);
}

Matrix Submatrix::pack() const {
  if (is_sparse()) return Matrix(to_sparse());
  Dense by_row = allocate(columns_, rows_);
  parallel_ranges(rows_, 0.3 * by_row.size(),
                  [&](Index first, Index count) { by_row.middleCols(first, count).setZero(); });
  add_to(by_row, true);
  return Matrix(std::move(by_row)).transposed();
}

}  // namespace sartor
