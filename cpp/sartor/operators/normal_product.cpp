#include "sartor/operators/normal_product.h"

#include "sartor/operators/bulk.h"

namespace sartor {
namespace {

const Block* bulk_by_rows(const Operator& map) {
  if (map.entries() < 20'000) return nullptr;
  const Block& bulk = bulk_of(map);
  const bool suits = bulk.copies == 1 && bulk.matrix.by_rows() && !bulk.matrix.is_lazy() && bulk.rows.consecutive() &&
                     bulk.rows.size() == map.rows;
  return suits ? &bulk : nullptr;
}

}  // namespace

void thin_out(Span weights, Index stride, Index first_row) {
  const auto limit = static_cast<std::uint32_t>(std::numeric_limits<std::uint32_t>::max() / stride);
  for (Index i = 0; stride > 1 && i < weights.size(); ++i)
    weights[i] *= static_cast<std::uint32_t>(first_row + i) * 2654435761u <= limit ? stride : 0;
}

Vector follow_lazily(const Vector& old, View wanted) {
  if (old.size() != wanted.size()) return wanted;
  const auto is_close = [&](Index i) { return std::abs(wanted[i] - old[i]) <= 0.15 * std::abs(wanted[i]); };
  Vector weights(old.size());
  Index kept = 0;
  for (Index i = 0; i < old.size(); ++i) weights[i] = is_close(i) ? old[i] : wanted[i], kept += is_close(i);
  return 2 * kept > old.size() ? weights : Vector(wanted);
}

Vector rough_diagonal(const Operator& map, Vector weights) {
  if (const Block* bulk = bulk_by_rows(map); bulk && !bulk->matrix.is_sparse())
    thin_out(weights, std::clamp<Index>((weights.array() != 0).count() / 2000, 1, 16));
  return map.transposed_times(weights, Entries::squared);
}

NormalProduct::NormalProduct(const Operator& map, View weights) : map_(map), bulk_(bulk_by_rows(map)) {
  if (!bulk_) {
    weights_ = weights;
    return;
  }
  bulk_->matrix.check_finite();
  others_ = without_bulk(map), rows_ = where(map.rows, [&](Index i) { return weights[i] != 0; });
  weights_ = gather(weights, rows_);
  scales_ = gather(bulk_->rows.read(Vector::Ones(map.rows), Entries::plain), rows_);
  gains_ = weights_.cwiseProduct(scales_.cwiseAbs2());
}

double NormalProduct::cost(const Operator& map, View weights) {
  const Block* bulk = bulk_by_rows(map);
  if (!bulk) return 2 * map.cost();
  const double own = bulk->matrix.storage().cost(), share = 1.0 * (weights.array() != 0).count() / map.rows;
  return share * own * (bulk->matrix.is_sparse() ? 2 : 1.3) + 2 * (map.cost() - own);
}

Vector NormalProduct::times(View x, Vector& image) const {
  if (!bulk_) return map_.transposed_times(weights_.cwiseProduct(image = map_.times(x)));
  Vector dots(length(rows_)), sum = Vector::Zero(bulk_->columns.size()), out = Vector::Zero(map_.columns);
  const Vector beside = others_.empty() ? Vector::Zero(dots.size()) : gather(others_.times(x), rows_);
  dots = weights_.cwiseProduct(scales_).cwiseProduct(beside);
  bulk_->matrix.storage().dot_and_add(rows_, gains_, bulk_->columns.read(x, Entries::plain), dots, sum);
  dots = scales_.cwiseProduct(dots) + beside;
  if (!others_.empty()) {
    Vector y = Vector::Zero(map_.rows);
    scatter(weights_.cwiseProduct(dots), rows_, y);
    out = others_.transposed_times(y);
  }
  image = dots.size() == map_.rows ? std::move(dots) : Vector();
  bulk_->columns.add(sum, out, Entries::plain);
  return out;
}

}  // namespace sartor
