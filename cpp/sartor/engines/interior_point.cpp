// A model whose terms are all piecewise linear-quadratic, by Mehrotra's predictor and corrector, with the proximal
// regularisation of Pougkakiotis and Gondzio (2021). Its step count does not depend on how degenerate the problem is.
// Eliminating the pieces leaves one weight a row, as in Newton.
#include "sartor/engines/engine.h"
#include "sartor/engines/pieces.h"
#include "sartor/linalg/runtime.h"
#include "sartor/operators/kkt.h"

namespace sartor {
namespace {

using Array = Eigen::ArrayXd;

constexpr int kMostSteps = 150;
constexpr double kSolvesPerStep = 4;  // the predictor, the corrector and their refinements

struct PrimalDual {
  Vector x, y;  // y is for rows and then variables
  Array shift, slack, force;
};

double longest_step(const Array& values, const Array& changes) {
  return values.size() ? 1 / std::max(1e-9, (-changes / values).maxCoeff()) : 1e9;
}

class InteriorPoint : public Engine {
 public:
  explicit InteriorPoint(const Task& task)
      : model_(task.model),
        m_(model_.rows()),
        n_(model_.columns()),
        a_(model_.a.with_rows()),
        columns_(sequence(n_)),
        pieces_(model_),
        size_(task.units->size),
        energy_(task.units->energy),
        is_linear_(model_.q.empty() && (pieces_.curvature == 0).all()) {}

  bool step(const Goal& goal, Iterate& point) override {
    if (inner_steps == 0) start();
    bool healthy = true;
    // Judging a point costs as much as a step on a sparse problem, so wait until it has a chance.
    for (int batch = 0; healthy && batch < 4; ++batch) {
      checkpoint();
      healthy = advance() && ++inner_steps < kMostSteps;
      if ((now_.slack * now_.force).sum() <= 3 * goal.target || now_.slack.size() == 0) break;
    }
    write(goal.tolerance, point);
    return healthy;
  }

  double estimate_step_cost(const StandardForm&) const override { return step_cost_; }

 private:
  Vector arguments() const { return (Vector(m_ + n_) << a_.times(now_.x) + model_.b, now_.x).finished(); }
  double complementarity() const { return now_.slack.size() ? (now_.slack * now_.force).mean() : 0; }

  // Fits every argument to its base point by least squares, and then moves well inside all pieces.
  void start() {
    const Array counts = pieces_.over_pieces(Array::Ones(pieces_.slope.size()));
    const Array ends = pieces_.over_pieces(pieces_.over_ends(Array::Ones(pieces_.side.size())));
    const Array slopes = pieces_.over_pieces(pieces_.slope) / counts.max(1.0);
    const Array stiffness = energy_ / size_.array().square();
    weights_ = stiffness * (counts == 0).select(1e4, (ends > 0).cast<double>() + 1e-6) +
               pieces_.over_pieces(pieces_.curvature) / counts.max(1.0);
    parabolas_ = (counts == 1 && ends == 0).select(pieces_.over_pieces(pieces_.curvature), 0).head(m_);
    weights_.head(m_) = is_nearly_parabola().select(parabolas_, weights_.head(m_));
    damping_ = 1e-8 * stiffness.tail(n_), reach_ = size_;
    factor();
    Vector target = pieces_.base, unused;
    target.head(m_) -= model_.b;
    solve(Vector::Zero(n_), target, now_.x, unused, 1);
    solve(-model_.q_times(now_.x), -slopes / weights_, unused, now_.y, 1);
    if (pieces_.side.size() == 0) {
      now_.shift = pieces_.at_pieces(arguments() - pieces_.base);
      return;
    }

    const Array sizes = pieces_.at_pieces(size_), wanted = pieces_.at_pieces(arguments() - pieces_.base);
    Array lower = Array::Constant(sizes.size(), -kInfinity), upper = -lower;
    for (Index k = 0; k < pieces_.side.size(); ++k)
      (pieces_.side[k] > 0 ? lower : upper)[pieces_.piece_of_end[k]] = pieces_.end[k];
    now_.shift = wanted.max(lower).min(upper);
    const Array missed = (arguments() - pieces_.base).array() - pieces_.over_pieces(now_.shift);
    const double spread = std::sqrt((wanted / sizes).square().mean());
    const double margin =
        std::max({1.5 * (missed / size_.array()).abs().maxCoeff(), 0.5 * spread, spread > 0 ? 1e-3 : 1});
    const Array inset = (margin * sizes).min((upper - lower) / 2);
    now_.shift = now_.shift.max(lower + inset).min(upper - inset);
    now_.slack = (pieces_.side * (pieces_.at_ends(now_.shift) - pieces_.end)).max(pieces_.at_ends(inset));

    const Array push =
        pieces_.side * pieces_.at_ends(pieces_.slope + pieces_.curvature * now_.shift - pieces_.at_pieces(now_.y));
    const double typical = std::max((push.abs() * pieces_.at_ends(sizes)).mean(), 3 * energy_);
    now_.force = push.max(0.0).min(100 * typical * margin / now_.slack) + typical * margin / now_.slack;
    first_complementarity_ = complementarity();
  }

