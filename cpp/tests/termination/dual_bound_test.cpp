#include "sartor/termination/dual_bound.h"

#include <gtest/gtest.h>

#include <Eigen/QR>

#include "small_problems.h"

namespace sartor::testing {
namespace {

// |x - 3|^2 / 2 + |x| has its minimum 2.5 at x = 2.
TEST(DualBound, ScalingGivesABoundAtEveryPointAndIsTightAtTheSolution) {
  const StandardForm problem =
      make_problem(Dense{{1}}, make_vector({-3}), make_half_square(), {make_absolute_value(1)});
  const DualBound dual(problem);
  for (const double x : {-10.0, 0.0, 1.9, 2.0, 2.1, 50.0}) {
    const DualBound::Estimate estimate = dual.compute_by_scaling(make_least_squares_iterate(problem, make_vector({x})));
    EXPECT_TRUE(estimate.is_proven);
    EXPECT_LE(estimate.value, 2.5);
  }
  EXPECT_NEAR(dual.compute_by_scaling(make_least_squares_iterate(problem, make_vector({2}))).value, 2.5, 1e-14);
}

TEST(DualBound, FreeVariablesNeedAProjection) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    const Dense a = make_random_matrix(30, 4, seed);
    const Vector b = make_random_matrix(30, 1, seed + 100);
    const Vector solution = a.householderQr().solve(-b);
    const double optimum = (a * solution + b).squaredNorm() / 2;
    const StandardForm problem = make_problem(a, b, make_half_square());
    const Iterate iterate = make_least_squares_iterate(problem, solution.array() + 1e-3);
    const DualBound dual(problem);
    EXPECT_FALSE(dual.compute_by_scaling(iterate).is_proven);
    const double bound = dual.compute_by_projection(iterate, optimum, false);
    EXPECT_LE(bound, optimum * (1 + 1e-14));
    EXPECT_GE(bound, optimum * (1 - 1e-10));
  }
}

// The iterate fits the intercept alone. Its gradient is small beside its terms, and its value is far from the optimum.
TEST(DualBound, HoldsForAColumnWithALargeOffset) {
  const Vector times = Vector::LinSpaced(40, -20, 19);
  for (const double offset : {0.0, 1e3, 1e6, 1e9, 1e12}) {
    Dense a(40, 2);
    a << times.array() + offset, Vector::Ones(40);
    const StandardForm problem = make_problem(a, -times, make_half_square());
    const Iterate iterate = make_least_squares_iterate(problem, make_vector({0, times.mean()}));
    const DualBound dual(problem);
    EXPECT_FALSE(dual.compute_by_scaling(iterate).is_proven) << offset;
    EXPECT_LE(dual.compute_by_projection(iterate, 1e3, false), 1e-9) << offset;
  }
}

TEST(DualBound, UnboundedProblemHasNone) {
  const StandardForm problem = make_linear_program(Dense{{1}}, make_vector({0}), make_vector({-1e-9}));
  const DualBound dual(problem);
  EXPECT_EQ(dual.compute_from_zero_multipliers(), -kInfinity);
  EXPECT_EQ(dual.compute_by_projection(make_iterate(problem, make_vector({1}), make_vector({-1e-9})), 1, false),
            -kInfinity);
}

}  // namespace
}  // namespace sartor::testing
