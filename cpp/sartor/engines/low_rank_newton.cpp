// A large quadratic whose variables are mostly off their corners, with a few linear constraints.
//
// Each step minimises the problem with the exact gradient and the Hessian L L' + damping, where L L' is a Nystrom
// approximation of Q. That takes semismooth Newton steps on the dual, which has a variable for each column of L and
// each constraint. One product with Q then gives the next exact gradient, and a column that makes L L' exact along the
// step (the symmetric rank-one update). L only steers: the point and its certificate rest on Q.
#include "sartor/engines/dense_qp.h"
#include "sartor/engines/engine.h"
#include "sartor/engines/few_rows.h"
#include "sartor/engines/progress.h"
#include "sartor/operators/gram.h"
#include "sartor/operators/nystrom.h"
#include "sartor/operators/storage.h"

namespace sartor {
namespace {

constexpr double kFactorBytes = 400e6;
constexpr Index kUpdates = 60;      // columns kept free for them
constexpr double kYielding = 1e-7;  // of the rows, as a share of their softness

class LowRankNewton : public Engine {
 public:
  explicit LowRankNewton(const Task& task)
      : model_(task.model),
        n_(model_.columns()),
        curvature_(least_curvatures(model_)),
        diagonal_(model_.q.diagonal()),
        rows_(model_, diagonal_ + curvature_),
        x_(task.x.size() ? model_.within_bounds(task.x) : model_.minimize_penalties()),
        y_(task.y.size() ? task.y : Vector::Zero(model_.rows())),
        qx_(model_.q_times(x_)) {
    // The factor may cost about as much as a few products.
    const double affordable = std::sqrt(2 * model_.q.cost() / kProductCost / n_);
    const auto rank =
        static_cast<Index>(std::max(1.0, std::min({affordable, kFactorBytes / 8 / n_ - kUpdates, 1.0 * n_})));
    Vector remainder = diagonal_;
    basis_ = allocate(n_, rows_.size() + rank + kUpdates);
    basis_.leftCols(rows_.size()) = rows_.normals;
    width_ = first_width_ =
        rows_.size() + nystrom(model_.q, 0.1 * curvature_.minCoeff(), basis_.middleCols(rows_.size(), rank), remainder);
    // The pivots have no remainder, but undamped they would put sharp corners in the dual.
    const double unexplained = std::max(remainder.sum() / (diagonal_.sum() + 1e-300), 1e-8);
    damping_ = remainder.cwiseMax(unexplained * diagonal_).cwiseMax(1e-12 * diagonal_.mean() + 1e-300);
  }

  bool step(const Goal& goal, Iterate& point) override {
    if (width_ == basis_.cols()) width_ = first_width_, gram_ = {};
    const Vector next = minimise_model(), step = next - x_;
    if (!finite(step) || !finite(y_)) return false;
    const Vector q_step = model_.q_times(step), in_factor = factor().transposed_times(step);
    const double own = step.cwiseAbs2().dot(curvature_), exact = step.dot(q_step);
    const double ratio = (in_factor.squaredNorm() + step.cwiseAbs2().dot(damping_) + own) / (exact + own);
    const double t = ratio < 0.6 ? ratio : 1;
    x_ = t == 1 ? next : model_.within_bounds(x_ + t * step), qx_ += t * q_step;
    if (progress_.has_drifted(t * step, x_, diagonal_)) qx_ = model_.q_times(x_);
    const Vector missed = q_step - factor().times(in_factor);
    if (const double bend = missed.dot(step); bend > 1e-9 * exact) basis_.col(width_++) = missed / std::sqrt(bend);
    adapt_damping(ratio);
    point = {x_, y_, model_.arguments(x_), rows_.normals * y_, qx_};
    rows_.make_dual_feasible(model_, point);
    // Where the whole matrix can be factored, that is cheaper than many more steps.
    return progress_.continues(model_, goal, point, diagonal_) && (n_ > kLargestLazySet || ++rounds_ < 20);
  }

 private:
  Operator columns_from(Index first) const {
    const Index count = width_ - first;
    const Matrix matrix(dense_storage(basis_.data() + first * n_, count, n_, nullptr), true);
    return {n_, count, {{matrix, {0, n_}, {0, count}}}};
  }
  Operator factor() const { return columns_from(rows_.size()); }

