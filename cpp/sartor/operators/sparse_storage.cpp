#include "sartor/linalg/runtime.h"
#include "sartor/operators/storage.h"

namespace sartor {
namespace {

class SparseStorage : public Storage {
 public:
  SparseStorage(SparseView view, std::shared_ptr<const void> owner)
      : Storage(view.rows, view.columns), view_(view), owner_(std::move(owner)) {}

  double entries() const override { return static_cast<double>(view_.entries()); }
  double cost() const override { return 0.5 * entries() + 2.0 * lines; }
  const SparseView* sparse() const override { return &view_; }

  void dot_lines(Entries mode, DenseView x, DenseSpan out) const override {
    for (Index copy = 0; copy < x.cols(); ++copy) {
      const double* factors = x.col(copy).data();
      double* result = out.col(copy).data();
      parallel_ranges(view_.entries() + 1, cost(), [&](Index first, Index count) {
        const Index end = line_at(first + count);
        with_mode(mode, [&](auto constant) {
          for (Index i = line_at(first); i < end; ++i) result[i] = dot<constant.value>(i, factors);
        });
      });
    }
  }

  void add_lines(Entries mode, DenseView x, DenseSpan out, bool) const override {
    out.setZero();
    for (Index copy = 0; copy < x.cols(); ++copy) {
      const double* factors = x.col(copy).data();
      const Indices used = where(lines, [&](Index i) { return factors[i] != 0; });
      const double work = cost() * length(used) / std::max<Index>(lines, 1) - width;
      parallel_sum(length(used), work, Span(out.col(copy)), [&](Index first, Index count, Span total) {
        with_mode(mode, [&](auto constant) {
          double* __restrict sum = total.data();
          for (const int i : std::span(used).subspan(first, count)) {
            const double factor = factors[i];
            if (constant.value == Entries::plain) view_.add_to(i, factor, sum);
            for (Index k = view_.start[i], end = view_.start[i + 1]; constant.value != Entries::plain && k < end; ++k)
              sum[view_.index[k]] += factor * entry<constant.value>(view_.value[k]);
          }
        });
      });
    }
  }

  void dot_and_add(std::span<const int> chosen, View gains, View x, Span shifts, Span out) const override {
    parallel_sum(length(chosen), 2 * cost() * length(chosen) / lines - width, out,
                 [&](Index first, Index count, Span sum) {
                   for (Index k = first; k < first + count; ++k) {
                     const double product = view_.dot(chosen[k], x.data());
                     view_.add_to(chosen[k], gains[k] * product + std::exchange(shifts[k], product), sum.data());
                   }
                 });
  }

  void add_picks(const Picks& picked, const Picks& positions, double* out, Index line_stride,
                 Index position_stride) const override {
    const Indices place = places_of(positions.source, width);
    for (Index k = 0; k < picked.size(); ++k) {
      double* target = out + picked.slot[k] * line_stride;
      for (Index l = view_.start[picked.source[k]]; l < view_.start[picked.source[k] + 1]; ++l) {
        const int at = place[view_.index[l]];
        if (at < 0) continue;
        target[positions.slot[at] * position_stride] += picked.scale[k] * positions.scale[at] * view_.value[l];
      }
    }
  }

 private:
  // Threads share out entries, not lines, which can differ widely in length.
  Index line_at(Index place) const { return std::lower_bound(view_.start, view_.start + lines, place) - view_.start; }

  template <Entries kMode>
  double dot(Index line, const double* x) const {
    if (kMode == Entries::plain) return view_.dot(line, x);
    double sum = 0;
    for (Index k = view_.start[line]; k < view_.start[line + 1]; ++k) {
      sum += entry<kMode>(view_.value[k]) * x[view_.index[k]];
    }
    return sum;
  }

  SparseView view_;
  std::shared_ptr<const void> owner_;
};

}  // namespace

std::shared_ptr<const Storage> sparse_storage(SparseView lines, std::shared_ptr<const void> owner) {
  return std::make_shared<SparseStorage>(lines, std::move(owner));
}

}  // namespace sartor
