// Proximal Newton steps (Lee, Sun and Saunders 2014) for a model with far rows. Each puts a quadratic in the place of
// those rows, and hands what remains, which is of the variables' size, to the other engines. So penalties and
// constraints cost no pass over the data.
#include "sartor/engines/few_rows.h"
#include "sartor/engines/line_search.h"
#include "sartor/engines/proximal_rounds.h"
#include "sartor/engines/ranking.h"
#include "sartor/engines/stand_in.h"

namespace sartor {
namespace {

constexpr int kRoughSteps = 10;
// A warm start whose loss is this multiple of the loss at zero comes from unrelated data, and is dropped.
constexpr double kMaxWarmStartLossRatio = 10;

class FarNewton : public ProximalRounds {
 public:
  explicit FarNewton(const Task& task)
      : model_(task.model),
        far_(*model_.oracle),
        units_(task.units),
        n_(model_.columns()),
        cornered_(far_.surveyed(kCornered) > 0),
        quadratic_(far_.surveyed(kNotQuadratic) == 0),
        tied_(tied_variables(model_)) {
    damping_ = quadratic_ ? 1e-12 : first_damping(cornered_);
    near_.y = task.y.size() > 0 ? task.y : Vector::Zero(model_.rows());
    if (n_ <= kNarrow) columns_ = sequence(n_);
    const Vector sampled = task.x.size() == 0 ? solve_on_sample() : Vector();
    const Vector& start = task.x.size() > 0 ? task.x : sampled;
    derive(far_.first_state(model_.within_bounds(start), kFirstStrength), 1, sampled.size() > 0);
    // A sample that can be fitted perfectly leads far astray.
    const double max_loss = (sampled.size() > 0 ? 1 : kMaxWarmStartLossRatio) * far_.surveyed(kColdSize);
    const bool is_astray = (sampled.size() > 0 || max_loss > 0) && !(at_->numbers[kValue] < max_loss);
    if (start.size() > 0 && (is_astray || !finite(at_->aty)))
      derive(far_.first_state(model_.within_bounds(), kFirstStrength));
  }

 private:
  // The first and least exact steps on a smooth loss need no more than a sample, and no verdict.
  Vector solve_on_sample() {
    std::optional<LossOracle> rows = cornered_ || quadratic_ ? std::nullopt : far_.sample();
    if (!rows) return {};
    StandardForm sample = model_;
    sample.oracle = &*rows;
    LazyScaling units(sample);
    FarNewton engine({sample, units, {}, {}});
    Iterate point;
    // The sample's optimum is itself off by about the variables over the rows.
    engine.step({0, 0, std::min(3 * n_ / far_.surveyed(kSampled), 3e-3)}, point);
    if (engine.has_failed_) return {};
    columns_ = engine.columns_, metric_ = engine.metric_, gram_ = engine.gram_,
    needs_precision_ = engine.needs_precision_;
    return point.x;
  }

  bool has_multipliers() const override { return cornered_; }

  // An update of the multipliers takes a pass over the data, so it waits until a round needs it.
  double update_multipliers(const Goal&, double growth) override { return growth_ = growth, 1; }
  void begin_round() override {
    centre_.resize(0), gain_ = 0;
    if (!cornered_ && idle_rounds_ > 0) stop_sampling_hessian();
    if (!cornered_ || rounds_ == 0) return;
    RowState state = at_->state;
    const Index done = state.centres.cols();
    state.centres.conservativeResize(n_, done + 1), state.centres.col(done) = x();
    state.strengths.conservativeResize(done + 2);
    state.strengths[done + 1] = std::min(growth_ * state.strengths[done], kMostStrength);
    derive(std::move(state));
  }

  Step take_step(const Goal& goal) override {
    if ((has_failed_ = !finite(at_->aty))) return {};
    if (choose_columns() || centre_.size() == 0) choose_metric();
    std::optional<Iterate> solved =
        solve_stand_in(model_, expansion(), inner_steps > 1 ? near_.y : Vector(), size(), 1e-4 * goal.tolerance);
    if ((has_failed_ = !solved)) return {};
    near_ = std::move(*solved);
    const double decrement = advance(near_.x);
    const double moved = at_->numbers[kMove] + (x() - centre_).dot(damped(x() - centre_));
    gain_ = std::max(gain_, share_ * decrement);
    return {decrement, share_, moved, quadratic_ || decrement <= 1e-15 * size()};
  }

  // A verdict takes rounds of its own.
  bool has_a_chance(const Goal& goal, const Step& step, int steps) const override {
    return steps == 5 || step.decrement < 10 * goal.tolerance * size();
  }

