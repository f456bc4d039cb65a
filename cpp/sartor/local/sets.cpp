#include "sartor/local/sets.h"

#include "sartor/linalg/spectral.h"

namespace sartor {
namespace {

// Keeps, in each group, the entries that gain most by not being zero.
void keep_largest(const Set& set, const Extent& extent, const Vector& gains, Vector& x) {
  for (Index group = 0; group < set.sizes.size(); ++group) {
    Indices members = set.members(extent, group);
    if (set.sizes[group] >= length(members)) continue;
    const auto cut = members.begin() + static_cast<Index>(set.sizes[group]);
    const auto rank = [&](int j) { return std::pair(-gains[j - extent.first], j); };
    std::ranges::nth_element(members, cut, {}, rank);
    std::for_each(cut, members.end(), [&](int j) { x[j] = 0; });
  }
}

// A group that has vanished has no direction, and goes back to where it was.
void rescale(const Set& set, const Extent& extent, const Vector& before, Vector& x) {
  if (set.kind == Set::orthonormal) {
    Eigen::Map<Dense> matrix(x.data() + extent.first, extent.rows, extent.columns);
    matrix = set.axis == 0 ? nearest_orthonormal(matrix) : Dense(nearest_orthonormal(matrix.transpose()).transpose());
    return;
  }
  for (Index group = 0; group < set.sizes.size(); ++group) {
    const Indices members = set.members(extent, group);
    const double norm = gather(x, members).stableNorm();
    if (set.kind == Set::ball && norm <= set.sizes[group]) continue;
    for (const int j : members) x[j] = norm > 0 ? x[j] * (set.sizes[group] / norm) : before[j - extent.first];
  }
}

// Gram-Schmidt, twice. A column that depends on the others is replaced by the axis that they cover least.
void orthonormalise(Dense& basis) {
  for (Index j = 0; j < basis.cols(); ++j) {
    const auto without_others = [&] {
      basis.col(j).stableNormalize();
      for (Index k = 0; k < 2 * j; ++k) basis.col(j) -= basis.col(k % j).dot(basis.col(j)) * basis.col(k % j);
      return basis.col(j).norm();
    };
    if (!(without_others() > 1e-10)) {
      Index axis = 0;
      basis.leftCols(j).rowwise().squaredNorm().minCoeff(&axis);
      basis.col(j) = Vector::Unit(basis.rows(), axis);
      without_others();
    }
    basis.col(j).normalize();
  }
}

}  // namespace

bool suits_penalty(const Set& set, const Extent& extent, const StandardForm& model) {
  bool suits = true;
  const double curvature = model.penalties()[extent.first].pieces[0].curvature;
  model.penalties().for_runs(extent.first, extent.size(), [&](const Piecewise& g, Index, Index) {
    const auto is_conic = [](double end) { return end == 0 || std::isinf(end); };
    suits &= set.kind == Set::orthonormal ? g.is_smooth() && g.pieces.size() == 1 : is_conic(g.lower);
    for (const Piece& piece : g.pieces) suits &= is_conic(piece.end) && piece.curvature == curvature;
  });
  return suits;
}

// U V' from the singular vectors. Those of the largest values are the most accurate, so the others give way to them.
Dense nearest_orthonormal(const Dense& matrix) {
  const SingularTriples triples = singular_triples(matrix / std::max(largest(flat(matrix)), 1e-300));
  Indices order = sequence(matrix.cols());
  std::ranges::sort(order, {}, [&](int k) { return -triples.values[k]; });
  Dense left = triples.left(Eigen::all, order);
  orthonormalise(left);
  return product(left, false, Dense(triples.right(Eigen::all, order)), true);
}

void proximal_step(const VariableBlock& block, const StandardForm& model, const std::vector<char>& frozen,
                   View gradient, View stiffness, Vector& x) {
  const Extent& extent = block.extent;
  const Vector before = extent.of(x);
  Vector gains(block.count ? extent.size() : 0);
  model.penalties().for_runs(extent.first, extent.size(), [&](const Piecewise& g, Index begin, Index end) {
    for (Index k = begin, j = extent.first + begin; k < end; ++k, ++j) {
      const double slope = gradient[k] + model.penalty.tilt(j);
      if (!frozen[j]) x[j] = g.minimiser(before[k], slope, stiffness[k]);
      if (!block.count) continue;
      gains[k] = g.value(0) - g.value(x[j]) - x[j] * (slope + stiffness[k] * (x[j] / 2 - before[k]));
      if (g.inside(0) != 0) gains[k] = kInfinity;
    }
  });
  if (block.count) keep_largest(*block.count, extent, gains, x);
  if (block.shape) rescale(*block.shape, extent, before, x);
}

void project(const NonconvexProblem& model, Vector& x) {
  const Term& penalty = model.convex.penalty;
  penalty.project(x);
  for (const VariableBlock& block : model.blocks) {
    if (!block.has_set()) continue;
    const Extent& extent = block.extent;
    const Vector before = extent.of(x);
    if (block.count) {
      const Vector forced = extent.of(model.convex.within_bounds());
      keep_largest(*block.count, extent, (forced.array() != 0).select(kInfinity, before.cwiseAbs()), x);
    }
    if (block.shape) rescale(*block.shape, extent, extent.of(x), x);
  }
}

}  // namespace sartor
