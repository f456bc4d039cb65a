// Replaces a sum of squares over far more rows than variables by one over the rows of its Cholesky factor. The data is
// read once, whatever the penalty and the constraints, and once for a whole path.
#pragma once

#include "sartor/reductions/reduction.h"

namespace sartor {

class FoldGrams;

class LeastSquaresCompression : public Reduction {
 public:
  // Estimates the passes over the data that a solve without compression would take.
  using PassEstimator = std::function<double(const StandardForm&)>;

  explicit LeastSquaresCompression(PassEstimator estimate_pass_count);
  ~LeastSquaresCompression() override;

  std::string describe() const override {
    return "the sum of squares is first compressed to as many rows as there are variables";
  }
  bool accepts(const StandardForm& model) override;
  StandardForm apply(const StandardForm& model) override;
  void map_start(const StandardForm& reduced, Vector& x, Vector& y) const override;
  double get_tolerance_fraction() const override;
  // The status carries over unless the factor's rounding error could change it. The bound allows for that error.
  bool invert(const StandardForm& original, const StandardForm& reduced, double tolerance,
              SolveSummary& summary) const override;

  // Takes the Gram matrix from those that other solves have stored. Null computes it afresh.
  void set_fold_grams(FoldGrams* fold_grams) { fold_grams_ = fold_grams; }

  // How often the factor was computed. The reduced A changes only then.
  Index get_factorization_count() const { return factorization_count_; }

 private:
  struct Factor;

  const PassEstimator estimate_pass_count_;
  FoldGrams* fold_grams_ = nullptr;
  std::unique_ptr<Factor> factor_;
  Index factorization_count_ = 0;
  double gain_ = 1;  // of the model's weights over the factor's
  double constant_ = 0;
  Indices kept_rows_;  // those of the other terms, which come first in the reduced model
};

}  // namespace sartor
