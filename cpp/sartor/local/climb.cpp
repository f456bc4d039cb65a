#include "sartor/local/climb.h"

#include <cstdio>

#include "sartor/local/descent.h"
#include "sartor/local/sets.h"
#include "sartor/termination/newton_model.h"

namespace sartor {
namespace {

constexpr int kPatience = 30, kMostEscapes = 20;
// The Newton model is wrong, as it is at a kink, if its step gains nothing after this many halvings.
constexpr int kMaxStepHalvings = 30;
// The algorithms continue at most this often from a point that a Newton step has refuted.
constexpr int kMaxRefutations = 300;

}  // namespace

Climb::Climb(NonconvexProblem& model, decltype(&make_alternation) alternation, const Options& options,
             const Runtime& runtime, double sense)
    : at(model, options.seed),
      kkt(at),
      alternation_(alternation),
      options_(options),
      runtime_(runtime),
      sense_(sense) {}

bool Climb::start_at(Vector x, Vector multipliers, std::vector<char> frozen) {
  frozen.resize(x.size());
  at.x = std::move(x), at.frozen = frozen_ = std::move(frozen);
  at.lagrangian.multipliers = multipliers.size() ? std::move(multipliers) : Vector::Zero(at.model.rows());
  project(at.model, at.x);
  const bool is_inside = kkt.initialize_scales();
  first_value_ = at.value;
  return is_inside;
}

// Where a cardinality is used up, the zeros are no part of the first-order conditions.
void Climb::hold_zeros() {
  at.frozen = frozen_;
  for (const VariableBlock& block : at.model.blocks) {
    for (Index group = 0; block.count && group < block.count->sizes.size(); ++group) {
      Indices zeros = block.count->members(block.extent, group);
      const Index spare =
          static_cast<Index>(block.count->sizes[group]) - std::erase_if(zeros, [&](int j) { return at.x[j] != 0; });
      std::erase_if(zeros, [&](int j) { return frozen_[j]; });
      if (spare > 0) std::ranges::stable_sort(zeros, {}, [&](int j) { return -std::abs(at.face.slope[j]); });
      for (Index k = std::max<Index>(spare, 0); k < length(zeros); ++k) at.frozen[zeros[k]] = true;
    }
  }
  at.refresh();
}

KktResiduals Climb::judge(double tolerance) {
  if (at.model.has_counts() && at.frozen == frozen_) hold_zeros();
  return residuals_ = kkt.compute_residuals(tolerance);
}

// Stops at `wanted`, which may be below the tolerance, or when the method gives up.
Status Climb::follow(Stage& stage, const char* name, double tolerance, double wanted, Index& rounds_left) {
  const bool logs = options_.log && !is_quiet;
  if (method.find(name) == std::string::npos) method += text(method.empty() ? "" : ", then ", name);
  if (logs) options_.log(text(name, "\n iter  steps          value   residual  violation    seconds"));
  double least_error = kInfinity, marked_value = kInfinity;
  for (int fruitless = 0, polished = 0; fruitless < kPatience && polished < 6;) {
    if (iterations >= options_.max_iterations || rounds_left-- <= 0) break;
    checkpoint();
    if (name == kAlternation) at.frozen = frozen_;
    bool continues = stage.round(residuals_, wanted);
    iterations += !is_quiet;
    const double error = judge(wanted).worst(), value = at.lagrangian.objective();
    if (logs) {
      char line[96];
      std::snprintf(line, sizeof line, "%5ld %6ld %14.7e %10.2e %10.2e %10.4f", static_cast<long>(iterations),
                    static_cast<long>(at.steps), sense_ * value, error, residuals_.violation, runtime_.seconds());
      options_.log(line);
    }
    if (value < first_value_ - 1e30 * kkt.get_initial_variation() && residuals_.violation <= tolerance)
      return Status::unbounded;
    if (error <= wanted || !continues) break;
    const bool gains = error < 0.8 * least_error || std::abs(value - marked_value) > tolerance * kkt.get_scale();
    if (gains) least_error = std::min(least_error, error), marked_value = value;
    fruitless = gains ? 0 : fruitless + 1, polished += error <= tolerance;
  }
  if (residuals_.worst() <= tolerance) return Status::locally_optimal;
  return iterations >= options_.max_iterations ? Status::iteration_limit : Status::stalled;
}

// Where the value does not depend on one variable, another place for it may open a way down for the rest.
bool Climb::cross_plateau(double tolerance) {
  const Vector x = at.x, reach = at.reach();
  const double level = at.value, margin = tolerance * kkt.get_scale();
  for (Index k = 0; k < 2 * x.size(); ++k) {
    if (at.frozen[k / 2]) continue;
    at.x[k / 2] += (k % 2 ? 0.5 : -0.5) * reach[k / 2];
    at.x = at.model.convex.within_bounds(at.x);
    const bool is_level = at.x != x && std::abs(at.lagrangian.value(at.x) - level) <= 1e-2 * margin;
    if (is_level && at.refresh() && kkt.compute_stationarity() > 100 * tolerance) return true;
    at.x = x;
  }
  at.refresh();
  return false;
}

// Small residuals do not exclude a large decrease where variables have offsets or are correlated. Returns whether the
// Newton model predicts a decrease beyond the tolerance and the objective confirms it; the iterate has then moved.
bool Climb::follow_newton_step(double tolerance) {
  const double allowed = kkt.compute_allowed_decrease(tolerance);
  if (!std::isfinite(allowed)) return false;
  const Vector step = compute_newton_step(at);
  double predicted = -at.face.slope.dot(step) / 2;
  for (int halving = 0; halving < kMaxStepHalvings && predicted > allowed; ++halving) {
    const Vector next = (at.x + std::ldexp(1.0, -halving) * step).cwiseMax(at.face.lower).cwiseMin(at.face.upper);
    if (at.lagrangian.value(next) < at.value - allowed) {
      at.x = next;
      return at.refresh();
    }
    predicted *= halving == 0 ? 1 : 0.5;
  }
  at.lagrangian.value(at.x);
  return false;
}

Candidate Climb::run(double tolerance, Index most_rounds) {
  // On a small model more digits cost next to nothing, and they show a variable in odd units that is not yet done.
  const bool is_small = at.x.size() <= kFewVariables && at.lagrangian.cost() < 1e5 && !is_quiet;
  const double wanted = is_small ? std::max(1e-4 * tolerance, 1e-14) : tolerance;
  residuals_ = {};
  for (int escapes = 0, refutations = 0;;) {
    Status status = Status::stalled;
    if (alternation_ && !at.model.blocks.empty() && escapes == 0)
      status = follow(*alternation_(at, kkt), kAlternation, tolerance, wanted, most_rounds);
    if (status == Status::stalled) {
      status = follow(*make_multipliers(at, kkt), kTape, tolerance, wanted, most_rounds);
    }
    if (status != Status::locally_optimal) return candidate(status);
    if (!is_quiet && follow_newton_step(tolerance)) {
      judge(tolerance);
      if (++refutations < kMaxRefutations && !kkt.is_value_zero()) continue;
      if (!kkt.is_value_zero()) return candidate(Status::stalled);
      if (residuals_.worst() > tolerance) continue;
    }
    if (escapes++ == kMostEscapes) return candidate(status);
    const bool leaves = leave_saddle(at, tolerance * kkt.get_scale()) || (is_small && cross_plateau(tolerance));
    if (!leaves) return candidate(status);
    residuals_ = {};
  }
}

Candidate Climb::interrupted(Status status) {
  at.lagrangian.projecting = false, at.wanted = kAllVariables, at.frozen = frozen_;
  project(at.model, at.x);
  if (!at.refresh()) return {};
  judge(kInfinity);
  return candidate(status);
}

// The method of multipliers meets a set or a corner only to the tolerance. The prox and the projection are exact.
Candidate Climb::candidate(Status status) {
  Candidate found{status, at.x, at.lagrangian.slopes, at.gradient, 0, residuals_};
  for (const auto [row, column, factor] : at.model.convex.owners) {
    if (status == Status::locally_optimal)
      found.x[column] = (at.lagrangian.prox[row] - at.model.convex.b[row]) / factor;
  }
  project(at.model, found.x);
  if (at.lagrangian.value(found.x) == kInfinity) at.lagrangian.value(found.x = at.x);
  found.value = at.lagrangian.objective();
  return found;
}

}  // namespace sartor
