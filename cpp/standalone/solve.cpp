// Runs the core's solver on C types, and turns its exceptions into statuses.
#include <cstring>

#include "standalone/tables.h"

namespace sartor::standalone {
namespace {

// In the order of sartor_status.
constexpr const char* kStatusNames[] = {"optimal",    "locally_optimal", "infeasible",    "unbounded",
                                        "unattained", "iteration_limit", "time_limit",    "stalled",
                                        "cancelled",  "bad_input",       "out_of_memory", "failed"};

// What a report points into.
struct Memory {
  Solution solution;
  std::string message;
};

Call call_of(const CallRow& row) { return {row.make, row.grouping, row.constants}; }

std::vector<TermSpec> terms_of(std::span<const TermRow> rows) {
  std::vector<TermSpec> terms;
  for (const TermRow& row : rows)
    terms.push_back({row.kind, row.argument, row.form, row.value, row.linear, row.level, call_of(row.call)});
  return terms;
}

Description description_of(const Tables& tables) {
  Description description;
  description.symbols.assign(tables.symbols.begin(), tables.symbols.end());
  for (const InputRow& row : tables.inputs) description.inputs.push_back({row.name, row.shape, row.sign});
  for (const StepRow& row : tables.program)
    description.program.push_back({row.operation, row.arguments, row.constants, call_of(row.call)});
  description.terms = terms_of(tables.terms), description.curved = terms_of(tables.curved);
  description.smooth = tables.smooth, description.sets = tables.sets, description.blocks = tables.blocks;
  description.objective = tables.objective, description.exact_objective = tables.exact_objective;
  description.outputs = tables.outputs, description.sense = tables.sense;
  return description;
}

Array array_of(const sartor_matrix& matrix, std::size_t dimensions) {
  Array array{{matrix.rows, matrix.columns}};
  array.shape.resize(dimensions);
  array.values = matrix.values, array.by_rows = !matrix.by_columns;
  array.starts = matrix.starts, array.indices = matrix.indices;
  if (matrix.starts) array.stored = matrix.starts[matrix.by_columns ? matrix.columns : matrix.rows];
  return array;
}

Array checked_array(const sartor_matrix& matrix, const Field& field) {
  if (matrix.rows < 0 || matrix.columns < 0) throw InputError(text(field.name, " has a negative size"));
  const Array array = array_of(matrix, field.sizes.size());
  const bool missing = matrix.starts ? array.stored > 0 && !(matrix.values && matrix.indices)
                                     : !matrix.values || (array.shape.empty() && std::isnan(*matrix.values));
  if (missing) throw InputError(text("the parameter ", field.name, " has no value"));
  if (matrix.indices && !matrix.starts) throw InputError(text(field.name, " has indices, but no starts"));
  return array;
}

std::vector<Array> arrays_of(std::span<const sartor_matrix> inputs) {
  std::vector<Array> all, chosen;
  for (const Field& field : kInterface.inputs) all.push_back(checked_array(inputs[all.size()], field));
  for (const ConstantRow& constant : kTables.constants) all.push_back(array_of(constant.matrix, constant.dimensions));
  if (kTables.add_kernels) kTables.add_kernels(all);
  for (const InputRow& row : kTables.inputs) chosen.push_back(all[row.array]);
  return chosen;
}

Options options_of(const sartor_options& given) {
  Options options;
  if (given.tol != 0) options.tolerance = given.tol;
  if (given.time_limit != 0) options.time_limit = given.time_limit;
  if (given.max_iter != 0) options.max_iterations = given.max_iter;
  options.threads = given.threads, options.starts = given.starts, options.seed = given.seed;
  if (given.log) options.log = [&given](const std::string& line) { given.log(line.c_str(), given.context); };
  if (given.cancelled) options.cancelled = [&given] { return given.cancelled(given.context) != 0; };
  return options;
}

// The core passes over a start of another shape, so a mistake would go unseen.
void check_start(const sartor_matrix& given, const Field& variable, std::span<const sartor_matrix> inputs) {
  const auto extent = [](const sartor_matrix& matrix, int axis) { return axis == 0 ? matrix.rows : matrix.columns; };
  for (int axis = 0; axis < 2; ++axis) {
    const std::string_view size = axis < length(variable.sizes) ? variable.sizes.begin()[axis] : "1";
    bool fits = size.find_first_not_of("0123456789") != size.npos || size == text(extent(given, axis));
    for (auto input = inputs.begin(); const Field& field : kInterface.inputs) {
      for (int k = 0; k < length(field.sizes); ++k)
        fits &= size != field.sizes.begin()[k] || extent(*input, k) == extent(given, axis);
      ++input;
    }
    if (!fits) throw InputError(text("the start of ", variable.name, " has the wrong shape for this problem"));
  }
}

Start start_of(const sartor_options& options, std::span<const sartor_matrix> inputs) {
  if (options.start && options.start->memory) return static_cast<const Memory*>(options.start->memory)->solution.start;
  Start start;
  for (std::size_t k = 0; options.initial && k < kInterface.outputs.size(); ++k) {
    const Field& field = kInterface.outputs.begin()[k];
    const sartor_matrix& given = options.initial[k];
    if (given.values) check_start(given, field, inputs);
    const std::string name = text("the start of ", field.name);
    start.values.push_back(given.values ? checked_array(given, field).to_matrix(name).to_dense() : Dense());
  }
  return start;
}

sartor_report blank_report(sartor_status status) {
  return {status, kStatusNames[status], "", kMissing, kMissing, kMissing, kMissing, kMissing, 0, "", nullptr};
}

sartor_report report_of(std::unique_ptr<Memory> memory) {
  const Solution& solution = memory->solution;
  int status = 0;
  while (status < SARTOR_FAILED && std::strcmp(kStatusNames[status], get_status_name(solution.status)) != 0) ++status;
  sartor_report report = blank_report(static_cast<sartor_status>(status));
  report.value = solution.value, report.bound = solution.bound.value_or(kMissing);
  report.gap = std::abs(report.value - report.bound), report.residual = solution.residual;
  report.seconds = solution.seconds, report.iterations = solution.iterations;
  report.method = solution.method.c_str(), report.memory = memory.release();
  return report;
}

}  // namespace

sartor_report failure(sartor_status status, const char* message) noexcept {
  sartor_report report = blank_report(status);
  try {
    auto* memory = new Memory{{}, message};
    report.message = memory->message.c_str(), report.memory = memory;
  } catch (const std::bad_alloc&) {
    report.message = "there is not enough memory";
  }
  return report;
}

sartor_report solve(std::span<const sartor_matrix> inputs, const sartor_options& options,
                    std::span<sartor_matrix> outputs) noexcept {
  std::ranges::fill(outputs, sartor_matrix{});
  try {
    const Solver solver(description_of(kTables), kTables.plan);
    auto memory = std::make_unique<Memory>();
    memory->solution = solver.solve(arrays_of(inputs), options_of(options), start_of(options, inputs));
    for (auto output = outputs.begin(); const Dense& variable : memory->solution.variables)
      *output++ = {variable.data(), variable.rows(), variable.cols(), 1, nullptr, nullptr};
    return report_of(std::move(memory));
  } catch (const Cancelled&) {
    return failure(SARTOR_CANCELLED, "the solve was cancelled");
  } catch (const InputError& error) {
    return failure(SARTOR_BAD_INPUT, error.what());
  } catch (const MemoryError& error) {
    return failure(SARTOR_OUT_OF_MEMORY, error.what());
  } catch (const std::bad_alloc&) {
    return failure(SARTOR_OUT_OF_MEMORY, "there is not enough memory");
  } catch (const std::exception& error) {
    return failure(SARTOR_FAILED, error.what());
  } catch (...) {
    return failure(SARTOR_FAILED, "a callback threw an exception");
  }
}

void release(sartor_report& report) noexcept {
  delete static_cast<Memory*>(std::exchange(report.memory, nullptr));
  report.message = report.method = "";
}

}  // namespace sartor::standalone
