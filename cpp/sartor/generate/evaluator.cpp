#include "sartor/generate/evaluator.h"

#include <numbers>

#include "sartor/linalg/runtime.h"
#include "sartor/operators/semidefinite.h"

namespace sartor {
namespace {

Indices slice_places(Index size, double start, double stop, double step) {
  const SliceRange range = resolve_slice(size, start, stop, step);
  Indices places(range.count);
  for (Index k = 0; k < range.count; ++k) places[k] = static_cast<int>(range.first + k * range.stride);
  return places;
}

Indices slice_places(Index size, const std::vector<double>& constants) {
  return slice_places(size, constants[1], constants[2], constants[3]);
}

Matrix sliced(const Matrix& matrix, const std::vector<double>& constants) {
  const Matrix source = constants[0] == 0 ? matrix : matrix.transposed();
  const Matrix taken = product(Sparse::selection(slice_places(source.rows(), constants), source.rows()), source);
  return constants[0] == 0 ? taken : taken.transposed();
}

Affine sliced(const Affine& a, const std::vector<double>& constants) {
  auto [places, shape] = slice_of({a.rows, a.columns}, constants);
  return gathered(a, std::move(places), shape.first, shape.second);
}

bool is_stored_matrix(const Value& value) {
  const Stored* stored = std::get_if<Stored>(&value);
  return stored && std::min(stored->matrix.rows(), stored->matrix.columns()) > 1;
}

Affine reshaped(Affine a, Index rows, Index columns) {
  require_size(a.size(), rows, columns);
  a.rows = rows, a.columns = columns;
  return a;
}

Index order_of(const Affine& a) {
  if (a.rows != a.columns) throw InputError(text("a matrix of shape (", a.rows, ", ", a.columns, ") must be square"));
  return a.rows;
}

Affine diagonal_of(const Affine& a) {
  Indices places = sequence(order_of(a));
  for (int& k : places) k *= static_cast<int>(a.rows + 1);
  return gathered(a, std::move(places), a.rows, 1);
}

Affine diagonal_matrix(const Affine& a) {
  require_memory(20.0 * a.size() * a.size());
  Sparse map(a.size());
  for (Index k = 0; k < a.size() * a.size(); ++k) {
    if (k % (a.size() + 1) == 0) map.push(k / a.size(), 1);
    map.end_row();
  }
  return mapped(map, a, a.size(), a.size());
}

Affine triangle_of(const Affine& a) {
  Sparse map(a.size());
  for (Index j = 0, order = order_of(a); j < order; ++j) {
    for (Index i = j; i < order; ++i) {
      for (const Index k : {i + j * order, j + i * order}) map.push(k, i == j ? 0.5 : std::numbers::sqrt2 / 2);
      map.merge_row();
    }
  }
  return mapped(map, a, map.rows(), 1);
}

// An argument outside the function's domain by more than rounding has an infinite value.
Affine applied(const Call& call, const Affine& a, const Vector& data) {
  FunctionShape shape = call.shape_for(a.rows, a.columns);
  // Norms and sums of no entries are zero. `checked_count` guards the functions that are undefined there.
  if (a.size() == 0) {
    return call.grouping == Grouping::entries ? a : Affine::constant(shape.groups, 1, Vector::Zero(shape.groups));
  }
  shape.constants.insert(shape.constants.end(), data.begin(), data.end());
  const Term term(call.make(shape));
  Vector inside = a.offset;
  term.project(inside);
  const Vector outside = (inside - a.offset).cwiseAbs().reshaped(shape.groups, shape.width).rowwise().maxCoeff();
  const Vector values =
      (outside.array() > 1e-6 * std::max(1.0, largest(inside))).select(kInfinity, term.values(inside));
  return call.grouping == Grouping::entries ? Affine::constant(a.rows, a.columns, values)
                                            : Affine::constant(shape.groups, 1, values);
}

// The names of the inputs and sizes that an instruction depends on, separated by commas.
std::string list_dependencies(const Description& description, int instruction) {
  std::vector<char> is_used(instruction + 1, false);
  is_used[instruction] = true;
  std::string names;
  for (int index = instruction; index >= 0; --index) {
    if (!is_used[index]) continue;
    const Instruction& step = description.program[index];
    for (const int argument : step.arguments) is_used[argument] = true;
    if (step.operation != Operation::input && step.operation != Operation::symbol) continue;
    const auto which = static_cast<Index>(step.constants[0]);
    if (!names.empty()) names += ", ";
    names += step.operation == Operation::input ? description.inputs[which].name : description.symbols[which];
  }
  return names;
}

// Infinite unless the matrix is positive definite.
Dense inverse_root(const Matrix& matrix) {
  Dense factor = matrix.to_dense(), inverse = Dense::Identity(matrix.rows(), matrix.rows());
  factor = (factor + factor.transpose()).eval() / 2;
  if (factor_signed(factor) > 0) return Dense::Constant(inverse.rows(), inverse.cols(), kInfinity);
  solve_lower(factor, inverse);
  return inverse;
}

}  // namespace

void reject_indefinite_form() {
  throw NonconvexDataError("the matrix of a quadratic form is indefinite, so the model is not convex");
}

void require_size(Index size, Index rows, Index columns) {
  if (rows * columns != size)
    throw InputError(text("cannot reshape ", size, " entries to (", rows, ", ", columns, ")"));
}

SliceRange resolve_slice(Index size, double start, double stop, double step) {
  const Index stride = static_cast<Index>(step), low = stride > 0 ? 0 : -1, high = low + size;
  const auto resolve = [&](double given, Index absent) {
    return std::isnan(given) ? absent
                             : static_cast<Index>(std::clamp<double>(given < 0 ? given + size : given, low, high));
  };
  const Index first = resolve(start, stride > 0 ? low : high);
  const Index end = resolve(stop, stride > 0 ? high : low);
  const Index distance = stride > 0 ? end - first : first - end;
  return {first, stride, distance > 0 ? (distance - 1) / std::abs(stride) + 1 : 0};
}

std::pair<Indices, Shape> slice_of(Shape shape, const std::vector<double>& constants) {
  const auto [rows, columns] = shape;
  const Indices down = constants[0] == 0 ? slice_places(rows, constants) : sequence(rows);
  const Indices across = constants[0] == 0 ? sequence(columns) : slice_places(columns, constants);
  Indices places;
  for (const int j : across) {
    for (const int i : down) places.push_back(static_cast<int>(i + j * rows));
  }
  return {std::move(places), {length(down), length(across)}};
}

Affine rearranged(Operation operation, const Affine& a) {
  if (operation == Operation::triangle) return triangle_of(a);
  return operation == Operation::diagonal ? diagonal_of(a) : diagonal_matrix(a);
}

Indices Slot::places() const {
  Indices all = sequence(rows * columns, first);
  for (Index j = 0, k = first; symmetric && j < rows; ++j) {
    for (Index i = j; i < rows; ++i) all[i + j * rows] = all[j + i * rows] = static_cast<int>(k++);
  }
  return all;
}

Evaluator::Evaluator(const Description& description, const Inputs& inputs, const Indices& wanted, const Vector* x)
    : description_(description),
      inputs_(inputs),
      x_(x),
      values_(description.program.size()),
      uses_(values_.size(), 0),
      slots_(values_.size()) {
  lay_out_columns();
  for (const int index : wanted) ++uses_[index];
  for (Index index = length(uses_) - 1; index >= 0; --index) {
    for (const int argument : description.program[index].arguments) uses_[argument] += uses_[index] > 0;
  }
  for (int index = 0; index < length(uses_); ++index) {
    if (index % 256 == 255) checkpoint();
    if (uses_[index] > 0) values_[index] = compute(index);
  }
}

// Sizes depend on nothing but numbers and symbols, so they can be found before the rest is run.
void Evaluator::lay_out_columns() {
  const std::vector<Instruction>& program = description_.program;
  std::vector<double> sizes(program.size());
  for (Index index = 0; index < length(program); ++index) {
    const Instruction& step = program[index];
    const auto operand = [&](Index k) { return sizes[step.arguments[k]]; };
    double& size = sizes[index];
    if (step.operation == Operation::number) size = step.constants[0];
    if (step.operation == Operation::symbol) size = inputs_.symbol(static_cast<Index>(step.constants[0]));
    if (step.operation == Operation::multiply) size = operand(0) * operand(1);
    if (step.operation == Operation::divide) size = operand(0) / operand(1);
    for (Index k = 0; step.operation == Operation::add && k < length(step.arguments); ++k) size += operand(k);
    if (step.operation == Operation::checked_count && operand(0) == 0) {
      throw InputError(
          text("a maximum, a minimum or a mean is undefined because its argument is empty; its size depends on ",
               list_dependencies(description_, step.arguments[0])));
    }
    if (step.operation == Operation::slice_size) {
      size =
          length(slice_places(static_cast<Index>(operand(0)), step.constants[0], step.constants[1], step.constants[2]));
    }
  }
  for (const Operation kind : {Operation::variable, Operation::placeholder}) {
    // A model without variables gets an idle one, and so needs no case of its own.
    variables_ = columns_ = std::max<Index>(columns_, kind == Operation::placeholder);
    for (Index index = 0; index < length(program); ++index) {
      const Instruction& step = program[index];
      if (step.operation != kind) continue;
      const double rows = sizes[step.arguments[0]], columns = sizes[step.arguments[1]];
      if (rows < 0 || columns < 0) throw InputError(text("a variable cannot have shape (", rows, ", ", columns, ")"));
      require_memory(200 * rows * columns);
      if (columns_ + rows * columns >= std::numeric_limits<int>::max())
        throw InputError("the model has over 2^31 variables");
      slots_[index] = {columns_, static_cast<Index>(rows), static_cast<Index>(columns), step.constants[1] != 0};
      columns_ += slots_[index].count();
    }
  }
}

Value Evaluator::take(int instruction) {
  if (--uses_[instruction] > 0) return *values_[instruction];
  return *std::exchange(values_[instruction], std::nullopt);
}

Affine Evaluator::to_affine(Value value) const {
  const Stored* stored = std::get_if<Stored>(&value);
  if (!stored) return std::get<Affine>(std::move(value));
  if (stored->input == kNone) return Affine::constant(stored->matrix.to_dense());
  return Affine::constant(stored->matrix.rows(), stored->matrix.columns(), inputs_.entries(stored->input));
}

Matrix Evaluator::to_matrix(Value value) const {
  if (const Stored* stored = std::get_if<Stored>(&value)) return stored->matrix;
  const Affine& constant = std::get<Affine>(value);
  if (!finite(constant.offset)) inputs_.reject_non_finite();
  return Matrix(Dense(constant.offsets()));
}

Affine Evaluator::unknown(const Slot& slot) const {
  if (x_) return Affine::constant(slot.rows, slot.columns, gather(*x_, slot.places()));
  return {
      slot.rows, slot.columns, Vector::Zero(slot.rows * slot.columns), true, Sparse::selection(slot.places(), columns_),
      {}};
}

Value Evaluator::matmul(Value left, Value right) const {
  if (is_stored_matrix(left) && is_stored_matrix(right)) {
    return Stored{product(std::get<Stored>(left).matrix, std::get<Stored>(right).matrix)};
  }
  if (const Affine* a = std::get_if<Affine>(&left); is_stored_matrix(right) || (a && a->varies)) {
    return transposed(product(to_matrix(std::move(right)).transposed(), transposed(to_affine(std::move(left)))));
  }
  return product(to_matrix(std::move(left)), to_affine(std::move(right)));
}

Matrix Evaluator::check_semidefinite(int index) {
  Matrix matrix = take_matrix(description_.program[index].arguments[0]);
  // An evaluation at a point follows a binding, which has run the test.
  if (x_ || matrix.rows() == 0 || dynamic_cast<const KnownSemidefinite*>(&matrix.storage())) return matrix;
  if (!is_symmetric(matrix)) throw InputError("the matrix of a quadratic form must be symmetric");
  if (is_semidefinite(matrix)) return matrix;
  if (std::ranges::count(description_.terms, index, &TermSpec::form) == 0) reject_indefinite_form();
  indefinite_.push_back(index);
  return matrix;
}

Value Evaluator::check_nonnegative(int argument) {
  Value value = take(argument);
  const Stored* stored = std::get_if<Stored>(&value);
  const SparseView* sparse = stored ? stored->matrix.storage().sparse() : nullptr;
  const Vector entries =
      sparse ? Vector(Eigen::Map<const Vector>(sparse->value, sparse->entries())) : to_affine(value).offset;
  if (!(entries.array() < 0).any()) return value;
  throw NonconvexDataError(text("a weight that depends on ", list_dependencies(description_, argument),
                                " has the sign that makes the model non-convex"));
}

Value Evaluator::compute(int index) {
  const Instruction& step = description_.program[index];
  const auto operand = [&](Index k) { return take_affine(step.arguments[k]); };
  const auto size = [&](Index k) { return take_size(step.arguments[k]); };
  const auto first_constant = [&] { return static_cast<int>(step.constants[0]); };
  // Indexing reads its operand in place: a loop over a variable's entries must not copy it each time.
  const auto peek = [&](auto read) {
    std::optional<Value>& held = values_[step.arguments[0]];
    if (!is_stored_matrix(*held)) held = to_affine(std::move(*held));
    Affine result = std::holds_alternative<Affine>(*held) ? read(std::get<Affine>(*held)) : read(to_affine(*held));
    if (--uses_[step.arguments[0]] == 0) held.reset();
    return result;
  };
  switch (step.operation) {
    case Operation::input:
      return Stored{inputs_.matrix(first_constant()), first_constant()};
    case Operation::number:
      return Affine::number(step.constants[0]);
    case Operation::symbol:
      return Affine::number(inputs_.symbol(first_constant()));
    case Operation::slice_size:
      return Affine::number(length(slice_places(size(0), step.constants[0], step.constants[1], step.constants[2])));
    case Operation::variable:
    case Operation::placeholder:
      return unknown(slots_[index]);
    case Operation::argument:
      return Forms{1, 1, {Piecewise::line(1, 0), 1}};
    case Operation::add:
    case Operation::multiply:
    case Operation::divide:
    case Operation::maximum:
    case Operation::huber:
      return elementwise(step);
    case Operation::matmul:
      return matmul(take(step.arguments[0]), take(step.arguments[1]));
    case Operation::transpose:
      if (const Forms* forms = std::get_if<Forms>(&*values_[step.arguments[0]]))
        return Forms{forms->columns, forms->rows, forms->table};
      if (!is_stored_matrix(*values_[step.arguments[0]])) return transposed(operand(0));
      return Stored{take_matrix(step.arguments[0]).transposed()};
    case Operation::reshape:
      return reshaped(operand(0), size(1), size(2));
    case Operation::broadcast:
      return broadcast(operand(0), size(1), size(2));
    case Operation::sum:
      return peek([&](const Affine& a) { return summed(a, first_constant()); });
    case Operation::gather:
      return peek([&](const Affine& a) {
        const Affine places = operand(1);
        if ((places.offset.array() >= static_cast<double>(a.size())).any())
          throw InputError(text("an index is outside a size of ", a.size()));
        return gathered(a, Indices(places.offset.begin(), places.offset.end()), places.rows, places.columns);
      });
    case Operation::slice:
      if (is_stored_matrix(*values_[step.arguments[0]]))
        return Stored{sliced(take_matrix(step.arguments[0]), step.constants)};
      return peek([&](const Affine& a) { return sliced(a, step.constants); });
    case Operation::concatenate: {
      std::vector<Affine> parts;
      for (const int argument : step.arguments) parts.push_back(take_affine(argument));
      return concatenated(std::move(parts), first_constant());
    }
    case Operation::diagonal:
    case Operation::diagonal_matrix:
    case Operation::triangle:
      return peek([&](const Affine& a) { return rearranged(step.operation, a); });
    case Operation::squared_norm: {
      const Matrix matrix = take_matrix(step.arguments[0]);
      Vector squares(matrix.rows());
      matrix.multiply(Vector::Ones(matrix.columns()), squares, Entries::squared);
      return Affine::number(squares.sum());
    }
    case Operation::inverse:
    case Operation::expanded_square:
    case Operation::checked_count:
      break;
    case Operation::cumsum: {
      Affine a = operand(0);
      for (Index k = 0; k < a.size(); ++k) a.offset[k] += k % a.rows ? a.offset[k - 1] : 0;
      return a;
    }
    case Operation::apply:
      return applied(step.call, operand(0), step.arguments.size() > 1 ? operand(1).offset : Vector());
    case Operation::checked_psd:
      return Stored{check_semidefinite(index)};
    case Operation::checked_nonneg:
      return check_nonnegative(step.arguments[0]);
    case Operation::square_root: {
      if (is_indefinite(step.arguments[0])) reject_indefinite_form();
      const Matrix matrix = take_matrix(step.arguments[0]);
      Dense factor = PivotedCholesky(matrix, matrix.rows(), 1e-13).factor;
      factor.conservativeResizeLike(Dense::Zero(matrix.rows(), matrix.rows()));  // its shape may not depend on data
      return Stored{Matrix(std::move(factor)).transposed()};
    }
    case Operation::inverse_root: {
      Dense root = inverse_root(take_matrix(step.arguments[0]));
      if (!x_ && !finite(root.reshaped())) throw InputError("a matrix that is inverted must be positive definite");
      return Stored{Matrix(std::move(root))};
    }
  }
  throw std::logic_error("unknown operation");
}

}  // namespace sartor
