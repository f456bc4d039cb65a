// The method of multipliers (Hestenes 1969; Powell 1969), with a stiffness for each row that grows while the row lags.
#include "sartor/local/descent.h"
#include "sartor/local/stage.h"

namespace sartor {
namespace {

constexpr int kStepsInRound = 20, kMostRoundsPerUpdate = 25, kMostRetreats = 10;
constexpr Index kLargestForNewton = 1000;
constexpr double kRunaway = 1e12;  // a fall of so many times the objective's first size

class Multipliers : public Stage {
 public:
  Multipliers(NonconvexIterate& at, KktResidualChecker& kkt)
      : at_(at), kkt_(kkt), lagrangian_(at.lagrangian), has_rows_(largest(lagrangian_.steps) > 0), anchor_(at.x) {}

  bool round(const KktResiduals& last, double tolerance) override {
    if (has_rows_ && has_strayed(last, tolerance)) {
      retreat();
    } else if (has_rows_ && has_outgrown_units(last)) {
      rescale(last);
    } else if (has_rows_ && (is_solved_ || ++rounds_ > kMostRoundsPerUpdate)) {
      update(last, tolerance);
    }
    const double target = has_rows_ ? std::max(target_, 0.5 * tolerance) : 0.5 * tolerance;
    const double floor = at_.value - kRunaway * kkt_.get_initial_variation();
    bool moved = true;
    int taken = 0;
    for (; taken < kStepsInRound && moved && at_.value >= floor && (kkt_.compute_stationarity() > target || taken == 0);
         ++taken)
      moved = step();
    is_solved_ = !moved || kkt_.compute_stationarity() <= target;
    failures_ = !moved && taken == 1 ? failures_ + 1 : 0;
    return failures_ < (has_rows_ ? 8 : 1);
  }

 private:
  // A Newton step costs a Hessian product for each free variable, so quasi-Newton steps first get a few times as many.
  bool step() {
    const Index free = (at_.face.lower.array() < at_.face.upper.array()).count();
    const double price = free + kProductCost * std::pow(free, 3) / lagrangian_.cost();
    const bool is_small = free <= kFewVariables && (lagrangian_.cost() < 1e5 || cheap_steps_ > free);
    if ((is_small || (free <= kLargestForNewton && cheap_steps_ > 10 * price)) && newton_.step(at_)) return true;
    ++cheap_steps_;
    return quasi_newton_.step(at_);
  }

  void update(const KktResiduals& last, double tolerance) {
    const Vector violations = kkt_.compute_violations();
    const double lag = std::max(last.violation, last.complementarity), before = std::exchange(last_lag_, lag);
    lagrangian_.multipliers = lagrangian_.slopes;
    if (!is_solved_ && last.stationarity > 30 * lag) {
      lagrangian_.steps *= 4;  // stiffness is what holds the steps back
    } else if (lag > 0.25 * before && lag > 0.5 * tolerance && stiffenings_++ < 40) {
      for (const Term& term : lagrangian_.terms()) {
        const auto lags = part(violations, term).array() > 0.01 * last.violation;
        auto steps = part(lagrangian_.steps, term);
        if (term.function().elementwise() || lags.all())
          steps = lags.select(steps / 4, steps);
        else if (lags.any())
          steps /= 4;
      }
      quasi_newton_.forget();
    }
    at_.refresh();
    if (is_solved_) target_ = std::min(0.5 * target_, 0.1 * lag);
    drop_anchor(last);
  }

  void drop_anchor(const KktResiduals& last) {
    anchor_ = at_.x, anchor_value_ = at_.value, anchor_violation_ = last.violation, rounds_ = 0;
  }

  // The stiffness was set for the sizes at the start, and is far too high for variables that have grown since.
  bool has_outgrown_units(const KktResiduals& last) const {
    return rescalings_ < 3 && last.violation < 0.1 &&
           std::ranges::any_of(
               at_.model.variables,
               [&](const Extent& extent) { return extent.of(at_.x).norm() > 5 * extent.of(at_.unit).norm(); });
  }

  void rescale(const KktResiduals& last) {
    kkt_.initialize_scales(), ++rescalings_;
    lagrangian_.steps /= std::pow(10, retreats_);
    at_.refresh(), quasi_newton_.forget(), drop_anchor(last);
  }

  // Whether the objective has outrun the price on the constraints.
  bool has_strayed(const KktResiduals& last, double tolerance) const {
    if (at_.value < anchor_value_ - kRunaway * kkt_.get_initial_variation()) return last.violation > tolerance;
    return is_solved_ && retreats_ < kMostRetreats && last.violation > std::max(0.5, 3 * anchor_violation_);
  }

  void retreat() {
    lagrangian_.steps /= 10, at_.x = anchor_, ++retreats_;
    at_.refresh(), kkt_.update_scales(), quasi_newton_.forget();
    anchor_value_ = at_.value;
  }

  NonconvexIterate& at_;
  KktResidualChecker& kkt_;
  Lagrangian& lagrangian_;
  const bool has_rows_;
  const Whitening whitening_{at_.model, lagrangian_.cost()};
  QuasiNewton quasi_newton_{&whitening_};
  DenseNewton newton_;
  Vector anchor_;
  double anchor_value_ = at_.value, anchor_violation_ = largest(kkt_.compute_violations());
  double target_ = 1e-2, last_lag_ = kInfinity;
  Index cheap_steps_ = 0;
  int rounds_ = 0, failures_ = 0, stiffenings_ = 0, retreats_ = 0, rescalings_ = 0;
  bool is_solved_ = false;
};

}  // namespace

std::unique_ptr<Stage> make_multipliers(NonconvexIterate& at, KktResidualChecker& kkt) {
  return std::make_unique<Multipliers>(at, kkt);
}

}  // namespace sartor
