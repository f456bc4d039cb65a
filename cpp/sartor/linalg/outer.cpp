// P P' by a kernel of our own, which can multiply in single precision and sum in double. It packs P once for both
// sides of the product.
#include "sartor/linalg/dense.h"
#include "sartor/linalg/runtime.h"

#ifdef __GNUC__
#pragma GCC diagnostic ignored "-Wignored-attributes"  // raised by Eigen's blocks of packets
#endif

namespace sartor {
namespace {

using Eigen::internal::packet_traits, Eigen::internal::pload, Eigen::internal::pmadd, Eigen::internal::pset1,
    Eigen::internal::pstore;

constexpr Index kDepth = 256;  // columns of P at a time

// A tile of sums that stays in registers: up to three packets of rows, by kWide columns.
constexpr int kWide = packet_traits<double>::size >= 4 ? std::min<int>(packet_traits<double>::size, 8) : 3;

// Some columns of P in bands of rows. Within a band, one column follows another.
template <class Entry>
class Bands {
 public:
  using Packet = typename packet_traits<Entry>::type;
  static constexpr int kLanes = packet_traits<Entry>::size, kHeight = 3 * kLanes;

  Bands(Index rows, Index depth) : rows_(rows), entries_(kHeight * depth, (rows + kHeight - 1) / kHeight) {
    entries_.rightCols(1).setZero();
  }

  // P is `panel`, or its transpose.
  void pack(DenseView panel, bool transpose) {
    depth_ = transpose ? panel.rows() : panel.cols();
    parallel_ranges(entries_.cols(), 0.3 * panel.size(), [&](Index first, Index count) {
      for (Index band = first; band < first + count; ++band) {
        const Index top = band * kHeight, height = std::min<Index>(kHeight, rows_ - top);
        Entry* __restrict target = entries_.col(band).data();
        if (transpose) {
          pack_rows(&panel.coeffRef(0, top), panel.outerStride(), height, target);
        } else if (height == kHeight) {
          pack_columns(&panel.coeffRef(top, 0), panel.outerStride(), std::integral_constant<int, kHeight>(), target);
        } else {
          pack_columns(&panel.coeffRef(top, 0), panel.outerStride(), height, target);
        }
      }
    });
  }

  void add_to(DenseSpan out, double factor, Index first) const {
    const double low = square(first), area = square(rows_) - low;
    const int parts = parts_for(kProductCost * sizeof(Entry) / 8 * area / 2 * depth_);
    // Shares of equal area.
    const auto edge = [&](int part) {
      const Index row = std::lround(std::sqrt(low + area * part / parts) / kLanes) * kLanes;
      return part == parts ? rows_ : std::clamp(row, first / kLanes * kLanes, rows_);
    };
    parallel(parts, [&](int part) {
      constexpr Index kCached = 192;  // rows whose bands stay in the cache while the columns go by
      const Index end = edge(part + 1);
      for (Index top = part == 0 ? first / kLanes * kLanes : edge(part), bottom; top < end; top = bottom) {
        bottom = std::min(end, top / kHeight * kHeight + kCached);
        if (top > 1000) checkpoint();
        add_rows({out, factor, first, bottom}, top);
      }
    });
  }

 private:
  struct Target {
    DenseSpan& out;
    double factor;
    Index first, end;  // of the rows to write
  };

  // Products of what is left are normal numbers, which processors multiply at full speed.
  static Entry narrowed(double value) {
    const auto entry = static_cast<Entry>(value);
    return sizeof(Entry) == 4 && std::abs(entry) < 1e-18f ? 0 : entry;
  }

  void pack_columns(const double* __restrict source, Index stride, auto height, Entry* __restrict target) const {
    for (Index k = 0; k < depth_; ++k) {
      for (Index i = 0; i < height; ++i) target[k * kHeight + i] = narrowed(source[k * stride + i]);
    }
  }

  // Squares of entries are turned round in registers.
  void pack_rows(const double* __restrict source, Index stride, Index height, Entry* __restrict target) const {
    using Doubles = packet_traits<double>::type;
    constexpr Index kSide = packet_traits<double>::size;
    const Index whole = depth_ / kSide * kSide;
    for (Index i = 0; i < height; i += kSide) {
      for (Index k = 0; k < whole; k += kSide) {
        Eigen::internal::PacketBlock<Doubles, kSide> square;
        for (Index l = 0; l < kSide; ++l)
          square.packet[l] = Eigen::internal::ploadu<Doubles>(source + std::min(i + l, height - 1) * stride + k);
        Eigen::internal::ptranspose(square);
        alignas(Doubles) double turned[kSide][kSide];
        for (Index l = 0; l < kSide; ++l) pstore(turned[l], square.packet[l]);
        for (Index l = 0; l < kSide; ++l) {
#pragma GCC unroll 1
          for (Index lane = 0; lane < kSide; ++lane) target[(k + l) * kHeight + i + lane] = narrowed(turned[l][lane]);
        }
      }
    }
    for (Index k = whole; k < depth_; ++k) {
      for (Index i = 0; i < height; ++i) target[k * kHeight + i] = narrowed(source[i * stride + k]);
    }
  }

