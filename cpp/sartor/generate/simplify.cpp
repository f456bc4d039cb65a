// Passes that make the way a model is spelt irrelevant to the engines.
#include <map>
#include <ranges>
#include <tuple>

#include "sartor/generate/draft.h"

namespace sartor {
namespace {

constexpr Index kSmallTerm = 256, kManyTerms = 6;

template <class Member>
Affine stacked(const std::vector<DraftTerm*>& terms, Member member) {
  std::vector<Affine> parts;
  for (DraftTerm* term : terms) parts.push_back(std::move(member(*term)));
  return concatenated(std::move(parts), 0);
}

DraftTerm merged(const std::vector<DraftTerm*>& terms) {
  DraftTerm all;
  all.call = terms[0]->call, all.shape = terms[0]->shape, all.is_constraint = terms[0]->is_constraint,
  all.shape.groups = 0;
  for (Index j = 0; !all.call && j < terms[0]->argument.columns; ++j) {
    for (const DraftTerm* term : terms) {
      term->table.for_runs(j * term->argument.rows, term->argument.rows,
                           [&](const Piecewise& f, Index begin, Index end) { all.table.push(f, end - begin); });
    }
  }
  for (const DraftTerm* term : terms) all.shape.groups += term->shape.groups, all.origins.push_back(term->origins[0]);
  all.argument = stacked(terms, [](DraftTerm& term) -> Affine& { return term.argument; });
  all.weight = stacked(terms, [](DraftTerm& term) -> Affine& { return term.weight; });
  if (terms[0]->tilt.size()) all.tilt = stacked(terms, [](DraftTerm& term) -> Affine& { return term.tilt; });
  if (terms[0]->level) all.level = stacked(terms, [](DraftTerm& term) -> Affine& { return *term.level; });
  return all;
}

bool match(const Placement& a, const Placement& b, double sign) {
  const auto agrees = [&](Index k) { return a[k] == b[k] && a.scale(k) == sign * b.scale(k); };
  return a.size() == b.size() && std::ranges::all_of(std::views::iota(Index{0}, a.size()), agrees);
}

bool have_opposite_coefficients(const Affine& a, const Affine& b) {
  const auto opposite_blocks = [](const Block& one, const Block& other) {
    return &one.matrix.storage() == &other.matrix.storage() && one.matrix.by_rows() == other.matrix.by_rows() &&
           match(one.rows, other.rows, -1) && match(one.columns, other.columns, 1);
  };
  return a.structure.start == b.structure.start && a.structure.index == b.structure.index &&
         std::ranges::equal(a.structure.value, b.structure.value, {}, std::negate()) &&
         std::ranges::equal(a.blocks, b.blocks, opposite_blocks);
}

// Whether it is an inequality on more than bare variables, and not yet one of a pair.
bool can_pair(const DraftTerm& term) {
  const auto is_equality = [](const Piecewise& f) { return f.lower == f.upper(); };
  return term.is_constraint && !term.call && !term.level && term.origins[0].opposite == kNone &&
         (!term.argument.blocks.empty() || term.argument.structure.entries() > term.argument.size()) &&
         std::ranges::none_of(term.table.kinds, is_equality);
}

std::vector<char> rows_with_data(const Affine& argument) {
  std::vector<char> marked(argument.size(), false);
  for (const Block& block : argument.blocks) {
    for (Index k = 0; k < block.rows.size(); ++k) marked[block.rows[k]] = true;
  }
  return marked;
}

// Adds rows to their variables' penalties. Neighbouring rows are mostly alike, so it remembers the last sum.
class Folder {
 public:
  explicit Folder(Draft& draft) : draft_(draft) {}

