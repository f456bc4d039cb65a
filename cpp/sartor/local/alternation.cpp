// Block coordinate descent with extrapolation between sweeps (Xu and Yin 2013; Ang and Gillis 2019).
//
// A factor of a least-squares product is updated column by column in closed form (Cichocki and Phan 2009). A block with
// a set takes projected gradient steps, which for a cardinality are those of iterative hard thresholding (Blumensath
// and Davies 2010) and of the truncated power method (Yuan and Zhang 2013). Any other takes quasi-Newton steps.
#include "sartor/linalg/runtime.h"
#include "sartor/local/descent.h"
#include "sartor/local/sets.h"
#include "sartor/local/stage.h"

namespace sartor {
namespace {

// Piecewise::minimiser for many points at once. The answer lies on the last piece whose own minimiser is past its
// start.
void minimise_each(const Piecewise& g, View from, View slope, double curvature, Span out) {
  for (Index k = 0; k < length(g.pieces); ++k) {
    const Piece piece = g.pieces[k];
    const double begin = g.start(k), step = 1 / (curvature + piece.curvature);
    for (Index i = 0; i < out.size(); ++i) {
      const double own = from[i] - step * (slope[i] + piece.slope + piece.curvature * (from[i] - piece.at));
      out[i] = own <= begin ? (k == 0 ? begin : out[i]) : std::min(own, piece.end);
    }
  }
}

class Alternation : public Stage {
 public:
  Alternation(NonconvexIterate& at, KktResidualChecker& kkt)
      : at_(at), kkt_(kkt), model_(at.model), rest_(at.x.size(), true) {
    for (const VariableBlock& block : model_.blocks) {
      Work& work = work_.emplace_back();
      if (block.gram) work.schedule = model_.tape.schedule({block.gram, block.pull});
      std::fill_n(rest_.begin() + block.extent.first, block.extent.size(), false);
      closed_form_ &= block.gram != nullptr, has_exact_set_ |= block.gram && block.shape;
    }
    has_rest_ = std::ranges::count(rest_, true) > 0, closed_form_ &= !has_rest_;
    for (Index j = 0; j < at.x.size(); ++j) has_tilt_ |= model_.convex.penalty.tilt(j) != 0;
  }

  bool round(const KktResiduals&, double) override {
    Lagrangian& lagrangian = at_.lagrangian;
    const Vector start = at_.x;
    const double before = kkt_.compute_stationarity();
    if (rounds_++ > 0) lagrangian.multipliers = lagrangian.slopes;
    lagrangian.projecting = true;
    value_ = lagrangian.value(at_.x);
    for (int sweep = 0; sweep < (closed_form_ ? 10 : is_projected_ ? 5 : 1); ++sweep) extrapolated_sweep();
    if (std::ranges::any_of(model_.curved, &CurvedTerm::is_projected)) balance();
    lagrangian.projecting = false;
    at_.refresh();

    const bool settled = ((start.array() == 0) == (at_.x.array() == 0)).all() || !model_.has_counts();
    if (closed_form_ || has_exact_set_) return at_.x != start;
    return rounds_ < 200 && (!settled || (is_projected_ && rounds_ < 3) || kkt_.compute_stationarity() < 0.3 * before);
  }

 private:
  struct Work {
    Tape::Schedule schedule;
    Vector metric;
    double stiffness = 0;
    QuasiNewton method;  // a block's curvature changes little from sweep to sweep
  };

  void balance() {
    const std::vector<char> frozen = at_.frozen;
    for (const VariableBlock& block : model_.blocks) {
      for (Index j = block.extent.first; block.count && j < block.extent.first + block.extent.size(); ++j)
        at_.frozen[j] |= at_.x[j] == 0;
    }
    at_.refresh(), at_.lagrangian.balance_projected(at_.face.slope);
    at_.frozen = frozen;
  }

  void extrapolated_sweep() {
    const Vector start = at_.x;
    const bool leaps = previous_.size() > 0 && length(model_.blocks) + has_rest_ > 1;
    if (leaps) at_.x += momentum_ * (start - previous_), project(model_, at_.x);
    const double reached = sweep();
    if (leaps && !(reached <= value_ + at_.noise)) {
      at_.x = start, previous_ = Vector();
      ceiling_ = momentum_, momentum_ /= 1.5;
      return;
    }
    value_ = reached, previous_ = start;
    ceiling_ = std::min(1.0, 1.01 * ceiling_), momentum_ = std::min(ceiling_, 1.05 * momentum_);
  }

