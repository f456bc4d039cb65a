#include "sartor/engines/active_set_newton.h"

#include "sartor/linalg/runtime.h"
#include "sartor/operators/kkt.h"
#include "sartor/termination/residual_evaluator.h"
#include "sartor/termination/tolerances.h"

namespace sartor {
namespace {

// The weight of an equality in the factorisation, relative to the row's curvature scale. Each refinement step gains
// this factor, and the condition number loses it.
constexpr double kEqualityWeight = 1e6;
// Added to variables without curvature, relative to the diagonal. The second suits conjugate gradients.
constexpr double kRegularization = 1e-11;
constexpr double kKrylovRegularization = 1e-14;
constexpr int kMaxRefinementSteps = 8;
constexpr int kMaxKrylovIterations = 50;
constexpr double kKrylovTolerance = 1e-12;  // on the squared preconditioned residual
constexpr double kPassesPerStep = 16;       // including the termination check

// The model of one argument near the point: slope + curvature * (z - at), or the equality z = at.
struct Linearization {
  Vector at, slope, curvature;
  std::vector<char> is_fixed;
  Vector side;  // for a fixed argument, the direction in which a rounding error costs less

  explicit Linearization(Index size)
      : at(size), slope(size), curvature(size), is_fixed(size, false), side(Vector::Zero(size)) {}

  bool has_same_pieces(const Linearization& other) const {
    return is_fixed == other.is_fixed && at == other.at && slope == other.slope && curvature == other.curvature;
  }

  // The prox of z + multiplier / penalty identifies the piece.
  void set_from_piecewise(const Term& term, Index k, const Piecewise& f, double z, double multiplier, double penalty) {
    const Index i = term.offset + k;
    const double weight = term.weight(k);
    const double unweighted = (multiplier - term.tilt(k)) / weight;
    const double prox = f.minimiser(z, -unweighted, penalty / weight);
    const Interval subgradients = f.subgradients(prox);
    const double jump = subgradients.upper - subgradients.lower;
    const Piece& piece = f.piece_at(prox);
    is_fixed[i] =
        jump == kInfinity || jump > kRounding * std::min(std::abs(subgradients.lower), std::abs(subgradients.upper));
    at[i] = is_fixed[i] ? prox : piece.at;
    slope[i] = is_fixed[i] ? 0 : weight * piece.slope + term.tilt(k);
    curvature[i] = is_fixed[i] ? 0 : weight * piece.curvature;
    if (is_fixed[i] && f.lower < f.upper())
      side[i] = std::abs(subgradients.lower) < std::abs(subgradients.upper) ? -1 : 1;
  }
};

class ActiveSetNewton : public Engine {
 public:
  ActiveSetNewton(const Task& task, bool uses_krylov)
      : model_(task.model),
        scaling_(task.units),
        uses_krylov_(uses_krylov),
        row_count_(model_.rows()),
        column_count_(model_.columns()),
        a_(model_.a),
        point_{task.x, task.y, {}, {}, {}},
        linearization_(row_count_ + column_count_) {
    point_.complete(model_);
    linearize();
  }

  double estimate_step_cost(const StandardForm&) const override { return cost_; }

  bool step(const Goal&, Iterate& result) override {
    ++inner_steps;
    if (!std::isfinite(cost_)) return false;
    factorize();
    refine();
    point_.x = model_.within_bounds(point_.x);
    clip_multipliers();
    point_.complete(model_);
    if (!finite(point_.x) || !finite(point_.y)) return false;
    result = point_;
    const Linearization previous = linearization_;
    linearize();
    return !linearization_.has_same_pieces(previous);
  }

