#include "sartor/generate/inputs.h"

namespace sartor {
namespace {

template <class Name>
std::string shape_text(const std::vector<Index>& shape, Name name) {
  if (shape.empty()) return "()";
  return shape.size() == 1 ? text("(", name(shape[0]), ",)") : text("(", name(shape[0]), ", ", name(shape[1]), ")");
}

}  // namespace

Matrix Array::to_matrix(const std::string& name) const {
  if (lazy) return lazy;
  if (std::max(rows(), columns()) >= std::numeric_limits<int>::max()) {
    throw InputError(
        text(name, " has more than the limit of ", std::numeric_limits<int>::max() - 1, " rows or columns"));
  }
  if (singles) return Matrix::borrow(name, singles, rows(), columns(), by_rows);
  if (!starts) return Matrix::borrow(name, values, rows(), columns(), by_rows);
  return Matrix::borrow(name, {by_rows ? rows() : columns(), by_rows ? columns() : rows(), starts, indices, values},
                        stored, by_rows);
}

SymbolSizes::SymbolSizes(const Description& description)
    : description_(description), sizes_(description.symbols.size(), -1), first_user_(sizes_) {}

void SymbolSizes::add_shape(Index input_index, const std::vector<Index>& shape) {
  const InputSpec& spec = description_.inputs[input_index];
  const auto fail = [&](const std::string& reason) {
    const auto declared = [&](Index size) { return size < 0 ? description_.symbols[-1 - size] : text(size); };
    throw InputError(text(spec.name, " has shape ", shape_text(shape, std::identity()), ", but it is declared as ",
                          shape_text(spec.shape, declared), reason));
  };
  if (shape.size() != spec.shape.size()) fail("");
  for (Index axis = 0; axis < length(spec.shape); ++axis) {
    const Index size = shape[axis], k = -1 - spec.shape[axis];
    if (k < 0 && size != spec.shape[axis]) fail("");
    if (k < 0) continue;
    if (sizes_[k] < 0) {
      sizes_[k] = size;
      first_user_[k] = input_index;
    }
    if (sizes_[k] != size)
      fail(
          text(", and ", description_.inputs[first_user_[k]].name, " has ", description_.symbols[k], " = ", sizes_[k]));
  }
}

void SymbolSizes::check_complete() const {
  for (Index k = 0; k < length(sizes_); ++k) {
    if (sizes_[k] < 0) throw InputError(text("the size '", description_.symbols[k], "' is in no parameter's shape"));
  }
}

Inputs::Inputs(const Description& description, std::span<const Array> arrays)
    : description_(description), arrays_(arrays.size()), matrices_(arrays.size()), symbols_(description) {
  if (arrays.size() != description.inputs.size()) throw InputError("the number of arrays is not the number of inputs");
  for (Index which = 0; which < length(arrays); ++which) replace(which, arrays[which]);
  symbols_.check_complete();
}

void Inputs::replace(Index which, const Array& array) {
  symbols_.add_shape(which, array.shape);
  const InputSpec& spec = description_.inputs[which];
  arrays_[which] = array, matrices_[which] = array.to_matrix(spec.name);
  if (spec.sign == 0 || array.lazy) return;
  const Index count = array.starts ? matrices_[which].storage().sparse()->entries() : array.rows() * array.columns();
  const auto check = [&](const auto* values) {
    const auto* wrong = std::find_if(values, values + count, [&](double value) { return spec.sign * value < 0; });
    if (wrong == values + count) return;
    throw InputError(text(spec.name, " is declared ", spec.sign > 0 ? "nonneg" : "nonpos", ", but contains ", *wrong));
  };
  array.singles ? check(array.singles)
                : check(array.starts ? matrices_[which].storage().sparse()->value : array.values);
}

std::string Inputs::place(Index which, Index k) const {
  const Array& array = arrays_[which];
  if (array.shape.size() < 2) return array.shape.empty() ? "" : text("index ", k);
  return text("row ", k % array.rows(), ", column ", k / array.rows());
}

Vector Inputs::entries(Index which) const {
  const Array& array = arrays_[which];
  if (array.starts || array.lazy) return matrices_[which].to_dense().reshaped();
  const Index rows = array.rows(), columns = array.columns();
  Vector flat(rows * columns);
  array.singles ? flat = Eigen::Map<const Eigen::VectorXf>(array.singles, flat.size()).cast<double>()
                : flat = Eigen::Map<const Vector>(array.values, flat.size());
  if (array.by_rows && rows > 1 && columns > 1) {
    Eigen::Map<Dense>(flat.data(), rows, columns) = Eigen::Map<Dense>(flat.data(), columns, rows).transpose().eval();
  }
  if (finite(flat)) return flat;
  for (Index k = 0; k < flat.size(); ++k) {
    if (std::isnan(flat[k])) reject_entry(description_.inputs[which].name, flat[k], place(which, k));
  }
  return flat;
}

void Inputs::reject_non_finite() const {
  for (Index which = 0; which < length(arrays_); ++which) {
    if (arrays_[which].starts || arrays_[which].lazy) continue;
    const Vector flat = entries(which);
    for (Index k = 0; k < flat.size(); ++k) {
      if (std::isinf(flat[k])) reject_entry(description_.inputs[which].name, flat[k], place(which, k));
    }
  }
  throw InputError("a coefficient of the model is not finite: look for infinity, an overflow or a division by zero");
}

}  // namespace sartor
