#include "sartor/termination/optimality.h"

#include <gtest/gtest.h>

namespace sartor {
namespace {

constexpr double kTolerance = 1e-6;

Residuals make_exact_residuals(double value) {
  return {.value = value,
          .bound = value,
          .gap_estimate = 0,
          .complementarity = 0,
          .scale = std::abs(value),
          .variation = std::abs(value),
          .rounding_error = 1e-10 * std::abs(value),
          .primal_residual = 0,
          .dual_residual = 0};
}

TEST(Optimality, UnmeasuredResidualsFail) {
  EXPECT_FALSE(is_optimal_by_bound({}, kTolerance));
  EXPECT_FALSE(is_optimal_by_residuals({}, kTolerance));
}

TEST(Optimality, GapIsRelativeToTheValueAtEveryMagnitude) {
  for (const double value : {1e-200, 1e-12, 1.0, 1e12, 1e200}) {
    Residuals residuals = make_exact_residuals(value);
    residuals.bound = value * (1 - 0.9 * kTolerance);
    EXPECT_TRUE(is_optimal_by_bound(residuals, kTolerance)) << value;
    residuals.bound = value * (1 - 1.1 * kTolerance);
    EXPECT_FALSE(is_optimal_by_bound(residuals, kTolerance)) << value;
  }
}

TEST(Optimality, EachCriterionIsNecessary) {
  for (double Residuals::* member : {&Residuals::primal_residual, &Residuals::dual_residual, &Residuals::violation_cost,
                                     &Residuals::complementarity}) {
    for (const double error : {0.01, std::numeric_limits<double>::quiet_NaN()}) {
      Residuals residuals = make_exact_residuals(1);
      ASSERT_TRUE(is_optimal_by_bound(residuals, kTolerance));
      residuals.*member = error;
      EXPECT_FALSE(is_optimal_by_bound(residuals, kTolerance));
      EXPECT_FALSE(is_optimal_by_residuals(residuals, kTolerance));
    }
  }
}

TEST(Optimality, WithoutABoundTheDualResidualMustMeetTheTolerance) {
  Residuals residuals = make_exact_residuals(1);
  residuals.dual_residual = 10 * kTolerance;
  EXPECT_TRUE(is_optimal_by_bound(residuals, kTolerance));
  residuals.bound = -kInfinity;
  EXPECT_FALSE(is_optimal_by_bound(residuals, kTolerance));
  EXPECT_FALSE(is_optimal_by_residuals(residuals, kTolerance));
  residuals.dual_residual = kTolerance;
  EXPECT_TRUE(is_optimal_by_residuals(residuals, kTolerance));
}

TEST(Optimality, GapAtRoundingLevelNeedsNoStationarity) {
  Residuals residuals = make_exact_residuals(1);
  residuals.dual_residual = 1;
  residuals.rounding_error = 1e-15;
  EXPECT_TRUE(is_optimal_by_bound(residuals, kTolerance));
  residuals.variation = 1e-6;
  EXPECT_FALSE(is_optimal_by_bound(residuals, kTolerance));
}

TEST(Optimality, GapIsConclusiveOnlyBesideTheTypicalLosses) {
  Residuals residuals = make_exact_residuals(1);
  residuals.bound = 1 - kTolerance / 2;
  residuals.dual_residual = 1;
  residuals.typical_scale = 0.5;
  EXPECT_TRUE(is_optimal_by_bound(residuals, kTolerance));
  residuals.typical_scale = 0.01;
  EXPECT_FALSE(is_optimal_by_bound(residuals, kTolerance));
}

TEST(Optimality, LargeDataDoesNotExcuseAGap) {
  Residuals residuals = make_exact_residuals(1);
  residuals.bound = 0.5;
  residuals.data_scale = 1e20;
  residuals.rounding_error = 1e4;
  EXPECT_FALSE(is_optimal_by_bound(residuals, kTolerance));
}

TEST(Optimality, ZeroOptimumIsMeasuredAgainstTheData) {
  Residuals residuals = make_exact_residuals(1e-13);
  residuals.bound = 0;
  residuals.may_be_zero = true;
  residuals.data_scale = 1;
  EXPECT_TRUE(is_optimal_by_bound(residuals, kTolerance));
  residuals.data_scale = 1e-3;
  EXPECT_FALSE(is_optimal_by_bound(residuals, kTolerance));
}

}  // namespace
}  // namespace sartor
