#include "sartor/reductions/column_centering.h"

#include "sartor/operators/submatrix.h"

namespace sartor {
namespace {

// A column that is an exact multiple in the sample is common in discrete data, and is centred only above this ratio.
constexpr double kMinExactRatio = 1e3;
// The sampled rows for each intercept. The first sample discards most columns.
constexpr Index kScreeningSampleSize = 3;
constexpr Index kSampleSize = 24;
// The sample grows with the number of free variables up to this count, or to the number of outputs if that is larger.
constexpr Index kMaxSampledIntercepts = 16;

Indices sample_rows(const StandardForm& model, Index size_per_term) {
  Indices rows;
  for (const Term& term : model.terms) {
    const Index count = std::min(size_per_term, term.size());
    for (Index k = 0; k < count; ++k)
      rows.push_back(static_cast<int>(term.offset + (2 * k + 1) * term.size() / (2 * count)));
  }
  return rows;
}

// Sampling rows of a matrix that is stored by sparse columns reads those columns whole, so the sparse ones are left
// out.
Indices list_candidate_columns(const Operator& a, const std::vector<char>& is_free) {
  std::vector<char> is_candidate = is_free;
  for (const Block& block : a.blocks) {
    const SparseView* columns = block.matrix.by_rows() ? nullptr : block.matrix.storage().sparse();
    for (Index k = 0; k < block.columns.size(); ++k)
      is_candidate[block.columns[k]] |= !columns || 2 * columns->count(k % columns->rows) > columns->columns;
  }
  return where(a.columns, [&](Index j) { return is_candidate[j]; });
}

// The median of the ratios, if most of them are nearly equal. The others may be outliers.
std::optional<double> find_common_ratio(std::vector<double>& ratios, double max_spread) {
  std::ranges::sort(ratios);
  const double median = ratios[ratios.size() / 2];
  for (double& ratio : ratios) ratio = std::abs(ratio - median);
  std::ranges::sort(ratios);
  const double spread = ratios[ratios.size() / 2];
  if (median == 0 || !(spread <= max_spread * std::abs(median))) return std::nullopt;
  if (spread == 0 && std::abs(median) <= kMinExactRatio) return std::nullopt;
  return median;
}

class SampleAnalysis {
 public:
  SampleAnalysis(const StandardForm& model, const std::vector<char>& is_free, Indices rows, const Indices& columns,
                 double max_spread)
      : model_(model), rows_(std::move(rows)), columns_(columns), max_spread_(max_spread) {
    const Operator a = model.a.on_trust();
    sample_ = Submatrix(a, rows_, columns).to_sparse();
    const Indices free = where(length(columns), [&](Index k) { return is_free[columns[k]]; });
    const Sparse by_column = transposed(sample_, free, Vector());
    for (Index p = 0; p < length(free); ++p) {
      Intercept intercept{free[p], {}, {}};
      for (Index k = by_column.start[p]; k < by_column.start[p + 1]; ++k) {
        if (by_column.value[k] == 0) continue;
        intercept.rows.push_back(by_column.index[k]);
        intercept.values.push_back(by_column.value[k]);
      }
      if (length(intercept.rows) >= kScreeningSampleSize) intercepts_.push_back(std::move(intercept));
    }
    // Subtracting a multiple of a constant column is exact, so those come first.
    std::ranges::stable_sort(intercepts_, {}, [](const Intercept& intercept) {
      return std::pair(!intercept.is_constant(), -length(intercept.rows));
    });
  }

  Substitution find_substitution(bool is_screening) {
    Substitution substitution;
    std::vector<char> is_covered(rows_.size(), false);
    std::vector<char> has_tried_varying(rows_.size(), false);
    std::vector<char> is_centered(columns_.size(), false);
    std::vector<char> is_intercept(columns_.size(), false);
    for (const Intercept& intercept : intercepts_) {
      if (is_centered[intercept.column] || is_covered[intercept.rows[0]]) continue;
      if (!intercept.is_constant() && std::exchange(has_tried_varying[intercept.rows[0]], true)) continue;
      const int variable = columns_[intercept.column];
      bool is_used = false;
      for (const auto& [column, factor] : find_parallel_columns(intercept, is_screening)) {
        if (column == intercept.column || is_intercept[column]) continue;
        substitution.entries.push_back({variable, columns_[column], factor});
        is_centered[column] = true;
        is_used = true;
      }
      std::vector<double> ratios = compute_offset_ratios(intercept);
      if (const std::optional<double> ratio = find_common_ratio(ratios, max_spread_)) {
        if (substitution.origin.size() == 0) substitution.origin.setZero(model_.columns());
        substitution.origin[variable] = -*ratio;
        is_used = true;
      }
      is_intercept[intercept.column] = is_used;
      for (const int row : intercept.rows) is_covered[row] |= is_used;
    }
    return substitution;
  }

 private:
  // A free column of the sample, with its nonzero entries.
  struct Intercept {
    int column;
    Indices rows;
    std::vector<double> values;

    bool is_constant() const {
      return std::ranges::all_of(values, [&](double value) { return std::abs(value) == std::abs(values[0]); });
    }
  };

