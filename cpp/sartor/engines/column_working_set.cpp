// A smooth loss or a dense quadratic, plus a penalty that holds most variables at a corner.
//
// Each round takes in the variables that most violate optimality, and solves the problem on those by proximal Newton
// steps (Yuan, Ho and Lin 2012; Bertrand et al. 2022). A few constraints ride along in the method of multipliers.
#include "sartor/engines/ranking.h"
#include "sartor/engines/rounds.h"
#include "sartor/engines/smoothing.h"
#include "sartor/engines/working_columns.h"
#include "sartor/operators/normal_product.h"

namespace sartor {
namespace {

constexpr Index kFirstColumns = 40;

// What one solve of a path leaves for the next. Where that starts at the same point, it saves two passes over the data.
struct Legacy {
  std::shared_ptr<WorkingColumns> working;
  Vector b;
  Iterate point;
};

class ColumnWorkingSet : public Engine {
 public:
  explicit ColumnWorkingSet(const Task& task)
      : model_(task.model), smoothing_(model_, task.units, false), x_(model_.within_bounds(task.x)) {
    workspace_ = task.workspace;
    Legacy* held = workspace_ ? std::any_cast<Legacy>(workspace_) : nullptr;
    Legacy last = held ? std::move(*held) : Legacy{std::make_shared<WorkingColumns>(model_), {}, {}};
    if (workspace_) workspace_->reset();  // until a round has left it whole
    working_ = last.working;
    const bool resumes = held && last.point.x == x_ && last.b == model_.b;
    z_ = resumes ? last.point.z : model_.arguments(x_), qx_ = model_.q_times(x_);
    if (task.y.size() > 0) smoothing_.multipliers = task.y;
    smoothing_.evaluate(z_);
    if (resumes && last.point.y == smoothing_.slope) {
      aty_ = std::move(last.point.aty);
    } else {
      aty_ = working_->whole(model_).transposed_times(smoothing_.slope);
    }
  }

  bool step(const Goal& goal, Iterate& point) override {
    if (workspace_) workspace_->reset();
    const double turnover = take_in_columns();
    // With every column at hand, a verdict costs no pass of its own, and may end the solve a step sooner.
    const bool is_cheap_to_judge = length(working_->columns()) == x_.size() && model_.a.cost() > 5e4 && !is_quadratic();
    // On a few columns, all the digits of a quadratic cost less than a second verdict.
    const bool is_tiny =
        x_.size() <= kFirstColumns && is_quadratic() && !smoothing_.is_needed() && model_.a.cost() < 1e3;
    const double factor =
        is_tiny ? 1e-10 : std::max(WorkingSetRounds::accuracy(goal, turnover), is_cheap_to_judge ? 0.03 : 0);
    const bool solved = minimise(factor, goal.target);
    point = {x_, smoothing_.slope, z_, Vector(x_.size()), model_.q_times(x_)};
    if (length(working_->columns()) == x_.size()) {
      scatter(working_->transposed_times(point.y), working_->columns(), point.aty);
    } else {
      point.aty = working_->whole(model_).transposed_times(point.y);
    }
    point.provisional = has_bare_bounds_ && turnover > 0 && !working_->has_gram();
    aty_ = point.aty, qx_ = point.qx;
    if (workspace_) *workspace_ = Legacy{working_, model_.b, point};
    return rounds_.continues(goal, turnover) && solved;
  }

 private:
  // Whether the Gram matrix of all columns costs no more than the passes that choosing among them would take. Those are
  // few if few columns are wanted.
  bool is_tall(Index wanted) const {
    const double n = model_.columns(), passes = (4 * wanted < n ? 5 : 45) * (model_.a.cost() + model_.q.cost());
    const double direct = gram_cost(model_.rows(), n, model_.a.entries()) + square(n) * (4 + kProductCost * n / 4);
    return n <= kFirstColumns || (model_.q.empty() && model_.rows() > 3 * n && direct < passes);
  }

  bool takes_sparse_columns() const { return model_.a.entries() < 0.2 * model_.rows() * model_.columns(); }

