#include "sartor/reductions/row_partition.h"

namespace sartor {
namespace {

// The instructions that a term refers to.
constexpr int TermSpec::* kTermInstructions[] = {&TermSpec::argument, &TermSpec::form, &TermSpec::value,
                                                 &TermSpec::linear, &TermSpec::level};

int find_index(const Indices& values, Index value) {
  const auto found = std::ranges::find(values, value);
  return found == values.end() ? kNone : static_cast<int>(found - values.begin());
}

class Partitioner {
 public:
  Partitioner(const Description& description, const ShapeList& shapes, Index main_index)
      : whole_(description), analysis_(description, shapes), row_axis_(analysis_.get_input_axes(main_index)[0]) {
    std::vector<char> varies;
    const auto is_any_marked = [](const Indices& arguments, const std::vector<char>& marks) {
      return std::ranges::any_of(arguments, [&](int argument) { return marks[argument]; });
    };
    for (int k = 0; const Instruction& step : whole_.program) {
      varies.push_back(step.operation == Operation::variable || step.operation == Operation::placeholder ||
                       step.operation == Operation::argument || is_any_marked(step.arguments, varies));
      if (is_row_sum(k) && !varies[k]) totals_.push_back(k);
      has_partial_sums_.push_back((is_row_sum(k) && varies[k]) || is_any_marked(step.arguments, has_partial_sums_));
      ++k;
    }
  }

  RowPartition build_partition() const {
    check_partition();
    RowPartition partition;
    const Index term_count = length(whole_.terms);
    const Indices losses = where(term_count, [&](Index k) { return has_rows(whole_.terms[k].argument); });
    const Indices others = where(term_count, [&](Index k) { return !has_rows(whole_.terms[k].argument); });
    partition.rest = extract_subproblem(whole_.objective, others, false);
    partition.losses = extract_subproblem(whole_.objective, losses, true);
    for (const int total : totals_) partition.totals.push_back(extract_subproblem(total, {}, true));
    for (Index k = 0; k < length(whole_.inputs); ++k)
      partition.row_axes.push_back(find_row_dimension(analysis_.get_input_axes(k)));
    partition.row_count = analysis_.get_size(row_axis_);
    for (int k = 0; k < length(whole_.program); ++k) {
      if (whole_.program[k].operation == Operation::variable) partition.variable_count += count_entries(k);
    }
    return partition;
  }

  Subproblem build_row_value(Index main_index) const {
    const auto reject = [](const std::string& cause) {
      throw RowPartitionError(text("a value on blocks of rows must take each row alone, but ", cause,
                                   " runs over the rows in another way: call compute() on the Dask array"));
    };
    for (const auto& [axis, operation_name] : analysis_.get_coupled_axes()) {
      if (is_row_axis(axis)) reject(operation_name);
    }
    for (int k = 0; k < length(whole_.program); ++k) {
      if (is_row_sum(k)) reject("a sum");
    }
    for (Index k = 0; k < length(whole_.inputs); ++k) {
      if (count_row_axes(analysis_.get_input_axes(k)) > (k == main_index ? 1 : 0)) reject("other data");
    }
    if (!is_row_axis(analysis_.get_axes(whole_.objective)[0])) reject("the result");
    return extract_subproblem(whole_.objective, {}, true);
  }

 private:
  bool is_row_axis(int axis) const { return analysis_.is_same_class(axis, row_axis_); }
  Index count_row_axes(std::span<const int> axes) const {
    return std::ranges::count_if(axes, [&](int axis) { return is_row_axis(axis); });
  }
  int find_row_dimension(const AxisAnalysis::AxisPair& axes) const {
    return is_row_axis(axes[1]) ? 1 : is_row_axis(axes[0]) ? 0 : kNone;
  }
  bool has_rows(int instruction) const { return count_row_axes(analysis_.get_axes(instruction)) > 0; }
  bool is_row_sum(int instruction) const { return count_row_axes(analysis_.get_summed_axes(instruction)) > 0; }
  std::array<Index, 2> get_shape(int instruction) const {
    const auto [rows, columns] = analysis_.get_axes(instruction);
    return {analysis_.get_size(rows), analysis_.get_size(columns)};
  }
  Index count_entries(int instruction) const { return get_shape(instruction)[0] * get_shape(instruction)[1]; }

  Indices list_partial_sum_arguments(const Instruction& step) const {
    Indices arguments = step.arguments;
    std::erase_if(arguments, [&](int argument) { return !has_partial_sums_[argument]; });
    return arguments;
  }

