#include "sartor/generate/binding.h"

#include "sartor/functions/epigraph.h"
#include "sartor/generate/indefinite_forms.h"

namespace sartor {

Binding::Binding(const Description& description, const Inputs& inputs, Passes passes)
    : description_(description),
      inputs_(inputs),
      draft_(make_draft(description, inputs, outputs_, passes == Passes::all)) {
  if (passes != Passes::none) {
    pair_inequalities(draft_);
    merge_small_terms(draft_);
    fold_into_penalty(draft_);
  }
  add_indefinite_forms(draft_);
  if (passes == Passes::all) eliminate_slacks(draft_);
  assemble();
}

Term Binding::make_term(DraftTerm& draft) const {
  const std::shared_ptr<const Function> function =
      draft.call ? draft.call->make(draft.shape) : std::make_shared<PiecewiseFunction>(std::move(draft.table));
  Term term(function, draft.weight.offset, std::move(draft.tilt.offset));
  draft.weight = {};
  return draft.level ? Term(std::make_shared<Epigraph>(std::move(term), draft.level->size())) : term;
}

void Binding::find_owners(const Term& term, const Affine& argument, std::vector<char>& owned) {
  if (table_of(term) || term.function().smooth() || !argument.blocks.empty()) return;
  const Sparse& rows = argument.structure;
  const Index count = epigraph_of(term) ? epigraph_of(term)->inner.size() : term.size();
  Vector lower(term.size()), upper(term.size());
  term.domain(lower, upper);
  for (Index i = 0; i < count; ++i) {
    if (rows.count(i) != 1 || rows.value[rows.start[i]] == 0) continue;
    const int j = rows.index[rows.start[i]];
    const double factor = rows.value[rows.start[i]];
    const Piecewise& g = draft_.kinds[draft_.kind[j]];
    if (g == Piecewise{} || (!epigraph_of(term) && g.is_smooth())) {
      if (!std::exchange(owned[j], true)) model_.owners.push_back({term.offset + i, place_[j], factor});
    } else if (term.function().elementwise()) {
      // The penalty's own prox gives this variable, so the function's domain joins its bounds.
      const Piecewise both = g + of_affine(Piecewise::indicator(lower[i], upper[i]), factor, argument.offset[i]);
      if (both.empty() || both == g) continue;
      if (!(both == draft_.kinds.back())) draft_.kinds.push_back(both);
      draft_.kind[j] = static_cast<int>(draft_.kinds.size()) - 1;
    }
  }
}

void Binding::renumber(std::vector<Block>& blocks) const {
  if (draft_.slacks.empty()) return;
  for (Block& block : blocks) block.columns.renumber(place_);
}

void Binding::assemble() {
  place_.assign(draft_.columns, 0);
  for (const Slack& slack : draft_.slacks) place_[slack.column] = -1;
  kept_ = where(draft_.columns, [&](Index j) { return place_[j] == 0; });
  place_ = places_of(kept_, draft_.columns);

  std::vector<Affine> arguments;
  std::vector<char> owned(draft_.columns, false);
  Index rows = 0;
  for (DraftTerm& draft : draft_.terms) {
    offsets_.push_back(rows);
    if (draft.argument.size() == 0) continue;
    Term term = make_term(draft);
    Affine argument = std::exchange(draft.argument, {});
    term.offset = std::exchange(rows, rows + term.size());
    find_owners(term, argument, owned);
    for (Affine* part : {&argument, draft.level ? &*draft.level : nullptr}) {
      if (!part) continue;
      part->blocks = into_blocks(*part, true), part->rows = part->size(), part->columns = 1;
      arguments.push_back(std::move(*part));
    }
    model_.terms.push_back(std::move(term));
  }
  model_.a = model_.q = {length(kept_), length(kept_), {}};
  model_.a.rows = rows;
  if (!arguments.empty()) {
    Affine all = arguments.size() == 1 ? std::move(arguments[0]) : concatenated(std::move(arguments), 0);
    model_.a.blocks = into_blocks(all, false), model_.b = std::move(all.offset);
  }
  model_.q.blocks = std::move(draft_.quadratic);
  if (draft_.quadratic_center.size() > 0) model_.q_center = gather(draft_.quadratic_center, kept_);
  renumber(model_.a.blocks), renumber(model_.q.blocks);
  for (Block& block : model_.q.blocks) {
    if (!draft_.slacks.empty()) block.rows.renumber(place_);
  }

  PiecewiseTable penalties;
  for (Index begin = 0, end = 0; begin < length(kept_); begin = end) {
    while (end < length(kept_) && draft_.kind[kept_[end]] == draft_.kind[kept_[begin]]) ++end;
    penalties.push(draft_.kinds[draft_.kind[kept_[begin]]], end - begin);
  }
  model_.penalty = Term(std::make_shared<PiecewiseFunction>(std::move(penalties)), {}, gather(draft_.cost, kept_));
  model_.penalty.offset = rows, model_.constant = draft_.constant;
}

Vector Binding::all_variables(const Vector& x) const {
  if (draft_.slacks.empty()) return x;
  Vector all(draft_.columns), z = model_.arguments(x);
  scatter(x, kept_, all);
  for (const Term& term : model_.terms) term.project(part(z, term));
  for (const Slack& slack : draft_.slacks) {
    const Draft::SlackKind& kind = draft_.slack_kinds[slack.kind];
    const double rest = z[offsets_[slack.term] + slack.row];
    const double one_end = (kind.constraint.lower - rest) / slack.factor,
                 other = (kind.constraint.upper() - rest) / slack.factor;
    const Interval allowed{std::min(one_end, other), std::max(one_end, other)};
    all[slack.column] = kind.penalty.inside(allowed.clamp(kind.penalty.minimiser(kind.penalty.inside(0), 0, 0))) + 0.0;
  }
  return all;
}

std::vector<Dense> Binding::outputs(const Vector& x) const {
  const Vector all = all_variables(x);
  std::vector<Dense> values;
  for (const Slot& slot : outputs_) values.push_back(gather(all, slot.places()).reshaped(slot.rows, slot.columns));
  return values;
}

double Binding::exact_objective(const Vector& x) const {
  const Vector all = all_variables(x);
  return Evaluator(description_, inputs_, {description_.exact_objective}, &all)
      .take_affine(description_.exact_objective)
      .offset[0];
}

// Adds to `total`, which covers all drafted variables, a gradient in the model's variables and the slacks' share of
// A'y.
Vector Binding::add_gradients(const Vector& gradient, const Vector& y, Vector total) const {
  for (Index k = 0; k < length(kept_); ++k) total[kept_[k]] += gradient[k];
  for (const Slack& slack : draft_.slacks) total[slack.column] += slack.factor * y[offsets_[slack.term] + slack.row];
  return total;
}

// The multiplier of each variable's upper or lower bound goes to the first constraint that set that bound.
Vector Binding::assign_bound_multipliers(const Vector& above, const Vector& below) const {
  Vector multipliers = Vector::Zero(length(draft_.folded));
  std::vector<char> is_assigned(draft_.columns, false);
  const auto sets_bound = [](double implied, double bound) {
    return std::abs(implied - bound) <= kRounding * std::abs(bound) && std::isfinite(bound);
  };
  for (Index k = 0; k < multipliers.size(); ++k) {
    const auto [j, factor, implied] = draft_.folded[k];
    if (j < 0 || is_assigned[j]) continue;
    const Piecewise& g = draft_.kinds[draft_.kind[j]];
    if (above[j] > 0 && sets_bound(implied.upper, g.upper())) multipliers[k] = above[j] / factor;
    if (below[j] < 0 && sets_bound(implied.lower, g.lower)) multipliers[k] = below[j] / factor;
    is_assigned[j] = multipliers[k] != 0;
  }
  return multipliers;
}

// A bound takes the part of a variable's gradient that the finite part of its penalty does not balance.
Vector Binding::folded_multipliers(const Iterate& point) const {
  const Vector x = all_variables(point.x);
  Vector above = -add_gradients(point.aty + point.qx, point.y, draft_.cost);
  if (!draft_.indefinite_forms.empty()) above -= compute_fixed_gradient(draft_, x);
  Vector below = above;
  for (Index j = 0; j < draft_.columns; ++j) {
    const Piecewise& g = draft_.kinds[draft_.kind[j]];
    above[j] -= g.pieces.back().slope_at(g.upper() < kInfinity ? g.upper() : x[j]);
    below[j] -= g.pieces.front().slope_at(g.lower > -kInfinity ? g.lower : x[j]);
  }
  return assign_bound_multipliers(above, below);
}

std::vector<Dense> Binding::multipliers(const Iterate& point) const {
  return distribute_multipliers(point.y, draft_.folded.empty() ? Vector() : folded_multipliers(point));
}

// Two bounds of one variable that contradict each other, or a violated row without variables.
Vector Binding::find_conflicting_bounds() const {
  const std::vector<FoldedRow>& rows = draft_.folded;
  Vector multipliers = Vector::Zero(length(rows));
  Indices tightest_lower(draft_.columns, kNone);
  Indices tightest_upper(draft_.columns, kNone);
  for (int k = 0; k < length(rows); ++k) {
    if (rows[k].column < 0) {
      multipliers[k] = rows[k].factor;
      if (multipliers[k] != 0) break;
      continue;
    }
    int& lower = tightest_lower[rows[k].column];
    int& upper = tightest_upper[rows[k].column];
    if (lower == kNone || rows[k].implied.lower > rows[lower].implied.lower) lower = k;
    if (upper == kNone || rows[k].implied.upper < rows[upper].implied.upper) upper = k;
    if (!(Piecewise::indicator(rows[lower].implied.lower, kInfinity) +
          Piecewise::indicator(-kInfinity, rows[upper].implied.upper))
             .empty())
      continue;
    multipliers[lower] = -1 / rows[lower].factor;
    multipliers[upper] = 1 / rows[upper].factor;
    break;
  }
  return multipliers;
}

std::vector<Dense> Binding::map_certificate(const Iterate& certificate) const {
  if (!is_plainly_infeasible()) {
    const Vector s = -add_gradients(certificate.aty, certificate.y, Vector::Zero(draft_.columns));
    return distribute_multipliers(certificate.y, assign_bound_multipliers(s, s));
  }
  const Vector folded = draft_.conflict.empty() ? find_conflicting_bounds() : Vector::Zero(length(draft_.folded));
  if (draft_.conflict.empty() && !folded.any()) return {};
  std::vector<Dense> all = distribute_multipliers(Vector::Zero(model_.rows()), folded);
  for (const auto& [spec, row] : draft_.conflict) all[spec].reshaped()[row] = 1;
  return all;
}

std::vector<Dense> Binding::distribute_multipliers(const Vector& y, const Vector& folded) const {
  std::vector<Dense> all(description_.terms.size());
  for (Index k = 0; k < length(draft_.terms); ++k) {
    const DraftTerm& term = draft_.terms[k];
    if (!term.is_constraint) continue;
    const Index first = offsets_[k], end = k + 1 < length(offsets_) ? offsets_[k + 1] : model_.rows();
    if (term.call && !term.level) {
      all[term.origins[0].spec] = y.segment(first, end - first);
      continue;
    }
    Index total = 0, row = 0;
    for (const DraftTerm::Origin& origin : term.origins) total += origin.rows;
    for (const DraftTerm::Origin& origin : term.origins) {
      all[origin.spec].resize(origin.height, origin.rows / origin.height);
      for (double& multiplier : all[origin.spec].reshaped()) {
        const Index fate = term.level ? 0 : term.fate[row];
        multiplier = term.level ? -y[end - total + row] : fate >= 0 ? y[first + fate] : folded[-1 - fate];
        ++row;
      }
      if (origin.opposite == kNone) continue;
      all[origin.opposite] = (-all[origin.spec]).cwiseMax(0), all[origin.spec] = all[origin.spec].cwiseMax(0);
    }
  }
  return all;
}

}  // namespace sartor
