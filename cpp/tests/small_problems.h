// Builds small standard forms, and iterates of them, for the unit tests.
#pragma once

#include <random>

#include "sartor/problem/standard_form.h"

namespace sartor::testing {

inline Vector make_vector(std::initializer_list<double> values) {
  return Eigen::Map<const Vector>(values.begin(), length(values));
}

inline Dense make_random_matrix(Index row_count, Index column_count, unsigned seed) {
  std::mt19937 generator(seed);
  std::uniform_real_distribution<double> distribution(-1, 1);
  return Dense::NullaryExpr(row_count, column_count, [&] { return distribution(generator); });
}

// z^2 / 2
inline Piecewise make_half_square() { return {-kInfinity, {{kInfinity, 0, 0, 0, 1}}}; }

inline Piecewise make_absolute_value(double weight) {
  return weight * maximum(Piecewise::line(-1, 0), Piecewise::line(1, 0));
}

inline Term make_term(PiecewiseTable table, Vector costs = {}) {
  return Term(std::make_shared<PiecewiseFunction>(std::move(table)), {}, std::move(costs));
}

// sum of loss(A x + b) + sum of penalties(x) + costs'x. The variables beyond the list have no penalty.
inline StandardForm make_problem(const Dense& a, const Vector& b, const Piecewise& loss,
                                 const std::vector<Piecewise>& penalties = {}, Vector costs = {}) {
  StandardForm problem;
  problem.a = {a.rows(), a.cols(), {{Matrix(Dense(a)), Placement(0, a.rows()), Placement(0, a.cols())}}};
  problem.q = {a.cols(), a.cols(), {}};
  problem.b = b;
  problem.terms.push_back(make_term({loss, a.rows()}));
  PiecewiseTable table;
  for (Index j = 0; j < a.cols(); ++j) table.push(j < length(penalties) ? penalties[j] : Piecewise{});
  problem.penalty = make_term(std::move(table), std::move(costs));
  problem.penalty.offset = a.rows();
  return problem;
}

// costs'x subject to A x + b >= 0
inline StandardForm make_linear_program(const Dense& a, const Vector& b, const Vector& costs) {
  return make_problem(a, b, Piecewise::indicator(0, kInfinity), {}, costs);
}

inline Iterate make_iterate(const StandardForm& problem, const Vector& x, const Vector& y) {
  Iterate iterate{x, y, {}, {}, {}};
  iterate.complete(problem);
  return iterate;
}

// The multipliers of a least-squares loss are its residuals.
inline Iterate make_least_squares_iterate(const StandardForm& problem, const Vector& x) {
  return make_iterate(problem, x, problem.arguments(x));
}

}  // namespace sartor::testing
