#include "sartor/termination/duality_gap_checker.h"

#include <gtest/gtest.h>

#include "sartor/termination/convergence_info.h"
#include "small_problems.h"

namespace sartor::testing {
namespace {

constexpr double kTolerance = 1e-6;

ConvergenceInfo check_iterate(const StandardForm& problem, Iterate iterate) {
  LazyScaling scaling(problem);
  DualityGapChecker checker(problem, scaling, kTolerance);
  return summarize_convergence(checker.compute_residuals(iterate, DualityGapChecker::Effort::kFull), kTolerance,
                               kTolerance);
}

// Minimises 2 u + v subject to u >= 1 and u + v >= 3 and v >= 0. The optimum is 4, at (1, 2).
struct ScaledLinearProgram {
  double objective_scale;
  Vector row_scales, column_scales;

  ConvergenceInfo check(double u, double v) const {
    const Dense a = row_scales.asDiagonal() * Dense{{1, 0}, {1, 1}, {0, 1}} * column_scales.asDiagonal();
    const StandardForm problem = make_linear_program(a, row_scales.cwiseProduct(make_vector({-1, -3, 0})),
                                                     objective_scale * column_scales.cwiseProduct(make_vector({2, 1})));
    const Vector y = objective_scale * make_vector({-1, -1, 0}).cwiseQuotient(row_scales);
    return check_iterate(problem, make_iterate(problem, make_vector({u, v}).cwiseQuotient(column_scales), y));
  }
};

TEST(DualityGapChecker, StatusAndResidualsAreInvariantToUnits) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    const Vector scales = Eigen::pow(10, 12 * make_random_matrix(6, 1, seed).array());
    const ScaledLinearProgram program{scales[0], scales.segment(1, 3), scales.tail(2)};
    const ConvergenceInfo solution = program.check(1, 2);
    EXPECT_TRUE(solution.is_certified);
    EXPECT_NEAR(solution.residuals.bound / scales[0], 4, 1e-12);
    EXPECT_TRUE(program.check(1, 2 + 1e-7).is_optimal);
    EXPECT_FALSE(program.check(1, 2 + 1e-4).is_optimal);
    const ConvergenceInfo infeasible = program.check(1 - 1e-4, 2 + 2e-4);
    EXPECT_FALSE(infeasible.is_optimal);
    EXPECT_NEAR(infeasible.residuals.primal_residual, 1e-4 / (2 - 1e-4), 1e-12);
  }
}

TEST(DualityGapChecker, ConstantInTheObjectiveDoesNotExcuseAGap) {
  StandardForm problem = make_problem(Dense{{1}}, make_vector({-3}), make_half_square(), {make_absolute_value(1)});
  problem.constant = 1e9;
  EXPECT_TRUE(check_iterate(problem, make_least_squares_iterate(problem, make_vector({2}))).is_certified);
  EXPECT_FALSE(check_iterate(problem, make_least_squares_iterate(problem, make_vector({1}))).is_optimal);
}

TEST(DualityGapChecker, OffsetOfTheVariablesDoesNotExcuseAViolation) {
  const StandardForm problem = make_linear_program(Dense{{-1, 1}}, make_vector({-60}), make_vector({0, 0}));
  const auto check_duration = [&](double duration) {
    return check_iterate(problem, make_iterate(problem, make_vector({1.7e9, 1.7e9 + duration}), make_vector({0})));
  };
  EXPECT_TRUE(check_duration(60).is_optimal);
  EXPECT_FALSE(check_duration(59).is_optimal);
}

TEST(DualityGapChecker, PerfectFitIsCertified) {
  const Dense a = make_random_matrix(10, 3, 0);
  const Vector solution = make_vector({0.1, 0.2, 0.3});
  const StandardForm problem = make_problem(a, -a * solution, make_half_square());
  EXPECT_TRUE(check_iterate(problem, make_least_squares_iterate(problem, solution.array() + 1e-12)).is_certified);
  EXPECT_FALSE(check_iterate(problem, make_least_squares_iterate(problem, solution.array() + 1e-4)).is_optimal);
}

TEST(DualityGapChecker, NonFiniteIterateIsNotOptimal) {
  const StandardForm problem = make_problem(Dense{{1}}, make_vector({-3}), make_half_square());
  for (const double value : {kInfinity, std::numeric_limits<double>::quiet_NaN()}) {
    EXPECT_FALSE(check_iterate(problem, make_iterate(problem, make_vector({value}), make_vector({0}))).is_optimal);
    EXPECT_FALSE(check_iterate(problem, make_iterate(problem, make_vector({3}), make_vector({value}))).is_optimal);
  }
}

}  // namespace
}  // namespace sartor::testing
