// A dense or lazy quadratic, a piecewise penalty on each variable, and a few linear constraints.
//
// Each round takes the variables that are off their corners and some that violate optimality, and solves the problem
// on those: by coordinate descent while that is fast, else by a damped Newton step that honours bounds and constraints.
// Only the columns of the variables that moved are then read, to bring every gradient up to date.
// Under one equality, a free set that is dear to factor is first tried in small greedy blocks (Joachims 1999).
#include <random>

#include "sartor/engines/block_qp.h"
#include "sartor/engines/engine.h"
#include "sartor/engines/pair_descent.h"
#include "sartor/engines/progress.h"
#include "sartor/engines/ranking.h"
#include "sartor/operators/column_cache.h"

namespace sartor {
namespace {

constexpr Index kFirstSet = 64, kGreedySet = 256;
constexpr Index kWholeSet = 200;          // so few variables are all taken at once
constexpr Index kLargestExchange = 2000;  // each exchange searches the whole set
constexpr Index kMostPassing = 400;       // from corner to corner in a round; pairs gain nothing from more

class QuadraticWorkingSet : public Engine {
 public:
  explicit QuadraticWorkingSet(const Task& task)
      : model_(task.model),
        n_(model_.columns()),
        largest_set_(is_lazy(model_.q) && n_ > kLargestToStore ? kLargestLazySet : n_),
        cache_(model_.q),
        scale_(model_.q.diagonal()),
        rows_(model_, scale_ + least_curvatures(model_)),
        in_pairs_(allows_exchange(rows_)),
        x_(task.x.size() ? model_.within_bounds(task.x) : first_point()),
        y_(task.y.size() ? task.y : Vector::Zero(model_.rows())),
        z_(model_.arguments(x_)),
        qx_(model_.q_times(x_)),
        storage_(allocate(std::min(n_, kLargestLazySet), std::min(n_, kLargestLazySet))) {
    scale_ += rows_.normals.cwiseAbs2() * rows_.softness.cwiseInverse();
    scale_ = (scale_.array() > 0).select(scale_, scale_.sum() > 0 ? scale_.mean() : 1);
    for (Index i = 0; i < y_.size(); ++i) y_[i] = rows_.multiplier(i, z_[i], y_[i]);
    centre_ = y_, aty_ = rows_.normals * y_;
    read_slopes(sequence(n_));
  }

  bool step(const Goal& goal, Iterate& point) override {
    // While many variables go from corner to corner, no point is worth judging.
    for (int round = 0; round == 0 || (round < 4 && crossed_ > kFirstSet / 4 && n_ > kWholeSet); ++round) {
      const Vector urge = measure_violations();
      update_centre();
      if (!(greed_pays() ? take_greedy_blocks() : take_set(urge, goal))) return false;
      ++inner_steps;
      if (!has_room()) break;
    }
    point = {x_, y_, z_, aty_, qx_};
    rows_.make_dual_feasible(model_, point);
    return has_room() && progress_.continues(model_, goal, point, scale_);
  }

 private:
  Eigen::Map<Dense> block() { return {storage_.data(), length(set_), length(set_)}; }

  Vector first_point() const {
    Vector x = model_.minimize_penalties();
    if (in_pairs_) meet_equality(model_, rows_, x);
    return x;
  }

  bool has_room() const { return greedy_ || largest_set_ == n_ || length(free_) < 0.9 * largest_set_; }

  bool take_set(const Vector& urge, const Goal& goal) {
    const double outside = choose_set(urge);
    BlockQp qp = block_problem();
    // While much of the violation is outside the set, a rough solution ranks the others well enough.
    const double factor = std::clamp(std::max(0.3 * goal.remaining(), 0.3 * outside), 1e-4, 0.3);
    if (!descend(qp, factor)) take_newton_step(qp);
    // No iterative method could take over from a nearly singular block, so that is worth more memory.
    if (qp.typical_pivot < 1e-3) largest_set_ = std::max(largest_set_, std::min(n_, kLargestToStore));
    return move_to(qp, set_);
  }

  // Greedy blocks go on while they halve the error for less than a round of Newton's would cost.
  bool greed_pays() {
    if (!greedy_ || 8 * length(free_) <= 5 * kLargestExchange) return false;
    if (error_ < 0.5 * greedy_mark_) greedy_mark_ = error_, greedy_cost_ = 0;
    return greedy_ = greedy_cost_ < 0.5 * BlockQp::newton_cost(length(free_)) + 2 * length(free_) * column_cost();
  }
  double column_cost() const { return model_.q.cost() / n_; }