  double sweep() {
    checkpoint();
    for (Index k = 0; k < length(work_); ++k) {
      const VariableBlock& block = model_.blocks[k];
      if (block.gram) {
        update_factor(block, work_[k]);
      } else if (block.has_set()) {
        take_projected_steps(block, work_[k]);
      } else {
        descend([&](Index j) { return j >= block.extent.first && j < block.extent.first + block.extent.size(); },
                block.extent.mask, work_[k].method);
      }
    }
    if (has_rest_) descend([&](Index j) { return rest_[j]; }, kAllVariables, rest_method_);
    ++at_.steps;
    return at_.lagrangian.value(at_.x);
  }

  template <class Test>
  void descend(Test is_inside, Mask mask, QuasiNewton& method) {
    const std::vector<char> frozen = at_.frozen;
    for (Index j = 0; j < at_.x.size(); ++j) at_.frozen[j] |= !is_inside(j);
    at_.wanted = mask;
    const bool is_finite = at_.refresh();
    const double target = 0.2 * kkt_.compute_stationarity();
    for (int step = 0; is_finite && step < (rounds_ > 1 || is_projected_ ? 5 : 2) &&
                       kkt_.compute_stationarity() > target && method.step(at_);)
      ++step;
    at_.frozen = frozen, at_.wanted = kAllVariables;
  }

  // The step is Barzilai and Borwein's, and all but endless where the objective is concave along the last one.
  void take_projected_steps(const VariableBlock& block, Work& work) {
    Lagrangian& lagrangian = at_.lagrangian;
    const Extent& extent = block.extent;
    double value = lagrangian.value(at_.x);
    if (value == kInfinity) return;
    if (work.metric.size() == 0) {
      work.metric = block.shape ? Vector::Zero(extent.size()) : Vector(extent.of(lagrangian.known_diagonal()));
      const double top = largest(work.metric);
      work.metric = (work.metric.array() > 0).select(work.metric, top > 0 ? top : 1);
    }
    const Vector root = work.metric.cwiseSqrt();
    Vector gradient = extent.of(lagrangian.gradient(extent.mask));
    for (int step = 0; step < 4; ++step) {
      const double pull = (gradient + extent.of(at_.face.slope)).cwiseQuotient(root).stableNorm();
      work.stiffness =
          std::max({work.stiffness, 1e-6 * pull / extent.of(at_.reach()).cwiseProduct(root).stableNorm(), 1e-200});
      Vector next, move;
      for (int trial = 0;; ++trial, work.stiffness *= 4) {
        checkpoint();
        next = at_.x;
        proximal_step(block, model_.convex, at_.frozen, gradient, work.stiffness * work.metric, next);
        move = extent.of(next) - extent.of(at_.x);
        if (trial == 40 || largest(move) == 0) return void(work.stiffness = 0);
        const double reached = lagrangian.value(next),
                     asked = 1e-4 * work.stiffness * move.cwiseProduct(root).squaredNorm();
        if (!(reached <= value - asked + at_.noise)) continue;
        value = reached;
        break;
      }
      at_.x = next;
      const Vector before = std::exchange(gradient, extent.of(lagrangian.gradient(extent.mask)));
      work.stiffness = (gradient - before).dot(move) / move.cwiseProduct(root).squaredNorm();
    }
  }

