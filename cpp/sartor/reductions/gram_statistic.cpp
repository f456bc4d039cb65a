#include "sartor/reductions/gram_statistic.h"

#include <map>

#include "sartor/linalg/runtime.h"
#include "sartor/operators/bulk.h"
#include "sartor/operators/gram.h"
#include "sartor/operators/submatrix.h"
#include "sartor/termination/tolerances.h"

namespace sartor {
namespace {

// A strip that is centred stays in the L2 cache, but has enough rows for the matrix product to run at full speed.
constexpr Index kStripEntryCount = 1 << 16;
constexpr Index kMinStripRowCount = 512;
// Weights that come from one product and one quotient of the reference weights agree to this relative error.
constexpr double kWeightError = 4 * kEpsilon;

void add_augmented_gram(const Operator& a, const Dense& offsets, const Indices& rows, View weights, DenseSpan gram,
                        Index first) {
  Operator augmented = a.on_trust();
  const Matrix matrix = Matrix::borrow("an offset", offsets.data(), a.rows, offsets.cols(), false).on_trust();
  augmented.blocks.push_back({matrix, {0, a.rows}, {a.columns, offsets.cols()}});
  augmented.columns += offsets.cols();
  add_gram(augmented, rows, weights, sequence(augmented.columns), gram, first);
}

// The rows that each output has in `others`, on the indices of its own variables, if they are the same for all outputs.
// `others` has the variables `variables`, and those that are new to an output, such as its intercept, join `columns`.
std::optional<Sparse> extract_shared_rows(SparseView others, const Placement& variables, Index variable_count,
                                          std::vector<Indices>& columns) {
  Indices local_indices(variable_count, -1);
  for (const Indices& output_columns : columns) {
    for (int k = 0; k < length(output_columns); ++k) local_indices[output_columns[k]] = k;
  }
  const Index row_count = others.rows / length(columns);
  Sparse shared;
  for (Index output = 0; output < length(columns); ++output) {
    Indices& output_columns = columns[output];
    const std::int64_t* starts = others.start + output * row_count;
    if (output == 0) shared.start.assign(starts, starts + row_count + 1);
    if (!std::equal(starts, starts + row_count + 1, shared.start.begin(),
                    [&](std::int64_t start, std::int64_t first_start) { return start - starts[0] == first_start; }))
      return std::nullopt;
    for (Index k = 0; k < shared.start.back(); ++k) {
      const auto variable = static_cast<int>(variables[others.index[starts[0] + k]]);
      const double value = others.value[starts[0] + k];
      int& local_index = local_indices[variable];
      if (local_index < 0) {
        local_index = static_cast<int>(output_columns.size());
        output_columns.push_back(variable);
      }
      if (output == 0) shared.push(local_index, value);
      const bool is_own = local_index < length(output_columns) && output_columns[local_index] == variable;
      if (!is_own || shared.index[k] != local_index || shared.value[k] != value) return std::nullopt;
    }
  }
  shared.columns = length(columns[0]);
  return shared;
}

bool spans_rows_unscaled(const Block& block, Index row_count) {
  return block.rows.consecutive() && block.rows.size() == row_count && !block.rows.scaled() && !block.columns.scaled();
}

// The operator as one sparse block over all its rows. It is copied only if it is not one already.
Block merge_blocks(const Operator& a) {
  if (a.blocks.size() == 1) {
    const Block& block = a.blocks[0];
    if (block.matrix.is_sparse() && block.matrix.by_rows() && block.copies == 1 && spans_rows_unscaled(block, a.rows))
      return block;
  }
  return {Matrix(Submatrix(a, sequence(a.rows), sequence(a.columns)).to_sparse()), {0, a.rows}, {0, a.columns}};
}

// For a dense strip, where centring in place saves two copies.
void add_dense_centered_gram(const Submatrix& strip, const Substitution& centering, DenseView offsets, View weights,
                             DenseSpan gram, Index first) {
  Dense by_row = Dense::Zero(gram.rows(), strip.rows());
  strip.add_to(by_row.topRows(strip.columns()), true);
  by_row.bottomRows(offsets.cols()) = offsets.transpose();
  std::map<int, Vector> factors_by_intercept;
  for (const auto [intercept, column, factor] : centering.entries)
    factors_by_intercept.try_emplace(intercept, Vector::Zero(gram.rows())).first->second[column] = factor;
  for (Index i = 0; i < by_row.cols(); ++i) {
    auto row = by_row.col(i);
    for (const auto& [intercept, factors] : factors_by_intercept) row -= row[intercept] * factors;
    row *= std::sqrt(weights[i]);
  }
  add_outer(gram, 1, by_row, false, first);
}

}  // namespace

bool is_sum_of_squares(const Term& term) {
  const PiecewiseTable* table = table_of(term);
  return table && term.size() >= kMinCompressedRowCount && std::ranges::all_of(table->kinds, [](const Piecewise& f) {
           return f.pieces.size() == 1 && f.is_smooth() && (f.pieces[0].curvature > 0 || f.pieces[0].slope == 0);
         });
}

std::optional<double> find_common_factor(View reference, View weights) {
  const double factor = largest(reference) > 0 ? largest(weights) / largest(reference) : 0;
  if (!((weights - factor * reference).array().abs() <= kWeightError * weights.array()).all()) return std::nullopt;
  return factor;
}

SumOfSquares::SumOfSquares(const StandardForm& model) : weights(model.rows()), offsets(model.rows()) {
  for (const Term& term : model.terms) {
    if (!is_sum_of_squares(term)) {
      part(weights, term).setZero();
      part(offsets, term).setZero();
      continue;
    }
    table_of(term)->for_runs(0, term.size(), [&](const Piecewise& f, Index begin, Index end) {
      const Piece piece = f.pieces[0];
      for (Index k = begin, i = term.offset + begin; k < end; ++k, ++i) {
        const double slope = term.weight(k) * piece.slope + term.tilt(k);
        weights[i] = term.weight(k) * piece.curvature;
        offsets[i] = model.b[i] - piece.at;
        if (slope != 0) {
          offsets[i] += slope / weights[i];
          constant -= square(slope) / weights[i] / 2;
        }
        if (piece.value != 0 || term.tilt(k) != 0) constant += term.weight(k) * piece.value + term.tilt(k) * piece.at;
      }
    });
  }
}

double SumOfSquares::find_gain(const SumOfSquares& other) const {
  if (other.offsets.size() != offsets.size() || other.offsets != offsets) return 0;
  return find_common_factor(weights, other.weights).value_or(0);
}

LeastSquaresData LeastSquaresData::create(const Operator& a, const SumOfSquares& squares) {
  return {a, squares.weights, squares.offsets, sequence(a.columns)};
}

LeastSquaresData LeastSquaresData::split_outputs(const Operator& a, const SumOfSquares& squares) {
  const Block& dominant = bulk_of(a);
  const Index row_count = dominant.matrix.rows();
  if (dominant.copies == 1 || !spans_rows_unscaled(dominant, a.rows)) return create(a, squares);
  const auto weights = squares.weights.reshaped(row_count, dominant.copies);
  if (weights != weights.col(0).replicate(1, dominant.copies)) return create(a, squares);
  std::vector<Indices> columns(dominant.copies);
  for (Index k = 0; k < dominant.columns.size(); ++k)
    columns[k / dominant.matrix.columns()].push_back(static_cast<int>(dominant.columns[k]));
  const Block merged = merge_blocks(without_bulk(a));
  std::optional<Sparse> others =
      extract_shared_rows(*merged.matrix.storage().sparse(), merged.columns, a.columns, columns);
  if (!others) return create(a, squares);

  Operator shared{row_count, length(columns[0]), {{dominant.matrix, {0, row_count}, {0, dominant.matrix.columns()}}}};
  if (others->entries() > 0) shared.blocks.push_back({Matrix(std::move(*others)), {0, row_count}, {0, shared.columns}});
  LeastSquaresData data{std::move(shared), weights.col(0), squares.offsets.reshaped(row_count, dominant.copies), {}};
  for (const Indices& output_columns : columns) std::ranges::copy(output_columns, std::back_inserter(data.columns));
  return data;
}

void LeastSquaresData::share_centering(Substitution& substitution) {
  const Indices local_indices = places_of(std::span(columns).first(a.columns), std::ranges::max(columns) + 1);
  centering.entries.clear();
  for (const auto [intercept, column, factor] : std::exchange(substitution.entries, {})) {
    if (std::min(local_indices[intercept], local_indices[column]) < 0) continue;
    const Substitution::Entry entry{local_indices[intercept], local_indices[column], factor};
    centering.entries.push_back(entry);
    for (Index first = 0; first < length(columns); first += a.columns)
      substitution.entries.push_back({columns[first + entry.intercept], columns[first + entry.column], factor});
  }
}

void LeastSquaresData::add_gram_of_rows(const Indices& rows, View row_weights, DenseSpan gram, Index first) const {
  if (centering.is_identity()) return add_augmented_gram(a, offsets, rows, row_weights, gram, first);
  const Operator unchecked = a.on_trust();
  const Index strip_size = std::max(kStripEntryCount / a.columns, kMinStripRowCount);
  const auto add_strips = [&](Index begin, Index count, DenseSpan sum) {
    for (Index top = begin; top < begin + count; top += strip_size) {
      checkpoint();
      const Index size = std::min(strip_size, begin + count - top);
      const Indices strip_rows(rows.begin() + top, rows.begin() + top + size);
      const Submatrix strip(unchecked, strip_rows, sequence(a.columns));
      const Dense strip_offsets = offsets(strip_rows, Eigen::indexing::all);
      if (strip.is_sparse()) {
        const Operator packed{size, a.columns, {{strip.pack(), {0, size}, {0, a.columns}}}};
        add_augmented_gram(centering.transform_operator(packed), strip_offsets, sequence(size),
                           row_weights.segment(top, size), sum, first);
      } else {
        add_dense_centered_gram(strip, centering, strip_offsets, row_weights.segment(top, size), sum, first);
      }
    }
  };
  parallel_sum(length(rows), gram_cost(length(rows), a.columns, a.entries() * length(rows) / a.rows), gram, add_strips);
}

void LeastSquaresData::set_offset_products(Dense& gram) const {
  if (!centering.is_identity()) {
    Dense products = Dense::Zero(gram.rows(), gram.cols());
    add_gram_of_rows(sequence(a.rows), weights, products, a.columns);
    gram.bottomRows(offsets.cols()) = products.bottomRows(offsets.cols());
    return;
  }
  for (Index output = 0; output < offsets.cols(); ++output) {
    const Vector weighted = weights.cwiseProduct(offsets.col(output));
    gram.row(a.columns + output) << a.transposed_times(weighted).transpose(), weighted.transpose() * offsets;
  }
}

Dense LeastSquaresData::compute_gram() const {
  Dense gram = allocate(get_gram_order(), get_gram_order());
  gram.setZero();
  add_gram_of_rows(sequence(a.rows), weights, gram);
  const bool has_read_all = finite(gram.diagonal()) && weights.minCoeff() > 0;
  for (const Block& block : a.blocks) {
    if (has_read_all) block.matrix.vouch();
    block.matrix.check_finite();
  }
  return gram;
}

}  // namespace sartor
