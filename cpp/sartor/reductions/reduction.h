// A transformation of a standard form into one that is cheaper or better conditioned, with its postsolve.
#pragma once

#include "sartor/termination/status.h"

namespace sartor {

class Reduction {
 public:
  virtual ~Reduction() = default;

  // A sentence for explain().
  virtual std::string describe() const = 0;

  // Analyses the model. Along a path it is called for each point, and A, Q and b are the same at each call.
  virtual bool accepts(const StandardForm& model) = 0;
  // Follows a successful accepts() of the same model.
  virtual StandardForm apply(const StandardForm& model) = 0;

  // From a start of the original model to one of the reduced model. Either vector may be empty.
  virtual void map_start(const StandardForm& /*reduced*/, Vector& /*x*/, Vector& /*y*/) const {}
  // The original variables at the reduced ones.
  virtual Vector invert_variables(View x) const { return x; }
  virtual bool changes_variables() const { return false; }
  // The fraction of the tolerance that is left for the reduced model.
  virtual double get_tolerance_fraction() const { return 1; }

  // Turns the summary of the reduced model into one of the original. Returns false if its status does not carry over;
  // the original must then be solved, from the summary's point if that has an x.
  virtual bool invert(const StandardForm& original, const StandardForm& reduced, double tolerance,
                      SolveSummary& summary) const = 0;
};

}  // namespace sartor
