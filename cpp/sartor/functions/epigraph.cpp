#include "sartor/functions/epigraph.h"

#include "sartor/linalg/root.h"

namespace sartor {
namespace {

// The multiplier of an inactive constraint. It is not zero, so that the prox of g still projects onto its domain.
constexpr double kInactive = 1e-60;

void drop_negligible(Span values, View scale) {
  values = ((values.array() * scale.array()).abs() < 1e-30).select(0, values);
}

}  // namespace

Epigraph::Epigraph(Term term, Index constraints)
    : Function(constraints, term.size() / constraints + 1), inner(std::move(term)) {}

void Epigraph::conjugates(Index, View y, Span out) const {
  const Vector multipliers = -y.tail(groups);
  out = totals(inner.conjugates(y.head(inner.size()).cwiseQuotient(spread(multipliers.cwiseMax(kInactive)))));
  // With no multiplier, it is the support function of g's domain.
  Vector lower(inner.size()), upper(inner.size());
  inner.domain(lower, upper);
  const auto pull = y.head(inner.size()).array();
  const Vector supports = totals((pull > 0).select(pull * upper.array(), (pull < 0).select(pull * lower.array(), 0)));
  for (Index g = 0; g < groups; ++g) {
    out[g] = multipliers[g] < 0   ? kInfinity
             : multipliers[g] > 0 ? multipliers[g] * out[g]
                                  : std::min(supports[g], kInactive * out[g]);
  }
}

// The projection is the prox of m * g beside t + m * step, for the multiplier m at which that meets the constraint.
void Epigraph::envelope(Index, View v, View step, Envelope out) const {
  const Index count = inner.size();
  const auto level = v.tail(groups), level_step = step.tail(groups);
  Span p = out.prox.head(count), gradient = out.slope.head(count), curvature = out.curvature.head(count);
  Vector multipliers = Vector::Constant(groups, kInactive), heights, direction, stiffness, noise;
  Coupling coupling;
  const auto evaluate = [&] {
    const Vector inner_step = spread(multipliers).cwiseProduct(step.head(count));
    coupling = {};
    inner.envelope(v.head(count), inner_step, {p, gradient, curvature, coupling});
    const Vector values = inner.values(p);
    heights = totals(values), noise = 2e-15 * (totals(values.cwiseAbs()) + level.cwiseAbs());
    direction = curvature.cwiseProduct(gradient);
    coupling.add_product(gradient, direction);
    direction = gradient - inner_step.cwiseProduct(direction);  // the prox's Jacobian times the gradient
    direction = (direction.array().abs() > 1e-14 * gradient.array().abs()).select(direction, 0);
    stiffness = level_step + totals(step.head(count).cwiseProduct(gradient).cwiseProduct(direction)).cwiseMax(0);
  };
  evaluate();
  const Indices active = where(groups, [&](Index g) { return heights[g] > level[g]; });
  std::vector<Root> roots;
  for (const int g : active) {
    const double excess = heights[g] - level[g];
    roots.emplace_back(kInactive, 2 * excess / level_step[g], excess / stiffness[g]);
  }
  while (!std::ranges::all_of(roots, &Root::found)) {
    for (Index k = 0; k < length(active); ++k) multipliers[active[k]] = roots[k].point();
    evaluate();
    for (Index k = 0; k < length(active); ++k) {
      const Index g = active[k];
      roots[k].update(level[g] + multipliers[g] * level_step[g] - heights[g], stiffness[g], noise[g]);
    }
  }

  const Vector factors = spread(multipliers);
  gradient.array() *= factors.array(), curvature.array() *= factors.array();
  coupling.scale(factors);
  out.prox.tail(groups) = level, out.slope.tail(groups).setZero(), out.curvature.tail(groups).setZero();
  drop_negligible(curvature, step.head(count));
  for (Index i = 0; i < count; ++i) {
    if (factors[i] == kInactive && std::abs(gradient[i]) * step[i] <= 1e-15 * std::abs(v[i]) + 1e-40) gradient[i] = 0;
  }
  for (Index k = 0; k < length(coupling.weights); ++k) {
    const Index i = coupling.vectors.index[coupling.vectors.start[k]];
    if (factors[i] == kInactive && std::abs(coupling.weights[k]) * step[i] < 1e-30) coupling.weights[k] = 0;
  }
  for (const int g : active) {
    out.prox[count + g] += multipliers[g] * level_step[g], out.slope[count + g] = -multipliers[g];
    for (Index i = g; i < count; i += groups) {
      if (direction[i] != 0) coupling.vectors.push(i, direction[i]);
    }
    coupling.vectors.push(count + g, -1);
    coupling.end_vector(1 / stiffness[g]);
  }
  out.coupling.append(std::move(coupling), 0);
}

void Epigraph::project(Index, Span z) const {
  inner.project(z.head(inner.size()));
  z.tail(groups) = z.tail(groups).cwiseMax(totals(inner.values(z.head(inner.size()))));
}

void Epigraph::recessions(Index, View d, View slack, Span out) const {
  const Index count = inner.size();
  const Vector rates = inner.recessions(d.head(count), slack.head(count));
  const Vector excess = totals(rates) - d.tail(groups),
               allowed = slack.tail(groups) + kRounding * totals(rates.cwiseAbs());
  out = (excess.array() <= allowed.array() && excess.array() < kInfinity).select(Vector::Zero(groups), kInfinity);
}

double Epigraph::support(Index, Span y) const {
  Vector each(groups);
  conjugates(0, y, each);
  return each.sum();
}

void Epigraph::distances(Index, View z, Span out) const {
  out << inner.distances(z.head(inner.size())), z.tail(groups).cwiseAbs();
}

void Epigraph::lift(Span y) const {
  const Vector multipliers = (-y.tail(groups)).cwiseMax(kInactive);
  const Vector factors = inner.shrinkages(y.head(inner.size()).cwiseQuotient(spread(multipliers)));
  const Vector least = factors.reshaped(groups, factors.size() / groups).rowwise().minCoeff();
  y.tail(groups) = (least.array() < 1).select(-multipliers.cwiseQuotient(least), y.tail(groups));
}

}  // namespace sartor