  // Each block has the variables that are cheapest to raise along the row, and those that are dearest to leave.
  bool take_greedy_blocks() {
    const auto normal = rows_.normals.col(0).array();
    for (Index blocks = length(free_) / kGreedySet / 2 + 1; blocks > 0; --blocks) {
      const Eigen::ArrayXd left = (qx_.array() + below_) / normal, right = (qx_.array() + above_) / normal;
      Vector lowering = left.min(right);
      set_ = most_urgent(-left.max(right), kGreedySet / 2);
      for (const int j : set_) lowering[j] = -kInfinity;
      for (const int j : most_urgent(lowering, kGreedySet / 2)) set_.push_back(j);
      cache_.read_block(set_, block());
      BlockQp qp = block_problem();
      exchange_until(qp, 0.1, 0.3 * kGreedySet * column_cost());
      if (!move_to(qp, free_)) return false;
      greedy_cost_ += (kGreedySet - crossed_) * column_cost();
    }
    crossed_ = 0;
    return true;
  }

  // Returns whether cheap moves were enough.
  bool descend(BlockQp& qp, double factor) const {
    const double newton_cost = BlockQp::newton_cost(qp.x.size());
    if (in_pairs_ && qp.x.size() <= kLargestExchange) return exchange_until(qp, 0.3 * factor, 0.5 * newton_cost);
    return !careful_ && qp.sweep_until(factor, 0.1 * newton_cost);
  }

  void read_slopes(const Indices& moved) {
    for (const int j : moved) {
      const Interval slopes = model_.penalties()[j].subgradients(x_[j]);
      below_[j] = slopes.lower + tilt_[j], above_[j] = slopes.upper + tilt_[j];
    }
    free_ = where(n_, [&](Index j) { return below_[j] == above_[j]; });
  }

  Vector measure_violations() {
    const auto gradient = aty_.array() + qx_.array();
    const Vector urge = (below_ + gradient).max(-gradient - above_) / scale_.array().sqrt();
    const double terms = ((qx_.array().square() + tilt_.square()) / scale_.array()).sum();
    violation_ = urge.cwiseMax(0).norm(), error_ = violation_ + rows_.violation(z_);
    relative_error_ = error_ / (std::sqrt(terms) + 1e-300);
    return urge;
  }

  // Returns the share of the violation that is in variables that are new to the set, or not in it.
  double choose_set(Vector urge) {
    if (n_ <= kWholeSet) {
      if (set_.empty()) set_ = sequence(n_), cache_.read_block(set_, block());
      return 0;
    }
    const Indices place = places_of(set_, n_);
    const Indices others = where(n_, [&](Index j) { return (place[j] < 0) & (urge[j] > 0); });
    if (others.empty() && is_advancing() && 2 * free_.size() >= set_.size()) return 0;
    const double outside = gather(urge, others).norm() / (violation_ + 1e-300);

    // Under a matrix of low rank the violators change sides each round, and neither side can move far alone.
    for (Index j = 0; !is_advancing() && j < n_; ++j) {
      if (place[j] < 0 && earlier_urge_[j] > 0) urge[j] = std::max(urge[j], 0.8 * earlier_urge_[j]);
    }
    earlier_urge_ = urge;
    // The worst violators are often near copies of each other, so chance has a say among them.
    std::exponential_distribution<double> chance;
    for (double& each : urge) each /= each > 0 ? std::sqrt(chance(random_)) : 1;
    const Index violating = (urge.array() > 0).count() - (gather(urge, free_).array() > 0).count();
    for (const int j : free_) urge[j] = kInfinity;

    const Index passing = in_pairs_ ? std::min(2 * crossed_, kMostPassing) : 2 * crossed_;
    const Index room = std::max<Index>({kFirstSet, 3 * length(free_) / 5, passing, 4 * inner_steps});
    // Those that nearly violate come too, if there is room: each one missed costs a round.
    const Index near = is_advancing() ? length(free_) / 10 : room / 2;
    set_ = most_urgent(urge, std::min(length(free_) + std::min(room, violating + near), largest_set_));
    if (length(set_) > storage_.rows()) storage_ = Dense(), storage_ = allocate(length(set_), length(set_));
    cache_.read_block(set_, block());
    return outside;
  }

  bool is_advancing() const { return inner_steps <= last_record_; }

