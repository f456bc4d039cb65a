// log(sum(exp(z))) over each group.
#include "sartor/functions/library.h"
#include "sartor/linalg/negative_exp.h"
#include "sartor/linalg/root.h"

namespace sartor::functions {
namespace {

struct LogSumExp : Function {
  using Function::Function;

  bool smooth() const override { return true; }

  void values(Index, View z, Span out) const override {
    Dense shares(groups, width);
    out = softmax(z, shares);
  }

  void conjugates(Index, View y, Span out) const override {
    Eigen::ArrayXd entropies = Eigen::ArrayXd::Zero(groups), totals = entropies, least = entropies;
    for (Index k = 0; k < width; ++k) {
      const auto shares = y.segment(k * groups, groups).array();
      entropies += shares * shares.max(1e-300).log(), totals += shares, least = least.min(shares);
    }
    out = (least >= 0 && (totals - 1).abs() <= kRounding).select(entropies, kInfinity);
  }

  void envelope(Index, View v, View step, Envelope out) const override {
    auto shares = by_group(out.slope);
    const Vector levels = softmax(v, shares);
    for (Index g = 0; g < groups; ++g) {
      if (step[g] > 0) balance(by_group(v).row(g), step[g], levels[g], shares.row(g));
    }
    out.prox = v - step.cwiseProduct(out.slope);
    out.curvature = out.slope.array() / (1 + step.array() * out.slope.array());
    add_coupling(out.curvature, out.coupling);
  }

  void project(Index, Span) const override {}
  void slopes(Index, Span lower, Span upper) const override { lower.fill(0), upper.fill(1); }
  void recessions(Index, View d, View, Span out) const override { out = by_group(d).rowwise().maxCoeff(); }
  void distances(Index, View, Span out) const override { out.fill(1); }
  void energies(Index, View distance, Span out) const override { out = distance / width; }

  // A column at a time, since reductions along rows do not vectorise.
  Vector softmax(View z, Eigen::Ref<Dense> shares) const {
    Vector top = z.head(groups), totals = Vector::Zero(groups);
    for (Index k = 1; k < width; ++k) top = top.cwiseMax(by_group(z).col(k));
    for (Index k = 0; k < width; ++k) {
      shares.col(k) = (top - by_group(z).col(k)).cwiseMin(200);
      negative_exp(shares.col(k));
      totals += shares.col(k);
    }
    const Vector inverses = totals.cwiseInverse();
    for (Index k = 0; k < width; ++k) shares.col(k).array() *= inverses.array();
    return top.array() + totals.array().log();
  }

  // A row for each group. They are written in place, which is several times faster than pushing their entries.
  void add_coupling(View curvature, Coupling& coupling) const {
    Sparse& vectors = coupling.vectors;
    const Index first = vectors.entries();
    vectors.index.resize(first + size()), vectors.value.resize(first + size());
    vectors.start.reserve(vectors.start.size() + groups), coupling.weights.reserve(coupling.weights.size() + groups);
    for (Index g = 0, at = first; g < groups; ++g) {
      double total = 0;
      for (Index i = g, end = at + width; at < end; i += groups, ++at)
        vectors.index[at] = static_cast<int>(i), total += vectors.value[at] = curvature[i];
      vectors.start.push_back(at), coupling.weights.push_back(-1 / total);
    }
  }

  // At the prox, share = exp(v - step * share - level) for the one level at which the shares add up to 1.
  template <class Row, class Shares>
  static void balance(const Row& v, double step, double highest, Shares shares) {
    for (Root level(highest - step, highest, highest - step / v.size()); !level.found();) {
      for (Index k = 0; k < v.size(); ++k) shares[k] = omega(v[k] - level.point() + std::log(step)) / step;
      level.update(1 - shares.sum(), (shares.array() / (1 + step * shares.array())).sum(), 1e-14);
    }
    shares /= shares.sum();
  }
};

}  // namespace

std::shared_ptr<const Function> log_sum_exp(const FunctionShape& shape) {
  return std::make_shared<LogSumExp>(shape.groups, shape.width);
}

}  // namespace sartor::functions
