// Sums over the features for all pairs of two sets of points. One set is packed a strip at a time, with a point in each
// lane of the vector registers; the other is read where it lies.
#pragma once

#include "sartor/linalg/dense.h"

namespace sartor::strips {

using Eigen::internal::pload, Eigen::internal::ploadu, Eigen::internal::pset1, Eigen::internal::pstore;
using Packet = Eigen::internal::packet_traits<double>::type;
inline constexpr int kLanes = Eigen::internal::packet_traits<double>::size;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wignored-attributes"
using Square = Eigen::internal::PacketBlock<Packet, kLanes>;
#pragma GCC diagnostic pop
// A tile of kTall packets by kWide points stays in the registers.
inline constexpr int kTall = kLanes >= 8 ? 4 : 2, kWide = 6;
inline constexpr Index kDepth = 512;  // features at a time

// Some points, each a column of `all`.
struct Side {
  const Dense& all;
  std::span<const int> chosen;

  // Past the end, the last point stands in.
  const double* point(Index k) const { return all.col(chosen[std::min(k, length(chosen) - 1)]).data(); }
};

// Writes the features from `first` to `end` of `height` points, one feature after another.
inline void pack(Side side, Index top, Index height, Index first, Index end, double* strip) {
  for (Index lane = 0; lane < height; lane += kLanes) {
    const double* points[kLanes];
    for (int i = 0; i < kLanes; ++i) points[i] = side.point(top + lane + i);
    Index k = first;
    for (; k + kLanes <= end; k += kLanes) {
      Square block;
      for (int i = 0; i < kLanes; ++i) block.packet[i] = ploadu<Packet>(points[i] + k);
      Eigen::internal::ptranspose(block);
      for (int i = 0; i < kLanes; ++i) pstore(strip + (k - first + i) * height + lane, block.packet[i]);
    }
    for (; k < end; ++k) {
      for (int i = 0; i < kLanes; ++i) strip[(k - first) * height + lane + i] = points[i][k];
    }
  }
}

// Sets the rows from `top` of `out`, or adds to them if earlier features have been summed.
template <int kPackets, class Step>
void fill_strip(Side left, Side right, Index top, Index first, Index end, double* strip, DenseSpan out, Step step) {
  constexpr int kHeight = kPackets * kLanes;
  const Index height = std::min<Index>(kHeight, out.rows() - top);
  pack(left, top, kHeight, first, end, strip);
  for (Index column = 0; column < out.cols(); column += kWide) {
    const double* points[kWide];
    for (int c = 0; c < kWide; ++c) points[c] = right.point(column + c);
    Packet sums[kWide * kPackets];
#pragma GCC unroll 24
    for (Packet& sum : sums) sum = pset1<Packet>(0);
    for (Index k = first; k < end; ++k) {
      Packet own[kPackets];
      for (int p = 0; p < kPackets; ++p) own[p] = pload<Packet>(strip + (k - first) * kHeight + p * kLanes);
#pragma GCC unroll 6
      for (int c = 0; c < kWide; ++c) {
        const Packet other = pset1<Packet>(points[c][k]);
        for (int p = 0; p < kPackets; ++p) sums[c * kPackets + p] = step(sums[c * kPackets + p], k, own[p], other);
      }
    }
    alignas(Packet) double tile[kWide * kHeight];
#pragma GCC unroll 24
    for (int k = 0; k < kWide * kPackets; ++k) pstore(tile + k * kLanes, sums[k]);
    for (Index c = 0; c < std::min<Index>(kWide, out.cols() - column); ++c) {
      double* __restrict target = &out(top, column + c);
      if (height == kHeight && first == 0) {
        for (int p = 0; p < kPackets; ++p)
          Eigen::internal::pstoreu(target + p * kLanes, pload<Packet>(tile + c * kHeight + p * kLanes));
      } else {
        for (Index i = 0; i < height; ++i) target[i] = (first > 0 ? target[i] : 0) + tile[c * kHeight + i];
      }
    }
  }
}

// out(i, j) is the fold over the features of step(sum, feature, left's value, right's value), on packets.
template <class Step>
void fill(Side left, Side right, DenseSpan out, Step step) {
  const Index features = left.all.rows();
  Vector strip(kTall * kLanes * std::min(kDepth, features));
  for (Index first = 0; first < features; first += kDepth) {
    const Index end = std::min(first + kDepth, features);
    for (Index top = 0; top < out.rows();) {
      const bool tall = out.rows() - top > kTall / 2 * kLanes;
      (tall ? fill_strip<kTall, Step> : fill_strip<1, Step>)(left, right, top, first, end, strip.data(), out, step);
      top += (tall ? kTall : 1) * kLanes;
    }
  }
}

}  // namespace sartor::strips
