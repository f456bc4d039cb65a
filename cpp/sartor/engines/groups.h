// A model seen as smooth losses plus a penalty on disjoint groups of variables:
//
//   the sum over groups of  strength * |x_group|  +  g(x).
//
// A variable under no norm is a group of one, with no strength.
#pragma once

#include "sartor/problem/standard_form.h"

namespace sartor {

class Groups {
 public:
  // Nothing, unless the model has that form, and g in each group is a ridge plus a function with its only corner at
  // zero.
  static std::optional<Groups> of(const StandardForm& model);

  Index size() const { return length(strengths); }
  std::span<const int> operator[](Index g) const {
    return std::span(members_).subspan(starts_[g], starts_[g + 1] - starts_[g]);
  }

  // What the norm must supply to cancel a variable's gradient in the losses, once g has supplied what it can.
  double pull(Index j, double x, double gradient) const {
    const double wanted = -gradient - losses.penalty.tilt(j);
    return wanted - losses.penalties()[j].subgradients(x).clamp(wanted);
  }
  // The whole model's point, from one of the losses.
  Iterate complete(const Iterate& of_losses) const;

  StandardForm losses;
  std::vector<double> strengths;

 private:
  bool add_norms(const StandardForm& model, const Term& term, std::vector<char>& taken);
  bool has_simple_prox(std::span<const int> group) const;

  Indices members_, starts_{0}, loss_rows_;
  std::vector<StandardForm::Owner> norm_rows_;
};

}  // namespace sartor