  // Whether the instruction's value is the sum of its values on the blocks.
  bool is_additive(int instruction) const {
    const Instruction& step = whole_.program[instruction];
    const Indices partial = list_partial_sum_arguments(step);
    if (partial.empty()) return true;
    switch (step.operation) {
      case Operation::add:
        return std::ranges::all_of(partial, [&](int k) { return get_shape(k) == get_shape(instruction); });
      case Operation::multiply:
      case Operation::matmul:
        return partial.size() == 1 && !has_rows(instruction);
      case Operation::divide:
      case Operation::transpose:
      case Operation::reshape:
      case Operation::broadcast:
      case Operation::sum:
      case Operation::gather:
      case Operation::slice:
        return partial == Indices{step.arguments[0]} && !has_rows(instruction);
      default:
        return false;
    }
  }

  void check_partition() const {
    const Indices instructions = sequence(length(whole_.program));
    for (const auto& [axis, operation_name] : analysis_.get_coupled_axes()) {
      if (is_row_axis(axis)) reject_partition(operation_name + " takes several rows together");
    }
    for (const int k : instructions) {
      if (whole_.program[k].operation == Operation::variable && has_rows(k))
        reject_partition("the model has a variable for each row, or needs one for a function inside another");
    }
    for (const TermSpec& term : whole_.terms) {
      const bool is_function = term.kind == TermSpec::function || term.kind == TermSpec::piecewise;
      if (has_rows(term.argument) && (!is_function || term.value == kNone || term.level != kNone))
        reject_partition("the rows are in a constraint, or their losses are inside another function");
    }
    for (const int k : instructions) {
      if (count_row_axes(analysis_.get_axes(k)) > 1)
        reject_partition("an expression has an entry for each pair of rows");
    }
    const auto takes_partial_sum = [&](const TermSpec& term) {
      return std::ranges::any_of(std::array{term.argument, term.form, term.level},
                                 [&](int k) { return k != kNone && has_partial_sums_[k]; });
    };
    if (std::ranges::any_of(whole_.terms, takes_partial_sum) ||
        !std::ranges::all_of(instructions, [&](int k) { return is_additive(k); }))
      reject_partition("a sum over the rows, which depends on the variables, is inside a function or a constraint");
    if (!has_partial_sums_[whole_.objective]) reject_partition("the objective has no sum over the rows");
  }

  // The arguments that a subproblem evaluates. Shapes are not among them, since the analysis has resolved those.
  Indices list_operands(int instruction, bool keeps_rows) const {
    const Instruction& step = whole_.program[instruction];
    if (is_number(step.operation) || (!keeps_rows && is_row_sum(instruction))) return {};
    if (step.operation == Operation::add && keeps_rows && has_partial_sums_[instruction])
      return list_partial_sum_arguments(step);
    return {step.arguments.begin(), step.arguments.end() - (has_shape_arguments(step.operation) ? 2 : 0)};
  }

  // The index of the total that a subproblem with this objective takes as an input for the instruction, or kNone.
  int find_total(int instruction, int objective) const {
    return instruction == objective ? kNone : find_index(totals_, instruction);
  }

  // Every variable is kept, so that all subproblems have the same columns.
  std::vector<char> mark_needed_instructions(int objective, const Indices& term_indices, bool keeps_rows) const {
    std::vector<char> is_needed(whole_.program.size(), false);
    Indices roots{objective, keeps_rows ? kNone : whole_.exact_objective};
    for (const int k : term_indices) {
      for (const auto member : kTermInstructions) roots.push_back(whole_.terms[k].*member);
    }
    for (const int root : roots) {
      if (root != kNone) is_needed[root] = true;
    }
    for (int k = static_cast<int>(whole_.program.size()) - 1; k >= 0; --k) {
      is_needed[k] |= whole_.program[k].operation == Operation::variable;
      if (!is_needed[k] || find_total(k, objective) != kNone) continue;
      for (const int operand : list_operands(k, keeps_rows)) is_needed[operand] = true;
    }
    return is_needed;
  }

  static int append_step(Instruction step, Subproblem& part) {
    part.description.program.push_back(std::move(step));
    return static_cast<int>(part.description.program.size()) - 1;
  }

  void append_shape(int instruction, Indices& arguments, Subproblem& part) const {
    for (const int axis : analysis_.get_axes(instruction)) {
      const double size = analysis_.get_size(axis);
      const bool is_symbol = is_row_axis(axis);
      arguments.push_back(
          append_step({is_symbol ? Operation::symbol : Operation::number, {}, {is_symbol ? 0 : size}}, part));
    }
  }