  void write(Iterate& point) override {
    point = {x(), near_.y, {}, {}, {}, share_ == 1 ? near_.prox : Vector(), at_};
    point.complete(model_), point.aty += at_->aty;
  }

  bool continues(const Goal& goal) override {
    const bool closes = goal.gap > 0 && goal.gap < 0.8 * least_gap_;
    least_gap_ = closes ? goal.gap : least_gap_;
    idle_rounds_ = closes || gain_ > goal.target ? 0 : idle_rounds_ + 1;
    return !has_failed_ && rounds_ < kMostRounds && idle_rounds_ < (cornered_ ? 8 : 4);
  }

  const Vector& x() const { return at_->state.x; }

  // On very tall data a sample of the rows makes as good a Hessian, unless one exact Hessian serves to the end.
  GramRequest hessian() const {
    const double rows = far_.coverage() * (at_ ? at_->numbers[kBending] : far_.surveyed(kRows));
    if (quadratic_ || inner_steps > kRoughSteps || needs_all_rows_) return {columns_};
    const auto stride = static_cast<Index>(std::clamp(rows / (1000.0 * length(columns_) + 1), 1.0, 8.0));
    const bool is_rough = !needs_precision_ && length(columns_) >= 48 && (!cornered_ || stride > 1);
    return {columns_, Weights::curvature, stride, is_rough ? Precision::rough : Precision::full};
  }
  // A sample misjudges the curvature of a rare column, whose variable then converges only linearly.
  void stop_sampling_hessian() {
    if (hessian().stride == 1) return;
    needs_all_rows_ = true;
    gram_ = far_.gram(at_->state, hessian());
  }
  // Single precision loses the Hessian of columns that are nearly dependent, or far from centred.
  void check_precision(const GramRequest& wanted) {
    if (wanted.precision == Precision::full) return;
    Dense factor = gram_;
    factor_signed(factor);
    if (!tolerates_rough(factor, gram_.diagonal())) needs_precision_ = true, gram_ = far_.gram(at_->state, hessian());
  }

  void derive(RowState state, double share = 1, bool keeps_hessian = false) {
    const GramRequest wanted = keeps_hessian ? GramRequest{} : hessian();
    at_ = far_.derive(std::move(state), share, wanted, &gram_);
    if (!wanted.columns.empty() && finite(at_->aty)) check_precision(wanted);
  }
  void move_to(Vector to, double share, bool keeps_hessian) {
    RowState state = at_->state;
    state.x = std::move(to);
    derive(std::move(state), share, keeps_hessian);
  }

  // Of many variables, those that rest in a corner of the penalty stay out of the Gram matrix, but for the most urgent.
  bool choose_columns() {
    if (length(columns_) == n_) return false;
    const Indices place = places_of(columns_, n_);
    Vector urge(n_);
    for (Index j = 0; j < n_; ++j) {
      const Piecewise& g = model_.penalties()[j];
      const double excess =
          model_.violation(g, j, x()[j], at_->aty[j]) / std::sqrt(units_->stiffness[model_.rows() + j]);
      urge[j] = tied_[j] || is_free(g, x()[j]) ? kInfinity : excess;
    }
    const Index moving = (urge.array() == kInfinity).count();
    if (moving >= kMaxGramColumns) {
      throw InputError(text(moving, " variables are free to move, and data in blocks of rows has a limit of ",
                            kMaxGramColumns - 1, ", since their Gram matrix is formed"));
    }
    Indices wanted = most_urgent(urge, std::min(moving + std::max<Index>(100, moving), kMaxGramColumns), 0);
    if (wanted.empty()) wanted = {0};
    Indices grown = columns_;
    std::ranges::sort(wanted);
    std::ranges::copy_if(wanted, std::back_inserter(grown), [&](int j) { return place[j] < 0; });
    if (grown == columns_) return false;
    columns_ = length(grown) <= std::min(2 * length(wanted), kMaxGramColumns) ? grown : wanted;
    gram_ = far_.gram(at_->state, hessian());
    check_precision(hessian());
    metric_ = {};
    return true;
  }

  // The damping measures a move by what that does to the rows: a diagonal would freeze every direction but one of data
  // that is not centred. A smooth loss's first Hessian is measure enough.
  void choose_metric() {
    centre_ = x(), diagonal_ = gather(units_->stiffness.tail(n_), columns_);
    if (metric_.size() == 0)
      metric_ = cornered_ ? far_.gram(at_->state, {columns_, Weights::stiffness, far_.rough_stride(length(columns_))})
                          : gram_;
    const Vector exact = gather(far_.stiffness(), columns_);
    diagonal_.array() *=
        (metric_.diagonal().array() > 0.2 * exact.array()).select(1e-9, Eigen::ArrayXd::Ones(exact.size()));
  }
  // The damping's Hessian times a move.
  Vector damped(const Vector& move) const {
    const Vector own = gather(move, columns_);
    Vector all = Vector::Zero(n_);
    scatter(damping_ * (metric_ * own + diagonal_.cwiseProduct(own)), columns_, all);
    return all;
  }

