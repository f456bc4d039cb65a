#include "sartor/problem/problem_scaling.h"

#include "sartor/functions/epigraph.h"
#include "sartor/operators/equilibration.h"
#include "sartor/problem/loss_oracle.h"

namespace sartor {
namespace {

Vector ratio(const Vector& top, const Vector& bottom) {
  return (bottom.array() > 0).select(top.cwiseQuotient(bottom), 0);
}
Vector reciprocal(const Vector& values) { return ratio(Vector::Ones(values.size()), values); }
void fill_unknown(Span known, const Vector& guess) { known = (known.array() > 0).select(known, guess); }

// Gives the entries of each group their root mean square, among those that are known.
void tie(Span values, Index groups) {
  if (values.size() == 0) return;
  if (groups == 1) return values.fill(values.norm() / std::sqrt(std::max<double>((values.array() > 0).count(), 1)));
  Eigen::Map<Dense> by_group(values.data(), groups, values.size() / groups);
  const Vector known = (by_group.array() > 0).cast<double>().rowwise().sum().max(1.0).sqrt();
  by_group.colwise() = Vector(by_group.rowwise().norm().cwiseQuotient(known));
}

// Sizes pass both ways through g(z) <= t, because g is near a power of its argument.
void balance(const Epigraph& epigraph, Span sizes) {
  const Index groups = epigraph.groups, count = epigraph.inner.size();
  tie(sizes.head(count), groups);
  const auto heights = [&](const Vector& each) {
    return epigraph.totals(epigraph.inner.energies(each.replicate(count / groups, 1)));
  };
  Vector inside = sizes.head(groups);
  const Vector at_one = heights(Vector::Ones(groups)), at_two = heights(Vector::Constant(groups, 2));
  for (Index g = 0; g < groups; ++g) {
    const double power = std::log2(at_two[g] / at_one[g]), level = sizes[count + g];
    if (inside[g] == 0 && level > 0 && std::abs(power) > 0.1) inside[g] = std::pow(level / at_one[g], 1 / power);
  }
  sizes.head(count) = inside.replicate(count / groups, 1);
  sizes.tail(groups) = sizes.tail(groups).cwiseMax(heights(inside));
}

// Whether the term has a cost, as against being only a constraint. Its rows then share one unit.
bool is_loss(const Term& term) { return (term.energies(Vector::Ones(term.size())).array() > 0).any(); }

// The size at which a variable alone would account for its rows.
Vector sizes_from_rows(const Operator& a, const Vector& rows) {
  const Vector weights = reciprocal(rows);
  return ratio(a.transposed_times(weights, Entries::absolute),
               a.transposed_times(weights.cwiseAbs2(), Entries::squared));
}

Vector sizes_at(const StandardForm& model, const Vector& x, const Vector& guess, double least) {
  Vector sizes(guess.size());
  sizes.tail(x.size()) = x.cwiseAbs().cwiseMax(least * guess.tail(x.size()).cwiseMin(largest(x)));
  sizes.head(model.rows()) = model.a.times(sizes.tail(x.size()), Entries::absolute) + model.b.cwiseAbs();
  for (const Term& term : model.terms) {
    const Function& function = term.function();
    if (!function.elementwise())
      tie(part(sizes, term).head(term.size() - (epigraph_of(term) ? function.groups : 0)), function.groups);
  }
  fill_unknown(sizes, guess);
  return sizes;
}

// The matrix gives relative sizes. Hints, which are distances from the cold start to where something happens, then fix
// the factor of each connected part, the most reliable kind of hint first.
class SizeFinder {
 public:
  SizeFinder(const StandardForm& model, const Vector& q_diagonal)
      : model_(model), m_(model.rows()), n_(model.columns()) {
    gather_hints(q_diagonal);
    if ((of_losses_.head(m_).array() > 0).all() && std::ranges::none_of(model.terms, epigraph_of)) {
      sizes_ = of_losses_;
      fill_unknown(sizes_.tail(n_), sizes_from_rows(model.a, sizes_.head(m_)));
      for (const Vector* hints : {&forced_, &balanced_, &loose_}) fill_unknown(sizes_, *hints);
      note_idle(true);
      fill_unknown(sizes_, Vector::Ones(m_ + n_));
      equilibration = sizes_;
      component.assign(m_ + n_, 0);
    } else {
      relate();
    }
    sizes_.tail(n_) = sizes_.tail(n_).cwiseMin(widths_);
  }