  void fold(DraftTerm& term, const Piecewise& f, Index i) {
    const Sparse& rows = term.argument.structure;
    const double shift = term.argument.offset[i], weight = term.weight.offset[i],
                 tilt = term.tilt.size() ? term.tilt.offset[i] : 0;
    const double factor = rows.count(i) ? rows.value[rows.start[i]] : 0;
    const int column = factor != 0 ? rows.index[rows.start[i]] : -1;
    draft_.constant += tilt * shift;
    double violation_sign = 0;
    if (column < 0) {
      if (std::abs(f.inside(shift) - shift) > 1e-14) violation_sign = shift > f.inside(shift) ? 1 : -1;
      draft_.infeasible |= violation_sign != 0;
      draft_.constant += weight * f.value(f.inside(shift));
    } else {
      int& kind = draft_.kind[column];
      if (const Key key{&f, kind, factor, shift, weight}; key != last_) {
        const Piecewise own = weight * of_affine(f, factor, shift);
        Piecewise total = kind == 0 ? own : draft_.kinds[kind] + own;
        if (total.empty()) draft_.infeasible = true, total = own;
        draft_.kinds.push_back(std::move(total));
        last_ = key, implied_ = {own.lower, own.upper()};
      }
      kind = static_cast<int>(draft_.kinds.size()) - 1;
      draft_.cost[column] += tilt * factor;
    }
    if (!term.is_constraint) return;
    term.fate[i] = -1 - static_cast<int>(draft_.folded.size());
    draft_.folded.push_back({column, column < 0 ? violation_sign : factor, implied_});
  }

 private:
  using Key = std::tuple<const Piecewise*, int, double, double, double>;

