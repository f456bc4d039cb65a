// Weighted Gram matrices of an operator's rows.
#pragma once

#include "sartor/operators/operator.h"

namespace sartor {

// Adds the sum over k of weights[k] a a' to the lower triangle of `out`, from row `first` on. Here a is row rows[k] of
// `map`, restricted to `columns`.
void add_gram(const Operator& map, const Indices& rows, View weights, const Indices& columns, DenseSpan out,
              Index first = 0, Precision precision = Precision::full);

// Its cost in nanoseconds, for rows that have `entries` entries in all.
double gram_cost(double rows, double columns, double entries);

// The lower triangle of A' W A on some columns, kept from call to call. Between Newton steps few weights change, or
// all by one factor, and a working set only gains columns, so most calls cost far less than the first.
class GramCache {
 public:
  // `weights` has an entry for each of the first rows of `map`, and those rows must be the same at every call.
  DenseView update(const Operator& map, View weights, const Indices& columns, Precision precision = Precision::full);
  // Fills in the upper triangle of the last update, and returns the whole matrix.
  DenseView symmetric();
  // The share of a fresh computation that update() would cost.
  double stale_share(View weights, const Indices& columns) const;

 private:
  struct Change {
    double factor = 1;
    Indices rows;
    bool afresh = true;
  };
  Change change_to(View weights, const Indices& columns) const;

  Dense gram_;  // with room to grow
  Vector weights_;
  Indices columns_;
  Index updated_rows_ = 0, mirrored_ = 0;
  Precision precision_ = Precision::full;  // the least of any part
};

}  // namespace sartor