  // `spec` has the input's number of dimensions, and gets its sizes here.
  int append_input(int instruction, Index input_index, InputSpec spec, Subproblem& part) const {
    const AxisAnalysis::AxisPair& axes = analysis_.get_axes(instruction);
    for (Index k = 0; k < length(spec.shape); ++k)
      spec.shape[k] = is_row_axis(axes[k]) ? -1 : analysis_.get_size(axes[k]);
    part.description.inputs.push_back(std::move(spec));
    part.input_indices.push_back(static_cast<int>(input_index));
    part.row_axes.push_back(find_row_dimension(axes));
    return append_step({Operation::input, {}, {part.input_indices.size() - 1.0}}, part);
  }

  int copy_instruction(int instruction, int objective, bool keeps_rows, const Indices& new_indices,
                       Subproblem& part) const {
    Instruction step = whole_.program[instruction];
    if (const int total = find_total(instruction, objective); total != kNone)
      return append_input(instruction, length(whole_.inputs) + total, {"a sum over the rows", {0, 0}}, part);
    if (is_number(step.operation))
      return append_step({Operation::number, {}, {analysis_.get_number(instruction)}}, part);
    if (step.operation == Operation::input) {
      const auto input_index = static_cast<Index>(step.constants[0]);
      return append_input(instruction, input_index, whole_.inputs[input_index], part);
    }
    if (!keeps_rows && is_row_sum(instruction)) {
      step = {Operation::broadcast, {append_step({Operation::number, {}, {0}}, part)}, {}};
    } else {
      step.arguments = list_operands(instruction, keeps_rows);
      for (int& argument : step.arguments) argument = new_indices[argument];
    }
    if (has_shape_arguments(step.operation)) append_shape(instruction, step.arguments, part);
    return append_step(std::move(step), part);
  }

  // With `keeps_rows`, only the sums over the rows remain in the objective. Without it, those sums become zero.
  Subproblem extract_subproblem(int objective, const Indices& term_indices, bool keeps_rows) const {
    Subproblem part;
    const std::vector<char> is_needed = mark_needed_instructions(objective, term_indices, keeps_rows);
    Indices new_indices(whole_.program.size(), kNone);
    for (int k = 0; k < length(is_needed); ++k) {
      if (is_needed[k]) new_indices[k] = copy_instruction(k, objective, keeps_rows, new_indices, part);
    }
    const auto map_instruction = [&](int k) { return k == kNone ? kNone : new_indices[k]; };
    Description& description = part.description;
    if (keeps_rows) description.symbols = {"rows"};
    for (const int k : term_indices) {
      TermSpec& term = description.terms.emplace_back(whole_.terms[k]);
      part.arguments_per_row += static_cast<double>(count_entries(term.argument)) / analysis_.get_size(row_axis_);
      for (const auto member : kTermInstructions) term.*member = map_instruction(term.*member);
    }
    description.objective = map_instruction(objective);
    description.exact_objective = keeps_rows ? kNone : map_instruction(whole_.exact_objective);
    for (const int output : whole_.outputs) description.outputs.push_back(map_instruction(output));
    description.sense = whole_.sense;
    part.term_indices = term_indices;
    part.value_shape = get_shape(objective);
    return part;
  }

  const Description& whole_;
  const AxisAnalysis analysis_;
  const int row_axis_;
  Indices totals_;                      // the instructions that sum data over the rows
  std::vector<char> has_partial_sums_;  // for each instruction, whether it depends on a sum over the rows that varies
};

}  // namespace

int Subproblem::find_input(Index input_index) const { return find_index(input_indices, input_index); }

bool RowPartition::is_input_of_totals(Index input_index) const {
  return std::ranges::any_of(totals, [&](const Subproblem& total) { return total.find_input(input_index) != kNone; });
}

void reject_partition(const std::string& reason) {
  throw RowPartitionError(
      "data in blocks of rows needs a sum of losses over the rows, plus penalties and constraints on the "
      "coefficients, but " +
      reason);
}

RowPartition partition_rows(const Description& description, const ShapeList& shapes, Index main_index) {
  return Partitioner(description, shapes, main_index).build_partition();
}

Subproblem extract_row_value(const Description& description, const ShapeList& shapes, Index main_index) {
  return Partitioner(description, shapes, main_index).build_row_value(main_index);
}

}  // namespace sartor
