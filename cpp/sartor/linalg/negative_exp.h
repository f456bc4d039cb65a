// The exponential of many numbers that are not positive, as kernels and the softmax need it.
#pragma once

#include <array>
#include <bit>
#include <numbers>

#include "sartor/linalg/types.h"

namespace sartor {

// Beyond this, exp(-t) is taken for zero: subnormal numbers would slow every later product.
inline constexpr double kUnderflow = 600;
inline constexpr auto kInverseFactorials = [] {
  std::array<double, 13> all{1};
  for (int k = 1; k < 13; ++k) all[k] = all[k - 1] / k;
  return all;
}();

// t -> exp(-rate t), for t >= 0, as a power of two times a Taylor series. With no special cases and no division, it is
// faster than Eigen's.
inline void negative_exp(Span values, double rate = 1) {
  constexpr double kRounder = 0x1.8p52;  // a sum with it has the nearest integer in its last bits
  constexpr double kLogHigh = 0x1.62e42feep-1, kLogLow = 0x1.a39ef35793c76p-33;
  double* __restrict t = values.data();
  for (Index i = 0, count = values.size(); i < count; ++i) {
    const double x = -rate * t[i], rounded = x * std::numbers::log2e + kRounder, power = rounded - kRounder;
    const double r = x - power * kLogHigh - power * kLogLow, r2 = r * r;
    double even = kInverseFactorials[12], odd = kInverseFactorials[11];
#pragma GCC unroll 5
    for (int k = 10; k > 0; k -= 2)
      even = even * r2 + kInverseFactorials[k], odd = odd * r2 + kInverseFactorials[k - 1];
    const double series = 1 + r * (odd + r * even);
    const auto bits = std::bit_cast<std::uint64_t>(series) + (std::bit_cast<std::uint64_t>(rounded) << 52);
    t[i] = x < -kUnderflow ? 0 : std::bit_cast<double>(bits);
  }
}

}  // namespace sartor
