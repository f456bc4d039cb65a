// A description bound to data: the model that the engines solve, and the way back to the user's terms.
#pragma once

#include "sartor/generate/draft.h"
#include "sartor/problem/standard_form.h"

namespace sartor {

class Binding {
 public:
  // Where several models share their variables, each must keep them all. Blocks of rows also keep their terms alike.
  enum class Passes { all, keep_variables, none };

  Binding(const Description& description, const Inputs& inputs, Passes passes = Passes::all);

  const StandardForm& model() const { return model_; }
  StandardForm& model() { return model_; }
  // Bounds that contradict each other, or a constraint without variables that fails.
  bool is_plainly_infeasible() const { return draft_.infeasible; }

  // From the model's variables, which leave out the slacks.
  std::vector<Dense> outputs(const Vector& x) const;
  double exact_objective(const Vector& x) const;
  // For each term of the description that is a constraint, its multipliers. Others get none.
  std::vector<Dense> multipliers(const Iterate& point) const;
  // The same for a Farkas certificate, which is empty if the binding is plainly infeasible.
  std::vector<Dense> map_certificate(const Iterate& certificate) const;
  double get_sense() const { return description_.sense; }

 private:
  void assemble();
  Term make_term(DraftTerm& draft) const;
  void find_owners(const Term& term, const Affine& argument, std::vector<char>& owned);
  void renumber(std::vector<Block>& blocks) const;
  Vector all_variables(const Vector& x) const;
  Vector folded_multipliers(const Iterate& point) const;
  Vector add_gradients(const Vector& gradient, const Vector& y, Vector total) const;
  Vector assign_bound_multipliers(const Vector& above, const Vector& below) const;
  Vector find_conflicting_bounds() const;
  std::vector<Dense> distribute_multipliers(const Vector& y, const Vector& folded) const;

  const Description& description_;
  const Inputs& inputs_;
  std::vector<Slot> outputs_;
  Draft draft_;
  StandardForm model_;
  Indices kept_, place_;        // the variables that are not slacks, and each variable's place among them
  std::vector<Index> offsets_;  // of each drafted term among the model's rows
};

}  // namespace sartor
