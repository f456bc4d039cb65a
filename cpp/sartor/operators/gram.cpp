#include "sartor/operators/gram.h"

#include "sartor/linalg/runtime.h"
#include "sartor/operators/submatrix.h"

namespace sartor {
namespace {

constexpr Index kStrip = 256;

double dense_cost(double rows, double columns) { return rows * columns * (1 + 0.4 * kProductCost * columns); }
double sparse_cost(double rows, double entries) { return 2 * entries + 0.5 * entries * entries / std::max(rows, 1.0); }

void add_sparse_rows(SparseView rows, double sign, DenseSpan out, Index first) {
  const Index stride = out.outerStride();
  for (Index row = 0; row < rows.rows; ++row) {
    const int* index = rows.index + rows.start[row];
    const double* value = rows.value + rows.start[row];
    const Index count = rows.count(row);
    const bool plain = first == 0 && std::is_sorted(index, index + count);
    Index k = 0;
    // Two columns at a time halve the loops, whose uneven lengths are hard to predict.
    for (; plain && k + 1 < count; k += 2) {
      double* __restrict one = out.data() + index[k] * stride, * __restrict other = out.data() + index[k + 1] * stride;
      const double factor = sign * value[k], next = sign * value[k + 1];
      one[index[k]] += factor * value[k];
      for (Index l = k + 1; l < count; ++l) one[index[l]] += factor * value[l], other[index[l]] += next * value[l];
    }
    for (; k < count; ++k) {
      const double factor = sign * value[k];
      for (Index l = k; l < count; ++l) {
        const Index high = std::max(index[k], index[l]), low = std::min(index[k], index[l]);
        out.data()[high + low * stride] += high >= first ? factor * value[l] : 0.0;
      }
    }
  }
}

void add_strips(const Submatrix& part, Index begin, Index count, double sign, DenseSpan out, Index first,
                Precision precision) {
  const bool along_columns = part.along_columns();
  Sparse sparse;
  Vector buffer;
  for (Index top = begin; top < begin + count; top += kStrip) {
    if (top > begin) checkpoint();
    const Index rows = std::min(kStrip, begin + count - top);
    const Submatrix::Extent extent = part.extent(top, rows);
    const Index width = extent.end - extent.first;
    if (extent.end <= first) continue;
    if (sparse_cost(rows, extent.entries) < dense_cost(rows, width)) {
      part.read_rows(top, rows, sparse);
      add_sparse_rows(sparse, sign, out, first);
      continue;
    }
    buffer.resize(std::min(kStrip, count) * part.columns());
    Eigen::Map<Dense> strip(buffer.data(), along_columns ? rows : part.columns(),
                            along_columns ? part.columns() : rows);
    auto used = along_columns ? strip.block(0, extent.first, rows, width) : strip.block(extent.first, 0, width, rows);
    const Index row_stride = along_columns ? 1 : strip.rows(), column_stride = along_columns ? strip.rows() : 1;
    parallel_ranges(rows, 0.5 * used.size(), [&](Index from, Index share) {
      (along_columns ? used.block(from, 0, share, width) : used.block(0, from, width, share)).setZero();
      part.add_to(top + from, share, strip.data() + from * row_stride, row_stride, column_stride);
    });
    add_outer(out.block(extent.first, extent.first, width, width), sign, used, along_columns,
              std::max<Index>(first - extent.first, 0), precision);
  }
}

}  // namespace

double gram_cost(double rows, double columns, double entries) {
  return std::min(dense_cost(rows, columns), sparse_cost(rows, entries));
}

void add_gram(const Operator& map, const Indices& rows, View weights, const Indices& columns, DenseSpan out,
              Index first, Precision precision) {
  const Index used = (weights.array() != 0).count();
  if (used == 0 || columns.empty()) return;
  const double density = map.entries() / map.rows / map.columns;
  const double work = gram_cost(used, length(columns), density * used * length(columns));
  // Threads take rows when a sum of their own is cheap beside the work, and otherwise share each product.
  const bool by_rows = work * (1 - square(1.0 * first / out.rows())) > 10.0 * out.size() && out.size() <= 4'000'000;
  // The lists of a few thousand rows stay in the cache, but other layouts are searched whole for each list.
  const bool is_direct = std::ranges::all_of(map.blocks, [](const Block& block) {
    return block.rows.consecutive() && (!block.matrix.is_sparse() || block.matrix.by_rows());
  });
  const Index chunk = is_direct ? std::max<Index>(16 * kStrip, 4 * map.columns) : weights.size();
  const auto add_rows = [&](Index begin, Index count, DenseSpan sum) {
    for (const double sign : {1.0, -1.0}) {
      const auto own = weights.segment(begin, count);
      if ((sign * own).maxCoeff() <= 0) continue;
      Indices chosen = where(count, [&](Index k) { return sign * own[k] > 0; });
      const Vector roots = gather(own, chosen).cwiseAbs().cwiseSqrt();
      for (int& k : chosen) k = rows[begin + k];
      const Submatrix part(map, chosen, columns, roots);
      parallel_sum(part.rows(), by_rows && !is_direct ? work * part.rows() / used : 0, sum,
                   [&](Index top, Index share, DenseSpan own_sum) {
                     add_strips(part, top, share, sign, own_sum, first, precision);
                   });
    }
  };
  parallel_sum(weights.size(), by_rows && is_direct ? work : 0, out, [&](Index begin, Index count, DenseSpan sum) {
    for (const Index end = begin + count; begin < end; begin += chunk)
      checkpoint(), add_rows(begin, std::min(chunk, end - begin), sum);
  });
}

GramCache::Change GramCache::change_to(View weights, const Indices& columns) const {
  Change best;
  const bool extends =
      columns.size() >= columns_.size() && std::equal(columns_.begin(), columns_.end(), columns.begin());
  if (columns_.empty() || !extends || weights.size() != weights_.size()) return best;
  const auto change_at = [&](double factor) {
    const auto differs = [&](Index i) {
      return std::abs(weights[i] - factor * weights_[i]) > 1e-14 * std::abs(weights[i]);
    };
    return Change{factor, where(weights.size(), differs), false};
  };
  best = change_at(1);
  const auto in_both = std::ranges::find_if(best.rows, [&](int i) { return weights[i] * weights_[i] > 0; });
  if (in_both != best.rows.end()) {
    if (Change scaled = change_at(weights[*in_both] / weights_[*in_both]); scaled.rows.size() < best.rows.size()) {
      best = std::move(scaled);
    }
  }
  // Subtracting rows leaves their rounding errors behind, so start afresh before those can matter.
  const Index used = (weights.array() != 0).count();
  const bool shrinks = best.factor * largest(weights_) > 1e3 * largest(weights);
  best.afresh = length(best.rows) > 0.8 * used || updated_rows_ > 20 * used || shrinks;
  return best;
}

double GramCache::stale_share(View weights, const Indices& columns) const {
  const Change change = change_to(weights, columns);
  if (change.afresh) return 1;
  const double kept = square(static_cast<double>(columns_.size()) / columns.size());
  return 1 - kept + kept * length(change.rows) / std::max<double>((weights.array() != 0).count(), 1);
}

DenseView GramCache::update(const Operator& map, View weights, const Indices& columns, Precision precision) {
  if (precision < precision_) columns_.clear();
  const Change change = change_to(weights, columns);
  precision_ = change.afresh ? precision : std::max(precision, precision_);
  const Index known = change.afresh ? 0 : length(columns_), order = length(columns);
  const Indices old_columns = std::exchange(columns_, {});  // an interrupted update leaves nothing to trust
  if (gram_.rows() < order) {
    const Index room = gram_.size() > 0 ? order + order / 3 : order;
    if (known == 0) gram_ = Dense();
    Dense grown = allocate(room, room);
    grown.topLeftCorner(known, known) = gram_.topLeftCorner(known, known);
    gram_ = std::move(grown);
  }
  auto gram = gram_.topLeftCorner(order, order), old = gram_.topLeftCorner(known, known);
  if (change.factor != 1) old *= change.factor;
  if (known > 0)
    add_gram(map, change.rows, gather(weights, change.rows) - change.factor * gather(weights_, change.rows),
             old_columns, old);
  updated_rows_ = change.afresh ? 0 : updated_rows_ + length(change.rows);
  mirrored_ = change.rows.empty() ? std::min(mirrored_, known) : 0;
  if (known < order) {
    gram.rightCols(order - known).setZero(), gram.bottomLeftCorner(order - known, known).setZero();
    add_gram(map, sequence(weights.size()), weights, columns, gram, known, precision);
  }
  weights_ = weights, columns_ = columns;
  return gram;
}

DenseView GramCache::symmetric() {
  auto gram = gram_.topLeftCorner(length(columns_), length(columns_));
  symmetrise(gram, std::exchange(mirrored_, gram.rows()));
  return gram;
}

}  // namespace sartor
