#include "sartor/generate/draft.h"

#include <unordered_map>

namespace sartor {
namespace {

Affine with_rows(Affine a, Index rows) {
  a.columns = rows ? a.size() / rows : 0, a.rows = rows;
  return a;
}

// The rows as a sum of selections, if each has the same few entries: the k-th selection takes the k-th of each row.
std::vector<Placement> as_selections(const Sparse& rows) {
  constexpr Index kMost = 3;
  const Index depth = rows.count(0);
  Indices used = rows.index;
  std::ranges::sort(used);
  const bool even = std::ranges::all_of(sequence(rows.rows()), [&](int i) { return rows.count(i) == depth; });
  if (!even || depth > kMost || std::ranges::adjacent_find(used) != used.end()) return {};
  std::vector<Placement> selections;
  for (Index k = 0; k < depth; ++k) {
    Indices places(rows.rows());
    Vector scale(rows.rows());
    for (Index i = 0; i < rows.rows(); ++i) places[i] = rows.index[i * depth + k], scale[i] = rows.value[i * depth + k];
    selections.emplace_back(std::move(places), std::move(scale));
  }
  return selections;
}

// A lazy P stays lazy under a sum or a difference of variables, as in the dual of support vector regression.
bool add_lazy_quadratic(Draft& draft, const Affine& z, const Matrix& matrix, double weight) {
  if (!matrix.is_lazy() || !z.varies || !z.blocks.empty() || z.size() != matrix.rows()) return false;
  const std::vector<Placement> selections = as_selections(z.structure);
  if (selections.size() < 2) return false;
  Vector pull(z.size());
  matrix.multiply(2 * weight * z.offset, pull);
  draft.constant += z.offset.dot(pull) / 2;
  for (Placement rows : selections) {
    rows.add(pull, draft.cost, Entries::plain);
    rows.rescale(Vector::Constant(draft.columns, 2 * weight));
    for (const Placement& columns : selections) draft.quadratic.push_back({matrix, rows, columns});
  }
  return true;
}

}  // namespace

// Adds weight * z' P z, for z = B x + b, as x'(2 weight B'P B)x / 2 and the rest.
void add_quadratic(Draft& draft, Affine z, const Matrix& matrix, double weight) {
  if (weight == 0 || add_lazy_quadratic(draft, z, matrix, weight)) return;
  z = with_rows(std::move(z), z.size());
  const Affine pull = scaled(product(matrix, z), Vector::Constant(z.size(), 2 * weight));
  draft.constant += z.offset.dot(pull.offset) / 2;
  Affine result;
  if (z.blocks.empty()) {
    z.structure.columns = draft.columns;
    result = mapped(transposed(z.structure), pull, draft.columns, 1);
  } else {
    const Operator map{z.size(), draft.columns, into_blocks(z, false)};
    Dense by_row(draft.columns, z.size());
    for (Index i = 0; i < z.size(); ++i) by_row.col(i) = map.transposed_times(Vector::Unit(z.size(), i));
    result = product(Matrix(std::move(by_row)), pull);
  }
  draft.cost += result.offset;
  for (Block& block : into_blocks(result, false)) draft.quadratic.push_back(std::move(block));
}

namespace {

// Moves the offset of an argument that selects and scales variables into the draft's quadratic centre.
void extract_center(Draft& draft, Affine& argument) {
  if (!argument.varies || !argument.blocks.empty() || !argument.offset.any()) return;
  const std::vector<Placement> selections = as_selections(argument.structure);
  if (selections.size() != 1 || !selections[0].read(Vector::Ones(draft.columns), Entries::absolute).all()) return;
  draft.quadratic_center.setZero(draft.columns);
  for (Index i = 0; i < argument.size(); ++i)
    draft.quadratic_center[selections[0][i]] = -argument.offset[i] / selections[0].scale(i);
  argument.offset.setZero();
}

// An inequality whose offset is infinite holds always, or never.
PiecewiseTable constraint_table(Draft& draft, int spec, TermSpec::Kind kind, Affine& argument) {
  const Piecewise set = Piecewise::indicator(kind == TermSpec::zero ? 0 : -kInfinity, 0);
  if (finite(argument.offset) || kind == TermSpec::zero) return {set, argument.size()};
  PiecewiseTable table;
  for (double& offset : argument.offset) {
    table.push(std::isinf(offset) ? Piecewise{} : set);
    if (offset == kInfinity && !std::exchange(draft.infeasible, true)) draft.conflict = {{spec, table.size() - 1}};
    if (std::isinf(offset)) offset = 0;
  }
  return table;
}

// The interior-point method needs every piece to have a real cost, so weights of zero go into the table.
void absorb_zero_weights(DraftTerm& term) {
  if ((term.weight.offset.array() != 0).all()) return;
  PiecewiseTable table;
  Vector& weights = term.weight.offset;
  term.table.for_runs(0, term.table.size(), [&](const Piecewise& f, Index begin, Index end) {
    for (Index first = begin, i = begin + 1; i <= end; ++i) {
      if (i < end && (weights[i] == 0) == (weights[first] == 0)) continue;
      table.push(weights[first] == 0 ? 0 * f : f, i - first);
      first = i;
    }
  });
  weights = (weights.array() == 0).select(1, weights);
  term.table = std::move(table);
}

// Adds a piecewise term to another of the same argument, so that the data is passed over once.
void fuse(DraftTerm& kept, const DraftTerm& other) {
  PiecewiseTable table;
  std::tuple<Index, Index, double> last{-1, 0, 0};
  for (Index i = 0; i < kept.table.size(); ++i) {
    const double ratio = other.weight.offset[i] / kept.weight.offset[i];
    const std::tuple key{kept.table.run_of(i), other.table.run_of(i), ratio};
    key == std::exchange(last, key) ? void(++table.ends.back()) : table.push(kept.table[i] + ratio * other.table[i]);
  }
  kept.table = std::move(table);
  if (other.tilt.size()) kept.tilt = other.tilt;
}

bool has_finite_pieces(const PiecewiseTable& table) {
  return std::ranges::all_of(table.kinds, [](const Piecewise& f) {
    return !f.empty() && std::ranges::all_of(f.pieces, [](const Piece& p) {
      return std::isfinite(p.at + p.value + p.slope + p.curvature);
    });
  });
}

// Takes the coefficients of a placeholder out of a constraint's level. Each is in one row at most.
Vector take_weights(Affine& level, const Slot& slot, Index variables) {
  Vector weights = Vector::Zero(slot.count());
  Sparse rest(level.structure.columns);
  for (Index i = 0; i < level.structure.rows(); ++i) {
    for (Index k = level.structure.start[i]; k < level.structure.start[i + 1]; ++k) {
      const int j = level.structure.index[k];
      j < variables ? rest.push(j, level.structure.value[k])
                    : void(weights[j - slot.first] += level.structure.value[k]);
    }
    rest.end_row();
  }
  level.structure = std::move(rest);
  return weights;
}

}  // namespace

Draft make_draft(const Description& description, const Inputs& inputs, std::vector<Slot>& outputs, bool keeps_center) {
  Indices wanted{description.objective};
  for (const TermSpec& spec : description.terms) {
    for (const int index : {spec.argument, spec.form, spec.level}) {
      if (index != kNone) wanted.push_back(index);
    }
  }
  Evaluator evaluator(description, inputs, wanted);
  for (const int index : description.outputs) outputs.push_back(evaluator.slot(index));

  Draft draft;
  draft.columns = evaluator.variables(), draft.kind.assign(draft.columns, 0);
  const Affine objective = evaluator.take_affine(description.objective);
  const Vector gradient = objective.gradient(evaluator.columns());
  const auto coefficients = [&](int index) {
    return gradient.segment(evaluator.slot(index).first, evaluator.slot(index).count());
  };
  draft.cost = gradient.head(draft.columns), draft.constant = objective.offset.sum();
  if (!finite(gradient) || !std::isfinite(draft.constant)) inputs.reject_non_finite();

  std::unordered_map<int, Index> by_argument;
  for (int index = 0; index < length(description.terms); ++index) {
    const TermSpec* current = &description.terms[index];
    DraftTerm term;
    Affine argument = evaluator.take_affine(current->argument);
    // A function of no entries is zero, so its epigraph constraint reduces to "level <= 0".
    static const TermSpec kLinearInequality{TermSpec::at_most_zero, kNone};
    if (argument.size() == 0 && current->level != kNone) {
      argument = evaluator.take_affine(current->level);
      if (current->value != kNone) take_weights(argument, evaluator.slot(current->value), draft.columns);
      current = &kLinearInequality;
    }
    const TermSpec& spec = *current;
    if (spec.kind == TermSpec::quadratic) {
      if (!finite(argument.offset)) inputs.reject_non_finite();
      QuadraticForm form{std::move(argument), evaluator.take_matrix(spec.form), coefficients(spec.value)[0]};
      if (evaluator.is_indefinite(spec.form)) {
        draft.indefinite_forms.push_back(std::move(form));
      } else if (form.argument.size() > 0) {
        if (keeps_center && std::ranges::count(description.terms, TermSpec::quadratic, &TermSpec::kind) == 1)
          extract_center(draft, form.argument);
        add_quadratic(draft, std::move(form.argument), form.matrix, form.weight);
      }
      continue;
    }
    term.shape = spec.call.shape_for(argument.rows, argument.columns);
    if (spec.kind == TermSpec::function) term.call = &spec.call;
    if (spec.kind == TermSpec::function && spec.form != kNone) {
      const Vector data = evaluator.take_affine(spec.form).offset;
      if (!finite(data)) inputs.reject_non_finite();
      term.shape.constants.insert(term.shape.constants.end(), data.begin(), data.end());
    }
    if (spec.kind == TermSpec::piecewise)
      term.table = evaluator.take_forms(spec.form).broadcast(argument.rows, argument.columns).table;
    if (spec.kind == TermSpec::zero || spec.kind == TermSpec::at_most_zero)
      term.table = constraint_table(draft, index, spec.kind, argument);
    term.is_constraint = spec.value == kNone || spec.level != kNone;
    if (argument.size() == 0) continue;

    Vector weights = Vector::Ones(term.shape.groups);
    Index rows = term.shape.groups, height = argument.rows;
    if (spec.level != kNone) {
      Affine level = evaluator.take_affine(spec.level);
      if (spec.value != kNone) weights = take_weights(level, evaluator.slot(spec.value), draft.columns);
      if ((level.offset.array() == -kInfinity).all()) continue;
      rows = level.size(), height = level.rows;
      term.level = with_rows(scaled(std::move(level), Vector::Constant(rows, -1)), rows);
      if (!finite(term.level->offset)) inputs.reject_non_finite();
    } else if (spec.value != kNone) {
      weights = coefficients(spec.value);
    }
    if ((weights.array() < 0).any())
      throw InputError("a convex term has a negative weight, so the model is not convex");
    if (!finite(argument.offset) || !has_finite_pieces(term.table)) inputs.reject_non_finite();
    term.weight = with_rows(Affine::constant(weights), rows);
    if (spec.linear != kNone) term.tilt = with_rows(Affine::constant(coefficients(spec.linear)), rows);
    if (!argument.varies) argument.varies = true, argument.structure = Sparse(evaluator.columns(), argument.size());
    term.argument = with_rows(std::move(argument), rows);
    if (!term.call && !term.level) absorb_zero_weights(term);
    term.origins = {{index, rows, height}};
    if (spec.kind == TermSpec::piecewise && !term.level) {
      const auto [earlier, is_first] = by_argument.try_emplace(spec.argument, length(draft.terms));
      if (!is_first) {
        fuse(draft.terms[earlier->second], term);
        continue;
      }
    }
    draft.terms.push_back(std::move(term));
  }
  return draft;
}

}  // namespace sartor
