#include "sartor/termination/certificates.h"

#include <gtest/gtest.h>

#include "sartor/functions/library.h"
#include "small_problems.h"

namespace sartor::testing {
namespace {

Recession classify_direction(const StandardForm& problem, const Vector& direction) {
  LazyScaling scaling(problem);
  return classify_recession_direction(problem, scaling, direction);
}

// x[0] >= 1 and x[k + 1] >= growth * x[k], or the same with both inequalities reversed.
StandardForm make_growth_chain(Index period_count, double growth, double sign) {
  Dense a = Dense::Identity(period_count, period_count);
  a.diagonal(-1).fill(-growth);
  return make_linear_program(sign * a, -sign * Vector::Unit(period_count, 0),
                             sign * Vector::Unit(period_count, period_count - 1));
}

TEST(FarkasCertificate, InexactCandidateIsPolished) {
  // x >= 1 and 2 x <= 1
  const StandardForm problem = make_linear_program(Dense{{1}, {-2}}, make_vector({-1, 1}), make_vector({0}));
  const std::optional<Iterate> certificate =
      find_farkas_certificate(problem, make_vector({-2.01, -1}), Vector::Ones(1));
  ASSERT_TRUE(certificate);
  EXPECT_LT(certificate->y[1], 0);
  EXPECT_NEAR(certificate->y[0] / certificate->y[1], 2, 1e-14);
}

TEST(FarkasCertificate, SmallConflictBetweenLargeOffsetsCounts) {
  const auto has_certificate = [](double slack) {
    const StandardForm problem =
        make_linear_program(Dense{{1}, {-1}}, make_vector({-1.7e9, 1.7e9 + slack}), make_vector({0}));
    return find_farkas_certificate(problem, make_vector({-1, -1}), make_vector({1.7e9})).has_value();
  };
  EXPECT_TRUE(has_certificate(-1));
  EXPECT_FALSE(has_certificate(0));
  EXPECT_FALSE(has_certificate(1));
}

// The multipliers leave a residual of 2^-59 in the last variable, which is all of that variable's terms.
TEST(FarkasCertificate, DistantFeasiblePointIsNotInfeasibility) {
  const StandardForm problem = make_growth_chain(60, 2, 1);
  const Vector y = -Eigen::pow(0.5, Eigen::ArrayXd::LinSpaced(60, 0, 59));
  EXPECT_FALSE(find_farkas_certificate(problem, y, Vector::Ones(60)));
}

TEST(RecessionDirection, TinyCostAlongARayIsUnbounded) {
  const StandardForm problem =
      make_problem(Dense{{1, -1}}, make_vector({5}), make_half_square(), {}, make_vector({-1e-9, 0}));
  EXPECT_EQ(classify_direction(problem, make_vector({1, 1})), Recession::kUnbounded);
  EXPECT_EQ(classify_direction(problem, make_vector({-1, -1})), Recession::kNone);
}

TEST(RecessionDirection, DistantOptimumIsNotUnboundedness) {
  const StandardForm problem = make_growth_chain(60, 2, -1);
  const Vector direction = Eigen::pow(2, Eigen::ArrayXd::LinSpaced(60, -59, 0));
  EXPECT_EQ(classify_direction(problem, direction), Recession::kNone);
}

TEST(RecessionDirection, AsymptoteIsUnattained) {
  StandardForm problem = make_problem(Dense{{1}}, make_vector({0}), {});
  problem.terms[0] = Term(functions::exponential({.groups = 1, .constants = {}}));
  ASSERT_TRUE(has_asymptote(problem));
  EXPECT_EQ(classify_direction(problem, make_vector({-1})), Recession::kUnattained);
  EXPECT_EQ(classify_direction(problem, make_vector({1})), Recession::kNone);
}

}  // namespace
}  // namespace sartor::testing
