// The outcome of a solve of a standard form.
#pragma once

#include "sartor/problem/standard_form.h"

namespace sartor {

enum class Status { optimal, infeasible, unbounded, unattained, iteration_limit, time_limit, stalled, locally_optimal };

inline const char* get_status_name(Status status) {
  constexpr const char* kNames[] = {"optimal",         "infeasible", "unbounded", "unattained",
                                    "iteration_limit", "time_limit", "stalled",   "locally_optimal"};
  return kNames[static_cast<int>(status)];
}

inline bool is_limit_reached(Status status) {
  return status == Status::iteration_limit || status == Status::time_limit;
}

struct SolveSummary {
  Status status = Status::stalled;
  // For an infeasible problem, `y` and `aty` hold the Farkas certificate.
  Iterate point;
  double value = kInfinity;
  double residual = 0;
  std::optional<double> bound;
  std::string method;
  Index iterations = 0;
};

}  // namespace sartor
