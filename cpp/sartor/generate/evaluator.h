// Runs a description's program on data.
#pragma once

#include <variant>

#include "sartor/functions/piecewise_function.h"
#include "sartor/generate/affine.h"
#include "sartor/generate/inputs.h"

namespace sartor {

// The description is convex for some data, but not for the data that was given.
struct NonconvexDataError : InputError {
  using InputError::InputError;
};

[[noreturn]] void reject_indefinite_form();

// A piecewise function for each entry of a matrix; one of shape (1, 1) serves any.
struct Forms {
  Index rows = 1, columns = 1;
  PiecewiseTable table;

  Forms broadcast(Index to_rows, Index to_columns) const;
};

// A constant matrix keeps its storage for as long as it can. `input` tells which array it is, if it is one.
struct Stored {
  Matrix matrix;
  Index input = kNone;
};

using Value = std::variant<Affine, Stored, Forms>;

// Where a variable or a placeholder lies among the columns. A symmetric variable has a column for each entry of its
// lower triangle.
struct Slot {
  Index first = 0, rows = 0, columns = 0;
  bool symmetric = false;

  Index count() const { return symmetric ? rows * (rows + 1) / 2 : rows * columns; }
  Indices places() const;
};

using Shape = std::pair<Index, Index>;

struct SliceRange {
  Index first, stride, count;
};

// Python's rule for a slice of `size` entries, with NaN for None.
SliceRange resolve_slice(Index size, double start, double stop, double step);

// What a tape shares with the evaluator. Each throws if the shapes do not fit.
Shape common_shape(Shape one, Shape other);
void require_size(Index size, Index rows, Index columns);
// The places of a slice's entries, and its shape.
std::pair<Indices, Shape> slice_of(Shape shape, const std::vector<double>& constants);
// For the operations diagonal, diagonal_matrix and triangle.
Affine rearranged(Operation operation, const Affine& a);

class Evaluator {
 public:
  // Computes the instructions in `wanted`, each of which can then be taken as often as it is listed. Variables are
  // numbers if `x` is given.
  Evaluator(const Description& description, const Inputs& inputs, const Indices& wanted, const Vector* x = nullptr);

  Affine take_affine(int instruction) { return to_affine(take(instruction)); }
  Matrix take_matrix(int instruction) { return to_matrix(take(instruction)); }
  Forms take_forms(int instruction) { return to_forms(take(instruction)); }

  const Slot& slot(int instruction) const { return slots_[instruction]; }
  // Whether the matrix of a quadratic term failed the test for semidefiniteness. The caller must handle such a term.
  bool is_indefinite(int instruction) const { return std::ranges::count(indefinite_, instruction) > 0; }
  Index variables() const { return variables_; }
  Index columns() const { return columns_; }  // the variables' and then the placeholders'

 private:
  Value take(int instruction);
  Index take_size(int instruction) { return static_cast<Index>(take_affine(instruction).offset[0]); }
  Affine to_affine(Value value) const;
  Matrix to_matrix(Value value) const;
  Forms to_forms(Value value) const;

  void lay_out_columns();
  Value compute(int index);
  Affine unknown(const Slot& slot) const;
  Value elementwise(const Instruction& instruction);
  Value matmul(Value left, Value right) const;
  Matrix check_semidefinite(int index);
  Value check_nonnegative(int argument);

  const Description& description_;
  const Inputs& inputs_;
  const Vector* x_;
  std::vector<std::optional<Value>> values_;
  Indices uses_;
  Indices indefinite_;
  std::vector<Slot> slots_;
  Index variables_ = 0, columns_ = 0;
};

}  // namespace sartor
