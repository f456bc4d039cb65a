// The proximal method of multipliers (Rockafellar 1976). Each round minimises
//
//   the objective, with envelopes in the place of corners  +  damping / 2 * |x - centre|^2
//
// by Newton steps. Then it updates the multipliers, strengthens the envelopes and weakens the damping. A derived class
// takes the steps: on rows at hand, or on rows in blocks.
#pragma once

#include "sartor/engines/engine.h"
#include "sartor/linalg/runtime.h"

namespace sartor {

class ProximalRounds : public Engine {
 public:
  bool step(const Goal& goal, Iterate& point) final {
    begin_round();
    const int steps = minimise(goal);
    write(point);
    has_multipliers() ? tighten(goal, steps) : void(damping_ = std::max(damping_ / 100, 1e-15));
    ++rounds_;
    return continues(goal);
  }

 protected:
  static constexpr double kFirstStrength = 0.5, kMostStrength = 1e8;
  static constexpr int kMostSteps = 60, kMostRounds = 150;
  static double first_damping(bool has_corners) { return has_corners ? 1e-3 : 1e-7; }

  struct Step {
    double decrement = 0, share = 0;  // the rate of descent at its start, and how much of it was taken
    double moved = 0;                 // twice the gain in the dual, if the round ended here
    bool is_last = true;              // another could gain nothing
  };
  enum class Round { goes_on, is_done, has_stalled };

  virtual bool has_multipliers() const = 0;
  virtual void begin_round() = 0;
  virtual Step take_step(const Goal& goal) = 0;
  // Without multipliers a round has no natural end, so it lasts until the point has a chance with the judge.
  virtual bool has_a_chance(const Goal& goal, const Step& step, int steps) const = 0;
  // May ask for more than a small decrement.
  virtual Round review(const Goal&, const Step&, bool is_small) { return is_small ? Round::is_done : Round::goes_on; }
  virtual void write(Iterate& point) = 0;
  // Makes the envelopes stronger by up to `growth`. Returns the least strength of any, relative to its first.
  virtual double update_multipliers(const Goal& goal, double growth) = 0;
  virtual bool continues(const Goal& goal) = 0;

  double damping_ = 0;
  int rounds_ = 0;

 private:
  // Returns the steps taken, or the most allowed if they stopped gaining.
  int minimise(const Goal& goal) {
    for (int steps = 1;; ++steps) {
      checkpoint();
      ++inner_steps;
      const Step step = take_step(goal);
      if (step.is_last || steps == kMostSteps) return steps;
      const bool is_small = has_multipliers() ? step.decrement <= 0.09 * step.moved : has_a_chance(goal, step, steps);
      if (const Round round = review(goal, step, is_small); round != Round::goes_on)
        return round == Round::is_done ? steps : kMostSteps;
    }
  }

  // The easier a round was, the more strength the next can bear.
  void tighten(const Goal& goal, int steps) {
    const double growth = steps <= 1 ? 6 : steps <= 3 ? 4 : steps <= 8 ? 2.5 : steps < kMostSteps ? 1.8 : 0.3;
    const double weakest = update_multipliers(goal, growth);
    damping_ = std::max(damping_ / growth / (steps <= 3 ? 2 : 1), 1e-12 * std::min(1.0, weakest));
  }
};

}  // namespace sartor
