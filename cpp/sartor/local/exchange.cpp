// Local search over supports, which finds optima that thresholding is blind to (Beck and Eldar 2013).
#include "sartor/local/search.h"

namespace sartor {
namespace {

class Exchange {
 public:
  Exchange(Climb& climb, Candidate& best, double tolerance)
      : climb_(climb), model_(climb.at.model), best_(best), tolerance_(tolerance), rough_(std::max(tolerance, 1e-4)) {}

  // The cheaper the model, the more exchanges are tried before giving up.
  bool improve(VariableBlock& block, Index group) {
    const auto breadth = static_cast<Index>(std::clamp(1e5 / climb_.at.lagrangian.cost(), 2.0, 12.0));
    if (!climb_.start_at(best_.x, best_.multipliers)) return false;
    weights_ = block.shape ? Vector::Zero(best_.x.size()) : climb_.at.lagrangian.known_diagonal();
    weights_ = (weights_.array() > 0).select(weights_, largest(weights_) > 0 ? largest(weights_) : 1).cwiseSqrt();
    const Vector pulls = climb_.at.face.slope.cwiseAbs().cwiseQuotient(weights_);
    const Indices members = block.count->members(block.extent, group);
    for (const int entering :
         first_of(members, breadth, [&](int j) { return best_.x[j] == 0 ? -pulls[j] : kInfinity; })) {
      ++block.count->sizes[group];
      const Candidate wider = refit(best_.x, best_.multipliers, entering);
      --block.count->sizes[group];
      if (!gains(wider)) continue;
      const bool fits = (gather(wider.x, members).array() != 0).count() <= block.count->sizes[group];
      if (fits && accept(wider)) return true;
      const auto loss = [&](int j) {
        return wider.x[j] != 0 && j != entering ? std::abs(wider.x[j]) * weights_[j] : kInfinity;
      };
      for (const int leaving : first_of(members, 1 + breadth / 3, loss)) {
        Vector x = wider.x;
        x[leaving] = 0;
        if (model_.convex.within_bounds(x)[leaving] == 0 && accept(refit(x, wider.multipliers, -1))) return true;
      }
    }
    return false;
  }

 private:
  template <class Rank>
  static Indices first_of(Indices places, Index count, Rank rank) {
    std::erase_if(places, [&](int j) { return rank(j) == kInfinity; });
    std::ranges::stable_sort(places, {}, rank);
    places.resize(std::min(count, length(places)));
    return places;
  }

  // On the nonzeros of x, and one more.
  Candidate refit(const Vector& x, const Vector& multipliers, Index entering) {
    std::vector<char> frozen(x.size());
    for (const VariableBlock& block : model_.blocks) {
      for (Index j = block.extent.first; block.count && j < block.extent.first + block.extent.size(); ++j)
        frozen[j] = x[j] == 0 && j != entering;
    }
    return climb_.start_at(x, multipliers, std::move(frozen)) ? climb_.run(rough_, 30) : Candidate{};
  }

  bool gains(const Candidate& trial) const {
    if (best_.residuals.violation > tolerance_) return trial.residuals.violation < 0.9 * best_.residuals.violation;
    return trial.residuals.violation <= rough_ && trial.value < best_.value - tolerance_ * climb_.kkt.get_scale();
  }

  bool accept(const Candidate& trial) {
    if (!gains(trial) || !climb_.start_at(trial.x, trial.multipliers)) return false;
    Candidate finished = climb_.run(tolerance_);
    if (!gains(finished) || !is_better(finished, best_, tolerance_)) return false;
    best_ = std::move(finished);
    return true;
  }

  Climb& climb_;
  NonconvexProblem& model_;
  Candidate& best_;
  const double tolerance_, rough_;
  Vector weights_;  // the root of each variable's curvature
};

}  // namespace

void exchange_entries(Climb& climb, Candidate& best, double tolerance) {
  Exchange exchange(climb, best, tolerance);
  climb.is_quiet = true;
  for (bool improved = true; std::exchange(improved, false);) {
    for (VariableBlock& block : climb.at.model.blocks) {
      for (Index group = 0; block.count && group < block.count->sizes.size(); ++group)
        improved |= exchange.improve(block, group);
    }
  }
  climb.is_quiet = false;
}

}  // namespace sartor
