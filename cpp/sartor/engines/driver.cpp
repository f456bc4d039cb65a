#include "sartor/engines/driver.h"

#include <cstdio>

#include "sartor/engines/active_set_newton.h"
#include "sartor/engines/domain_restoration.h"
#include "sartor/engines/feasibility.h"
#include "sartor/functions/spectrum.h"
#include "sartor/termination/certificates.h"
#include "sartor/termination/convergence_info.h"

namespace sartor {
namespace {

using Effort = DualityGapChecker::Effort;

// Residuals prove less than a bound, so they must be this much below the tolerance while algorithms remain.
constexpr double kUncertifiedMargin = 0.1;

constexpr int kMinRestartCount = 4;
constexpr int kMaxRestartCount = 20;
constexpr int kMaxStalledRestarts = 7;
constexpr double kProgressFactor = 0.7;  // a restart or an iteration that lowers its error by less has stalled
constexpr double kMaxWarmError = 0.1;    // a point with a larger error is no better a start than the cold one
constexpr int kMaxStalledViolations = 5;

// An optimal point is refined to this fraction of the tolerance, within these limits, if that costs at most a fixed
// number of nanoseconds plus a fraction of the solve.
constexpr double kRefinedFraction = 1e-4;
constexpr double kMinRefinedError = 1e-13;
constexpr double kMaxRefinedError = 1e-10;
constexpr double kDualResidualWeight = 1e-2;  // the variables of a refined point have eight digits
constexpr double kRefinementBaseCost = 3e5;
constexpr double kRefinementCostFraction = 0.05;
constexpr int kMaxRefinementSteps = 3;
// Where the status depends on it, polishing may take this many nanoseconds plus passes over the data.
constexpr double kRecoveryBaseCost = 1e8;
constexpr double kRecoveryPassCount = 2000;
constexpr int kMaxRecoverySteps = 10;
// Polishing does not support cones. Up to this many coefficients, further iterations of the algorithm refine instead.
constexpr double kMaxCheapIterationSize = 1500;

bool has_cheap_iterations(const StandardForm& model) {
  double size = model.a.entries() + model.q.entries() + model.columns();
  for (const Term& term : model.terms)
    size += dynamic_cast<const Spectral*>(&term.function()) ? std::pow(term.size(), 1.5) : 0;
  return !model.oracle && size <= kMaxCheapIterationSize;
}

class Driver {
 public:
  Driver(const SolveRequest& request, const Options& options, Runtime& runtime)
      : request_(request),
        model_(request.model),
        options_(options),
        runtime_(runtime),
        refined_error_(std::clamp(kRefinedFraction * options.tolerance, kMinRefinedError, kMaxRefinedError)),
        scaling_(model_),
        checker_(model_, scaling_, options.tolerance, request.exact_objective) {
    // Where polishing confirms an optimum, its Newton step covers a move of any length.
    if (!supports_polishing(model_)) checker_.set_origin(request.origin);
  }

  SolveSummary run() {
    runtime_.start_limit();
    try {
      summary_.status = run_algorithms();
      if (summary_.status == Status::optimal) move_into_domains();
    } catch (const OutOfTime&) {
      summary_.status = best_.is_certified ? Status::optimal : Status::time_limit;
    }
    runtime_.lift_limit();
    return finish();
  }

 private:
  Status run_algorithms() {
    if (request_.checks_start) {
      point_ = {request_.x, request_.y, {}, {}, {}};
      point_.complete(model_);
      if (check_point().is_optimal && confirm_optimum(nullptr)) return Status::optimal;
    }
    for (const Method& method : request_.methods) {
      if (const std::optional<Status> status = run_algorithm(method, scaling_, {})) return *status;
      if (should_reformulate()) return Status::stalled;
    }
    double reference_error = kInfinity;
    for (int restart = 1, stalled_count = 0;; ++restart) {
      if (best_.error < kProgressFactor * reference_error) {
        if (recover()) return classify_optimum();
        reference_error = best_.error;
        stalled_count = 0;
      } else if (++stalled_count >= kMaxStalledRestarts && restart > kMinRestartCount) {
        return Status::stalled;
      }
      if (!request_.restarts || restart > kMaxRestartCount || should_reformulate()) return Status::stalled;
      if (const std::optional<Status> status = restart_algorithm(restart)) return *status;
    }
  }

  bool has_point() const { return summary_.point.z.size() == model_.rows() && summary_.point.x.size() > 0; }
  bool should_reformulate() const {
    return request_.should_reformulate && has_point() && request_.should_reformulate(summary_.point);
  }