 private:
  void linearize() {
    const bool is_smooth = std::ranges::all_of(model_.terms, [](const Term& term) { return term.function().smooth(); });
    for (const Term& term : model_.terms) {
      if (const PiecewiseTable* table = table_of(term)) {
        table->for_runs(0, term.size(), [&](const Piecewise& f, Index begin, Index end) {
          const bool is_differentiable = f.is_smooth();
          for (Index k = begin, i = term.offset + begin; k < end; ++k, ++i) {
            const double slope = term.weight(k) * f.piece_at(point_.z[i]).slope_at(point_.z[i]) + term.tilt(k);
            linearization_.set_from_piecewise(term, k, f, point_.z[i], is_differentiable ? slope : point_.y[i],
                                              is_differentiable ? 1 : scaling_->stiffness[i]);
          }
        });
        continue;
      }
      Coupling coupling;
      term.envelope(part(point_.z, term), Vector::Zero(term.size()),
                    {part(linearization_.at, term), part(linearization_.slope, term),
                     part(linearization_.curvature, term), coupling});
    }
    weights_ = linearization_.curvature.head(row_count_);
    if (q_diagonal_.size() == 0) q_diagonal_ = model_.q.diagonal();
    const Vector penalties = is_smooth ? Vector(a_.transposed_times(weights_, Entries::squared) + q_diagonal_)
                                       : Vector(scaling_->stiffness.tail(column_count_));
    model_.penalties().for_runs(0, column_count_, [&](const Piecewise& g, Index begin, Index end) {
      for (Index j = begin; j < end; ++j) {
        linearization_.set_from_piecewise(model_.penalty, j, g, point_.x[j], -point_.aty[j] - point_.qx[j],
                                          penalties[j] > 0 ? penalties[j] : 1);
      }
    });
    for (Index i = 0; i < row_count_; ++i) {
      if (linearization_.is_fixed[i]) weights_[i] = kEqualityWeight * scaling_->stiffness[i];
    }
    free_ = where(column_count_, [&](Index j) { return !linearization_.is_fixed[row_count_ + j]; });
    cost_ = estimate_min_polishing_cost(model_);
    if (!free_.empty()) cost_ += solver_.plan(a_, model_.q, free_, weights_, row_count_);
  }

  void factorize() {
    if (free_.empty()) return;
    const auto curvatures = linearization_.curvature.tail(column_count_);
    const Vector diagonal = a_.transposed_times(weights_, Entries::squared) + q_diagonal_;
    const Vector regularization =
        (diagonal.array() > 0).select((uses_krylov_ ? kKrylovRegularization : kRegularization) * diagonal, 1);
    solver_.factor((curvatures.array() > 0).select(curvatures, regularization));
  }

  Vector restrict_to_free(const Vector& values) const {
    Vector restricted = Vector::Zero(column_count_);
    scatter(gather(values, free_), free_, restricted);
    return restricted;
  }

  // Preconditioned conjugate gradients recover the directions whose curvature is below the regularisation, because
  // products with A do not square its condition number as the factorisation does.
  void improve_by_conjugate_gradients(const Vector& column_residual, const Vector& row_residual, Vector& dx,
                                      Vector& dy) const {
    const auto multiply_by_diagonal_blocks = [&](const Vector& v) {
      return Vector(model_.q_times(v) + linearization_.curvature.tail(column_count_).cwiseProduct(v));
    };
    const auto precondition = [&](Vector v) {
      Vector no_rows;
      solver_.solve(v, no_rows);
      return v;
    };
    dy = weights_.cwiseProduct(a_.times(dx) - row_residual);
    Vector residual = restrict_to_free(column_residual - multiply_by_diagonal_blocks(dx) - a_.transposed_times(dy));
    Vector direction = precondition(residual);
    double norm = residual.dot(direction);
    const double target = kKrylovTolerance * norm;
    for (int iteration = 0; iteration < kMaxKrylovIterations && norm > target; ++iteration) {
      checkpoint();
      const Vector image = a_.times(direction);
      const Vector weighted = weights_.cwiseProduct(image);
      const Vector diagonal_part = multiply_by_diagonal_blocks(direction);
      const double curvature = image.dot(weighted) + direction.dot(diagonal_part);
      // Along a null vector, the image is rounding noise.
      const Vector noise = kRounding * a_.times(direction.cwiseAbs(), Entries::absolute);
      if (!(curvature > weights_.dot(noise.cwiseAbs2()) + kEpsilon * q_diagonal_.dot(direction.cwiseAbs2()))) return;
      const double step_length = norm / curvature;
      dx += step_length * direction;
      dy += step_length * weighted;
      residual -= step_length * restrict_to_free(diagonal_part + a_.transposed_times(weighted));
      const Vector preconditioned = precondition(residual);
      const double previous_norm = std::exchange(norm, residual.dot(preconditioned));
      direction = preconditioned + norm / previous_norm * direction;
    }
  }

