// Smooth losses plus norms of disjoint groups of variables, as in the group lasso and the multi-task lasso.
//
// Each round takes in the groups that most violate optimality, and solves the problem on those by proximal Newton
// steps, each by block coordinate descent (Yuan and Lin 2006; Massias et al. 2020).
#include <deque>

#include "sartor/engines/block_descent.h"
#include "sartor/engines/groups.h"
#include "sartor/engines/ranking.h"
#include "sartor/engines/rounds.h"
#include "sartor/engines/smoothing.h"
#include "sartor/operators/bulk.h"

namespace sartor {
namespace {

constexpr Index kFirstGroups = 30;
constexpr double kPatience = 1000;  // passes over the data in one descent, after which Newton steps are cheaper

// How many different columns its copies have: they share them unless they are scaled differently.
Index distinct_columns(const Block& bulk) {
  const auto repeats = [&](const Placement& places) {
    const Index period = places.size() / bulk.copies;
    for (Index k = period; places.scaled() && k < places.size(); ++k) {
      if (places.scale(k) != places.scale(k - period)) return false;
    }
    return true;
  };
  return repeats(bulk.rows) && repeats(bulk.columns) ? bulk.matrix.columns() : bulk.columns.size();
}

class GroupWorkingSet : public Engine {
 public:
  explicit GroupWorkingSet(const Task& task)
      : groups_(*Groups::of(task.model)),
        model_(groups_.losses),
        bulk_(bulk_of(model_.a)),
        units_(model_),
        smoothing_(model_, units_, false),
        is_in_(groups_.size(), false),
        copy_of_(copy_of_columns(model_.a)),
        shared_(bulk_.copies > 1 ? distinct_columns(bulk_) : 0),
        pivots_(bulk_.copies, -1) {
    point_.x = model_.within_bounds(task.x), point_.z = model_.arguments(point_.x);
    smoothing_.evaluate(point_.z);
    point_.aty = model_.a.transposed_times(smoothing_.slope);
  }

  bool step(const Goal& goal, Iterate& point) override {
    const double turnover = take_in_groups();
    const bool solved = !smoothing_.is_needed() && minimise(WorkingSetRounds::accuracy(goal, turnover));
    point_.y = smoothing_.slope, point_.aty = model_.a.transposed_times(point_.y);
    point = groups_.complete(point_);
    return rounds_.continues(goal, turnover) && solved;
  }

 private:
  // How far a group's pull is from what its norm can supply. At zero it is negative if there is some to spare.
  double violation(Index g, const auto& gradient_of) const {
    double length = 0, total = 0;
    for (const int j : groups_[g]) length += square(point_.x[j]);
    const double factor = length > 0 ? groups_.strengths[g] / std::sqrt(length) : 0;
    for (Index k = 0; const int j : groups_[g])
      total += square(groups_.pull(j, point_.x[j], gradient_of(k++, j)) - factor * point_.x[j]);
    return std::sqrt(total) - (length > 0 ? 0 : groups_.strengths[g]);
  }

  // Returns the share of the working set that is new.
  double take_in_groups() {
    Vector urge(groups_.size());
    Index moving = 0;
    for (Index g = 0; g < groups_.size(); ++g) {
      const bool moves = std::ranges::any_of(groups_[g], [&](int j) { return point_.x[j] != 0; });
      const bool is_free = groups_.strengths[g] == 0 && model_.penalties()[groups_[g][0]].is_smooth();
      urge[g] = is_in_[g]          ? -kInfinity
                : moves || is_free ? kInfinity
                                   : violation(g, [&](Index, int j) { return point_.aty[j]; });
      moving += moves;
    }
    const Index unseen = (urge.array() == kInfinity).count(), violating = (urge.array() > 0).count();
    if (violating == 0) return 0;
    const Index room = unseen + std::max(kFirstGroups, moving);
    Indices more = most_urgent(urge, std::min(room, violating + 5 + moving / 8));
    std::ranges::sort(more);
    add(more);
    return static_cast<double>(std::min(violating, room)) / length(blocks_);
  }

  void add(const Indices& more) {
    const Index known = length(variables_);
    for (const int g : more) {
      is_in_[g] = true, group_of_block_.push_back(g);
      blocks_.push_back({length(variables_), length(groups_[g]), groups_.strengths[g]});
      for (const int j : groups_[g]) variables_.push_back(j), penalties_.push_back(&model_.penalties()[j]);
    }
    pack(std::span(variables_).subspan(known));
    for (const GroupBlock& block : std::span(blocks_).last(more.size())) {
      const Index k = block.first, copy = copy_of_[variables_[k]];
      const bool is_dense = 2 * columns_[k].count > bulk_.matrix.rows();
      if (block.strength == 0 && *penalties_[k] == Piecewise{} && is_dense && copy >= 0 && pivots_[copy] < 0)
        pivots_[copy] = static_cast<int>(k);
    }
  }