  // Multipliers would swing if they followed every round, since a set may be unable to meet the constraints. They move
  // on after real progress, or once the augmented Lagrangian is minimised. The rows stiffen as the error falls.
  void update_centre() {
    const bool record = error_ < 0.9 * least_error_;
    if (record) least_error_ = inner_steps > 0 ? error_ : kInfinity, last_record_ = inner_steps;
    const double move = std::sqrt(yielding_ * (y_ - centre_).cwiseAbs2().dot(rows_.softness));
    if (record || violation_ <= move) centre_ = y_, yielding_ = std::clamp(0.3 * relative_error_, 1e-9, 1.0);
    // Sweeps move the multipliers too, so only exact steps are sure to end a cycle.
    careful_ |= rows_.size() > 0 && inner_steps > last_record_ + 6;
  }

  BlockQp block_problem() {
    BlockQp qp{block(),
               rows_,
               rows_.normals(set_, Eigen::all).transpose(),
               {},
               gather(scale_, set_),
               gather(x_, set_),
               gather(qx_, set_),
               z_,
               y_,
               centre_};
    for (const int j : set_) {
      qp.gradient[length(qp.penalties)] += tilt_[j];
      qp.penalties.push_back(&model_.penalties()[j]);
    }
    return qp;
  }

  // The damping keeps steps in flat directions within some multiple of the point's size, and fades with the violation.
  void take_newton_step(BlockQp& qp) {
    qp.centre = centre_;
    const double size = std::sqrt(qp.x.cwiseAbs2().dot(qp.scale));
    const double damping = std::min(caution_ * error_ / (size + 1e-300), 1e-2);
    const double typical = error_ / std::sqrt(length(set_) + 1.0), margin = is_advancing() ? 0 : typical;
    // Moves of pairs would keep any error in the equality, and where they are possible it need not yield.
    const double yielding = in_pairs_ ? std::min(yielding_, 1e-9) : yielding_;
    for (; least_damping_ < 1e-3; least_damping_ *= 10) {
      const auto stopped = qp.newton_step({std::max(damping, least_damping_), yielding, margin, 1e-4 * typical});
      if (!stopped) continue;
      // A step that most variables cannot follow is slow to find.
      caution_ = std::clamp(*stopped > 0.5 ? 10 * caution_ : 0.1 * caution_, 1e-4, 0.1);
      return;
    }
  }

  // The cache may forget the columns that are not `wanted`.
  bool move_to(const BlockQp& qp, const Indices& wanted) {
    if (!finite(qp.x) || !finite(qp.y)) return false;
    Vector change = Vector::Zero(n_);
    scatter(qp.x - gather(x_, set_), set_, change);
    scatter(qp.x, set_, x_);
    read_slopes(set_);
    crossed_ = std::ranges::count_if(set_, [&](int j) { return change[j] != 0 && below_[j] != above_[j]; });
    if (progress_.has_drifted(change, x_, scale_)) qx_.setZero(), change = x_;
    qx_ += n_ <= kWholeSet ? Vector(block() * change) : cache_.times(change, wanted, free_);
    y_ = qp.y, z_ = model_.arguments(x_), aty_ = rows_.normals * y_;
    return true;
  }

  const StandardForm& model_;
  const Index n_;
  Index largest_set_;
  ColumnCache cache_;
  Vector scale_;
  const FewRows rows_;
  const bool in_pairs_;
  Vector x_, y_, z_, qx_, aty_;
  Vector centre_, earlier_urge_ = Vector::Zero(n_);
  const Eigen::ArrayXd tilt_ = Eigen::ArrayXd::NullaryExpr(n_, [&](Index j) { return model_.penalty.tilt(j); });
  Eigen::ArrayXd below_{n_}, above_{n_};  // the penalty's slopes on the two sides of x
  Indices set_, free_;
  Dense storage_;
  Progress progress_;
  std::minstd_rand random_;
  bool careful_ = false, greedy_ = in_pairs_;
  double greedy_mark_ = kInfinity, greedy_cost_ = 0;  // the error when it last halved, and the cost since
  Index last_record_ = 0;
  Index crossed_ = 0;     // variables that the last round moved to a corner
  double violation_ = 0;  // of optimality; the error adds that of the rows
  double error_ = 0, relative_error_ = 1, least_error_ = kInfinity;
  double yielding_ = 0.01, caution_ = 1e-4, least_damping_ = 1e-13;
};

}  // namespace

std::unique_ptr<Engine> make_quadratic_working_set(const Task& task) {
  return std::make_unique<QuadraticWorkingSet>(task);
}

}  // namespace sartor
