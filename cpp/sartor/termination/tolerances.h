// The rounding tolerances of the termination criteria, as multiples of machine epsilon.
#pragma once

#include "sartor/linalg/types.h"

namespace sartor {

inline constexpr double kEpsilon = std::numeric_limits<double>::epsilon();

// The error of an evaluated objective, relative to the sum of the magnitudes of its terms.
inline constexpr double kEvaluationError = 16 * kEpsilon;

// The error of a sum of `term_count` products, relative to the sum of their magnitudes. Rounding errors accumulate as a
// random walk (Higham and Mary 2019).
inline double get_summation_error(double term_count) { return kEvaluationError + kEpsilon * std::sqrt(term_count); }

// Users' offsets carry the rounding errors of their own computation. Constraints that conflict by at most this fraction
// of their terms are not called infeasible, and a translation of the variables does not tighten them beyond it.
inline constexpr double kDataError = 4096 * kEpsilon;

// An objective value below this fraction of the data's scale is indistinguishable from an optimum of zero.
inline constexpr double kZeroOptimumFraction = 1e-12;

}  // namespace sartor
