#include "sartor/termination/newton_model.h"

#include "sartor/termination/tolerances.h"

namespace sartor {
namespace {

// The Hessian is formed, by one product for each free variable, if that takes at most this many nanoseconds.
constexpr double kDenseBudget = 1e6;
// Conjugate gradients take as many iterations as that budget allows, within these limits.
constexpr double kMinIterationCount = 10;
constexpr double kMaxIterationCount = 200;
constexpr double kResidualReduction = 1e-8;  // of the squared preconditioned residual
constexpr int kDiagonalProbeCount = 2;
// The shift that makes the equilibrated Hessian definite starts here, and grows by this factor.
constexpr double kMinShift = 1e-13;
constexpr double kShiftGrowth = 10;

Vector solve_densely(NonconvexIterate& iterate, const Indices& free) {
  const Index size = iterate.x.size();
  Dense hessian(length(free), length(free));
  for (Index k = 0; k < length(free); ++k)
    hessian.col(k) = gather(iterate.hessian_times(Vector::Unit(size, free[k])), free);
  // A variable without curvature moves by at most its own magnitude.
  const Vector gradient = gather(iterate.face.slope, free);
  const Vector least_curvature = gradient.cwiseAbs().cwiseQuotient(gather(iterate.reach(), free));
  const Vector diagonal = hessian.diagonal().cwiseAbs().cwiseMax(least_curvature);
  const Vector scales = (diagonal.array() > 0).select(diagonal.array().rsqrt(), 0);
  hessian = scales.asDiagonal() * hessian * scales.asDiagonal();
  Vector step = Vector::Zero(size);
  for (double shift = kMinShift; finite(flat(hessian)) && shift < 1 / kMinShift; shift *= kShiftGrowth) {
    Dense factor = hessian;
    factor.diagonal().array() += shift;
    if (factor_signed(factor) > 0) continue;
    Vector scaled = -scales.cwiseProduct(gradient);
    solve_signed(factor, 0, scaled);
    scatter(scales.cwiseProduct(scaled), free, step);
    break;
  }
  return step;
}

// The root mean square of H s / s for random s in the variables' magnitudes, averaged over each user variable.
Vector estimate_inverse_diagonal(NonconvexIterate& iterate) {
  const Vector scales = iterate.face.only_free(iterate.reach());
  Vector squares = Vector::Zero(scales.size());
  for (int probe = 0; probe < kDiagonalProbeCount; ++probe)
    squares += iterate.hessian_times(scales.cwiseProduct(iterate.random.signs(scales.size()))).cwiseAbs2();
  Vector inverse = Vector::Zero(scales.size());
  for (const Extent& extent : iterate.model.variables) {
    const double magnitude =
        extent.of(squares).sum() / kDiagonalProbeCount + extent.of(iterate.face.slope).squaredNorm();
    if (magnitude > 0) extent.of(inverse).fill(extent.of(scales).norm() / std::sqrt(magnitude));
  }
  return iterate.face.only_free(inverse);
}

// Truncated conjugate gradients (Steihaug 1983), which stop at negative curvature.
Vector solve_iteratively(NonconvexIterate& iterate) {
  const Vector inverse_diagonal = estimate_inverse_diagonal(iterate);
  Vector step = Vector::Zero(iterate.x.size());
  Vector residual = -iterate.face.slope;
  Vector direction = inverse_diagonal.cwiseProduct(residual);
  double norm = residual.dot(direction);
  const double target = kResidualReduction * norm;
  const double iteration_count =
      std::clamp(kDenseBudget / iterate.lagrangian.cost(), kMinIterationCount, kMaxIterationCount);
  for (int iteration = 0; iteration < iteration_count && norm > target; ++iteration) {
    const Vector product = iterate.hessian_times(direction);
    const double curvature = direction.dot(product);
    if (!(curvature > 0)) return iteration == 0 ? direction : step;
    step += norm / curvature * direction;
    residual -= norm / curvature * product;
    const Vector preconditioned = inverse_diagonal.cwiseProduct(residual);
    const double previous_norm = std::exchange(norm, residual.dot(preconditioned));
    direction = preconditioned + norm / previous_norm * direction;
  }
  return step;
}

}  // namespace

Vector compute_newton_step(NonconvexIterate& iterate) {
  if (largest(iterate.face.slope) == 0) return Vector::Zero(iterate.x.size());
  const Indices free = where(iterate.x.size(), [&](Index j) { return iterate.face.is_free(j); });
  const double count = length(free);
  const bool is_dense =
      count <= kMinIterationCount || count * (iterate.lagrangian.cost() + kProductCost * square(count)) <= kDenseBudget;
  return is_dense ? solve_densely(iterate, free) : solve_iteratively(iterate);
}

}  // namespace sartor
