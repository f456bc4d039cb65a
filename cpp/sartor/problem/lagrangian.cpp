#include "sartor/problem/lagrangian.h"

namespace sartor {

Lagrangian::Lagrangian(NonconvexProblem& model) : model_(model), terms_(model.convex.terms) {
  std::vector<Node*> results{model.smooth};
  for (const CurvedTerm& curved : model.curved) results.push_back(curved.argument), terms_.push_back(curved.term);
  schedule_ = model.tape.schedule(results);
  for (Vector* each : {&multipliers, &steps, &rows, &prox, &slopes, &curvatures_}) each->setZero(model.rows());
  cost_ =
      model.convex.a.cost() + model.convex.q.cost() + 5.0 * (model.rows() + model.columns()) + 200.0 * length(terms_);
  for (const Node* node : schedule_) cost_ += node->cost();
}

Vector Lagrangian::row_values(int order, View convex_rows) const {
  Vector all = Vector::Zero(model_.rows());
  all.head(convex_rows.size()) = convex_rows;
  for (const CurvedTerm& curved : model_.curved) {
    if (order == 0 || curved.argument->varies()) part(all, curved.term) = flat(curved.argument->value[order]);
  }
  return all;
}

double Lagrangian::value(View x) {
  const StandardForm& convex = model_.convex;
  x_ = x, has_adjoints_ = false;
  if (!finite(x)) return kInfinity;
  model_.tape.move_to(x), model_.tape.evaluate(schedule_);
  double total = model_.smooth->value[0](0) + convex.constant + convex.penalty.values(x).sum();
  if (!convex.q.empty()) qx_ = convex.q_times(x), total += x.dot(qx_) / 2;
  if (terms_.empty()) return std::isfinite(total) ? total : kInfinity;

  rows = row_values(0, convex.rows() ? convex.arguments(x) : Vector());
  if (!finite(rows)) return kInfinity;
  const Vector shifted = rows + steps.cwiseProduct(multipliers);
  coupling_ = {};
  for (Index k = 0; k < length(terms_); ++k) {
    const Term& term = terms_[k];
    const Index curved = k - length(convex.terms);
    if (projecting && curved >= 0 && model_.curved[curved].is_projected) {
      part(prox, term) = part(rows, term), part(slopes, term).setZero(), part(curvatures_, term).setZero();
      continue;
    }
    term.envelope(part(shifted, term), part(steps, term),
                  {part(prox, term), part(slopes, term), part(curvatures_, term), coupling_});
    const auto slope = part(slopes, term).array(), multiplier = part(multipliers, term).array();
    total += term.values(part(prox, term)).sum() +
             (part(steps, term).array() * (slope - multiplier) * (slope + multiplier)).sum() / 2;
  }
  return std::isfinite(total) ? total : kInfinity;
}

void Lagrangian::pull_back(int order, Mask wanted, View seeds, Vector& total) {
  const StandardForm& convex = model_.convex;
  if (convex.rows() > 0) total += convex.a.transposed_times(seeds.head(convex.rows()));
  model_.tape.clear(schedule_);
  if (model_.smooth->varies()) model_.smooth->receiver(order)(0) += 1 - order;
  for (const CurvedTerm& curved : model_.curved) {
    if (curved.argument->varies()) flat(curved.argument->receiver(order)) += part(seeds, curved.term);
  }
  model_.tape.reverse(schedule_, order, wanted, total);
}

Vector Lagrangian::gradient(Mask wanted) {
  Vector total = model_.convex.q.empty() ? Vector::Zero(x_.size()) : qx_;
  pull_back(0, wanted, slopes, total);
  has_adjoints_ = wanted == kAllVariables;
  return total;
}

Vector Lagrangian::row_changes(View direction) {
  model_.tape.differentiate(schedule_, direction);
  return row_values(1, model_.convex.rows() ? model_.convex.a.times(direction) : Vector());
}

Vector Lagrangian::hessian_times(View direction, bool stiffness) {
  if (!has_adjoints_) gradient();
  const Vector changes = row_changes(direction);
  Vector bent = curvatures_.cwiseProduct(changes), total = model_.convex.q_times(direction);
  coupling_.add_product(changes, bent);
  if (!stiffness) bent = (steps.array() > 0).select(0, bent);
  pull_back(1, kAllVariables, bent, total);
  return total;
}

Vector Lagrangian::known_diagonal() const {
  const StandardForm& convex = model_.convex;
  Vector diagonal = convex.q.empty() ? Vector::Zero(convex.columns()) : convex.q.diagonal();
  if (convex.rows() > 0) diagonal += convex.a.transposed_times(curvatures_.head(convex.rows()), Entries::squared);
  return diagonal;
}

double Lagrangian::objective() const {
  const StandardForm& convex = model_.convex;
  double total = model_.smooth->value[0](0);
  if (model_.exact_value) {
    total += model_.exact_value(x_);
  } else {
    total += convex.constant + convex.penalty.values(x_).sum() + (convex.q.empty() ? 0 : x_.dot(qx_) / 2);
  }
  for (const Term& term : std::span(terms_).subspan(model_.exact_value ? convex.terms.size() : 0)) {
    Vector inside = part(rows, term);
    term.project(inside);
    total += term.values(inside).sum();
  }
  return total;
}

// The rows of such a term's Jacobian J are orthogonal, so least squares needs only J force and J J'1.
void Lagrangian::balance_projected(View force) {
  Tape& tape = model_.tape;
  has_adjoints_ = false;
  for (const CurvedTerm& curved : model_.curved) {
    if (!curved.is_projected) continue;
    const Tape::Schedule own = tape.schedule({curved.argument});
    Vector normal = Vector::Zero(force.size()), lower(curved.term.size()), upper(curved.term.size());
    tape.clear(own), curved.argument->receiver(0).setOnes(), tape.reverse(own, 0, kAllVariables, normal);
    tape.differentiate(own, normal);
    const Eigen::ArrayXd lengths = flat(curved.argument->value[1]);
    tape.differentiate(own, force);
    curved.term.slopes(lower, upper);
    const Vector fitted = (lengths > 0).select(-flat(curved.argument->value[1]).array() / lengths, 0);
    part(multipliers, curved.term) = fitted.cwiseMax(lower);
  }
}

}  // namespace sartor
