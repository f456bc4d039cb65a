// What the driver asks of a method.
#pragma once

#include <any>

#include "sartor/problem/problem_scaling.h"

namespace sartor {

// How the method of multipliers goes about it. A solve that has stalled in one manner starts again in another.
struct Manner {
  // A brief round ends on a small Newton decrement, a thorough one on a small gradient.
  enum Rounds { as_suits, brief, thorough } rounds = as_suits;
  bool uniform = false;         // all terms gain strength alike
  bool patient = false;         // a small model gets more rounds
  bool least_distance = false;  // the multipliers stay at zero, which finds the least distance to the constraints
  bool soft = false;            // far out in a curved valley, strong penalties allow only tiny steps
};

struct Task {
  const StandardForm& model;
  LazyScaling& units;
  Vector x, y;  // where to start; either may be empty
  // Kept from one solve of a path to the next while A and Q stay the same, for an engine to use as it likes.
  std::any* workspace = nullptr;
  Manner manner = {};
};

// The driver's view of the last point, in the objective's units. Both are zero before the first.
struct Goal {
  double gap = 0, target = 0;
  double tolerance = 0;
  double infeasibility = kInfinity;  // relative, like the tolerance

  // The factor by which the error must still fall.
  double remaining() const { return gap > 0 && std::isfinite(gap) ? std::min(target / gap, 1.0) : tolerance; }
};

class Engine {
 public:
  virtual ~Engine() = default;
  // Works until a new point is worth judging, and writes it. Returns false, perhaps with no new point, when another
  // engine should take over.
  virtual bool step(const Goal& goal, Iterate& point) = 0;
  // The nanoseconds of one inner step. The default is a product with A and one with its transpose.
  virtual double estimate_step_cost(const StandardForm& model) const { return 2 * model.a.cost() + model.q.cost(); }
  // Whether one more step would gain several digits from a factorisation that the algorithm already has.
  virtual bool has_reusable_factorization() const { return false; }

  Index inner_steps = 0;
};

using EngineMaker = std::unique_ptr<Engine> (*)(const Task&);

std::unique_ptr<Engine> make_newton(const Task& task);
std::unique_ptr<Engine> make_interior_point(const Task& task);
std::unique_ptr<Engine> make_column_working_set(const Task& task);
std::unique_ptr<Engine> make_group_working_set(const Task& task);
std::unique_ptr<Engine> make_row_working_set(const Task& task);
std::unique_ptr<Engine> make_quadratic_working_set(const Task& task);
std::unique_ptr<Engine> make_low_rank_newton(const Task& task);
std::unique_ptr<Engine> make_far_newton(const Task& task);

}  // namespace sartor
