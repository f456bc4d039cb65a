#include <array>

#include "sartor/linalg/runtime.h"
#include "sartor/operators/storage.h"

namespace sartor {
namespace {

// In nanoseconds, from the cache and from memory.
constexpr double kCachedEntry = 0.15, kFetchedByte = 0.04, kCachedBytes = 3e6;

using Packet = Eigen::internal::packet_traits<double>::type;
constexpr Index kLanes = Eigen::internal::packet_traits<double>::size;

Packet widened(const double* entries) { return Eigen::internal::ploadu<Packet>(entries); }

// Compilers split a portable conversion in halves, and then stall on joining them.
Packet widened(const float* entries) {
#if defined(EIGEN_VECTORIZE_AVX512)
  return _mm512_cvtps_pd(_mm256_loadu_ps(entries));
#elif defined(EIGEN_VECTORIZE_AVX)
  return _mm256_cvtps_pd(_mm_loadu_ps(entries));
#else
  double lanes[kLanes];
  std::copy_n(entries, kLanes, lanes);
  return widened(lanes);
#endif
}

template <Entries kMode, class Entry>
Packet load(const Entry* entries) {
  const Packet own = widened(entries);
  if (kMode == Entries::absolute) return Eigen::internal::pabs(own);
  return kMode == Entries::squared ? Eigen::internal::pmul(own, own) : own;
}

template <class Entry>
class DenseStorage : public Storage {
 public:
  DenseStorage(const Entry* data, Index lines, Index width, std::shared_ptr<const void> owner)
      : Storage(lines, width), by_line_(data, width, lines), owner_(std::move(owner)) {}

  double cost() const override {
    return std::max(kCachedEntry * entries(), kFetchedByte * (sizeof(Entry) * entries() - kCachedBytes));
  }
  const double* dense() const override { return data_as<double>(); }
  const float* singles() const override { return data_as<float>(); }

  void dot_lines(Entries mode, DenseView x, DenseSpan out) const override {
    if (x.cols() > 1) {
      out.setZero();
      return in_panels(mode, [&](Index first, DenseView panel) {
        add_product(out.middleRows(first, panel.cols()), 1, panel, true, x, false);
      });
    }
    if (x.cols() == 0) return;
    parallel_ranges(lines, cost(), [&](Index first, Index count) {
      with_mode(mode, [&](auto constant) {
        in_bunches(first, count, [&](Index done, auto size) {
          Bunch<size> bunch;
          for (Index k = 0; k < size; ++k) bunch[k] = by_line_.col(done + k).data();
          std::ranges::copy(dots<constant.value>(bunch, x.data()), &out(done, 0));
        });
      });
    });
  }

  void add_lines(Entries mode, DenseView x, DenseSpan out, bool may_skip) const override {
    out.setZero();
    if (x.cols() > 1) {
      return in_panels(mode, [&](Index first, DenseView panel) {
        add_product(out, 1, panel, false, x.middleRows(first, panel.cols()), false);
      });
    }
    if (x.cols() == 0) return;
    const double* factors = x.data();
    const Indices used = where(lines, [&](Index i) { return !may_skip | (factors[i] != 0); });
    const double work = cost() * length(used) / std::max<Index>(lines, 1);
    with_mode(mode, [&](auto constant) {
      const auto add_some = [&](Index first, Index count, Index begin, Index end, double* sum) {
        in_bunches(first, count, [&](Index done, auto size) {
          std::array<double, size> own;
          for (Index k = 0; k < size; ++k) own[k] = factors[used[done + k]];
          add<constant.value>(lines_at<size>(std::span(used).subspan(done)), own, begin, end, sum);
        });
      };
      if (width >= 8 * length(used)) {
        parallel_ranges(width, work,
                        [&](Index first, Index count) { add_some(0, length(used), first, first + count, out.data()); });
      } else {
        parallel_sum(length(used), work, Span(out.col(0)),
                     [&](Index first, Index count, Span sum) { add_some(first, count, 0, width, sum.data()); });
      }
    });
  }

