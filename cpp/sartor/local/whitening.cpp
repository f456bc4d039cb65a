#include "sartor/local/whitening.h"

#include "sartor/operators/gram.h"

namespace sartor {

Whitening::Whitening(const NonconvexProblem& model, double cost) {
  if (model.has_counts()) return;
  for (const auto& [extent, data] : model.data_products) {
    const Index n = data.rows(), d = data.columns();
    const double setup = gram_cost(n, d, data.entries()) + kProductCost * std::pow(d, 3);
    bool suits = d > 1 && d == extent.rows && !data.is_lazy() && setup < 15 * cost && 2.0 * d * d < data.entries();
    model.convex.penalties().for_runs(extent.first, extent.size(),
                                      [&](const Piecewise& g, Index, Index) { suits &= g.is_smooth(); });
    for (const Factor& other : factors_) suits &= other.extent.first != extent.first;
    if (!suits) continue;
    Dense lower = Dense::Zero(d, d), inverse = Dense::Identity(d, d);
    add_gram({n, d, {{data.with_rows(), {0, n}, {0, d}}}}, sequence(n), Vector::Ones(n), sequence(d), lower);
    const double mean = lower.diagonal().mean();
    if (!(mean > 0 && mean < kInfinity)) continue;
    lower /= mean;
    // A heavier diagonal keeps the directions that X hardly sees, where a ridge decides, from being stretched too far.
    lower.diagonal() = (lower.diagonal().array() > 0).select(1.3 * lower.diagonal(), 1);
    factor_signed(lower), solve_lower(lower, inverse);
    lower.triangularView<Eigen::StrictlyUpper>().setZero();
    factors_.push_back({extent, std::move(lower), std::move(inverse)});
  }
}

Vector Whitening::changed(Vector values, Dense Factor::* matrix, bool transpose) const {
  for (const Factor& factor : factors_) {
    Eigen::Map<Dense> part(values.data() + factor.extent.first, factor.extent.rows, factor.extent.columns);
    part = product(factor.*matrix, transpose, part, false);
  }
  return values;
}

}  // namespace sartor