  // Squared losses do without proximal terms that hardly count. Their weights then stay, and so does their Gram matrix.
  Eigen::ArrayX<bool> is_nearly_parabola() const { return (weights_.head(m_) - parabolas_).abs() < 1e-3 * parabolas_; }

  void factor() {
    step_cost_ = solver_.plan(a_, model_.q, columns_, weights_.head(m_).matrix(), m_);
    step_cost_ += kSolvesPerStep * (solver_.solve_cost() + 2 * a_.cost() + model_.q.cost());
    diagonal_ = weights_.tail(n_) + damping_;
    solver_.factor(diagonal_);
  }

  // Solves Q dx + damping dx + A'dy = rx and A dx - dy / weights = ry, where A has the identity below it.
  // Returns the relative residual that refinement left.
  double solve(const Vector& rx, const Vector& ry, Vector& dx, Vector& dy, int most_refinements = 4) const {
    const Vector top = rx + (weights_.tail(n_) * ry.tail(n_).array()).matrix(), bottom = ry.head(m_);
    Vector rows = bottom;
    dx = top;
    solver_.solve(dx, rows);
    const auto norm = [&](const Vector& of_columns, const Vector& of_rows) {
      return std::max(largest(of_columns.array() * reach_.tail(n_)) / energy_,
                      largest(of_rows.array() / reach_.head(m_)));
    };
    const double scale = norm(rx, bottom.cwiseAbs().cwiseMin(reach_.head(m_).matrix())) + 1e-13;
    double error = 0;
    for (int round = 0; round < most_refinements; ++round) {
      Vector ex = top - model_.q_times(dx) - diagonal_.cwiseProduct(dx) - a_.transposed_times(rows);
      Vector ey = bottom - a_.times(dx) + (rows.array() / weights_.head(m_)).matrix();
      const Vector felt = ey.array() * (weights_.head(m_) * reach_.head(m_).square() / energy_).min(1.0);
      const double previous = std::exchange(error, norm(ex, felt) / scale);
      if (error < 1e-7 || (round > 0 && !(error < 0.5 * previous))) break;
      solver_.solve(ex, ey);
      dx += ex, rows += ey;
    }
    dy.resize(m_ + n_);
    dy << rows, (weights_.tail(n_) * (dx - ry.tail(n_)).array()).matrix();
    return error;
  }

  // Sets the weights and the damping, and returns how readily each piece and each argument gives way. The proximal
  // terms must stay well under the barrier's curvature, or they and not the objective steer. So they are measured
  // against the iterate's own sizes, which may be far from the first guess.
  std::pair<Array, Array> regularise(const Vector& z, double mu) {
    const auto typical = [](const Array& values) { return square(values.abs().sqrt().mean()) + 1e-100; };
    const Array away = (z - pieces_.base).array().abs();
    least_reach_ = std::max(least_reach_ / 10, 1e-8);
    reach_ = away.max(std::max(typical(away / size_.array()), least_reach_) * size_.array());
    energy_ = std::max({typical(now_.y.array() * reach_), mu, 1e-2 * energy_});
    const double level = caution_ * std::clamp(1e-3 * mu, 1e-10 * energy_, 1e-8 * energy_);
    Array softness = 10 * level / now_.y.array().abs().max(energy_ / reach_).square();
    Array give = 1 / (pieces_.curvature + pieces_.over_ends(now_.force / now_.slack) +
                      1e-3 * level / pieces_.at_pieces(reach_).square());
    weights_ = 1 / (pieces_.over_pieces(give) + softness);
    const auto steady = is_nearly_parabola();
    for (Index k = 0; k < give.size(); ++k) {
      if (const int i = pieces_.argument[k]; i < m_ && steady[i])
        weights_[i] = parabolas_[i], give[k] = 1 / parabolas_[i], softness[i] = 0;
    }
    damping_ = level / reach_.tail(n_).square();
    return {give, softness};
  }

