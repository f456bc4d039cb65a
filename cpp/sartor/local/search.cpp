#include "sartor/local/search.h"

namespace sartor {
namespace {

constexpr int kMostDraws = 40;

class Search {
 public:
  Search(NonconvexProblem& model, decltype(&make_alternation) alternation, const Seed& seed, const Options& options,
         Runtime& runtime, double sense)
      : model_(model),
        seed_(seed),
        options_(options),
        runtime_(runtime),
        climb_(model, alternation, options, runtime, sense) {}

  Finding run() {
    const bool is_cheap = climb_.at.lagrangian.cost() < 2e4;
    const Index starts = options_.starts > 0 ? options_.starts : finite(seed_.x) || !is_cheap ? 1 : 5;
    for (Index start = 0; start < starts && climb_.iterations < options_.max_iterations; ++start) {
      if (!descend_from(start) || best_.status == Status::unbounded) break;
    }
    return {std::move(best_), climb_.method, climb_.iterations};
  }

 private:
  // Returns false once the time is up.
  bool descend_from(Index start) {
    Candidate found;
    const bool is_given = begin(start);
    runtime_.start_limit();
    bool in_time = true;
    try {
      if (model_.has_counts() && !is_given && start % 2 == 0) narrow_down();
      found = climb_.run(options_.tolerance);
      if (model_.has_counts() && found.status != Status::iteration_limit && found.status != Status::unbounded)
        exchange_entries(climb_, found, options_.tolerance);
    } catch (const OutOfTime&) {
      in_time = false;
    }
    runtime_.lift_limit();
    for (Index k = 0; k < length(counts_); ++k) model_.blocks[k].count = counts_[k];
    if (found.x.size() == 0) found = climb_.interrupted(Status::time_limit);
    if (best_.x.size() == 0 || is_better(found, best_, options_.tolerance)) best_ = std::move(found);
    return in_time;
  }

  // Returns whether the start is the user's own.
  bool begin(Index start) {
    const Vector unset = Vector::Constant(model_.columns(), std::nan(""));
    Vector given = start == 0 ? seed_.x : unset;
    for (int draw = 0; draw < kMostDraws; ++draw) {
      if (climb_.start_at(filled(given, start, draw), start == 0 ? seed_.multipliers : Vector())) {
        if (start > 0 || draw > 0 || !release_idle(given)) return finite(given);
      } else if (finite(given) || draw == kMostDraws / 2) {
        given = unset;
      }
    }
    throw InputError(
        "the objective or a constraint is not finite at any start that was tried: set the variables' values to a point "
        "inside the domain");
  }

  // A variable that is all zeros and feels no force is at a saddle, such as U = V = 0 in a product.
  bool release_idle(Vector& given) const {
    bool released = false;
    for (const Extent& extent : model_.variables) {
      const bool is_zero = (extent.of(given).array() == 0).all() && extent.mask;
      if (is_zero && largest(extent.of(climb_.at.gradient)) == 0) extent.of(given).fill(std::nan("")), released = true;
    }
    return released;
  }

  // The first start is small, so that products and saturating functions begin where they are nearly linear. After a
  // draw outside the domain, every other one is positive and the sizes vary.
  Vector filled(Vector x, Index start, int draw) {
    Random& random = climb_.at.random;
    Vector lower(x.size()), upper(x.size());
    model_.convex.penalty.domain(lower, upper);
    for (const Extent& extent : model_.variables) {
      double size = 1 / std::sqrt(std::max({extent.rows, extent.columns, Index{1}}));
      if (start > 0 || draw > 1) size *= std::pow(draw > 1 ? 100 : 5, 2 * random.uniform() - 0.7);
      for (Index j = extent.first; j < extent.first + extent.size(); ++j) {
        if (!std::isnan(x[j])) continue;
        const double share = random.uniform(), width = upper[j] - lower[j];
        const bool has_zero = lower[j] < 0 && upper[j] > 0;
        if (std::isfinite(width) && (start > 0 || draw > 1 || width < 2 * size)) {
          x[j] = lower[j] + share * width;
        } else if (has_zero) {
          x[j] = size * (draw % 2 && draw > 0 ? 2 * share : 3.4 * (share - 0.5));
        } else {
          const double edge = lower[j] >= 0 ? lower[j] : upper[j];
          x[j] = edge + (lower[j] >= 0 ? 2 : -2) * share * std::min(width / 2, std::max(size, std::abs(edge)));
        }
      }
    }
    return x;
  }

  // Allows many nonzeros at first, and then fewer and fewer (Yuan and Zhang 2013).
  void narrow_down() {
    Vector x = climb_.at.x;
    for (const double factor : {1e9, 4.0, 2.0, 1.0}) {
      for (Index k = 0; k < length(counts_); ++k) {
        if (counts_[k]) model_.blocks[k].count->sizes = factor * counts_[k]->sizes;
      }
      if (!climb_.start_at(x, {})) break;
      if (factor == 1) return;
      x = climb_.run(1e-2, 2).x;
    }
    for (Index k = 0; k < length(counts_); ++k) model_.blocks[k].count = counts_[k];
    begin(1);
  }

  std::vector<std::optional<Set>> counts() const {
    std::vector<std::optional<Set>> all;
    for (const VariableBlock& block : model_.blocks) all.push_back(block.count);
    return all;
  }

  NonconvexProblem& model_;
  const Seed& seed_;
  const Options& options_;
  Runtime& runtime_;
  Climb climb_;
  const std::vector<std::optional<Set>> counts_ = counts();
  Candidate best_;
};

}  // namespace

bool is_better(const Candidate& one, const Candidate& other, double tolerance) {
  const double violation = std::max(one.residuals.violation, tolerance);
  const double other_violation = std::max(other.residuals.violation, tolerance);
  if (violation != other_violation) return violation < other_violation;
  const bool converged = one.status == Status::locally_optimal;
  if (converged == (other.status == Status::locally_optimal)) return one.value < other.value;
  const double margin = 10 * tolerance * std::abs(other.value);
  return one.value < other.value + (converged ? margin : -margin);
}

Finding search(NonconvexProblem& model, decltype(&make_alternation) alternation, const Seed& seed,
               const Options& options, Runtime& runtime, double sense) {
  return Search(model, alternation, seed, options, runtime, sense).run();
}

}  // namespace sartor
