#include "sartor/engines/few_rows.h"

#include "sartor/operators/submatrix.h"

namespace sartor {

constexpr Index kMostRows = 128;
constexpr double kSoftness = 10;  // a stiffer penalty would shorten every coordinate step

bool FewRows::describes(const StandardForm& model) {
  return model.rows() <= kMostRows && std::ranges::all_of(model.terms, [](const Term& term) {
           const PiecewiseTable* table = table_of(term);
           return table && std::ranges::all_of(table->kinds, &Piecewise::is_indicator) &&
                  std::ranges::all_of(sequence(term.size()), [&](int i) { return term.tilt(i) == 0; });
         });
}

FewRows::FewRows(const StandardForm& model, const Vector& curvature)
    : normals(Dense::Zero(model.columns(), model.rows())), softness(model.rows()) {
  Submatrix(model.a, sequence(model.rows()), sequence(model.columns())).add_to(normals, true);
  for (const Term& term : model.terms) {
    for (Index i = 0; i < term.size(); ++i)
      allowed.push_back({(*table_of(term))[i].lower, (*table_of(term))[i].upper()});
  }
  for (Index i = 0; i < size(); ++i) {
    const auto counts = curvature.array() > 0 && normals.col(i).array() != 0;
    const double total = counts.select(normals.col(i).array().square() / curvature.array(), 0).sum();
    softness[i] = total > 0 ? kSoftness * total / counts.count() : 1;
  }
}

double FewRows::violation(const Vector& z) const {
  double total = 0;
  for (Index i = 0; i < size(); ++i) total += square(z[i] - allowed[i].clamp(z[i])) / softness[i];
  return std::sqrt(total);
}

void FewRows::make_dual_feasible(const StandardForm& model, Iterate& point) const {
  Vector lower(model.columns()), upper(model.columns());
  model.penalty.slopes(lower, upper);
  if ((lower.array() == -kInfinity && upper.array() == kInfinity).all()) return;
  for (Index i = 0; i < size(); ++i) {
    for (const double sign : {1.0, -1.0}) {
      double rise = 0;
      bool harmless = std::isfinite(sign > 0 ? allowed[i].upper : allowed[i].lower);
      for (Index j = 0; harmless && j < model.columns(); ++j) {
        const double rate = sign * normals(j, i), slope = -point.aty[j] - point.qx[j];
        if (rate == 0) continue;
        harmless = std::isinf(rate > 0 ? lower[j] : upper[j]);
        const double rounding = 1e-15 * (std::abs(point.aty[j]) + std::abs(point.qx[j]));
        rise = std::max(rise, (slope - (rate > 0 ? upper[j] - rounding : lower[j] + rounding)) / rate);
      }
      if (harmless && rise > 0) point.y[i] += sign * rise, point.aty += sign * rise * normals.col(i);
    }
  }
}

Piecewise support_function(Interval interval, double from) {
  const double low = interval.lower - from, high = interval.upper - from;
  if (low == high) return Piecewise::line(low, 0);
  Piecewise support{low > -kInfinity ? -kInfinity : 0, {}};
  if (low > -kInfinity) support.pieces.push_back({0, 0, 0, low, 0});
  if (high < kInfinity) support.pieces.push_back({kInfinity, 0, 0, high, 0});
  return support.empty() ? Piecewise::indicator(0, 0) : support;
}

Vector least_curvatures(const StandardForm& model) {
  Vector curvatures(model.columns());
  model.penalties().for_runs(0, model.columns(), [&](const Piecewise& g, Index begin, Index end) {
    curvatures.segment(begin, end - begin).fill(std::ranges::min(g.pieces, {}, &Piece::curvature).curvature);
  });
  return curvatures;
}

}  // namespace sartor
