// The loop around the local methods, from one start: limits, progress, the stopping test and the status.
#pragma once

#include "sartor/engines/driver.h"
#include "sartor/local/stage.h"

namespace sartor {

struct Candidate {
  Status status = Status::stalled;
  Vector x, multipliers, gradient;
  double value = kInfinity;
  KktResiduals residuals;
};

class Climb {
 public:
  // `alternation` may be null.
  Climb(NonconvexProblem& model, decltype(&make_alternation) alternation, const Options& options,
        const Runtime& runtime, double sense);

  // False if x is outside the domain. Frozen variables stay as they are until the next start.
  bool start_at(Vector x, Vector multipliers, std::vector<char> frozen = {});
  Candidate run(double tolerance, Index most_rounds = std::numeric_limits<Index>::max());
  // The point where a limit has cut the run short.
  Candidate interrupted(Status status);

  NonconvexIterate at;
  KktResidualChecker kkt;
  Index iterations = 0;
  std::string method;
  bool is_quiet = false;

 private:
  Status follow(Stage& stage, const char* name, double tolerance, double wanted, Index& rounds_left);
  bool follow_newton_step(double tolerance);
  void hold_zeros();
  bool cross_plateau(double tolerance);
  KktResiduals judge(double tolerance);
  Candidate candidate(Status status);

  decltype(&make_alternation) alternation_;
  const Options& options_;
  const Runtime& runtime_;
  const double sense_;
  std::vector<char> frozen_;
  KktResiduals residuals_;
  double first_value_ = 0;
};

}  // namespace sartor