  const Vector& sizes() const { return sizes_; }
  Vector equilibration;
  Indices component;
  Indices idle;  // variables in no row that a ridge holds at zero, so that any size is right for them

 private:
  void note_idle(bool unknown_are_in_no_row) {
    idle = where(n_, [&](Index j) { return sizes_[m_ + j] == 0; });
    std::erase_if(idle, [&](int j) { return model_.penalties()[j].piece_at(0).curvature == 0; });
    if (idle.empty() || unknown_are_in_no_row) return;
    const Vector reach = model_.a.transposed_times(Vector::Ones(m_), Entries::absolute);
    std::erase_if(idle, [&](int j) { return reach[j] > 0; });
  }

  void gather_hints(const Vector& q_diagonal) {
    Vector cold(m_ + n_);
    cold.tail(n_) = model_.within_bounds(), cold.head(m_) = model_.arguments(cold.tail(n_));
    of_losses_ = forced_ = balanced_ = loose_ = Vector::Zero(m_ + n_);
    if (model_.oracle) of_losses_.tail(n_) = model_.oracle->sizes();
    family_ = sequence(m_);
    for (const Term& term : model_.terms) {
      const Epigraph* epigraph = epigraph_of(term);
      const Term& costly = epigraph ? epigraph->inner : term;
      const Function& function = term.function();
      const bool is_one = !epigraph && is_loss(term);
      const Index groups = is_one ? 1 : function.groups;
      for (Index i = 0; i < costly.size(); ++i) family_[term.offset + i] = static_cast<int>(term.offset + i % groups);
      part(loose_, term) = term.distances(part(cold, term));
      if (is_one || epigraph) {
        of_losses_.segment(term.offset, costly.size()) = loose_.segment(term.offset, costly.size());
        if (is_one) part(of_losses_, term) = clip_outliers(part(of_losses_, term));
        tie(of_losses_.segment(term.offset, costly.size()), groups);
      }
      if (is_one) continue;
      Vector inside = part(cold, term);
      term.project(inside);
      part(forced_, term) = (inside.array().abs() < kInfinity).select((inside - part(cold, term)).cwiseAbs(), 0);
    }
    Vector lower(n_), upper(n_);
    model_.penalty.domain(lower, upper);
    widths_ = (upper.array() > lower.array()).select(upper - lower, kInfinity);
    loose_.tail(n_) = model_.penalty.distances(cold.tail(n_)), forced_.tail(n_) = cold.tail(n_).cwiseAbs();
    loose_ = (loose_.array() < 1e15).select(loose_, 0);  // beyond this, a bound is a spelling of infinity
    model_.penalties().for_runs(0, n_, [&](const Piecewise& g, Index begin, Index end) {
      const Piece& bowl = *std::ranges::max_element(g.pieces, {}, &Piece::curvature);
      for (Index j = begin; j < end; ++j) {
        const double curvature = q_diagonal[j] + bowl.curvature;
        if (bowl.curvature > 0) forced_[m_ + j] = std::max(forced_[m_ + j], std::abs(bowl.at));
        if (curvature > 0) balanced_[m_ + j] = std::min(std::abs(model_.penalty.tilt(j)) / curvature, widths_[j]);
      }
    });
  }

  // For each part, a quantile or else the root mean square of its members' hints over their relative sizes.
  Vector factors_from(const Vector& hints, const Equilibration& shape, std::optional<double> quantile = {}) const {
    const Vector ratios = hints.cwiseQuotient(shape.size);
    Indices hinted = where(m_ + n_, [&](Index k) { return ratios[k] > 0; });
    std::ranges::stable_sort(hinted, {}, [&](int k) { return shape.part[k]; });
    Vector factors = Vector::Zero(m_ + n_);
    for (Index begin = 0, end = 0; begin < length(hinted); begin = end) {
      while (end < length(hinted) && shape.part[hinted[end]] == shape.part[hinted[begin]]) ++end;
      Vector own = gather(ratios, std::span(hinted).subspan(begin, end - begin));
      const auto chosen = own.begin() + static_cast<Index>(quantile.value_or(0) * (own.size() - 1));
      if (quantile) std::nth_element(own.begin(), chosen, own.end());
      factors[shape.part[hinted[begin]]] = quantile ? *chosen : clip_outliers(own).norm() / std::sqrt(own.size());
    }
    return gather(factors, shape.part);
  }

