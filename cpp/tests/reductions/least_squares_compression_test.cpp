#include "sartor/reductions/least_squares_compression.h"

#include <gtest/gtest.h>

#include <random>
#include <thread>

#include "sartor/engines/driver.h"
#include "sartor/reductions/fold_grams.h"
#include "sartor/reductions/least_squares_factor.h"

namespace sartor {
namespace {

constexpr Index kRowCount = 1500;
constexpr Index kColumnCount = 4;
constexpr int kFoldCount = 3;

Dense draw_matrix(Index row_count, Index column_count, unsigned seed) {
  std::mt19937 generator(seed);
  std::normal_distribution<double> normal;
  return Dense::NullaryExpr(row_count, column_count, [&] { return normal(generator); });
}

// The sum of weights * (matrix X - targets)^2 / 2, with a column of X for each target, and a bound on each variable.
StandardForm create_model(const Dense& matrix, const Dense& targets, const Vector& weights) {
  const Index row_count = targets.size();
  const Index variable_count = matrix.cols() * targets.cols();
  StandardForm model;
  model.a = {row_count, variable_count, {{Matrix(matrix), {0, row_count}, {0, variable_count}, targets.cols()}}};
  model.q = {variable_count, variable_count, {}};
  model.b = -targets.reshaped();
  const PiecewiseTable squares({-kInfinity, {{.curvature = 1}}}, row_count);
  model.terms.emplace_back(std::make_shared<PiecewiseFunction>(squares), weights.replicate(targets.cols(), 1));
  model.penalty =
      Term(std::make_shared<PiecewiseFunction>(PiecewiseTable(Piecewise::indicator(0, kInfinity), variable_count)));
  model.penalty.offset = row_count;
  return model;
}

SolveSummary solve_model(const StandardForm& model, double tolerance) {
  Runtime runtime(1);
  const Method newton{"Newton", make_newton};
  Options options;
  options.tolerance = tolerance;
  return run_driver({model, {newton}, newton}, options, runtime);
}

Dense compute_expected_gram(const Dense& matrix, const Dense& offsets, const Vector& weights) {
  Dense augmented(matrix.rows(), matrix.cols() + offsets.cols());
  augmented << matrix, offsets;
  return augmented.transpose() * weights.asDiagonal() * augmented;
}

void expect_same_lower_triangle(const Dense& actual, const Dense& expected) {
  const Dense difference = (actual - expected).triangularView<Eigen::Lower>();
  EXPECT_LE(difference.norm(), 1e-13 * expected.norm());
}

class CompressionTest : public testing::Test {
 protected:
  LeastSquaresData create_data(const Dense& a, const Dense& offsets, const Vector& row_weights) const {
    return {{kRowCount,
             a.cols(),
             {{Matrix::borrow("X", a.data(), a.rows(), a.cols(), false), {0, kRowCount}, {0, a.cols()}}}},
            row_weights,
            offsets,
            sequence(a.cols())};
  }
  FoldGrams create_folds() const {
    Indices fold_indices = sequence(kRowCount);
    for (int& index : fold_indices) index %= kFoldCount;
    return {fold_indices, weights};
  }
  Vector get_training_weights(int fold) const {
    return Vector::NullaryExpr(kRowCount,
                               [&](Index i) { return i % kFoldCount == fold ? 0 : weights[i] / (7 + fold); });
  }