  // Returns the share of the working set that is new.
  double take_in_columns() {
    const Index n = x_.size();
    if (length(working_->columns()) == n) return 0;
    Vector urge(n);
    Index moving = 0;
    model_.penalties().for_runs(0, n, [&](const Piecewise& g, Index begin, Index end) {
      Interval corner{};
      for (Index j = begin; j < end; ++j) {
        if (j == begin || x_[j] != x_[j - 1]) corner = g.subgradients(x_[j]);
        const double wanted = -aty_[j] - qx_[j] - model_.penalty.tilt(j);
        urge[j] = corner.lower < corner.upper ? std::max(corner.lower - wanted, wanted - corner.upper) : kInfinity;
        moving += urge[j] == kInfinity;
      }
    });
    if (length(working_->columns()) > 6 * moving + 10 * kFirstColumns && !takes_sparse_columns())
      working_ = std::make_shared<WorkingColumns>(model_), reach_ = {};
    for (const int j : working_->columns()) urge[j] = -kInfinity;
    const Index unseen = (urge.array() == kInfinity).count(), violating = (urge.array() > 0).count();
    if (working_->columns().empty() && is_tall(violating)) return working_->add_all(model_), 0;
    if (violating == 0) return 0;
    // Columns that nearly violate come too: each one missed costs a pass over all the data. Sparse ones are so cheap
    // to hold that choosing among them does not pay.
    const Index cheap = takes_sparse_columns() ? 20'000 : 0;
    const Index room = unseen + std::max<Index>({2 * kFirstColumns, 5 * moving / 2, cheap,
                                                 std::min(violating / 3, model_.rows() / 5)});

    Indices more = most_urgent(urge, std::min(room, violating + 10 + std::min(2 * violating, moving / 4)));
    std::ranges::sort(more);
    working_->add(model_, more);
    return static_cast<double>(std::min(violating, room)) / length(working_->columns());
  }

  // Under a bare bound, as in x >= 0, a gradient that is a hair on the wrong side proves nothing, and only a
  // factorisation would repair it. So aim as far to the right side as the solution may miss. Returns that distance.
  double aim_inside(const Vector& x, const Penalties& penalties, double goal, double target, Vector& linear) const {
    const Vector side = Vector::NullaryExpr(x.size(), [&](Index k) {
      const Interval all = penalties[k]->slopes();
      const double tilt = model_.penalty.tilt(working_->columns()[k]);
      return reach_[k] *
             (all.lower == -kInfinity ? -(all.upper + tilt <= 0) : all.upper == kInfinity && all.lower + tilt >= 0);
    });
    const double affordable = 0.6 * target / side.cwiseProduct(x).cwiseAbs().sum();
    if (smoothing_.is_needed() || !(affordable < kInfinity) || goal > 100 * affordable) return goal;
    linear += std::min(goal, affordable) * side;
    return std::min(goal, affordable);
  }

  // Reduces the largest violation on the working set by `factor`.
  bool minimise(double factor, double target) {
    const Indices& columns = working_->columns();
    Penalties penalties;
    Vector x = gather(x_, columns), linear = gather(qx_, columns);
    for (const int j : columns) {
      linear[length(penalties)] += model_.penalty.tilt(j);
      penalties.push_back(&model_.penalties()[j]);
    }
    double goal = 0;
    bool solved = true;
    for (int steps = 0; steps < 40 && solved && !columns.empty(); ++steps) {
      const Vector of_losses = steps == 0 ? gather(aty_, columns) : working_->transposed_times(smoothing_.slope);
      if (steps == 0 && !(reach_.size() == x.size() && is_current_enough()))
        reach_ = working_->set_weights(weights()).cwiseSqrt();
      const double violation = largest_violation(x, linear + of_losses, penalties);
      if (steps == 0) goal = aim_inside(x, penalties, factor * violation, target, linear);
      const Vector gradient = linear + of_losses;
      const bool balanced = !smoothing_.is_needed() || std::sqrt(smoothing_.move()) <= goal;
      if (violation <= goal && balanced) break;
      if (smoothing_.is_needed() && steps > 0 && violation <= std::max(goal, 0.3 * std::sqrt(smoothing_.move()))) {
        update_multipliers();
        continue;
      }
      ++inner_steps;
      Vector next = x;
      // The last steps reuse the Hessian: it has nearly stopped changing, and costs far more than a gradient.
      if (steps > 0 && !is_current_enough()) working_->set_weights(weights());
      const double rough = is_quadratic() ? 0 : violation * std::max(0.01, 0.2 * std::min(staleness_, 1.0));
      solved = working_->minimise(gradient, penalties, next,
                                  std::max({0.5 * goal, rough, 0.1 * std::sqrt(smoothing_.move())}));
      const Vector dx = next - x;
      if (!finite(dx)) return false;

      const Vector q_dx = working_->q().size() ? Vector(working_->q() * dx) : Vector::Zero(dx.size());
      const double t = search(x, next, working_->times(dx), gradient, linear, q_dx, penalties);
      x = t == 1 ? next : Vector(x + t * dx), linear += t * q_dx;
      scatter(x, columns, x_);
      if (t == 0 || (is_quadratic() && !smoothing_.is_needed())) break;
    }
    model_.penalty.project(x_);
    return solved;
  }

