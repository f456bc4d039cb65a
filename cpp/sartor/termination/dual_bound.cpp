#include "sartor/termination/dual_bound.h"

#include <ranges>

#include "sartor/functions/epigraph.h"
#include "sartor/linalg/runtime.h"
#include "sartor/operators/kkt.h"
#include "sartor/problem/loss_oracle.h"
#include "sartor/termination/residual_evaluator.h"
#include "sartor/termination/tolerances.h"

namespace sartor {
namespace {

// Without a projection, the terms of at most this many dual residuals are measured, since more take a whole pass.
constexpr Index kMaxMeasuredColumns = 16;
constexpr int kMaxProjectionSteps = 8;
constexpr int kStepsPerFactorization = 3;
// A projection may cost this many nanoseconds plus this many passes over the data, which few solves undercut.
constexpr double kProjectionBaseCost = 1e7;
constexpr double kProjectionPassCount = 2000;
// Relative to the diagonal. They keep the normal equations definite, and iterative refinement removes their effect.
constexpr double kProjectionRegularization = 1e-12;
constexpr double kCoupledRegularization = 1e-8;
// The Hessian of a coupled term is formed by one product for each free variable, up to this count.
constexpr Index kMaxCoupledColumns = 300;
// A multiplier that a step shrinks by this factor tends to zero, and only an exact zero removes its residual.
constexpr double kVanishingFactor = 1e-6;

// The indices at which two vectors differ. Most chunks have none, and are skipped by vectorised code.
Indices find_differences(const Vector& first, const Vector& second) {
  constexpr Index kChunkSize = 32;
  Indices indices;
  for (Index begin = 0; begin < first.size(); begin += kChunkSize) {
    const Index end = std::min(begin + kChunkSize, first.size());
    Index count = 0;
    for (Index j = begin; j < end; ++j) count += first[j] != second[j];
    for (Index j = begin; count > 0 && j < end; ++j) {
      if (first[j] != second[j]) indices.push_back(static_cast<int>(j));
    }
  }
  return indices;
}

// The multipliers of a smooth function of whole rows, such as log-sum-exp, cannot move independently. They follow a
// Newton step in the free variables, which keeps them among the function's gradients.
void project_coupled_multipliers(const StandardForm& model, const Indices& free, Iterate& point) {
  const auto is_coupled = [](const Term& term) { return !term.function().elementwise() && term.function().smooth(); };
  if (free.empty() || length(free) > kMaxCoupledColumns || point.oracle) return;
  if (std::ranges::none_of(model.terms, is_coupled)) return;
  Vector prox(model.rows());
  Vector slopes(model.rows());
  Vector curvatures = Vector::Zero(model.rows());
  Coupling coupling;
  for (const Term& term : model.terms | std::views::filter(is_coupled)) {
    term.envelope(part(point.z, term), Vector::Zero(term.size()),
                  {part(prox, term), part(slopes, term), part(curvatures, term), coupling});
  }
  const Operator a = model.a.on_columns(free);
  const auto compute_multiplier_step = [&](const Vector& free_step) {
    Vector dx = Vector::Zero(model.columns());
    scatter(free_step, free, dx);
    const Vector dz = a.times(dx);
    Vector dy = curvatures.cwiseProduct(dz);
    coupling.add_product(dz, dy);
    return dy;
  };
  Dense hessian(length(free), length(free));
  for (Index k = 0; k < length(free); ++k) {
    checkpoint();
    hessian.col(k) = gather(a.transposed_times(compute_multiplier_step(Vector::Unit(length(free), k))), free);
  }
  hessian.diagonal() *= 1 + kCoupledRegularization;
  factor_signed(hessian);
  Vector y = point.y;
  for (int refinement = 0; refinement < 2; ++refinement) {
    Vector step = -gather(a.transposed_times(y) + point.qx, free);
    for (Index k = 0; k < step.size(); ++k)
      step[k] -= model.penalty.tilt(free[k]) + model.penalties()[free[k]].pieces[0].slope;
    solve_signed(hessian, 0, step);
    y += compute_multiplier_step(step);
  }
  if (!finite(y) || largest(y - point.y) > largest(point.y)) return;
  point.y = y;
  point.aty = model.a.transposed_times(y);
}

// The least change of y, weighted by its margins, and of x0, weighted by Q, that cancels a residual on some columns.
class DualProjector {
 public:
  DualProjector(const StandardForm& model, double scale)
      : model_(model), scale_(scale), q_diagonal_(model.q.diagonal()) {}

