// A Cholesky factor of H + a diagonal on a changing set of variables. Taking one in or out costs the square of their
// number, where a new factor costs its cube.
#pragma once

#include "sartor/linalg/dense.h"

namespace sartor {

class FaceFactor {
 public:
  // Makes it the factor on `free`, with `added[k]` on the diagonal of free[k]. H may have grown since the last call,
  // but its old entries must be the same.
  void cover(DenseView hessian, const Indices& free, const Vector& added);
  // Of cover(), in nanoseconds.
  double cost(const Indices& free, const Vector& added) const;
  static double fresh_cost(double size) { return 2000 + square(size) * (2 + kProductCost * size / 4); }
  void clear() { members_.clear(); }

  // The variable in each slot, or -1 where one has been dropped.
  const Indices& members() const { return members_; }
  void drop(Index slot);
  // The vector has an entry for each slot, which is zero for an empty one.
  void solve(Vector& rhs) const;
  // Whether any pivot so far was too small for a Hessian of rough precision.
  bool needs_precision() const { return needs_precision_; }

 private:
  struct Change {
    Indices leaving;   // slots
    Indices entering;  // places in `free`
    double cost;
  };
  Change change_to(const Indices& free, const Vector& added) const;
  void append(DenseView hessian, const Indices& more, const Vector& added);

  Dense factor_;  // with room to grow; an empty slot has a row and a column of the identity
  Indices members_;
  std::vector<double> added_;
  bool needs_precision_ = false;
};

}  // namespace sartor
