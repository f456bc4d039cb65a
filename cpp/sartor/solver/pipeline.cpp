#include "sartor/solver/pipeline.h"

#include "sartor/solver/subsample_initializer.h"

namespace sartor {
namespace {

// The passes over the data that a solve takes without compression, from profiles of tall problems.
constexpr double kPathPassCount = 100;
constexpr double kWorkingSetPassCount = 9;
constexpr double kUnconstrainedPassCount = 16;
constexpr double kConstrainedPassCount = 40;

// A warm start is dropped if its objective exceeds that of a feasible cold start by this multiple of the latter.
constexpr double kMaxWarmStartExcess = 10;

// Each translation to an iterate gains at least three digits.
constexpr int kMaxRecenteringCount = 3;

bool is_worse_than_cold_start(const StandardForm& model, const Vector& x) {
  if (model.oracle) return false;
  const Vector cold_start = model.within_bounds();
  const Vector z = model.arguments(cold_start);
  Vector projected = z;
  for (const Term& term : model.terms) term.project(part(projected, term));
  if (projected != z) return false;
  const double cold_value = model.evaluate_objective(cold_start) - model.constant;
  const double warm_value = model.evaluate_objective(model.within_bounds(x)) - model.constant;
  return cold_value != 0 && !(warm_value - cold_value <= kMaxWarmStartExcess * std::abs(cold_value));
}

// The user's objective is evaluated in the original variables, with the rounding error of their magnitudes.
ExactObjective compose_objective(const ExactObjective& outer, const StandardForm& model, const Reduction& reduction) {
  if (!outer.evaluate || !reduction.changes_variables()) return outer;
  const auto evaluate = [outer, &reduction](View u) { return outer.evaluate(reduction.invert_variables(u)); };
  const auto estimate_error = [outer, &model, &reduction](View u, View y) {
    const Vector x = reduction.invert_variables(u);
    if (outer.estimate_error) return outer.estimate_error(x, y);
    if (y.size() != model.rows()) return 0.0;
    const double row_terms = y.cwiseAbs().dot(compute_row_magnitudes(model, x));
    return kEvaluationError * (row_terms + model.get_costs().cwiseAbs().dot(x.cwiseAbs()));
  };
  return {evaluate, estimate_error};
}

void append_history(const SolveSummary& earlier, SolveSummary& summary) {
  summary.iterations += earlier.iterations;
  if (summary.method.empty()) {
    summary.method = earlier.method;
  } else if (!earlier.method.empty() && earlier.method != summary.method) {
    summary.method = earlier.method + ", then " + summary.method;
  }
}

Options subtract_iterations(Options options, const SolveSummary& earlier) {
  options.max_iterations -= earlier.iterations;
  return options;
}

}  // namespace

// One run of a plan.
class Pipeline::Execution {
 public:
  Execution(Pipeline& pipeline, const SolvePlan& plan, bool may_recenter, bool restarts, Runtime& runtime)
      : pipeline_(pipeline), plan_(plan), may_recenter_(may_recenter), restarts_(restarts), runtime_(runtime) {}

  // Solves the model after `stage_count` stages.
  SolveSummary solve(Index stage_count, const ExactObjective& objective, Vector x, Vector y, const Options& options) {
    const StandardForm& model = plan_.get_model(stage_count);
    if (stage_count == length(plan_.stages))
      return run_algorithms(stage_count, plan_.choice, objective, std::move(x), std::move(y), false, options);
    const auto& [reduction, reduced] = plan_.stages[stage_count];
    Vector reduced_x = x;
    Vector reduced_y = y;
    reduction->map_start(reduced, reduced_x, reduced_y);
    Options reduced_options = options;
    reduced_options.tolerance *= reduction->get_tolerance_fraction();
    SolveSummary inner = solve(stage_count + 1, compose_objective(objective, model, *reduction), std::move(reduced_x),
                               std::move(reduced_y), reduced_options);
    if (reduction->invert(model, reduced, options.tolerance, inner)) return inner;
    const bool has_candidate = inner.point.x.size() > 0;
    SolveSummary summary =
        run_algorithms(stage_count, choose(pipeline_.algorithms_, model), objective, has_candidate ? inner.point.x : x,
                       has_candidate ? inner.point.y : y, has_candidate, subtract_iterations(options, inner));
    append_history(inner, summary);
    return summary;
  }

  // The translation that the last iterate calls for, in the centred variables. Empty if it calls for none.
  Vector take_origin() { return std::move(origin_); }

