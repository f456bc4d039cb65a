#include "sartor/reductions/least_squares_factor.h"

#include "sartor/operators/gram.h"

namespace sartor {
namespace {

// The largest relative error of the sum for which the first-order error bounds hold.
constexpr double kMaxRelativeError = 1e-4;
// The square of a smaller column norm loses digits to underflow.
constexpr double kMinColumnNorm = 1e-140;
// Keeps a semidefinite matrix definite despite rounding, and is a small part of the error that the bounds allow for.
constexpr double kDiagonalInflation = 1 + 0.1 * kRounding;
// The nanoseconds for each entry of the Gram matrix, beside the products, from profiles of tall problems.
constexpr double kCostPerEntry = 20;

}  // namespace

// At unit diagonal the Gram matrix's error is at most kRounding, and the trace of its inverse bounds that of the form.
LeastSquaresFactor::LeastSquaresFactor(Dense gram, Indices columns, Index output_count,
                                       const std::vector<char>& is_eliminated)
    : columns_(std::move(columns)) {
  const Index eliminated_count = is_eliminated.empty() ? 0 : move_eliminated_first(is_eliminated, output_count, gram);
  const Index column_count = gram.rows() - output_count;
  const Vector norms = gram.diagonal().cwiseSqrt();
  const Vector offset_squares = gram.diagonal().tail(output_count);
  column_norms_ = norms.head(column_count);
  offset_square_sum_ = offset_squares.sum();
  auto lower = gram.topLeftCorner(column_count, column_count);
  lower.diagonal() = (column_norms_.array() > 0).select(kDiagonalInflation * lower.diagonal(), 1);
  const bool is_definite = factor_signed(lower) == 0;
  lower.triangularView<Eigen::StrictlyUpper>().setZero();

  Dense projections = gram.bottomLeftCorner(output_count, column_count).transpose();
  solve_lower(lower, projections);
  const Vector residual_squares =
      (kDiagonalInflation * offset_squares - projections.colwise().squaredNorm().transpose()).cwiseMax(0);
  offsets_.resize(column_count + 1, output_count);
  offsets_ << projections, residual_squares.cwiseSqrt().transpose();

  if (is_definite && (norms.array() == 0 || norms.array() > kMinColumnNorm).all()) {
    Dense inverse = column_norms_.asDiagonal();
    solve_lower(lower, inverse);
    quadratic_error_ = kRounding * inverse.squaredNorm();
    const Vector last_row_squares =
        product(inverse, true, projections, false).colwise().squaredNorm().transpose() + offset_squares;
    const Vector ratios = (offset_squares.array() > 0).select(last_row_squares.cwiseQuotient(residual_squares), 0);
    relative_error_ = quadratic_error_ + kRounding * ratios.maxCoeff();
  }
  lower.diagonal() = (column_norms_.array() > 0).select(lower.diagonal(), 0);
  Dense upper = Dense::Zero(column_count + 1, column_count);
  upper.topRows(column_count) = lower.transpose();
  is_finite_ = finite(norms) && finite(upper.reshaped()) && finite(offsets_.reshaped());
  eliminated_rows_ = upper.topRows(eliminated_count);
  eliminated_offsets_ = offsets_.topRows(eliminated_count);
  upper.topRows(eliminated_count).setZero();
  offsets_.topRows(eliminated_count).setZero();
  upper_ = Matrix(std::move(upper));
}

// Returns the number of columns that are eliminated. Such a column is nonzero, and marked in every output.
Index LeastSquaresFactor::move_eliminated_first(const std::vector<char>& is_eliminated, Index output_count,
                                                Dense& gram) {
  const Index column_count = gram.rows() - output_count;
  Indices order = sequence(gram.rows());
  const auto others = std::ranges::stable_partition(order, [&](int column) {
    return column < column_count && gram(column, column) > 0 &&
           std::ranges::all_of(sequence(output_count),
                               [&](int output) { return is_eliminated[columns_[output * column_count + column]]; });
  });
  symmetrise(gram);
  gram = Dense(gram(order, order));
  const Indices old_columns = columns_;
  for (Index k = 0; k < length(columns_); ++k)
    columns_[k] = old_columns[k - k % column_count + order[k % column_count]];
  return others.begin() - order.begin();
}

double LeastSquaresFactor::estimate_cost(double row_count, double order, double entry_count) {
  return gram_cost(row_count, order, entry_count) + square(order) * (kCostPerEntry + kProductCost * order);
}

void LeastSquaresFactor::append_rows(double gain, StandardForm& model) const {
  const Index first_row = model.rows();
  const Index row_count = first_row + offsets_.size();
  model.a.rows = row_count;
  model.a.blocks.insert(model.a.blocks.begin(),
                        {upper_, {first_row, offsets_.size()}, Placement(columns_), offsets_.cols()});
  model.b.conservativeResize(row_count);
  model.b.tail(offsets_.size()) = offsets_.reshaped();
  if (model.offset_magnitudes.size() > 0) model.offset_magnitudes.conservativeResizeLike(Vector::Zero(row_count));
  const PiecewiseTable squares({-kInfinity, {{.curvature = gain}}}, offsets_.size());
  model.terms.emplace_back(std::make_shared<PiecewiseFunction>(squares)).offset = first_row;
  model.penalty.offset = row_count;
}

Dense LeastSquaresFactor::gather_outputs(View x) const {
  return gather(x, columns_).reshaped(upper_.columns(), offsets_.cols());
}

double LeastSquaresFactor::evaluate_sum(double gain, View x) const {
  Dense products(offsets_.rows(), offsets_.cols());
  upper_.multiply(gather_outputs(x), products);
  return gain * (products + offsets_).squaredNorm() / 2;
}

void LeastSquaresFactor::restore_eliminated(Vector& x) const {
  const Index count = eliminated_rows_.rows();
  if (count == 0) return;
  Dense values = gather_outputs(x);
  values.topRows(count).setZero();
  const Dense factor = eliminated_rows_.leftCols(count).transpose();
  Dense residuals = product(eliminated_rows_, false, values, false) + eliminated_offsets_;
  for (auto residual : residuals.colwise()) solve_upper(factor, residual);
  values.topRows(count) = -residuals;
  scatter(values.reshaped(), columns_, x);
}

double LeastSquaresFactor::evaluate_excess(double gain, View x) const {
  if (eliminated_rows_.rows() == 0) return 0;
  return gain * (product(eliminated_rows_, false, gather_outputs(x), false) + eliminated_offsets_).squaredNorm() / 2;
}

// Where the fit is nearly perfect, the bound that is relative to the sum fails, and one at the point takes over. With
// v = (x, 1) scaled by the column norms, the sum changes by at most kRounding |v|^2 / 2. The factor's curvature keeps
// its own minimiser within the gap of x, and absorbs the growth of |v|^2 away from that minimiser.
bool LeastSquaresFactor::correct_bound(double gain, double tolerance, double constant, SolveSummary& summary) const {
  const Vector& x = summary.point.x;
  double error = kInfinity;
  if (relative_error_ < kMaxRelativeError) error = relative_error_ * evaluate_sum(gain, x);
  if (quadratic_error_ < kMaxRelativeError && summary.bound && summary.residual == 0) {
    const double square_sum = (column_norms_.asDiagonal() * gather_outputs(x)).squaredNorm() + offset_square_sum_;
    const double gap = std::abs(summary.value - *summary.bound);
    error = std::min(error, 2 * kRounding * gain * square_sum + 4 * quadratic_error_ * gap);
  }
  const double scale = std::min(std::abs(summary.value), std::abs(summary.value - constant));
  if (!(error <= kRoundingFraction * tolerance * scale) || summary.status == Status::stalled) return false;
  if (summary.bound) *summary.bound -= error;
  return true;
}

}  // namespace sartor
