#include "sartor/reductions/axis_analysis.h"

#include "sartor/generate/evaluator.h"

namespace sartor {
namespace {

const char* get_operation_name(Operation operation) {
#define SARTOR_NAME(name) #name,
  static constexpr const char* kNames[] = {SARTOR_OPERATIONS(SARTOR_NAME)};
#undef SARTOR_NAME
  return kNames[static_cast<int>(operation)];
}

}  // namespace

bool has_shape_arguments(Operation operation) {
  return operation == Operation::variable || operation == Operation::placeholder || operation == Operation::reshape ||
         operation == Operation::broadcast;
}

bool is_number(Operation operation) {
  return operation == Operation::number || operation == Operation::symbol || operation == Operation::slice_size;
}

AxisAnalysis::AxisAnalysis(const Description& description, const ShapeList& shapes) {
  if (shapes.size() != description.inputs.size()) throw InputError("the number of shapes is not the number of inputs");
  SymbolSizes symbols(description);
  for (const std::vector<Index>& shape : shapes) {
    symbols.add_shape(length(input_axes_), shape);
    input_axes_.push_back({add_axis(shape.empty() ? 1 : shape[0]), add_axis(shape.size() < 2 ? 1 : shape[1])});
  }
  symbols.check_complete();
  for (const Instruction& step : description.program) {
    summed_axes_.emplace_back();
    numbers_.push_back(compute_number(step, symbols));
    axes_.push_back(compute_axes(step));
  }
  for (const TermSpec& term : description.terms) join_term_axes(term);
}

int AxisAnalysis::add_axis(double size) {
  sizes_.push_back(static_cast<Index>(size));
  return parents_.emplace_back(static_cast<int>(parents_.size()));
}

int AxisAnalysis::find_root(int axis) const {
  while (parents_[axis] != axis) axis = parents_[axis] = parents_[parents_[axis]];
  return axis;
}

// Returns the axis that `axes` broadcast to.
int AxisAnalysis::join_axes(const Indices& axes) {
  int first = kNone;
  for (const int axis : axes) {
    if (sizes_[axis] == 1) continue;
    if (first == kNone) first = axis;
    if (sizes_[axis] != sizes_[first])
      throw AxisMismatchError(text("the sizes ", sizes_[first], " and ", sizes_[axis], " of the data do not agree"));
    const int root = find_root(first);
    parents_[find_root(axis)] = root;
  }
  return first == kNone ? add_axis(1) : first;
}

void AxisAnalysis::mark_coupled(const std::string& operation_name, const Indices& axes) {
  std::string name = operation_name;
  std::ranges::replace(name, '_', ' ');
  for (const int axis : axes) coupled_axes_.push_back({axis, name});
}

double AxisAnalysis::compute_number(const Instruction& step, const SymbolSizes& symbols) const {
  const auto get_operand = [&](Index k) { return numbers_[step.arguments[k]]; };
  const std::vector<double>& constants = step.constants;
  switch (step.operation) {
    case Operation::number:
      return constants[0];
    case Operation::symbol:
      return symbols.get_size(static_cast<Index>(constants[0]));
    case Operation::slice_size:
      return resolve_slice(static_cast<Index>(get_operand(0)), constants[0], constants[1], constants[2]).count;
    case Operation::divide:
      return get_operand(1) == 0 ? 0 : get_operand(0) / get_operand(1);
    case Operation::multiply:
      return get_operand(0) * get_operand(1);
    case Operation::add:
      return std::accumulate(step.arguments.begin(), step.arguments.end(), 0.0,
                             [&](double sum, int argument) { return sum + numbers_[argument]; });
    default:
      return 1;
  }
}

Indices AxisAnalysis::list_operand_axes(const Instruction& step, int dimension) const {
  Indices axes;
  for (const int argument : step.arguments) axes.push_back(axes_[argument][dimension]);
  return axes;
}

AxisAnalysis::AxisPair AxisAnalysis::compute_axes(const Instruction& step) {
  if (step.operation == Operation::input) return input_axes_[static_cast<Index>(step.constants[0])];
  if (is_number(step.operation) || step.arguments.empty()) return {add_axis(1), add_axis(1)};
  if (has_shape_arguments(step.operation)) return compute_resized_axes(step);
  const AxisPair operand = axes_[step.arguments[0]];
  switch (step.operation) {
    case Operation::add:
    case Operation::multiply:
    case Operation::divide:
    case Operation::maximum:
    case Operation::huber:
    case Operation::checked_nonneg:
      return {join_axes(list_operand_axes(step, 0)), join_axes(list_operand_axes(step, 1))};
    case Operation::transpose:
      return {operand[1], operand[0]};
    case Operation::matmul:
      summed_axes_.back() = {join_axes({operand[1], axes_[step.arguments[1]][0]})};
      return {operand[0], axes_[step.arguments[1]][1]};
    case Operation::sum: {
      const int dimension = static_cast<int>(step.constants[0]);
      summed_axes_.back() = dimension < 0 ? Indices{operand[0], operand[1]} : Indices{operand[dimension]};
      return {dimension == 1 ? operand[0] : add_axis(1), dimension == 0 ? operand[1] : add_axis(1)};
    }
    case Operation::apply:
      return compute_call_axes(step.call, operand);
    case Operation::gather:
      mark_coupled("an array of indices", {operand[0], operand[1]});
      return axes_[step.arguments[1]];
    case Operation::slice:
    case Operation::concatenate:
      return compute_sliced_axes(step);
    default:
      return compute_coupled_axes(step);
  }
}

AxisAnalysis::AxisPair AxisAnalysis::compute_call_axes(const Call& call, AxisPair argument) {
  if (call.grouping == Grouping::entries) return argument;
  const bool is_by_rows = call.grouping == Grouping::rows;
  mark_coupled(call.name, is_by_rows ? Indices{argument[1]} : Indices{argument[0], argument[1]});
  return {is_by_rows ? argument[0] : add_axis(1), add_axis(1)};
}

AxisAnalysis::AxisPair AxisAnalysis::compute_resized_axes(const Instruction& step) {
  const auto shape = std::span(step.arguments).last(2);
  const AxisPair result{add_axis(numbers_[shape[0]]), add_axis(numbers_[shape[1]])};
  const AxisPair operand = axes_[step.arguments[0]];
  if (step.operation == Operation::broadcast)
    return {join_axes({result[0], operand[0]}), join_axes({result[1], operand[1]})};
  if (step.operation != Operation::reshape) return result;
  const auto has_result_shape = [&](int first, int second) {
    return sizes_[first] == sizes_[result[0]] && sizes_[second] == sizes_[result[1]];
  };
  if (has_result_shape(operand[0], operand[1])) return operand;
  const bool is_vector = sizes_[result[0]] == 1 || sizes_[result[1]] == 1;
  if (is_vector && has_result_shape(operand[1], operand[0])) return {operand[1], operand[0]};
  mark_coupled("a reshape", {result[0], result[1], operand[0], operand[1]});
  return result;
}

// For a slice or a concatenation.
AxisAnalysis::AxisPair AxisAnalysis::compute_sliced_axes(const Instruction& step) {
  const std::vector<double>& constants = step.constants;
  const int dimension = static_cast<int>(constants[0]);
  const bool is_slice = step.operation == Operation::slice;
  Indices changed = list_operand_axes(step, dimension);
  Index size = 0;
  for (const int axis : changed) size += sizes_[axis];
  if (is_slice) size = resolve_slice(size, constants[1], constants[2], constants[3]).count;
  AxisPair result{};
  result[dimension] = changed.emplace_back(add_axis(size));
  result[1 - dimension] = join_axes(list_operand_axes(step, 1 - dimension));
  mark_coupled(is_slice ? "a slice" : "a stack", changed);
  return result;
}

// For an operation that takes its whole operand together.
AxisAnalysis::AxisPair AxisAnalysis::compute_coupled_axes(const Instruction& step) {
  const AxisPair operand = axes_[step.arguments[0]];
  const double row_count = sizes_[operand[0]];
  const double column_count = sizes_[operand[1]];
  std::array shape{row_count, column_count};
  if (step.operation == Operation::diagonal) shape = {row_count, 1};
  if (step.operation == Operation::diagonal_matrix) shape.fill(row_count * column_count);
  if (step.operation == Operation::triangle) shape = {row_count * (row_count + 1) / 2, 1};
  if (step.operation == Operation::squared_norm) shape = {1, 1};
  const AxisPair result{add_axis(shape[0]), add_axis(shape[1])};
  mark_coupled(get_operation_name(step.operation), {result[0], result[1], operand[0], operand[1]});
  return result;
}

void AxisAnalysis::join_term_axes(const TermSpec& term) {
  const AxisPair argument = axes_[term.argument];
  if (term.kind == TermSpec::quadratic) {
    mark_coupled("a quadratic form", {argument[0], argument[1], axes_[term.form][0], axes_[term.form][1]});
    return;
  }
  const AxisPair result = term.kind == TermSpec::function ? compute_call_axes(term.call, argument) : argument;
  const auto join_instruction = [&](int instruction, AxisPair axes) {
    if (instruction == kNone) return;
    for (const int dimension : {0, 1}) join_axes({axes_[instruction][dimension], axes[dimension]});
  };
  join_instruction(term.form, argument);
  join_instruction(term.linear, argument);
  join_instruction(term.value, result);
}

}  // namespace sartor