  // Returns false if the factorisation is too expensive.
  bool factorize(const Iterate& point, const Indices& columns) {
    const Vector margins = compute_multiplier_margins(model_, point.y);
    const double row_count = (margins.array() > 0).count() + (point.oracle ? point.oracle->numbers[kBending] : 0);
    weight_ = std::max(row_count, 1.0) / scale_;
    columns_ = columns;
    const Vector weights = weight_ * margins.cwiseAbs2();
    if (point.oracle) {
      solver_ = {};
      q_with_oracle_ = model_.q;
      const Matrix gram(Dense(weight_ * model_.oracle->room_gram(*point.oracle, columns)));
      q_with_oracle_.blocks.push_back({gram, Placement(columns), Placement(columns)});
    }
    const Operator& q = point.oracle ? q_with_oracle_ : model_.q;
    const double budget = kProjectionBaseCost + kProjectionPassCount * (model_.a.cost() + q.cost());
    if (solver_.plan(model_.a, q, columns, weights, model_.rows()) > budget) return false;
    const Vector diagonal = model_.a.on_columns(columns).transposed_times(weights, Entries::squared) +
                            (point.oracle ? q.diagonal() : q_diagonal_);
    solver_.factor((diagonal.array() > 0).select(kProjectionRegularization * diagonal, 1));
    return true;
  }

  // Returns false for a step as long as the iterate, which would enlarge the terms that rounding is measured against.
  bool apply_step(const Vector& residual, Iterate& point) const {
    Vector dx = Vector::Zero(model_.columns());
    Vector dy = Vector::Zero(model_.rows());
    scatter(-gather(residual, columns_), columns_, dx);
    solver_.solve(dx, dy);
    if (!finite(dx) || !finite(dy) || largest(dy) > 2 * largest(point.y)) return false;
    if (q_diagonal_.dot(dx.cwiseAbs2()) > q_diagonal_.dot(point.x.cwiseAbs2()) + scale_) return false;
    apply_multiplier_step(model_, point.y, dy);
    point.aty = model_.a.transposed_times(point.y);
    if (point.oracle) {
      point.oracle = model_.oracle->repaired(*point.oracle, weight_ * dx);
      point.aty += point.oracle->aty;
    }
    if (!model_.q.empty()) {
      point.x += dx;
      point.qx = model_.q_times(point.x);
    }
    return true;
  }

  const Indices& get_columns() const { return columns_; }

