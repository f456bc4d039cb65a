#include "sartor/reductions/inactive_limits.h"

#include <gtest/gtest.h>

#include "small_problems.h"

namespace sartor::testing {
namespace {

// 1 <= x <= upper_limit, as two rows
StandardForm make_interval_problem(double upper_limit) {
  return make_linear_program(Dense{{1}, {-1}}, make_vector({-1, upper_limit}), make_vector({1}));
}

bool is_status_preserved(Status status, double x) {
  const StandardForm problem = make_interval_problem(1e20);
  InactiveLimits reduction;
  EXPECT_TRUE(reduction.accepts(problem));
  const StandardForm relaxed = reduction.apply(problem);
  SolveSummary summary;
  summary.status = status;
  summary.point = make_iterate(relaxed, make_vector({x}), Vector::Zero(2));
  return reduction.invert(problem, relaxed, 1e-6, summary);
}

TEST(InactiveLimits, RelaxesOnlyHugeLimits) {
  EXPECT_FALSE(InactiveLimits().accepts(make_interval_problem(1e5)));
  const StandardForm problem = make_interval_problem(1e20);
  InactiveLimits reduction;
  ASSERT_TRUE(reduction.accepts(problem));
  const StandardForm relaxed = reduction.apply(problem);
  EXPECT_EQ(relaxed.b, make_vector({-1, 0}));
  EXPECT_EQ((*table_of(relaxed.terms[0]))[0].lower, 0);
  EXPECT_EQ((*table_of(relaxed.terms[0]))[1].lower, -kInfinity);
}

TEST(InactiveLimits, SolutionMustMeetTheRelaxedLimits) {
  EXPECT_TRUE(is_status_preserved(Status::optimal, 1));
  EXPECT_FALSE(is_status_preserved(Status::optimal, 2e20));
}

TEST(InactiveLimits, InfeasibilityCarriesOverAndUnboundednessDoesNot) {
  EXPECT_TRUE(is_status_preserved(Status::infeasible, 0));
  EXPECT_FALSE(is_status_preserved(Status::unbounded, 1));
}

}  // namespace
}  // namespace sartor::testing
