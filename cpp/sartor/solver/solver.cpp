#include "sartor/solver/solver.h"

#include "sartor/linalg/heap_room.h"
#include "sartor/solver/path_interpolator.h"
#include "sartor/solver/pipeline.h"
#include "sartor/solver/row_routes.h"

namespace sartor {
namespace {

const DataOptions kBorrowedData;

Vector if_fits(const Vector& values, Index size) { return values.size() == size && finite(values) ? values : Vector(); }

Index longest_side(std::span<const Array> arrays) {
  Index longest = 0;
  for (const Array& array : arrays) longest = std::max({longest, array.rows(), array.columns()});
  return longest;
}

// All inputs in memory. Those that have a source are loaded whole.
class LoadedArrays {
 public:
  LoadedArrays(std::span<const Array> arrays, const DataOptions& data_options) : borrowed_(arrays) {
    for (Index k = 0; k < length(data_options.sources); ++k)
      owned_.push_back(DataInput{arrays[k], data_options.sources[k]}.load_all());
    loaded_ = list_arrays(owned_);
  }

  std::span<const Array> get() const { return owned_.empty() ? borrowed_ : loaded_; }

 private:
  const std::span<const Array> borrowed_;
  std::vector<OwnedArray> owned_;
  std::vector<Array> loaded_;
};

// The in-memory algorithms may still find a bound, or reach a status that block Newton could not.
bool needs_fallback(const Solution& tiled) {
  return !is_limit_reached(tiled.status) && !(tiled.status == Status::optimal && tiled.bound);
}

// A fallback that a limit has cut short must not replace a better point.
Solution combine_attempts(Solution tiled, Solution fallback, double sense, double tolerance) {
  const bool is_tiled_better =
      tiled.status != Status::stalled ||
      (tiled.residual <= std::max(tolerance, fallback.residual) && sense * tiled.value < sense * fallback.value);
  const Index iterations = tiled.iterations + fallback.iterations;
  const std::string method =
      tiled.method == fallback.method ? tiled.method : tiled.method + ", then " + fallback.method;
  if (tiled.status == Status::stalled) tiled.status = fallback.status;
  Solution solution = std::move(is_limit_reached(fallback.status) && is_tiled_better ? tiled : fallback);
  solution.iterations = iterations;
  solution.method = method;
  return solution;
}

}  // namespace

void check(const Options& options) {
  const auto require = [](bool holds, const char* name, double value, const char* rule) {
    if (!holds) throw InputError(text(name, " is ", value, ", but it must be ", rule));
  };
  require(options.tolerance > 0 && options.tolerance < 1, "tol", options.tolerance, "between 0 and 1");
  require(options.time_limit > 0, "time_limit", options.time_limit, "positive");
  require(options.max_iterations > 0, "max_iter", options.max_iterations, "positive");
  require(options.threads >= 0 && options.threads <= 1024, "threads", options.threads, "between 1 and 1024");
  require(options.starts >= 0, "starts", options.starts, "positive");
}

SolveSummary solve_bound_model(Pipeline& pipeline, const Binding& binding, const StandardForm& model,
                               const ExactObjective& exact_objective, const Options& options, const Start& start,
                               Runtime& runtime) {
  if (binding.is_plainly_infeasible()) return {Status::infeasible, {}, kInfinity, 0, {}, "bounds"};
  const Vector x = if_fits(start.x, model.columns());
  const Vector y = if_fits(start.y, model.rows());
  return pipeline.solve(model, exact_objective, x, y, options, runtime);
}

Solution postsolve_solution(const Binding& binding, SolveSummary summary) {
  const double sense = binding.get_sense();
  for (const Operator* map : {&binding.model().a, &binding.model().q}) {
    for (const Block& block : map->blocks) block.matrix.check_finite();
  }
  Solution solution;
  solution.status = summary.status;
  solution.value = sense * summary.value;
  solution.residual = summary.residual;
  solution.method = std::move(summary.method);
  solution.iterations = summary.iterations;
  if (summary.status == Status::infeasible) solution.multipliers = binding.map_certificate(summary.point);
  if (summary.status == Status::infeasible || summary.status == Status::unbounded) return solution;
  if (summary.bound) solution.bound = sense * *summary.bound;
  solution.variables = binding.outputs(summary.point.x);
  solution.multipliers = binding.multipliers(summary.point);
  solution.start = {std::move(summary.point.x), std::move(summary.point.y)};
  return solution;
}

Solver::Solver(Description description, Plan available)
    : description_(std::move(description)), available_(available), plan_(filter_algorithms(available, description_)) {}

std::unique_ptr<BlockSolver> Solver::plan_out_of_core(std::span<const Array> arrays, const DataOptions& data_options,
                                                      Runtime& runtime) const {
  if (!plan_.block_solver || (data_options.sources.empty() && !data_options.memory_budget)) return nullptr;
  return plan_.block_solver({description_, available_, arrays, data_options, runtime, false});
}

std::unique_ptr<BlockSolver> Solver::plan_tiles(std::span<const Array> arrays, Runtime& runtime) const {
  return plan_.block_solver ? plan_.block_solver({description_, available_, arrays, kBorrowedData, runtime, true})
                            : nullptr;
}

Solution Solver::solve(std::span<const Array> arrays, const Options& options, const Start& start,
                       const DataOptions& data_options) const {
  check(options);
  Runtime runtime(options.threads, options.time_limit, options.cancelled);
  Solution solution = solve_any(arrays, options, start, data_options, runtime);
  solution.seconds = runtime.seconds();
  return solution;
}

Solution Solver::solve_any(std::span<const Array> arrays, const Options& options, const Start& start,
                           const DataOptions& data_options, Runtime& runtime) const {
  if (const auto blocks = plan_out_of_core(arrays, data_options, runtime)) return blocks->solve(options, start);
  const LoadedArrays loaded(arrays, data_options);
  std::unique_ptr<BlockSolver> tiles = plan_tiles(loaded.get(), runtime);
  if (!tiles) return solve_in_memory(loaded.get(), options, start, data_options.fold_grams.get(), runtime);
  Solution tiled = tiles->solve(options, start);
  if (!needs_fallback(tiled)) return tiled;
  tiles.reset();
  Options remaining = options;
  remaining.max_iterations -= tiled.iterations;
  Solution fallback = solve_in_memory(loaded.get(), remaining, start, data_options.fold_grams.get(), runtime);
  return combine_attempts(std::move(tiled), std::move(fallback), description_.sense, options.tolerance);
}

Solution Solver::solve_in_memory(std::span<const Array> arrays, const Options& options, const Start& start,
                                 FoldGrams* fold_grams, Runtime& runtime) const {
  const HeapRoom room(longest_side(arrays));
  const Inputs inputs(description_, arrays);
  if (plan_.local_search) return plan_.local_search(description_, plan_, inputs)->solve(options, start, runtime);
  Pipeline pipeline(description_, plan_, false);
  pipeline.set_fold_grams(fold_grams);
  return solve_binding(Binding(description_, inputs), options, start, runtime, pipeline);
}

Solution Solver::solve_binding(const Binding& binding, const Options& options, const Start& start, Runtime& runtime,
                               Pipeline& pipeline) const {
  ExactObjective exact_objective;
  if (description_.exact_objective != kNone)
    exact_objective.evaluate = [&](View x) { return binding.exact_objective(x); };
  return postsolve_solution(
      binding, solve_bound_model(pipeline, binding, binding.model(), exact_objective, options, start, runtime));
}

std::vector<Solution> Solver::path(std::span<const Array> arrays, Index which, std::span<const Array> values,
                                   const Options& options, Start start, const DataOptions& data_options) const {
  check(options);
  Runtime runtime(options.threads, options.time_limit, options.cancelled);
  std::vector<Solution> solutions;
  const auto solve_remaining = [&](const auto& solve_at) {
    for (Index position = length(solutions); position < length(values); ++position) {
      const double start_time = solutions.empty() ? 0 : runtime.seconds();
      Solution solution = solve_at(position, solutions.empty() ? start : solutions.back().start);
      solution.seconds = runtime.seconds() - start_time;
      solutions.push_back(std::move(solution));
    }
    return std::move(solutions);
  };
  if (values.empty()) return solutions;
  std::vector<Array> first_arrays(arrays.begin(), arrays.end());
  first_arrays[which] = values[0];
  if (const auto blocks = plan_out_of_core(first_arrays, data_options, runtime)) {
    return solve_remaining([&](Index position, const Start& previous) {
      blocks->set_path_value(which, values[position], position);
      return blocks->solve(options, previous);
    });
  }

  const LoadedArrays loaded(first_arrays, data_options);
  if (plan_.compressed_path) {
    solutions = plan_.compressed_path(
        {description_, plan_, loaded.get(), which, values, options, start, data_options.fold_grams.get(), runtime});
    if (solutions.size() == values.size()) return solutions;
  }
  const HeapRoom room(longest_side(arrays));
  Inputs inputs(description_, loaded.get());
  if (plan_.local_search) {
    return solve_remaining([&](Index position, const Start& previous) {
      inputs.replace(which, values[position]);
      return plan_.local_search(description_, plan_, inputs)->solve(options, previous, runtime);
    });
  }
  PathBinder binder(description_, inputs, which, values.subspan(solutions.size()), Binding::Passes::all);
  std::optional<Pipeline> pipeline;
  return solve_remaining([&](Index position, const Start& previous) {
    if (!pipeline || !binder.shares_matrices()) pipeline.emplace(description_, plan_, binder.shares_matrices());
    return solve_binding(binder.bind(values[position]), options, previous, runtime, *pipeline);
  });
}

std::string Solver::explain(std::span<const Array> arrays, const DataOptions& data_options,
                            std::function<bool()> cancelled) const {
  Runtime runtime(0, kInfinity, std::move(cancelled));
  if (const auto blocks = plan_out_of_core(arrays, data_options, runtime)) return blocks->explain();
  const LoadedArrays loaded(arrays, data_options);
  if (const auto tiles = plan_tiles(loaded.get(), runtime))
    return tiles->explain() + "\nif that gives no proven optimum: the algorithms for data in memory";
  const Inputs inputs(description_, loaded.get());
  if (plan_.local_search) return plan_.local_search(description_, plan_, inputs)->explain();
  const Binding binding(description_, inputs);
  return Pipeline(description_, plan_, false).make_plan(binding.model(), runtime).describe();
}

Dense evaluate(const Description& description, std::span<const Array> arrays) {
  const Runtime runtime(0);
  return evaluate_in_runtime(description, arrays);
}

Dense evaluate_in_runtime(const Description& description, std::span<const Array> arrays) {
  const Inputs inputs(description, arrays);
  return Evaluator(description, inputs, {description.objective}).take_affine(description.objective).offsets();
}

}  // namespace sartor