  void pack(std::span<const int> variables) {
    const Index height = bulk_.matrix.rows(), width = bulk_.matrix.columns();
    const auto place_in_bulk = [&](int j) { return shared_.empty() ? -1 : bulk_.columns.find(j); };
    Indices own;
    std::vector<Indices> by_copy(bulk_.copies);  // places in shared_
    for (const int j : variables) {
      const Index place = place_in_bulk(j) < 0 ? -1 : place_in_bulk(j) % length(shared_);
      if (place < 0) own.push_back(j);
      if (place >= 0 && !std::exchange(is_packed_[place], true))
        by_copy[place / width].push_back(static_cast<int>(place));
    }
    for (const Indices& places : by_copy) {
      if (places.empty()) continue;
      Block copy = bulk_.copy(places[0] / width);
      copy.rows.shift(-copy.rows[0]);
      Indices wanted = places;
      for (int& j : wanted) j = static_cast<int>(bulk_.columns[j]);
      panels_.push_back(pack_columns({height, model_.columns(), {copy}}, wanted));
      for (Index k = 0; k < length(places); ++k) shared_[places[k]] = column_of(panels_.back(), k);
    }
    if (!own.empty()) panels_.push_back(pack_columns(shared_.empty() ? model_.a : without_bulk(model_.a), own));
    for (Index k = 0; const int j : variables) {
      const Index place = place_in_bulk(j);
      Column column = place < 0 ? column_of(panels_.back(), k++) : shared_[place % length(shared_)];
      column.first = place < 0 ? 0 : place / width * height, column.pivot = std::max(copy_of_[j], 0);
      columns_.push_back(column);
      spans_copies_ |= copy_of_[j] < 0 && bulk_.copies > 1;
    }
  }

  // The quadratic model's curvatures, with the pivots minimised out. Those of an earlier call stay if the weights do.
  void measure() {
    const bool same = weights_.size() > 0 && weights_ == smoothing_.curvature && used_pivots_ == usable_pivots();
    if (!same) weights_ = smoothing_.curvature, used_pivots_ = usable_pivots(), measured_ = 0;
    Vector along = Vector::Zero(model_.rows());
    pivot_curvatures_.setOnes(bulk_.copies);
    for (Index copy = 0; copy < bulk_.copies; ++copy) {
      if (used_pivots_[copy] < 0) continue;
      columns_[used_pivots_[copy]].add_to(along, 1, weights_.data());
      pivot_curvatures_[copy] = std::max(columns_[used_pivots_[copy]].dot(along), 1e-300);
    }
    diagonal_.conservativeResize(length(columns_)), overlap_.conservativeResize(length(columns_));
    const std::span fresh = std::span(blocks_).subspan(std::exchange(measured_, length(blocks_)));
    parallel_ranges(length(fresh), 0.5 * length(fresh) * blocks_.back().size * bulk_.matrix.rows(),
                    [&](Index first, Index count) {
                      Vector scratch = Vector::Zero(model_.rows());
                      for (GroupBlock& block : fresh.subspan(first, count)) measure(block, along, scratch);
                    });
  }

  void measure(GroupBlock& block, const Vector& along, Vector& scratch) {
    const auto explained = [&](Index j, Index l) {
      return overlap_[j] * overlap_[l] / pivot_curvatures_[columns_[j].pivot];
    };
    bool is_diagonal = true;
    for (Index j = block.first; j < block.first + block.size; ++j) {
      const auto [curvature, overlap] = columns_[j].measure(weights_, along);
      overlap_[j] = overlap, diagonal_[j] = std::max(curvature - explained(j, j), 1e-9 * curvature);
      is_diagonal &= j == block.first || (!spans_copies_ && columns_[j].pivot > columns_[j - 1].pivot);
    }
    block.curvature = std::max(diagonal_.segment(block.first, block.size).maxCoeff(), 1e-300);
    if (is_diagonal) return;
    block.hessian = diagonal_.segment(block.first, block.size).asDiagonal();
    for (Index k = 1, j = block.first + 1; k < block.size; ++k, ++j) {
      columns_[j].add_to(scratch, 1, weights_.data());
      for (Index i = 0, l = block.first; i < k; ++i, ++l)
        block.hessian(i, k) = block.hessian(k, i) =
            columns_[l].dot(scratch) - (columns_[l].pivot == columns_[j].pivot ? explained(j, l) : 0);
      columns_[j].clear(scratch);
    }
    block.curvature =
        std::max(block.curvature, std::min(block.hessian.norm(), block.hessian.cwiseAbs().colwise().sum().maxCoeff()));
  }

  Indices usable_pivots() const { return spans_copies_ ? Indices(bulk_.copies, -1) : pivots_; }

