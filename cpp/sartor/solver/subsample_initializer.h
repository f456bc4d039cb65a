// On tall data, the solution on a sample of the rows saves the first and dearest Newton steps.
#pragma once

#include "sartor/solver/algorithm_selector.h"

namespace sartor {

// The model's variables, or none where a sample would not pay or has not helped.
Vector compute_subsample_start(const Description& description, const Plan& plan, const StandardForm& model,
                               const Options& options, Runtime& runtime);

}  // namespace sartor
