#include "sartor/kernels/comparison.h"

#include "sartor/kernels/strips.h"
#include "sartor/linalg/runtime.h"
#include "sartor/linalg/thin.h"

namespace sartor {
namespace {

constexpr Index kFewFeatures = 20;  // up to here, differences are as fast as a matrix product
constexpr Index kFewColumns = 10;   // up to here, packing the rows costs more than it saves
// A distance below this share of its two points' sizes has lost digits to cancellation, and is computed again.
constexpr double kCancelled = 1e-2;

using Eigen::internal::pabs, Eigen::internal::pmadd, Eigen::internal::pmul, Eigen::internal::psub;
using strips::Packet, strips::pset1;

}  // namespace

Points::Points(const Matrix& rows, bool keep_sparse) : count(rows.rows()), features(rows.columns()) {
  if (keep_sparse) {
    sparse = transposed(rows.transposed().to_sparse());
  } else {
    dense = rows.transposed().to_dense();
  }
}

Comparison::Comparison(const Points& left, const Points& right, Measure measure, Vector scales)
    : left_(left), right_(right), measure_(measure), scaled_(scales.size() > 0), scales_(std::move(scales)) {
  if (!scaled_) scales_.setOnes(left.features);
  centre_.setZero(left.sparse ? 0 : left.features);
  if (!left.sparse && measure != Measure::dot) {
    const Index some = std::min<Index>(left.count, 256);
    for (Index k = 0; k < some; ++k) centre_ += left.dense.col(k * left.count / some) / some;
    double spread = 0;
    for (Index k = 0; k < some; ++k)
      spread += (left.dense.col(k * left.count / some) - centre_).cwiseProduct(scales_).squaredNorm() / some;
    // Points that lie about the origin anyway can be multiplied where they are.
    if (centre_.cwiseProduct(scales_).squaredNorm() <= 2 * spread) centre_.setZero();
  }
  left_sizes_ = sizes_of(left), right_sizes_ = &left == &right ? left_sizes_ : sizes_of(right);
}

bool Comparison::by_differences() const {
  return !left_.sparse &&
         (measure_ == Measure::manhattan || (measure_ != Measure::dot && left_.features <= kFewFeatures));
}

double Comparison::cost() const {
  if (!left_.sparse) return 0.1 + (by_differences() ? 1 : 0.9) * kProductCost * left_.features;
  const double each = static_cast<double>(left_.sparse->entries()) / left_.count;
  return 1 + 0.1 * each + square(each) / left_.features;
}

Vector Comparison::sizes_of(const Points& points) const {
  const bool absolute = measure_ == Measure::manhattan;
  Vector sizes = Vector::Zero(points.count);
  for (Index i = 0; i < points.count; ++i) {
    if (const std::optional<Sparse>& rows = points.sparse) {
      for (Index k = rows->start[i]; k < rows->start[i + 1]; ++k) {
        const double value = rows->value[k] * scales_[rows->index[k]];
        sizes[i] += absolute ? std::abs(value) : square(value);
      }
    } else {
      const auto point = (points.dense.col(i) - centre_).cwiseProduct(scales_);
      sizes[i] = absolute ? point.lpNorm<1>() : point.squaredNorm();
    }
  }
  return sizes;
}

Dense Comparison::centred(const Points& points, Chosen chosen) const {
  Dense block(points.features, length(chosen));
  for (Index k = 0; k < block.cols(); ++k) block.col(k) = (points.dense.col(chosen[k]) - centre_).cwiseProduct(scales_);
  return block;
}

void Comparison::fill(Chosen rows, Chosen columns, DenseSpan out) const {
  if (by_differences()) return fill_differences(rows, columns, out);
  left_.sparse ? fill_sparse(rows, columns, out) : fill_products(rows, columns, out);
  if (measure_ != Measure::dot) to_distances(rows, columns, out);
}

void Comparison::fill_differences(Chosen rows, Chosen columns, DenseSpan out) const {
  const auto run = [&](auto add) {
    strips::fill({left_.dense, rows}, {right_.dense, columns}, out,
                 [add](Packet sum, Index k, Packet a, Packet b) { return add(sum, k, psub(a, b)); });
  };
  const double* scales = scales_.data();
  if (measure_ == Measure::manhattan)
    return run([=](Packet sum, Index k, Packet gap) { return pmadd(pabs(gap), pset1<Packet>(scales[k]), sum); });
  if (!scaled_) return run([](Packet sum, Index, Packet gap) { return pmadd(gap, gap, sum); });
  run([=](Packet sum, Index k, Packet gap) { return gap = pmul(gap, pset1<Packet>(scales[k])), pmadd(gap, gap, sum); });
}

void Comparison::fill_products(Chosen rows, Chosen columns, DenseSpan out) const {
  const auto multiply = [](Packet sum, Index, Packet a, Packet b) { return pmadd(a, b, sum); };
  const bool in_place = !scaled_ && (centre_.array() == 0).all();
  const bool adjacent = std::ranges::adjacent_find(rows, [](int i, int j) { return j != i + 1; }) == rows.end();
  if (length(columns) <= kFewColumns && in_place && adjacent && !rows.empty()) {
    out.setZero();
    return add_thin_transposed_product(out, 1, left_.dense.middleCols(rows[0], length(rows)), centred(right_, columns));
  }
  if (in_place) return strips::fill({left_.dense, rows}, {right_.dense, columns}, out, multiply);
  strips::fill({centred(left_, rows), sequence(length(rows))}, {centred(right_, columns), sequence(length(columns))},
               out, multiply);
}

// Gives each pair's overlap: half of what their shared features take off the sum of their sizes.
void Comparison::fill_sparse(Chosen rows, Chosen columns, DenseSpan out) const {
  Sparse block(left_.features);
  for (const int i : rows) block.append_row(*left_.sparse, i), block.end_row();
  const Sparse by_feature = transposed(block);
  const Sparse& others = *right_.sparse;
  out.setZero();
  for (Index j = 0; j < length(columns); ++j) {
    for (Index k = others.start[columns[j]]; k < others.start[columns[j] + 1]; ++k) {
      const int feature = others.index[k];
      const double value = others.value[k], scale = scales_[feature];
      if (measure_ != Measure::manhattan) {
        by_feature.view().add_to(feature, value * scale * scale, &out(0, j));
        continue;
      }
      for (Index l = by_feature.start[feature]; l < by_feature.start[feature + 1]; ++l) {
        const double own = by_feature.value[l];
        out(by_feature.index[l], j) += (own > 0) == (value > 0) ? scale * std::min(std::abs(own), std::abs(value)) : 0;
      }
    }
  }
}

void Comparison::to_distances(Chosen rows, Chosen columns, DenseSpan overlaps) const {
  const Vector sizes = gather(left_sizes_, rows);
  for (Index j = 0; j < length(columns); ++j) {
    auto distances = overlaps.col(j).array();
    const auto both = sizes.array() + right_sizes_[columns[j]];
    distances = both - 2 * distances;
    if ((distances - kCancelled * both).minCoeff() >= 0) continue;
    for (Index i = 0; i < length(rows); ++i) {
      if (distances[i] < kCancelled * both[i]) distances[i] = exact_distance(rows[i], columns[j]);
    }
  }
}

double Comparison::exact_distance(int row, int column) const {
  if (!left_.sparse) return (left_.dense.col(row) - right_.dense.col(column)).cwiseProduct(scales_).squaredNorm();
  const Sparse &a = *left_.sparse, &b = *right_.sparse;
  double total = 0;
  for (Index k = a.start[row], l = b.start[column]; k < a.start[row + 1] || l < b.start[column + 1];) {
    const Index in_a = k < a.start[row + 1] ? a.index[k] : a.columns;
    const Index in_b = l < b.start[column + 1] ? b.index[l] : b.columns;
    const double gap = (in_a <= in_b ? a.value[k++] : 0) - (in_b <= in_a ? b.value[l++] : 0);
    const double scaled = gap * scales_[std::min(in_a, in_b)];
    total += measure_ == Measure::manhattan ? std::abs(scaled) : square(scaled);
  }
  return total;
}

}  // namespace sartor
