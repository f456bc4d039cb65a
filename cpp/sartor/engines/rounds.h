// What the working sets of columns and of groups share: how far to solve each round, and when to give up.
#pragma once

#include "sartor/engines/engine.h"

namespace sartor {

// `turnover` is the share of the working set that is new in a round.
class WorkingSetRounds {
 public:
  // The factor by which to reduce the violation. While the set still changes much, a rough solution ranks the others
  // well enough.
  static double accuracy(const Goal& goal, double turnover) {
    const double needed = std::clamp(0.5 * goal.remaining(), 1e-7, 0.15);
    return std::max(needed, turnover > 0.25 ? 0.1 : turnover > 0.02 ? 0.02 : turnover > 0 ? 1e-3 : 0);
  }

  bool continues(const Goal& goal, double turnover) {
    fruitless_ = turnover == 0 && goal.gap > 0.7 * best_gap_ ? fruitless_ + 1 : 0;
    if (goal.gap > 0) best_gap_ = std::min(best_gap_, goal.gap);
    return fruitless_ < 5 && ++rounds_ < kMostRounds;
  }

 private:
  static constexpr int kMostRounds = 200;

  double best_gap_ = kInfinity;
  int rounds_ = 0, fruitless_ = 0;
};

// A quadratic that one step would solve needs this many columns for a rough Gram matrix to make up for a second step.
inline constexpr double kLeastRoughColumns = 8 / kProductCost;

// Whether every term is one parabola or an equality, so that a Newton step is exact.
inline bool has_quadratic_losses(const StandardForm& model) {
  return std::ranges::all_of(model.terms, [](const Term& term) {
    const PiecewiseTable* table = table_of(term);
    return table && std::ranges::all_of(table->kinds, [](const Piecewise& f) {
             return f.pieces.size() == 1 && (f.is_smooth() || f.lower == f.upper());
           });
  });
}

}  // namespace sartor
