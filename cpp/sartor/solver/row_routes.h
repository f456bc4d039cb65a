// What the solver passes to the routes that partition a model by rows. An export links them only if it can use them.
#pragma once

#include "sartor/solver/solver.h"

namespace sartor {

struct BlockSolverInputs {
  const Description& description;
  const Plan& available;
  std::span<const Array> arrays;
  const DataOptions& data_options;
  Runtime& runtime;
  // Whether to consider tiles of borrowed arrays, or else streamed and remote blocks.
  bool is_in_memory;
};

// Solves a model whose losses it reaches only through sums over blocks of rows. It borrows all of BlockSolverInputs.
class BlockSolver {
 public:
  virtual ~BlockSolver() = default;
  virtual Solution solve(const Options& options, const Start& start) = 0;
  // Moves to another value of a path. `position` is its index among the values.
  virtual void set_path_value(Index input_index, const Array& value, Index position) = 0;
  virtual std::string explain() = 0;
};

struct PathRequest {
  const Description& description;
  const Plan& algorithms;
  std::span<const Array> arrays;
  Index input_index;
  std::span<const Array> values;
  const Options& options;
  const Start& start;
  FoldGrams* fold_grams;  // may be null
  Runtime& runtime;
};

}  // namespace sartor
