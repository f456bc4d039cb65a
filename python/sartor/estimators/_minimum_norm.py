"""The ridge solution on wide data, where the penalty is too small for the objective's value to determine it."""

from dataclasses import replace
from typing import Any

import numpy as np

import sartor as sr
from sartor.estimators._base import compiled
from sartor.estimators._row_blocks import product
from sartor.kernels._centering import find_origin, subtract_origin

# Of the fitted values' sum of squares. The solver's floor on the gap is 1e-12 of that, so a penalty below this
# fraction is resolved to fewer than six digits.
_MIN_PENALTY_FRACTION = 1e-6


def minimum_norm_model(has_intercept: bool, has_bounds: bool) -> sr.Problem:
    X = sr.Parameter(("n", "d"), name="X")
    coef = sr.Variable("d", name="coef")
    predictions = X @ coef + sr.Variable(name="intercept") if has_intercept else X @ coef
    constraints: list[sr.Constraint] = [predictions == sr.Parameter("n", name="fitted")]
    if has_bounds:
        constraints += [coef >= sr.Parameter("d", name="lower"), coef <= sr.Parameter("d", name="upper")]
    penalty = sr.Parameter("d", name="penalty_weights", nonneg=True) @ sr.square(coef)
    return sr.Problem(sr.Minimize(penalty), constraints)


def select_minimum_norm(result: sr.Result, data: dict[str, Any], options: dict[str, Any]) -> sr.Result:
    """Return `result`, with the coefficients of least penalty among those that give its fitted values.

    That step never raises the objective. It is skipped unless X is wide and the penalty is negligible.

    Args:
        data: the parameters of the problem ‖r‖² + alpha ‖w‖² that gave `result`.
    """
    X = data["X"]
    weights = data.get("sample_weight")
    has_intercept = "intercept" in result._layout.places
    row_count = X.shape[0] if weights is None else np.count_nonzero(weights)
    if row_count >= X.shape[1] + has_intercept:
        return result
    coef = result["coef"].reshape(X.shape[1], -1)
    penalty_weights = data.get("penalty_weights", np.ones(len(coef)))
    rows: Any = slice(None) if weights is None else np.flatnonzero(weights)
    fitted = product(X, coef)[rows]
    energies = row_count * (fitted.var(axis=0) if has_intercept else np.mean(fitted**2, axis=0))
    mean_weight = 1 if weights is None else np.mean(weights[rows])
    if np.all(data["alpha"] * penalty_weights @ coef**2 > _MIN_PENALTY_FRACTION * mean_weight * energies):
        return result

    X = X if weights is None else X[rows]
    origin = find_origin(X) if has_intercept else None
    X = subtract_origin(X, origin)
    limits: dict[str, Any] = {name: data[name] for name in ("lower", "upper") if name in data}
    solver = compiled(minimum_norm_model, has_intercept, bool(limits))
    shared: dict[str, Any] = {"X": X, "penalty_weights": penalty_weights, **limits}
    solutions = [solver.solve(shared | {"fitted": column}, **options) for column in product(X, coef).T]
    values = {"coef": np.column_stack([solution["coef"] for solution in solutions])}
    if has_intercept:
        change = np.array([solution["intercept"] for solution in solutions])
        if origin is not None:
            change += origin @ (coef - values["coef"])
        values["intercept"] = np.reshape(result["intercept"] + change, (1, -1))
    variables = list(result._variables)
    for name, value in values.items():
        index: Any = result._layout.places[name]
        variables[index] = value
    return replace(result, _variables=variables)
