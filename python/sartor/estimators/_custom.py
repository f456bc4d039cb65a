"""An estimator from any declared model."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping
from functools import lru_cache
from inspect import Parameter as Argument
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

import sartor as sr
from sartor.estimators._base import Estimator
from sartor.estimators._checks import labels, looked_up, new_features, sample_weights, targets, training_features
from sartor.estimators._classifiers import signs, winners
from sartor.model.data import is_dask
from sartor.solver.lazy_values import lazy_value

type Function = Callable[..., tuple[sr.Problem, sr.Expression]]
_OPTIONS = {"tol": 1e-6, "max_iter": None, "warm_start": False}


def _arguments(function: Function) -> Mapping[str, Argument]:
    """Annotations may name types that only a type checker sees."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters


def _settings(function: Function) -> dict[str, Any]:
    """The function's arguments after X and y, with their defaults."""
    arguments = list(_arguments(function).values())[2:]
    return {one.name: one.default for one in arguments if one.name != "sample_weight" and one.kind < one.VAR_KEYWORD}


def _declare(function: Function, shape: tuple[int, int], settings: dict[str, Any]) -> tuple[sr.Problem, Any, Any]:
    """The problem, its predictions, and the parameters for the data."""
    inputs = {"X": sr.Parameter(shape, name="X"), "y": sr.Parameter(shape[0], name="y")}
    if "sample_weight" in _arguments(function):
        inputs["sample_weight"] = sr.Parameter(shape[0], name="sample_weight", nonneg=True)
    answer = function(inputs["X"], inputs["y"], **dict(list(inputs.items())[2:]), **settings)
    if not isinstance(answer, tuple) or len(answer) != 2 or not isinstance(answer[0], sr.Problem):
        raise ValueError("the function must return a pair: a Problem, and the expression of its predictions")
    problem, predictions = answer
    if not isinstance(predictions, sr.Expression) or predictions.shape != shape[:1]:
        raise ValueError(f"the predictions must be an expression of shape {shape[:1]}, with one for each row of X")
    if any(leaf is other for leaf in predictions.parameters() for other in list(inputs.values())[1:]):
        raise ValueError("the predictions may not use y or sample_weight, which new rows do not have")
    if not {leaf.id for leaf in predictions.variables()} <= {leaf.id for leaf in problem.variables()}:
        raise ValueError("the predictions use a variable that is not in the problem")
    return problem, predictions, inputs


def _problem(function: Function, shape: tuple[int, int], settings: dict[str, Any]) -> sr.Problem:
    return _declare(function, shape, settings)[0]


class DeclaredEstimator(Estimator):
    """Made by `from_model`.

    Attributes:
        variables_: the value of each variable, by name. With more than two classes, a list of such.
    """

    function: Any
    variables_: Any
    _takes_dask = True

    def __reduce__(self) -> tuple[Any, ...]:
        return _blank, (self.function, type(self).__base__), self.__getstate__()

    def _fit(self, X: Any, columns: list[np.ndarray], sample_weight: Any) -> Any:
        settings = {name: getattr(self, name) for name in _settings(self.function)}
        problem, predictions, inputs = _declare(self.function, X.shape, settings)
        weights = sample_weights(sample_weight, X.shape[0])
        if weights is not None and "sample_weight" not in inputs:
            raise ValueError("sample_weight is given, but the function has no argument of that name")
        used, results = {leaf.id for leaf in problem.parameters()}, []
        for y, start in zip(columns, self._starts(len(columns)), strict=True):
            given = {"X": X, "y": y, "sample_weight": np.ones(len(y)) if weights is None else weights}
            data = {leaf: given[name] for name, leaf in inputs.items() if leaf.id in used}
            results.append(problem.compile().solve(data, start=start, **self._options()))
            if results[-1].status in (sr.INFEASIBLE, sr.UNBOUNDED):
                raise ValueError(f"the model is {results[-1].status} on this data")
        values = [{variable.label: result[variable] for variable in problem.variables()} for result in results]
        self._values = [[result[variable] for variable in predictions.variables()] for result in results]
        self._model = _problem, (self.function, X.shape, settings)
        self.result_, self.variables_ = (results, values) if len(results) > 1 else (results[0], values[0])
        self.n_iter_ = max(result.iterations for result in results)
        return self

    def _scores(self, X: Any) -> np.ndarray:
        X = new_features(self, X)
        function, _, settings = self._model[1]
        _, predictions, inputs = _declare(function, X.shape, settings)
        inputs["X"].value, scores = X, []
        for values in self._values:
            for variable, value in zip(predictions.variables(), values, strict=True):
                variable.value = value
            scores.append(lazy_value(predictions) if is_dask(X) else predictions.value)
        return scores[0] if len(scores) == 1 else np.stack(scores, axis=1)


class DeclaredRegressor(RegressorMixin, DeclaredEstimator):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        X = training_features(self, X)
        return self._fit(X, [targets(y, X.shape[0])], sample_weight)

    def predict(self, X: Any) -> np.ndarray:
        return self._scores(X)


class DeclaredClassifier(ClassifierMixin, DeclaredEstimator):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        X = training_features(self, X)
        self.classes_, codes = labels(y, X.shape[0])
        return self._fit(X, signs(codes, len(self.classes_)), sample_weight)

    def decision_function(self, X: Any) -> np.ndarray:
        return self._scores(X)

    def predict(self, X: Any) -> np.ndarray:
        places = winners(self._scores(X))
        return looked_up(self.classes_, places)


@lru_cache(maxsize=256)
def _kind(function: Function, base: type) -> type:
    """A class whose arguments are the function's, since scikit-learn reads them from the signature."""
    defaults = _OPTIONS | _settings(function)

    def __init__(self: Any, **given: Any) -> None:
        for name, value in (defaults | given).items():
            setattr(self, name, value)

    arguments = [Argument(name, Argument.KEYWORD_ONLY, default=value) for name, value in defaults.items()]
    __init__.__dict__["__signature__"] = inspect.Signature([Argument("self", Argument.POSITIONAL_ONLY), *arguments])
    name = getattr(function, "__name__", "model")
    return type(name, (base,), {"__init__": __init__, "function": staticmethod(function), "__module__": __name__})


def _blank(function: Function, base: type) -> Any:
    return object.__new__(_kind(function, base))


def from_model(function: Function, *, classifier: bool = False, **settings: Any) -> DeclaredEstimator:
    """An estimator that fits the model which `function(X, y, ...)` declares.

    Args:
        function: gets X and y as parameters, and `sample_weight` if it has that argument. It returns the problem and
            an expression for the predictions. Its other arguments become the estimator's.
        classifier: if true, y is ±1 and the predictions are scores. Several classes are each set against the rest.
        settings: values for the function's other arguments, and for `tol`, `max_iter` and `warm_start`.
    """
    if not callable(function):
        raise ValueError(f"{function!r} is not a function")
    kind, known = DeclaredClassifier if classifier else DeclaredRegressor, _settings(function)
    for name, value in (known | settings).items():
        if name not in known | _OPTIONS:
            raise ValueError(f"{name} is not an argument of the function")
        if name in known and (name in ("function", "verbose", *_OPTIONS) or name[-1] == "_" or hasattr(kind, name)):
            raise ValueError(f"the estimator needs the name {name} itself: rename that argument")
        if value is Argument.empty:
            raise ValueError(f"the argument {name} has no value: give it one, or a default")
    return _kind(function, kind)(**settings)
