#include "sartor/engines/dense_qp.h"

namespace sartor {
namespace {

struct DenseQuadratic {
  DenseView hessian;
  Vector state;  // the gradient
  Vector start, first_gradient, diagonal;

  double slope(Index j) const { return state[j]; }
  double cost(Index) const { return (state.size() > 350 ? 0.15 : 0.06) * state.size(); }
  void move(Index j, double change) { state += change * hessian.col(j); }
  double value(const Vector& x) const { return (x - start).dot(state + first_gradient) / 2; }
};

// The variables that are inside a piece, and the curvatures of those pieces.
struct Face {
  Indices free;
  Vector curvatures;

  Face(const Penalties& penalties, const Vector& x)
      : free(where(x.size(), [&](Index j) { return penalties[j]->reach(x[j]).lower < x[j]; })),
        curvatures(length(free)) {
    for (Index k = 0; k < length(free); ++k) curvatures[k] = penalties[free[k]]->piece_at(x[free[k]]).curvature;
  }
};

// Walks towards the minimum over the face. A variable that reaches the end of its piece stays there.
void descend_on_face(DenseQuadratic& quadratic, const Penalties& penalties, Vector& x, FaceFactor& factor) {
  const Face face(penalties, x);
  factor.cover(quadratic.hessian, face.free, face.curvatures);
  const Indices members = factor.members();
  const Index size = length(members);
  std::vector<Interval> reach(size, {0, 0});
  Vector pull = Vector::Zero(size), point = pull;
  for (Index k = 0; k < size; ++k) {
    if (const int j = members[k]; j >= 0) {
      reach[k] = penalties[j]->reach(point[k] = x[j]);
      pull[k] = -quadratic.state[j] - penalties[j]->piece_at(x[j]).slope_at(x[j]);
    }
  }
  for (Index stops = 0; stops < 30 + size / 4; ++stops) {
    if (size > 200) checkpoint();
    Vector direction = pull;
    factor.solve(direction);
    double t = 1;
    Index blocker = -1;
    for (Index k = 0; k < size; ++k) {
      const double room = (direction[k] > 0 ? reach[k].upper : reach[k].lower) - point[k];
      if (direction[k] != 0 && room / direction[k] < t) t = std::max(room / direction[k], 0.0), blocker = k;
    }
    point += t * direction;
    if (blocker < 0) break;
    point[blocker] = direction[blocker] > 0 ? reach[blocker].upper : reach[blocker].lower;
    factor.drop(blocker), pull *= 1 - t, pull[blocker] = 0;
  }
  if (!finite(point)) return factor.clear();
  for (Index k = 0; k < size; ++k) {
    const int j = members[k];
    if (const double next = reach[k].clamp(point[k]); j >= 0) quadratic.move(j, next - x[j]), x[j] = next;
  }
}

// Moves each variable that is pulled out of its corner. Returns whether any variable is pulled beyond the tolerance.
bool release(DenseQuadratic& quadratic, const Penalties& penalties, Vector& x, double tolerance) {
  const auto next_of = [&](Index j) {
    return penalties[j]->minimiser(x[j], quadratic.state[j], quadratic.diagonal[j]);
  };
  const Indices pulled = where(x.size(), [&](Index j) {
    const double change = next_of(j) - x[j];
    return change != 0 && !(std::isfinite(change) && square(change) * quadratic.diagonal[j] <= square(tolerance));
  });
  for (const int j : pulled) {
    const double next = next_of(j);
    if (penalties[j]->reach(x[j]).lower == x[j]) quadratic.move(j, next - x[j]), x[j] = next;
  }
  return !pulled.empty();
}

}  // namespace

bool solve_dense_qp(DenseView hessian, Vector gradient, const Penalties& penalties, Vector& x, double tolerance,
                    FaceFactor* kept) {
  DenseQuadratic quadratic{hessian, gradient, x, gradient, hessian.diagonal()};
  FaceFactor own;
  FaceFactor& factor = kept ? *kept : own;
  for (int round = 0; round < 200; ++round) {
    const Face face(penalties, x);
    const double size = std::max<double>(length(face.free), round == 0 ? 0.5 * x.size() : 0);
    const bool is_at_hand = factor.cost(face.free, face.curvatures) < 0.5 * FaceFactor::fresh_cost(face.free.size());
    // Every few rounds descent gets a turn in any case, since it settles what the factor's rounding leaves open.
    if (!is_at_hand || round % 8 == 7) {
      const double budget = (round > 0 ? 0.2 : 1) * FaceFactor::fresh_cost(size);
      if (CoordinateDescent(quadratic, penalties, x).run(tolerance, budget)) return true;
    }
    if (!finite(quadratic.state) || !finite(x)) return false;
    descend_on_face(quadratic, penalties, x, factor);
    if (!release(quadratic, penalties, x, tolerance)) return true;
  }
  return false;
}

}  // namespace sartor
