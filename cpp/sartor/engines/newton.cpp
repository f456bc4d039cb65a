// Any convex model, by the proximal method of multipliers with semismooth Newton steps (Li, Sun and Toh 2018), in which
// only rows at a corner or on a curve take part. When every term is smooth it is plain Newton.
#include "sartor/engines/newton_system.h"
#include "sartor/engines/proximal_rounds.h"
#include "sartor/engines/ranking.h"
#include "sartor/engines/rounds.h"

namespace sartor {
namespace {

constexpr double kLarge = 5e4;  // nanoseconds for a pass over the data

class Newton : public ProximalRounds {
 public:
  explicit Newton(const Task& task)
      : model_(task.model),
        units_(task.units),
        m_(model_.rows()),
        n_(model_.columns()),
        all_(model_.a.rows >= model_.a.columns / 4 ? model_.a.with_rows() : model_.a),
        a_(all_),
        columns_(sequence(n_)),
        smoothing_(model_, units_, true),
        system_(model_),
        stack_(m_ + n_),
        direction_(m_ + n_),
        manner_(task.manner),
        is_plain_(std::ranges::all_of(model_.terms, [](const Term& term) {
          return term.function().smooth() ||
                 (table_of(term) && std::ranges::none_of(table_of(term)->kinds, &Piecewise::is_indicator));
        })) {
    x() = model_.within_bounds(task.x);
    stack_.head(m_) = model_.arguments(x());
    qx_ = model_.q_times(x());
    smoothing_.set_strength(kFirstStrength);
    damping_ = first_damping(smoothing_.is_needed());
    if (task.y.size() > 0 && smoothing_.is_needed()) {
      smoothing_.multipliers.head(m_) = task.y;
      smoothing_.set_strength(20 * kFirstStrength);
      damping_ /= 20;
    }
    if (manner_.soft) smoothing_.set_strength(1e-2 * smoothing_.strength()), damping_ *= 1e-5;
    smoothing_.multipliers.tail(n_) = subgradients(task.y.size() ? Vector(all_.transposed_times(task.y)) : -qx_);
    smoothing_.evaluate(stack_);
    counted_ = smoothing_.slope.head(m_);
    aty_ = all_.transposed_times(counted_);
    stiffness_ = stiffness();
    if (is_quadratic_ && all_.cost() > kLarge) damping_ = 1e-10;
  }

  bool has_reusable_factorization() const override { return is_quadratic_ && system_.has_dense_factor(); }

 private:
  void begin_round() override {
    if (has_multipliers()) choose_columns();
    centre_ = x(), least_error_ = kInfinity, failures_ = 0;
  }

  bool continues(const Goal&) override {
    const bool rounds_are_cheap = !smoothing_.is_needed() || (manner_.patient && all_.cost() <= 5000);
    return rounds_ < (rounds_are_cheap ? 3 : 1) * kMostRounds && idle_rounds_ < 4;
  }

  // The variables' curvatures, against which damping is measured. Finding the units takes several passes over the
  // data, which a smooth model can do without.
  Vector stiffness() {
    if (!smoothing_.is_needed() && manner_.rounds == Manner::as_suits && all_.cost() > kLarge) {
      const Vector own =
          rough_diagonal(all_, smoothing_.curvature.head(m_)) + model_.q.diagonal() + smoothing_.curvature.tail(n_);
      if ((own.array() > 0).all() && finite(own)) return own;
    }
    return units_->stiffness.tail(n_);
  }

  double update_multipliers(const Goal& goal, double growth) override {
    smoothing_.multipliers = smoothing_.slope;
    if (is_plain_ || manner_.uniform) {
      smoothing_.set_strength(std::min(growth * smoothing_.strength(), kMostStrength));
    } else {
      Vector sizes = units_->size;
      sizes.head(m_) += all_.times(x().cwiseAbs(), Entries::absolute), sizes.tail(n_) += x().cwiseAbs();
      smoothing_.strengthen_laggards(stack_, sizes, growth, goal.infeasibility < 0.1 * goal.tolerance);
    }
    smoothing_.evaluate(stack_);
    return smoothing_.weakest();
  }

  bool has_multipliers() const override { return smoothing_.is_needed() && !manner_.least_distance; }
  Eigen::VectorBlock<Vector> x() { return stack_.tail(n_); }

