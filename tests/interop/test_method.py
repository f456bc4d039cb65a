"""The identity of converted leaves, and the outcome of `method="sartor"` where CVXPY's own would differ."""

import pickle

import cvxpy as cp
import numpy as np
import pytest

import sartor as sr


@pytest.fixture(autouse=True)
def register_method():
    sr.register_cvxpy()


def test_leaves_with_equal_ids_are_merged():
    x, level = cp.Variable(name="x"), cp.Parameter(value=2.0)
    problem = cp.Problem(cp.Minimize(cp.square(x + level)), [pickle.loads(pickle.dumps(x >= level))])
    converted = sr.from_cvxpy(problem)
    assert (len(converted.variables()), len(converted.parameters())) == (1, 1)
    assert problem.solve(method="sartor") == pytest.approx(16)
    level.value = 1.0
    assert problem.solve(method="sartor") == pytest.approx(4)


def test_value_is_finite_where_a_term_of_zero_weight_is_infinite():
    x = cp.Variable(2, nonneg=True)
    problem = cp.Problem(cp.Maximize(np.array([1.0, 0.0]) @ cp.log(x)), [cp.sum(x) <= 2])
    assert problem.solve(method="sartor") == problem.value == pytest.approx(np.log(2), rel=1e-5)


def test_nonconvex_model_starts_from_the_values_of_its_variables():
    x = cp.Variable(bounds=[-1, 3])
    problem = cp.Problem(cp.Maximize(cp.square(x)))
    for start, expected in [(-0.9, -1), (2.0, 3)]:
        x.value = start
        assert problem.solve(method="sartor", starts=1) == pytest.approx(expected**2)
        assert (problem.status, x.value) == ("locally_optimal", pytest.approx(expected))
