#include "sartor/engines/block_qp.h"

#include <random>

#include "sartor/engines/dense_qp.h"

namespace sartor {
namespace {

// A variable that takes part in a Newton step, on one piece of its penalty.
struct Mover {
  int place;
  Interval room;
  double slope, curvature;
  double safety;  // how far it is from the ends of its room
};

std::vector<Mover> movers_of(const BlockQp& qp, double margin) {
  const Vector gradient = qp.gradient + qp.normals.transpose() * qp.y;
  const Vector at_centre = qp.gradient + qp.normals.transpose() * qp.centre;
  std::vector<Mover> movers;
  for (int k = 0; k < qp.x.size(); ++k) {
    const Piecewise& g = *qp.penalties[k];
    const double x = qp.x[k];
    const Piece* piece = &g.piece_at(x);
    const Interval slopes = g.subgradients(x);
    const double upward = -gradient[k] - slopes.upper, downward = slopes.lower + gradient[k];
    if (std::max(upward, downward) < -margin * std::sqrt(qp.scale[k]) || g.lower == g.upper()) continue;
    if (x == piece->end && upward > downward) ++piece;
    const Interval room{g.start(piece - g.pieces.data()), piece->end};
    const double safety = std::min(x - room.lower, room.upper - x) * std::sqrt(qp.scale[k]);
    movers.push_back({k, room, at_centre[k] + piece->slope_at(x), piece->curvature, safety});
  }
  // A limit on a late variable needs only the last corner of the factor.
  std::ranges::stable_sort(movers, std::greater{}, &Mover::safety);
  return movers;
}

// The Newton step's limits: the rows, and the ends of those movers that would pass them. With the Hessian L L', a
// limit's normal is a column of inverse(L) [A' I], and the multipliers solve a small problem in the normals' Gram
// matrix.
class Limits {
 public:
  Limits(const BlockQp& qp, const std::vector<Mover>& movers, const Dense& factor, double yielding)
      : qp_(qp), movers_(movers), factor_(factor), pull_(factor.rows()), is_limited_(movers.size(), false) {
    Dense of_rows(factor.rows(), qp.rows.size());
    for (Index k = 0; k < pull_.size(); ++k)
      pull_[k] = -movers[k].slope, of_rows.row(k) = qp.normals.col(movers[k].place);
    solve_lower(factor, pull_), solve_lower(factor, of_rows);
    for (Index i = 0; i < qp.rows.size(); ++i) costs_.push_back(support_function(qp.rows.allowed[i], qp.z[i]));
    normals_.resize(factor.rows(), 0);
    append(of_rows, 0);
    multipliers_ = qp.centre;
    gram_.diagonal() += yielding * qp.rows.softness;
    row_softness_ = yielding * qp.rows.softness;
  }

  // The step under the limits so far.
  Vector step(double accuracy) {
    Penalties penalties;
    for (const Piecewise& cost : costs_) penalties.push_back(&cost);
    Vector gradient = -normals_.transpose() * pull_;
    gradient.head(qp_.y.size()) += row_softness_.cwiseProduct(row_multipliers() - qp_.centre);
    const Vector before = multipliers_;
    if (before.size() > 0) solve_dense_qp(gram_, gradient, penalties, multipliers_, accuracy / std::sqrt(stiffest_));
    pull_ -= normals_ * (multipliers_ - before);
    Vector direction = pull_;
    solve_upper(factor_, direction);
    return direction;
  }

  // Returns whether the step breaks any new limit.
  bool add_broken(const Vector& step) {
    const Index size = step.size();
    const Indices broken = where(size, [&](Index k) {
      const double next = qp_.x[movers_[k].place] + step[k];
      return !is_limited_[k] && movers_[k].room.clamp(next) != next;
    });
    if (broken.empty()) return false;
    constexpr Index kGroup = 32;
    Dense more = Dense::Zero(size, length(broken));
    const int parts = parts_for(kProductCost * more.size() * size / 2);
    parallel(parts, [&](int part) {
      for (Index first = part * kGroup; first < more.cols(); first += parts * kGroup) {
        checkpoint();
        const Index count = std::min(kGroup, more.cols() - first), below = size - broken[first];
        for (Index k = first; k < first + count; ++k) more(broken[k], k) = 1;
        solve_lower(factor_.bottomRightCorner(below, below), more.block(broken[first], first, below, count));
      }
    });
    for (Index l = 0; l < more.cols(); ++l) {
      const Mover& mover = movers_[broken[l]];
      is_limited_[broken[l]] = true, limited_.push_back(broken[l]);
      costs_.push_back(support_function(mover.room, qp_.x[mover.place]));
      stiffest_ = std::max(stiffest_, more.col(l).squaredNorm() * qp_.scale[mover.place]);
    }
    append(more, broken[0]);
    return true;
  }

