// Solves (Q + diag(p) + A' W A) step = -gradient, by a factorisation or by conjugate gradients, whichever has been
// costing less.
#pragma once

#include "sartor/engines/smoothing.h"
#include "sartor/operators/copy_factors.h"
#include "sartor/operators/kkt.h"
#include "sartor/operators/normal_product.h"
#include "sartor/operators/shared_factor.h"

namespace sartor {

class NewtonSystem {
 public:
  explicit NewtonSystem(const StandardForm& model) : model_(model) {}

  // Only `columns` move, and `a` need be right only on them. Conjugate gradients reduce the residual by `forcing`.
  Vector solve(const Operator& a, const Indices& columns, const Smoothing& smoothing, View damping, View gradient,
               double forcing);

  // Whether the last step may be taken for the minimiser of the quadratic model.
  bool was_exact() const { return !sampled_ && precision() == Precision::full; }
  bool has_dense_factor() const { return old_factor_.size() > 0; }
  // A times the step that solve() returned.
  Vector image_of(View step) { return step_image_.size() > 0 ? std::move(step_image_) : a_->times(step); }

 private:
  using Preconditioner = std::function<Vector(const Vector&)>;

  // Where conjugate gradients stopped.
  struct Pause {
    Vector residual, direction;
    double size = 0, next_size = 0;
  };

  Vector times(View x, Vector& z) const;
  double product_cost() const;
  bool is_early() const;
  Precision precision() const;
  Vector row_weights();
  double direct_cost();
  void add_coupling_rows();
  bool is_constant() const;
  Preconditioner cheap_preconditioner();
  Preconditioner factor_preconditioner() const;
  // Returns the iterations used, or -1 if `budget` of them did not suffice.
  Index conjugate_gradients(const Preconditioner& precondition, View rhs, double forcing, double budget, Vector& x);

  const StandardForm& model_;
  const Operator* a_ = nullptr;
  const Smoothing* smoothing_ = nullptr;
  Indices columns_;
  Vector moving_, diagonal_, q_diagonal_;

  std::optional<NormalProduct> normal_;
  KktSolver solver_;
  std::unique_ptr<SharedFactor> shared_;  // takes the solver's place, if there is one
  Operator extended_;                     // A, and below it a row for each rank-one term of W
  Vector extended_weights_;
  Dense old_factor_;  // a Cholesky factor on old_columns_, for use as a preconditioner
  Indices old_columns_;
  std::optional<CopyFactors> copy_factors_;
  double spent_since_copies_ = 0;  // on conjugate gradients
  Pause pause_;
  Vector step_image_;  // A times the step, if conjugate gradients found it on their way
  int solves_ = 0;
  bool sampled_ = false, rough_rows_failed_ = false;
  double last_direct_cost_ = 0, needed_by_diagonal_ = 8, needed_by_old_factor_ = 4;
};

}  // namespace sartor
