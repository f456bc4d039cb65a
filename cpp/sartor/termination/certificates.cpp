#include "sartor/termination/certificates.h"

#include "sartor/functions/epigraph.h"
#include "sartor/operators/kkt.h"
#include "sartor/problem/loss_oracle.h"
#include "sartor/termination/residual_evaluator.h"
#include "sartor/termination/tolerances.h"

namespace sartor {
namespace {

// Membership of a cone is decided by a root finder or an eigensolver, whose error exceeds that of a sum.
constexpr double kConeError = kRounding;
// A direction of non-attainment is a null vector from normal equations, and leaves the value itself unaffected.
constexpr double kFlatDirectionError = 1e-10;
// A candidate direction is polished only if it holds to this error in equilibrated coordinates.
constexpr double kCandidateError = 1e-6;
// A row moves along an asymptote if its change is this many times its error.
constexpr double kSignificantChange = 1e3;
// A row is saturated if its multiplier is within this fraction of its weight from the limit of the slopes.
constexpr double kSaturationMargin = 1e-2;

constexpr int kMaxPolishingSteps = 10;
constexpr int kRefinementCount = 3;
constexpr double kRegularization = 1e-12;       // relative to the diagonal of the normal equations
constexpr double kFlatRegularization = 1e-10;   // the shift of the inverse iteration that finds a null vector
constexpr double kVanishingFactor = 1e-6;       // an entry that a projection shrinks by this factor becomes zero
constexpr double kBaseCost = 1e7;               // nanoseconds that a factorisation may always take
constexpr double kCertificatePassCount = 2000;  // and further passes over the data, if the status depends on it
constexpr double kFlatDirectionPassCount = 200;

bool is_curved(const Term& term) { return !table_of(term) && term.function().elementwise(); }

// Changes v by the least amount, relative to `magnitudes`, that makes a'v zero on `columns`.
bool project_onto_null_space(const Operator& a, const Indices& columns, const Vector& magnitudes, Vector& v) {
  const Operator no_quadratic{a.columns, a.columns, {}};
  const Vector weights = (magnitudes / largest(magnitudes)).cwiseAbs2();
  KktSolver solver;
  if (solver.plan(a, no_quadratic, columns, weights, a.rows) > kBaseCost + kCertificatePassCount * a.cost())
    return false;
  const Vector diagonal = a.transposed_times(weights, Entries::squared);
  solver.factor((diagonal.array() > 0).select(kRegularization * diagonal, 1));
  const Vector before = v;
  for (int refinement = 0; refinement < kRefinementCount; ++refinement) {
    Vector residual = Vector::Zero(a.columns);
    Vector step = Vector::Zero(a.rows);
    scatter(-gather(a.transposed_times(v), columns), columns, residual);
    solver.solve(residual, step);
    v += step;
  }
  v = (v.array().abs() > kVanishingFactor * before.array().abs()).select(v, 0);
  return finite(v);
}

// Moves y into the polar of the domains' recession cone, and returns the domains' support function there.
double trim_multipliers(const StandardForm& model, Vector& y) {
  double support = 0;
  for (const Term& term : model.terms) {
    if (const Epigraph* epigraph = epigraph_of(term)) epigraph->lift(part(y, term));
    support += term.support(part(y, term));
  }
  return support;
}

// The relative error that each row may have in a certificate.
Vector get_row_tolerances(const StandardForm& model, double term_count) {
  Vector tolerances(model.rows());
  for (const Term& term : model.terms)
    part(tolerances, term).fill(term.function().elementwise() ? get_summation_error(term_count) : kConeError);
  return tolerances;
}

// Zeroes the entries along which the penalty grows faster than linearly.
void trim_direction(const StandardForm& model, Vector& direction) {
  const Vector rates = model.penalty.recessions(direction, Vector::Zero(direction.size()));
  direction = (rates.array() < kInfinity).select(direction, 0);
}

// The rows of A, and after them those of Q, that must vanish along the direction and do not.
Indices find_violated_rows(const StandardForm& model, const Vector& direction, double error) {
  const Vector dz = model.a.times(direction);
  const Vector errors = model.a.times(error * direction.cwiseAbs(), Entries::absolute);
  Indices rows;
  for (const Term& term : model.terms) {
    const Term& function = epigraph_of(term) ? epigraph_of(term)->inner : term;
    if (!function.function().elementwise()) continue;
    const Vector rates =
        function.recessions(dz.segment(term.offset, function.size()), errors.segment(term.offset, function.size()));
    for (Index i = 0; i < rates.size(); ++i) {
      if (rates[i] == kInfinity) rows.push_back(static_cast<int>(term.offset + i));
    }
  }
  if (model.q.empty()) return rows;
  const Vector product = model.q_times(direction);
  const Vector roots = model.q.diagonal().cwiseSqrt();  // |Q_ij| is at most roots[i] * roots[j]
  const double magnitude = roots.dot(direction.cwiseAbs());
  for (Index j = 0; j < product.size(); ++j) {
    if (std::abs(product[j]) > error * roots[j] * magnitude) rows.push_back(static_cast<int>(model.rows() + j));
  }
  return rows;
}

void polish_direction(const StandardForm& model, double error, Vector& direction) {
  Operator stacked = model.a.transposed();
  stacked.columns += model.columns();
  for (Block block : model.q.blocks) {
    block.columns.shift(model.rows());
    stacked.blocks.push_back(std::move(block));
  }
  std::vector<char> must_vanish(stacked.columns, false);
  for (int step = 0; step < kMaxPolishingSteps && largest(direction) > 0; ++step) {
    const Indices violated = find_violated_rows(model, direction, error);
    if (violated.empty()) return;
    for (const int row : violated) must_vanish[row] = true;
    const Indices rows = where(stacked.columns, [&](Index row) { return must_vanish[row]; });
    if (!project_onto_null_space(stacked, rows, direction.cwiseAbs(), direction)) return;
    trim_direction(model, direction);
  }
}

// Ignores Q. `errors` bounds the error of each entry of the direction.
Recession classify_by_rates(const StandardForm& model, const Vector& direction, const Vector& errors,
                            double rate_error) {
  const Vector rates = model.penalty.recessions(direction, Vector::Zero(direction.size()));
  Vector sums = compute_recession_sums(model, direction, errors);
  if (model.oracle && std::isfinite(sums[kGrowthRate])) sums += model.oracle->rates_along(direction, errors);
  const double rate = rates.sum() + sums[kGrowthRate];
  const double error = rate_error * (rates.lpNorm<1>() + sums[kGrowthRateMagnitude]);
  if (!std::isfinite(rate) || rate > error) return Recession::kNone;
  if (rate < -error || sums[kDivergentCount] > 0) return Recession::kUnbounded;
  return sums[kAsymptoteCount] > 0 ? Recession::kUnattained : Recession::kNone;
}

}  // namespace

std::optional<Iterate> find_farkas_certificate(const StandardForm& model, Vector y, const Vector& variable_magnitudes) {
  const Vector tolerances = get_row_tolerances(model, model.rows());
  const Vector row_magnitudes = compute_row_magnitudes(model, variable_magnitudes);
  std::vector<char> must_vanish(model.columns(), false);
  for (int step = 0; step < kMaxPolishingSteps && finite(y); ++step) {
    const double row_support = trim_multipliers(model, y);
    Vector magnitudes = y.cwiseAbs();
    equalize_groups(model, magnitudes);
    const Vector aty = model.a.transposed_times(y);
    const Vector errors = model.a.transposed_times(tolerances.cwiseProduct(magnitudes), Entries::absolute);
    const Vector s = (aty.array().abs() > errors.array()).select(-aty, 0);
    Vector trimmed = s;
    const double bound_support = model.penalty.support(trimmed);

    const double margin = model.b.dot(y) - row_support - bound_support;
    double margin_error =
        kDataError * (std::abs(row_support) + std::abs(bound_support)) + kDataError * magnitudes.dot(row_magnitudes);
    if (model.offset_magnitudes.size() > 0) margin_error += kDataError * model.offset_magnitudes.dot(y.cwiseAbs());
    if (!(margin > margin_error)) break;
    if (s == trimmed) return Iterate{{}, y, {}, aty, {}};

    for (Index j = 0; j < s.size(); ++j) must_vanish[j] |= s[j] != trimmed[j];
    const Indices columns = where(s.size(), [&](Index j) { return must_vanish[j]; });
    if (!project_onto_null_space(model.a, columns, magnitudes, y)) break;
  }
  return std::nullopt;
}

Vector compute_recession_sums(const StandardForm& model, View direction, View errors) {
  const Vector dz = model.a.times(direction);
  Vector row_errors = model.a.times(errors, Entries::absolute);
  equalize_groups(model, row_errors);
  Vector sums = Vector::Zero(kRecessionSumCount);
  for (const Term& term : model.terms) {
    const auto change = part(dz, term);
    const Vector term_errors = part(row_errors, term);
    const Vector rates = term.recessions(change, term_errors);
    sums[kGrowthRate] += rates.sum();
    sums[kGrowthRateMagnitude] += rates.lpNorm<1>();
    if (is_curved(term)) {
      Vector lower(term.size());
      Vector upper(term.size());
      term.slopes(lower, upper);
      const Vector limits = term.conjugates((change.array() > 0).select(upper, lower));
      const Vector weights = term.energies(Vector::Ones(term.size()));
      const auto moves = change.array().abs() > kSignificantChange * term_errors.array() && weights.array() > 0;
      sums[kAsymptoteCount] += moves.count();
      sums[kDivergentCount] += (moves && limits.array() == kInfinity).count();
    } else if (!table_of(term) && term.function().smooth()) {
      const auto by_group = change.reshaped(term.function().groups, term.function().width);
      const Vector spreads = by_group.rowwise().maxCoeff() - by_group.rowwise().minCoeff();
      sums[kAsymptoteCount] +=
          (spreads.array() > kSignificantChange * term_errors.head(spreads.size()).array()).count();
    }
  }
  return sums;
}

Recession classify_recession_direction(const StandardForm& model, LazyScaling& scaling, Vector direction) {
  if (!finite(direction) || largest(direction) == 0) return Recession::kNone;
  // Most candidates vanish here, with no pass over the data.
  trim_direction(model, direction);
  if (largest(direction) == 0) return Recession::kNone;
  // A direction in one variable, such as the intercept of a penalised model, has no noise that would need the scaling.
  Vector candidate_errors = kCandidateError * direction.cwiseAbs();
  if ((direction.array() != 0).count() > 1) {
    const auto scales = scaling->size.tail(direction.size());
    candidate_errors = kCandidateError * largest(direction.cwiseQuotient(scales)) * scales;
  }
  if (!model.q.empty() &&
      direction.dot(model.q_times(direction)) > model.q.diagonal().dot(candidate_errors.cwiseAbs2()))
    return Recession::kNone;
  if (classify_by_rates(model, direction, candidate_errors, kCandidateError) == Recession::kNone)
    return Recession::kNone;

  const bool has_cones = !std::ranges::all_of(model.terms, [](const Term& t) { return t.function().elementwise(); });
  const double error = has_cones ? kConeError : get_summation_error(model.columns());
  const Vector denoised = (direction.array().abs() > candidate_errors.array()).select(direction, 0);
  for (Vector polished : {denoised, direction}) {
    polish_direction(model, error, polished);
    if (largest(polished) == 0 || !finite(polished)) continue;
    for (const auto& [recession, allowed] :
         {std::pair(Recession::kUnbounded, error), std::pair(Recession::kUnattained, kFlatDirectionError)}) {
      if (classify_by_rates(model, polished, allowed * polished.cwiseAbs(), kRounding) == recession &&
          find_violated_rows(model, polished, allowed).empty())
        return recession;
    }
    if (denoised == direction) break;
  }
  return Recession::kNone;
}

bool has_asymptote(const StandardForm& model) {
  if (model.oracle && model.oracle->surveyed(kAsymptotes) > 0) return true;
  return std::ranges::any_of(
      model.terms, [](const Term& term) { return is_curved(term) || (!table_of(term) && term.function().smooth()); });
}

Vector mark_unsaturated_rows(const StandardForm& model, const Vector& y) {
  Vector marks = (y.array() != 0).cast<double>();
  for (const Term& term : model.terms) {
    if (!is_curved(term)) continue;
    Vector lower(term.size());
    Vector upper(term.size());
    term.slopes(lower, upper);
    const Vector margins = (part(y, term) - lower).cwiseMin(upper - part(y, term));
    for (Index i = 0; i < term.size(); ++i) marks[term.offset + i] = margins[i] > kSaturationMargin * term.weight(i);
  }
  return marks;
}

Vector find_flat_direction(const StandardForm& model, LazyScaling& scaling, const Iterate& point) {
  const Vector rates = model.penalty.recessions(point.x, Vector::Zero(model.columns()));
  const Indices columns = where(model.columns(), [&](Index j) { return (rates[j] <= 0) & (point.x[j] != 0); });
  if (columns.empty() || (point.oracle && length(columns) > kMaxGramColumns)) return {};
  Vector weights = mark_unsaturated_rows(model, point.y);
  const auto is_saturated = [&](const Term& term) {
    return is_curved(term) && (part(weights, term).array() == 0).any();
  };
  if (!point.oracle && std::ranges::none_of(model.terms, is_saturated)) return {};
  const Operator a = model.a.on_columns(columns);
  const Vector column_squares = a.transposed_times(Vector::Ones(a.rows), Entries::squared);
  if (model.terms.size() > 1 || point.oracle) weights.array() /= scaling->size.head(model.rows()).array().square();

  // Inverse iteration. The result is empty if no component of x survives it.
  const auto project_point = [&](const Operator& q, const Vector& diagonal, double max_cost) {
    KktSolver solver;
    if (solver.plan(a, q, columns, weights, a.rows) > max_cost) return Vector();
    const Vector shift = (diagonal.array() > 0).select(kFlatRegularization * diagonal, 1);
    solver.factor(shift);
    Vector direction = point.x;
    Vector no_rows;
    for (int iteration = 0; iteration < kRefinementCount; ++iteration) {
      direction = shift.cwiseProduct(direction);
      solver.solve(direction, no_rows);
    }
    const bool survives = diagonal.dot(direction.cwiseAbs2()) > kRounding * diagonal.dot(point.x.cwiseAbs2());
    return survives ? direction : Vector();
  };
  if (!point.oracle)
    return project_point(model.q, column_squares, kBaseCost + kFlatDirectionPassCount * model.a.cost());
  // A sample of the rows has the larger null space, so it is tried first.
  for (Index stride = model.oracle->rough_stride(length(columns));; stride = 1) {
    const Matrix gram(model.oracle->gram(point.oracle->state, {columns, Weights::unsaturated, stride}));
    Operator q{model.columns(), model.columns(), {{gram, Placement(columns), Placement(columns)}}};
    const Vector diagonal = (column_squares + q.diagonal()).cwiseMax(kEpsilon * model.oracle->stiffness());
    q.blocks.insert(q.blocks.end(), model.q.blocks.begin(), model.q.blocks.end());
    const Vector direction = project_point(q, diagonal, kInfinity);
    if (direction.size() == 0 || stride == 1) return direction;
  }
}

}  // namespace sartor