  // The penalty's subgradients at x that come nearest to cancelling the rest of the gradient.
  Vector subgradients(const Vector& aty) {
    Vector nearest(n_);
    model_.penalties().for_runs(0, n_, [&](const Piecewise& g, Index begin, Index end) {
      for (Index j = begin; j < end; ++j) {
        const double tilt = model_.penalty.tilt(j);
        nearest[j] = tilt + g.subgradients(stack_[m_ + j]).clamp(-aty[j] - qx_[j] - tilt);
      }
    });
    return nearest;
  }

  // Leaves out, for one round, the variables that rest in a corner of the penalty and are least inclined to leave it.
  void choose_columns() {
    if (n_ < 300 || model_.penalty.function().smooth() || all_.entries() < 10.0 * n_) return;
    const Vector resting = rounds_ > 0 ? returned_ : Vector(x());
    Vector urge(n_);
    Index moving = 0;
    model_.penalties().for_runs(0, n_, [&](const Piecewise& g, Index begin, Index end) {
      for (Index j = begin; j < end; ++j) {
        const Interval corner = g.subgradients(resting[j]);
        const double excess = model_.violation(g, j, resting[j], aty_[j] + qx_[j]);
        urge[j] = corner.lower < corner.upper ? excess / std::sqrt(stiffness_[j]) : kInfinity;
        moving += urge[j] == kInfinity;
      }
    });
    const Index wanted = (urge.array() > 0).count(), room = std::max<Index>(100, moving);
    const Index count = moving + std::min(room, wanted - moving + 20 + moving / 8);
    const Index held = (gather(urge, columns_).array() > 0).count();
    if (held == wanted && length(columns_) <= 1.3 * count) return;

    const Indices before = std::exchange(columns_, count > 0.7 * n_ ? sequence(n_) : most_urgent(urge, count));
    if (before == columns_) return;
    std::ranges::sort(columns_);
    const Indices was_in = places_of(before, n_), is_in = places_of(columns_, n_);
    Vector shift = Vector::Zero(n_);
    for (const int j : before) shift[j] = is_in[j] < 0 ? resting[j] - stack_[m_ + j] : 0;
    if ((shift.array() != 0).any()) stack_.head(m_) += a_.times(shift), qx_ += model_.q_times(shift);
    for (const int j : before) stack_[m_ + j] = is_in[j] < 0 ? resting[j] : stack_[m_ + j];
    const Vector exact = subgradients(aty_);
    for (Index j = 0; j < n_; ++j) {
      if (was_in[j] < 0 || is_in[j] < 0) smoothing_.multipliers[m_ + j] = exact[j];
    }
    a_ = {}, a_ = all_.on_columns(columns_);
    smoothing_.evaluate(stack_);
  }

  // A stiff envelope makes the decrement small long before the gradient is, so a thorough round compares these two.
  double effect_of(const Vector& gradient) {
    return gather(gradient, columns_)
        .cwiseAbs()
        .dot(gather(x().cwiseAbs().cwiseMax(0.01 * units_->size.tail(n_)), columns_));
  }
  double effect_of_violations() const {
    return (smoothing_.slope.cwiseAbs() + smoothing_.multipliers.cwiseAbs()).dot((stack_ - smoothing_.prox).cwiseAbs());
  }

  double forcing(const Goal& goal) const {
    if (smoothing_.is_needed()) return std::clamp(0.1 / std::sqrt(smoothing_.strength()), 1e-5, 0.1);
    if (is_quadratic_) return std::clamp(0.3 * std::sqrt(goal.remaining()), 1e-8, 0.3);
    return std::clamp(0.5 * std::sqrt(goal.remaining()), rounds_ < 2 ? 0.15 : 0.05, 0.3);
  }

  // The gradient's share from Q and the damping.
  Vector pull() { return qx_ + (damping_ * stiffness_).cwiseProduct(x() - centre_); }
  Vector gradient_with(const Vector& pull) {
    // Rows on straight pieces keep their slopes, and the product skips them.
    if (smoothing_.slope.head(m_) != counted_) {
      aty_ += a_.transposed_times(counted_ = smoothing_.slope.head(m_) - counted_);
      counted_ = smoothing_.slope.head(m_);
    }
    return pull + aty_ + smoothing_.slope.tail(n_);
  }

