// Sets aside limits on rows and variables that are huge beside the rest of the data, such as 1e20 for infinity, and
// checks them afterwards. They would otherwise dominate the scaling and the rounding errors.
#pragma once

#include "sartor/reductions/reduction.h"

namespace sartor {

class InactiveLimits : public Reduction {
 public:
  std::string describe() const override { return "huge limits are set aside, and checked afterwards"; }
  bool accepts(const StandardForm& model) override;
  StandardForm apply(const StandardForm& model) override;
  bool invert(const StandardForm& original, const StandardForm& reduced, double tolerance,
              SolveSummary& summary) const override;

 private:
  Vector cold_start_;  // the rows and then the variables
  double max_distance_ = kInfinity;
};

}  // namespace sartor
