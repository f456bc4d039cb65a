// An exact change of variables, x = origin + u - S u. S subtracts from each intercept a combination of other variables.
#pragma once

#include "sartor/reductions/reduction.h"

namespace sartor {

// The rounding error that a translation adds to a row may be this many times that of the row at the solution.
inline constexpr double kMaxRoundingGrowth = 1e3;

// The breakpoint or limit of f that is nearest to z, or zero if f has none.
double find_nearest_breakpoint(const Piecewise& f, double z);

struct Substitution {
  // S(intercept, column) = factor, so column `column` of A loses `factor` times column `intercept`. An intercept has no
  // penalty other than a linear cost, is not in Q, and is not the `column` of any entry.
  struct Entry {
    int intercept, column;
    double factor;

    bool operator==(const Entry&) const = default;
  };

  Vector origin;  // empty for zero
  std::vector<Entry> entries;

  bool is_identity() const { return origin.size() == 0 && entries.empty(); }
  Vector compute_original_variables(View u) const;
  Vector compute_new_variables(View x) const;

  // A - A S. Only the columns that change are copied, and the others stay borrowed.
  Operator transform_operator(const Operator& a) const;
  // `transformed_a` is transform_operator(model.a).
  StandardForm transform_model(const StandardForm& model, Operator transformed_a) const;
};

// The part that the reductions which substitute variables have in common.
class SubstitutionReduction : public Reduction {
 public:
  StandardForm apply(const StandardForm& model) override;
  void map_start(const StandardForm& reduced, Vector& x, Vector& y) const override;
  Vector invert_variables(View x) const override { return substitution_.compute_original_variables(x); }
  bool changes_variables() const override { return true; }
  bool invert(const StandardForm& original, const StandardForm& reduced, double tolerance,
              SolveSummary& summary) const override;

 protected:
  // Set by the first call of accepts(), and kept along a path.
  Substitution substitution_;
  bool is_analyzed_ = false;

 private:
  std::optional<Operator> transformed_a_;
};

}  // namespace sartor