 private:
  const StandardForm& model_;
  const double scale_;
  const Vector q_diagonal_;
  KktSolver solver_;
  Indices columns_;
  Operator q_with_oracle_;
  double weight_ = 1;
};

}  // namespace

// If the only term is a norm, its multipliers move within their box, and scaling then returns them to its ball.
Vector compute_multiplier_margins(const StandardForm& model, const Vector& y) {
  Vector margins = Vector::Zero(y.size());
  const bool is_only_term = model.terms.size() == 1 && model.q.empty() && !model.oracle;
  for (const Term& term : model.terms) {
    const bool is_coupled = !term.function().elementwise();
    if (is_coupled && !is_only_term) continue;
    Vector lower(term.size());
    Vector upper(term.size());
    term.slopes(lower, upper);
    if (is_coupled && !(finite(upper) && lower == -upper)) continue;
    const auto multipliers = part(y, term);
    part(margins, term) =
        (multipliers - lower).cwiseMin(upper - multipliers).cwiseMin(largest(multipliers)).cwiseMax(0);
  }
  return margins;
}

void apply_multiplier_step(const StandardForm& model, Vector& y, const Vector& step) {
  y = ((y + step).array().abs() > kVanishingFactor * y.array().abs()).select(y + step, 0);
  for (const Term& term : model.terms) {
    if (!term.function().elementwise()) continue;
    Vector lower(term.size());
    Vector upper(term.size());
    term.slopes(lower, upper);
    part(y, term) = part(y, term).cwiseMax(lower).cwiseMin(upper);
  }
}

DualBound::DualBound(const StandardForm& model)
    : model_(model),
      residual_tolerance_(get_summation_error(model.rows() + (model.q.empty() ? 0 : model.columns()) +
                                              (model.oracle ? model.oracle->surveyed(kRows) : 0))),
      projected_tolerance_(
          std::max(residual_tolerance_, std::ranges::any_of(model.terms, epigraph_of) ? kDataError : 0)),
      lower_(model.columns()),
      upper_(model.columns()),
      needs_projection_(model.columns()),
      has_singleton_row_(model.columns(), false) {
  model.penalty.slopes(lower_, upper_);
  const bool is_zero_feasible = lower_.size() == 0 || (lower_.maxCoeff() <= 0 && upper_.minCoeff() >= 0);
  is_zero_feasible_ = is_zero_feasible;
  const double* __restrict lower = lower_.data();
  const double* __restrict upper = upper_.data();
  char* __restrict needs_projection = needs_projection_.data();
  for (Index j = 0, count = model.columns(); j < count; ++j) {
    const bool is_bounded = (lower[j] > -kInfinity) | (upper[j] < kInfinity);
    needs_projection[j] = is_bounded & (!is_zero_feasible | (lower[j] == 0) | (upper[j] == 0));
  }
  for (const StandardForm::Owner& owner : model.owners) has_singleton_row_[owner.column] = true;
}

// Here and below, s is -A'y - Q x, the argument of g*.
void DualBound::absorb_into_singleton_rows(Vector& y, Vector& s) const {
  if (model_.owners.empty()) return;
  for (const auto [row, column, factor] : model_.owners) {
    const double feasible = Interval{lower_[column], upper_[column]}.clamp(s[column]);
    y[row] += (s[column] - feasible) / factor;
    s[column] = feasible;
  }
  const Vector before = y;
  for (const Term& term : model_.terms) {
    if (const Epigraph* epigraph = epigraph_of(term)) epigraph->lift(part(y, term));
  }
  if (y != before) s -= model_.a.transposed_times(y - before);
}

// Removes the residuals that scaling cannot. The estimate remains proven if all of them are rounding errors.
void DualBound::remove_dual_residuals(const Iterate& point, const Vector& subgradient, Vector& s,
                                      Estimate& estimate) const {
  const bool has_subgradient = subgradient.size() > 0;
  const Vector target = has_subgradient ? subgradient : Vector(s.cwiseMax(lower_).cwiseMin(upper_));
  Indices columns = find_differences(s, target);
  if (!has_subgradient) std::erase_if(columns, [&](int j) { return !needs_projection_[j]; });
  if (columns.empty()) return;
  const Vector magnitudes = has_subgradient || length(columns) <= kMaxMeasuredColumns
                                ? compute_gradient_magnitudes(model_, point, columns)
                                : Vector::Zero(length(columns));
  for (Index k = 0; k < length(columns); ++k) {
    const int j = columns[k];
    const double feasible = Interval{lower_[j], upper_[j]}.clamp(s[j]);
    if (std::abs(s[j] - target[j]) <= (has_subgradient ? projected_tolerance_ : residual_tolerance_) * magnitudes[k]) {
      estimate.value -= std::abs((s[j] - target[j]) * point.x[j]);
      s[j] = target[j];
    } else if (needs_projection_[j] && feasible != s[j]) {
      estimate.is_proven = false;
      estimate.value -= (s[j] - feasible) * point.x[j];  // extrapolates g* with the slope x
      s[j] = feasible;
    }
  }
}

double DualBound::compute_scaling_factor(const Vector& y, const Vector& s) const {
  double factor = 1;
  const Vector feasible = s.cwiseMax(lower_).cwiseMin(upper_);
  for (const int j : find_differences(s, feasible)) factor = std::min(factor, feasible[j] / s[j]);
  for (const Term& term : model_.terms) {
    if (!term.function().elementwise()) factor = std::min(factor, term.shrinkages(part(y, term)).minCoeff());
  }
  return factor > 1 - 4 * kEpsilon ? 1 : factor;
}

// The rounding error is subtracted, because it is large where multipliers are large and cancel.
double DualBound::evaluate_dual(const Iterate& point, const Vector& y, const Vector& s, double factor) const {
  double value = model_.constant + model_.b.dot(y) - model_.penalty.conjugates(s).sum();
  if (!model_.q.empty()) value -= square(factor) * point.x.dot(point.qx) / 2;
  for (const Term& term : model_.terms) value -= term.conjugates(part(y, term)).sum();
  if (point.oracle) value += model_.oracle->dual(*point.oracle, factor);
  return value - kEpsilon * model_.b.cwiseAbs().dot(y.cwiseAbs());
}

DualBound::Estimate DualBound::compute_by_scaling(const Iterate& point, const Vector& subgradient) const {
  Vector y = point.y;
  Vector s = -point.aty - point.qx;
  Estimate estimate{0, true, 1};
  absorb_into_singleton_rows(y, s);
  remove_dual_residuals(point, subgradient, s, estimate);
  estimate.factor = compute_scaling_factor(y, s);
  // Scaling moves s towards zero, which restores feasibility only if zero is feasible.
  if (!is_zero_feasible_ && estimate.factor < 1 - residual_tolerance_) estimate.is_proven = false;
  if (estimate.factor < 1) y *= estimate.factor;
  s = (estimate.factor * s).cwiseMax(lower_).cwiseMin(upper_);
  estimate.value += evaluate_dual(point, y, s, estimate.factor);
  return std::isfinite(estimate.value) ? estimate : Estimate{-kInfinity, false, estimate.factor};
}

double DualBound::compute_from_zero_multipliers() const {
  if (!is_zero_feasible_) {
    // The cost of a variable can still be balanced by the multiplier of its singleton row.
    if (model_.owners.empty() || model_.oracle) return -kInfinity;
    const Vector zeros = Vector::Zero(model_.columns());
    const Estimate estimate = compute_by_scaling({zeros, Vector::Zero(model_.rows()), model_.b, zeros, zeros});
    return estimate.is_proven ? estimate.value : -kInfinity;
  }
  double value = model_.constant + (model_.oracle ? model_.oracle->surveyed(kFloor) : 0);
  model_.for_all_terms([&](const Term& term) { value -= term.conjugates(Vector::Zero(term.size())).sum(); });
  return std::isfinite(value) ? value : -kInfinity;
}

double DualBound::compute_by_projection(Iterate point, double scale, bool is_strict) const {
  const Vector x = point.x;
  const auto find_subgradient = [&] { return find_nearest_subgradient(model_, {x, {}, {}, point.aty, point.qx}); };
  const Indices free = where(x.size(), [&](Index j) { return lower_[j] == upper_[j] && !has_singleton_row_[j]; });
  project_coupled_multipliers(model_, free, point);

  DualProjector projector(model_, scale);
  std::vector<char> is_projected(x.size(), false);
  for (int step = 0; step < kMaxProjectionSteps; ++step) {
    const Vector residual = find_subgradient() + point.aty + point.qx;
    model_.penalties().for_runs(0, x.size(), [&](const Piecewise& g, Index begin, Index end) {
      for (Index j = begin; j < end; ++j) {
        if (has_singleton_row_[j] || !(needs_projection_[j] || is_strict)) continue;
        const bool is_linear = g.reach(x[j]).lower < x[j] && g.piece_at(x[j]).curvature == 0;
        is_projected[j] |= is_linear || (needs_projection_[j] && residual[j] != 0);
      }
    });
    const Indices columns = where(x.size(), [&](Index j) { return is_projected[j]; });
    if (columns.empty() || (point.oracle && length(columns) > kMaxGramColumns)) break;
    const Vector magnitudes = compute_gradient_magnitudes(model_, point, columns);
    if ((gather(residual, columns).array().abs() <= residual_tolerance_ * magnitudes.array()).all()) break;
    const bool is_stale = columns != projector.get_columns() || step % kStepsPerFactorization == 0 || point.oracle;
    if (is_stale && !projector.factorize(point, columns)) break;
    if (!projector.apply_step(residual, point)) break;
  }
  const Estimate estimate = compute_by_scaling(point, find_subgradient());
  return estimate.is_proven ? estimate.value : -kInfinity;
}

}  // namespace sartor
