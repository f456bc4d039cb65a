#include "sartor/operators/shared_factor.h"

#include "sartor/linalg/runtime.h"
#include "sartor/operators/bulk.h"
#include "sartor/operators/submatrix.h"

namespace sartor {
namespace {

// Whether a vector is its first `count` entries over and over.
bool repeats(View values, Index count) {
  return values.tail(values.size() - count) == values.head(values.size() - count);
}

// For each copy, the bulk's columns and then an equal share of the others, such as its intercept.
std::vector<Indices> columns_by_copy(const Block& bulk, Index total) {
  const Index width = bulk.matrix.columns();
  std::vector<Indices> columns(bulk.copies);
  for (Index k = 0; k < bulk.columns.size(); ++k) columns[k / width].push_back(static_cast<int>(bulk.columns[k]));
  const Indices rest = where(total, [&](Index j) { return bulk.columns.find(j) < 0; });
  for (Index k = 0; k < length(rest); ++k) columns[k * bulk.copies / length(rest)].push_back(rest[k]);
  return columns;
}

}  // namespace

std::unique_ptr<SharedFactor> SharedFactor::of(const Operator& a, View weights, View p) {
  if (a.empty()) return nullptr;
  const Block& bulk = bulk_of(a);
  const Index height = bulk.matrix.rows(), width = bulk.matrix.columns();
  if (bulk.copies == 1 || a.columns % bulk.copies != 0 || bulk.rows.size() != a.rows || !bulk.rows.consecutive() ||
      bulk.columns.scaled() || !repeats(weights, height) ||
      (bulk.rows.scaled() && !repeats(bulk.rows.read(Vector::Ones(a.rows), Entries::plain), height))) {
    return nullptr;
  }
  auto shared = std::make_unique<SharedFactor>();
  const std::vector<Indices>& columns = shared->columns_ = columns_by_copy(bulk, a.columns);
  const Index size = length(columns[0]);

  // The other blocks must treat each copy alike and apart. Then a multiple of one point in each copy gives that
  // multiple of one image. The multiples are powers of two, so this holds exactly.
  const Operator others = without_bulk(a);
  const Vector point = Vector::LinSpaced(size, 1, size).cwiseSqrt();
  const auto multiple = [](Index copy) { return std::ldexp(1.0, static_cast<int>(copy % 31)); };
  Vector probe(a.columns);
  for (Index k = 0; k < bulk.copies; ++k) {
    if (gather(p, columns[k]) != gather(p, columns[0])) return nullptr;
    scatter(multiple(k) * point, columns[k], probe);
  }
  Vector image = others.times(probe);
  for (Index k = 0; k < bulk.copies; ++k) image.segment(k * height, height) /= multiple(k);
  if (!repeats(image, height)) return nullptr;
  for (Index k = 0; k < bulk.copies; ++k)
    scatter(Vector::Zero(size - width), std::span(columns[k]).subspan(width), probe);
  if ((others.times(probe).array() != 0).any()) return nullptr;

  shared->one_ = {height, size, {{bulk.matrix, bulk.rows.part(0, height), {0, width}}}};
  if (const Indices rest(columns[0].begin() + width, columns[0].end()); !rest.empty())
    shared->one_.blocks.push_back(
        {Submatrix(others, sequence(height), rest).pack(), {0, height}, {width, size - width}});
  shared->no_quadratic_ = {size, size, {}}, shared->weights_ = weights.head(height);
  return shared;
}

double SharedFactor::plan() {
  const double cost = solver_.plan(one_, no_quadratic_, sequence(one_.columns), weights_, one_.rows);
  return cost + length(columns_) * solver_.solve_cost();
}

void SharedFactor::factor(View p, Precision precision) { solver_.factor(gather(p, columns_[0]), precision); }

Vector SharedFactor::solve(const Vector& rhs) const {
  Vector solution(rhs.size()), none;
  for (const Indices& columns : columns_) {
    checkpoint();
    Vector own = gather(rhs, columns);
    solver_.solve(own, none);
    scatter(own, columns, solution);
  }
  return solution;
}

}  // namespace sartor
