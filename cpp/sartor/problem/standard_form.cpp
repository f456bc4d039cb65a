#include "sartor/problem/standard_form.h"

#include "sartor/problem/loss_oracle.h"

namespace sartor {

Vector StandardForm::minimize_penalties() const {
  Vector x(columns());
  penalties().for_runs(0, x.size(), [&](const Piecewise& g, Index begin, Index end) {
    const double minimizer = g.minimiser(g.inside(0), 0, 0);
    x.segment(begin, end - begin).fill(std::isfinite(minimizer) ? minimizer : g.inside(0));
  });
  return x;
}

Vector StandardForm::get_costs() const {
  return Vector::NullaryExpr(columns(), [&](Index j) { return penalty.tilt(j); });
}

double StandardForm::evaluate_objective(const Vector& x) const {
  Vector z = arguments(x);
  double value = constant + penalty.values(x).sum() + x.dot(q_times(x)) / 2;
  for (const Term& term : terms) {
    term.project(part(z, term));
    value += term.values(part(z, term)).sum();
  }
  return oracle ? value + oracle->value(x) : value;
}

}  // namespace sartor
