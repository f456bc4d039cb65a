// A model while it is being simplified: terms that still have their own arguments.
#pragma once

#include "sartor/generate/evaluator.h"

namespace sartor {

struct DraftTerm {
  // Which terms of the description its rows come from, in order, and how many from each.
  struct Origin {
    int spec;
    Index rows, height;    // the height is that of the constraint's own shape
    int opposite = kNone;  // an inequality that bounds the same rows from the other side
  };

  // A matrix with a row for each independent part, so that like terms can be stacked.
  Affine argument;
  Affine weight, tilt;  // constants with the same rows; the tilt is empty if there is none
  std::optional<Affine> level;
  PiecewiseTable table;  // if it is piecewise
  const Call* call = nullptr;
  FunctionShape shape;
  bool is_constraint = false;
  std::vector<Origin> origins;
  // For each row of a piecewise constraint as it was first drafted: its row now, or -1 - its place among the folded.
  Indices fate;
};

// A constraint on one variable, which has become a bound of the penalty.
struct FoldedRow {
  int column;     // -1 for a row without variables
  double factor;  // for such a row, the sign of its violation
  Interval implied;
};

// A variable that occurred in one constraint only, and has been minimised out.
struct Slack {
  int column;
  Index term, row;
  double factor;
  int kind;  // in Draft::slack_kinds
};

// weight * argument' matrix argument
struct QuadraticForm {
  Affine argument;
  Matrix matrix;
  double weight;
};

struct Draft {
  Index columns = 0;
  std::vector<DraftTerm> terms;
  std::vector<Block> quadratic;
  Vector quadratic_center;                      // see StandardForm
  std::vector<QuadraticForm> indefinite_forms;  // see indefinite_forms.h
  Vector cost;
  double constant = 0;
  bool infeasible = false;
  // Inequalities whose sum is a contradiction, each as a term of the description and a row of it.
  std::vector<std::pair<int, Index>> conflict;

  // Each variable's penalty is one of a few kinds.
  std::vector<Piecewise> kinds{Piecewise{}};
  Indices kind;
  std::vector<FoldedRow> folded;

  struct SlackKind {
    Piecewise constraint, penalty;
  };
  std::vector<Slack> slacks;
  std::vector<SlackKind> slack_kinds;
};

// Evaluates the description's terms. With `keeps_center`, a lone quadratic form of x - center is not multiplied out.
Draft make_draft(const Description& description, const Inputs& inputs, std::vector<Slot>& outputs, bool keeps_center);

void add_quadratic(Draft& draft, Affine z, const Matrix& matrix, double weight);

// The passes, in the order in which they run.
void pair_inequalities(Draft& draft);
void merge_small_terms(Draft& draft);
void fold_into_penalty(Draft& draft);
void eliminate_slacks(Draft& draft);

}  // namespace sartor