  // Each row's distance from its nearest breakpoint, over the intercept's coefficient. Limits that hold at the start
  // say nothing about the solution, and count only if there are no other rows.
  std::vector<double> compute_offset_ratios(const Intercept& intercept) const {
    std::vector<double> ratios;
    std::vector<double> inactive_ratios;
    for (Index k = 0; k < length(intercept.rows); ++k) {
      const int row = rows_[intercept.rows[k]];
      const Term& term = *std::prev(std::ranges::upper_bound(model_.terms, row, {}, &Term::offset));
      double offset = model_.b[row];
      bool is_inactive = false;
      if (const PiecewiseTable* table = table_of(term)) {
        const Piecewise& f = (*table)[row - term.offset];
        is_inactive = f.is_indicator() && f.inside(offset) == offset;
        offset -= find_nearest_breakpoint(f, offset);
      }
      (is_inactive ? inactive_ratios : ratios).push_back(offset / intercept.values[k]);
    }
    return ratios.empty() ? inactive_ratios : ratios;
  }

  std::vector<std::pair<int, double>> find_parallel_columns(const Intercept& intercept, bool is_screening) {
    const SparseView sample = sample_;
    row_buffer_.setZero(sample.columns);
    const auto with_row = [&](Index k, auto visit) {
      sample.add_to(intercept.rows[k], 1 / intercept.values[k], row_buffer_.data());
      visit();
      for (Index l = sample.start[intercept.rows[k]]; l < sample.start[intercept.rows[k] + 1]; ++l)
        row_buffer_[sample.index[l]] = 0;
    };
    // Each column, with its ratio in the first row and the largest deviation from that.
    struct Candidate {
      int column;
      double ratio, spread;
    };
    std::vector<Candidate> candidates;
    for (Index l = sample.start[intercept.rows[0]]; l < sample.start[intercept.rows[0] + 1]; ++l)
      candidates.push_back({sample.index[l], sample.value[l] * (1 / intercept.values[0]), 0});
    for (Index k = 1; k < length(intercept.rows) && candidates.size() > 1; ++k) {
      with_row(k, [&] {
        for (Candidate& each : candidates)
          each.spread = std::max(each.spread, std::abs(row_buffer_[each.column] - each.ratio));
      });
      std::erase_if(candidates,
                    [&](const Candidate& each) { return !(each.spread < max_spread_ * std::abs(each.ratio)); });
    }
    std::vector<std::pair<int, double>> parallel;
    for (const auto [column, ratio, spread] : candidates) {
      if (is_screening || spread > kRounding * std::abs(ratio) || std::abs(ratio) > kMinExactRatio)
        parallel.emplace_back(column, ratio);
    }
    return parallel;
  }

  const StandardForm& model_;
  const Indices rows_;
  const Indices& columns_;
  const double max_spread_;
  Sparse sample_;
  std::vector<Intercept> intercepts_;
  Vector row_buffer_;
};

}  // namespace

std::vector<char> mark_free_variables(const StandardForm& model) {
  std::vector<char> is_free(model.columns(), false);
  model.penalties().for_runs(0, model.columns(), [&](const Piecewise& g, Index begin, Index end) {
    if (g.is_indicator() && g.is_smooth()) std::fill(is_free.begin() + begin, is_free.begin() + end, true);
  });
  for (const Block& block : model.q.blocks) {
    for (Index k = 0; k < block.columns.size(); ++k) is_free[block.columns[k]] = false;
  }
  return is_free;
}

Substitution find_centering(const StandardForm& model, const std::vector<char>& is_free, double max_spread) {
  const Index free_count = std::ranges::count(is_free, true);
  if (free_count == 0 || model.rows() < kScreeningSampleSize) return {};
  Index intercept_count = std::min(free_count, kMaxSampledIntercepts);
  for (const Block& block : model.a.blocks) {
    if (block.matrix.is_lazy()) return {};
    intercept_count = std::max(intercept_count, block.copies);
  }
  Indices columns = list_candidate_columns(model.a, is_free);
  const Substitution screened =
      SampleAnalysis(model, is_free, sample_rows(model, kScreeningSampleSize * intercept_count), columns, max_spread)
          .find_substitution(true);
  if (screened.is_identity()) return {};
  std::vector<char> is_kept = is_free;
  for (const Substitution::Entry& entry : screened.entries) is_kept[entry.column] = true;
  columns = where(model.columns(), [&](Index j) { return is_kept[j]; });
  return SampleAnalysis(model, is_free, sample_rows(model, kSampleSize * intercept_count), columns, max_spread)
      .find_substitution(false);
}

std::string ColumnCentering::describe() const {
  return substitution_.entries.empty() ? "the targets are centred against an intercept"
                                       : "columns with a large mean are centred against an intercept";
}

bool ColumnCentering::accepts(const StandardForm& model) {
  if (!std::exchange(is_analyzed_, true)) {
    substitution_ = find_centering(model, mark_free_variables(model));
    return !substitution_.is_identity();
  }
  return !substitution_.is_identity() && has_free_intercepts(model, substitution_);
}

bool has_free_intercepts(const StandardForm& model, const Substitution& substitution) {
  const std::vector<char> is_free = mark_free_variables(model);
  return std::ranges::all_of(substitution.entries, [&](const auto& entry) { return is_free[entry.intercept]; });
}

}  // namespace sartor