  Expansion expansion() const {
    Dense hessian = gram_ + damping_ * metric_;
    hessian.diagonal() = (1 + 1e-14) * hessian.diagonal() + damping_ * diagonal_;  // definite despite rounding
    return {x(), columns_, gather(at_->aty + damped(x() - centre_), columns_), std::move(hessian)};
  }

  // The penalty's derivative along dx, just after x + t dx, or just before the end.
  double penalty_slope(const Vector& from, const Vector& to, double t) const {
    const Vector at = model_.within_bounds(between(from, to, t));
    double slope = 0;
    for (const int j : columns_) {
      const double dx = to[j] - from[j];
      if (dx == 0) continue;
      const Interval slopes = model_.penalties()[j].subgradients(at[j]);
      slope += dx * (model_.penalty.tilt(j) + ((dx > 0) == (at[j] != to[j]) ? slopes.upper : slopes.lower));
    }
    return slope;
  }

  // The share of the step at which the derivative turns positive, from one batch of trials, or rarely more.
  double search(LineSearch line, const RowState& from, const Vector& to, const std::function<double(double)>& others) {
    const Index count = std::clamp<Index>(static_cast<Index>(4e6 / (far_.surveyed(kRows) + 1)), 6, 40);
    for (int batch = 0; batch < 8 && !(line.is_within(0.53) && line.interpolated() > line.safe()); ++batch) {
      const Vector shares = line.batch(count), slopes = far_.slopes(from, to, shares);
      for (Index k = 0; k < count; ++k) {
        const double slope = slopes[k] + others(shares[k]);
        if (shares[k] == 1 && line.accepts(1, slope)) return 1;
        if (!line.note(shares[k], slope)) break;
      }
    }
    return line.interpolated();
  }

  // Moves towards `to`, and returns the rate of descent at the start. While full steps succeed, each takes one round.
  double advance(const Vector& to) {
    const std::shared_ptr<const OracleEvaluation> from = at_;
    const Vector dx = to - x();
    // The near rows' multipliers are a subgradient at the far end, so they overstate the slope before it.
    const double rise = dx.dot(model_.a.transposed_times(near_.y) + model_.q_times(x()) + damped(x() - centre_));
    const double bend = dx.dot(model_.q_times(dx) + damped(dx));
    const auto others = [&](double t) { return rise + t * bend + penalty_slope(from->state.x, to, t); };
    const double descent = dx.dot(from->aty) + others(0);
    // A short step changes a smooth loss's Hessian by little, and it serves while the steps go on shrinking fast.
    const double before = std::exchange(decrement_, -descent);
    const bool keeps_hessian = quadratic_ || (!cornered_ && decrement_ < std::min(3e-3 * size(), 0.03 * before));
    const LineSearch line(descent, 1, cornered_ ? 0.01 : 0.1);
    if (share_ == 1 || !(descent < 0)) {
      move_to(to, share_ = 1, keeps_hessian);
      const double slope = dx.dot(at_->aty) + others(1);
      if (line.accepts(1, slope) || (!(descent < -1e-15 * size()) && std::isfinite(slope)))
        return std::max(-descent, 0.0);
    }
    share_ = descent < 0 ? search(line, from->state, to, others) : 0;
    move_to(between(from->state.x, to, share_), share_, quadratic_);
    return std::max(-descent, 0.0);
  }

  double size() const { return std::abs(at_->numbers[kValue]) + 1e-9 * far_.surveyed(kColdSize); }

  const StandardForm& model_;
  LossOracle& far_;
  LazyScaling& units_;
  const Index n_;
  const bool cornered_, quadratic_;
  const std::vector<char> tied_;
  Indices columns_;
  std::shared_ptr<const OracleEvaluation> at_;
  Dense gram_, metric_;       // on columns_
  Vector diagonal_, centre_;  // of the damping, whose Hessian is a multiple of metric_ plus diagonal_
  Iterate near_;              // the last stand-in's solution
  double growth_ = 1, share_ = 1, gain_ = 0, decrement_ = kInfinity, least_gap_ = kInfinity;
  int idle_rounds_ = 0;
  bool has_failed_ = false, needs_precision_ = false;
  bool needs_all_rows_ = false;
};

}  // namespace

// The test of feasibility asks for the general method on the constraints alone.
std::unique_ptr<Engine> make_far_newton(const Task& task) {
  return task.model.oracle ? std::make_unique<FarNewton>(task) : make_newton(task);
}

}  // namespace sartor
