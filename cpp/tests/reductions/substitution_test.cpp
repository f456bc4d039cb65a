#include <gtest/gtest.h>

#include "sartor/reductions/column_centering.h"
#include "sartor/reductions/variable_translation.h"
#include "small_problems.h"

namespace sartor::testing {
namespace {

constexpr double kTimestamp = 1.7e12;
constexpr Index kRowCount = 50;

// The columns are a time, another feature and an intercept.
StandardForm make_regression(double time_offset, double target_offset, const Piecewise& intercept_penalty = {}) {
  Dense a(kRowCount, 3);
  a << Vector::LinSpaced(kRowCount, 0, kRowCount - 1).array() + time_offset, make_random_matrix(kRowCount, 1, 0),
      Vector::Ones(kRowCount);
  const Vector targets = make_random_matrix(kRowCount, 1, 1).array() + target_offset;
  return make_problem(a, -targets, make_half_square(),
                      {make_absolute_value(1), make_absolute_value(1), intercept_penalty});
}

TEST(Substitution, PreservesTheObjectiveAndTheRows) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    const StandardForm problem =
        make_problem(make_random_matrix(8, 3, seed), make_random_matrix(8, 1, seed + 100), Piecewise::huber(0.5),
                     {make_absolute_value(2), make_half_square()}, make_random_matrix(3, 1, seed + 200));
    const Substitution substitution{make_random_matrix(3, 1, seed + 300), {{2, 0, 0.7}, {2, 1, -3}}};
    const StandardForm reduced = substitution.transform_model(problem, substitution.transform_operator(problem.a));
    const Vector u = make_random_matrix(3, 1, seed + 400);
    const Vector x = substitution.compute_original_variables(u);
    EXPECT_LT(largest(substitution.compute_new_variables(x) - u), 1e-14);
    EXPECT_LT(largest(reduced.arguments(u) - problem.arguments(x)), 1e-14);
    EXPECT_NEAR(reduced.evaluate_objective(u), problem.evaluate_objective(x), 1e-13);
  }
}

TEST(ColumnCentering, RemovesTheOffsetsOfColumnsAndTargetsExactly) {
  const StandardForm problem = make_regression(kTimestamp, 1e9);
  ColumnCentering centering;
  ASSERT_TRUE(centering.accepts(problem));
  const StandardForm reduced = centering.apply(problem);
  const Vector times = reduced.a.times(Vector::Unit(3, 0));
  EXPECT_LE(largest(times), kRowCount);
  EXPECT_EQ(Vector(times.array() - times[0]), Vector::LinSpaced(kRowCount, 0, kRowCount - 1));
  EXPECT_LE(largest(reduced.b), 2);
  EXPECT_EQ(reduced.a.times(Vector::Unit(3, 1)), problem.a.times(Vector::Unit(3, 1)));
}

TEST(ColumnCentering, DeclinesCenteredDataAndPenalizedIntercepts) {
  EXPECT_FALSE(ColumnCentering().accepts(make_regression(-25, 0)));
  EXPECT_FALSE(ColumnCentering().accepts(make_regression(kTimestamp, 0, make_half_square())));
}

// Two events, each no earlier than its release time, and at least 60 apart.
StandardForm make_schedule(double release_time) {
  const Piecewise window = Piecewise::indicator(release_time, release_time + 1000.1);
  return make_problem(Dense{{-1, 1}}, make_vector({-60}), Piecewise::indicator(0, kInfinity), {window, window},
                      make_vector({1, 1}));
}

TEST(VariableTranslation, MovesTheOriginToTheBoundsAndReturnsExactlyToThem) {
  const StandardForm problem = make_schedule(kTimestamp);
  VariableTranslation translation;
  ASSERT_TRUE(translation.accepts(problem));
  const StandardForm reduced = translation.apply(problem);
  EXPECT_EQ(reduced.penalties()[0].lower, 0);
  EXPECT_EQ(reduced.b[0], -60);
  EXPECT_EQ(reduced.constant, 2 * kTimestamp);

  SolveSummary summary;
  summary.status = Status::optimal;
  summary.point = make_iterate(reduced, make_vector({0, reduced.penalties()[1].upper()}), make_vector({0}));
  ASSERT_TRUE(translation.invert(problem, reduced, 1e-6, summary));
  EXPECT_EQ(summary.point.x, make_vector({kTimestamp, kTimestamp + 1000.1}));
}

TEST(VariableTranslation, DeclinesVariablesWithoutAnOffset) {
  EXPECT_FALSE(VariableTranslation().accepts(make_schedule(100)));
}

TEST(VariableTranslation, FindsAnOffsetAtAnIterate) {
  const StandardForm problem = make_linear_program(Dense{{-1, 1}}, make_vector({-60}), make_vector({0, 0}));
  const Vector x = make_vector({kTimestamp, kTimestamp + 50});
  EXPECT_EQ(select_origin_at_iterate(problem, x, 0), x);
  EXPECT_EQ(select_origin_at_iterate(problem, make_vector({100, 150}), 0).size(), 0);
}

}  // namespace
}  // namespace sartor::testing
