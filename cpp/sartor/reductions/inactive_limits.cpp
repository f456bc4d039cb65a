#include "sartor/reductions/inactive_limits.h"

#include "sartor/problem/loss_oracle.h"

#include "sartor/problem/problem_scaling.h"

namespace sartor {
namespace {

// A limit is set aside if it is this many times further from the cold start than the data requires a solution to be.
// A wrong choice costs a second solve.
constexpr double kMinDistanceRatio = 1e6;
// By ratios alone, ordinary limits beside offsets that are rounding noise look the same as huge limits.
constexpr double kMinDistance = 1e7;

bool has_limits(const Term& term) {
  const PiecewiseTable* table = table_of(term);
  return table && std::ranges::any_of(table->kinds, [](const Piecewise& f) {
           return f.lower < f.upper() && (f.lower > -kInfinity || f.upper() < kInfinity);
         });
}

Piecewise relax_limits(Piecewise f, double z, double max_distance) {
  if (z - f.lower > max_distance) f.lower = -kInfinity;
  if (f.upper() - z > max_distance) f.pieces.back().end = kInfinity;
  return f;
}

}  // namespace

bool InactiveLimits::accepts(const StandardForm& model) {
  if (!has_limits(model.penalty) && std::ranges::none_of(model.terms, has_limits)) return false;
  const Vector x = model.within_bounds();
  cold_start_.resize(model.rows() + model.columns());
  cold_start_ << model.arguments(x), x;
  double required_distance = largest(x);
  double min_distance = kInfinity;
  double max_distance = 0;
  model.for_all_terms([&](const Term& term) {
    const auto z = part(cold_start_, term);
    if (!has_limits(term)) return;
    table_of(term)->for_runs(0, term.size(), [&](const Piecewise& f, Index begin, Index end) {
      for (Index i = begin; i < end; ++i) {
        for (const double distance : {z[i] - f.lower, f.upper() - z[i]}) {
          required_distance = std::max(required_distance, -distance);
          if (!(distance > 0 && distance < kInfinity)) continue;
          min_distance = std::min(min_distance, distance);
          max_distance = std::max(max_distance, distance);
        }
      }
    });
  });
  if (max_distance <= kMinDistance) return false;
  if (model.oracle) required_distance = std::max(required_distance, largest(model.oracle->sizes()));
  for (const Term& term : model.terms) {
    if (has_limits(term) || term.size() == 0) continue;
    required_distance = std::max(required_distance, clip_outliers(term.distances(part(cold_start_, term))).mean());
  }
  // Curvature also sets a distance: that of the unconstrained minimiser.
  if (required_distance == 0) {
    const Vector q_diagonal = model.q.diagonal();
    for (Index j = 0; j < model.columns(); ++j) {
      const Piece& piece = model.penalties()[j].piece_at(x[j]);
      const double curvature = q_diagonal[j] + piece.curvature;
      if (curvature > 0)
        required_distance =
            std::max(required_distance, std::abs(model.penalty.tilt(j) + piece.slope_at(x[j])) / curvature);
    }
  }
  max_distance_ =
      std::max(kMinDistance, kMinDistanceRatio * (required_distance > 0 ? required_distance : min_distance));
  return max_distance > max_distance_;
}

StandardForm InactiveLimits::apply(const StandardForm& model) {
  StandardForm relaxed = model;
  const auto relax_term = [&](Term& term) {
    if (!has_limits(term)) return;
    PiecewiseTable table;
    for (Index k = 0, i = term.offset; k < term.size(); ++k, ++i) {
      Piecewise f = relax_limits((*table_of(term))[k], cold_start_[i], max_distance_);
      const bool is_vacuous = f.is_indicator() && f.is_smooth() && f.pieces[0].value == 0;
      if (is_vacuous && i < model.rows() && term.tilt(k) == 0) relaxed.b[i] = 0;
      table.push(is_vacuous ? Piecewise{} : std::move(f));
    }
    term = term.with_function(std::make_shared<PiecewiseFunction>(std::move(table)));
  };
  for (Term& term : relaxed.terms) relax_term(term);
  relax_term(relaxed.penalty);
  return relaxed;
}

bool InactiveLimits::invert(const StandardForm& original, const StandardForm&, double, SolveSummary& summary) const {
  if (summary.status == Status::infeasible) return true;
  Iterate& point = summary.point;
  bool carries_over = summary.status == Status::optimal || is_limit_reached(summary.status);
  if (carries_over) {
    Vector values(cold_start_.size());
    point.z = original.arguments(point.x);
    values << point.z, point.x;
    original.for_all_terms([&](const Term& term) {
      for (Index k = 0, i = term.offset; has_limits(term) && k < term.size(); ++k, ++i) {
        const Piecewise& f = (*table_of(term))[k];
        const Piecewise relaxed = relax_limits(f, cold_start_[i], max_distance_);
        if (relaxed.lower != f.lower) carries_over &= values[i] >= f.lower;
        if (relaxed.upper() != f.upper()) carries_over &= values[i] <= f.upper();
      }
    });
  }
  if (!carries_over) point = {};
  return carries_over;
}

}  // namespace sartor
