// Piecewise or smooth losses under a quadratic penalty, by coordinate ascent in the dual (Hsieh et al. 2008):
//
//   maximise  b'y - sum of f*(y_i) - |A'y + c|^2 / (2 q),    with x = centre - (A'y + c) / q.
//
// Only rows that are at or near a corner are visited. A variable without a penalty, such as an intercept, gets a
// proximal one whose centre follows it.
#include <random>

#include "sartor/engines/engine.h"
#include "sartor/engines/row_duals.h"
#include "sartor/linalg/runtime.h"
#include "sartor/operators/bulk.h"
#include "sartor/operators/submatrix.h"

namespace sartor {
namespace {

constexpr double kPatience = 40;  // passes over the data for each tenfold gain, after which Newton steps are cheaper
constexpr double kCachedEntries = 500'000;

class RowWorkingSet : public Engine {
 public:
  explicit RowWorkingSet(const Task& task) : model_(task.model), m_(model_.rows()), n_(model_.columns()) {
    read_penalty(task);
    read_rows();
    duals_.emplace(model_, squares_, task.x, task.y);
    const Vector y = duals_->multipliers();
    u_ = centre_;
    if ((y.array() != 0).any()) u_ -= unit_.cwiseProduct(model_.a.transposed_times(y));
    for (const int j : free_) centre_[j] = u_[j] = task.x.size() ? task.x[j] / unit_[j] : 0;
    active_ = sequence(m_);
  }

  bool step(const Goal& goal, Iterate& point) override {
    // The sum of the rows' Fenchel-Young gaps is the duality gap, and a sweep estimates it as it goes.
    double spent = 0, gap = sweep(spent), first = goal.gap > 0 ? goal.gap : gap;
    const double wanted =
        goal.gap > 0 ? std::max(0.4 * goal.target, 1e-3 * goal.gap) : std::max(0.03, goal.tolerance) * 0.03 * gap;
    bool slow = false;
    while (!(gap <= wanted) && !slow && !active_.empty()) {
      gap = sweep(spent);
      slow = gap == kInfinity || spent > kPatience * m_ * (0.3 + std::max(0.0, std::log10(first / gap)));
    }
    point.x = unit_.cwiseProduct(u_), point.y = duals_->multipliers();
    point.complete(model_);
    active_ = where(m_, [&](Index i) { return duals_->violation(i, point.z[i]) > -0.5 * reach_; });
    return !slow && ++rounds_ < 40;
  }

 private:
  // In the variables u = x / unit, the penalty is |u - centre|^2 / 2.
  void read_penalty(const Task& task) {
    unit_.resize(n_), centre_.resize(n_), free_cost_.setZero(n_);
    model_.penalties().for_runs(0, n_, [&](const Piecewise& g, Index begin, Index end) {
      const Piece& bowl = g.pieces[0];
      const double unit = 1 / std::sqrt(bowl.curvature);
      for (Index j = begin; j < end; ++j) {
        unit_[j] = unit, centre_[j] = bowl.at / unit - unit * (bowl.slope + model_.penalty.tilt(j));
        if (bowl.curvature == 0) free_.push_back(static_cast<int>(j)), unit_[j] = 0, centre_[j] = 0;
      }
    });
    if (free_.empty()) return;
    // Give each free column a fair fraction of the rows' squared lengths.
    const Vector squares = model_.a.transposed_times(Vector::Ones(m_), Entries::squared);
    const double total = squares.dot(unit_.cwiseAbs2());
    for (const int j : free_) {
      unit_[j] = squares[j] > 0 && total > 0 ? std::sqrt(0.05 * total / squares[j]) : 1;
      free_cost_[j] = unit_[j] * (model_.penalties()[j].pieces[0].slope + model_.penalty.tilt(j));
    }
    if (task.y.size()) free_cost_ += unit_.cwiseProduct(model_.a.transposed_times(task.y));
  }

  // The data is used where it lies if it is one matrix under one penalty, with at most the free columns beside it.
  void read_rows() {
    const Block& main = bulk_of(model_.a);
    first_ = main.columns[0];
    const Index width = main.columns.size();
    const auto is_free = [&](const Placement& columns) {
      return std::ranges::count_if(free_, [&](int j) { return columns.find(j) >= 0; }) == columns.size();
    };
    const bool in_place =
        main.copies == 1 && (main.matrix.is_sparse() || (main.matrix.by_rows() && main.matrix.storage().dense())) &&
        main.rows.consecutive() && main.rows.size() == m_ && main.columns.consecutive() && !main.columns.scaled() &&
        width + length(free_) == n_ && (unit_.segment(first_, width).array() == unit_[first_]).all() &&
        std::ranges::none_of(free_, [&](int j) { return main.columns.find(j) >= 0; }) &&
        std::ranges::all_of(model_.a.blocks,
                            [&](const Block& block) { return &block == &main || is_free(block.columns); });
    Operator scaled = model_.a;
    for (Block& block : scaled.blocks) block.columns.rescale(unit_);
    if (in_place) {
      rows_ = main.matrix.with_rows(), factors_ = main.rows.read(Vector::Constant(m_, unit_[first_]), Entries::plain);
      beside_.setZero(length(free_), m_);
      Submatrix(scaled, sequence(m_), free_).add_to(beside_, true);
    } else {
      rows_ = Submatrix(scaled, sequence(m_), sequence(n_)).pack(), first_ = 0;
      factors_.setOnes(m_), beside_.resize(0, m_);
    }
    squares_.resize(m_);
    rows_.multiply(Vector::Ones(rows_.columns()), squares_, Entries::squared);
    squares_ = squares_.cwiseProduct(factors_.cwiseAbs2()) + beside_.colwise().squaredNorm().transpose();
  }

