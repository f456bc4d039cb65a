// Where one matrix is applied to several columns of a variable under the same weights, as in ridge regression with
// several targets, A' W A + diag(p) is one block many times over. This factors it once.
#pragma once

#include "sartor/operators/kkt.h"

namespace sartor {

class SharedFactor {
 public:
  // Null unless the blocks are all the same.
  static std::unique_ptr<SharedFactor> of(const Operator& a, View weights, View p);

  // The nanoseconds that factor() and one solve() will take.
  double plan();
  // The first copy's share of p stands for all.
  void factor(View p, Precision precision);
  Vector solve(const Vector& rhs) const;

 private:
  Operator one_, no_quadratic_;   // the first copy, on its own rows and columns
  std::vector<Indices> columns_;  // of each copy, in the order of one_
  Vector weights_;
  KktSolver solver_;
};

}  // namespace sartor