  void refine() {
    const Linearization& model = linearization_;
    for (Index j = 0; j < column_count_; ++j) {
      if (model.is_fixed[row_count_ + j]) point_.x[j] = model.at[row_count_ + j];
    }
    // An active row is put just beside its breakpoint, so that rounding cannot land it on a steep or infeasible side.
    Vector targets = model.at.head(row_count_);
    if (model.side.head(row_count_).any())
      targets += 2 * kEpsilon * model.side.head(row_count_).cwiseProduct(compute_row_magnitudes(model_, point_.x));
    Vector z = model_.arguments(point_.x);
    for (Index i = 0; i < row_count_; ++i) {
      if (!model.is_fixed[i]) point_.y[i] = model.slope[i] + model.curvature[i] * (z[i] - targets[i]);
    }
    double last_norm = kInfinity;
    for (int step = 0; step < kMaxRefinementSteps && !free_.empty(); ++step) {
      checkpoint();
      const Vector penalty_slopes =
          model.slope.tail(column_count_) +
          model.curvature.tail(column_count_).cwiseProduct(point_.x - model.at.tail(column_count_));
      const Vector column_residual =
          restrict_to_free(-a_.transposed_times(point_.y) - model_.q_times(point_.x) - penalty_slopes);
      Vector row_residual = targets - z;
      for (Index i = 0; i < row_count_; ++i) {
        if (model.curvature[i] > 0) row_residual[i] += (point_.y[i] - model.slope[i]) / model.curvature[i];
        if (weights_[i] == 0) row_residual[i] = 0;
      }
      Vector dx = column_residual;
      Vector dy = row_residual;
      solver_.solve(dx, dy);
      if (uses_krylov_) improve_by_conjugate_gradients(column_residual, row_residual, dx, dy);
      const double norm = std::abs(dx.dot(column_residual)) + std::abs(dy.dot(row_residual));
      if (!std::isfinite(norm)) return;
      point_.x += dx;
      point_.y += dy;
      const double magnitude =
          point_.y.cwiseAbs().dot(z.cwiseAbs()) + point_.x.cwiseAbs().dot(penalty_slopes.cwiseAbs());
      if (step > 0 && (norm <= square(kRounding) * magnitude || norm > 0.5 * last_norm)) return;
      last_norm = norm;
      z = model_.arguments(point_.x);
    }
  }

  void clip_multipliers() {
    for (const Term& term : model_.terms) {
      Vector lower(term.size());
      Vector upper(term.size());
      term.slopes(lower, upper);
      part(point_.y, term) = part(point_.y, term).cwiseMax(lower).cwiseMin(upper);
    }
  }

  const StandardForm& model_;
  LazyScaling& scaling_;
  const bool uses_krylov_;
  const Index row_count_, column_count_;
  const Operator& a_;
  Iterate point_;
  Linearization linearization_;
  Vector weights_, q_diagonal_;
  Indices free_;
  KktSolver solver_;
  double cost_ = 0;
};

}  // namespace

bool supports_polishing(const StandardForm& model) {
  return !model.oracle && std::ranges::all_of(model.terms, [](const Term& term) {
    return table_of(term) || (term.function().elementwise() && term.function().smooth());
  });
}

double estimate_min_polishing_cost(const StandardForm& model) {
  return kPassesPerStep * (model.a.cost() + model.q.cost());
}

std::unique_ptr<Engine> make_active_set_newton(const Task& task, bool uses_krylov) {
  return std::make_unique<ActiveSetNewton>(task, uses_krylov);
}

}  // namespace sartor
