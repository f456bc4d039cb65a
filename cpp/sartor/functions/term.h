// One term of a model: the sum over groups of weight * f(z), plus a linear tilt.
#pragma once

#include "sartor/functions/function.h"

namespace sartor {

// The methods are those of Function, on all the term's arguments at once, and threaded where that pays.
class Term {
 public:
  Term() = default;
  // `weight` has an entry for each group and `tilt` one for each argument; either may be empty.
  explicit Term(std::shared_ptr<const Function> function, const Vector& weight = {}, Vector tilt = {});

  const Function& function() const { return *function_; }
  Index size() const { return function_->size(); }
  double weight(Index i) const { return weight_.size() ? weight_[i] : 1.0; }
  double tilt(Index i) const { return tilt_.size() ? tilt_[i] : 0.0; }
  // The indicator of the term's domain, as nearly as a weight can make it.
  Term domain_only() const;
  // The same weights, linear coefficients and offset for another function of the same shape.
  Term with_function(std::shared_ptr<const Function> function) const;

  Vector values(View z) const;
  Vector conjugates(View y) const;
  void envelope(View v, View step, Envelope out) const;
  void domain(Span lower, Span upper) const;
  void slopes(Span lower, Span upper) const;
  void project(Span z) const;
  Vector recessions(View d, View slack) const;
  double support(Span y) const;
  Vector shrinkages(View y) const;
  Vector distances(View z) const;
  Vector energies(View distance) const;

  Index offset = 0;  // of its arguments among the model's

 private:
  template <class Job>
  void in_strips(double nanoseconds_each, Job job) const;
  void weigh_groups(Span by_group, View z) const;
  Vector unweighted(View y, Index first) const;

  std::shared_ptr<const Function> function_;
  Vector weight_, tilt_;  // both for each argument
};

}  // namespace sartor
