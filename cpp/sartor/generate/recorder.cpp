#include "sartor/generate/recorder.h"

#include "sartor/generate/data_offsets.h"
#include "sartor/linalg/runtime.h"

namespace sartor {
namespace {

using nodes::Link;

Shape shape_of(const Node* node) { return {node->rows, node->columns}; }

void require_fit(Index rows, Index inner_left, Index inner_right, Index columns) {
  if (inner_left != inner_right)
    throw InputError(
        text("cannot multiply shapes (", rows, ", ", inner_left, ") and (", inner_right, ", ", columns, ")"));
}

// The expanded form of a sum of squares is cheaper, but cancels the digits of data that has a large offset.
int select_square_form(const Description& description, const Inputs& inputs, const Instruction& step) {
  constexpr double kMinCenteredFraction = 1e-4;  // the expansion then keeps eleven digits of the data's variance
  const int data = step.arguments[2];
  const Matrix matrix = Evaluator(description, inputs, {data}).take_matrix(data);
  const bool has_offset = compute_centered_fraction(matrix) < kMinCenteredFraction ||
                          compute_centered_fraction(matrix.transposed()) < kMinCenteredFraction;
  return step.arguments[has_offset ? 1 : 0];
}

}  // namespace

Recorder::Recorder(const Description& description, const Inputs& inputs, const Indices& results, Tape& tape)
    : description_(description), inputs_(inputs), tape_(tape), uses_(description.program.size()), nodes_(uses_.size()) {
  for (const Instruction& each : description.program) {
    varies_.push_back(each.operation == Operation::variable ||
                      std::ranges::any_of(each.arguments, [&](int argument) { return varies_[argument]; }));
  }
  Indices wanted;
  const auto use = [&](int index) { varies_[index] ? void(++uses_[index]) : wanted.push_back(index); };
  for (const int index : results) use(index), use(index);  // so that none is fused away
  for (int index = static_cast<int>(uses_.size()) - 1; index >= 0; --index) {
    if (uses_[index] == 0) continue;
    if (step(index).operation == Operation::expanded_square) {
      use(select_square_form(description, inputs, step(index)));
    } else {
      std::ranges::for_each(step(index).arguments, use);
    }
  }
  constants_.emplace(description, inputs, wanted);

  // A product that is only summed or sampled is never formed.
  std::vector<char> skipped(uses_.size());
  for (int index = 0; index < length(uses_); ++index) {
    if (uses_[index] > 0 && is_fused_into(index)) skipped[step(index).arguments[0]] = true;
  }
  for (int index = 0; index < length(uses_); ++index) {
    if (index % 256 == 255) checkpoint();
    if (uses_[index] > 0 && !skipped[index]) nodes_[index] = record(index);
  }
}

bool Recorder::is_sole_use(int instruction, Operation operation) const {
  return uses_[instruction] == 1 && step(instruction).operation == operation &&
         std::ranges::all_of(step(instruction).arguments, [&](int argument) { return varies_[argument]; });
}

bool Recorder::is_fused_into(int index) const {
  const Instruction& outer = step(index);
  if (outer.operation == Operation::gather) return is_sole_use(outer.arguments[0], Operation::matmul);
  return outer.operation == Operation::sum && outer.constants[0] < 0 &&
         is_sole_use(outer.arguments[0], Operation::multiply);
}

Node* Recorder::node(int instruction) {
  if (!nodes_[instruction]) nodes_[instruction] = tape_.constant(constants_->take_affine(instruction).offsets());
  return nodes_[instruction];
}

Node* Recorder::finite_node(int instruction) {
  if (!varies_[instruction] && !finite(flat(node(instruction)->value[0]))) inputs_.reject_non_finite();
  return node(instruction);
}

Node* Recorder::variable(const Slot& slot) {
  if (!slot.symmetric) return tape_.variable(slot.first, slot.rows, slot.columns);
  const Indices places = Slot{0, slot.rows, slot.columns, true}.places();
  return tape_.add(nodes::gathered(tape_.variable(slot.first, slot.count(), 1), places, slot.rows, slot.columns));
}

Node* Recorder::spread(Node* a, Index rows, Index columns) {
  if (shape_of(a) == Shape(rows, columns)) return a;
  if (common_shape(shape_of(a), {rows, columns}) != Shape(rows, columns))
    throw InputError(text("cannot broadcast (", a->rows, ", ", a->columns, ") to (", rows, ", ", columns, ")"));
  return tape_.add(nodes::sum({a}, {1}, rows, columns));
}

Node* Recorder::linked(Node* a, bool is_own, Link link) {
  return is_own && nodes::extend_chain(a, link) ? a : tape_.add(nodes::chain(a, std::move(link)));
}

Node* Recorder::with_constant(int operand, Link::Kind kind, const Dense& constant) {
  const auto [rows, columns] = common_shape(shape_of(node(operand)), {constant.rows(), constant.cols()});
  const Vector each =
      constant.size() == 1 ? flat(constant) : broadcast(Affine::constant(constant), rows, columns).offset;
  return linked(spread(node(operand), rows, columns), uses_[operand] == 1, {kind, each});
}

Node* Recorder::add(const Instruction& step) {
  const Indices& operands = step.arguments;
  if (operands.size() == 2 && varies_[operands[0]] != varies_[operands[1]]) {
    const bool first = varies_[operands[0]];
    return with_constant(operands[!first], Link::shift, finite_node(operands[first])->value[0]);
  }
  std::vector<Node*> terms;
  Shape shape{1, 1};
  for (const int operand : operands) shape = common_shape(shape, shape_of(terms.emplace_back(finite_node(operand))));
  return tape_.add(nodes::sum(terms, std::vector(terms.size(), 1.0), shape.first, shape.second));
}

Node* Recorder::multiply(const Instruction& step) {
  const int left = step.arguments[0], right = step.arguments[1];
  const bool divides = step.operation == Operation::divide;
  if (!varies_[right]) {
    const Dense factors = divides ? Dense(node(right)->value[0].cwiseInverse()) : node(right)->value[0];
    if (!finite(flat(factors))) inputs_.reject_non_finite();
    return with_constant(left, Link::scale, factors);
  }
  if (!varies_[left] && !divides) return with_constant(right, Link::scale, finite_node(left)->value[0]);
  Node* other = divides ? linked(node(right), uses_[right] == 1, {Link::reciprocal}) : node(right);
  const auto [rows, columns] = common_shape(shape_of(finite_node(left)), shape_of(other));
  other = spread(other, rows, columns);
  if (varies_[left]) return tape_.add(nodes::entrywise_product(spread(node(left), rows, columns), other));
  return linked(other, true, {Link::scale, broadcast(Affine::constant(node(left)->value[0]), rows, columns).offset});
}

// max(a, b) = b + max(a - b, 0)
Node* Recorder::maximum(const Instruction& step) {
  Indices operands = step.arguments;
  std::ranges::stable_partition(operands, [&](int operand) { return varies_[operand]; });
  Node* top = node(operands[0]);
  for (const int operand : std::span(operands).subspan(1)) {
    Node* other = node(operand);
    const auto [rows, columns] = common_shape(shape_of(top), shape_of(other));
    if (other->varies()) {
      Node* lead = tape_.add(nodes::sum({top, other}, {1, -1}, rows, columns));
      top =
          tape_.add(nodes::sum({linked(lead, false, {Link::at_least, Vector::Zero(1)}), other}, {1, 1}, rows, columns));
    } else {
      const Vector floor = broadcast(Affine::constant(other->value[0]), rows, columns).offset;
      top = linked(spread(top, rows, columns), uses_[operands[0]] == 1, {Link::at_least, floor});
    }
  }
  return top;
}

Node* Recorder::transposed(int instruction) {
  const Instruction& inner = step(instruction);
  const bool undoes = inner.operation == Operation::transpose;
  return undoes ? node(inner.arguments[0]) : tape_.add(nodes::transposed(node(instruction)));
}

Node* Recorder::matmul(int left, int right) {
  if (!varies_[left]) {
    const Matrix data = constants_->take_matrix(left);
    require_fit(data.rows(), data.columns(), node(right)->rows, node(right)->columns);
    if (step(right).operation == Operation::variable) data_products_.emplace_back(right, data);
    return tape_.add(nodes::mapped(data, node(right), data.rows(), node(right)->columns));
  }
  if (!varies_[right]) {
    const Matrix data = constants_->take_matrix(right).transposed();
    require_fit(node(left)->rows, node(left)->columns, data.columns(), data.rows());
    return tape_.add(
        nodes::transposed(tape_.add(nodes::mapped(data, transposed(left), data.rows(), node(left)->rows))));
  }
  require_fit(node(left)->rows, node(left)->columns, node(right)->rows, node(right)->columns);
  const auto flips = [&](int operand) { return step(operand).operation == Operation::transpose; };
  const auto stored = [&](int operand) { return flips(operand) ? transposed(operand) : node(operand); };
  return tape_.add(nodes::matrix_product(stored(left), flips(left), stored(right), flips(right)));
}

Node* Recorder::total(const Instruction& outer) {
  const double axis = outer.constants[0];
  if (axis < 0 && is_sole_use(outer.arguments[0], Operation::multiply)) {
    const Indices& pair = step(outer.arguments[0]).arguments;
    const auto [rows, columns] = common_shape(shape_of(node(pair[0])), shape_of(node(pair[1])));
    return tape_.add(nodes::inner_product(spread(node(pair[0]), rows, columns), spread(node(pair[1]), rows, columns)));
  }
  Node* a = node(outer.arguments[0]);
  return tape_.add(nodes::total(a, axis == 1 ? a->rows : 1, axis == 0 ? a->columns : 1));
}

Node* Recorder::gather(const Instruction& outer) {
  const Node* places = node(outer.arguments[1]);
  const Vector list = flat(places->value[0]);
  const auto require_inside = [&](Index size) {
    if (largest(list) >= size && list.size() > 0) throw InputError(text("an index is outside a size of ", size));
  };
  if (!is_sole_use(outer.arguments[0], Operation::matmul)) {
    Node* a = node(outer.arguments[0]);
    require_inside(a->size());
    return tape_.add(nodes::gathered(a, Indices(list.begin(), list.end()), places->rows, places->columns));
  }
  Node *a = transposed(step(outer.arguments[0]).arguments[0]), *b = node(step(outer.arguments[0]).arguments[1]);
  require_fit(a->columns, a->rows, b->rows, b->columns), require_inside(a->columns * b->columns);
  return tape_.add(nodes::sampled_product(a, b, list, places->rows, places->columns));
}

Node* Recorder::record(int index) {
  const Instruction& now = step(index);
  const int first = now.arguments[0];
  switch (now.operation) {
    case Operation::variable:
      return variable(slot(index));
    case Operation::add:
      return add(now);
    case Operation::multiply:
    case Operation::divide:
      return multiply(now);
    case Operation::maximum:
      return maximum(now);
    case Operation::huber:
      return with_constant(first, Link::huber, node(now.arguments[1])->value[0]);
    case Operation::matmul:
      return matmul(first, now.arguments[1]);
    case Operation::sum:
      return total(now);
    case Operation::gather:
      return gather(now);
    case Operation::transpose:
      return tape_.add(nodes::transposed(node(first)));
    case Operation::cumsum:
      return tape_.add(nodes::running_sums(node(first)));
    case Operation::expanded_square:
      return tape_.add(nodes::reshaped(node(select_square_form(description_, inputs_, now)), 1, 1));
    case Operation::inverse:
      return tape_.add(nodes::inverse(node(first)));
    case Operation::broadcast:
      return tape_.add(nodes::sum({spread(node(first), size_at(now.arguments[1]), size_at(now.arguments[2]))}, {1},
                                  size_at(now.arguments[1]), size_at(now.arguments[2])));
    case Operation::reshape: {
      const Index rows = size_at(now.arguments[1]), columns = size_at(now.arguments[2]);
      require_size(node(first)->size(), rows, columns);
      return tape_.add(nodes::reshaped(node(first), rows, columns));
    }
    case Operation::slice: {
      auto [places, shape] = slice_of(shape_of(node(first)), now.constants);
      return tape_.add(nodes::gathered(node(first), std::move(places), shape.first, shape.second));
    }
    case Operation::concatenate: {
      std::vector<Node*> parts;
      for (const int argument : now.arguments) parts.push_back(finite_node(argument));
      return tape_.add(nodes::joined(std::move(parts), static_cast<int>(now.constants[0])));
    }
    case Operation::diagonal:
    case Operation::diagonal_matrix:
    case Operation::triangle: {
      Node* a = node(first);
      const Affine entries{
          a->rows, a->columns, Vector::Zero(a->size()), true, Sparse::selection(sequence(a->size()), a->size()), {}};
      Affine map = rearranged(now.operation, entries);
      return tape_.add(nodes::mapped(Matrix(std::move(map.structure)), a, map.rows, map.columns));
    }
    case Operation::apply: {
      if (Node* empty = node(first); empty->size() == 0) {
        if (now.call.grouping == Grouping::entries)
          return tape_.add(nodes::reshaped(empty, empty->rows, empty->columns));
        return tape_.add(nodes::total(empty, now.call.shape_for(empty->rows, empty->columns).groups, 1));
      }
      auto function = now.call.make(now.call.shape_for(node(first)->rows, node(first)->columns));
      if (now.call.grouping != Grouping::entries) return tape_.add(nodes::grouped(node(first), std::move(function)));
      return linked(node(first), uses_[first] == 1, {Link::function, {}, std::move(function)});
    }
    default:
      throw std::logic_error("an operation has no derivative");
  }
}

}  // namespace sartor
