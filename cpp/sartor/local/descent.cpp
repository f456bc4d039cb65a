#include "sartor/local/descent.h"

#include "sartor/linalg/runtime.h"

namespace sartor {
namespace {

// The least shift, within a factor of a few, that makes a matrix positive definite, and then `damping` more.
double shift_for(const Dense& hessian, double damping) {
  const double most = hessian.cwiseAbs().colwise().sum().maxCoeff();
  for (double shift = std::max(damping / 2, 1e-18 * most); shift < most; shift *= 4) {
    Dense factor = hessian;
    factor.diagonal().array() += shift;
    if (factor_signed(factor) == 0) return 2 * shift;
  }
  return most + damping;
}

// Heads for the minimum of a convex quadratic, and holds each variable at the first bound that it meets.
Vector within_box(const Dense& hessian, const Vector& slope, const Vector& lower, const Vector& upper) {
  const Index n = slope.size();
  Vector move = Vector::Zero(n);
  Indices free = sequence(n);
  for (double rounds_left = 3 + 1e8 / std::pow(n, 3); !free.empty(); --rounds_left) {
    Dense factor =
        Dense::NullaryExpr(length(free), length(free), [&](Index i, Index j) { return hessian(free[i], free[j]); });
    Vector step = -gather(slope + hessian.lazyProduct(move), free);
    factor_signed(factor), solve_signed(factor, 0, step);
    const Vector room = Vector::NullaryExpr(step.size(), [&](Index k) {
      return step[k] == 0 ? kInfinity : ((step[k] > 0 ? upper : lower)[free[k]] - move[free[k]]) / step[k];
    });
    const double share = rounds_left < 1 ? 1 : std::min(room.minCoeff(), 1.0);
    Indices still_free;
    for (Index k = 0; k < step.size(); ++k) {
      move[free[k]] += share * step[k] * (room[k] > share ? 1 : 1 + 1e-12);
      if (room[k] > share) still_free.push_back(free[k]);
    }
    if (!(share < 1)) break;
    free = std::move(still_free);
  }
  return move;
}

}  // namespace

Vector QuasiNewton::direction(const NonconvexIterate& at) const {
  Vector move = -at.face.slope;
  if (pairs_.empty()) {
    const Vector reach = at.reach();
    move = move.cwiseProduct(reach);
    return move.cwiseProduct(reach) * (0.1 * std::sqrt((move.array() != 0).count()) / move.stableNorm());
  }
  std::vector<double> shares(pairs_.size());
  for (Index k = length(pairs_) - 1; k >= 0; --k) {
    shares[k] = pairs_[k].move.dot(move) / pairs_[k].product;
    move -= shares[k] * pairs_[k].change;
  }
  move = whitening_ ? whitening_->move_out(whitening_->slope_in(move).cwiseProduct(diagonal_))
                    : Vector(move.cwiseProduct(diagonal_));
  move = at.face.only_free(move);
  for (Index k = 0; k < length(pairs_); ++k)
    move += (shares[k] - pairs_[k].change.dot(move) / pairs_[k].product) * pairs_[k].move;
  return at.face.only_free(move);
}

// The diagonal is updated as in Gilbert and Lemaréchal (1989), which finds the entries' units as it goes. Then each
// variable is scaled to fit the pair as a whole, the more firmly the more entries it has.
void QuasiNewton::remember(const NonconvexIterate& at, Pair pair) {
  const Eigen::ArrayXd s = whitening_ ? whitening_->move_in(pair.move) : pair.move,
                       y = whitening_ ? whitening_->slope_in(pair.change) : pair.change;
  if (pairs_.empty()) {
    diagonal_.resize(s.size());
    const Vector reach = at.reach();
    for (const Extent& extent : at.model.variables)
      extent.of(diagonal_).fill(extent.of(reach).squaredNorm() / extent.size() + 1e-300);
  }
  auto d = diagonal_.array();
  d *= pair.product / (d * y.square()).sum();
  const double length_of_move = (s.square() / d).sum();
  d = 1 / ((1 - s.square() / (d * length_of_move)).max(1e-3) / d + y.square() / pair.product);
  for (const Extent& extent : at.model.variables) {
    const double moved = extent.of(s.square() / d).sum(), expected = extent.of(y.square() * d).sum();
    if (moved > 0 && expected > 0)
      extent.of(d) *= std::pow(moved / expected, 0.5 * extent.size() / (extent.size() + 10));
  }
  d *= pair.product / (d * y.square()).sum();

  const auto memory = static_cast<Index>(std::clamp(at.lagrangian.cost() / (8.0 * s.size()), 8.0, 50.0));
  if (length(pairs_) >= memory) pairs_.pop_front();
  pairs_.push_back(std::move(pair));
}

bool QuasiNewton::step(NonconvexIterate& at) {
  if (largest(at.face.slope) == 0) return false;
  Pair pair{at.x, at.gradient, 0};
  if (at.advance(direction(at)) == 0) {
    if (pairs_.empty()) return false;
    forget();
    return step(at);
  }
  pair.move = at.x - pair.move;
  pair.change =
      (pair.move.array() != 0).select(at.gradient - pair.change + at.face.curvature.cwiseProduct(pair.move), 0);
  pair.product = pair.move.dot(pair.change);
  if (pair.product > 1e-10 * pair.move.cwiseAbs().dot(pair.change.cwiseAbs())) remember(at, std::move(pair));
  return true;
}

bool DenseNewton::step(NonconvexIterate& at) {
  const Index n = at.x.size();
  const Indices free = where(n, [&](Index j) { return at.face.is_free(j); });
  const Vector reach = gather(at.reach(), free), slope = reach.cwiseProduct(gather(at.face.slope, free));
  if (largest(slope) == 0) return false;
  Dense hessian(length(free), length(free));
  for (Index k = 0; k < length(free); ++k)
    hessian.col(k) = reach.cwiseProduct(gather(at.hessian_times(reach[k] * Vector::Unit(n, free[k])), free));
  if (!finite(flat(hessian))) return false;
  symmetrise(hessian);
  hessian.diagonal().array() += shift_for(hessian, damping_ * largest(slope));

  const auto room = [&](const Vector& end) { return Vector(gather(end - at.x, free).cwiseQuotient(reach)); };
  Vector direction = Vector::Zero(n);
  scatter(reach.cwiseProduct(within_box(hessian, slope, room(at.face.lower), room(at.face.upper))), free, direction);
  const double share = at.advance(direction);
  damping_ = std::clamp(damping_ * (share >= 1 ? 0.25 : 2), 1e-8, 1e2);
  return share > 0;
}

bool leave_saddle(NonconvexIterate& at, double gain) {
  const Vector reach = at.face.only_free(at.reach());
  const Index free = (reach.array() != 0).count();
  const auto most = std::min(2 * free, static_cast<Index>(std::clamp(2e6 / at.lagrangian.cost(), 10.0, 100.0)));
  Vector residual = at.face.only_free(at.random.signs(reach.size())), direction = residual;
  const double first = residual.squaredNorm();
  for (Index round = 0; round < most && residual.squaredNorm() > 1e-20 * first; ++round) {
    // The shift keeps flat directions, such as a factorisation's rotations, from looking curved.
    const Vector bent = reach.cwiseProduct(at.hessian_times(reach.cwiseProduct(direction))) + gain / free * direction;
    const double curvature = direction.dot(bent), before = residual.squaredNorm();
    if (!std::isfinite(curvature)) return false;
    if (curvature <= 0) break;
    residual -= before / curvature * bent;
    direction = residual + residual.squaredNorm() / before * direction;
    if (round + 1 == most || residual.squaredNorm() <= 1e-20 * first) return false;
  }
  if (free == 0) return false;
  const Vector move = reach.cwiseProduct(direction) / largest(direction);
  for (double share = 1; std::abs(share) > 1e-4; share *= share > 0 ? -1 : -0.25) {
    const Vector next = (at.x + share * move).cwiseMax(at.face.lower).cwiseMin(at.face.upper);
    if (at.lagrangian.value(next) < at.value - gain) return at.x = next, at.refresh();
  }
  at.lagrangian.value(at.x);
  return false;
}

}  // namespace sartor