  // Reduces the largest violation on the working set by `factor`.
  bool minimise(double factor) {
    const bool is_quadratic = has_quadratic_losses(model_);
    double goal = 0;
    for (int steps = 0; steps < 40 && !blocks_.empty(); ++steps) {
      Vector gradient = gather(point_.aty, variables_);
      for (Index k = 0; steps > 0 && k < gradient.size(); ++k) gradient[k] = columns_[k].dot(smoothing_.slope);
      if (steps == 0) measure();
      double worst = 0;
      for (Index b = 0; b < length(blocks_); ++b) {
        const double excess =
            violation(group_of_block_[b], [&](Index k, int) { return gradient[blocks_[b].first + k]; });
        worst = std::max(worst, excess / std::sqrt(blocks_[b].curvature));
      }
      if (steps == 0) goal = factor * worst;
      if (worst <= goal) break;
      if (steps > 0) measure();
      ++inner_steps;
      const Vector x = gather(point_.x, variables_);
      Vector next = x;
      for (Index k = 0; k < x.size(); ++k) gradient[k] += model_.penalty.tilt(variables_[k]);
      if (!descend(gradient, next, std::max(0.5 * goal, is_quadratic ? 0 : 0.05 * worst))) return false;
      if (!advance(x, next, gradient, is_quadratic) || is_quadratic) break;
    }
    return true;
  }

  bool descend(const Vector& gradient, Vector& x, double tolerance) {
    ColumnQuadratic quadratic{columns_, weights_, x, gradient, diagonal_, overlap_, pivot_curvatures_};
    Penalties others = penalties_;
    std::deque<Piecewise> fixed;
    for (Index copy = 0; const int k : used_pivots_) {
      if (k >= 0)
        others[k] = &fixed.emplace_back(Piecewise::indicator(x[k], x[k])),
        quadratic.pivot_move(copy) = -gradient[k] / pivot_curvatures_[copy];
      ++copy;
    }
    const bool solved = descend_by_blocks(quadratic, blocks_, others, x, tolerance, 1e7 + kPatience * model_.a.cost());
    for (Index copy = 0; copy < bulk_.copies; ++copy) {
      if (used_pivots_[copy] >= 0) x[used_pivots_[copy]] += quadratic.pivot_move(copy);
    }
    return solved && finite(x);
  }

  // Moves from x towards `next`, and tells whether it could.
  bool advance(const Vector& x, const Vector& next, const Vector& gradient, bool is_quadratic) {
    const Vector dx = next - x;
    Vector dz = Vector::Zero(model_.rows());
    double rise = 0, t = 1;
    for (Index k = 0; k < x.size(); ++k) {
      if (dx[k] != 0) columns_[k].add_to(dz, dx[k]), rise += model_.penalty.tilt(variables_[k]) * dx[k];
    }
    const auto slope_at = [&](double at) {
      double slope = penalty_slope(penalties_, x, next, at);
      for (const GroupBlock& block : blocks_) {
        const auto move = dx.segment(block.first, block.size);
        const auto there = x.segment(block.first, block.size) + at * move;
        const double length = there.norm();
        slope += block.strength * (length > 0 ? there.dot(move) / length : at == 0 ? move.norm() : -move.norm());
      }
      return slope;
    };
    if (is_quadratic) {
      smoothing_.evaluate(point_.z += dz);
    } else if (const double descent = gradient.dot(dx) + slope_at(0); descent < 0) {
      t = smoothing_.search(point_.z, dz, descent, 1,
                            [&](double at) { return Smoothing::Derivatives{rise + slope_at(at), 0}; });
    } else {
      return false;
    }
    scatter(t == 1 ? next : Vector(x + t * dx), variables_, point_.x);
    model_.penalty.project(point_.x);
    return t > 0;
  }

  const Groups groups_;
  const StandardForm& model_;  // the losses
  const Block& bulk_;
  LazyScaling units_;
  Smoothing smoothing_;
  WorkingSetRounds rounds_;
  Iterate point_;

  std::vector<char> is_in_;
  std::vector<GroupBlock> blocks_;
  Indices group_of_block_, variables_;
  Penalties penalties_;

  const Indices copy_of_;
  std::vector<Column> columns_, shared_;  // the second has the bulk's distinct ones
  std::vector<char> is_packed_ = std::vector<char>(shared_.size(), false);
  std::vector<Matrix> panels_;
  Indices pivots_, used_pivots_;  // for each copy
  bool spans_copies_ = false;
  Vector weights_, diagonal_, overlap_, pivot_curvatures_;
  Index measured_ = 0;
};

}  // namespace

std::unique_ptr<Engine> make_group_working_set(const Task& task) { return std::make_unique<GroupWorkingSet>(task); }

}  // namespace sartor
