#include "sartor/solver/partitioned_model.h"

namespace sartor {

std::string PartitionedModel::GivenSubstitution::describe() const {
  return text(substitution_.origin.size() > 0 ? "\nvariables or targets with a large offset are translated" : "",
              substitution_.entries.empty() ? "" : "\ncolumns with a large mean are centred against an intercept");
}

PartitionedModel::PartitionedModel(const Description& description, const Binding& rest, Substitution substitution,
                                   RowLosses losses)
    : description_(description),
      rest_(rest),
      reduction_(std::move(substitution)),
      losses_(std::move(losses)),
      substituted_rest_(reduction_.apply(rest.model())),
      model_(substituted_rest_) {
  if (losses_.costs.any()) {
    model_.penalty =
        Term(std::make_shared<PiecewiseFunction>(model_.penalties()), {}, model_.get_costs() + losses_.costs);
    model_.penalty.offset = model_.rows();
  }
  model_.constant += losses_.constant;
  losses_.attach(model_);
}

// The user's objective takes the original variables, whose rounding changes it as much as it changes the model's rest.
double PartitionedModel::evaluate_exact_objective(const Vector& u) const {
  const Vector x = reduction_.invert_variables(u);
  const double value = rest_.exact_objective(x) + losses_.evaluate(u) + losses_.costs.dot(u) + losses_.constant;
  if (x == u) return value;
  const double rounding_change = rest_.model().evaluate_objective(x) - substituted_rest_.evaluate_objective(u);
  return std::isfinite(rounding_change) ? value - rounding_change : value;
}

SolveSummary PartitionedModel::solve(Pipeline& pipeline, const Options& options, Start start, Runtime& runtime) const {
  ExactObjective exact_objective;
  if (description_.exact_objective != kNone)
    exact_objective.evaluate = [this](View u) { return evaluate_exact_objective(u); };
  if (start.x.size() == model_.columns()) reduction_.map_start(model_, start.x, start.y);
  return solve_bound_model(pipeline, rest_, model_, exact_objective, options, start, runtime);
}

std::optional<Solution> PartitionedModel::postsolve(SolveSummary summary) const {
  // The reduction compares the two models row by row, and the losses may have added rows.
  StandardForm original = rest_.model();
  original.b.conservativeResizeLike(Vector::Zero(model_.rows()));
  if (!reduction_.invert(original, model_, 0, summary)) return std::nullopt;
  return postsolve_solution(rest_, std::move(summary));
}

}  // namespace sartor
