// Products with A' diag(weights) A. Data that is stored by rows is read once for each, and only where there is weight.
#pragma once

#include "sartor/operators/operator.h"

namespace sartor {

class NormalProduct {
 public:
  // `map` must outlive this.
  NormalProduct(const Operator& map, View weights);

  // Also gives A x as `image`, unless rows were skipped.
  Vector times(View x, Vector& image) const;
  // Of one product, in nanoseconds.
  static double cost(const Operator& map, View weights);

 private:
  const Operator& map_;
  const Block* bulk_;  // null if the product takes two passes
  Operator others_;
  Indices rows_;
  Vector weights_, scales_, gains_;  // on rows_
};

// The diagonal of A' diag(weights) A. For tall dense data it is estimated from a sample of the rows.
Vector rough_diagonal(const Operator& map, Vector weights);

// Keeps about one weight in `stride`, and raises it to stand for the others. A row's fate is the same at every call.
void thin_out(Span weights, Index stride, Index first_row = 0);

// The wanted weights, except where the old ones are close enough for a Newton step. A Gram matrix is then brought up to
// date on the few rows that have moved far.
Vector follow_lazily(const Vector& old, View wanted);

}  // namespace sartor
