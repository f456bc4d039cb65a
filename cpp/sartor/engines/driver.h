// The loop around the convex algorithms: limits, fallbacks, polishing and the status.
#pragma once

#include "sartor/engines/engine.h"
#include "sartor/linalg/runtime.h"
#include "sartor/termination/duality_gap_checker.h"
#include "sartor/termination/status.h"

namespace sartor {

struct Options {
  double tolerance = 1e-6;
  double time_limit = kInfinity;
  Index max_iterations = 10'000;
  int threads = 0;
  std::function<void(const std::string&)> log;  // gets a line of progress at a time
  std::function<bool()> cancelled;
  // For a model that is not convex: how many starts to try, or 0 to choose by its size, and the seed of random ones.
  Index starts = 0;
  std::uint64_t seed = 0;
};

struct Method {
  const char* name;
  EngineMaker make;
};

struct SolveRequest {
  const StandardForm& model;
  std::vector<Method> methods;  // each takes over where the one before it stopped
  Method general;               // an algorithm for any model
  Vector x = {}, y = {};        // the start; either may be empty
  ExactObjective exact_objective = {};
  std::any* workspace = nullptr;
  double sense = 1;  // -1 logs a maximisation in the user's terms

  Vector origin = {};         // the iterate that the variables have been translated to, if any
  bool checks_start = false;  // whether (x, y) may already be optimal
  bool restarts = true;       // whether the general algorithm starts again after all others have stalled
  bool refines = true;        // whether an optimal point is polished to more digits where that is cheap
  // Called with the best point after an algorithm has stalled. If it returns true, the solve ends `stalled`.
  std::function<bool(const Iterate&)> should_reformulate = {};
};

SolveSummary run_driver(const SolveRequest& request, const Options& options, Runtime& runtime);

}  // namespace sartor
