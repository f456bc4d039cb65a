"""What the linear estimators share: from their arguments to a declaration and its data, and back to coefficients."""

import math
import numbers
import operator
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import accumulate, chain
from typing import Any, ClassVar

import numpy as np

from sartor._validation import align_series, get_series_names
from sartor.estimators._base import Estimator
from sartor.estimators._checks import each, new_features, one_of, sample_weights, share, training_features, vector
from sartor.estimators._jobs import side_by_side
from sartor.estimators._models import Form, Groups, linear_model
from sartor.estimators._row_blocks import product
from sartor.kernels._points import number
from sartor.model.data import is_dask
from sartor.solver.result import Result
from sartor.solver.solver import Solver

type Data = dict[str, Any]


def _lazy_product(X: Any, coefficients: np.ndarray) -> Any:
    X, width = X.rechunk({1: -1}), coefficients.shape[1:]
    layout: Any = {"chunks": (X.chunks[0], width)} if width else {"drop_axis": 1}
    meta = np.empty((0,) * coefficients.ndim)
    return X.map_blocks(partial(product, coefficients=coefficients), meta=meta, **layout)


def _partition(groups: Any, features: int) -> Groups:
    """The features of each group, from one size, a list of sizes, or lists of features."""
    try:
        if isinstance(groups, numbers.Integral):
            groups = [groups] * (features // max(int(groups), 1))
        has_sizes = isinstance(next(iter(groups)), numbers.Integral)
        return _checked_groups(tuple(map(operator.index if has_sizes else tuple, groups)), features)
    except TypeError, ValueError, StopIteration:
        raise ValueError(f"groups must put each of the {features} features in exactly one group") from None


@lru_cache(maxsize=16)
def _checked_groups(groups: Any, features: int) -> Groups:
    if isinstance(groups[0], int):
        groups = [range(end - size, min(end, features + 1)) for size, end in zip(groups, accumulate(groups))]  # noqa: B905
    parts = tuple(tuple(map(range(features).index, group)) for group in groups)
    if not all(parts) or sorted(chain(*parts)) != list(range(features)):
        raise ValueError
    return parts


@dataclass(eq=False, repr=False, kw_only=True)
class LinearEstimator(Estimator):
    """A loss of `X @ coef + intercept`, and a penalty on `coef` alone.

    Args:
        tol: the relative gap at which to stop.
        max_iter: the most points that the solver may judge.
        penalty_weights: a factor on each feature's penalty, or on each group's. Zero leaves it unpenalised.
        bounds: `(lower, upper)` for the coefficients. Each is None, a number, or one for each feature.
        random_state: ignored, since solves are deterministic.
    """

    fit_intercept: bool = True
    tol: float = 1e-6
    max_iter: int | None = None
    warm_start: bool = False
    verbose: Any = False
    penalty_weights: Any = None
    bounds: Any = None
    random_state: Any = None

    _scaling: ClassVar[str] = "mean"

    @property
    def _takes_dask(self) -> bool:
        return True

    def _encode(self, y: Any, rows: int, weights: np.ndarray | None) -> Any:
        """The checked targets."""
        raise NotImplementedError

    def _losses(self, y: Any, weights: np.ndarray | None) -> tuple[str, list[Data]]:
        """The name of the loss, and its data in each of the problems that one fit solves."""
        raise NotImplementedError

    def _store(self, coef: np.ndarray, intercept: np.ndarray, results: list[Result]) -> None:
        """Sets the fitted attributes, from a row of `coef` for each output."""
        raise NotImplementedError

    def _joint_tolerance(self, y: Any, strength: Any, ratio: Any) -> float | None:
        """The tolerance at which to solve for all targets in one problem, or None to solve for each alone."""
        return None

    def _refine(self, result: Result, data: Data, ratio: Any) -> Result:
        """Return `result`, or the preferred one of the solutions that the objective's value does not tell apart."""
        return result

    def _l1_ratio(self) -> Any:
        """The share of ℓ1 in the penalty, or None for no penalty."""
        return share("l1_ratio", self.l1_ratio)

    @property
    def _strength(self) -> str:
        return "C" if self._scaling == "C" else "alpha"

    def _given_strength(self) -> Any:
        return getattr(self, self._strength)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        X, y, weights = self._checked(X, y, sample_weight)
        ratio = self._l1_ratio()
        strength = None if ratio is None else self._given_strength()
        self._fit_at(X, y, weights, strength, ratio)
        return self

    def _checked(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, np.ndarray | None]:
        X = training_features(self, X, finite=False)
        if not is_dask(X) or "cv" in vars(self):  # folds are made here, from the labels
            y, sample_weight = (given.compute() if is_dask(given) else given for given in (y, sample_weight))
        weights = sample_weights(sample_weight, X.shape[0], lazy=True)
        return X, self._encode(y, X.shape[0], weights), weights

    def _fit_at(
        self, X: Any, y: Any, weights: np.ndarray | None, strength: Any, ratio: Any, fold_grams: Any = None
    ) -> None:
        joint = self._joint_tolerance(y, strength, ratio)
        solver, problems = self._problems(X, y, weights, ratio, jointly=joint is not None)
        if ratio is not None:
            name = self._strength
            for data, value in zip(problems, each(name, strength, len(problems)), strict=True):
                data[name] = number(name, value, zero=name == "alpha")
        options = self._options() | ({"tol": joint} if joint else {}) | {"_fold_grams": fold_grams}
        results = list(
            side_by_side(
                lambda job, threads: solver.solve(job[0], start=job[1], threads=threads, **options),
                list(zip(problems, self._starts(len(problems)), strict=True)),
                X.size,
            )
        )
        results = [self._refine(result, data, ratio) for result, data in zip(results, problems, strict=True)]
        self.result_ = results if len(results) > 1 else results[0]
        coef, intercept = self._coefficients([results])
        self._store(coef[0], intercept[0], results)

    def _problems(
        self, X: Any, y: Any, weights: np.ndarray | None, ratio: Any, *, jointly: bool = False
    ) -> tuple[Solver, list[Data]]:
        """The solver, and all the data of each problem but the penalty's strength."""
        loss, problems = ("multi_task", [{"y": y, "sample_weight": weights}]) if jointly else self._losses(y, weights)
        features, shared = X.shape[1], {"X": X}
        penalty = {None: None, 0: "l2", 1: "l1"}.get(ratio, "elasticnet")
        groups = _partition(self.groups, features) if hasattr(self, "groups") else None
        if penalty == "elasticnet":
            shared["l1_ratio"] = ratio
        if penalty and self.penalty_weights is not None:
            shared["penalty_weights"] = self._check_penalty_weights(groups, features)
        if limits := self._limits(features):
            shared["lower"], shared["upper"] = (end[:, None] if problems[0]["y"].ndim > 1 else end for end in limits)
        problems = [shared | {key: value for key, value in data.items() if value is not None} for data in problems]
        intercept = bool(one_of("fit_intercept", self.fit_intercept, (True, False)))
        present = [name in problems[0] for name in ("sample_weight", "penalty_weights", "lower")]
        form = Form(loss, self._scaling, penalty, intercept, present[0], present[1], present[2], groups)
        return self._solver(linear_model, form), problems

    def _check_penalty_weights(self, groups: Groups | None, feature_count: int) -> np.ndarray:
        """Return a weight for each feature or group. Groups are named by a Series `groups`, or by single features."""
        names = self._column_names
        if groups is None:
            weights = align_series(self.penalty_weights, names, "penalty_weights")
            return vector("penalty_weights", weights, feature_count)
        singleton_names = tuple(names[group[0]] for group in groups) if names and len(groups) == feature_count else None
        group_names = get_series_names(self.groups) or singleton_names
        weights = align_series(self.penalty_weights, group_names, "penalty_weights", "groups")
        return vector("penalty_weights", weights, len(groups))

    def _limits(self, features: int) -> tuple[np.ndarray, np.ndarray] | None:
        positive = one_of("positive", vars(self).get("positive", False), (True, False))
        if self.bounds is None and not positive:
            return None
        pair = (None, None) if self.bounds is None else self.bounds
        if not isinstance(pair, list | tuple | np.ndarray) or len(pair) != 2:
            raise ValueError(f"bounds is {pair!r}, but it must be a pair (lower, upper)")
        pair = [align_series(limit, self._column_names, "bounds") for limit in pair]
        lower = vector("the lower bound", -math.inf if pair[0] is None else pair[0], features)
        upper = vector("the upper bound", math.inf if pair[1] is None else pair[1], features)
        lower = np.maximum(lower, 0) if positive else lower
        if (empty := (lower > upper) | (lower == math.inf) | (upper == -math.inf)).any():
            raise ValueError(f"the bounds leave no value for feature {empty.argmax()}")
        return lower, upper

    def _coefficients(self, fits: list[list[Result]]) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients by (fit, output, feature) and the intercepts, from the results of each fit's problems."""

        def stacked(name: str) -> np.ndarray:
            place: Any = fits[0][0]._layout.places[name]
            return np.array([result._variables[place].T for results in fits for result in results])

        coef = stacked("coef").reshape(len(fits), -1, self.n_features_in_)
        return coef, stacked("intercept").reshape(len(fits), -1) if self.fit_intercept else np.zeros(coef.shape[:2])

    def _scores(self, X: Any) -> np.ndarray:
        X = new_features(self, X)
        return (_lazy_product if is_dask(X) else product)(X, self.coef_.T) + self.intercept_
