// Steps that lower the augmented Lagrangian on the current face. Each returns whether it moved.
#pragma once

#include <deque>

#include "sartor/local/whitening.h"
#include "sartor/problem/nonconvex_iterate.h"

namespace sartor {

// Limited-memory BFGS on the free variables (Liu and Nocedal 1989; Andrew and Gao 2007).
class QuasiNewton {
 public:
  // `whitening` may be null.
  explicit QuasiNewton(const Whitening* whitening = nullptr) : whitening_(whitening) {}

  bool step(NonconvexIterate& at);
  void forget() { pairs_.clear(); }

 private:
  struct Pair {
    Vector move, change;
    double product;
  };

  Vector direction(const NonconvexIterate& at) const;
  void remember(const NonconvexIterate& at, Pair pair);

  const Whitening* whitening_;
  std::deque<Pair> pairs_;
  Vector diagonal_;  // of the first guess at the inverse Hessian, after whitening
};

// Newton steps on a dense Hessian, damped in proportion to the gradient so that they stay near and go downhill.
class DenseNewton {
 public:
  bool step(NonconvexIterate& at);

 private:
  double damping_ = 1;
};

// Looks for negative curvature by conjugate gradients, and follows it if that gains more than `gain`.
bool leave_saddle(NonconvexIterate& at, double gain);

}  // namespace sartor
