#include "sartor/operators/column_cache.h"

#include "sartor/linalg/runtime.h"
#include "sartor/operators/storage.h"
#include "sartor/operators/submatrix.h"

namespace sartor {
namespace {

constexpr double kStoreCost = 4;  // nanoseconds an entry
constexpr Index kSmallStore = 100'000;

void overwrite(const Submatrix& part, DenseSpan out, bool transpose) {
  parallel_ranges(out.cols(), 0.3 * out.size(),
                  [&](Index first, Index count) { out.middleCols(first, count).setZero(); });
  part.add_to(out, transpose);
}

}  // namespace

bool is_lazy(const Operator& map) {
  return std::ranges::any_of(map.blocks, [](const Block& block) { return block.matrix.is_lazy(); });
}

ColumnCache::ColumnCache(const Operator& symmetric)
    : map_(symmetric), slot_(symmetric.columns, -1), uses_(symmetric.columns, 0) {
  // Pages count as memory only once a column is written to them.
  if (is_lazy(map_)) store_ = allocate(map_.rows, std::min(map_.columns, static_cast<Index>(kBytes / 8 / map_.rows)));
}

void ColumnCache::read_block(Indices& chosen, DenseSpan out) const {
  std::ranges::sort(chosen);
  const auto rest = std::ranges::stable_partition(chosen, [&](int j) { return slot_[j] >= 0; });
  const Indices unknown(rest.begin(), rest.end());
  const Index size = length(chosen), known = size - length(unknown);
  parallel_ranges(known, static_cast<double>(known) * size, [&](Index first, Index count) {
    for (Index k = first; k < first + count; ++k) {
      const double* column = store_.col(slot_[chosen[k]]).data();
      for (Index l = 0; l < size; ++l) out(l, k) = column[chosen[l]];
    }
  });
  const Submatrix corner(map_, unknown, unknown);
  overwrite(corner, out.bottomRightCorner(size - known, size - known), !corner.along_columns());
  if (known > 0) symmetrise(out, known);
}

void ColumnCache::keep_only(const Indices& wanted) {
  const Indices place = places_of(wanted, map_.columns);
  // The last column fills each hole.
  for (Index k = length(kept_) - 1; k >= 0; --k) {
    const int j = kept_[k], last = kept_.back();
    if (place[j] >= 0) continue;
    if (j != last) store_.col(k) = store_.col(slot_[last]);
    kept_[k] = last, slot_[last] = static_cast<int>(k), slot_[j] = -1;
    kept_.pop_back();
  }
}

void ColumnCache::fetch(const Indices& columns) {
  overwrite(Submatrix(map_, sequence(map_.rows), columns), store_.middleCols(length(kept_), length(columns)), false);
  for (const int j : columns) slot_[j] = static_cast<int>(kept_.size()), kept_.push_back(j);
}

Vector ColumnCache::times(View x, const Indices& wanted, const Indices& likely) {
  Vector out = Vector::Zero(map_.rows), rest = x;
  if (store_.size() > 0) {
    // Fresh memory costs more than a cheap kernel does, and most variables move only once, from corner to corner.
    const double needed_uses = store_.size() < kSmallStore ? 0 : kStoreCost * square(x.size()) / (2 * map_.cost());
    for (const int j : likely) ++uses_[j];
    Indices missing = where(x.size(), [&](Index j) { return x[j] != 0 && slot_[j] < 0 && uses_[j]++ >= needed_uses; });
    if (length(kept_) + length(missing) > store_.cols()) keep_only(wanted);
    missing.resize(std::min(length(missing), store_.cols() - length(kept_)));
    if (!missing.empty()) fetch(missing);
    dense_storage(store_.data(), length(kept_), map_.rows, nullptr)
        ->add_lines(Entries::plain, gather(x, kept_), out, true);
    for (const int j : kept_) rest[j] = 0;
  }
  if ((rest.array() == 0).all()) return out;
  return out + (map_.blocks[0].matrix.by_rows() ? map_.transposed_times(rest) : map_.times(rest));
}

}  // namespace sartor