  Eigen::Map<const Vector> dense_row(Index i) const {
    return {rows_.storage().dense() + i * rows_.columns(), rows_.columns()};
  }

  double argument(const SparseView* sparse, Index i) const {
    double z =
        factors_[i] * (sparse ? sparse->dot(i, &u_[first_]) : dense_row(i).dot(u_.segment(first_, rows_.columns())));
    for (Index k = 0; k < beside_.rows(); ++k) z += beside_(k, i) * u_[free_[k]];
    return z + model_.b[i];
  }

  void add_row(const SparseView* sparse, Index i, double amount) {
    sparse ? sparse->add_to(i, amount * factors_[i], &u_[first_])
           : void(u_.segment(first_, rows_.columns()) += amount * factors_[i] * dense_row(i));
    for (Index k = 0; k < beside_.rows(); ++k) u_[free_[k]] += amount * beside_(k, i);
  }

  // Memory gives rows in runs far faster than one by one.
  void shuffle() {
    const double entries = rows_.entries();
    const Index run = entries > kCachedEntries ? std::clamp<Index>(1000 * m_ / entries, 1, 16) : 1;
    for (Index k = length(active_) / run - 1; k > 0; --k) {
      const Index other = (random_() * std::uint64_t(k + 1)) >> 31;
      for (Index l = 0; l < run; ++l) std::swap(active_[k * run + l], active_[other * run + l]);
    }
  }

  double sweep(double& spent) {
    checkpoint();
    ++inner_steps;
    shuffle();
    const SparseView* sparse = rows_.storage().sparse();
    const Vector before = gather(u_, free_);
    if (inner_steps > 3 && std::ranges::all_of(model_.terms, table_of)) push_on(sparse);
    double gap = 0, reach = 0;
    Index kept = 0;
    for (Index k = 0; k < length(active_); ++k) {
      const int i = active_[k];
      if (sparse && k + 6 < length(active_)) Eigen::internal::prefetch(sparse->start + active_[k + 6]);
      if (sparse && k + 2 < length(active_)) prefetch(*sparse, active_[k + 2]);
      const double z = argument(sparse, i);
      const double violation = duals_->violation(i, z);
      active_[kept] = i, kept += violation > -reach_;
      if (violation <= 0) continue;
      const double change = duals_->improve(i, z, violation, gap);
      if (!std::isfinite(change)) return kInfinity;
      reach = std::max(reach, violation);
      add_row(sparse, i, -change);
    }
    spent += length(active_);
    active_.resize(kept), reach_ = reach;
    duals_->follow_curves();
    // A free variable's move since the last sweep is its dual residual; moving its centre along repeats that move.
    for (Index k = 0; k < length(free_); ++k) {
      const int j = free_[k];
      free_cost_[j] -= u_[j] - before[k];
      u_[j] -= free_cost_[j];
      gap += std::abs(free_cost_[j] * u_[j]);
    }
    if (gap > 1.5 * std::exchange(last_gap_, gap)) streak_ = 0;
    return gap;
  }

  // Momentum from sweep to sweep. It builds up slowly, so it matters only where sweeps are many.
  void push_on(const SparseView* sparse) {
    const double share = std::min(0.7, streak_ / (streak_ + 8.0));
    Vector pull = u_;  // -A'y, up to a constant
    for (const int j : free_) pull[j] = -free_cost_[j];
    if (streak_++ > 0) u_ += share * (pull - earlier_pull_);
    earlier_pull_ = std::move(pull);
    duals_->push_on(share, [&](Index i, double amount) { add_row(sparse, i, amount); });
  }

  // GCC drops the call of a function that only prefetches, unless that is inlined first.
  [[gnu::always_inline]] void prefetch(const SparseView& rows, Index i) const {
    using Eigen::internal::prefetch;
    prefetch(static_cast<const char*>(duals_->address(i))), prefetch(&factors_[i]), prefetch(&model_.b[i]);
    const Index first = rows.start[i], end = first + std::min<Index>(rows.count(i) + 8, 192);
    for (Index k = first; k < end; k += 16)
      prefetch(rows.value + k), prefetch(rows.value + k + 8), prefetch(rows.index + k);
  }

  const StandardForm& model_;
  const Index m_, n_;
  // Row i of A, in the variables u: factors_[i] times row i of rows_ from column first_ on, and column i of beside_.
  Matrix rows_;
  Dense beside_;
  Index first_ = 0;
  Vector factors_, squares_, unit_, centre_, free_cost_, u_;
  std::optional<RowDuals> duals_;
  Indices free_, active_;
  std::minstd_rand random_;
  double reach_ = kInfinity;  // the largest violation in the last sweep
  Vector earlier_pull_;
  double last_gap_ = kInfinity;
  int rounds_ = 0, streak_ = 0;
};

}  // namespace

std::unique_ptr<Engine> make_row_working_set(const Task& task) { return std::make_unique<RowWorkingSet>(task); }

}  // namespace sartor