  void dot_and_add(std::span<const int> chosen, View gains, View x, Span shifts, Span out) const override {
    parallel_sum(length(chosen), cost() * length(chosen) / lines, out, [&](Index first, Index count, Span sum) {
      in_bunches(first, count, [&](Index done, auto size) {
        const auto bunch = lines_at<size>(chosen.subspan(done));
        std::array<double, size> factors = dots<Entries::plain>(bunch, x.data());
        for (Index k = 0; k < size; ++k)
          factors[k] = gains[done + k] * factors[k] + std::exchange(shifts[done + k], factors[k]);
        add<Entries::plain>(bunch, factors, 0, width, sum.data());
      });
    });
  }

  void add_picks(const Picks& picked, const Picks& positions, double* out, Index line_stride,
                 Index position_stride) const override {
    const Index count = positions.size();
    const double* scale = positions.scale.data();
    if (count == 0) return;
    if (position_stride == 1) {
      const Index lead = 1 + 512 / count;  // lines to ask for ahead of their use
      for (Index k = 0; k < picked.size(); ++k) {
        const Entry* __restrict line = by_line_.col(picked.source[k]).data();
        const Entry* later = by_line_.col(picked.source[std::min(k + lead, picked.size() - 1)]).data();
        double* __restrict target = out + picked.slot[k] * line_stride;
        const double factor = picked.scale[k];
        if (positions.consecutive) {
          add_scaled(line + positions.source[0], later + positions.source[0], factor, scale, count,
                     target + positions.slot[0]);
          continue;
        }
        for (Index l = 0; l < count; ++l) {
          Eigen::internal::prefetch(later + positions.source[l]);
          target[positions.slot[l]] += factor * scale[l] * line[positions.source[l]];
        }
      }
      return;
    }
    // A transposition. Each line is read in order into a buffer, which is then written in whole cache lines.
    constexpr Index kLines = 32, kPositions = 512;
    std::vector<double> buffer(std::min(kLines, picked.size()) * std::min(kPositions, count));
    for (Index first = 0; first < picked.size(); first += kLines) {
      const Picks some = picked.part(first, std::min(kLines, picked.size() - first));
      for (Index begin = 0; begin < count; begin += kPositions) {
        const Picks at = positions.part(begin, std::min(kPositions, count - begin));
        for (Index k = 0; k < some.size(); ++k) {
          const Entry* line = by_line_.col(some.source[k]).data();
          const Entry* later = by_line_.col(picked.source[std::min(first + k + 2, picked.size() - 1)]).data();
          for (Index l = 0; l < at.size(); ++l) {
            Eigen::internal::prefetch(later + at.source[l]);
            buffer[l * some.size() + k] = line[at.source[l]];
          }
        }
        for (Index l = 0; l < at.size(); ++l) {
          const double* __restrict read = &buffer[l * some.size()];
          double* __restrict target = out + at.slot[l] * position_stride;
          if (line_stride == 1 && some.consecutive) {
            const double* later = out + at.slot[std::min(l + 4, at.size() - 1)] * position_stride + some.slot[0];
            for (Index k = 0; k < some.size(); k += 8) Eigen::internal::prefetch(later + k);
            for (Index k = 0; k < some.size(); ++k) target[some.slot[0] + k] += some.scale[k] * at.scale[l] * read[k];
          } else {
            for (Index k = 0; k < some.size(); ++k)
              target[some.slot[k] * line_stride] += some.scale[k] * at.scale[l] * read[k];
          }
        }
      }
    }
  }

 private:
  static constexpr Index kTogether = 8;
  static constexpr bool kIsDouble = std::is_same_v<Entry, double>;

  template <class Wanted>
  const Wanted* data_as() const {
    if constexpr (std::is_same_v<Wanted, Entry>) return by_line_.data();
    return nullptr;
  }

  static void add_scaled(const Entry* line, const Entry* later, double factor, const double* scale, Index count,
                         double* target) {
    using namespace Eigen::internal;
    Index l = 0;
    for (; l + kLanes <= count; l += kLanes) {
      prefetch(later + l);
      const Packet factors = pmul(pset1<Packet>(factor), ploadu<Packet>(scale + l));
      pstoreu(target + l, pmadd(factors, widened(line + l), ploadu<Packet>(target + l)));
    }
    prefetch(later + l);
    for (Index rest = 0; rest < kLanes - 1 && l < count; ++rest, ++l) target[l] += factor * scale[l] * line[l];
  }

