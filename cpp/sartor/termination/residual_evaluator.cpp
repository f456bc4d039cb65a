#include "sartor/termination/residual_evaluator.h"

#include "sartor/functions/epigraph.h"
#include "sartor/problem/loss_oracle.h"
#include "sartor/termination/tolerances.h"

namespace sartor {
namespace {

// An entry that is zero at the optimum has no magnitude of its own. It is measured against this fraction of the typical
// entry of its connected component, in equilibrated coordinates.
constexpr double kVariableFloor = 1e-5;
constexpr double kConicVariableFloor = 1e-3;  // at the tip of a cone, algorithms converge only linearly
constexpr double kMultiplierFloor = 1e-2;
// Where a whole component tends to zero, this fraction of the data's level takes the place of its typical entry.
constexpr double kMinLevelFraction = 1e-3;

// A row's magnitude counts for at most this multiple of the row's offset. A translation of x inflates the magnitude of
// x[1] - x[0] >= 60, and must not excuse a violation that is a visible fraction of 60.
constexpr double kMaxMagnitudePerOffset = 1e3;
// That cap lowers a magnitude by at most this factor, which leaves the default tolerance above rounding.
constexpr double kMinMagnitudeFraction = 1e-6;

// The relative step of the finite difference that measures the sensitivity of a nested function to its argument.
constexpr double kSensitivityStep = 1e-3;

// The prox of an algorithm replaces the projection along the axes where it is nearer by this factor.
constexpr double kProxAdvantage = 10;

double compute_median(std::vector<double>& values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + (length(values) - 1) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

// For each component, the squared mean of the square roots, which a few large entries do not dominate.
Vector compute_typical_levels(const Vector& values, std::span<const int> components, Index component_count) {
  Vector sums = Vector::Zero(component_count);
  Vector counts = Vector::Zero(component_count);
  for (Index k = 0; k < values.size(); ++k) {
    sums[components[k]] += std::sqrt(values[k]);
    ++counts[components[k]];
  }
  return sums.cwiseQuotient(counts.cwiseMax(1)).cwiseAbs2();
}

// |f(z + step) - f(z)| for each group, or zero where that is not finite.
Vector compute_value_changes(const Term& term, View z, const Vector& step) {
  Vector moved = z + step;
  term.project(moved);
  const Vector changes = (term.values(moved) - term.values(z)).cwiseAbs();
  return (changes.array() < kInfinity).select(changes, 0);
}

// The row t of f(z) <= t also contains the terms of f(z).
void add_nested_magnitudes(const Epigraph& epigraph, View projected, Span magnitudes) {
  const Term& inner = epigraph.inner;
  const auto z = projected.head(inner.size());
  const Vector step = kSensitivityStep * magnitudes.head(inner.size());
  const Vector changes = compute_value_changes(inner, z, step).cwiseMax(compute_value_changes(inner, z, -step));
  const Vector values = inner.values(z).cwiseAbs();
  magnitudes.tail(epigraph.groups) += epigraph.totals(changes + (values.array() < kInfinity).select(values, 0));
}

}  // namespace

Vector compute_row_magnitudes(const StandardForm& model, const Vector& x) {
  return model.a.times(x.cwiseAbs(), Entries::absolute) + model.b.cwiseAbs();
}

Vector compute_gradient_magnitudes(const StandardForm& model, const Iterate& point, const Indices& columns) {
  Vector magnitudes = model.a.on_columns(columns).transposed_times(point.y.cwiseAbs(), Entries::absolute);
  const bool is_stored = !model.q.empty() && !model.q.blocks[0].matrix.is_lazy();
  magnitudes += is_stored ? model.q.transposed_times(point.x.cwiseAbs(), Entries::absolute) : point.qx.cwiseAbs();
  for (const int j : columns) magnitudes[j] += std::abs(model.penalty.tilt(j));
  Vector selected = gather(magnitudes, columns);
  if (point.oracle) selected += model.oracle->gradient_terms(*point.oracle, columns);
  return selected;
}

Vector find_nearest_subgradient(const StandardForm& model, const Iterate& point) {
  Vector nearest(model.columns());
  model.penalties().for_runs(0, nearest.size(), [&](const Piecewise& g, Index begin, Index end) {
    Interval subgradients{};
    for (Index j = begin; j < end; ++j) {
      if (j == begin || point.x[j] != point.x[j - 1]) subgradients = g.subgradients(point.x[j]);
      const double cost = model.penalty.tilt(j);
      const double target = -point.aty[j] - point.qx[j];
      const double clamped = subgradients.clamp(target - cost);
      nearest[j] = clamped == target - cost ? target : cost + clamped;
    }
  });
  return nearest;
}

void equalize_groups(const StandardForm& model, Vector& row_values) {
  for (const Term& term : model.terms) {
    const Function& function = term.function();
    const Epigraph* epigraph = epigraph_of(term);
    if (function.elementwise() || (epigraph && epigraph->inner.function().elementwise())) continue;
    const Index width = function.width - (epigraph ? 1 : 0);
    auto by_group = part(row_values, term).head(function.groups * width).reshaped(function.groups, width);
    by_group.colwise() = Vector(by_group.rowwise().maxCoeff());
  }
}

// Where a function is steep or infinite at the edge of its domain, as sqrt and log are, the projection along the axes
// is far longer than the shortest one. Both points are in the domain, so the scaling only chooses between them.
Vector ResidualEvaluator::project_onto_domains(const Iterate& point) const {
  Vector projected = point.z;
  for (const Term& term : model_.terms) {
    term.project(part(projected, term));
    if (point.prox.size() == 0 || table_of(term) || term.function().smooth()) continue;
    if (part(projected, term) == part(point.z, term) && finite(term.values(part(projected, term)))) continue;
    const Index group_count = term.function().groups;
    const auto compute_distances = [&](const Vector& to) {
      const Vector scaled = (part(to, term) - part(point.z, term)).cwiseQuotient(part(scaling_->size, term));
      return Vector(scaled.cwiseAbs().reshaped(group_count, term.function().width).rowwise().sum());
    };
    const Vector axis_distances = compute_distances(projected);
    const Vector prox_distances = compute_distances(point.prox);
    const Vector values = term.values(part(projected, term));
    for (Index i = 0; i < term.size(); ++i) {
      const Index group = i % group_count;
      if (axis_distances[group] <= kProxAdvantage * prox_distances[group] && std::isfinite(values[group])) continue;
      projected[term.offset + i] = point.prox[term.offset + i];
    }
  }
  return projected;
}

ObjectiveValue ResidualEvaluator::evaluate_objective(const Iterate& point, const Vector& projected) const {
  ObjectiveValue objective;
  const auto add_values = [&](const Vector& values) {
    objective.value += values.sum();
    objective.magnitude += values.lpNorm<1>();
  };
  add_values(model_.penalty.values(point.x));
  if (!model_.q.empty()) add_values(point.x.cwiseProduct(point.qx) / 2);
  for (const Term& term : model_.terms) add_values(term.values(part(projected, term)));
  if (model_.oracle) add_values(Vector::Constant(1, model_.oracle->value(point.x)));
  return objective;
}

// For each component, the median magnitude of its nonzero offsets and breakpoints in equilibrated coordinates. Limits
// that hold at zero may be arbitrarily far from the solution, so they can only lower it.
Vector ResidualEvaluator::compute_data_levels() const {
  const Vector& equilibration = scaling_->equilibration;
  Vector distances(equilibration.size());
  for (const Term& term : model_.terms) {
    const auto offsets = part(model_.b, term);
    part(distances, term) = (offsets.array() != 0).select(offsets.cwiseAbs(), term.distances(offsets));
  }
  part(distances, model_.penalty) = model_.penalty.distances(Vector::Zero(model_.columns()));
  std::vector<std::vector<double>> limits(scaling_->component_count);
  std::vector<std::vector<double>> others(scaling_->component_count);
  model_.for_all_terms([&](const Term& term) {
    const PiecewiseTable* table = table_of(term);
    for (Index k = 0, i = term.offset; k < term.size(); ++k, ++i) {
      if (!(distances[i] > 0)) continue;
      const double z = i < model_.rows() ? model_.b[i] : 0;
      const bool is_limit = table && (*table)[k].is_indicator() && (*table)[k].inside(z) == z;
      (is_limit ? limits : others)[scaling_->component[i]].push_back(distances[i] / equilibration[i]);
    }
  });
  Vector levels(scaling_->component_count);
  for (Index k = 0; k < levels.size(); ++k) {
    limits[k].insert(limits[k].end(), others[k].begin(), others[k].end());
    levels[k] = compute_median(limits[k]);
    if (!others[k].empty()) levels[k] = std::min(levels[k], compute_median(others[k]));
  }
  // Without offsets, every level is equivalent.
  return (levels.array() > 0).select(levels, 1);
}

Vector ResidualEvaluator::compute_variable_levels(const Vector& x) const {
  const auto equilibration = scaling_->equilibration.tail(x.size());
  const std::span components = std::span(scaling_->component).last(x.size());
  const Vector levels =
      compute_typical_levels(x.cwiseAbs().cwiseQuotient(equilibration), components, scaling_->component_count);
  if (data_levels_.size() == 0) data_levels_ = compute_data_levels();
  return levels.cwiseMax(kMinLevelFraction * data_levels_);
}

Vector ResidualEvaluator::compute_variable_scales(const Vector& x) const {
  const Vector levels = gather(compute_variable_levels(x), std::span(scaling_->component).last(x.size()));
  return scaling_->equilibration.tail(x.size()).cwiseProduct(levels);
}

double ResidualEvaluator::estimate_primal_residual(const Iterate& point, const Vector& projected) const {
  return largest((projected - point.z).cwiseQuotient(scaling_->size.head(model_.rows())));
}

double ResidualEvaluator::compute_primal_residual(const Iterate& point, const Vector& projected) const {
  if (projected == point.z) return 0;
  const bool has_cones =
      std::ranges::any_of(model_.terms, [](const Term& term) { return !table_of(term) && !term.function().smooth(); });
  const double floor = has_cones ? kConicVariableFloor : kVariableFloor;
  const Vector variable_floors = floor * compute_variable_scales(point.x);
  Vector magnitudes = compute_row_magnitudes(model_, point.x.cwiseAbs().cwiseMax(variable_floors));
  Vector row_floors;
  equalize_groups(model_, magnitudes);
  for (const Term& term : model_.terms) {
    if (const Epigraph* epigraph = epigraph_of(term))
      add_nested_magnitudes(*epigraph, part(projected, term), part(magnitudes, term));
    if (!table_of(term)) continue;
    for (Index i = term.offset; i < term.offset + term.size(); ++i) {
      const double offset = std::abs(model_.b[i]);
      const double cap = kMaxMagnitudePerOffset * offset;
      if (projected[i] == point.z[i] || cap >= magnitudes[i] || offset <= kDataError * magnitudes[i]) continue;
      if (row_floors.size() == 0) row_floors = model_.a.times(variable_floors, Entries::absolute);
      magnitudes[i] = std::max({cap, kMinMagnitudeFraction * magnitudes[i], row_floors[i]});
    }
  }
  Vector violations = (projected - point.z).cwiseAbs();
  if (model_.offset_magnitudes.size() > 0)
    violations = (violations - kDataError * model_.offset_magnitudes).cwiseMax(0);
  const double residual =
      (violations.array() == 0).select(0, violations.cwiseQuotient(magnitudes)).maxCoeff<Eigen::PropagateNaN>();
  return std::isnan(residual) ? kInfinity : residual;
}

// The typical magnitude of the multipliers in each row's component. In a component without costs, all of them can be
// zero at the optimum, and a multiplier is then measured by its effect on the objective.
Vector ResidualEvaluator::compute_multiplier_scales(const Iterate& point) const {
  const Index row_count = model_.rows();
  const auto equilibration = scaling_->equilibration.head(row_count);
  const std::span components = std::span(scaling_->component).first(row_count);
  Vector levels =
      compute_typical_levels(point.y.cwiseAbs().cwiseProduct(equilibration), components, scaling_->component_count);
  std::vector<char> has_cost(scaling_->component_count, false);
  for (Index j = 0; j < model_.columns(); ++j)
    has_cost[scaling_->component[row_count + j]] |= model_.penalty.tilt(j) != 0;
  const double variation_per_row = point.y.cwiseAbs().dot((point.z - model_.b).cwiseAbs()) / row_count;
  Vector variable_levels = compute_variable_levels(point.x);
  variable_levels = variable_levels.cwiseMax(data_levels_);
  for (Index k = 0; k < levels.size(); ++k) {
    if (!has_cost[k]) levels[k] = std::max(levels[k], variation_per_row / variable_levels[k]);
  }
  return gather(levels, components).cwiseQuotient(equilibration);
}

// The multiplier of a smooth term is its derivative, whose terms are the curvature times the row's magnitude. Any other
// multiplier is an unknown of the algorithm, and has an error relative to the typical one.
Vector ResidualEvaluator::compute_multiplier_magnitudes(const Iterate& point) const {
  Vector magnitudes = point.y.cwiseAbs();
  Vector floors;
  for (const Term& term : model_.terms) {
    if (term.function().smooth()) {
      Vector prox(term.size());
      Vector slopes(term.size());
      Vector curvatures(term.size());
      Coupling coupling;
      const auto z = part(point.z, term);
      const auto offsets = part(model_.b, term);
      term.envelope(z, Vector::Zero(term.size()), {prox, slopes, curvatures, coupling});
      part(magnitudes, term) +=
          kMultiplierFloor * curvatures.cwiseProduct((z - offsets).cwiseAbs() + offsets.cwiseAbs());
      continue;
    }
    if (floors.size() == 0) floors = kMultiplierFloor * compute_multiplier_scales(point);
    part(magnitudes, term) += part(floors, term);
  }
  equalize_groups(model_, magnitudes);
  return magnitudes;
}

double ResidualEvaluator::compute_dual_residual(const Iterate& point, const Vector& gradient, double resolution) const {
  // The sums are lower bounds on the magnitudes of their terms, and take no pass over the data.
  const Vector subgradients = gradient - point.aty - point.qx;
  const Vector sums = point.aty.cwiseAbs() + point.qx.cwiseAbs() + subgradients.cwiseAbs();
  Vector ratios = (gradient.array() == 0).select(0, gradient.cwiseAbs().cwiseQuotient(sums));
  if (!finite(ratios)) return kInfinity;
  const Indices columns = where(ratios.size(), [&](Index j) { return ratios[j] > resolution; });
  if (columns.empty()) return largest(ratios);

  const Iterate padded{point.x, compute_multiplier_magnitudes(point), {}, {}, point.qx, {}, point.oracle};
  const Vector magnitudes = compute_gradient_magnitudes(model_, padded, columns);
  // An interior-point iterate is near its breakpoints and not on them. Its algorithm has computed the scaling.
  const Vector scales = scaling_.if_known() ? compute_variable_scales(point.x) : Vector();
  for (Index k = 0; k < length(columns); ++k) {
    const int j = columns[k];
    const Piecewise& g = model_.penalties()[j];
    const Piece& piece = g.piece_at(point.x[j]);
    const double scale = std::max(std::abs(point.x[j]), scales.size() > 0 ? kConicVariableFloor * scales[j] : 0);
    const double penalty_terms = std::abs(subgradients[j]) + kMultiplierFloor * piece.curvature * scale;
    ratios[j] = std::abs(gradient[j]) / (magnitudes[k] + penalty_terms);
    if (scales.size() == 0) continue;
    const Interval interval = g.reach(point.x[j]);
    const double breakpoint = gradient[j] > 0 ? interval.lower : interval.upper;
    if (!std::isfinite(breakpoint)) continue;
    const double target = -point.aty[j] - point.qx[j] - model_.penalty.tilt(j);
    const double remainder = std::abs(target - g.subgradients(breakpoint).clamp(target));
    const double distance = std::abs(breakpoint - point.x[j]) / std::max(std::abs(point.x[j]), scales[j]);
    ratios[j] = std::min(ratios[j], std::max(remainder / (magnitudes[k] + penalty_terms), distance));
  }
  return largest(ratios);
}

double ResidualEvaluator::compute_complementarity(const Iterate& point, const Vector& projected) const {
  const OracleEvaluation* sums = point.oracle.get();
  double total = sums ? std::abs(sums->numbers[kValue] - sums->numbers[kDual] - sums->aty.dot(point.x)) : 0;
  for (const Term& term : model_.terms) {
    const auto y = part(point.y, term);
    const auto z = part(projected, term);
    total += std::abs(term.values(z).sum() + term.conjugates(y).sum() - y.dot(z));
  }
  return std::isnan(total) ? kInfinity : total;
}

double ResidualEvaluator::compute_median_loss(const Iterate& point, const Vector& projected) const {
  double total = 0;
  const auto add_values = [&](const Vector& values) {
    std::vector<double> losses;
    for (const double loss : values) {
      if (loss != 0) losses.push_back(std::abs(loss));
    }
    total += length(losses) * compute_median(losses);
  };
  for (const Term& term : model_.terms) add_values(term.values(part(projected, term)));
  add_values(model_.penalty.values(point.x));
  return model_.oracle ? total + model_.oracle->get_typical_loss() : total;
}

double ResidualEvaluator::compute_loss_rounding_error(const Iterate& point, const Vector& projected) const {
  const Vector errors = kEvaluationError * compute_row_magnitudes(model_, point.x);
  double total = point.y.cwiseAbs().dot(errors);
  for (const Term& term : model_.terms) {
    if (!table_of(term)) continue;
    const Vector increases = compute_value_changes(term, part(projected, term), part(errors, term));
    total += increases.cwiseMin(compute_value_changes(term, part(projected, term), -part(errors, term))).sum();
  }
  if (!model_.q.empty() && !model_.q.blocks[0].matrix.is_lazy())
    total += kEvaluationError * point.x.cwiseAbs().dot(model_.q.times(point.x.cwiseAbs(), Entries::absolute));
  return total;
}

// A term counts for no more than it varies over its natural distance, so that neither exp(100) nor an outlier sets the
// scale, and for no more than it does without its common offset.
double ResidualEvaluator::compute_cold_start_scale() const {
  const Vector x = model_.within_bounds();
  Vector z = model_.arguments(x);
  double scale = model_.penalty.values(x).lpNorm<1>() + std::abs(x.dot(model_.q_times(x))) / 2;
  for (const Term& term : model_.terms) {
    term.project(part(z, term));
    const double magnitude = term.values(part(z, term)).lpNorm<1>();
    const double natural = term.energies(clip_outliers(term.distances(part(z, term)))).sum();
    const double centered = term.values(part(z, term).array() - part(z, term).mean()).lpNorm<1>();
    scale += std::fmin(std::fmin(magnitude, natural),
                       table_of(term) && centered > square(kEvaluationError) * magnitude ? centered : magnitude);
  }
  return model_.oracle ? scale + model_.oracle->surveyed(kColdSize) : scale;
}

double ResidualEvaluator::compute_equilibrated_scale() const {
  if (data_levels_.size() == 0) data_levels_ = compute_data_levels();
  const Vector scales = scaling_->equilibration.cwiseProduct(gather(data_levels_, scaling_->component));
  double scale = model_.q.empty() ? 0 : model_.q.diagonal().dot(scales.tail(model_.columns()).cwiseAbs2());
  model_.for_all_terms([&](const Term& term) { scale += term.energies(part(scales, term)).sum(); });
  return std::isfinite(scale) ? scale : 0;
}

}  // namespace sartor