  double share() const { return length(limited_) / (length(movers_) + 1.0); }
  Vector row_multipliers() const { return multipliers_.head(qp_.y.size()); }

  // Where the step ends, with each limit that binds met exactly.
  void take(const Vector& step, Vector& x) const {
    for (Index k = 0; k < step.size(); ++k) x[movers_[k].place] = movers_[k].room.clamp(x[movers_[k].place] + step[k]);
    for (Index l = 0; l < length(limited_); ++l) {
      const Mover& mover = movers_[limited_[l]];
      if (const double force = multipliers_[qp_.y.size() + l]; force != 0)
        x[mover.place] = force > 0 ? mover.room.upper : mover.room.lower;
    }
  }

 private:
  // The new normals are zero above row `top`.
  void append(const Dense& more, Index top) {
    const Index known = normals_.cols(), total = known + more.cols();
    normals_.conservativeResize(Eigen::NoChange, total);
    normals_.rightCols(more.cols()) = more;
    gram_.conservativeResizeLike(Dense::Zero(total, total));
    add_outer(gram_, 1, normals_.bottomRows(normals_.rows() - top), true, known);
    symmetrise(gram_, known);
    gram_.diagonal().tail(more.cols()) *= 1 + 1e-14;
    multipliers_.conservativeResizeLike(Vector::Zero(total));
  }

  const BlockQp& qp_;
  const std::vector<Mover>& movers_;
  const Dense& factor_;
  Vector pull_;  // L' times the step
  Dense normals_, gram_;
  std::vector<Piecewise> costs_;
  Vector multipliers_, row_softness_;
  Indices limited_;
  std::vector<char> is_limited_;
  double stiffest_ = 1;
};

}  // namespace

bool BlockQp::sweep_until(double factor, double budget) {
  Indices order = sequence(x.size());
  std::minstd_rand random(static_cast<unsigned>(x.size()));
  std::vector<double> history;
  for (double spent = 0;;) {
    checkpoint();
    std::ranges::shuffle(order, random);
    const auto update_multipliers = [&] {
      for (Index i = 0; i < y.size(); ++i) y[i] = rows.multiplier(i, z[i], centre[i]);
    };
    update_multipliers();
    double moves = 0, cost = 200;
    for (const int k : order) {
      const double next = penalties[k]->minimiser(x[k], gradient[k] + normals.col(k).dot(y), scale[k]);
      const double change = next - std::exchange(x[k], next);
      cost += 20;
      if (change == 0) continue;
      gradient += change * hessian.col(k), z += change * normals.col(k);
      update_multipliers();
      moves += square(change) * scale[k], cost += 0.15 * x.size();
    }
    history.push_back(std::sqrt(moves + (y - centre).cwiseAbs2().dot(rows.softness)));
    centre = y;
    const double excess = std::log(history.back() / (factor * history[0]));
    if (!(excess > 0)) return true;
    spent += cost;
    if (history.size() < 5) continue;
    const Index span = length(history) / 2;
    const double rate = std::log(history[history.size() - 1 - span] / history.back()) / span;
    if (spent > budget || cost * excess > rate * budget) return false;
  }
}

std::optional<double> BlockQp::newton_step(const Restraint& restraint) {
  const std::vector<Mover> movers = movers_of(*this, restraint.margin);
  const Index size = length(movers);
  Dense factor = allocate(size, size);
  parallel_ranges(size, square(size), [&](Index first, Index count) {
    for (Index turn = first; turn < first + count; ++turn) {
      const Index k = turn % 2 ? size - 1 - turn / 2 : turn / 2;  // long and short columns by turns
      const double* column = hessian.col(movers[k].place).data();
      for (Index l = k; l < size; ++l) factor(l, k) = column[movers[l].place];
      factor(k, k) += movers[k].curvature + restraint.damping * scale[movers[k].place];
    }
  });
  if (factor_signed(factor) > 0) return std::nullopt;

  if (size > 0) typical_pivot = square(factor(size / 2, size / 2)) / scale[movers[size / 2].place];
  Limits limits(*this, movers, factor, restraint.yielding);
  Vector step;
  do {
    step = limits.step(restraint.accuracy);
    if (!finite(step)) return std::nullopt;
  } while (limits.add_broken(step));
  limits.take(step, x), y = limits.row_multipliers();
  return limits.share();
}

}  // namespace sartor
