#include "sartor/engines/smoothing.h"

#include "sartor/engines/line_search.h"
#include "sartor/functions/epigraph.h"
#include "sartor/linalg/runtime.h"

namespace sartor {
namespace {

// The penalty's envelope is softer than the curvature from the rows, so that variables leave their corners together.
constexpr double kPenaltySoftness = 0.05;

// Whether exp and its like start so far out that Newton steps on them would overflow or crawl.
bool starts_steep(const StandardForm& model, const Term& term) {
  if (table_of(term) || !term.function().elementwise()) return false;
  double lower = 0, upper = 0;
  term.function().slopes(0, Eigen::Map<Vector>(&lower, 1), Eigen::Map<Vector>(&upper, 1));
  return upper == kInfinity && part(model.arguments(model.within_bounds()), term).maxCoeff() > 25;
}

}  // namespace

template <class Visit>
void Smoothing::for_terms(Visit visit) const {
  for (const Term& term : model_.terms) visit(term);
  if (with_penalty_) visit(model_.penalty);
}

Smoothing::Smoothing(const StandardForm& model, LazyScaling& units, bool with_penalty)
    : model_(model), with_penalty_(with_penalty) {
  const Index size = model.rows() + (with_penalty ? model.columns() : 0);
  multipliers.setZero(size), step_.setZero(size), prox.resize(size), slope.resize(size), curvature.resize(size);
  for_terms([&](const Term& term) {
    if (term.size() == 0 || (term.function().smooth() && !starts_steep(model, term))) return;
    const bool soft = &term == &model.penalty && !model.terms.empty();
    part(step_, term) = part(units->stiffness, term).cwiseInverse() / (soft ? kPenaltySoftness : 1);
    needed_ = true;
  });
}

void Smoothing::set_strength(double strength) { step_ *= std::exchange(strength_, strength) / strength; }

void Smoothing::strengthen_laggards(View z, View sizes, double growth, bool relaxed) {
  if (first_step_.size() == 0) first_step_ = step_;
  Vector lag = (z - prox).cwiseQuotient(sizes).cwiseAbs();
  for_terms([&](const Term& term) {
    const Function& function = term.function();
    const Index tied = epigraph_of(term) ? term.size() - function.groups : term.size();
    const Index groups = function.elementwise() && term.size() > 50 ? 1 : function.groups;
    if (tied == 0) return;
    auto by_group = part(lag, term).head(tied).reshaped(groups, tied / groups);
    by_group.colwise() = Vector(by_group.rowwise().maxCoeff());
  });
  const double worst = lag.maxCoeff();
  for (Index i = 0; i < lag.size() && worst > 0; ++i) {
    const double share = std::max(0.0, 1 + std::log10(lag[i] / worst) / 3);
    const bool spare = relaxed && step_[i] < 1e6 * first_step_[i] && lag[i] > 0 && lag[i] < 1e-8;
    if (spare || (growth < 1 && step_[i] < 0.01 * first_step_[i])) {
      step_[i] *= 3;
    } else if (growth > 1) {
      step_[i] = std::max(step_[i] / std::pow(growth, share), 1e-11 * first_step_[i]);
    }
  }
  strength_ = std::min(strength_ * growth, 1e8);
}

void Smoothing::evaluate(View z) {
  if (needed_) shifted_ = z + step_.cwiseProduct(multipliers);
  const View v = needed_ ? View(shifted_) : z;
  coupling = {};
  for_terms([&](const Term& term) {
    term.envelope(part(v, term), part(step_, term),
                  {part(prox, term), part(slope, term), part(curvature, term), coupling});
  });
}

double Smoothing::search(Span z, View dz, double descent, double limit,
                         const std::function<Derivatives(double)>& others) {
  Vector trial(z.size());
  LineSearch line(descent, limit);
  double t = std::min(1.0, limit);
  for (int trials = 0;; ++trials) {
    if (z.size() > 2000 || !coupling.empty()) checkpoint();
    trial = z + t * dz;
    evaluate(trial);
    Derivatives along = others(t);
    along.first += dz.dot(slope);
    if (line.accepts(t, along.first) || trials >= 40) break;
    line.note(t, along.first);
    if (line.is_within(1e-7)) break;

    Vector bent = curvature.cwiseProduct(dz);
    coupling.add_product(dz, bent);
    t = line.next(t, along.first, along.second + dz.dot(bent));
  }
  if (!finite(slope)) evaluate(trial = z + (t = line.safe()) * dz);
  z = trial;
  return t;
}

}  // namespace sartor
