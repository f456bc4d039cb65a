#include "sartor/engines/domain_restoration.h"

#include "sartor/functions/epigraph.h"
#include "sartor/termination/residual_evaluator.h"
#include "sartor/termination/tolerances.h"

namespace sartor {
namespace {

constexpr int kMaxProjectionCount = 20;
// Each projection overshoots by this factor, so that finitely many reach the interior.
constexpr double kRelaxation = 2;

// For each row, +1 or -1 in the direction of its domain if the function is undefined at z, and otherwise 0.
Vector find_undefined_rows(const StandardForm& model, const Vector& z, Vector& distances) {
  Vector directions = Vector::Zero(z.size());
  distances.setZero(z.size());
  for (const Term& outer : model.terms) {
    const Term& term = epigraph_of(outer) ? epigraph_of(outer)->inner : outer;
    if (table_of(term) || !term.function().elementwise() || term.function().smooth()) continue;
    Vector lower(term.size());
    Vector upper(term.size());
    term.domain(lower, upper);
    const auto arguments = z.segment(outer.offset, term.size());
    const Vector projected = arguments.cwiseMax(lower).cwiseMin(upper);
    const Vector values = term.values(projected);
    for (Index k = 0; k < term.size(); ++k) {
      if (projected[k] == arguments[k] && std::isfinite(values[k])) continue;
      directions[outer.offset + k] = projected[k] == lower[k] ? 1 : -1;
      distances[outer.offset + k] = std::abs(projected[k] - arguments[k]);
    }
  }
  return directions;
}

}  // namespace

Vector restore_domains(const StandardForm& model, LazyScaling& scaling, const Iterate& point) {
  Vector distances;
  Vector directions = find_undefined_rows(model, point.z, distances);
  if (!directions.any()) return {};
  const Vector scales = ResidualEvaluator(model, scaling).compute_variable_scales(point.x);
  const Vector margins = kEvaluationError * compute_row_magnitudes(model, point.x.cwiseAbs().cwiseMax(scales));
  const Vector row_squares = model.a.times(scales.cwiseAbs2(), Entries::squared);
  Vector x = point.x;
  for (int projection = 0; projection < kMaxProjectionCount; ++projection) {
    const Vector changes = directions.cwiseProduct(kRelaxation * distances + margins);
    const Vector multipliers = (row_squares.array() > 0).select(changes.cwiseQuotient(row_squares), 0);
    x = model.within_bounds(x + scales.cwiseAbs2().cwiseProduct(model.a.transposed_times(multipliers)));
    directions = find_undefined_rows(model, model.arguments(x), distances);
    if (!directions.any()) return x;
  }
  return {};
}

}  // namespace sartor
