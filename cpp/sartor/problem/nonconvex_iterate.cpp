#include "sartor/problem/nonconvex_iterate.h"

#include "sartor/linalg/runtime.h"

namespace sartor {

NonconvexIterate::NonconvexIterate(NonconvexProblem& model, std::uint64_t seed)
    : model(model), lagrangian(model), random(seed), frozen(model.columns(), false) {
  for (Vector* each : {&face.slope, &face.lower, &face.upper, &face.curvature}) each->resize(model.columns());
}

bool NonconvexIterate::refresh() {
  value = lagrangian.value(x);
  if (value == kInfinity) return false;
  gradient = lagrangian.gradient(wanted);
  find_face();
  return finite(gradient);
}

void NonconvexIterate::find_face() {
  const Term& penalty = model.convex.penalty;
  model.convex.penalties().for_runs(0, x.size(), [&](const Piecewise& g, Index begin, Index end) {
    const bool smooth = g.is_smooth();
    for (Index j = begin; j < end; ++j) {
      const Piece* piece = &g.piece_at(x[j]);
      const double pull = gradient[j] + penalty.tilt(j);
      double slope = pull + piece->slope_at(x[j]);
      Interval room = smooth ? Interval{-kInfinity, kInfinity} : g.reach(x[j]);
      if (room.lower == room.upper) {
        const Interval allowed = g.subgradients(x[j]);
        if (pull + allowed.upper <= 0) {
          piece += x[j] >= piece->end;
          slope = pull + allowed.upper, room.upper = piece->end;
        } else if (pull + allowed.lower >= 0) {
          room.lower = g.start(piece - g.pieces.data());
        }
      }
      if (frozen[j] || room.lower == room.upper) slope = 0, room = {x[j], x[j]};
      face.slope[j] = slope, face.curvature[j] = piece->curvature;
      face.lower[j] = room.lower, face.upper[j] = room.upper;
    }
  });
}

// The weak Wolfe conditions. Once values differ by rounding alone, slopes decide (Hager and Zhang 2005).
double NonconvexIterate::advance(const Vector& direction) {
  double share = 1, too_short = 0, too_long = kInfinity, best = value;
  for (int trial = 0; trial < 60; ++trial) {
    checkpoint();
    const Vector next = (x + share * direction).cwiseMax(face.lower).cwiseMin(face.upper), move = next - x;
    if (largest(move) == 0) break;
    const double promised = face.slope.dot(move), reached = promised < 0 ? lagrangian.value(next) : kInfinity;
    const bool falls = reached < value + 1e-4 * promised && reached <= best;
    const bool is_level = std::abs(reached - value) <= noise;
    if (falls || is_level) {
      Vector ahead = lagrangian.gradient(wanted);
      const double gain = (ahead - gradient + face.curvature.cwiseProduct(move)).dot(move) / -promised;
      const bool goes_on = gain < 0.1 && too_long == kInfinity && trial < 10 && reached < best;
      if (finite(ahead) && goes_on) {
        too_short = share, best = reached, share *= 4;
        continue;
      }
      if (finite(ahead) && (falls || (gain >= 0.1 && gain < 1.9))) {
        x = next, value = reached, gradient = std::move(ahead), ++steps;
        find_face();
        return share;
      }
    }
    const double parabola = -promised / (2 * (reached - value - promised));
    too_long = share, best = value;
    share = too_short > 0 ? std::exchange(too_short, 0) : share * (parabola > 0.1 ? std::min(parabola, 0.5) : 0.1);
  }
  lagrangian.value(x);
  return 0;
}

Vector NonconvexIterate::hessian_times(const Vector& direction, bool stiffness) {
  checkpoint();
  return face.only_free(lagrangian.hessian_times(direction, stiffness) + face.curvature.cwiseProduct(direction));
}

}  // namespace sartor