  // `ratio` is the model's curvature along the last step over the true one. The updates take in what L missed most, so
  // that less and less is left for the damping to stand for.
  void adapt_damping(double ratio) {
    if (!(ratio > 2 || ratio < 0.3)) return;
    const double share = std::clamp(damping_share_ / std::sqrt(std::clamp(ratio, 0.1, 10.0)), 1e-3, 1.0);
    damping_ *= share / std::exchange(damping_share_, share);
  }

  // The best point for a gradient, and how fast each variable gives way to a change in it.
  Vector respond(const Vector& gradient, Vector* compliance = nullptr) const {
    Vector next(n_);
    model_.penalties().for_runs(0, n_, [&](const Piecewise& g, Index begin, Index end) {
      for (Index j = begin; j < end; ++j) {
        next[j] = g.minimiser(x_[j], gradient[j], damping_[j]);
        if (!compliance) continue;
        (*compliance)[j] = is_free(g, next[j]) ? 1 / (damping_[j] + g.piece_at(next[j]).curvature) : 0;
      }
    });
    return next;
  }

  // Also sets the multipliers.
  Vector minimise_model() {
    const Index m = rows_.size();
    const Operator basis = columns_from(0);
    const Vector z = model_.arguments(x_);
    std::vector<Piecewise> supports;
    for (Index i = 0; i < m; ++i) supports.push_back(support_function(rows_.allowed[i], z[i]));
    const Piecewise none;
    Penalties penalties(width_, &none);
    for (Index i = 0; i < m; ++i) penalties[i] = &supports[i];
    Vector stiffness = Vector::Ones(width_), centre = Vector::Zero(width_);
    stiffness.head(m) = kYielding * rows_.softness, centre.head(m) = y_;

    Vector dual = centre, gradient = qx_ + rows_.normals * y_, compliance(n_), next;
    for (Index j = 0; j < n_; ++j) gradient[j] += model_.penalty.tilt(j);
    next = respond(gradient, &compliance);
    for (int steps = 0; steps < 100; ++steps) {
      ++inner_steps;
      const Vector own = stiffness.cwiseProduct(dual - centre), slope = own - basis.transposed_times(next - x_);
      Dense hessian = gram_.update(basis, compliance, sequence(width_));
      hessian.diagonal() += stiffness;
      symmetrise(hessian);
      Vector target = dual;
      solve_dense_qp(hessian, slope, penalties, target,
                     1e-7 * largest(slope.cwiseQuotient(hessian.diagonal().cwiseSqrt())));
      const Vector change = target - dual, push = basis.times(change);
      double rise = own.dot(change);
      for (Index i = 0; i < m; ++i) rise += supports[i].value(target[i]) - supports[i].value(dual[i]);
      const double bend = change.cwiseAbs2().dot(stiffness);
      const auto derivative = [&](double t) { return rise + t * bend - push.dot(respond(gradient + t * push) - x_); };
      const double descent = derivative(0), t = descent < 0 ? search(derivative, descent) : 0;
      dual += t * change, gradient += t * push;
      const Vector before = compliance;
      next = respond(gradient, &compliance);
      const double energy = (next - x_).cwiseAbs2().dot(damping_ + curvature_);
      if (t == 0 || (t == 1 && (compliance == before || -descent <= 1e-4 * energy))) break;
    }
    y_ = dual.head(m);
    return next;
  }

  // Bisects a rising derivative on (0, 1].
  template <class Derivative>
  static double search(Derivative derivative, double descent) {
    if (const double last = derivative(1); last <= 0 || (last <= -0.1 * descent && last + derivative(0.5) < 0))
      return 1;
    double low = 0, high = 1;
    for (int trials = 0; trials < 50 && high - low > 0.05 * high; ++trials) {
      checkpoint();
      const double middle = (low + high) / 2;
      (derivative(middle) < 0 ? low : high) = middle;
    }
    return low > 0 ? (low + high) / 2 : 0;
  }

  const StandardForm& model_;
  const Index n_;
  Vector curvature_, diagonal_, damping_;
  const FewRows rows_;
  Vector x_, y_, qx_;
  Dense basis_;  // the rows' normals, then L
  Index width_ = 0, first_width_ = 0, rounds_ = 0;
  double damping_share_ = 1;
  GramCache gram_;
  Progress progress_;
};

}  // namespace

std::unique_ptr<Engine> make_low_rank_newton(const Task& task) { return std::make_unique<LowRankNewton>(task); }

}  // namespace sartor