  // Calls job(first line, the entries of some lines as doubles).
  template <class Job>
  void in_panels(Entries mode, Job job) const {
    if constexpr (kIsDouble) {
      if (mode == Entries::plain) return job(0, by_line_);
    }
    const Index step = std::max<Index>(kTogether, 50'000 / std::max<Index>(width, 1));
    Dense panel;
    for (Index first = 0; first < lines; first += step) {
      panel.resize(width, std::min(step, lines - first));
      with_mode(mode, [&](auto constant) {
        std::transform(&by_line_.data()[first * width], &by_line_.data()[first * width] + panel.size(), panel.data(),
                       [](double value) { return entry<decltype(constant)::value>(value); });
      });
      job(first, panel);
    }
  }

  // Several lines at a time share the loads of the vector, and keep as many streams from memory going.
  template <size_t kSize>
  using Bunch = std::array<const Entry*, kSize>;

  // Calls job(first, size as a compile-time constant).
  static void in_bunches(Index first, Index count, auto job) {
    const Index end = first + count;
    for (; first + kTogether <= end; first += kTogether) job(first, std::integral_constant<Index, kTogether>());
    for (; first < end; ++first) job(first, std::integral_constant<Index, 1>());
  }

  template <size_t kSize>
  Bunch<kSize> lines_at(std::span<const int> chosen) const {
    Bunch<kSize> bunch;
    for (size_t k = 0; k < kSize; ++k) bunch[k] = by_line_.col(chosen[k]).data();
    return bunch;
  }

  // Short lines end before the processor has noticed them as streams, so ask for what the next bunch is likely to read.
  Index ahead() const { return width <= 1024 ? kTogether * width * (1 + 64 / (width + 1)) : 256; }

  template <Entries kMode, size_t kSize>
  std::array<double, kSize> dots(const Bunch<kSize>& bunch, const double* x) const {
    using namespace Eigen::internal;
    Packet sums[kSize];
    for (Packet& sum : sums) sum = pset1<Packet>(0);
    const Index whole = width / kLanes * kLanes, later = ahead();
    for (Index l = 0; l < whole; l += kLanes) {
      const Packet factors = ploadu<Packet>(x + l);
#pragma GCC unroll 8
      for (size_t k = 0; k < kSize; ++k) {
        prefetch(bunch[k] + l + later);
        sums[k] = pmadd(load<kMode>(bunch[k] + l), factors, sums[k]);
      }
    }
    std::array<double, kSize> totals;
#pragma GCC unroll 8
    for (size_t k = 0; k < kSize; ++k) totals[k] = predux(sums[k]);
    for (Index l = whole; l < width; ++l) {
      for (size_t k = 0; k < kSize; ++k) totals[k] += entry<kMode>(bunch[k][l]) * x[l];
    }
    return totals;
  }

  template <Entries kMode, size_t kSize>
  void add(const Bunch<kSize> bunch, const std::array<double, kSize> factors, Index begin, Index end,
           double* __restrict sum) const {
    using namespace Eigen::internal;
    const Index later = ahead();
    Index l = begin;
    for (; l + kLanes <= end; l += kLanes) {
      Packet total = ploadu<Packet>(sum + l);
#pragma GCC unroll 8
      for (size_t k = 0; k < kSize; ++k) {
        prefetch(bunch[k] + l + later);
        total = pmadd(load<kMode>(bunch[k] + l), pset1<Packet>(factors[k]), total);
      }
      pstoreu(sum + l, total);
    }
    for (; l < end; ++l) {
      for (size_t k = 0; k < kSize; ++k) sum[l] += factors[k] * entry<kMode>(bunch[k][l]);
    }
  }

  Eigen::Map<const Eigen::MatrixX<Entry>> by_line_;  // a column for each line
  std::shared_ptr<const void> owner_;
};

}  // namespace

template <class Entry>
std::shared_ptr<const Storage> dense_storage(const Entry* data, Index lines, Index width,
                                             std::shared_ptr<const void> owner) {
  return std::make_shared<DenseStorage<Entry>>(data, lines, width, std::move(owner));
}
template std::shared_ptr<const Storage> dense_storage(const double*, Index, Index, std::shared_ptr<const void>);
template std::shared_ptr<const Storage> dense_storage(const float*, Index, Index, std::shared_ptr<const void>);

}  // namespace sartor
