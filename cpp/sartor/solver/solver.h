// A solver for one class of problems. It is immutable, so any number of threads may solve with it at once.
#pragma once

#include "sartor/solver/algorithm_selector.h"
#include "sartor/solver/data_input.h"

namespace sartor {

// The model's own variables and multipliers. A part whose size does not fit the next problem is ignored.
struct Start {
  Vector x, y;
  // For a model that is not convex: a value for each of the user's variables, or an empty matrix. These come first.
  std::vector<Dense> values = {};
};

// The value and the bound are in the user's sense: for a maximisation, the bound is above.
struct Solution {
  Status status = Status::infeasible;
  double value = kInfinity, residual = 0, seconds = 0;
  std::optional<double> bound;
  std::string method;
  Index iterations = 0;
  std::vector<Dense> variables;    // none if there is no point to give
  std::vector<Dense> multipliers;  // one entry for each term of the description
  Start start;
};

class Binding;
class FoldGrams;
class Pipeline;
class RemoteTransport;

// How a solve reaches its data, beyond borrowing the arrays.
struct DataOptions {
  // Empty, or an entry for each input. Where one is not null, the input's array has only a shape.
  std::vector<std::shared_ptr<const ArraySource>> sources = {};
  // The bytes that a solve may keep beside the data.
  std::optional<double> memory_budget = {};
  // Needed if a source is remote.
  std::shared_ptr<const RemoteTransport> transport = {};
  // Shared with other solves on the same matrix. May be null.
  std::shared_ptr<FoldGrams> fold_grams = {};
};

void check(const Options& options);
// Solves `model`, which has the variables of the binding. A part of `start` that does not fit it is ignored.
SolveSummary solve_bound_model(Pipeline& pipeline, const Binding& binding, const StandardForm& model,
                               const ExactObjective& exact_objective, const Options& options, const Start& start,
                               Runtime& runtime);
// Gives a summary in the user's terms.
Solution postsolve_solution(const Binding& binding, SolveSummary summary);

class Solver {
 public:
  // It uses those of the `available` algorithms that apply to the description and to its subproblems.
  Solver(Description description, Plan available);

  const Description& description() const { return description_; }
  const Plan& plan() const { return plan_; }

  Solution solve(std::span<const Array> arrays, const Options& options, const Start& start = {},
                 const DataOptions& data_options = {}) const;
  // Solves for each value of one input in turn, each from the last. The time limit is for the whole path.
  // That input must have no source.
  std::vector<Solution> path(std::span<const Array> arrays, Index which, std::span<const Array> values,
                             const Options& options, Start start = {}, const DataOptions& data_options = {}) const;
  // The sizes of the bound model, where its rows are, the method that solve() would try first, and why.
  std::string explain(std::span<const Array> arrays, const DataOptions& data_options = {},
                      std::function<bool()> cancelled = {}) const;

 private:
  std::unique_ptr<BlockSolver> plan_out_of_core(std::span<const Array> arrays, const DataOptions& data_options,
                                                Runtime& runtime) const;
  std::unique_ptr<BlockSolver> plan_tiles(std::span<const Array> arrays, Runtime& runtime) const;

  Solution solve_any(std::span<const Array> arrays, const Options& options, const Start& start,
                     const DataOptions& data_options, Runtime& runtime) const;
  Solution solve_in_memory(std::span<const Array> arrays, const Options& options, const Start& start,
                           FoldGrams* fold_grams, Runtime& runtime) const;
  Solution solve_binding(const Binding& binding, const Options& options, const Start& start, Runtime& runtime,
                         Pipeline& pipeline) const;

  Description description_;
  Plan available_;
  Plan plan_;
};

// The value of a description's objective, which must have no variables.
Dense evaluate(const Description& description, std::span<const Array> arrays);
// The same, on the threads of the current runtime.
Dense evaluate_in_runtime(const Description& description, std::span<const Array> arrays);

}  // namespace sartor
