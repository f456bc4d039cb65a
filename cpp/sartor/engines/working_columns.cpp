#include "sartor/engines/working_columns.h"

#include "sartor/engines/dense_qp.h"
#include "sartor/engines/ranking.h"
#include "sartor/engines/rounds.h"
#include "sartor/operators/bulk.h"
#include "sartor/operators/submatrix.h"

namespace sartor {
namespace {

constexpr Index kLargestGram = 12'000;

}  // namespace

WorkingColumns::WorkingColumns(const StandardForm& model)
    : a_{model.rows(), model.columns(), {}},
      is_sparse_(!model.a.empty() && bulk_of(model.a).matrix.is_sparse()),
      is_quadratic_(has_quadratic_losses(model)),
      by_gram_(!model.q.empty() || model.rows() == 0),
      covers_all_(by_gram_) {}

void WorkingColumns::add_all(const StandardForm& model) {
  by_gram_ = covers_all_ = true;
  add(model, sequence(model.columns()));
}

void WorkingColumns::add(const StandardForm& model, const Indices& more) {
  if (more.empty()) return;
  const Index known = length(columns_), count = length(more), rows = model.rows();
  if (by_gram_ && count == model.columns()) {
    a_ = model.a.with_rows();
  } else if (!model.a.empty()) {
    if (is_sparse_ && ++searches_ == 4) by_columns_ = model.a.transposed().with_rows().transposed();
    const Indices beside = is_sparse_ ? columns_beside_bulk(model.a, more) : Indices();
    Indices plain;
    std::ranges::set_difference(more, beside, std::back_inserter(plain));
    packed_.resize(known + count);
    const Indices places = places_of(more, model.columns());
    for (const Indices& some : {plain, beside}) {
      if (some.empty()) continue;
      const Matrix panel = pack_columns(whole(model), some);
      for (Index k = 0; k < length(some); ++k) packed_[known + places[some[k]]] = column_of(panel, k);
      a_.blocks.push_back({panel.transposed(), {0, rows}, Placement(some)});
    }
    for (Index k = 0; k < count && pivot_ < 0; ++k) {
      if (2 * packed_[known + k].count > rows && model.penalties()[more[k]] == Piecewise{}) pivot_ = known + k;
    }
  }
  columns_.insert(columns_.end(), more.begin(), more.end());
  if (covers_all_) covered_ = sequence(known + count), hessian_current_ = false;
  if (model.q.empty()) return;
  Dense grown = allocate(known + count, known + count);
  grown.topLeftCorner(known, known) = q_;
  grown.rightCols(count).setZero();
  const bool by_rows = model.q.blocks[0].matrix.by_rows();
  Submatrix(model.q, by_rows ? more : columns_, by_rows ? columns_ : more).add_to(grown.rightCols(count), by_rows);
  grown.bottomLeftCorner(count, known) = grown.topRightCorner(known, count).transpose();
  q_ = std::move(grown);
}

Vector WorkingColumns::times(const Vector& x) const {
  if (packed_.empty()) {
    Vector spread = Vector::Zero(a_.columns);
    scatter(x, columns_, spread);
    return a_.times(spread);
  }
  const Indices used = where(x.size(), [&](Index k) { return x[k] != 0; });
  Vector z = Vector::Zero(a_.rows);
  parallel_sum(length(used), a_.cost() * length(used) / x.size() - 2.0 * a_.rows, Span(z),
               [&](Index first, Index count, Span sum) {
                 for (const int k : std::span(used).subspan(first, count)) packed_[k].add_to(sum, x[k]);
               });
  return z;
}

Vector WorkingColumns::transposed_times(const Vector& y) const {
  if (packed_.empty()) return gather(a_.transposed_times(y), columns_);
  Vector products(length(packed_));
  parallel_ranges(products.size(), a_.cost(), [&](Index first, Index count) {
    for (Index k = first; k < first + count; ++k) products[k] = packed_[k].dot(y);
  });
  return products;
}

// A few more sparse columns need only their own products, whereas the Gram matrix would turn all of them into rows.
void WorkingColumns::extend_hessian() {
  const Index order = length(covered_);
  if (hessian_.rows() < order) {
    Dense grown = allocate(order + order / 3, order + order / 3);
    grown.topLeftCorner(extended_, extended_) = hessian_.topLeftCorner(extended_, extended_);
    hessian_ = std::move(grown);
  }
  parallel_ranges(order - extended_, a_.cost() * (order - extended_) * order / length(columns_),
                  [&](Index first, Index count) {
                    Vector spread = Vector::Zero(a_.rows);
                    for (Index k = extended_ + first; k < extended_ + first + count; ++k) {
                      packed_[covered_[k]].add_to(spread, 1, weights_.data());
                      for (Index l = 0; l <= k; ++l) hessian_(k, l) = hessian_(l, k) = packed_[covered_[l]].dot(spread);
                      packed_[covered_[k]].clear(spread);
                    }
                  });
  extended_ = order;
}

double WorkingColumns::gram_route_cost(double size) const {
  if (size > kLargestGram) return kInfinity;
  const double share = static_cast<double>((weights_.array() != 0).count()) / weights_.size();
  const double gram = gram_cost(share * a_.rows, size, share * a_.entries() * size / length(columns_));
  // Packed sparse columns must be turned into rows first, and their products scatter over the whole matrix.
  return (is_sparse_ ? 5 : 1) * gram / parts_for(gram) + square(size) * (6 + kProductCost * size / 4);
}

Precision WorkingColumns::precision() const {
  const bool pays = !is_quadratic_ || (covers_all_ && length(covered_) >= kLeastRoughColumns);
  return pays && a_.entries() > 100'000 && !factor_.needs_precision() ? Precision::rough : Precision::full;
}

DenseView WorkingColumns::hessian() {
  if (weights_.size() == 0 && q_.size() > 0) return q_;
  const Index order = length(covered_);
  if (!hessian_current_ && extended_ > 0 && order - extended_ <= 32 + order / 4) {
    extend_hessian();
  } else if (!hessian_current_) {
    Indices columns = covered_;
    for (int& k : columns) k = columns_[k];
    gram_.update(a_, weights_, columns, precision());
    extended_ = q_.size() == 0 && !packed_.empty() && is_sparse_ ? order : 0;
    if (q_.size() > 0) hessian_ = q_ + gram_.symmetric();
    if (extended_ > 0) hessian_ = gram_.symmetric();
  }
  hessian_current_ = true;
  return q_.size() > 0 || extended_ > 0 ? DenseView(hessian_.topLeftCorner(order, order)) : gram_.symmetric();
}

const Vector& WorkingColumns::set_weights(const Vector& weights) {
  const bool same = weights.size() == weights_.size() && weights == weights_;
  if (!same) weights_ = weights, hessian_current_ = false, extended_ = 0, factor_.clear();
  if (covers_all_) return diagonal_ = hessian().diagonal();
  if (same && diagonal_.size() == length(columns_)) return diagonal_;
  const Index known = same && pivot_ < diagonal_.size() ? diagonal_.size() : 0;
  diagonal_.conservativeResize(length(columns_)), overlap_.conservativeResize(length(columns_));
  Vector along = Vector::Zero(weights.size());
  if (pivot_ >= 0) packed_[pivot_].add_to(along, 1, weights.data());
  const Index fresh = length(columns_) - known;
  parallel_ranges(fresh, a_.cost() * fresh / length(columns_), [&](Index first, Index count) {
    for (Index k = known + first; k < known + first + count; ++k)
      std::tie(diagonal_[k], overlap_[k]) = packed_[k].measure(weights, along);
  });
  return diagonal_;
}

// How hard each variable is pulled out of its corner, in the units of a tolerance; infinite for one that is in none.
Vector WorkingColumns::urges(const Vector& gradient, const Penalties& penalties, const Vector& x) const {
  return Vector::NullaryExpr(x.size(), [&](Index k) {
    const Interval corner = penalties[k]->subgradients(x[k]);
    const double excess = std::max(corner.lower + gradient[k], -gradient[k] - corner.upper);
    return corner.lower == corner.upper ? kInfinity : excess / std::sqrt(diagonal_[k] + 1e-300);
  });
}

bool WorkingColumns::solve_by_gram(Vector gradient, const Penalties& penalties, Vector& x, double tolerance) {
  for (int round = 0; round < 30; ++round) {
    Vector urge = urges(gradient, penalties, x);
    for (const int k : covered_) urge[k] = -kInfinity;
    const Index wanted = (urge.array() > tolerance).count(), free = (urge.array() == kInfinity).count();
    if (wanted == 0 && round > 0) return true;
    // Many that are pulled now will not be once others have moved, and a few that are not will be.
    const Index most = free + 32 + length(covered_) / 3;
    Indices more = most_urgent(urge, wanted > 0 ? std::min(most, wanted + 16 + length(covered_) / 16) : 0);
    std::ranges::sort(more);
    if (length(covered_) + length(more) > kLargestGram) return false;
    covered_.insert(covered_.end(), more.begin(), more.end()), hessian_current_ &= more.empty();
    Penalties own;
    for (const int k : covered_) own.push_back(penalties[k]);
    const Vector before = gather(x, covered_);
    Vector after = before, change = Vector::Zero(x.size());
    const Precision used = precision();
    const bool solved = solve_dense_qp(hessian(), gather(gradient, covered_), own, after, tolerance, &factor_);
    if (used != precision()) {
      hessian_current_ = false, extended_ = 0, factor_.clear();
      return solve_by_gram(std::move(gradient), penalties, x, tolerance);
    }
    scatter(after, covered_, x);
    if (!solved || length(covered_) == x.size()) return solved;
    scatter(after - before, covered_, change);
    gradient += transposed_times(weights_.cwiseProduct(times(change)));
  }
  return false;
}

// Descent on columns that outgrow the cache waits for memory, so it reads them in single precision. That changes only
// the Hessian, by far less than a step needs, unless a column is mostly the pivot's or is beyond the type's range.
void WorkingColumns::round_columns(const Vector& curvatures) {
  const Index known = length(rounded_), fresh = length(packed_) - known, rows = a_.rows;
  rounded_.insert(rounded_.end(), packed_.begin() + known, packed_.end());
  if (fresh == 0 || length(packed_) * rows < 250'000 || is_sparse_) return;
  const Index stride = (rows + 1) / 2;
  Dense& room = roundings_.emplace_back(allocate(stride, fresh));
  const double total_weight = weights_.sum();
  parallel_ranges(fresh, 0.3 * fresh * rows, [&](Index first, Index count) {
    for (Index k = known + first; k < known + first + count; ++k) {
      const double mean_square = diagonal_[k] / total_weight;
      if (packed_[k].row || curvatures[k] < 1e-3 * diagonal_[k] || !(mean_square > 1e-40 && mean_square < 1e40))
        continue;
      auto* singles = new (room.col(k - known).data()) float[rows];
      std::copy_n(packed_[k].value, rows, singles), rounded_[k].singles = singles;
    }
  });
}

bool WorkingColumns::descend_by_columns(Vector& gradient, const Penalties& penalties, Vector& x, double tolerance) {
  const Index size = x.size();
  ColumnQuadratic quadratic{rounded_, weights_, x, gradient, diagonal_, Vector::Zero(size)};
  Penalties others = penalties;
  Piecewise fixed;
  const Index pivot = pivot_ >= 0 && *penalties[pivot_] == Piecewise{} && diagonal_[pivot_] > 0 ? pivot_ : size;
  if (pivot < size) {
    quadratic.overlap = overlap_;
    quadratic.pivot_curvatures[0] = diagonal_[pivot];
    quadratic.diagonal = (diagonal_ - quadratic.overlap.cwiseAbs2() / diagonal_[pivot]).cwiseMax(1e-9 * diagonal_);
    quadratic.pivot_move(0) = -gradient[pivot] / diagonal_[pivot];
    fixed = Piecewise::indicator(x[pivot], x[pivot]), others[pivot] = &fixed;
  }
  round_columns(quadratic.diagonal);
  CoordinateDescent descent(quadratic, others, x);
  // A Gram matrix is paid for once if the weights stay as they are, so then all earlier descents count against it.
  const auto budget = [&](Index free) {
    return std::clamp(1.5 * gram_route_cost(1.15 * free) - (quadratic.uniform ? spent_by_columns_ : 0), 4 * a_.cost(),
                      3000 * a_.cost());
  };
  // A variable that is deeper in its corner than any other is out of its own will hardly leave it in this step.
  const Vector urge = urges(gradient, penalties, x);
  double pull = (urge.array() < kInfinity).select(urge, 0).maxCoeff();
  for (Index k = 0; k < size; ++k) {
    if (urge[k] == kInfinity)
      pull = std::max(
          pull, std::abs(gradient[k] + penalties[k]->piece_at(x[k]).slope_at(x[k])) / std::sqrt(diagonal_[k] + 1e-300));
  }
  const bool solved = descent.run(tolerance, budget, where(size, [&](Index k) { return urge[k] >= -0.3 * pull; }));
  spent_by_columns_ += 0.5 * descent.spent();
  for (Index j = 0; !solved && j < size; ++j) gradient[j] = quadratic.slope(j);
  if (pivot < size) x[pivot] += quadratic.pivot_move(0);
  return solved;
}

bool WorkingColumns::minimise(const Vector& gradient, const Penalties& penalties, Vector& x, double tolerance) {
  Vector remaining = gradient;
  if (!by_gram_) {
    if (descend_by_columns(remaining, penalties, x, tolerance)) return true;
    by_gram_ = true;
  }
  return solve_by_gram(std::move(remaining), penalties, x, tolerance);
}

}  // namespace sartor
