// Moves the origin to a point near the solution, where the variables have a large offset beside the distances that
// matter in their rows: times in epoch seconds, or coordinates on a map.
#pragma once

#include "sartor/reductions/substitution.h"

namespace sartor {

// The minimisers of the variables' own penalties.
Vector compute_anchor(const StandardForm& model);
// The entries of an anchor x that are offsets in the model's rows, with zeros for the others. Empty if there are none.
Vector select_origin_at_anchor(const StandardForm& model, const Vector& x);

// The entries of an iterate x that are offsets, with zeros for the others. Empty if there are none. A loss counts as
// evidence only if it varies by at most `max_loss_variation` of its magnitude.
Vector select_origin_at_iterate(const StandardForm& model, const Vector& x, double max_loss_variation);

class VariableTranslation : public SubstitutionReduction {
 public:
  // The origin is selected from the minimisers of the variables' own penalties.
  VariableTranslation() = default;
  explicit VariableTranslation(Vector origin);

  std::string describe() const override {
    return substitution_.is_identity() ? "the quadratic form is multiplied out"
                                       : "variables with a large offset are translated";
  }
  bool accepts(const StandardForm& model) override;
  const Vector& get_origin() const { return substitution_.origin; }
};

}  // namespace sartor
