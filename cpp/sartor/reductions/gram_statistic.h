// The Gram matrix of a sum of squares. It determines the sum at every point, and those of disjoint rows add up.
#pragma once

#include "sartor/reductions/substitution.h"

namespace sartor {

// Below it, the passes that compression saves take microseconds.
inline constexpr Index kMinCompressedRowCount = 1000;

// Whether each row of the term is one parabola or a constant, and the rows are many enough to compress.
bool is_sum_of_squares(const Term& term);

// The factor that turns `reference` into `weights` up to rounding, if there is one. It may be zero.
std::optional<double> find_common_factor(View reference, View weights);

// The sum of weights * (A x + offsets)^2 / 2, plus a constant. The rows of other terms have a weight of zero.
struct SumOfSquares {
  Vector weights, offsets;
  double constant = 0;

  explicit SumOfSquares(const StandardForm& model);
  // The factor that turns these weights into those of `other`, or zero if there is none.
  double find_gain(const SumOfSquares& other) const;
};

// A sum of squares as one or more outputs that share a matrix and weights, each with its own variables and offsets.
struct LeastSquaresData {
  Operator a;
  Vector weights;
  Dense offsets;    // a column for each output
  Indices columns;  // the model's variable for each column of `a`, one output after another
  // Applied to `a` a strip at a time, so that no column is copied whole. It has no origin.
  Substitution centering = {};

  // All rows as one output.
  static LeastSquaresData create(const Operator& a, const SumOfSquares& squares);
  // Separates the outputs if they share a matrix and weights.
  static LeastSquaresData split_outputs(const Operator& a, const SumOfSquares& squares);

  // Sets `centering` to the entries of the first output, and gives every output of `substitution` the same entries.
  void share_centering(Substitution& substitution);

  Index get_gram_order() const { return a.columns + offsets.cols(); }
  // Adds [A offsets]' W [A offsets] on `rows` to the lower triangle of `gram`, from its row `first` on. `row_weights`
  // has an entry for each of `rows`.
  void add_gram_of_rows(const Indices& rows, View row_weights, DenseSpan gram, Index first = 0) const;
  // Replaces the rows of `gram` that belong to the offsets by those on all rows of the data.
  void set_offset_products(Dense& gram) const;
  // The Gram matrix on all rows. Throws if the data is not finite.
  Dense compute_gram() const;
};

}  // namespace sartor
