// Dense products and factorisations, tiled so that they run on our threads and can be interrupted.
#pragma once

#include "sartor/linalg/types.h"

namespace sartor {

using DenseSpan = Eigen::Ref<Dense>;
using DenseView = Eigen::Ref<const Dense>;

// A multiply-add inside a matrix product, in nanoseconds on one thread. Cost models count in these units.
inline constexpr double kProductCost = Eigen::internal::packet_traits<double>::size >= 8 ? 0.03 : 0.05;

// out += factor * op(left) * op(right), where op transposes if asked.
void add_product(DenseSpan out, double factor, DenseView left, bool transpose_left, DenseView right,
                 bool transpose_right);
Dense product(DenseView left, bool transpose_left, DenseView right, bool transpose_right);

// A rough product may be taken in single precision, at twice the speed. It suits a Hessian, whose error the next step
// corrects.
enum class Precision { full, rough };

// Adds factor * P P' to the lower triangle of `out`, from row `first` on. P is `panel`, or its transpose.
void add_outer(DenseSpan out, double factor, DenseView panel, bool transpose, Index first = 0,
               Precision precision = Precision::full);

// Copies the lower triangle onto the upper, from row `first` on.
void symmetrise(DenseSpan matrix, Index first = 0);

// Overwrites a lower triangle with the L of L S L', where S has `negatives` entries of -1 and then +1.
// A pivot that is lost to rounding or has the wrong sign is replaced. Returns how many were.
int factor_signed(DenseSpan matrix, Index negatives = 0);
// Whether no pivot is so small beside the matrix's own `diagonal` that the errors of a rough product would spoil it.
bool tolerates_rough(DenseView factor, View diagonal);
void solve_signed(DenseView factor, Index negatives, Span rhs);

// rhs = inverse(L) rhs, and rhs = inverse(L') rhs.
void solve_lower(DenseView factor, DenseSpan rhs);
void solve_upper(DenseView factor, Span rhs);

}  // namespace sartor
