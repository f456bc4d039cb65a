#include "sartor/reductions/fold_grams.h"

#include "sartor/linalg/runtime.h"
#include "sartor/operators/bulk.h"

namespace sartor {

FoldGrams::Fingerprint FoldGrams::Fingerprint::compute(const Operator& a) {
  const Vector probe = Vector::NullaryExpr(a.columns, [](Index j) { return 2 + std::sin(j + 1.0); });
  const Block& dominant = bulk_of(a);
  const auto is_plain = [](const Placement& placement) { return placement.consecutive() && !placement.scaled(); };
  if (dominant.matrix.is_sparse() || dominant.matrix.is_lazy() || !is_plain(dominant.rows) ||
      !is_plain(dominant.columns))
    return {std::nullopt, a.times(probe)};
  return {dominant, without_bulk(a).times(probe)};
}

bool FoldGrams::Fingerprint::operator==(const Fingerprint& other) const {
  const auto get_identity = [](const Block& block) {
    const Storage& storage = block.matrix.storage();
    return std::tuple(storage.dense(), storage.singles(), storage.lines, storage.width, block.matrix.by_rows(),
                      block.rows[0], block.columns[0], block.copies);
  };
  if (dense_block.has_value() != other.dense_block.has_value()) return false;
  return (!dense_block || get_identity(*dense_block) == get_identity(*other.dense_block)) && products == other.products;
}

FoldGrams::FoldGrams(std::span<const int> fold_indices, View reference_weights)
    : row_count_(length(fold_indices)), has_zero_weights_((reference_weights.array() == 0).any()) {
  if (reference_weights.size() != row_count_)
    throw InputError(text("reference_weights has ", reference_weights.size(), " entries, expected ", row_count_));
  for (int row = 0; row < row_count_; ++row) {
    const int fold_index = fold_indices[row];
    if (fold_index < 0 || fold_index > row_count_)
      throw InputError(text("fold index ", fold_index, " is outside 0 to ", row_count_));
    while (length(folds_) <= fold_index) folds_.emplace_back();
    folds_[fold_index].rows.push_back(row);
  }
  for (Fold& fold : folds_) fold.weights = gather(reference_weights, fold.rows);
}

void FoldGrams::fill_fold(const LeastSquaresData& data, const Fingerprint& fingerprint, Fold& fold) {
  if (fold.gram.size() > 0) return;
  Dense gram = allocate(data.get_gram_order(), data.get_gram_order());
  gram.setZero();
  data.add_gram_of_rows(fold.rows, fold.weights, gram);
  fold.fingerprint = fingerprint.select_rows(fold.rows);
  fold.offsets = data.offsets(fold.rows, Eigen::indexing::all);
  fold.centering = data.centering;
  fold.gram = std::move(gram);
  computed_row_count_ += length(fold.rows);
}

Dense FoldGrams::compute_gram(const LeastSquaresData& data) {
  if (data.a.rows != row_count_) {
    computed_row_count_ += data.a.rows;
    return data.compute_gram();
  }
  const Fingerprint fingerprint = Fingerprint::compute(data.a);
  std::vector<std::optional<double>> factors;
  for (Fold& fold : folds_) {
    factors.push_back(find_common_factor(fold.weights, gather(data.weights, fold.rows)));
    // Concurrent solves fill different folds first, and wait for each other only below.
    const std::unique_lock lock(fold.mutex, std::try_to_lock);
    if (lock && factors.back() > 0) fill_fold(data, fingerprint, fold);
  }
  Dense gram = Dense::Zero(data.get_gram_order(), data.get_gram_order());
  bool has_other_offsets = false;
  for (Index k = 0; k < length(folds_); ++k) {
    Fold& fold = folds_[k];
    if (factors[k] == 0) continue;
    if (factors[k]) {
      std::unique_lock lock(fold.mutex);
      fill_fold(data, fingerprint, fold);
      lock.unlock();
      if (fold.gram.rows() == gram.rows() && fold.offsets.cols() == data.offsets.cols() &&
          fold.centering.entries == data.centering.entries && fold.fingerprint == fingerprint.select_rows(fold.rows)) {
        gram += *factors[k] * fold.gram;
        has_other_offsets |= fold.offsets != data.offsets(fold.rows, Eigen::indexing::all);
        continue;
      }
    }
    data.add_gram_of_rows(fold.rows, gather(data.weights, fold.rows), gram);
    computed_row_count_ += length(fold.rows);
  }
  if (has_other_offsets) data.set_offset_products(gram);
  // A row that has a weight in some solve shows NaN or infinity in that solve's Gram matrix.
  if (has_zero_weights_ || !finite(gram.diagonal())) {
    for (const Block& block : data.a.blocks) block.matrix.check_finite();
  }
  return gram;
}

}  // namespace sartor
