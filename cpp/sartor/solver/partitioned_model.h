// The two parts of a row partition as one model again, in the variables of the substitution that presolve found for
// them.
#pragma once

#include "sartor/generate/binding.h"
#include "sartor/reductions/substitution.h"
#include "sartor/solver/solver.h"

namespace sartor {

// The losses over the rows, in the new variables.
struct RowLosses {
  Vector costs;
  double constant = 0;
  // Adds their nonlinear part to a model, and evaluates that part.
  std::function<void(StandardForm&)> attach;
  std::function<double(View)> evaluate;
};

class PartitionedModel {
 public:
  // `rest` is the binding of `description`, and both must outlive the model.
  PartitionedModel(const Description& description, const Binding& rest, Substitution substitution, RowLosses losses);

  const StandardForm& get_model() const { return model_; }
  // `start` is in the original variables, and the summary in the new ones.
  SolveSummary solve(Pipeline& pipeline, const Options& options, Start start, Runtime& runtime) const;
  // Returns none if the origin is so far from the solution that the translation has lost its digits.
  std::optional<Solution> postsolve(SolveSummary summary) const;
  // A line for explain() for each kind of change that the substitution makes, each after a newline.
  std::string describe_substitution() const { return reduction_.describe(); }

 private:
  class GivenSubstitution : public SubstitutionReduction {
   public:
    explicit GivenSubstitution(Substitution substitution) { substitution_ = std::move(substitution); }
    std::string describe() const override;
    bool accepts(const StandardForm&) override { return true; }
  };

  double evaluate_exact_objective(const Vector& u) const;

  const Description& description_;
  const Binding& rest_;
  GivenSubstitution reduction_;
  const RowLosses losses_;
  const StandardForm substituted_rest_;
  StandardForm model_;
};

}  // namespace sartor
