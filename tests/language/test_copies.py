"""The identity of variables, parameters and constraints under copying and pickling."""

import copy
import os
import pickle

import cvxpy as cp
import numpy as np
import pytest

import sartor as sr


def copy_by_pickling(instance):
    return pickle.loads(pickle.dumps(instance))


@pytest.mark.parametrize("make_copy", [copy.copy, copy.deepcopy, copy_by_pickling])
@pytest.mark.parametrize("copies_expression", [False, True])
def test_copy_is_independent_exactly_when_it_is_in_cvxpy(make_copy, copies_expression):
    values = []
    for library in (sr, cp):
        x = library.Variable()
        other = make_copy(library.abs(x - 4)) if copies_expression else library.abs(make_copy(x) - 4)
        problem = library.Problem(library.Minimize(library.square(x) + other))
        values.append(problem.solve())
    assert values[0] == pytest.approx(values[1], abs=1e-5)


def test_unpickled_variable_receives_the_solution():
    x = sr.Variable()
    duplicate = copy_by_pickling(x)
    sr.Problem(sr.Minimize(sr.square(x)), [duplicate >= 2]).solve()
    assert (x.value, duplicate.value) == pytest.approx((2, 2))


def test_data_reaches_the_copy_of_a_parameter_that_is_its_key():
    x, first = sr.Variable(), sr.Parameter(value=0.0)
    second = copy_by_pickling(first)
    solver = sr.Problem(sr.Minimize(sr.square(x - first - 10 * second))).compile()
    assert [solver.solve({key: 1.0})[x] for key in (first, second)] == pytest.approx([1, 10])


def test_deep_copy_of_solved_problem_is_complete_and_independent():
    x, level = sr.Variable(name="x"), sr.Parameter(name="level", value=1.0)
    problem = sr.Problem(sr.Minimize(sr.square(x)), [x >= level])
    problem.solve()
    duplicate = copy.deepcopy(problem)
    assert duplicate.result[duplicate.var_dict["x"]] == pytest.approx(1)
    duplicate.param_dict["level"].value = 3.0
    assert (duplicate.solve(), duplicate.constraints[0].dual_value) == pytest.approx((9, 6))
    assert duplicate.compile().path({}, "level", [2.0])[0].value == pytest.approx(4)
    assert (x.value, problem.solve(), copy.deepcopy(problem.result)[x]) == pytest.approx((1, 1, 1))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_variable_from_forked_process_is_distinct(tmp_path):
    path = tmp_path / "variable.pickle"
    if (child := os.fork()) == 0:
        try:
            path.write_bytes(pickle.dumps(sr.Variable()))
        finally:
            os._exit(0)
    x = sr.Variable()
    os.waitpid(child, 0)
    y = pickle.loads(path.read_bytes())
    sr.Problem(sr.Minimize(sr.square(x - 1) + sr.square(y - 3))).solve()
    np.testing.assert_allclose([x.value, y.value], [1, 3], rtol=1e-5)
