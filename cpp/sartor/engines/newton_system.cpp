#include "sartor/engines/newton_system.h"

#include "sartor/engines/rounds.h"
#include "sartor/linalg/runtime.h"
#include "sartor/operators/bulk.h"
#include "sartor/operators/submatrix.h"

namespace sartor {
namespace {

constexpr double kMostIterations = 3000;
constexpr int kRoughSolves = 8, kFewIterations = 12;

// Rows whose outer products add up to a positive semidefinite block.
Matrix square_root(const Coupling::Map& map) {
  Dense block = allocate(map.size, map.size);
  for (Index j = 0; j < map.size; ++j) {
    checkpoint();
    block.col(j) = map.apply(Vector::Unit(map.size, j));
  }
  block.diagonal().array() += 1e-14 * block.diagonal().maxCoeff() + 1e-300;
  factor_signed(block);
  block.triangularView<Eigen::StrictlyUpper>().setZero();
  return Matrix(std::move(block)).transposed();
}

}  // namespace

Vector NewtonSystem::times(View x, Vector& z) const {
  Vector bent;
  if (normal_) {
    bent = normal_->times(x, z);
  } else {
    z = a_->times(x);
    bent = smoothing_->curvature.head(z.size()).cwiseProduct(z);
    smoothing_->coupling.add_product(z, bent);
    bent = a_->transposed_times(bent);
  }
  return (bent + model_.q_times(x) + diagonal_.cwiseProduct(x)).cwiseProduct(moving_);
}

double NewtonSystem::product_cost() const {
  double cost = model_.q.cost() + a_->columns;
  if (smoothing_->coupling.empty()) return cost + NormalProduct::cost(*a_, smoothing_->curvature.head(a_->rows));
  cost += 2 * a_->cost() + 2.0 * smoothing_->coupling.vectors.entries();
  for (const Coupling::Map& map : smoothing_->coupling.maps) cost += 1000 + 0.5 * std::pow(map.size, 1.5);
  return cost;
}

void NewtonSystem::add_coupling_rows() {
  const Coupling& coupling = smoothing_->coupling;
  Sparse rows = coupling.vectors;
  std::vector<double> weights = coupling.weights;
  rows.columns = a_->rows;
  extended_ = *a_;
  extended_.rows += rows.rows();
  for (const Block& block : a_->blocks) {
    for (Block& below : product(rows, block)) {
      below.rows.shift(a_->rows);
      extended_.blocks.push_back(std::move(below));
    }
  }
  for (const Coupling::Map& map : coupling.maps) {
    const Indices own = sequence(map.size, map.first);
    Vector marks = Vector::Zero(a_->rows);
    marks.segment(map.first, map.size).fill(1);
    const Vector reached = a_->transposed_times(marks, Entries::absolute).cwiseProduct(moving_);
    Indices columns = where(a_->columns, [&](Index j) { return reached[j] > 0; });
    if (columns.empty()) continue;
    const Matrix mixed = product(square_root(map), Submatrix(*a_, own, columns).pack());
    extended_.blocks.push_back({mixed, {extended_.rows, map.size}, Placement(std::move(columns))});
    extended_.rows += map.size, weights.insert(weights.end(), map.size, map.factor);
  }
  extended_weights_.resize(extended_.rows);
  extended_weights_ << smoothing_->curvature.head(a_->rows), Eigen::Map<const Vector>(weights.data(), length(weights));
}

// Whether the matrix is the same at every point, but for the damping.
bool NewtonSystem::is_constant() const {
  return !smoothing_->is_needed() && has_quadratic_losses(model_) &&
         std::ranges::all_of(model_.penalties().kinds, [](const Piecewise& g) { return g.pieces.size() == 1; });
}

// In the first steps nearly every row is at a corner, and the step need only be rough.
bool NewtonSystem::is_early() const {
  return solves_ <= kRoughSolves && smoothing_->is_needed() && smoothing_->strength() < 5;
}

Precision NewtonSystem::precision() const {
  const bool pays =
      length(columns_) >= (has_quadratic_losses(model_) ? kLeastRoughColumns : 48) && a_->entries() > 100'000;
  return pays && (is_early() || !smoothing_->is_needed()) ? Precision::rough : Precision::full;
}

// Early on, a sample of tall dense data makes as good a Hessian.
Vector NewtonSystem::row_weights() {
  Vector weights = smoothing_->curvature.head(a_->rows);
  if (!is_early() || !smoothing_->coupling.empty() || a_->entries() < 0.5 * a_->rows * length(columns_)) return weights;
  const Index spare = (weights.array() != 0).count() / (6 * length(columns_) + 200), stride = spare >= 4   ? 4
                                                                                              : spare >= 2 ? 2
                                                                                                           : 1;
  sampled_ = stride > 1;
  for (Index i = 0; i < weights.size() && sampled_; ++i)
    weights[i] *= (i * 2654435761u >> 16) % stride == 0 ? stride : 0;
  return weights;
}

// Plans without the coupling and adds a guess for it, since forming its rows is much of their cost.
double NewtonSystem::direct_cost() {
  if (shared_) return shared_->plan();
  double cost = solver_.plan(*a_, model_.q, columns_, row_weights(), a_->rows);
  // Wide data is packed once for one large product, mostly in single precision.
  if (solver_.is_row_form() && !smoothing_->is_needed() && !bulk_of(*a_).matrix.is_sparse()) cost *= 0.55;
  if (solver_.is_normal_form() && !smoothing_->is_needed() && precision() == Precision::rough) cost *= 0.65;
  cost += solver_.solve_cost();
  const Coupling& coupling = smoothing_->coupling;
  if (coupling.empty()) return cost;
  const double per_row = a_->entries() / a_->rows, columns = length(columns_), count = length(coupling.weights);
  const double entries = std::min(count * columns, coupling.vectors.entries() * per_row);
  cost += 5000 + 2 * coupling.vectors.entries() * per_row + gram_cost(count, columns, entries);
  for (const Coupling::Map& map : coupling.maps) {
    const double reach = std::min(columns, map.size * per_row);
    cost += map.size * (1000 + 0.5 * std::pow(map.size, 1.5) + map.size * (10 + 0.2 * per_row)) +
            kProductCost * map.size * reach * std::min<double>(reach, 2.0 * map.size);
  }
  return cost;
}

// The diagonal, or the blocks of the copies. Those are made anew once the steps have cost as much as making them.
NewtonSystem::Preconditioner NewtonSystem::cheap_preconditioner() {
  const Preconditioner by_copies = [this](const Vector& residual) { return copy_factors_->solve(residual); };
  const bool is_due =
      !smoothing_->is_needed() && spent_since_copies_ > (copy_factors_ ? 1 : 0.3) * CopyFactors::cost(*a_);
  if (copy_factors_ && !is_due) return by_copies;
  const Coupling& coupling = smoothing_->coupling;
  Vector weights = smoothing_->curvature.head(a_->rows);
  for (Index k = 0; k < length(coupling.weights); ++k) {
    for (Index l = coupling.vectors.start[k]; l < coupling.vectors.start[k + 1]; ++l) {
      weights[coupling.vectors.index[l]] += coupling.weights[k] * square(coupling.vectors.value[l]);
    }
  }
  for (const Coupling::Map& map : coupling.maps)
    weights.segment(map.first, map.size).array() += map.factor * map.mean_diagonal;
  if (q_diagonal_.size() == 0) q_diagonal_ = model_.q.diagonal();
  if (is_due) {
    Vector resistance = smoothing_->curvature.head(a_->rows);
    coupling.add_product(Vector::Ones(a_->rows), resistance);
    const bool ignores_shifts = largest(resistance) < 1e-9 * largest(weights);
    copy_factors_.emplace(*a_, weights, q_diagonal_ + diagonal_, moving_, ignores_shifts), spent_since_copies_ = 0;
    return by_copies;
  }
  // With few rows, most eigenvalues are those of the penalty, and the rows' full share would spread that cluster out.
  const double share = !smoothing_->is_needed() && (weights.array() > 0).count() < length(columns_) ? 0.01 : 1;
  // A sample misses the rare entries of a column, which matters unless the penalty has some curvature of its own.
  const bool may_sample =
      !smoothing_->is_needed() && (smoothing_->curvature.tail(a_->columns).array() == 0).count() <= 1;
  const Vector squares = may_sample ? rough_diagonal(*a_, weights.cwiseMax(0))
                                    : a_->transposed_times(weights.cwiseMax(0), Entries::squared);
  const Vector inverse = moving_.cwiseQuotient(share * squares + q_diagonal_ + diagonal_);
  return [inverse](const Vector& residual) { return Vector(inverse.cwiseProduct(residual)); };
}

NewtonSystem::Preconditioner NewtonSystem::factor_preconditioner() const {
  return [this](Vector residual) {
    if (shared_) return shared_->solve(residual);
    Vector none;
    solver_.solve(residual, none);
    return residual;
  };
}

Index NewtonSystem::conjugate_gradients(const Preconditioner& precondition, View rhs, double forcing, double budget,
                                        Vector& x) {
  normal_.reset();
  if (smoothing_->coupling.empty()) normal_.emplace(*a_, smoothing_->curvature.head(a_->rows));
  x.setZero(rhs.size()), step_image_.resize(0);
  Vector residual = rhs, direction = precondition(residual);
  double size = residual.dot(direction);
  const double first = std::abs(size), goal = square(forcing) * first;
  // On a quadratic, a solve that starts where the last one ended goes on with its directions.
  if (const Pause last = std::exchange(pause_, {}); last.size > 0 && std::abs(last.next_size - size) < 1e-3 * size &&
                                                    (last.residual - rhs).norm() < 1e-3 * rhs.norm())
    direction += size / last.size * last.direction;
  const bool is_quadratic = is_constant();  // so one factor would end the solve
  std::vector<double> least{first};
  for (Index iteration = 1; iteration <= budget; ++iteration) {
    checkpoint();
    Vector z;
    const Vector image = times(direction, z);
    const double bend = direction.dot(image);
    if (!(bend > 0)) return size == 0 ? iteration : -1;
    x += size / bend * direction, residual -= size / bend * image;
    if (iteration == 1) {
      step_image_ = size / bend * z;
    } else if (step_image_.size() > 0) {
      iteration <= kFewIterations ? void(step_image_ += size / bend * z) : step_image_.resize(0);
    }
    const Vector better = precondition(residual);
    const double previous = std::exchange(size, residual.dot(better));
    if (std::abs(size) <= goal) {
      if (is_quadratic) pause_ = {std::move(residual), std::move(direction), previous, size};
      return iteration;
    }
    // Where a factor can take over, a pace that would miss the goal by far is not worth keeping up.
    least.push_back(std::min(least.back(), std::abs(size)));
    const auto lags_since = [&](Index mark, double margin) {
      return margin * std::log(least[mark] / least.back()) * budget < std::log(least[mark] / goal) * (iteration - mark);
    };
    if ((lags_since(0, is_quadratic ? 1.2 : 2) || lags_since(iteration / 2, is_quadratic ? 1.5 : 3)) &&
        iteration >= 4 + budget / 6 && budget < kMostIterations)
      return -1;
    direction = better + size / previous * direction;
  }
  return -1;
}

Vector NewtonSystem::solve(const Operator& a, const Indices& columns, const Smoothing& smoothing, View damping,
                           View gradient, double forcing) {
  a_ = &a, smoothing_ = &smoothing, ++solves_, sampled_ = false, step_image_.resize(0);
  if (columns != columns_ || moving_.size() == 0) {
    columns_ = columns, moving_.setZero(a.columns);
    for (const int j : columns) moving_[j] = 1;
  }
  diagonal_ = smoothing.curvature.tail(a.columns) + damping;
  const Vector rhs = -gradient.cwiseProduct(moving_);
  Vector step;
  if (solves_ == 1 && is_constant() && model_.q.empty())
    shared_ = SharedFactor::of(a, smoothing.curvature.head(a.rows), smoothing.curvature.tail(a.columns));

  // An old factor serves only where curvature changes gradually, which rules out corners.
  const bool has_old = old_columns_ == columns && old_factor_.size() > 0;
  const double iteration_cost = product_cost() + (has_old ? 0.2 * old_factor_.size() : 0);
  double& needed = has_old ? needed_by_old_factor_ : needed_by_diagonal_;
  const bool planned = last_direct_cost_ < 4 * needed * iteration_cost;
  if (planned) last_direct_cost_ = direct_cost();
  // Among corners, one Gram matrix makes the next ones cheap, so it deserves to be tried sooner.
  const double discount = smoothing.is_needed() && smoothing.coupling.empty() ? 0.35 : 1;
  if (const double budget = std::min(discount * last_direct_cost_ / iteration_cost, kMostIterations); budget > needed) {
    const Preconditioner old = [&](const Vector& residual) {
      Vector own = gather(residual, columns), result = Vector::Zero(residual.size());
      solve_signed(old_factor_, 0, own);
      scatter(own, columns, result);
      return result;
    };
    const Index used = conjugate_gradients(has_old ? old : cheap_preconditioner(), rhs, forcing, budget, step);
    spent_since_copies_ += (used > 0 ? used : budget) * iteration_cost;
    const bool affordable = last_direct_cost_ < 10 * kMostIterations * iteration_cost;
    needed = used > 0 ? used : affordable ? 1.5 * budget : budget / 2;
    if (used > 0 || !affordable) return step;
    step_image_.resize(0);
  }

  if (!smoothing.coupling.empty()) {
    add_coupling_rows();
    solver_.plan(extended_, model_.q, columns_, extended_weights_, a.rows);
  } else if (!planned) {
    last_direct_cost_ = direct_cost();
  }
  if (shared_) {
    shared_->factor(diagonal_, precision());
    if (solves_ == 1) return shared_->solve(rhs);
    conjugate_gradients(factor_preconditioner(), rhs, forcing, 10, step);
    return step;
  }
  if (solver_.is_row_form() && !smoothing.is_needed()) {
    // Each refinement takes two passes over the data, which a rough Gram matrix must make up for.
    for (const bool rough : {true, false}) {
      if (rough && (rough_rows_failed_ || last_direct_cost_ < 14 * a.cost())) continue;
      solver_.factor(diagonal_, Precision::full, rough ? Precision::rough : Precision::full);
      if (std::optional<Vector> close = solver_.solve_closely(rhs, 1e-3 * forcing, rough && is_constant()))
        return std::move(*close);
      rough_rows_failed_ = true;
    }
  } else {
    solver_.factor(diagonal_, precision());
  }
  if (solver_.is_normal_form()) {
    if (!smoothing.is_needed()) old_factor_ = solver_.dense_factor(), old_columns_ = columns, needed_by_old_factor_ = 4;
    return factor_preconditioner()(rhs);
  }
  if (smoothing.strength() < 1e3 && smoothing.is_needed()) {
    step = factor_preconditioner()(rhs);
    if (step.dot(rhs) > 0) return step;
  }
  conjugate_gradients(factor_preconditioner(), rhs, 1e-3 * forcing, 10, step);
  return step;
}

}  // namespace sartor
