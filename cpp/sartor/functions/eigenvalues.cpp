// Functions of a symmetric matrix's eigenvalues. The argument is its lower triangle by columns, with the entries off
// the diagonal times sqrt(2), so that lengths are kept.
#include <numbers>

#include "sartor/functions/library.h"
#include "sartor/functions/piecewise_function.h"
#include "sartor/functions/spectrum.h"
#include "sartor/linalg/spectral.h"

namespace sartor::functions {
namespace {

Index order_of(Index triangle) { return static_cast<Index>(std::sqrt(2.0 * triangle)); }

Dense unfold(View triangle) {
  const Index order = order_of(triangle.size());
  Dense matrix(order, order);
  for (Index j = 0, k = 0; j < order; ++j) {
    matrix(j, j) = triangle[k++];
    for (Index i = j + 1; i < order; ++i) matrix(i, j) = matrix(j, i) = triangle[k++] * (std::numbers::sqrt2 / 2);
  }
  return matrix;
}

// Of the symmetric part.
Vector fold(const Dense& matrix) {
  Vector triangle(matrix.rows() * (matrix.rows() + 1) / 2);
  for (Index j = 0, k = 0; j < matrix.rows(); ++j) {
    triangle[k++] = matrix(j, j);
    for (Index i = j + 1; i < matrix.rows(); ++i)
      triangle[k++] = (matrix(i, j) + matrix(j, i)) * (std::numbers::sqrt2 / 2);
  }
  return triangle;
}

Vector assemble(const Dense& vectors, const Vector& values) {
  Index first = 0, end = values.size();
  while (first < end && values[first] == 0) ++first;
  while (first < end && values[end - 1] == 0) --end;
  if (first == end) return Vector::Zero(values.size() * (values.size() + 1) / 2);
  const auto used = vectors.middleCols(first, end - first);
  return fold(product(used * values.segment(first, end - first).asDiagonal(), false, used, true));
}

// A factorisation costs a small part of what the eigenvalues do.
bool is_definite(Dense matrix) { return factor_signed(matrix) == 0; }

class OfEigenvalues : public Spectral {
 public:
  using Spectral::Spectral;

  void envelope(Index, View v, View step, Envelope out) const override {
    const Eigenpairs pairs = eigenpairs(unfold(v));
    const SpectrumEnvelope own(*inner_, pairs.values, step[0]);
    const Dense &basis = pairs.vectors, ratios = own.divided_differences(1);
    out.prox = assemble(basis, own.prox), out.slope = assemble(basis, own.slope), out.curvature.setZero();
    const auto apply = [own, basis, ratios](View change) {
      Dense turned = product(basis, true, product(unfold(change), false, basis, false), false);
      const Vector diagonal = own.jacobian_times(turned.diagonal());
      turned.array() *= ratios.array();
      turned.diagonal() = diagonal;
      return fold(product(product(basis, false, turned, false), false, basis, true));
    };
    if (ratios.maxCoeff() > 0) out.coupling.maps.push_back({0, width, ratios.mean(), apply});
  }

  void project(Index, Span z) const override {
    if (!inner_->elementwise() || is_definite(unfold(z))) return;
    const Eigenpairs pairs = eigenpairs(unfold(z));
    if (const Vector values = inside(pairs.values); values != pairs.values) z = assemble(pairs.vectors, values);
  }

  void recessions(Index, View d, View slack, Span out) const override {
    const Vector values = spectrum(d), allowed = Vector::Constant(values.size(), slack.norm());
    Vector rates(inner_->groups);
    SpectrumEnvelope::in_parts(*inner_, [&](Index first, Index count) {
      inner_->recessions(first, values.segment(first, count), allowed.head(count),
                         rates.segment(first, std::min(count, rates.size())));
    });
    out[0] = rates.sum();
  }

  double support(Index, Span y) const override {
    const Eigenpairs pairs = eigenpairs(unfold(y));
    Vector values = pairs.values;
    double total = 0;
    SpectrumEnvelope::in_parts(
        *inner_, [&](Index first, Index count) { total += inner_->support(first, values.segment(first, count)); });
    y = assemble(pairs.vectors, values);
    return total;
  }

 private:
  Vector spectrum(View z) const override { return eigenvalues(unfold(z)); }

  Vector inside(Vector values) const {
    SpectrumEnvelope::in_parts(*inner_,
                               [&](Index first, Index count) { inner_->project(first, values.segment(first, count)); });
    return values;
  }
};

class Semidefinite : public OfEigenvalues {
 public:
  using OfEigenvalues::OfEigenvalues;

  void values(Index, View, Span out) const override { out.setZero(); }
  void shrinkages(Index, View, Span out) const override { out.fill(1); }

  void conjugates(Index first, View y, Span out) const override {
    Dense raised = -unfold(y);
    raised.diagonal().array() += 1e-14 * largest(y);
    is_definite(std::move(raised)) ? void(out.setZero()) : OfEigenvalues::conjugates(first, y, out);
  }

  // The two sides' parts add up to v, so the Jacobian needs only the side with fewer eigenvalues (Zhao, Sun and Toh
  // 2010).
  void envelope(Index, View v, View step, Envelope out) const override {
    out.prox = v, out.slope.setZero(), out.curvature.setZero();
    if (is_definite(unfold(v))) return;
    const auto [values, basis] = eigenpairs(unfold(v));
    const Index order = values.size(), negatives = (values.array() < 0).count();
    if (negatives == 0) return;
    out.prox = assemble(basis, values.cwiseMax(0)), out.slope = assemble(basis, values.cwiseMin(0) / step[0]);
    if (negatives == order) return out.curvature.fill(1 / step[0]);

    const bool by_negatives = 2 * negatives <= order;
    const Index first = by_negatives ? 0 : negatives, count = by_negatives ? negatives : order - negatives;
    const Dense shares = Dense::NullaryExpr(order, count, [&](Index i, Index j) {
      return (i < negatives) == by_negatives ? 1 : 2 * values[first + j] / (values[first + j] - values[i]);
    });
    const auto apply = [=, basis = basis](View change) {
      const auto side = basis.middleCols(first, count);
      const Dense turned =
          shares.cwiseProduct(product(basis, true, product(unfold(change), false, side, false), false));
      const Vector own = fold(product(product(basis, false, turned, false), false, side, true));
      return by_negatives ? own : Vector(change - own);
    };
    const double mean = shares.sum() / square(order);
    out.coupling.maps.push_back({0, width, by_negatives ? mean : 1 - mean, apply, 1 / step[0]});
  }
};

}  // namespace

std::shared_ptr<const Function> largest_eigenvalues(const FunctionShape& shape) {
  return std::make_shared<OfEigenvalues>(shape.width,
                                         sum_largest({1, order_of(shape.width), 0, 0, {shape.constants[0], 0}}));
}

std::shared_ptr<const Function> negative_log_det(const FunctionShape& shape) {
  return std::make_shared<OfEigenvalues>(shape.width, negative_log({order_of(shape.width), 1, 0, 0, {}}));
}

std::shared_ptr<const Function> semidefinite(const FunctionShape& shape) {
  const PiecewiseTable nonnegative(Piecewise::indicator(0, kInfinity), order_of(shape.width));
  return std::make_shared<Semidefinite>(shape.width, std::make_shared<PiecewiseFunction>(nonnegative));
}

}  // namespace sartor::functions