  void relate() {
    Equilibration shape(model_.a, family_);
    sizes_ = shape.size;
    for (int sweep = 0; sweep < (model_.a.cost() < 2e4 ? 3 : 1); ++sweep) even_out();
    shape.size = std::exchange(sizes_, Vector::Zero(m_ + n_));
    equilibration = shape.size;
    component = shape.part;

    const Vector balanced = factors_from(balanced_, shape, 0.5), loose = factors_from(loose_, shape, 0.5);
    const Vector weak =
        (balanced.array() > 0 && (loose.array() == 0 || balanced.array() < loose.array())).select(balanced, loose);
    // Either of these can be absurd: a right-hand side may be rounding noise, and a bound may be far from everything.
    const Vector least = factors_from(forced_, shape);
    const Vector forced = (least.array() > 0).select(least.cwiseMax(1e-4 * factors_from(loose_, shape, 0.9)), 0);
    const bool nested = std::ranges::any_of(model_.terms, epigraph_of);
    const Vector by_losses = factors_from(of_losses_, shape), guess = Vector::Ones(m_ + n_);
    for (const Vector* factors : {&by_losses, &forced, &weak, &guess}) {
      if (factors == &guess) note_idle(false);
      fill_unknown(sizes_, factors->cwiseProduct(shape.size));
      for (int depth = 0; nested && depth < 4 && (sizes_.array() == 0).any(); ++depth) {
        Vector implied = sizes_;
        balance_epigraphs(implied);
        fill_unknown(sizes_, factors_from(implied, shape).cwiseProduct(shape.size));
      }
    }
    sizes_ = (of_losses_.array() > 0).select(of_losses_, sizes_);
    balance_epigraphs(sizes_);
  }

  void balance_epigraphs(Vector& sizes) const {
    for (const Term& term : model_.terms) {
      if (const Epigraph* epigraph = epigraph_of(term)) balance(*epigraph, part(sizes, term));
    }
  }

  // Brings the larger entries of each row and column to 1, which the fit in logarithms does for the middling ones.
  void even_out() {
    const Vector columns = sizes_.tail(n_), rows = sizes_.head(m_);
    const Vector totals = model_.a.times(columns, Entries::absolute);
    const Vector typical = ratio(model_.a.times(columns.cwiseAbs2(), Entries::squared), totals);
    Vector squares = Vector::Zero(m_), counts = squares;
    for (Index i = 0; i < m_; ++i) squares[family_[i]] += typical[i] * rows[i], counts[family_[i]] += typical[i] > 0;
    sizes_.head(m_) = gather(ratio(squares, counts).cwiseSqrt(), family_);
    fill_unknown(sizes_.head(m_), rows);
    lift_bare_rows((typical.array() >= (1 - 1e-12) * totals.array()).cast<double>());
    sizes_.tail(n_) = sizes_from_rows(model_.a, sizes_.head(m_));
    fill_unknown(sizes_.tail(n_), columns);
  }

  // A variable and a row that holds nothing else agree at any size, however small. So such a row must not be negligible
  // beside what the other rows ask of the variables in its family.
  void lift_bare_rows(const Vector& is_bare) {
    if (is_bare.sum() == 0 || is_bare.sum() == m_) return;
    const Vector asked = sizes_from_rows(model_.a, (is_bare.array() > 0).select(0, sizes_.head(m_)));
    const Vector implied = model_.a.times(asked, Entries::absolute).cwiseProduct(is_bare);
    Vector least = Vector::Constant(m_, kInfinity);
    for (Index i = 0; i < m_; ++i) least[family_[i]] = std::min(least[family_[i]], implied[i]);
    sizes_.head(m_) = sizes_.head(m_).cwiseMax(1e-2 * gather(least, family_));
  }