  double largest_violation(const Vector& x, const Vector& gradient, const Penalties& penalties) const {
    double most = 0;
    for (Index k = 0; k < x.size(); ++k) {
      const double excess = std::abs(gradient[k] + penalties[k]->subgradients(x[k]).clamp(-gradient[k]));
      if (excess > most * reach_[k]) most = reach_[k] > 0 ? excess / reach_[k] : std::max(most, 1e-300);
    }
    return most;
  }

  double search(const Vector& x, const Vector& next, const Vector& dz, const Vector& gradient, const Vector& linear,
                const Vector& q_dx, const Penalties& penalties) {
    const Vector dx = next - x;
    const double descent = gradient.dot(dx) + penalty_slope(penalties, x, next, 0), rise = linear.dot(dx),
                 bend = q_dx.dot(dx);
    if (!(descent < 0)) return 0;
    double t = 1;
    if (is_quadratic()) {
      smoothing_.evaluate(z_ += dz);
    } else {
      t = smoothing_.search(z_, dz, descent, 1, [&](double at) {
        return Smoothing::Derivatives{rise + at * bend + penalty_slope(penalties, x, next, at), bend};
      });
    }
    if (is_quadratic() && !smoothing_.is_needed()) return t;
    const double moved = dz.cwiseAbs2().dot((smoothing_.curvature - used_weights_).cwiseAbs());
    staleness_ = moved / (dz.cwiseAbs2().dot(used_weights_) + bend + 1e-300);
    return t;
  }

  const Vector& weights() {
    const bool is_lazy = working_->has_gram() && !smoothing_.is_needed() && !is_quadratic() && model_.a.cost() > 5e4;
    return used_weights_ = is_lazy ? follow_lazily(used_weights_, smoothing_.curvature) : smoothing_.curvature;
  }

  bool is_current_enough() const { return staleness_ < (smoothing_.is_needed() ? 1e-12 : 0.03); }

  bool is_quadratic() const { return has_quadratic_losses(model_); }

  void update_multipliers() {
    const double moved = smoothing_.move();
    smoothing_.multipliers = smoothing_.slope;
    if (moved > 0.01 * last_move_) smoothing_.set_strength(std::min(10 * smoothing_.strength(), 1e6));
    last_move_ = moved, staleness_ = 1;
    smoothing_.evaluate(z_);
  }

  const StandardForm& model_;
  Smoothing smoothing_;
  std::shared_ptr<WorkingColumns> working_;
  std::any* workspace_;
  Vector x_, z_, aty_, qx_;
  Vector reach_, used_weights_;
  double last_move_ = kInfinity, staleness_ = 1;
  const bool has_bare_bounds_ = std::ranges::any_of(model_.penalties().kinds, [](const Piecewise& g) {
    return std::isinf(g.slopes().lower) != std::isinf(g.slopes().upper);
  });
  WorkingSetRounds rounds_;
};

}  // namespace

std::unique_ptr<Engine> make_column_working_set(const Task& task) { return std::make_unique<ColumnWorkingSet>(task); }

}  // namespace sartor
