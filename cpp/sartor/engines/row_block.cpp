#include "sartor/engines/row_block.h"

#include "sartor/operators/gram.h"
#include "sartor/operators/normal_product.h"
#include "sartor/termination/certificates.h"
#include "sartor/termination/dual_bound.h"

namespace sartor {
namespace {

bool same(const Vector& a, const Vector& b) { return a.size() == b.size() && a == b; }

bool is_quadratic(const Term& term) {
  const auto is_parabola = [](const Piecewise& f) { return f.pieces.size() == 1; };
  return table_of(term) && std::ranges::all_of(table_of(term)->kinds, is_parabola);
}

// The number of nonzero losses times their median magnitude, from a sample.
double estimate_typical_sum(const Vector& losses) {
  constexpr Index kSampleSize = 63;  // the median is then within a quartile, and costs nothing beside a tile
  const Index stride = losses.size() / kSampleSize + 1;
  std::vector<double> sample;
  for (Index k = 0; k < losses.size(); k += stride) {
    if (std::abs(losses[k]) > 0) sample.push_back(std::abs(losses[k]));
  }
  if (sample.empty()) return 0;
  const auto median = sample.begin() + (length(sample) - 1) / 2;
  std::ranges::nth_element(sample, median);
  return stride * length(sample) * *median;
}

// Adds the rank-one terms of a Hessian, a strip at a time: together they are larger than the data.
void add_coupling(const Operator& a, const Coupling& coupling, const GramRequest& wanted, DenseSpan gram) {
  constexpr Index kStrip = 8192;
  const Indices used = where(length(coupling.weights), [&](Index k) { return coupling.weights[k] != 0; });
  for (Index first = 0; first < length(used); first += kStrip) {
    const auto chosen = std::span(used).subspan(first, std::min(kStrip, length(used) - first));
    Sparse vectors(a.rows);
    for (const int k : chosen) vectors.append_row(coupling.vectors, k), vectors.end_row();
    Operator strip{vectors.rows(), a.columns, {}};
    for (const Block& block : a.blocks) std::ranges::move(product(vectors, block), std::back_inserter(strip.blocks));
    const Eigen::Map<const Vector> weights(coupling.weights.data(), length(coupling.weights));
    add_gram(strip, sequence(strip.rows), gather(weights, chosen), wanted.columns, gram, 0, wanted.precision);
  }
}

}  // namespace

RowBlock::RowBlock(const StandardForm& model, Index first_row, Replayed& replayed)
    : model_(model),
      a_(model.a.with_rows()),
      first_row_(first_row),
      replayed_(replayed),
      cornered_(std::ranges::any_of(model.terms, [](const Term& term) { return !term.function().smooth(); })) {}

double RowBlock::bytes() const { return 8 * ((cornered_ ? 8.0 : 6.0) * a_.rows + 12 * a_.columns) + 3000; }

Sums RowBlock::survey() const {
  Sums sums{Vector::Zero(kSurveyed + 2 * length(model_.terms)),
            Vector::NullaryExpr(a_.columns, [&](Index j) { return model_.penalty.tilt(j); })};
  Vector& numbers = sums.numbers;
  numbers[kRows] = a_.rows, numbers[kCornered] = cornered_, numbers[kAsymptotes] = has_asymptote(model_);
  numbers[kConstant] = model_.constant;
  for (Index k = kSurveyed; const Term& term : model_.terms) {
    Vector lower(term.size()), upper(term.size());
    term.domain(lower, upper);
    if (lower.maxCoeff() > -kInfinity || upper.minCoeff() < kInfinity) {
      throw RowPartitionError(
          "a loss is infinite for some arguments, which is a constraint on each row, and data in blocks of rows takes "
          "constraints on the coefficients only");
    }
    numbers[kNotQuadratic] += !is_quadratic(term);
    numbers[kColdSize] += term.values(part(model_.b, term)).cwiseAbs().sum();
    numbers[kFloor] -= term.conjugates(Vector::Zero(term.size())).sum();
    const Vector distances = clip_outliers(term.distances(part(model_.b, term)));
    numbers[k++] = distances.squaredNorm(), numbers[k++] = (distances.array() > 0).count();
  }
  return sums;
}

Vector RowBlock::row_sizes(const Vector& by_term) const {
  Vector sizes(a_.rows);
  for (Index k = 0; const Term& term : model_.terms) part(sizes, term).fill(by_term[k++]);
  return sizes;
}

Vector RowBlock::row_stiffness(const Vector& sizes) const {
  Vector stiffness(a_.rows);
  for (const Term& term : model_.terms) {
    const Function& function = term.function();
    const Vector own = term.energies(part(sizes, term)) / square(sizes[term.offset]);
    part(stiffness, term) = own;
    if (function.elementwise()) continue;
    const Vector means = own.reshaped(function.groups, function.width).rowwise().mean();
    part(stiffness, term) = means.replicate(function.width, 1);
  }
  return stiffness;
}

// It keeps the last two points, so that a step between them takes no pass over the data.
void RowBlock::move_to(const Vector& x, double share) {
  if (same(x, here_.x)) return;
  if (share < 1 && here_.x.size() > 0 && there_.x.size() > 0 && x == between(here_.x, there_.x, share)) {
    here_.z += share * (there_.z - here_.z), here_.x = x;
    return;
  }
  if (!same(x, there_.x)) there_ = {x, (x.array() == 0).all() ? model_.b : Vector(a_.times(x) + model_.b)};
  std::swap(here_, there_);
}

void RowBlock::catch_up(const RowState& state) {
  if (!cornered_) return;
  if (softness_.size() == 0) {
    softness_ = row_stiffness(row_sizes(state.sizes));
    softness_ = (softness_.array() > 0).select(softness_.cwiseInverse(), 1);
    for (const Term& term : model_.terms) part(softness_, term) *= term.function().smooth() ? 0 : 1;
  }
  Index known = replayed_.centres.cols();
  if (known == 0 || known > state.centres.cols() || replayed_.centres != state.centres.leftCols(known) ||
      replayed_.strengths != state.strengths.head(known)) {
    replayed_ = {{}, {}, Vector::Zero(a_.rows)}, known = 0;
  }
  while (known < state.centres.cols()) {
    move_to(state.centres.col(known));
    Vector multipliers = bend_at(here_.z, state.strengths[known]).slope;
    ++known;
    replayed_ = {state.centres.leftCols(known), state.strengths.head(known), std::move(multipliers)};
  }
}

RowBlock::Bend RowBlock::bend_at(const Vector& z, double strength) const {
  Bend bend{Vector(a_.rows), Vector(a_.rows), {}};
  Vector prox(a_.rows), shifted;
  const Vector step = cornered_ ? Vector(softness_ / strength) : Vector::Zero(a_.rows);
  if (cornered_) shifted = z + step.cwiseProduct(replayed_.multipliers);
  for (const Term& term : model_.terms) {
    term.envelope(part(cornered_ ? shifted : z, term), part(step, term),
                  {part(prox, term), part(bend.slope, term), part(bend.curvature, term), bend.coupling});
  }
  return bend;
}

// The derivatives in a state. The slopes are its multipliers, with its repairs.
RowBlock::Bend RowBlock::settle(const RowState& state, double share) {
  catch_up(state);
  move_to(state.x, share);
  Bend bend = bend_at(here_.z, state.strengths.tail(1)[0]);
  for (const auto& shift : state.repairs.colwise()) {
    const Operator moving = a_.on_columns(where(a_.columns, [&](Index j) { return shift[j] != 0; }));
    const Bend room = room_at(bend);
    const Vector dz = moving.times(shift);
    Vector change = room.curvature.cwiseProduct(dz);
    room.coupling.add_product(dz, change);
    // A long move would widen what counts as rounding.
    apply_multiplier_step(model_, bend.slope, change.cwiseMin(largest(bend.slope)).cwiseMax(-largest(bend.slope)));
    // A move along a ball's surface leaves it by a hair, and the next repair makes up for the way back.
    for (const Term& term : model_.terms) {
      if (term.function().elementwise()) continue;
      auto y = part(bend.slope, term);
      y.array() *= term.shrinkages(y).replicate(term.function().width, 1).array();
    }
  }
  return bend;
}

// The square of the multipliers' room, as a curvature. Those of a function of whole rows, such as log-sum-exp or a
// norm, have no room one by one. They move as its Hessian would move them, which keeps them among its gradients.
RowBlock::Bend RowBlock::room_at(Bend bend) const {
  Vector factors = Vector::Zero(a_.rows);
  for (const Term& term : model_.terms) {
    if (!term.function().elementwise()) part(factors, term).fill(largest(part(bend.slope, term)));
  }
  bend.curvature = bend.curvature.cwiseProduct(factors) + compute_multiplier_margins(model_, bend.slope).cwiseAbs2();
  bend.coupling.scale(factors);
  return bend;
}

// A'y. Rows on straight pieces keep their slopes, and the product skips them until the rounding on the way could
// matter.
Vector RowBlock::counted(const Vector& y, bool afresh) {
  if (!cornered_) return a_.transposed_times(y);
  const Vector change = counted_.size() > 0 ? Vector(y - counted_) : y;
  travelled_ += change.lpNorm<1>();
  afresh |= counted_.size() == 0 || !(travelled_ <= 10 * y.lpNorm<1>());
  // The product comes first: it throws at the time limit, and the cache must then remain consistent.
  aty_ = afresh ? a_.transposed_times(y) : Vector(aty_ + a_.transposed_times(change));
  counted_ = y;
  if (afresh) travelled_ = 0;
  return aty_;
}

double RowBlock::dual(const Vector& y) const {
  double value = model_.b.dot(y);
  for (const Term& term : model_.terms) value -= term.conjugates(part(y, term)).sum();
  return value;
}

Vector RowBlock::gradient_terms(const Vector& y, const Indices& columns) const {
  if (columns.empty()) return {};
  return gather(a_.on_columns(columns).transposed_times(y.cwiseAbs(), Entries::absolute), columns);
}

RowBlock::Bend RowBlock::weights_for(const Request& request) {
  const RowState& state = request.state;
  switch (request.gram.weights) {
    case Weights::stiffness:
      return {{}, row_stiffness(row_sizes(state.sizes)), {}};
    case Weights::room:
      return room_at(settle(state));
    case Weights::unsaturated:
      return {
          {}, mark_unsaturated_rows(model_, settle(state).slope).cwiseQuotient(row_sizes(state.sizes).cwiseAbs2()), {}};
    default:
      return settle(state);
  }
}

void RowBlock::add_weighted_gram(Bend bend, const GramRequest& wanted, DenseSpan gram) const {
  const auto& [columns, _, stride, precision] = wanted;
  if (columns.empty()) return;
  // A sample would miss the rare columns of sparse data, whose Gram matrix is cheap anyway.
  if (stride > 1 && a_.entries() > 0.5 * a_.rows * length(columns)) {
    Vector factors(a_.rows);
    for (const Term& term : model_.terms) {
      Vector by_group = Vector::Ones(term.function().groups);
      thin_out(by_group, stride, first_row_);
      part(factors, term) = by_group.replicate(term.function().width, 1);
    }
    bend.curvature.array() *= factors.array(), bend.coupling.scale(factors);
  }
  add_gram(a_, sequence(a_.rows), bend.curvature, columns, gram, 0, precision);
  add_coupling(a_, bend.coupling, wanted, gram);
}

// The numbers of the request are the share, and whether to find the stiffness. The reply's vector is A'y, then the
// measured terms, then that stiffness.
Sums RowBlock::derivatives(const Request& request, DenseSpan gram) {
  const RowState& state = request.state;
  Bend bend = settle(state, request.numbers[0]);
  Vector numbers = Vector::Zero(kDerived), stiffness;
  for (const Term& term : model_.terms) {
    const Vector losses = term.values(part(here_.z, term));
    numbers[kValue] += losses.sum();
    numbers[kTypicalLoss] += estimate_typical_sum(losses);
  }
  numbers[kVariation] = bend.slope.cwiseAbs().dot((here_.z - model_.b).cwiseAbs());
  numbers[kDual] = dual(bend.slope), numbers[kBending] = (bend.curvature.array() != 0).count();
  if (cornered_)
    numbers[kMove] = softness_.dot((bend.slope - replayed_.multipliers).cwiseAbs2()) / state.strengths.tail(1)[0];
  if (request.numbers[1] > 0) {
    const Vector sizes = row_sizes(state.sizes), by_row = row_stiffness(sizes);
    numbers[kEnergy] = by_row.dot(sizes.cwiseAbs2()), stiffness = a_.transposed_times(by_row, Entries::squared);
  }
  Vector by_column(a_.columns + length(request.measured) + stiffness.size());
  by_column << counted(bend.slope, state.repairs.cols() > 0), gradient_terms(bend.slope, request.measured), stiffness;
  add_weighted_gram(std::move(bend), request.gram, gram);
  return {numbers, by_column};
}

// The vector of the request is the line's far end, and its numbers are the shares.
Sums RowBlock::slopes(const Request& request) {
  const RowState& state = request.state;
  catch_up(state);
  if (!same(request.vector, here_.x) && !same(request.vector, there_.x)) move_to(state.x);
  move_to(request.vector), move_to(state.x);
  const Vector dz = there_.z - here_.z;
  Vector slopes(request.numbers.size());
  for (Index k = 0; k < slopes.size(); ++k)
    slopes[k] = dz.dot(bend_at(here_.z + request.numbers[k] * dz, state.strengths.tail(1)[0]).slope);
  return {slopes};
}

Sums RowBlock::answer(const Request& request, DenseSpan gram) {
  switch (request.kind) {
    case Request::survey:
      return survey();
    case Request::derivatives:
      return derivatives(request, gram);
    case Request::gram_alone:
      add_weighted_gram(weights_for(request), request.gram, gram);
      return {};
    case Request::slopes:
      return slopes(request);
    case Request::dual:  // the number is the factor
      return {Vector::Constant(1, dual(request.numbers[0] * settle(request.state).slope))};
    case Request::gradient_terms:
      return {{}, gradient_terms(settle(request.state).slope, request.measured)};
    case Request::ray:  // the vector is the direction, and the numbers are the errors of its entries
      return {compute_recession_sums(model_, request.vector, request.numbers)};
  }
  throw InputError("unknown request");
}

}  // namespace sartor
