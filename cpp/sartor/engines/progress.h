// Tells an engine for a quadratic problem when to give up, and when to compute Q x afresh.
#pragma once

#include "sartor/engines/engine.h"

namespace sartor {

// The gap may rise for many rounds while the value falls, and the value settles long before the gap does.
class Progress {
 public:
  bool continues(const StandardForm& model, const Goal& goal, const Iterate& point, const Vector& diagonal) {
    const double value = point.x.dot(point.qx) / 2 + model.penalty.values(point.x).sum();
    const double terms = point.x.cwiseAbs().dot(point.qx.cwiseAbs()) + point.x.cwiseAbs2().dot(diagonal);
    const bool falls = std::abs(std::exchange(last_value_, value) - value) > 0.1 * goal.target + 1e-14 * terms;
    const bool closes = goal.gap > 0 && goal.gap < 0.8 * best_gap_;
    if (closes) best_gap_ = goal.gap;
    fruitless_rounds_ = falls || closes ? 0 : fruitless_rounds_ + 1;
    return fruitless_rounds_ < kPatience && ++rounds_ < kMostRounds;
  }

  // Q x is updated move by move, and the rounding of a path much longer than x must not reach the certificate.
  bool has_drifted(const Vector& move, const Vector& x, const Vector& diagonal) {
    travelled_ += move.cwiseAbs().dot(diagonal.cwiseSqrt());
    const bool drifted = travelled_ > 100 * x.cwiseAbs().dot(diagonal.cwiseSqrt());
    if (drifted) travelled_ = 0;
    return drifted;
  }

 private:
  static constexpr int kPatience = 15, kMostRounds = 500;

  double last_value_ = kInfinity, best_gap_ = kInfinity, travelled_ = 0;
  int rounds_ = 0, fruitless_rounds_ = 0;
};

}  // namespace sartor
