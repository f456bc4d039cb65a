// The one route from a bound convex model to its solution: reductions, the choice of algorithms, the driver, and
// postsolve. Solves, paths, explain() and exports all take it.
#pragma once

#include <deque>

#include "sartor/reductions/column_centering.h"
#include "sartor/reductions/inactive_limits.h"
#include "sartor/reductions/least_squares_compression.h"
#include "sartor/reductions/variable_translation.h"
#include "sartor/solver/algorithm_selector.h"

namespace sartor {

struct SolvePlan {
  struct Stage {
    Reduction* reduction;
    StandardForm model;  // after the reduction
  };

  const StandardForm& original;
  std::deque<Stage> stages = {};
  Choice choice = {};  // for the last model

  const StandardForm& get_model(Index stage_count) const {
    return stage_count == 0 ? original : stages[stage_count - 1].model;
  }
  const StandardForm& get_reduced_model() const { return get_model(length(stages)); }
  std::string describe() const;
};

class Pipeline {
 public:
  // With `is_path`, all models that it is given must have the same A, Q and b, and the work on those is reused.
  Pipeline(const Description& description, const Plan& algorithms, bool is_path);

  void set_fold_grams(FoldGrams* fold_grams) { compression_.set_fold_grams(fold_grams); }

  // `origin` is a further translation of the centred variables, or empty.
  SolvePlan make_plan(const StandardForm& model, Runtime& runtime, Vector origin = {});
  // x and y are a warm start, and may be empty.
  SolveSummary solve(const StandardForm& model, const ExactObjective& exact_objective, const Vector& x, const Vector& y,
                     const Options& options, Runtime& runtime);

 private:
  class Execution;

  const Description& description_;
  const Plan& algorithms_;
  const bool is_path_;
  VariableTranslation translation_;
  ColumnCentering centering_;
  std::optional<VariableTranslation> recentering_;
  InactiveLimits inactive_limits_;
  LeastSquaresCompression compression_;
  std::any workspace_;
  const void* workspace_stage_ = nullptr;  // with the next member, identifies the A that the workspace belongs to
  Index workspace_factorization_ = 0;
  bool has_solved_ = false;
};

}  // namespace sartor
