// A model that is not known to be convex, with its data bound:
//
//   minimise  F(x)  +  sum of h_k(c_k(x))  +  a convex model in the normal form
//
// F and the c_k are on a tape, and each h_k is a convex function or the indicator of a convex set.
#pragma once

#include "sartor/problem/standard_form.h"
#include "sartor/tape/tape.h"

namespace sartor {

struct CurvedTerm {
  Term term;  // its offset follows the rows of the convex model
  Node* argument;
  bool is_projected = false;  // a set of a block says the same
};

// One of the user's variables, or an auxiliary one.
struct Extent {
  Index first = 0, rows = 0, columns = 0;
  Mask mask = 0;

  Index size() const { return rows * columns; }
  template <class All>
  auto of(All&& all) const {
    return all.segment(first, size());
  }
};

// What each column of a variable must satisfy (axis 0), each row (1), or the whole (-1).
struct Set {
  enum Kind { ball, sphere, orthonormal, cardinality } kind;
  int axis;
  Vector sizes;  // the radius or the number of nonzeros, for each group

  Indices members(const Extent& extent, Index group) const {
    Indices places = sequence(axis < 0 ? extent.size() : axis == 0 ? extent.rows : extent.columns);
    for (int& k : places)
      k = static_cast<int>(extent.first + (axis == 1 ? group + k * extent.rows : group * extent.rows + k));
    return places;
  }
};

// A variable that can be improved while the others are held.
struct VariableBlock {
  Extent extent;
  std::optional<Set> shape, count;  // the sets that have a projection: a cardinality, and any other
  // If given, F is tr(M gram M') / 2 - tr(M' pull) in M, which is the variable or its transpose.
  Node *gram = nullptr, *pull = nullptr;
  bool transposed = false;

  bool has_set() const { return shape || count; }
};

struct NonconvexProblem {
  const StandardForm& convex;
  std::function<double(View)> exact_value = {};  // of the convex part, if that has auxiliary variables
  Tape tape = {};
  Node* smooth = nullptr;
  std::vector<CurvedTerm> curved = {};
  std::vector<Extent> variables = {};
  std::vector<VariableBlock> blocks = {};
  std::vector<std::pair<Extent, Matrix>> data_products = {};  // the W and the data X of each X W on the tape
  double centered_fraction = 1;  // the least over the data: see compute_centered_fraction()

  Index columns() const { return convex.columns(); }
  Index rows() const { return curved.empty() ? convex.rows() : curved.back().term.offset + curved.back().term.size(); }
  bool has_counts() const {
    return std::ranges::any_of(blocks, [](const VariableBlock& block) { return block.count.has_value(); });
  }
};

}  // namespace sartor