 private:
  SolveSummary run_algorithms(Index stage_count, const Choice& choice, const ExactObjective& objective, Vector x,
                              Vector y, bool checks_start, const Options& options) {
    const StandardForm& model = plan_.get_model(stage_count);
    const Plan& algorithms = pipeline_.algorithms_;
    if (x.size() > 0 && !checks_start && !pipeline_.has_solved_ && is_worse_than_cold_start(model, x)) x = {};
    if (x.size() == 0) {
      x = compute_subsample_start(pipeline_.description_, algorithms, model, options, runtime_);
      y = {};
    }
    SolveRequest request{model, choice.methods, choice.general, std::move(x), std::move(y), objective};
    request.workspace = get_workspace(stage_count);
    request.sense = pipeline_.description_.sense;
    if (pipeline_.recentering_) request.origin = pipeline_.recentering_->get_origin();
    request.checks_start = checks_start;
    request.restarts = restarts_;
    request.refines = !pipeline_.is_path_;
    origin_ = {};
    if (may_recenter_) {
      request.should_reformulate = [&](const Iterate& point) {
        origin_ = select_origin_at_iterate(model, point.x, 1);
        return origin_.size() > 0;
      };
    }
    SolveSummary summary = run_driver(request, options, runtime_);
    const bool is_exact = summary.bound && summary.residual <= kEvaluationError &&
                          std::abs(summary.value - *summary.bound) <= kDataError * std::abs(summary.value);
    if (may_recenter_ && summary.status == Status::optimal && !is_exact) {
      // The residual is relative to the variables, and would exceed the tolerance if they were centred by this factor.
      const double max_loss_variation = summary.residual > kDataError ? summary.residual / options.tolerance : 0;
      origin_ = select_origin_at_iterate(model, summary.point.x, max_loss_variation);
    }
    return summary;
  }

  std::any* get_workspace(Index stage_count) const {
    if (!pipeline_.is_path_) return nullptr;
    const void* stage = stage_count == 0 ? nullptr : plan_.stages[stage_count - 1].reduction;
    const Index factorization = pipeline_.compression_.get_factorization_count();
    const bool is_same_stage = std::exchange(pipeline_.workspace_stage_, stage) == stage;
    if (std::exchange(pipeline_.workspace_factorization_, factorization) != factorization || !is_same_stage)
      pipeline_.workspace_.reset();
    return &pipeline_.workspace_;
  }

  Pipeline& pipeline_;
  const SolvePlan& plan_;
  const bool may_recenter_;
  const bool restarts_;
  Runtime& runtime_;
  Vector origin_;
};

std::string SolvePlan::describe() const {
  std::string description = text("size: ", original.columns(), " variables, ", original.rows(), " rows, ",
                                 static_cast<Index>(original.a.entries() + original.q.entries()),
                                 " coefficients\nmethod: ", choice.methods[0].name, "\nbecause ", choice.reason);
  for (Index k = 1; k < length(choice.methods); ++k)
    description += text(k == 1 ? "\nif it slows: " : ", then ", choice.methods[k].name);
  for (const Stage& stage : stages) description += "\n" + stage.reduction->describe();
  return description;
}

Pipeline::Pipeline(const Description& description, const Plan& algorithms, bool is_path)
    : description_(description),
      algorithms_(algorithms),
      is_path_(is_path),
      compression_([&algorithms, is_path](const StandardForm& model) {
        if (is_path) return kPathPassCount;
        if (choose(algorithms, model).methods[0].make == algorithms.column_working_set) return kWorkingSetPassCount;
        return model.terms.size() == 1 ? kUnconstrainedPassCount : kConstrainedPassCount;
      }) {}

SolvePlan Pipeline::make_plan(const StandardForm& model, Runtime& runtime, Vector origin) {
  SolvePlan plan{model};
  const auto add_stage = [&](Reduction& reduction) {
    const StandardForm& current = plan.get_reduced_model();
    if (reduction.accepts(current)) plan.stages.push_back({&reduction, reduction.apply(current)});
  };
  if (!model.oracle) add_stage(translation_);
  if (!model.oracle) add_stage(centering_);
  if (origin.size() > 0) {
    if (recentering_) origin += recentering_->get_origin();
    recentering_.emplace(std::move(origin));
  }
  if (recentering_) add_stage(*recentering_);
  add_stage(inactive_limits_);
  runtime.start_limit();
  try {
    add_stage(compression_);
  } catch (const OutOfTime&) {
    // The driver returns its start at once.
  }
  runtime.lift_limit();
  plan.choice = choose(algorithms_, plan.get_reduced_model());
  return plan;
}

SolveSummary Pipeline::solve(const StandardForm& model, const ExactObjective& exact_objective, const Vector& x,
                             const Vector& y, const Options& options, Runtime& runtime) {
  SolveSummary history;
  int recentering_count = 0;
  const auto run = [&](const Vector& start_x, const Vector& start_y, bool restarts, Vector& origin) {
    const SolvePlan plan = make_plan(model, runtime, std::move(origin));
    Execution execution(*this, plan, recentering_count < kMaxRecenteringCount && !model.oracle, restarts, runtime);
    SolveSummary summary = execution.solve(0, exact_objective, start_x, start_y, subtract_iterations(options, history));
    append_history(history, summary);
    history.iterations = summary.iterations;
    history.method = summary.method;
    origin = execution.take_origin();
    return summary;
  };
  Vector origin;
  const bool is_warm = x.size() > 0;
  SolveSummary summary = run(x, y, !is_warm, origin);
  const bool has_failed = summary.status == Status::stalled || summary.status == Status::unattained;
  if (is_warm && has_failed && origin.size() == 0) summary = run({}, {}, true, origin);
  while (origin.size() > 0 && !is_limit_reached(summary.status)) {
    ++recentering_count;
    summary = run({}, {}, true, origin);
  }
  has_solved_ = is_path_;
  return summary;
}

}  // namespace sartor
