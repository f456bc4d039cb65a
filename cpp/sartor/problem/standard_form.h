// The normal form, with its data bound:
//
//   minimise  x'Q x / 2  +  sum of f_k((A x + b)_k)  +  g(x)  +  constant
//
// g is piecewise linear-quadratic in each variable, and its tilt is the linear cost.
#pragma once

#include "sartor/functions/piecewise_function.h"
#include "sartor/operators/operator.h"

namespace sartor {

class LossOracle;
struct OracleEvaluation;

struct StandardForm {
  // A row that is one free variable times `factor`, plus b, under a function that is not piecewise. That function's
  // prox gives the variable's value, and its multiplier takes up the variable's dual residual.
  struct Owner {
    Index row, column;
    double factor;
  };

  Operator a, q;
  Vector b;
  std::vector<Term> terms;
  Term penalty;  // its offset is rows(), so that a vector of rows and then columns has a place for everything
  double constant = 0;
  std::vector<Owner> owners;
  // If not empty, the quadratic is in x - q_center. Multiplied out, a large centre would cancel the value's digits.
  // VariableTranslation removes it, so no algorithm sees one.
  Vector q_center = {};
  // The magnitude of the terms that a translation has summed into each entry of b, or empty.
  Vector offset_magnitudes = {};
  LossOracle* oracle = nullptr;  // more losses, whose rows are not among those above and are reached only through sums

  Index rows() const { return a.rows; }
  Index columns() const { return a.columns; }
  const PiecewiseTable& penalties() const { return *table_of(penalty); }

  template <class Visit>
  void for_all_terms(Visit visit) const {
    for (const Term& term : terms) visit(term);
    visit(penalty);
  }

  Vector arguments(View x) const { return (x.array() == 0).all() ? b : Vector(a.times(x) + b); }
  Vector q_times(View x) const {
    if (q.empty() || (x.array() == 0).all()) return Vector::Zero(columns());
    return q.blocks[0].matrix.by_rows() ? q.transposed_times(x) : q.times(x);  // the way that skips zeros
  }
  // The point of the variables' bounds that is nearest to x, or to zero.
  Vector within_bounds(Vector x = {}) const {
    if (x.size() == 0) x.setZero(columns());
    penalty.project(x);
    return x;
  }
  // The minimiser of each variable's penalty, without its linear cost, that is nearest to zero.
  Vector minimize_penalties() const;
  Vector get_costs() const;
  // The rows are first projected onto their domains.
  double evaluate_objective(const Vector& x) const;

  // How far minus `gradient` is from the subgradients of g at x, in variable j: negative if strictly among them.
  double violation(const Piecewise& g, Index j, double x, double gradient) const {
    const Interval allowed = g.subgradients(x);
    const double wanted = -gradient - penalty.tilt(j);
    return std::max(allowed.lower - wanted, wanted - allowed.upper);
  }
};

// A term's share of a vector over all arguments.
template <class All>
auto part(All&& all, const Term& term) {
  return all.segment(term.offset, term.size());
}

// Variables and the rows' multipliers, with their products.
struct Iterate {
  Vector x, y;
  Vector z, aty, qx;  // A x + b, A'y and Q x
  Vector prox = {};   // if the engine knows one, a point near z at which y is a subgradient
  std::shared_ptr<const OracleEvaluation> oracle = {};  // the multipliers of the model's far rows, which count in `aty`
  bool provisional = false;  // the engine's next step costs less than a projection, and will make one needless

  void complete(const StandardForm& model) {
    z = model.arguments(x), aty = model.a.transposed_times(y), qx = model.q_times(x);
  }
};

}  // namespace sartor
