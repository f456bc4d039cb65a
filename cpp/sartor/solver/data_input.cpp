#include "sartor/solver/data_input.h"

namespace sartor {
namespace {

constexpr double kBytesPerSparseEntry = sizeof(double) + sizeof(int);

template <class Entry>
void take_ownership(std::vector<Entry> entries, const Entry*& data, OwnedArray& range) {
  const auto owner = std::make_shared<const std::vector<Entry>>(std::move(entries));
  data = owner->data();
  range.copied_bytes = static_cast<double>(sizeof(Entry) * owner->size());
  range.owner = owner;
}

void slice_sparse_rows(Index begin, Index end, const std::string& name, OwnedArray& range) {
  Array& array = range.array;
  const std::int64_t first = array.starts[begin];
  const std::int64_t last = array.starts[end];
  if (array.starts[0] != 0 || first < 0 || first > last || last > array.stored)
    throw InputError(text(name, " is a corrupt sparse matrix: its indptr must rise from 0 to at most ", array.stored));
  std::vector<std::int64_t> starts(array.starts + begin, array.starts + end + 1);
  for (std::int64_t& start : starts) start -= first;
  take_ownership(std::move(starts), array.starts, range);
  array.indices += first;
  array.values += first;
  array.stored = last - first;
}

}  // namespace

double DataInput::get_float64_bytes() const {
  if (source) return source->float64_bytes;
  return array.starts ? kBytesPerSparseEntry * array.stored : 1.0 * sizeof(double) * array.rows() * array.columns();
}

bool DataInput::has_ranges(int axis) const {
  if (source) return source->has_ranges[axis];
  return !array.lazy && (!array.starts || (axis == 0 && array.by_rows));
}

bool DataInput::has_contiguous_ranges(int axis) const {
  if (source || !has_ranges(axis)) return false;
  return array.by_rows == (axis == 0) || (axis == 0 ? array.columns() : array.rows()) == 1;
}

OwnedArray DataInput::load_range(int axis, Index begin, Index end, const std::string& name) const {
  if (source) return source->load_range(axis, begin, end);
  OwnedArray range{array};
  range.array.shape[axis] = end - begin;
  if (array.starts) {
    slice_sparse_rows(begin, end, name, range);
    return range;
  }
  const Index other_size = axis == 0 ? array.columns() : array.rows();
  const auto slice_dense = [&]<class Entry>(const Entry*& data) {
    if (has_contiguous_ranges(axis)) {
      data += begin * other_size;
      return;
    }
    std::vector<Entry> entries;
    entries.reserve((end - begin) * other_size);
    for (Index k = 0; k < other_size; ++k)
      entries.insert(entries.end(), data + k * array.shape[axis] + begin, data + k * array.shape[axis] + end);
    take_ownership(std::move(entries), data, range);
  };
  if (array.singles) {
    slice_dense(range.array.singles);
  } else {
    slice_dense(range.array.values);
  }
  return range;
}

Array borrow_matrix(const Dense& matrix) { return {{matrix.rows(), matrix.cols()}, matrix.data(), false}; }

std::vector<Array> list_arrays(std::span<const OwnedArray> owned) {
  std::vector<Array> arrays;
  for (const OwnedArray& each : owned) arrays.push_back(each.array);
  return arrays;
}

}  // namespace sartor
