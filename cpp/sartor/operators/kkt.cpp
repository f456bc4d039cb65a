#include "sartor/operators/kkt.h"

#include "sartor/linalg/runtime.h"
#include "sartor/operators/submatrix.h"

namespace sartor {
namespace {

constexpr Index kNarrow = 8;
constexpr Index kLargestCore = 25'000;

// Whether a sparse factorisation would fill this matrix's Gram matrix in anyway.
bool is_data(const Matrix& matrix) {
  if (!matrix.is_sparse()) return true;
  const double small = std::min(matrix.rows(), matrix.columns()), large = std::max(matrix.rows(), matrix.columns());
  return matrix.entries() > 30'000 && (matrix.entries() > 8 * large || matrix.entries() > 0.1 * small * small);
}

enum Role : char { kAbsent, kRest, kCore };
using Roles = std::vector<char>;

Index count_rest(const Placement& places, const Roles& roles) {
  if (places.consecutive()) return std::count(&roles[places[0]], &roles[places[0]] + places.size(), kRest);
  Index count = 0;
  for (Index k = 0; k < places.size(); ++k) count += roles[places[k]] == kRest;
  return count;
}

void move_to_core(const Placement& places, Roles& roles) {
  for (Index k = 0; k < places.size(); ++k) roles[places[k]] = roles[places[k]] == kAbsent ? kAbsent : kCore;
}

Indices with_role(const Roles& roles, Role role) {
  return where(length(roles), [&](Index i) { return roles[i] == role; });
}

}  // namespace

void KktSolver::cover_data(const Indices& columns, Nodes& rest) {
  // Tall data alone needs no search.
  if (Indices rows = where(a_->rows, [&](Index i) { return weights_[i] != 0; });
      rows.size() >= columns.size() && std::ranges::any_of(a_->blocks, [&](const Block& block) {
        return block.copies == 1 && is_data(block.matrix) && block.rows.size() == a_->rows &&
               block.columns.size() + kNarrow >= a_->columns;
      })) {
    core_ = {{}, columns}, rest = {std::move(rows), {}}, negatives_ = 0;
    return;
  }
  Roles row_roles(a_->rows), column_roles(a_->columns, kAbsent);
  for (Index i = 0; i < a_->rows; ++i) row_roles[i] = weights_[i] != 0 ? kRest : kAbsent;
  for (const int j : columns) column_roles[j] = kRest;
  for (const Block& block : q_->blocks) {
    if (is_data(block.matrix)) move_to_core(block.columns, column_roles);
  }
  std::vector<const Block*> bulk, flat;
  for (const Block& block : a_->blocks) {
    if (!is_data(block.matrix) || block.matrix.entries() == 0) continue;
    if (block.columns.size() <= std::min(kNarrow, block.rows.size())) {
      move_to_core(block.columns, column_roles);
    } else {
      (block.rows.size() <= kNarrow ? flat : bulk).push_back(&block);
    }
  }
  const auto is_open = [&](const Block* block) {
    return count_rest(block->columns, column_roles) > 0 && count_rest(block->rows, row_roles) > 0;
  };
  for (const auto& blocks : {bulk, flat}) {
    // Blocks that share rows or columns must be covered from the same side, or the core pays for both.
    Roles by_rows = row_roles, by_columns = column_roles;
    for (const Block* block : blocks) {
      if (is_open(block)) move_to_core(block->rows, by_rows), move_to_core(block->columns, by_columns);
    }
    const auto gain = [](const Roles& after, const Roles& before) {
      return std::ranges::count(after, kCore) - std::ranges::count(before, kCore);
    };
    gain(by_rows, row_roles) < 0.7 * gain(by_columns, column_roles) ? row_roles.swap(by_rows)
                                                                    : column_roles.swap(by_columns);
  }
  core_ = {with_role(row_roles, kCore), {}};
  rest = {with_role(row_roles, kRest), {}};
  for (const int j : columns) (column_roles[j] == kCore ? core_ : rest).columns.push_back(j);
  const auto others = std::ranges::stable_partition(core_.rows, [&](int i) { return weights_[i] > 0; });
  negatives_ = length(core_.rows) - length(others);
}

void KktSolver::link(Nodes rest) {
  if (rest.columns.empty() || (rest.rows.empty() && q_->empty())) {
    loose_ = std::move(rest), linked_ = last_rest_ = {}, ldl_.reset();
    return;
  }
  if (rest == last_rest_ && core_.columns == last_core_columns_ && a_->rows == steady_rows_) return;
  last_rest_ = {};
  Indices all_columns = rest.columns;
  all_columns.insert(all_columns.end(), core_.columns.begin(), core_.columns.end());
  const Sparse in_a = Submatrix(*a_, rest.rows, rest.columns).to_sparse();
  const Sparse in_q = Submatrix(*q_, rest.columns, all_columns).to_sparse();

  Indices node(rest.columns.size(), -1);
  for (const int j : in_a.index) node[j] = 0;
  loose_ = linked_ = {};
  for (Index j = 0; j < length(rest.columns); ++j) {
    const bool coupled = node[j] == 0 || in_q.count(j) > 1 || (in_q.count(j) == 1 && in_q.index[in_q.start[j]] != j);
    node[j] = coupled ? static_cast<int>(linked_.size()) : -1;
    (coupled ? linked_ : loose_).columns.push_back(rest.columns[j]);
  }
  Sparse couplings;
  for (Index j = 0; j < length(rest.columns); ++j) {
    if (node[j] < 0) continue;
    for (Index k = in_q.start[j]; k < in_q.start[j + 1]; ++k) {
      if (in_q.index[k] < j && node[in_q.index[k]] >= 0) couplings.push(node[in_q.index[k]], in_q.value[k]);
    }
    couplings.end_row();
  }
  for (Index i = 0; i < length(rest.rows); ++i) {
    (in_a.count(i) > 0 ? linked_ : loose_).rows.push_back(rest.rows[i]);
    for (Index k = in_a.start[i]; k < in_a.start[i + 1]; ++k) couplings.push(node[in_a.index[k]], in_a.value[k]);
    if (in_a.count(i) > 0) couplings.end_row();
  }
  couplings.columns = couplings.rows();
  ldl_.emplace(couplings, length(linked_.columns));
  if (a_->rows == steady_rows_) last_rest_ = std::move(rest), last_core_columns_ = core_.columns;
}

Vector KktSolver::loose_row_weights() const {
  if (core_.rows.empty() && linked_.rows.empty()) return weights_;
  Vector weights = Vector::Zero(a_->rows);
  for (const int i : loose_.rows) weights[i] = weights_[i];
  return weights;
}

double KktSolver::plan(const Operator& a, const Operator& q, const Indices& columns, View weights, Index steady_rows) {
  a_ = &a, q_ = &q, weights_ = weights, steady_rows_ = steady_rows;
  Nodes rest;
  cover_data(columns, rest);
  if (core_.size() > kLargestCore) return fresh_cost_ = kInfinity;
  link(std::move(rest));

  const double density = a.entries() / std::max(1.0, static_cast<double>(a.rows) * a.columns), order = core_.size();
  const auto cost_of = [&](const Indices& loose, const Indices& core) {
    return gram_cost(loose.size(), core.size(), density * loose.size() * core.size());
  };
  const double by_columns = cost_of(loose_.rows, core_.columns);
  fresh_cost_ = by_columns + cost_of(loose_.columns, core_.rows) + order * order * (1.5 + kProductCost * order / 5);
  if (ldl_) {
    fresh_cost_ +=
        ldl_->cost() + 0.2 * ldl_->entries() * order + linked_.size() * order * (1 + kProductCost * order / 2);
  }
  if (a.rows > steady_rows || by_columns < 0.2 * fresh_cost_) return fresh_cost_;
  return fresh_cost_ - by_columns * (1 - column_gram_.stale_share(loose_row_weights(), core_.columns));
}

double KktSolver::solve_cost() const {
  const double rest = 2.0 * (a_->rows + a_->columns) + (ldl_ ? 4.0 * ldl_->entries() : 0.0);
  return 0.2 * square(core_.size()) + (is_normal_form() ? 0 : rest + (core_.size() > 0 ? 2 * a_->cost() : 0));
}

void KktSolver::add_loose_nodes(Precision precision) {
  const Index columns = length(core_.columns), rows = length(core_.rows);
  auto in_columns = factor_.block(negatives_, negatives_, columns, columns);
  if (columns > 0 && !loose_.rows.empty()) {
    const Vector weights = loose_row_weights();
    const Index passing = a_->rows - steady_rows_;
    in_columns += column_gram_.update(*a_, weights.head(steady_rows_), core_.columns, precision);
    add_gram(*a_, sequence(passing, steady_rows_), weights.tail(passing), core_.columns, in_columns);
  }
  if (rows == 0 || loose_.columns.empty()) return;
  if (a_->rows > steady_rows_) row_gram_ = {};
  const DenseView gram = row_gram_.update(a_->transposed(), inverse_diagonal_, core_.rows, precision);
  const Index others = rows - negatives_;
  factor_.topLeftCorner(negatives_, negatives_) -= gram.topLeftCorner(negatives_, negatives_);
  factor_.bottomLeftCorner(others, negatives_) -= gram.bottomLeftCorner(others, negatives_);
  factor_.bottomRightCorner(others, others) -= gram.bottomRightCorner(others, others);
}

void KktSolver::add_linked_nodes(View p) {
  const Index columns = length(linked_.columns), rows = length(linked_.rows);
  Vector diagonal(columns + rows);
  diagonal << gather(p, linked_.columns), -gather(weights_, linked_.rows).cwiseInverse();
  ldl_->factor(diagonal, rows == 0 || diagonal.tail(rows).maxCoeff() < 0);
  if (core_.size() == 0) return;
  const Indices first(core_.rows.begin(), core_.rows.begin() + negatives_),
      last(core_.rows.begin() + negatives_, core_.rows.end());
  Dense border = allocate(core_.size(), columns + rows);
  border.setZero();
  auto of_columns = border.middleRows(negatives_, length(core_.columns));
  Submatrix(*a_, first, linked_.columns).add_to(border.topLeftCorner(negatives_, columns));
  Submatrix(*a_, last, linked_.columns).add_to(border.bottomLeftCorner(length(last), columns));
  Submatrix(*q_, linked_.columns, core_.columns).add_to(of_columns.leftCols(columns), true);
  Submatrix(*a_, linked_.rows, core_.columns).add_to(of_columns.rightCols(rows), true);
  ldl_->subtract_complement(std::move(border), factor_);
}

void KktSolver::factor(View p, Precision precision, Precision of_rows) {
  if (!std::isfinite(fresh_cost_)) throw MemoryError(text("a dense factor of order ", core_.size(), " is too large"));
  const Index columns = length(core_.columns), others = length(core_.rows) - negatives_;
  if (q_diagonal_.size() == 0 && !is_normal_form()) q_diagonal_ = q_->diagonal();
  const Vector with_q = q_diagonal_.size() ? Vector(p + q_diagonal_) : Vector(p);
  inverse_diagonal_.setZero(a_->columns);
  for (const int j : loose_.columns) inverse_diagonal_[j] = 1 / with_q[j];

  if (factor_.rows() != core_.size()) factor_ = Dense(), factor_ = allocate(core_.size(), core_.size());
  factor_.setZero();
  const Indices first(core_.rows.begin(), core_.rows.begin() + negatives_),
      last(core_.rows.begin() + negatives_, core_.rows.end());
  factor_.diagonal() << -gather(weights_, first).cwiseInverse(), gather(p, core_.columns),
      -gather(weights_, last).cwiseInverse();
  Submatrix(*q_, core_.columns, core_.columns).add_to(factor_.block(negatives_, negatives_, columns, columns), true);
  Submatrix(*a_, first, core_.columns).add_to(factor_.block(negatives_, 0, columns, negatives_), true);
  Submatrix(*a_, last, core_.columns).add_to(factor_.block(negatives_ + columns, negatives_, others, columns));
  const bool is_rough = !needs_precision_ && (is_row_form() ? of_rows == Precision::rough
                                                            : precision == Precision::rough && is_normal_form());
  add_loose_nodes(is_rough ? Precision::rough : Precision::full);
  if (linked_.size() > 0) add_linked_nodes(with_q);
  const Vector diagonal = factor_.diagonal();
  is_exact_ = factor_signed(factor_, negatives_) == 0;
  if (is_rough && !tolerates_rough(factor_, diagonal)) needs_precision_ = true, factor(p);
}

void KktSolver::solve_rest(Vector& x, Vector& y) const {
  const Index columns = length(linked_.columns), rows = length(linked_.rows);
  Vector linked(columns + rows);
  linked << gather(x, linked_.columns), gather(y, linked_.rows);
  x.array() *= inverse_diagonal_.array();
  y.array() *= -weights_.array();
  for (const int i : core_.rows) y[i] = 0;
  if (linked.size() == 0) return;
  ldl_->solve(linked);
  scatter(linked.head(columns), linked_.columns, x), scatter(linked.tail(rows), linked_.rows, y);
}

void KktSolver::subtract_couplings(const Vector& x, const Vector& y, Vector* rx, Vector* ry) const {
  const bool has_x = (x.array() != 0).any();
  if (ry && has_x) *ry -= a_->times(x);
  if (rx && has_x && !q_->empty()) *rx -= q_->times(x);
  if (rx && (y.array() != 0).any()) *rx -= a_->transposed_times(y);
}

void KktSolver::solve(Vector& x, Vector& y) const {
  const bool wants_y = y.size() > 0;
  if (is_normal_form() && !wants_y) {
    Vector core = gather(x, core_.columns);
    solve_signed(factor_, 0, core);
    x.setZero();
    return scatter(core, core_.columns, x);
  }
  if (!wants_y) y.setZero(a_->rows);
  const Index columns = length(core_.columns);
  const std::span first = std::span(core_.rows).first(negatives_), last = std::span(core_.rows).subspan(negatives_);
  Vector core(core_.size()), core_x = Vector::Zero(x.size()), core_y = Vector::Zero(y.size());
  if (core.size() > 0) {
    Vector rest_x = x, rest_y = y, rx = x, ry = y;
    solve_rest(rest_x, rest_y);
    subtract_couplings(rest_x, rest_y, columns > 0 ? &rx : nullptr, core_.rows.empty() ? nullptr : &ry);
    core << gather(ry, first), gather(rx, core_.columns), gather(ry, last);
    solve_signed(factor_, negatives_, core);
    scatter(core.head(negatives_), first, core_y), scatter(core.tail(length(last)), last, core_y);
    scatter(core.segment(negatives_, columns), core_.columns, core_x);
    const bool has_columns = !loose_.columns.empty() || !linked_.columns.empty();
    const bool has_rows = !linked_.rows.empty() || (wants_y && !loose_.rows.empty());
    subtract_couplings(core_x, core_y, has_columns ? &x : nullptr, has_rows ? &y : nullptr);
  }
  solve_rest(x, y);
  x += core_x;
  wants_y ? void(y += core_y) : y.resize(0);
}

// Eliminating the columns leaves their equations exact, so only those of the rows have a residual. Refining x alone
// would multiply the factor's error by the matrix's condition.
std::optional<Vector> KktSolver::solve_closely(const Vector& rhs, double accuracy, bool thorough) const {
  if (!is_exact_) return std::nullopt;
  Vector x = rhs, y = Vector::Zero(a_->rows);
  solve(x, y);
  for (double last = kInfinity;;) {
    Vector dx = Vector::Zero(x.size()), dy = (weights_.array() > 0).select(y.cwiseQuotient(weights_) - a_->times(x), 0);
    const double error = weights_.dot(dy.cwiseAbs2());
    const bool gains = error < 0.01 * std::exchange(last, error);
    if (error <= square(accuracy) * rhs.dot(x) * (thorough && gains ? 1e-4 : 1)) return x;
    if (!gains) return std::nullopt;
    solve(dx, dy);
    x += dx, y += dy;
  }
}

}  // namespace sartor