  const Dense matrix = draw_matrix(kRowCount, kColumnCount, 1);
  const Dense targets = matrix * Eigen::Vector4d(1, -2, 3, 0.5) + draw_matrix(kRowCount, 1, 2);
  const Vector weights = draw_matrix(kRowCount, 1, 3).cwiseAbs();
  LeastSquaresCompression compression{[](const StandardForm&) { return 100.0; }};
};

TEST_F(CompressionTest, RoundTripAgreesWithTheUncompressedSolve) {
  const StandardForm model = create_model(matrix, targets, weights);
  const SolveSummary expected = solve_model(model, 1e-10);
  ASSERT_TRUE(compression.accepts(model));
  const StandardForm reduced = compression.apply(model);
  EXPECT_EQ(reduced.rows(), kColumnCount + 1);
  SolveSummary summary = solve_model(reduced, 1e-7);
  ASSERT_TRUE(compression.invert(model, reduced, 1e-6, summary));
  EXPECT_EQ(summary.status, Status::optimal);
  EXPECT_LE((summary.point.x - expected.point.x).norm(), 1e-5);
  EXPECT_EQ(summary.point.x[1], 0);
  EXPECT_NEAR(summary.value, model.evaluate_objective(summary.point.x), 1e-10 * summary.value);
  EXPECT_LE(summary.bound.value(), expected.value);
  EXPECT_GE(summary.bound.value(), (1 - 1e-6) * expected.value);
}

TEST_F(CompressionTest, AFitThatIsPerfectToRoundingDoesNotCarryOver) {
  const StandardForm model = create_model(matrix, matrix.rowwise().sum(), weights);
  ASSERT_TRUE(compression.accepts(model));
  const StandardForm reduced = compression.apply(model);
  SolveSummary summary = solve_model(reduced, 1e-7);
  EXPECT_FALSE(compression.invert(model, reduced, 1e-6, summary));
  EXPECT_LE((summary.point.x - Vector::Ones(kColumnCount)).norm(), 1e-6);
}

TEST_F(CompressionTest, ProportionalWeightsReuseTheFactor) {
  for (const double gain : {1.0, 1e-3}) ASSERT_TRUE(compression.accepts(create_model(matrix, targets, gain * weights)));
  EXPECT_EQ(compression.get_factorization_count(), 1);
  ASSERT_TRUE(compression.accepts(create_model(matrix, targets, weights.cwiseAbs2())));
  EXPECT_EQ(compression.get_factorization_count(), 2);
}

TEST_F(CompressionTest, OutputsShareOneFactor) {
  const StandardForm model = create_model(matrix, draw_matrix(kRowCount, 3, 4), weights);
  const LeastSquaresData data = LeastSquaresData::split_outputs(model.a, SumOfSquares(model));
  EXPECT_EQ(data.get_gram_order(), kColumnCount + 3);
  const LeastSquaresFactor factor(data.compute_gram(), data.columns, 3);
  const Vector x = draw_matrix(model.columns(), 1, 5).cwiseAbs();
  EXPECT_NEAR(factor.evaluate_sum(1, x) / model.evaluate_objective(x), 1, 1e-12);
}

TEST_F(CompressionTest, EliminatedVariablesReturnAtTheirMinimizers) {
  const LeastSquaresData data = create_data(matrix, targets, weights);
  const LeastSquaresFactor factor(data.compute_gram(), data.columns, 1, {false, true, false, true});
  Vector x = Vector::Ones(kColumnCount);
  const auto evaluate_at_x = [&] { return weights.dot((matrix * x + targets).cwiseAbs2()) / 2; };
  EXPECT_NEAR((factor.evaluate_sum(1, x) + factor.evaluate_excess(1, x)) / evaluate_at_x(), 1, 1e-12);
  const double least_sum = factor.evaluate_sum(1, x);
  factor.restore_eliminated(x);
  EXPECT_EQ(x[0], 1);
  EXPECT_NEAR(least_sum / evaluate_at_x(), 1, 1e-12);
}

TEST_F(CompressionTest, GramMatricesOfDisjointRowsAddUp) {
  const LeastSquaresData data = create_data(matrix, targets, weights);
  Dense gram = Dense::Zero(kColumnCount + 1, kColumnCount + 1);
  for (const int parity : {0, 1}) {
    const Indices rows = where(kRowCount, [&](Index i) { return i % 2 == parity; });
    data.add_gram_of_rows(rows, gather(weights, rows), gram);
  }
  expect_same_lower_triangle(gram, compute_expected_gram(matrix, targets, weights));
}

TEST_F(CompressionTest, CenteringPrecedesTheProducts) {
  Dense centered = (1024 * matrix).array().round() / 1024;
  centered.col(0).setOnes();
  Dense shifted = centered;
  shifted.col(2).array() += 1e12;
  LeastSquaresData data = create_data(shifted, targets, weights);
  data.centering.entries = {{0, 2, 1e12}};
  expect_same_lower_triangle(data.compute_gram(), compute_expected_gram(centered, targets, weights));
}

TEST_F(CompressionTest, ConcurrentFoldsReadEachRowOnce) {
  FoldGrams folds = create_folds();
  std::vector<Dense> grams(kFoldCount);
  std::vector<std::jthread> threads;
  for (int fold = 0; fold < kFoldCount; ++fold)
    threads.emplace_back(
        [&, fold] { grams[fold] = folds.compute_gram(create_data(matrix, targets, get_training_weights(fold))); });
  threads.clear();
  for (int fold = 0; fold < kFoldCount; ++fold)
    expect_same_lower_triangle(grams[fold], compute_expected_gram(matrix, targets, get_training_weights(fold)));
  EXPECT_EQ(folds.get_computed_row_count(), kRowCount);
}

TEST_F(CompressionTest, FoldsRecomputeWhatDiffers) {
  FoldGrams folds = create_folds();
  const auto expect_gram = [&](const Dense& a, const Dense& offsets, const Vector& row_weights, Index computed_count) {
    const Index count_before = folds.get_computed_row_count();
    expect_same_lower_triangle(folds.compute_gram(create_data(a, offsets, row_weights)),
                               compute_expected_gram(a, offsets, row_weights));
    EXPECT_EQ(folds.get_computed_row_count() - count_before, computed_count);
  };
  expect_gram(matrix, targets, weights, kRowCount);
  expect_gram(matrix, draw_matrix(kRowCount, 1, 6), weights, 0);
  Vector other_weights = weights;
  other_weights[10] = 0;
  expect_gram(matrix, targets, other_weights, kRowCount / kFoldCount);
  Dense other_matrix = matrix;
  other_matrix(20, 1) += 1e-3;
  expect_gram(other_matrix, targets, weights, kRowCount);
}

}  // namespace
}  // namespace sartor
