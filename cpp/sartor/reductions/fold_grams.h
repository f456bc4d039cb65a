// Gram matrices that several solves on one data matrix share, as the folds of a cross-validation or several targets do.
#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include "sartor/reductions/gram_statistic.h"

namespace sartor {

// Holds a Gram matrix for each fold at reference weights, computed by the first solve that needs it. A solve reuses it
// only after checking that its own rows give the same, so wrong folds cost time and never change a result.
// Borrowed matrices must not change while it lives. Any number of threads may use it at once.
class FoldGrams {
 public:
  // Both arguments have an entry for each row. Folds are numbered from 0, and the weights are nonnegative.
  FoldGrams(std::span<const int> fold_indices, View reference_weights);

  // Equals data.compute_gram() up to rounding.
  Dense compute_gram(const LeastSquaresData& data);
  // The rows whose products with each other have been computed, over all calls.
  Index get_computed_row_count() const { return computed_row_count_; }

 private:
  // Tells the rows of one operator from those of another.
  struct Fingerprint {
    std::optional<Block> dense_block;  // known by its address, which saves a pass over it
    Vector products;                   // of the other blocks

    static Fingerprint compute(const Operator& a);
    Fingerprint select_rows(const Indices& rows) const { return {dense_block, gather(products, rows)}; }
    bool operator==(const Fingerprint& other) const;
  };

  struct Fold {
    Indices rows;
    Vector weights;
    std::mutex mutex;
    // Set once, under the mutex.
    Dense gram;
    Fingerprint fingerprint;
    Dense offsets;
    Substitution centering;
  };

  void fill_fold(const LeastSquaresData& data, const Fingerprint& fingerprint, Fold& fold);

  const Index row_count_;
  const bool has_zero_weights_;
  std::deque<Fold> folds_;
  std::atomic<Index> computed_row_count_ = 0;
};

}  // namespace sartor