  // The general algorithm with other settings, and then with the scaling of the point where it stalled.
  std::optional<Status> restart_algorithm(int restart) {
    if (restart <= 2) return run_algorithm(request_.general, scaling_, {Manner::brief, restart == 2});
    LazyScaling rescaled(model_, finite(point_.x) ? point_.x : Vector(), std::pow(1e-2, 1 + (restart - 3) / 2 % 3));
    const bool is_beyond_scale = best_.error < kMaxWarmError &&
                                 largest(summary_.point.x.cwiseQuotient(scaling_->size.tail(model_.columns()))) > 100;
    const Manner::Rounds rounds = restart % 3 == 1 ? Manner::brief : Manner::thorough;
    return run_algorithm(request_.general, rescaled,
                         {.rounds = rounds, .patient = true, .soft = is_beyond_scale || restart % 3 == 1});
  }

  // Returns no status if the algorithm stalls.
  std::optional<Status> run_algorithm(const Method& method, LazyScaling& scaling, Manner settings) {
    if (!summary_.method.ends_with(method.name))
      summary_.method += text(summary_.method.empty() ? "" : ", then ", method.name);
    if (options_.log) options_.log(text(method.name, "\n iter  steps          value        gap  violation    seconds"));
    const bool is_warm = best_.error < kMaxWarmError && !settings.uniform;
    const std::unique_ptr<Engine> algorithm =
        method.make({model_, scaling, is_warm ? summary_.point.x : request_.x, is_warm ? summary_.point.y : request_.y,
                     request_.workspace, settings});
    Goal goal{0, 0, options_.tolerance};
    for (bool continues = true; continues;) {
      if (summary_.iterations >= options_.max_iterations) return Status::iteration_limit;
      checkpoint();
      previous_x_ = point_.x;
      continues = algorithm->step(goal, point_);
      ++summary_.iterations;
      const ConvergenceInfo info = check_point();
      log_iteration(info, *algorithm);
      if ((info.is_optimal || is_gap_closed(info.residuals, options_.tolerance)) && is_infimum_unattained())
        return Status::unattained;
      if (info.is_optimal && confirm_optimum(continues ? algorithm.get() : nullptr)) return Status::optimal;
      if (const std::optional<Status> status = search_for_certificate(info, !continues)) return status;
      goal = {info.gap, info.target_gap, options_.tolerance, info.infeasibility};
    }
    return std::nullopt;
  }

  // Checks `point_`, and keeps it if it is the best so far.
  ConvergenceInfo check_point(Effort effort = Effort::kLazy, double margin = kUncertifiedMargin) {
    const double tolerance = options_.tolerance;
    const ConvergenceInfo info =
        summarize_convergence(checker_.compute_residuals(point_, effort), tolerance, margin * tolerance);
    if (is_better(info)) {
      best_ = info;
      summary_.point = point_;
    }
    return info;
  }

  bool is_better(const ConvergenceInfo& info) const {
    const double tolerance = options_.tolerance;
    const double decrease = best_.residuals.value - info.residuals.value;
    if (best_.is_optimal) {
      const bool is_refuted = !best_.is_certified && info.infeasibility <= tolerance && decrease > best_.target_gap;
      if (is_refuted) return true;
      if (!info.is_optimal) return false;
      if (info.is_certified != best_.is_certified) return info.is_certified;
      if (is_optimum_zero(info.residuals)) return info.gap <= best_.gap;
      return get_refinement_error(info) <= std::max(get_refinement_error(best_), refined_error_);
    }
    if (info.is_optimal || !has_point()) return true;
    if (std::max(info.infeasibility, best_.infeasibility) <= kUncertifiedMargin * tolerance)
      return decrease >= -info.residuals.rounding_error;
    const double target = std::max(std::min(best_.target_gap, info.target_gap), std::numeric_limits<double>::min());
    const auto get_error = [&](const ConvergenceInfo& each) {
      return std::max(std::min(each.error * each.target_gap, tolerance * each.gap) / target,
                      each.residuals.primal_residual);
    };
    return std::isfinite(info.residuals.value) && !(get_error(info) > get_error(best_));
  }

  static double get_refinement_error(const ConvergenceInfo& info) {
    const Residuals& residuals = info.residuals;
    const double gap = std::max(std::min(info.gap, residuals.gap_estimate), residuals.violation_cost);
    const double dual_residual = is_optimum_zero(residuals) ? 0 : kDualResidualWeight * residuals.dual_residual;
    // An outlier enlarges the value, and says nothing about the accuracy of the variables.
    const double scale = residuals.variation > 0 ? std::min(residuals.scale, residuals.variation) : residuals.scale;
    return std::max({gap == 0 ? 0 : gap / scale, residuals.primal_residual, dual_residual});
  }

