// The Cholesky factor of a Gram matrix, as the few rows that stand for a sum of squares, with its rounding error.
#pragma once

#include "sartor/termination/status.h"

namespace sartor {

class LeastSquaresFactor {
 public:
  // The fraction of the tolerance that the rounding error may take.
  static constexpr double kRoundingFraction = 0.05;
  // The fraction that is left for the solve on the factor. The error counts in both the value and the bound.
  static constexpr double kSolveFraction = 1 - 2 * kRoundingFraction;

  // `gram` and `columns` are those of a LeastSquaresData. The sum is minimised over the variables that
  // `is_eliminated` marks, so they are in none of its rows. It may be empty.
  LeastSquaresFactor(Dense gram, Indices columns, Index output_count, const std::vector<char>& is_eliminated = {});

  // The nanoseconds of a Gram matrix of this order over rows with `entry_count` entries, and of its factorisation.
  static double estimate_cost(double row_count, double order, double entry_count);

  bool is_finite() const { return is_finite_; }
  // Adds `gain` times the sum of squares to the model, as its last term and rows.
  void append_rows(double gain, StandardForm& model) const;
  double evaluate_sum(double gain, View x) const;
  // Sets the eliminated variables to their minimisers at the others.
  void restore_eliminated(Vector& x) const;
  // What the whole sum exceeds evaluate_sum() by, where the eliminated variables are not at their minimisers.
  double evaluate_excess(double gain, View x) const;
  // Lowers the summary's bound by the rounding error. Returns false if that error could change its status.
  // `constant` is the part of the value that does not count towards its scale.
  bool correct_bound(double gain, double tolerance, double constant, SolveSummary& summary) const;

 private:
  Index move_eliminated_first(const std::vector<char>& is_eliminated, Index output_count, Dense& gram);
  Dense gather_outputs(View x) const;

  Indices columns_;
  Matrix upper_;   // R, above a row of zeros
  Dense offsets_;  // a column for each output, whose last entry is the least residual's norm
  // The leading rows of R and of the offsets, which are zero in the two above.
  Dense eliminated_rows_, eliminated_offsets_;
  Vector column_norms_;
  double offset_square_sum_ = 0;
  // Bounds on the change of the sum, relative to itself: at any point, and for the part that is quadratic in x.
  double relative_error_ = kInfinity;
  double quadratic_error_ = kInfinity;
  bool is_finite_ = false;
};

}  // namespace sartor
