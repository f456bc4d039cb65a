// The natural size of each row and variable of a model. Every step below commutes with a change of units, so whatever
// is measured against these sizes does too.
#pragma once

#include "sartor/problem/standard_form.h"

namespace sartor {

// Limits each of these nonnegative values to a multiple of the median of the nonzero ones.
Vector clip_outliers(Vector values);

struct ProblemScaling {
  // The sizes are a guess from the data, or else those at a point x where a first guess has led to a stall; then none
  // is less than `least` times the guess.
  explicit ProblemScaling(const StandardForm& model, const Vector& x = {}, double least = 0);

  // Both are for the rows and then the variables. Stiffness is the curvature that the objective has, or for a
  // constraint the curvature that would compete with it.
  Vector size, stiffness;
  // The relative sizes that equilibrate A, which leave one factor open for each connected component of its graph.
  Vector equilibration;
  Indices component;
  Index component_count = 1;
  double energy = 1;  // by how much the objective changes when a typical variable moves by its size
};

// Finding the units takes passes over the data, which the easiest problems never need.
class LazyScaling {
 public:
  explicit LazyScaling(const StandardForm& model, Vector x = {}, double least = 0)
      : model_(model), x_(std::move(x)), least_(least) {}
  const ProblemScaling* if_known() const { return units_ ? &*units_ : nullptr; }
  const ProblemScaling* operator->() { return units_ ? &*units_ : &units_.emplace(model_, x_, least_); }

 private:
  const StandardForm& model_;
  Vector x_;
  double least_;
  std::optional<ProblemScaling> units_;
};

}  // namespace sartor