  // Active-set Newton steps from the best point. Returns false if they are unsupported or cost more than `budget`.
  bool polish(double budget, bool is_recovery, bool uses_krylov) {
    if (!has_point() || !supports_polishing(model_) || estimate_min_polishing_cost(model_) > budget) return false;
    if (!finite(summary_.point.x) || !finite(summary_.point.y)) return false;
    const std::unique_ptr<Engine> algorithm =
        make_active_set_newton({model_, scaling_, summary_.point.x, summary_.point.y}, uses_krylov);
    if (algorithm->estimate_step_cost(model_) > budget) return false;
    const Iterate last_point = point_;
    bool continues = true;
    for (int step = 0; continues && step < (is_recovery ? kMaxRecoverySteps : kMaxRefinementSteps); ++step) {
      checkpoint();
      continues = algorithm->step({}, point_) && algorithm->estimate_step_cost(model_) <= budget;
      if (point_.x.size() == 0) break;
      checker_.allow_projection();
      const ConvergenceInfo info = check_point(is_recovery && !continues ? Effort::kFull : Effort::kLazy);
      if (options_.log && step == 0) options_.log("polishing");
      log_iteration(info, *algorithm);
      if (info.is_certified && get_refinement_error(info) <= refined_error_) break;
      if (is_recovery && info.is_certified && !is_optimum_zero(info.residuals)) break;
    }
    point_ = last_point;
    return true;
  }

  bool needs_confirmation() const {
    const Residuals& residuals = best_.residuals;
    if (!best_.is_certified) return true;
    return is_optimum_zero(residuals) && residuals.get_gap() > kRounding * best_.target_gap + residuals.rounding_error;
  }

  // Polishes a point that is not certified. Returns whether the best point is then optimal.
  bool recover() {
    const double budget = kRecoveryBaseCost + kRecoveryPassCount * (model_.a.cost() + model_.q.cost());
    for (const bool uses_krylov : {false, true}) {
      if (!polish(budget, true, uses_krylov) || !needs_confirmation()) break;
    }
    return best_.is_optimal;
  }

  // Small residuals or a small value do not exclude a better point if the model is ill-conditioned, so a Newton step
  // must fail to find one. Returns whether the best point remains optimal. `algorithm` is null if it has stalled.
  bool confirm_optimum(Engine* algorithm) {
    if (needs_confirmation() && supports_polishing(model_)) return recover();
    if (request_.refines && get_refinement_error(best_) > refined_error_) refine(algorithm);
    return best_.is_optimal;
  }

  // A relative gap of 1e-6 can leave a relative error of 1e-3 in the variables.
  void refine(Engine* algorithm) {
    const double solve_cost = algorithm ? algorithm->inner_steps * algorithm->estimate_step_cost(model_) : 0;
    polish(kRefinementBaseCost + kRefinementCostFraction * solve_cost, false, false);
    if (!algorithm || !(has_cheap_iterations(model_) || algorithm->has_reusable_factorization())) return;
    const double accuracy = refined_error_ / options_.tolerance;
    for (int step = 0; step < kMaxRefinementSteps && get_refinement_error(best_) > refined_error_; ++step) {
      if (summary_.iterations >= options_.max_iterations) return;
      const bool continues =
          algorithm->step({best_.gap, accuracy * best_.target_gap, refined_error_, best_.infeasibility}, point_);
      ++summary_.iterations;
      log_iteration(check_point(), *algorithm);
      if (!continues) return;
    }
  }

  void move_into_domains() {
    Iterate point = summary_.point;
    point.x = restore_domains(model_, scaling_, point);
    if (point.x.size() == 0) return;
    point.complete(model_);
    const double tolerance = options_.tolerance;
    const ConvergenceInfo info = summarize_convergence(checker_.compute_residuals(point), tolerance, tolerance);
    if (!info.is_optimal || info.is_certified != best_.is_certified) return;
    best_ = info;
    summary_.point = std::move(point);
  }

  const Feasibility& get_feasibility() {
    if (!feasibility_) feasibility_ = test_feasibility(model_, request_.general.make, options_.tolerance);
    return *feasibility_;
  }