  void update_factor(const VariableBlock& block, const Work& work) {
    model_.tape.move_to(at_.x), model_.tape.evaluate(work.schedule);
    const Dense &gram = block.gram->value[0], &pull = block.pull->value[0];
    Eigen::Map<Dense> variable(at_.x.data() + block.extent.first, block.extent.rows, block.extent.columns);
    Dense factor = block.transposed ? Dense(variable.transpose()) : Dense(variable);
    if (block.shape && block.shape->kind == Set::orthonormal) {
      factor = nearest_orthonormal(pull + std::max(1e-9 * largest(flat(pull)), 1e-300) * factor);
    } else if (!solve_unconstrained(block, gram, pull, factor)) {
      // Further passes are cheap beside the product with the data (Gillis and Glineur 2012).
      const double passes = at_.lagrangian.cost() / (factor.size() * (1.5 + 0.15 * gram.rows()));
      const double first = update_columns(block, gram, pull, factor);
      for (int pass = 1; pass < std::min(passes, 20.0) && update_columns(block, gram, pull, factor) > 0.01 * first;)
        ++pass;
    }
    block.transposed ? void(variable = factor.transpose()) : void(variable = factor);
  }

  // Alternating least squares, for a factor with at most a ridge. Column updates crawl where the other factor's columns
  // are nearly parallel, as an offset in the data makes them.
  bool solve_unconstrained(const VariableBlock& block, const Dense& gram, const Dense& target, Dense& factor) const {
    const PiecewiseTable& table = model_.convex.penalties();
    const Index first = block.extent.first;
    const Piecewise& g = table[first];
    if (block.shape || has_tilt_ || table.run_of(first) != table.run_of(first + factor.size() - 1)) return false;
    if (g.pieces.size() > 1 || !g.is_smooth()) return false;
    const Piece& ridge = g.pieces[0];
    Dense cholesky = gram;
    cholesky.diagonal().array() += ridge.curvature;
    if (factor_signed(cholesky) > 0) return false;
    Dense gradient = (ridge.slope + ridge.curvature * (factor.array() - ridge.at)).matrix() - target;
    add_product(gradient, 1, factor, false, gram, false);
    Dense inverse_root = Dense::Identity(gram.rows(), gram.rows());
    solve_lower(cholesky, inverse_root);
    add_product(factor, -1, product(gradient, false, inverse_root, true), false, inverse_root, false);
    return true;
  }

  // Returns the squared length of the move.
  double update_columns(const VariableBlock& block, const Dense& gram, const Dense& pull, Dense& factor) const {
    const StandardForm& convex = model_.convex;
    const Index stride = block.transposed ? factor.cols() : 1, n = factor.rows();
    const PiecewiseTable& table = convex.penalties();
    const bool is_uniform =
        !has_tilt_ && table.run_of(block.extent.first) == table.run_of(block.extent.first + factor.size() - 1);
    double moved = 0;
    Vector slope(n), next(n);
    for (Index k = 0; k < factor.cols(); ++k) {
      const Index first = block.extent.first + (block.transposed ? k : k * n);
      const double curvature = gram(k, k);
      slope.noalias() = factor * gram.col(k), slope -= pull.col(k);
      if (is_uniform && curvature > 0) {
        minimise_each(table[first], factor.col(k), slope, curvature, next);
      } else {
        for (Index i = 0, j = first; i < n; ++i, j += stride)
          next[i] = table[j].minimiser(factor(i, k), slope[i] + convex.penalty.tilt(j), curvature);
      }
      if (!finite(next)) continue;
      if (block.shape) {
        const double norm = next.norm(), radius = block.shape->sizes[k];
        if (norm == 0 && block.shape->kind == Set::sphere) continue;
        if (norm > radius || block.shape->kind == Set::sphere) next *= radius / norm;
      }
      moved += (next - factor.col(k)).squaredNorm();
      factor.col(k) = next;
    }
    return moved;
  }

  NonconvexIterate& at_;
  KktResidualChecker& kkt_;
  NonconvexProblem& model_;
  const bool is_projected_ = std::ranges::any_of(model_.blocks, &VariableBlock::has_set);
  std::vector<Work> work_;
  std::vector<char> rest_;  // the variables that are in no block
  QuasiNewton rest_method_;
  Vector previous_;
  double value_ = kInfinity, momentum_ = 0.5, ceiling_ = 1;
  bool has_rest_ = false, has_tilt_ = false, has_exact_set_ = false, closed_form_ = true;
  int rounds_ = 0;
};

}  // namespace

std::unique_ptr<Stage> make_alternation(NonconvexIterate& at, KktResidualChecker& kkt) {
  return std::make_unique<Alternation>(at, kkt);
}

}  // namespace sartor