  const StandardForm& model_;
  const Index m_, n_;
  Indices family_;
  Vector sizes_, widths_;
  // To a loss's corner; to a domain that the cold start is outside of; to a parabola's lowest point; to any bound.
  Vector of_losses_, forced_, balanced_, loose_;
};

}  // namespace

Vector clip_outliers(Vector values) {
  constexpr Index kSampleSize = 63;
  constexpr double kMaxRatio = 100;  // heavy tails stay below it, so only gross outliers are clipped
  std::vector<double> sample;
  const Index stride = values.size() / kSampleSize + 1;
  for (Index k = 0; k < values.size(); k += stride) {
    if (values[k] > 0) sample.push_back(values[k]);
  }
  if (sample.size() < 3) return values;
  const auto median = sample.begin() + length(sample) / 2;
  std::ranges::nth_element(sample, median);
  return values.cwiseMin(kMaxRatio * *median);
}

ProblemScaling::ProblemScaling(const StandardForm& model, const Vector& x, double least) {
  const Index m = model.rows(), n = model.columns();
  const Vector q_diagonal = model.oracle ? Vector(model.q.diagonal() + model.oracle->stiffness()) : model.q.diagonal();
  const SizeFinder finder(model, q_diagonal);
  size = finder.sizes();
  equilibration = finder.equilibration;
  component = finder.component;
  Indices numbers(m + n, -1);
  component_count = 0;
  for (int& label : component) {
    if (numbers[label] < 0) numbers[label] = static_cast<int>(component_count++);
    label = numbers[label];
  }
  if (largest(x) > 0) size = sizes_at(model, x, size, least);
  Vector squares = size.cwiseAbs2();
  stiffness.resize(m + n);
  model.for_all_terms([&](const Term& term) {
    Vector energies = term.energies(part(size, term));
    if (!term.function().elementwise()) tie(energies, term.function().groups);
    part(stiffness, term) = energies.cwiseQuotient(part(squares, term));
  });

  auto of_columns = stiffness.tail(n);
  of_columns += q_diagonal;
  if ((stiffness.head(m).array() > 0).any())
    of_columns += model.a.transposed_times(stiffness.head(m), Entries::squared);
  Vector shares = of_columns.cwiseProduct(squares.tail(n));
  const Indices idle = model.q.empty() && length(finder.idle) < (shares.array() > 0).count() ? finder.idle : Indices();
  for (const int j : idle) shares[j] = 0;
  if (const Index costly = (shares.array() > 0).count()) energy = shares.sum() / costly;
  for (const int j : idle) {
    if (of_columns[j] * squares[m + j] > energy) size[m + j] = std::sqrt(squares[m + j] = energy / of_columns[j]);
  }
  const Vector even = energy * squares.cwiseInverse();
  of_columns = (of_columns.array() > 0).select(of_columns.cwiseMax(1e-4 * even.tail(n)), even.tail(n));
  if ((stiffness.head(m).array() > 0).all()) return;

  const Vector resistance = reciprocal(model.a.times(of_columns.cwiseInverse(), Entries::squared));
  for (const Term& term : model.terms) {
    // A row whose coefficients are rounding noise cannot move, and would get an unbounded penalty parameter.
    constexpr double kMaxRelativeEnergy = 1e6;
    Vector energies = part(resistance, term).cwiseProduct(part(squares, term)).cwiseMin(kMaxRelativeEnergy * energy);
    const Function& function = term.function();
    const Index tied = function.elementwise() ? 0 : epigraph_of(term) ? term.size() - function.groups : term.size();
    tie(energies.head(tied), function.groups);
    fill_unknown(energies.head(tied), Vector::Constant(tied, energy));
    // A fixed level cannot give way, so the arguments of g alone set the constraint's stiffness.
    if (epigraph_of(term))
      fill_unknown(energies.tail(function.groups), 10.0 * function.width * energies.head(function.groups));
    fill_unknown(energies, Vector::Constant(term.size(), energy));
    fill_unknown(part(stiffness, term), energies.cwiseQuotient(part(squares, term)));
  }
}

}  // namespace sartor