  Draft& draft_;
  Key last_{};
  Interval implied_{};
};

void keep_rows(DraftTerm& term, const Indices& kept) {
  PiecewiseTable table;
  for (Index k = 0; k < length(kept); ++k) table.push(term.table[kept[k]]), term.fate[kept[k]] = static_cast<int>(k);
  term.table = std::move(table);
  term.argument = gathered(term.argument, kept, length(kept), 1);
  term.weight = gathered(term.weight, kept, length(kept), 1);
  term.tilt = {};
}

// How many rows each variable is in, counting 2 for any in a block.
Indices count_uses(const Draft& draft) {
  Indices uses(draft.columns, 0);
  const auto count_blocks = [&](const std::vector<Block>& blocks) {
    for (const Block& block : blocks) {
      for (Index k = 0; k < block.columns.size(); ++k) uses[block.columns[k]] += 2;
    }
  };
  const auto count = [&](const Affine& a) {
    for (const int j : a.structure.index) ++uses[j];
    count_blocks(a.blocks);
  };
  for (const DraftTerm& term : draft.terms) {
    count(term.argument);
    if (term.level) count(*term.level);
  }
  count_blocks(draft.quadratic);
  return uses;
}

// Replaces "f(z + a s) + g(s)" by its minimum over s in every row of the term, or in none.
void eliminate_in(Draft& draft, Index index, const Indices& uses) {
  DraftTerm& term = draft.terms[index];
  const Sparse& rows = term.argument.structure;
  std::vector<Slack> slacks;
  PiecewiseTable table;
  Sparse rest(rows.columns);
  std::tuple<Index, int, double, double> last{-1, 0, 0, 0};
  for (Index i = 0; i < rows.rows(); ++i) {
    Index k = rows.start[i + 1] - 1;
    const auto is_slack = [&](int j) {
      return uses[j] == 1 && (draft.cost[j] != 0 || !draft.kinds[draft.kind[j]].is_indicator());
    };
    while (k >= rows.start[i] && !(is_slack(rows.index[k]) && rows.value[k] != 0)) --k;
    if (k < rows.start[i]) return;
    const int j = rows.index[k];
    if (const std::tuple key{term.table.run_of(i), draft.kind[j], rows.value[k], draft.cost[j]}; key != last) {
      const Piecewise penalty = draft.kinds[draft.kind[j]] + Piecewise::line(draft.cost[j], 0);
      const Piecewise dual = conjugate(term.table[i]) + conjugate(of_affine(penalty, -1 / rows.value[k], 0));
      if (dual.empty()) return;
      table.push(conjugate(dual)), draft.slack_kinds.push_back({term.table[i], penalty}), last = key;
    } else {
      ++table.ends.back();
    }
    slacks.push_back({j, index, i, rows.value[k], static_cast<int>(draft.slack_kinds.size()) - 1});
    for (Index l = rows.start[i]; l < rows.start[i + 1]; ++l) {
      if (l != k) rest.push(rows.index[l], rows.value[l]);
    }
    rest.end_row();
  }
  term.table = std::move(table), term.argument.structure = std::move(rest);
  draft.slacks.insert(draft.slacks.end(), slacks.begin(), slacks.end());
}

}  // namespace

// l <= A x and A x <= u become one row each. As two, they take twice the work, and where l = u they have no interior.
void pair_inequalities(Draft& draft) {
  constexpr Index kNeighbours = 4;
  std::vector<DraftTerm> terms;
  terms.reserve(draft.terms.size());
  for (DraftTerm& term : draft.terms) {
    const auto recent = std::span(terms).last(can_pair(term) ? std::min(kNeighbours, length(terms)) : 0);
    const auto twin = std::ranges::find_if(recent, [&](const DraftTerm& other) {
      return can_pair(other) && other.origins[0].height == term.origins[0].height &&
             have_opposite_coefficients(other.argument, term.argument);
    });
    if (twin == recent.end()) {
      terms.push_back(std::move(term));
      continue;
    }
    PiecewiseTable table;
    for (Index i = 0; i < term.argument.size(); ++i) {
      // The row keeps the smaller offset, since the digits of a small limit do not survive the addition of a huge one.
      double& offset = twin->argument.offset[i];
      const double other = term.argument.offset[i];
      const double overlap = offset + other;
      const bool keeps_offset = std::abs(offset) <= std::abs(other);
      const Piecewise both = of_affine(twin->table[i], 1, keeps_offset ? 0 : overlap) +
                             of_affine(term.table[i], -1, keeps_offset ? overlap : 0);
      const bool is_contradiction = both.empty() && overlap > 1e-14 * (std::abs(offset) + std::abs(other));
      if (is_contradiction && !std::exchange(draft.infeasible, true))
        draft.conflict = {{twin->origins[0].spec, i}, {term.origins[0].spec, i}};
      if (!keeps_offset) offset = -other;
      table.push(both.empty() ? Piecewise::indicator(0, 0) : both);
    }
    twin->table = std::move(table), twin->origins[0].opposite = term.origins[0].spec;
  }
  draft.terms = std::move(terms);
}

void merge_small_terms(Draft& draft) {
  if (length(draft.terms) < kManyTerms) return;
  using Key = std::tuple<std::uintptr_t, std::vector<double>, Index, Index, bool, bool, bool>;
  std::map<Key, Index> group_of;
  std::vector<std::vector<DraftTerm*>> groups;
  for (DraftTerm& term : draft.terms) {
    const bool stacks = term.argument.size() <= kSmallTerm && (!term.call || term.call->grouping != Grouping::all);
    const Key key{reinterpret_cast<std::uintptr_t>(term.call ? term.call->make : nullptr),
                  term.shape.constants,
                  term.shape.width,
                  term.argument.columns,
                  term.is_constraint,
                  term.level.has_value(),
                  term.tilt.size() > 0};
    const Index group = stacks ? group_of.try_emplace(key, length(groups)).first->second : length(groups);
    if (group == length(groups)) groups.emplace_back();
    groups[group].push_back(&term);
  }
  std::vector<DraftTerm> terms;
  for (const std::vector<DraftTerm*>& group : groups) {
    if (length(group) >= kManyTerms) {
      terms.push_back(merged(group));
    } else {
      for (DraftTerm* term : group) terms.push_back(std::move(*term));
    }
  }
  draft.terms = std::move(terms);
}

void fold_into_penalty(Draft& draft) {
  for (DraftTerm& term : draft.terms) {
    if (term.call || term.level) continue;
    const Index size = term.argument.size();
    if (term.is_constraint) term.fate = sequence(size);
    const std::vector<char> with_data = rows_with_data(term.argument);
    const auto stays = [&](Index i) { return with_data[i] | (term.argument.structure.count(i) > 1); };
    // A loss goes whole or not at all, so that its rows stay alike.
    if (!term.is_constraint && size > 0 && stays(0)) continue;
    const Indices kept = where(size, stays);
    if (length(kept) == size || (!term.is_constraint && !kept.empty())) continue;
    Folder folder(draft);
    term.table.for_runs(0, size, [&](const Piecewise& f, Index begin, Index end) {
      for (Index i = begin; i < end; ++i) {
        if (!stays(i)) folder.fold(term, f, i);
      }
    });
    keep_rows(term, kept);
  }
}

void eliminate_slacks(Draft& draft) {
  Indices uses;
  for (Index index = 0; index < length(draft.terms); ++index) {
    const DraftTerm& term = draft.terms[index];
    if (term.call || term.level || !term.is_constraint || term.argument.size() < 2) continue;
    if (uses.empty()) uses = count_uses(draft);
    eliminate_in(draft, index, uses);
  }
}

}  // namespace sartor
