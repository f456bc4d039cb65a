#include "sartor/reductions/least_squares_compression.h"

#include "sartor/operators/submatrix.h"
#include "sartor/reductions/fold_grams.h"
#include "sartor/reductions/least_squares_factor.h"

namespace sartor {
namespace {

constexpr Index kMinRowsPerColumn = 6;
constexpr double kMaxOtherRowFraction = 0.2;  // other rows are copied

}  // namespace

struct LeastSquaresCompression::Factor : LeastSquaresFactor {
  SumOfSquares squares;

  Factor(Dense gram, Index column_count, SumOfSquares sum)
      : LeastSquaresFactor(std::move(gram), sequence(column_count), 1), squares(std::move(sum)) {}
};

LeastSquaresCompression::LeastSquaresCompression(PassEstimator estimate_pass_count)
    : estimate_pass_count_(std::move(estimate_pass_count)) {}

LeastSquaresCompression::~LeastSquaresCompression() = default;

// The factor is computed here, because only it shows whether the data overflows.
bool LeastSquaresCompression::accepts(const StandardForm& model) {
  const double order = model.columns() + 1;
  double row_count = 0;
  for (const Term& term : model.terms) row_count += is_sum_of_squares(term) ? term.size() : 0;
  if (row_count < kMinRowsPerColumn * order || model.rows() > (1 + kMaxOtherRowFraction) * row_count) return false;
  if (model.a.empty() || model.oracle) return false;
  const double cost = LeastSquaresFactor::estimate_cost(row_count, order, model.a.entries());
  if (cost >= estimate_pass_count_(model) * (model.a.cost() + 2 * row_count)) return false;

  SumOfSquares squares(model);
  if (!finite(squares.offsets)) return false;
  constant_ = squares.constant;
  gain_ = factor_ ? factor_->squares.find_gain(squares) : 0;
  if (!(gain_ > 0)) {
    const LeastSquaresData data = LeastSquaresData::create(model.a, squares);
    Dense gram = fold_grams_ ? fold_grams_->compute_gram(data) : data.compute_gram();
    factor_ = std::make_unique<Factor>(std::move(gram), model.columns(), std::move(squares));
    gain_ = 1;
    ++factorization_count_;
  }
  return factor_->is_finite();
}

StandardForm LeastSquaresCompression::apply(const StandardForm& model) {
  StandardForm reduced;
  kept_rows_.clear();
  for (const Term& term : model.terms) {
    if (is_sum_of_squares(term)) continue;
    reduced.terms.emplace_back(term).offset = length(kept_rows_);
    for (Index i = 0; i < term.size(); ++i) kept_rows_.push_back(static_cast<int>(term.offset + i));
  }
  const Index column_count = model.columns();
  const Index kept_count = length(kept_rows_);
  reduced.a = {kept_count, column_count, {}};
  if (kept_count > 0) {
    const Matrix kept = Submatrix(model.a, kept_rows_, sequence(column_count)).pack();
    reduced.a.blocks.push_back({kept, {0, kept_count}, {0, column_count}});
  }
  reduced.b = gather(model.b, kept_rows_);
  if (model.offset_magnitudes.size() > 0) reduced.offset_magnitudes = gather(model.offset_magnitudes, kept_rows_);
  reduced.q = model.q;
  reduced.constant = model.constant + constant_;
  reduced.penalty = model.penalty;
  reduced.owners = model.owners;
  for (StandardForm::Owner& owner : reduced.owners)
    owner.row = std::ranges::lower_bound(kept_rows_, owner.row) - kept_rows_.begin();
  factor_->append_rows(gain_, reduced);
  return reduced;
}

void LeastSquaresCompression::map_start(const StandardForm& reduced, Vector& x, Vector& y) const {
  if (y.size() == 0) return;
  const Vector kept = gather(y, kept_rows_);
  y.setZero(reduced.rows());
  y.head(kept.size()) = kept;
  if (x.size() > 0) part(y, reduced.terms.back()) = gain_ * part(reduced.arguments(x), reduced.terms.back());
}

double LeastSquaresCompression::get_tolerance_fraction() const { return LeastSquaresFactor::kSolveFraction; }

bool LeastSquaresCompression::invert(const StandardForm& original, const StandardForm&, double tolerance,
                                     SolveSummary& summary) const {
  Iterate& point = summary.point;
  if (summary.status == Status::unbounded || summary.status == Status::unattained) {
    point = {};
    return false;
  }
  const Vector kept_multipliers = point.y.head(length(kept_rows_));
  point.y.setZero(original.rows());
  scatter(kept_multipliers, kept_rows_, point.y);
  if (summary.status == Status::infeasible) return true;

  if (factor_->correct_bound(gain_, tolerance, original.constant, summary)) return true;
  const SumOfSquares& sum = factor_->squares;
  point.y += gain_ * sum.weights.cwiseProduct(original.a.times(point.x) + sum.offsets);
  return false;
}

}  // namespace sartor
