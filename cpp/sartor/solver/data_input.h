// An input of a solve that may be larger than memory, and is read whole or a range of rows at a time.
#pragma once

#include <functional>

#include "sartor/generate/inputs.h"

namespace sartor {

struct OwnedArray {
  Array array;
  std::shared_ptr<const void> owner = {};  // null if the data is borrowed from the caller of the solve
  double copied_bytes = 0;
};

// Data that the core cannot borrow as it is. Both functions may be called from any thread.
struct ArraySource {
  enum class Location { kMemory, kFile, kRemote };

  Location location = Location::kMemory;
  double float64_bytes = 0;             // of a copy
  std::array<bool, 2> has_ranges = {};  // for each axis, whether a range along it can be read without the rest
  std::function<OwnedArray()> load_all;
  std::function<OwnedArray(int axis, Index begin, Index end)> load_range;
};

struct DataInput {
  Array array;  // only its shape, if there is a source
  std::shared_ptr<const ArraySource> source = {};

  ArraySource::Location get_location() const { return source ? source->location : ArraySource::Location::kMemory; }
  double get_float64_bytes() const;
  bool has_ranges(int axis) const;
  // Whether it is borrowed, and a range along the axis is one piece of memory.
  bool has_contiguous_ranges(int axis) const;

  OwnedArray load_all() const { return source ? source->load_all() : OwnedArray{array}; }
  // Copies only what is not contiguous. `name` is for error messages.
  OwnedArray load_range(int axis, Index begin, Index end, const std::string& name) const;
};

// Borrows the matrix.
Array borrow_matrix(const Dense& matrix);
std::vector<Array> list_arrays(std::span<const OwnedArray> owned);

}  // namespace sartor