  Step take_step(const Goal& goal) override {
    const Vector damping = damping_ * stiffness_, pulled = pull(), gradient = gradient_with(pulled);
    const Vector dx = system_.solve(a_, columns_, smoothing_, damping, gradient, forcing(goal)),
                 q_dx = model_.q_times(dx);
    const double decrement = -gradient.dot(dx);
    if (!(decrement > 0)) return idle_rounds_ += smoothing_.move() == 0, Step{};

    direction_ << system_.image_of(dx), dx;
    const double rise = dx.dot(pulled), bend = dx.dot(q_dx + damping.cwiseProduct(dx));
    const bool may_be_exact = system_.was_exact() && smoothing_.coupling.empty() &&
                              (smoothing_.is_needed() || (is_piecewise_ && !is_quadratic_));
    const Vector curvature_before = may_be_exact ? smoothing_.curvature : Vector();
    const double t = smoothing_.search(stack_, direction_, -decrement, smoothing_.is_needed() ? 4 : 64,
                                       [&](double at) { return Smoothing::Derivatives{rise + at * bend, bend}; });
    qx_ += t * q_dx;
    const double moved = smoothing_.move() + damping.dot((x() - centre_).cwiseAbs2());
    const bool negligible = std::max(decrement, moved) < 1e-22 * goal.target;
    idle_rounds_ = negligible ? idle_rounds_ + 1 : 0;
    const bool exact = t == 1 && may_be_exact && curvature_before == smoothing_.curvature;
    return {decrement, t, moved, exact || negligible};
  }

  bool has_a_chance(const Goal& goal, const Step& step, int steps) const override {
    return steps == 3 || rounds_ == 0 || is_quadratic_ ||
           step.share * step.decrement < goal.target / std::sqrt(goal.tolerance);
  }

  Round review(const Goal& goal, const Step& step, bool is_small) override {
    const bool is_thorough = smoothing_.is_needed() &&
                             (manner_.rounds == Manner::as_suits ? !is_plain_ : manner_.rounds == Manner::thorough);
    if (!is_thorough) return ProximalRounds::review(goal, step, is_small);
    if (!is_small && !(step.share * step.decrement < 1e-6 * goal.target))
      return least_error_ = kInfinity, Round::goes_on;
    const double error = effect_of(gradient_with(pull()));
    if (error <= std::max(0.3 * effect_of_violations(), 0.003 * goal.target)) return Round::is_done;
    failures_ += error > 0.5 * least_error_, least_error_ = std::min(least_error_, error);
    return failures_ == 4 ? Round::has_stalled : Round::goes_on;
  }

  void write(Iterate& point) override {
    point.x = smoothing_.prox.tail(n_);
    for (const StandardForm::Owner& owner : model_.owners) {
      point.x[owner.column] = (smoothing_.prox[owner.row] - model_.b[owner.row]) / owner.factor + 0.0;
    }
    counted_ = point.y = smoothing_.slope.head(m_);
    aty_ = point.aty = all_.transposed_times(point.y);
    returned_ = point.x, point.prox = smoothing_.prox.head(m_);
    if (!smoothing_.is_needed()) {
      point.x = x(), point.z = stack_.head(m_), point.qx = qx_;
      return;
    }
    // The running sum keeps the rounding of every step, however far it went, so take the product afresh where it is
    // whole.
    point.z = length(columns_) == n_ ? model_.arguments(point.x) : stack_.head(m_) + a_.times(point.x - x());
    point.qx = model_.q_times(point.x);
  }

  const StandardForm& model_;
  LazyScaling& units_;
  const Index m_, n_;
  const Operator all_;
  Operator a_;  // right on columns_
  Indices columns_;
  Smoothing smoothing_;
  NewtonSystem system_;
  Vector stack_, direction_;              // A x + b, then x
  Vector qx_, aty_, counted_, returned_;  // aty_ is A' counted_
  Vector stiffness_, centre_;
  const Manner manner_;
  const bool is_plain_;  // smooth and piecewise losses alone, whose units are known well
  const bool is_quadratic_ = has_quadratic_losses(model_) && model_.penalty.function().smooth() &&
                             std::ranges::all_of(model_.penalties().kinds, [](const Piecewise& g) {
                               return g.pieces.size() == 1;
                             });  // so conjugate gradients need no restart
  const bool is_piecewise_ = std::ranges::all_of(model_.terms, table_of);
  double least_error_ = kInfinity;  // of the gradient, in a thorough round
  int idle_rounds_ = 0, failures_ = 0;
};

}  // namespace

std::unique_ptr<Engine> make_newton(const Task& task) { return std::make_unique<Newton>(task); }

}  // namespace sartor
