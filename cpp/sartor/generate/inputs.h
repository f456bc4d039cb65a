// The user's data, checked against a description.
#pragma once

#include "sartor/generate/description.h"
#include "sartor/operators/matrix.h"

namespace sartor {

// A borrowed array of up to two dimensions: dense, compressed, or a matrix that computes its own entries.
struct Array {
  std::vector<Index> shape;
  const double* values = nullptr;
  bool by_rows = true;
  const std::int64_t* starts = nullptr;  // if compressed, one more than there are rows, or columns
  const int* indices = nullptr;
  Index stored = 0;  // the length of `indices` and of `values`
  Matrix lazy = {};
  const float* singles = nullptr;  // in the place of `values`, for a dense matrix

  Index rows() const { return shape.empty() ? 1 : shape[0]; }
  Index columns() const { return shape.size() < 2 ? 1 : shape[1]; }
  Matrix to_matrix(const std::string& name) const;
};

// The values of a description's named sizes, from the shapes of its inputs.
class SymbolSizes {
 public:
  explicit SymbolSizes(const Description& description);

  // Throws if `shape` contradicts the input's declaration or an earlier shape.
  void add_shape(Index input_index, const std::vector<Index>& shape);
  // Throws if a size is in none of the shapes.
  void check_complete() const;
  Index get_size(Index symbol_index) const { return sizes_[symbol_index]; }

 private:
  const Description& description_;
  std::vector<Index> sizes_, first_user_;
};

class Inputs {
 public:
  Inputs(const Description& description, std::span<const Array> arrays);
  // Puts another array of the same shape in the place of one.
  void replace(Index which, const Array& array);

  const Matrix& matrix(Index which) const { return matrices_[which]; }
  // In column order. These may be infinite, since bounds may.
  Vector entries(Index which) const;
  Index symbol(Index which) const { return symbols_.get_size(which); }

  // Explains why a model's numbers are not all finite.
  [[noreturn]] void reject_non_finite() const;

 private:
  std::string place(Index which, Index k) const;

  const Description& description_;
  std::vector<Array> arrays_;
  std::vector<Matrix> matrices_;
  SymbolSizes symbols_;
};

}  // namespace sartor