  const Entry* at(Index row) const { return entries_.col(row / kHeight).data() + row % kHeight; }

  void add_rows(const Target& target, Index top) const {
    for (Index column = 0; column < target.end; column += kWide) {
      for (Index row = std::max(top, column / kLanes * kLanes); row < target.end;) {
        const Index height = std::min(kHeight - row % kHeight, target.end - row);
        height > 2 * kLanes ? add_tile<3>(target, row, column)
        : height > kLanes   ? add_tile<2>(target, row, column)
                            : add_tile<1>(target, row, column);
        row += height;
      }
    }
  }

  template <int kPackets>
  EIGEN_DONT_INLINE void add_tile(const Target& target, Index row, Index column) const {
    Packet sums[kWide][kPackets];
#pragma GCC unroll 24
    for (int k = 0; k < kWide * kPackets; ++k) sums[k / kPackets][k % kPackets] = pset1<Packet>(0);
    for (const Entry *left = at(row), *right = at(column), *end = left + depth_ * kHeight; left < end;
         left += kHeight, right += kHeight) {
      Packet entries[kPackets];
      for (int p = 0; p < kPackets; ++p) entries[p] = pload<Packet>(left + p * kLanes);
#pragma GCC unroll 8
      for (int c = 0; c < kWide; ++c) {
        const Packet weight = pset1<Packet>(right[c]);
        for (int p = 0; p < kPackets; ++p) sums[c][p] = pmadd(entries[p], weight, sums[c][p]);
      }
    }
    constexpr int kRows = kPackets * kLanes;
    alignas(Packet) Entry tile[kWide][kRows];
#pragma GCC unroll 24
    for (int k = 0; k < kWide * kPackets; ++k)
      pstore(&tile[k / kPackets][k % kPackets * kLanes], sums[k / kPackets][k % kPackets]);
    const double factor = target.factor;
    for (Index c = 0; c < kWide && column + c < target.end; ++c) {
      double* __restrict sum = &target.out(row, column + c);
      const Index begin = std::max({row, column + c, target.first}) - row,
                  end = std::min<Index>(kRows, target.end - row);
      if (begin == 0 && end == kRows) {
        for (Index i = 0; i < kRows; ++i) sum[i] += factor * tile[c][i];
      } else {
        for (Index i = begin; i < end; ++i) sum[i] += factor * tile[c][i];
      }
    }
  }

  const Index rows_;
  Index depth_ = 0;
  Eigen::MatrixX<Entry> entries_;  // a column for each band
};

// Whether every row of P is zero, or far from both ends of the range of single precision.
bool fits_singles(DenseView panel, bool transpose) {
  Vector most = Vector::Zero(transpose ? panel.cols() : panel.rows());
  for (Index j = 0; j < panel.cols(); ++j)
    transpose ? void(most[j] = largest(panel.col(j))) : void(most = most.cwiseMax(panel.col(j).cwiseAbs()));
  return (most.array() == 0 || (most.array() > 1e-12 && most.array() < 1e12)).all();
}

template <class Entry>
void add_in_bands(DenseSpan out, double factor, DenseView panel, bool transpose, Index first) {
  const Index depth = transpose ? panel.rows() : panel.cols();
  Bands<Entry> bands(out.rows(), std::min(depth, kDepth));
  for (Index begin = 0; begin < depth; begin += kDepth) {
    if (begin > 0) checkpoint();
    const Index count = std::min(kDepth, depth - begin);
    bands.pack(transpose ? DenseView(panel.middleRows(begin, count)) : panel.middleCols(begin, count), transpose);
    bands.add_to(out, factor, first);
  }
}

}  // namespace

void add_outer(DenseSpan out, double factor, DenseView panel, bool transpose, Index first, Precision precision) {
  if (panel.size() == 0 || first >= out.rows()) return;
  const bool in_singles = precision == Precision::rough && out.rows() - first >= 48 && fits_singles(panel, transpose);
  (in_singles ? add_in_bands<float> : add_in_bands<double>)(out, factor, panel, transpose, first);
}

}  // namespace sartor
