// Decides whether a model's constraints can be met, by solving it without its objective.
#pragma once

#include "sartor/engines/engine.h"

namespace sartor {

struct Feasibility {
  bool is_feasible = false;            // a point was found that meets the constraints to the tolerance
  std::optional<Iterate> certificate;  // of infeasibility
};

Feasibility test_feasibility(const StandardForm& model, EngineMaker make_algorithm, double tolerance);

}  // namespace sartor
