// Certificates that a model has no solution. A candidate from an algorithm is polished by projections, and accepted
// only if it is exact for data that differs from the model's by rounding errors in each entry.
#pragma once

#include "sartor/problem/problem_scaling.h"

namespace sartor {

// Multipliers y that separate the range of A x + b over the variables' bounds from the terms' domains (Farkas). The
// result holds y and A'y. A contradiction within the rounding error of A x at `variable_magnitudes` does not count.
std::optional<Iterate> find_farkas_certificate(const StandardForm& model, Vector y, const Vector& variable_magnitudes);

// The behaviour of the objective along a ray from a feasible point.
enum class Recession { kNone, kUnbounded, kUnattained };

// The scaling only discards hopeless candidates early.
Recession classify_recession_direction(const StandardForm& model, LazyScaling& scaling, Vector direction);

// The rows' contributions to that classification. Those of disjoint rows add up.
enum RecessionSum {
  kGrowthRate,
  kGrowthRateMagnitude,
  kAsymptoteCount,  // terms that move along an asymptote
  kDivergentCount,  // those among them that have no finite limit, as -log has not
  kRecessionSumCount
};
// `errors` bounds the error of each entry of the direction.
Vector compute_recession_sums(const StandardForm& model, View direction, View errors);

// Whether the model has a term, such as exp, that can approach a limit without reaching it.
bool has_asymptote(const StandardForm& model);

// Zero for a row that is far out on an asymptote or has no multiplier, and otherwise one.
Vector mark_unsaturated_rows(const StandardForm& model, const Vector& y);

// The component of x in the null space of the unsaturated rows. Empty if no row is saturated.
Vector find_flat_direction(const StandardForm& model, LazyScaling& scaling, const Iterate& point);

}  // namespace sartor