  // Returns false when further steps are of no use.
  bool advance() {
    const double mu = complementarity();
    const Vector z = arguments();
    Array give, softness;
    std::tie(give, softness) = regularise(z, mu);
    factor();

    const Vector dual = -(model_.q_times(now_.x) + a_.transposed_times(now_.y.head(m_)) + now_.y.tail(n_));
    const Array primal = pieces_.over_pieces(now_.shift) - (z - pieces_.base).array();
    const Array pull = pieces_.at_pieces(now_.y) - pieces_.slope - pieces_.curvature * now_.shift;
    PrimalDual d;
    const auto direction = [&](const Array& products, int refinements) {
      const Array push = pull + pieces_.over_ends(pieces_.side * products / now_.slack);
      const double error = solve(dual, primal + pieces_.over_pieces(give * push), d.x, d.y, refinements);
      d.shift = give * (pieces_.at_pieces(d.y) + push);
      settle_loosest(d, give, primal, softness);
      d.slack = pieces_.side * pieces_.at_ends(d.shift);
      d.force = (products - now_.force * d.slack) / now_.slack - now_.force;
      return error;
    };
    double error = direction(Array::Zero(now_.slack.size()), mu == 0 ? 4 : 0);
    if (mu > 0) {
      const auto [forward, backward] = step_lengths(d, 1);
      const double reached = ((now_.slack + forward * d.slack) * (now_.force + backward * d.force)).mean();
      error = direction(mu * std::clamp(std::pow(reached / mu, 3), 1e-6, 1.0) - d.slack * d.force, 4);
    }
    if (!(error < 1e-2) || !finite(d.x) || !finite(d.y)) {
      caution_ *= 30;
      if (!(error < 1) || !finite(d.x) || !finite(d.y)) return caution_ < 1e7;
    }
    const auto [forward, backward] = step_lengths(d, 0.995);
    now_.x += forward * d.x, now_.shift += forward * d.shift, now_.slack += forward * d.slack;
    now_.y += backward * d.y, now_.force += backward * d.force;
    short_steps_ = std::min(forward, backward) < 0.01 ? short_steps_ + 1 : 0;
    const bool exhausted = mu == 0 ? inner_steps > 20 : complementarity() < 1e-22 * first_complementarity_;
    return short_steps_ < 8 && !exhausted && !(complementarity() > 1e8 * first_complementarity_);
  }

  // A piece that gives way easily turns a rounding error in dy into a large one in its displacement. The variables'
  // own steps are known exactly, so their pieces share out the difference.
  void settle_loosest(PrimalDual& d, const Array& give, const Array& primal, const Array& softness) const {
    Array missing = Array::Zero(m_ + n_);
    missing.tail(n_) = d.x.array() - primal.tail(n_) - pieces_.over_pieces(d.shift).tail(n_) -
                       softness.tail(n_) * d.y.tail(n_).array();
    d.shift += give * pieces_.at_pieces(missing * weights_);
  }

  std::pair<double, double> step_lengths(const PrimalDual& d, double caution) const {
    const double forward = std::min(1.0, caution * longest_step(now_.slack, d.slack));
    const double backward = std::min(1.0, caution * longest_step(now_.force, d.force));
    return is_linear_ ? std::pair(forward, backward)
                      : std::pair(std::min(forward, backward), std::min(forward, backward));
  }

  // A variable goes onto its corner if its multiplier is far larger than its distance from it, and if the constraints
  // hardly notice.
  void write(double tolerance, Iterate& point) const {
    Vector prox(n_), slope(n_), curvature(n_), lower(m_), upper(m_);
    Coupling none;
    for (const Term& term : model_.terms) term.domain(part(lower, term), part(upper, term));
    const auto excess = [&](const Vector& z) {
      return largest((z - z.cwiseMax(lower).cwiseMin(upper)).array() / reach_.head(m_));
    };
    const double allowed = std::max(2 * excess(model_.arguments(now_.x)), 0.01 * tolerance);
    for (const double eagerness : {1e-2, 1e-5, 1e-10}) {
      const Vector step = eagerness * reach_.tail(n_).square() / energy_;
      model_.penalty.envelope(now_.x + step.cwiseProduct(now_.y.tail(n_)), step, {prox, slope, curvature, none});
      point.x = model_.within_bounds((curvature.array() == 1 / step.array()).select(prox, now_.x));
      point.z = model_.arguments(point.x);
      if (excess(point.z) <= allowed) break;
    }
    for (const Term& term : model_.terms) term.slopes(part(lower, term), part(upper, term));
    point.y = now_.y.head(m_).cwiseMax(lower).cwiseMin(upper);
    point.prox = {}, point.aty = a_.transposed_times(point.y), point.qx = model_.q_times(point.x);
  }

  const StandardForm& model_;
  const Index m_, n_;
  const Operator a_;
  const Indices columns_;
  const Pieces pieces_;
  const Vector size_;
  double energy_;
  const bool is_linear_;

  PrimalDual now_;
  KktSolver solver_;
  Array weights_, damping_, reach_;
  Array parabolas_;  // the curvature of each row that is one parabola, else zero
  Vector diagonal_;
  double first_complementarity_ = 0, caution_ = 1, least_reach_ = 10;
  double step_cost_ = 0;
  int short_steps_ = 0;
};

}  // namespace

std::unique_ptr<Engine> make_interior_point(const Task& task) { return std::make_unique<InteriorPoint>(task); }

}  // namespace sartor
