#include "sartor/reductions/substitution.h"

#include <map>

#include "sartor/linalg/runtime.h"
#include "sartor/operators/submatrix.h"
#include "sartor/termination/residual_evaluator.h"
#include "sartor/termination/tolerances.h"

namespace sartor {
namespace {

// Breakpoints move into the offsets where that shrinks the rows' arguments by this factor.
constexpr double kMaxArgumentFraction = 1e-3;

using EntryList = std::vector<Substitution::Entry>;

// Partitions the entries so that all those of one column, and all those of one intercept, are in the same group.
std::vector<EntryList> group_entries(const EntryList& entries, Index column_count) {
  Indices parent = sequence(column_count);
  const auto find_root = [&](int node) {
    while (parent[node] != node) node = parent[node] = parent[parent[node]];
    return node;
  };
  for (const Substitution::Entry& entry : entries) parent[find_root(entry.column)] = find_root(entry.intercept);
  std::map<int, EntryList> by_root;
  for (const Substitution::Entry& entry : entries) by_root[find_root(entry.intercept)].push_back(entry);
  std::vector<EntryList> groups;
  for (auto& [root, group] : by_root) groups.push_back(std::move(group));
  return groups;
}

Indices list_distinct(const EntryList& entries, int Substitution::Entry::* member) {
  Indices indices;
  for (const Substitution::Entry& entry : entries) indices.push_back(entry.*member);
  std::ranges::sort(indices);
  indices.erase(std::unique(indices.begin(), indices.end()), indices.end());
  return indices;
}

bool intersects(const Placement& placement, const Vector& marks) {
  return placement.read(marks, Entries::absolute).any();
}

// A group's columns after the subtraction, on the rows where they can be nonzero.
struct CenteredColumns {
  Indices rows, columns;
  Dense transposed;
};

// Moves the group's columns out of every block of `remainder` that shares rows with its intercepts.
CenteredColumns extract_centered_columns(const Operator& a, const EntryList& group, Operator& remainder) {
  CenteredColumns centered{{}, list_distinct(group, &Substitution::Entry::column), {}};
  const Indices intercepts = list_distinct(group, &Substitution::Entry::intercept);
  const auto mark_columns = [&](const Indices& columns) {
    Vector marks = Vector::Zero(a.columns);
    scatter(Vector::Ones(length(columns)), columns, marks);
    return marks;
  };
  const Vector column_marks = mark_columns(centered.columns);
  const Vector intercept_rows = a.on_columns(intercepts).times(mark_columns(intercepts), Entries::absolute);
  Operator affected{a.rows, a.columns, {}};
  for (Block& block : remainder.blocks) {
    if (!intersects(block.rows, intercept_rows) || !intersects(block.columns, column_marks)) continue;
    affected.blocks.push_back(block);
    block.columns.rescale(1 - column_marks.array());
  }
  const Vector row_marks = intercept_rows + affected.times(column_marks, Entries::absolute);
  centered.rows = where(a.rows, [&](Index i) { return row_marks[i] != 0; });
  centered.transposed = allocate(length(centered.columns), length(centered.rows));
  centered.transposed.setZero();
  Submatrix(affected, centered.rows, centered.columns).add_to(centered.transposed, true);

  const Sparse by_intercept = transposed(Submatrix(a, centered.rows, intercepts).to_sparse());
  const Indices column_index = places_of(centered.columns, a.columns);
  const Indices intercept_index = places_of(intercepts, a.columns);
  std::vector<EntryList> entries_of(intercepts.size());
  for (const Substitution::Entry& entry : group) entries_of[intercept_index[entry.intercept]].push_back(entry);
  for (Index p = 0; p < length(intercepts); ++p) {
    for (Index k = by_intercept.start[p]; k < by_intercept.start[p + 1]; ++k) {
      double* row = centered.transposed.col(by_intercept.index[k]).data();
      for (const Substitution::Entry& entry : entries_of[p]) {
        double& value = row[column_index[entry.column]];
        value = std::fma(-entry.factor, by_intercept.value[k], value);
      }
    }
  }
  return centered;
}

void translate_penalty(const Vector& origin, Vector costs, StandardForm& model) {
  PiecewiseTable table;
  model.penalties().for_runs(0, origin.size(), [&](const Piecewise& g, Index begin, Index end) {
    for (Index first = begin, j = begin + 1; j <= end; ++j) {
      if (j < end && origin[j] == origin[first]) continue;
      Piecewise translated = of_affine(g, 1, origin[first]);
      // The value at the new origin is a constant, which must not count towards the objective's scale.
      const double value = origin[first] == 0 ? 0 : translated.value(translated.inside(0));
      for (Index k = 0; k < length(translated.pieces); ++k) {
        Piece& piece = translated.pieces[k];
        if (origin[first] != 0 && piece.curvature == 0)
          piece = piece.about(Interval{translated.start(k), piece.end}.clamp(0));
        piece.value -= value;
      }
      model.constant += (j - first) * value;
      table.push(std::move(translated), j - first);
      first = j;
    }
  });
  model.penalty = Term(std::make_shared<PiecewiseFunction>(std::move(table)), {}, std::move(costs));
  model.penalty.offset = model.rows();
}

// max(y - z, 0.1 (z - y)) holds its targets as breakpoints, which the translated offsets must be measured from.
void move_breakpoints_into_offsets(Term& term, StandardForm& model) {
  if (!table_of(term)) return;
  auto offsets = part(model.b, term);
  PiecewiseTable table;
  bool has_moved = false;
  table_of(term)->for_runs(0, term.size(), [&](const Piecewise& f, Index begin, Index end) {
    auto run = offsets.segment(begin, end - begin);
    const double breakpoint = find_nearest_breakpoint(f, run[0]);
    if (!((run.array() - breakpoint).abs().sum() < kMaxArgumentFraction * run.lpNorm<1>()))
      return table.push(f, end - begin);
    Piecewise moved = of_affine(f, 1, breakpoint);
    for (Piece& piece : moved.pieces) piece = piece.curvature == 0 ? piece.about(0) : piece;
    table.push(std::move(moved), end - begin);
    run.array() -= breakpoint;
    for (Index k = begin; k < end; ++k) model.constant += term.tilt(k) * breakpoint;
    has_moved = true;
  });
  if (has_moved) term = term.with_function(std::make_shared<PiecewiseFunction>(std::move(table)));
}

// An origin far from the solution has rounded away digits of the offsets that the solution depends on.
bool has_lost_digits(const StandardForm& original, const StandardForm& reduced, const Vector& origin, const Vector& u) {
  if (origin.size() == 0 || reduced.offset_magnitudes.size() == 0) return false;
  const Vector untranslated = (origin + u).cwiseAbs();
  if ((origin.array().abs() <= kMaxRoundingGrowth * untranslated.array()).all()) return false;
  const Vector at_origin = reduced.a.times(origin.cwiseAbs(), Entries::absolute);
  const Vector at_solution = reduced.a.times(untranslated, Entries::absolute) + original.b.cwiseAbs();
  return (at_origin.array() > kMaxRoundingGrowth * at_solution.array()).any();
}

}  // namespace

double find_nearest_breakpoint(const Piecewise& f, double z) {
  double nearest = f.lower;
  for (const Piece& piece : f.pieces) {
    if (std::abs(piece.end - z) < std::abs(nearest - z)) nearest = piece.end;
  }
  return std::isfinite(nearest) ? nearest : 0;
}

// Extended precision keeps the intercept correctly rounded where its terms cancel.
Vector Substitution::compute_original_variables(View u) const {
  Eigen::VectorX<long double> x = u.cast<long double>();
  if (origin.size() > 0) x += origin.cast<long double>();
  for (const Entry& entry : entries) x[entry.intercept] -= static_cast<long double>(entry.factor) * u[entry.column];
  return x.cast<double>();
}

Vector Substitution::compute_new_variables(View x) const {
  Eigen::VectorX<long double> u = x.cast<long double>();
  if (origin.size() > 0) u -= origin.cast<long double>();
  for (const Entry& entry : entries) u[entry.intercept] += entry.factor * u[entry.column];
  return u.cast<double>();
}

Operator Substitution::transform_operator(const Operator& a) const {
  if (entries.empty()) return a;
  Operator result = a;
  std::vector<Block> new_blocks;
  // The outputs of one data matrix give equal columns, which share one block again.
  std::optional<CenteredColumns> pending;
  Index copies = 0;
  const auto flush = [&] {
    if (!pending) return;
    new_blocks.push_back({Matrix(std::move(pending->transposed)).transposed(), Placement(std::move(pending->rows)),
                          Placement(std::move(pending->columns)), copies});
  };
  for (const EntryList& group : group_entries(entries, a.columns)) {
    CenteredColumns centered = extract_centered_columns(a, group, result);
    const bool is_copy = pending && pending->transposed.rows() == centered.transposed.rows() &&
                         pending->transposed.cols() == centered.transposed.cols() &&
                         pending->rows.back() < centered.rows.front() && pending->transposed == centered.transposed;
    if (is_copy) {
      pending->rows.insert(pending->rows.end(), centered.rows.begin(), centered.rows.end());
      pending->columns.insert(pending->columns.end(), centered.columns.begin(), centered.columns.end());
      ++copies;
    } else if (!centered.rows.empty()) {
      flush();
      pending = std::move(centered);
      copies = 1;
    }
  }
  flush();
  std::erase_if(result.blocks, [&](const Block& block) { return !intersects(block.columns, Vector::Ones(a.columns)); });
  std::ranges::move(new_blocks, std::back_inserter(result.blocks));
  return result;
}

StandardForm Substitution::transform_model(const StandardForm& model, Operator transformed_a) const {
  StandardForm result = model;
  result.a = std::move(transformed_a);
  Vector costs = model.get_costs();
  const Vector shift = origin.size() > 0 ? origin : Vector::Zero(model.columns());
  const Vector from_center = model.q_center.size() > 0 ? Vector(shift - model.q_center) : shift;
  const Vector q_gradient = model.q_times(from_center);
  result.q_center = {};
  result.constant += shift.dot(costs) + from_center.dot(q_gradient) / 2;
  costs += q_gradient;
  if (shift.any()) {
    result.b = model.arguments(shift);
    result.offset_magnitudes = compute_row_magnitudes(model, shift);
    if (model.offset_magnitudes.size() > 0) result.offset_magnitudes += model.offset_magnitudes;
    for (Term& term : result.terms) move_breakpoints_into_offsets(term, result);
  }
  std::vector<char> is_intercept(model.columns(), false);
  for (const Entry& entry : entries) {
    costs[entry.column] -= entry.factor * costs[entry.intercept];
    is_intercept[entry.intercept] = true;
  }
  // The row of an intercept has gained entries.
  std::erase_if(result.owners, [&](const StandardForm::Owner& owner) { return is_intercept[owner.column]; });
  translate_penalty(shift, std::move(costs), result);
  return result;
}

StandardForm SubstitutionReduction::apply(const StandardForm& model) {
  if (!transformed_a_) transformed_a_ = substitution_.transform_operator(model.a);
  return substitution_.transform_model(model, *transformed_a_);
}

void SubstitutionReduction::map_start(const StandardForm&, Vector& x, Vector&) const {
  if (x.size() > 0) x = substitution_.compute_new_variables(x);
}

bool SubstitutionReduction::invert(const StandardForm& original, const StandardForm& reduced, double,
                                   SolveSummary& summary) const {
  if (summary.status == Status::infeasible || summary.status == Status::unbounded) return true;
  Iterate& point = summary.point;
  if (!is_limit_reached(summary.status) && has_lost_digits(original, reduced, substitution_.origin, point.x)) {
    point = {};
    return false;
  }
  Vector x = substitution_.compute_original_variables(point.x);
  for (Index j = 0; substitution_.origin.size() > 0 && j < x.size(); ++j) {
    // A variable at a breakpoint returns to exactly that breakpoint.
    const Piecewise& before = original.penalties()[j];
    const Piecewise& after = reduced.penalties()[j];
    if (point.x[j] == after.lower) x[j] = before.lower;
    for (Index k = 0; k < length(after.pieces); ++k) {
      if (point.x[j] == after.pieces[k].end) x[j] = before.pieces[k].end;
    }
  }
  x = original.within_bounds(std::move(x));

  // The value is that of the rounded point, evaluated in the coordinates where its terms do not cancel.
  const Vector rounded = reduced.within_bounds(substitution_.compute_new_variables(x));
  if (rounded != point.x) {
    const double change = reduced.evaluate_objective(rounded) - reduced.evaluate_objective(point.x);
    if (std::isfinite(change)) summary.value += change;
  }
  // The gradient of the Lagrangian is the same in both coordinates, since its entry for each intercept is zero.
  point.aty += reduced.get_costs() - original.get_costs();
  point.x = std::move(x);
  return true;
}

}  // namespace sartor
