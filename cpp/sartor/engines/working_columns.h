// The columns of A and Q that a working set has taken in so far, packed, and the quadratic problems on them.
#pragma once

#include "sartor/engines/coordinate_descent.h"
#include "sartor/engines/face_factor.h"
#include "sartor/engines/packed_columns.h"
#include "sartor/operators/gram.h"
#include "sartor/problem/standard_form.h"

namespace sartor {

class WorkingColumns {
 public:
  explicit WorkingColumns(const StandardForm& model);

  const Indices& columns() const { return columns_; }
  // Products with A on columns(), in their order.
  Vector times(const Vector& x) const;
  Vector transposed_times(const Vector& y) const;
  bool has_gram() const { return by_gram_; }
  const Dense& q() const { return q_; }
  // All of A, in the form that is the fastest to read by columns.
  const Operator& whole(const StandardForm& model) const { return by_columns_.empty() ? model.a : by_columns_; }

  // `more` is sorted.
  void add(const StandardForm& model, const Indices& more);
  // Takes in every column without a copy, for problems whose Gram matrix is the cheapest way in any case.
  void add_all(const StandardForm& model);

  // The diagonal of the Hessian Q + A' diag(weights) A, which the next minimise() uses.
  const Vector& set_weights(const Vector& weights);
  // Minimises the quadratic with that Hessian and `gradient` at x, plus the penalties. Returns whether it got there.
  bool minimise(const Vector& gradient, const Penalties& penalties, Vector& x, double tolerance);

 private:
  bool descend_by_columns(Vector& gradient, const Penalties& penalties, Vector& x, double tolerance);
  bool solve_by_gram(Vector gradient, const Penalties& penalties, Vector& x, double tolerance);
  void round_columns(const Vector& curvatures);
  Vector urges(const Vector& gradient, const Penalties& penalties, const Vector& x) const;
  DenseView hessian();
  void extend_hessian();
  Precision precision() const;
  double gram_route_cost(double columns) const;

  Indices columns_;
  Operator a_, by_columns_;  // the second is all of A, once sparse rows have been searched for columns often enough
  int searches_ = 0;
  std::vector<Column> packed_, rounded_;  // the second for descent alone
  std::vector<Dense> roundings_;
  Dense q_;
  Vector weights_, diagonal_;
  Index pivot_ = -1;  // the place of a free dense column
  Vector overlap_;    // its column of the Hessian

  // Most of a working set never leaves its corner, so the Hessian covers only the places in it that have tried.
  Indices covered_;
  Dense hessian_;
  Index extended_ = 0;  // the order of hessian_, where that has been grown from gram_ for sparse columns
  GramCache gram_;
  FaceFactor factor_;
  bool is_sparse_, is_quadratic_;
  bool by_gram_, covers_all_, hessian_current_ = false;
  double spent_by_columns_ = 0;
};

}  // namespace sartor