  // A certificate is worth seeking once the violation has stopped falling, or if the value does not stop.
  std::optional<Status> search_for_certificate(const ConvergenceInfo& info, bool has_stalled) {
    const double violation = info.residuals.primal_residual;
    const bool is_stalled = violation > std::max(kProgressFactor * min_violation_, options_.tolerance);
    stalled_violation_count_ = is_stalled ? stalled_violation_count_ + 1 : 0;
    if (violation > 0) min_violation_ = std::min(min_violation_, violation);
    if (violation == 0) feasibility_ = {true, {}};
    if ((stalled_violation_count_ >= kMaxStalledViolations || has_stalled) && get_feasibility().certificate)
      return Status::infeasible;

    const double decrease = std::exchange(last_value_, info.residuals.value) - info.residuals.value;
    const bool is_diverging = 2 * decrease > std::exchange(last_decrease_, decrease) && decrease > info.target_gap;
    if (info.residuals.bound > -kInfinity || previous_x_.size() == 0 || !(is_diverging || has_stalled))
      return std::nullopt;
    if (classify_recession_direction(model_, scaling_, point_.x - previous_x_) != Recession::kUnbounded)
      return std::nullopt;
    if (get_feasibility().certificate) return Status::infeasible;
    return get_feasibility().is_feasible ? std::optional(Status::unbounded) : std::nullopt;
  }

  // Tries the best point itself, the last step, and the part of the point that only saturated rows depend on.
  bool is_infimum_unattained() {
    if (!has_asymptote(model_)) return false;
    const Iterate& point = summary_.point;
    const auto is_asymptotic = [&](const Vector& direction) {
      return classify_recession_direction(model_, scaling_, direction) == Recession::kUnattained;
    };
    return is_asymptotic(point.x) || (previous_x_.size() > 0 && is_asymptotic(point.x - previous_x_)) ||
           is_asymptotic(find_flat_direction(model_, scaling_, point));
  }

  Status classify_optimum() { return is_infimum_unattained() ? Status::unattained : Status::optimal; }

  SolveSummary finish() {
    if (summary_.status == Status::infeasible) summary_.point = *feasibility_->certificate;
    if (summary_.status == Status::infeasible || summary_.status == Status::unbounded) {
      summary_.value = summary_.status == Status::infeasible ? kInfinity : -kInfinity;
      return std::move(summary_);
    }
    if (!has_point() || !finite(summary_.point.x)) {
      summary_.point = {model_.within_bounds(request_.x), Vector::Zero(model_.rows()), {}, {}, {}};
      summary_.point.complete(model_);
      best_ = {checker_.compute_residuals(summary_.point, Effort::kPrimal)};
    } else if (summary_.status == Status::time_limit) {
      best_ = {checker_.compute_residuals(summary_.point, Effort::kPrimal)};
    } else if (!best_.is_optimal) {
      const Residuals residuals = checker_.compute_residuals(summary_.point, Effort::kFull);
      best_ = summarize_convergence(residuals, options_.tolerance, options_.tolerance);
      // A limit has cut short the confirmation that an uncertified point needs.
      if (summary_.status == Status::stalled ? best_.is_optimal : best_.is_certified)
        summary_.status = classify_optimum();
    }
    const Residuals& residuals = best_.residuals;
    summary_.value = residuals.value;
    summary_.residual = residuals.primal_residual;
    if (!best_.is_certified && std::isfinite(residuals.dual_residual) &&
        (best_.is_optimal || residuals.bound == -kInfinity))
      summary_.residual = std::max(summary_.residual, residuals.dual_residual);
    const double bound = std::max(residuals.bound, checker_.get_bound());
    if (bound > -kInfinity && (!best_.is_optimal || best_.is_certified)) summary_.bound = bound;
    return std::move(summary_);
  }

  void log_iteration(const ConvergenceInfo& info, const Engine& algorithm) const {
    if (!options_.log) return;
    char line[96];
    std::snprintf(line, sizeof line, "%5ld %6ld %14.7e %10.2e %10.2e %10.4f", static_cast<long>(summary_.iterations),
                  static_cast<long>(algorithm.inner_steps), request_.sense * info.residuals.value, info.gap,
                  info.residuals.primal_residual, runtime_.seconds());
    options_.log(line);
  }

  const SolveRequest& request_;
  const StandardForm& model_;
  const Options& options_;
  Runtime& runtime_;
  const double refined_error_;
  LazyScaling scaling_;
  DualityGapChecker checker_;

  SolveSummary summary_;  // its point is the best one
  ConvergenceInfo best_;
  Iterate point_;
  Vector previous_x_;
  std::optional<Feasibility> feasibility_;
  double min_violation_ = kInfinity;
  double last_value_ = kInfinity;
  double last_decrease_ = kInfinity;
  int stalled_violation_count_ = 0;
};

}  // namespace

SolveSummary run_driver(const SolveRequest& request, const Options& options, Runtime& runtime) {
  return Driver(request, options, runtime).run();
}

}  // namespace sartor
