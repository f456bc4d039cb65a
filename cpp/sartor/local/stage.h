// What the search asks of a local method.
#pragma once

#include "sartor/local/methods.h"
#include "sartor/termination/kkt_residual_checker.h"

namespace sartor {

class Stage {
 public:
  virtual ~Stage() = default;
  // Works until the position is worth judging, and leaves it refreshed. `last` are the errors before this round.
  // Returns false when it can do no more.
  virtual bool round(const KktResiduals& last, double tolerance) = 0;
};

// The method of multipliers around quasi-Newton or Newton steps. It takes any model, and holds the frozen variables.
std::unique_ptr<Stage> make_multipliers(NonconvexIterate& at, KktResidualChecker& kkt);

// Up to so many free variables, Newton steps are taken from the start.
inline constexpr Index kFewVariables = 30;

}  // namespace sartor
