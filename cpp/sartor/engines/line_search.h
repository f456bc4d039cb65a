// Finds where a convex function's derivative along a line turns positive. The caller makes the trials: one at a time
// where they are cheap, and in batches where each request takes a round.
#pragma once

#include "sartor/linalg/types.h"

namespace sartor {

class LineSearch {
 public:
  // `descent` is the derivative at 0, and by `overshoot` of that it may have turned at the end of a step.
  LineSearch(double descent, double limit, double overshoot = 0.01)
      : descent_(descent), limit_(limit), overshoot_(overshoot), at_low_(descent) {}

  bool accepts(double t, double slope) const {
    return slope <= -overshoot_ * descent_ && (t >= limit_ || slope >= (t == 1 ? 0.1 : 0.02) * descent_);
  }
  // Returns whether t is short of the minimum.
  bool note(double t, double slope) {
    slope < 0 ? (low_ = t, at_low_ = slope) : (high_ = t, at_high_ = slope);
    return slope < 0;
  }
  // Whether the minimum is known to within this share of the step.
  bool is_within(double share) const { return high_ < kInfinity && high_ - low_ <= share * high_; }
  double safe() const { return low_; }
  double interpolated() const { return std::isfinite(at_high_) ? low_ + (high_ - low_) * crossing() : low_; }

  // The trial after t: Newton's, where that can be trusted.
  double next(double t, double slope, double curvature) {
    const double newton = t - slope / curvature, span = high_ - low_;
    const int earlier = trials_++;
    if (high_ == kInfinity) return std::min({newton > t ? newton : kInfinity, 10 * t, limit_});
    if (earlier >= 6 && earlier % 2 == 0) return low_ > 0 ? std::sqrt(low_ * high_) : high_ / 100;
    if (newton > low_ + 1e-4 * span && newton < high_) return newton;
    return low_ + span * (crossing() > 0.01 ? std::min(crossing(), 0.9) : 0.01 + 0.09 * (low_ > 0));
  }
  // Trials in rising order and in equal ratios. Until one falls short, each batch reaches further down.
  Vector batch(Index count) {
    const double top = std::min(high_, limit_), reach = std::pow(count < 20 ? 0.03 : 1e-3, 1 << std::min(trials_++, 2));
    return top * Vector::LinSpaced(count, std::log(low_ > 0 ? low_ / top : reach), 0).array().exp().min(1.0);
  }

 private:
  double crossing() const { return at_low_ / (at_low_ - at_high_); }

  const double descent_, limit_, overshoot_;
  double low_ = 0, high_ = kInfinity, at_low_, at_high_ = kInfinity;
  int trials_ = 0;
};

}  // namespace sartor
