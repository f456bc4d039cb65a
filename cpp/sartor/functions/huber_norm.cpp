// Huber's loss at its best scale (Owen 2007): the least, over s > 0, of the sum of w (s + s huber(z / s sqrt(w), M)) /
// 2 in each group. The constants are M, or M, 1 and a weight w for each entry of a group. It is a norm, whose
// subgradients are at most M sqrt(w) each, and have a sum of squares of at most the sum of w.
#include "sartor/functions/library.h"

namespace sartor::functions {
namespace {

using Array = Eigen::ArrayXd;

struct HuberNorm : Function {
  explicit HuberNorm(const FunctionShape& shape)
      : Function(shape.groups, shape.width), cap_squares(Array::Ones(width)) {
    if (shape.constants.size() > 1) {
      if (length(shape.constants) != 2 + width) throw InputError("the weighted Huber loss needs a convex model");
      cap_squares = Array::Map(&shape.constants[2], width);
    }
    mass = cap_squares.sum(), cap_squares *= square(shape.constants[0]), caps = cap_squares.sqrt();
  }

  // The sum of the squares that are within their caps at this variance, and of the other entries' squared caps.
  std::pair<double, double> split(const Array& squares, double variance) const {
    constexpr Index kLanes = 16;  // separate sums, which vectorise
    Eigen::Array<double, kLanes, 1> kept = decltype(kept)::Zero(), cut = kept;
    const auto add = [&](Index first, Index count) {
      for (Index k = 0; k < count; ++k) {
        const double each = squares[first + k], cap = cap_squares[first + k];
        kept[k] += each > cap * variance ? 0 : each, cut[k] += each > cap * variance ? cap : 0;
      }
    };
    for (Index first = 0; first + kLanes <= width; first += kLanes) add(first, kLanes);
    add(width - width % kLanes, width % kLanes);
    return {kept.sum(), cut.sum()};
  }

  // The least scale, from `least` up, at which z / scale cut to the caps has a sum of squares of at most the mass. Any
  // guess at which entries are cut gives a scale that is too large, and so a better guess.
  double scale_of(const Array& z, double least) const {
    const Array squares = z.square();
    for (double variance = squares.sum() / mass;;) {
      if (!(variance > square(least))) return least;
      const auto [kept, cut] = split(squares, variance);
      if (!(mass > cut && kept / (mass - cut) < variance)) return std::sqrt(variance);
      variance = kept / (mass - cut);
    }
  }

  void values(Index, View z, Span out) const override {
    for (Index g = 0; g < groups; ++g) {
      const Array sizes = by_group(z).row(g).cwiseAbs();
      out[g] = (sizes * (sizes / scale_of(sizes, 1e-300)).min(caps)).sum();
    }
  }

  Vector excesses(View y) const {
    return Vector::NullaryExpr(groups, [&](Index g) {
      const Array sizes = by_group(y).row(g).cwiseAbs();
      return std::max(std::sqrt(sizes.square().sum() / mass), (sizes / caps.max(1e-300)).maxCoeff());
    });
  }

  void conjugates(Index, View y, Span out) const override {
    out = (excesses(y).array() <= 1 + kRounding).select(Vector::Zero(groups), kInfinity);
  }

  void envelope(Index, View v, View step, Envelope out) const override {
    for (Index g = 0; g < groups; ++g) {
      const Array own = by_group(v).row(g);
      const double scale = scale_of(own, step[g]), stiffness = 1 / scale;
      const Array slope = (stiffness * own).min(caps).max(-caps), inside = (slope.abs() < caps).cast<double>();
      by_group(out.slope).row(g) = slope, by_group(out.curvature).row(g) = stiffness * inside;
      by_group(out.prox).row(g) = (own - step[g] * slope) * (1 - (scale == step[g]) * inside) + 0.0;
      const double total = (inside * slope.square()).sum();
      if (scale == step[g] || !(total > 0)) continue;
      for (const int k : where(width, [&](Index i) { return inside[i] * slope[i] != 0; }))
        out.coupling.vectors.push(g + k * groups, slope[k]);
      out.coupling.end_vector(-stiffness / total);
    }
  }

  void project(Index, Span) const override {}
  void slopes(Index, Span lower, Span upper) const override {
    by_group(upper).rowwise() = caps.matrix().transpose(), lower = -upper;
  }
  void shrinkages(Index, View y, Span out) const override { out = excesses(y).cwiseMax(1).cwiseInverse(); }

  Array cap_squares, caps;
  double mass;
};

}  // namespace

std::shared_ptr<const Function> huber_norm(const FunctionShape& shape) { return std::make_shared<HuberNorm>(shape); }

}  // namespace sartor::functions
