// The generator: which engines a description can use, and which of them suits the data. It reads structure only.
#pragma once

#include "sartor/engines/driver.h"
#include "sartor/generate/description.h"
#include "sartor/local/methods.h"

namespace sartor {

class BlockSolver;
class Inputs;
struct BlockSolverInputs;
struct PathRequest;
struct Plan;
struct Solution;
struct Start;

// The solver of a description that is not known to be convex, with its data bound.
class LocalSearch {
 public:
  virtual ~LocalSearch() = default;
  virtual Solution solve(const Options& options, const Start& start, Runtime& runtime) = 0;
  virtual std::string explain() = 0;
};

std::unique_ptr<LocalSearch> make_local_search(const Description& description, const Plan& plan, const Inputs& inputs);

// Null if the data is better read in place.
std::unique_ptr<BlockSolver> make_block_solver(const BlockSolverInputs& inputs);
// The solutions at the leading values of a path, as far as one compression of its squared losses serves them.
std::vector<Solution> make_compressed_path(const PathRequest& request);

// Each has a function make_NAME.
#define SARTOR_ENGINES(EACH)  \
  EACH(newton)                \
  EACH(interior_point)        \
  EACH(column_working_set)    \
  EACH(group_working_set)     \
  EACH(row_working_set)       \
  EACH(quadratic_working_set) \
  EACH(low_rank_newton)       \
  EACH(far_newton)            \
  EACH(block_solver)          \
  EACH(compressed_path)       \
  EACH(local_search)          \
  EACH(alternation)

// An engine that does not apply to the description is null, and an exported solver leaves it out.
struct Plan {
#define SARTOR_FIELD(name) decltype(&make_##name) name = nullptr;
  SARTOR_ENGINES(SARTOR_FIELD)
#undef SARTOR_FIELD

  std::vector<Method> methods() const;
  Method general() const;
};

// The entries of `available` that apply to the description.
Plan filter_algorithms(Plan available, const Description& description);
// The same for the rest of a row partition, with a quadratic in the place of the losses.
Plan filter_subproblem_algorithms(const Plan& available, Description rest);

// These three name every algorithm, so an export must not call them.
Plan list_all_algorithms();
Plan generate(const Description& description);
// What an exported solver can use for any data. It solves in memory or in tiles, and has no paths.
Plan list_export_algorithms(const Description& description);

struct Choice {
  std::vector<Method> methods;  // in the order to try them
  const char* reason = nullptr;
  Method general = {};  // for restarts and the test of feasibility
};

Choice choose(const Plan& plan, const StandardForm& model);

}  // namespace sartor
