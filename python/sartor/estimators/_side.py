"""Side information: a task or some confounders for each row, given beside X."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.metrics import accuracy_score, r2_score

from sartor.kernels._points import dense


def per_row(given: Any, rows: int, name: str) -> np.ndarray:
    """An array with an entry or a row for each row of X. A single value stands for all."""
    values = dense(given)
    if values.ndim == 0:
        return np.broadcast_to(values, rows)
    if len(values) != rows or values.ndim > 2:
        raise ValueError(f"{name} has shape {values.shape}, but it must have one entry for each of the {rows} rows")
    return values


def as_in_fit(given: Any, fitted_with: bool, name: str) -> None:
    if fitted_with and given is None:
        raise ValueError(
            f"the model was fitted with {name}, so it needs them here too. In a search or a cross-validation, "
            "sklearn.set_config(enable_metadata_routing=True) passes them to the estimator's own score"
        )
    if not fitted_with and given is not None:
        raise ValueError(f"the model was fitted without {name}, so it cannot use them here")


def task_codes(tasks: Any, rows: int) -> tuple[Any, np.ndarray]:
    """The sorted labels of the tasks, and each row's place among them. Without any, None and zeros."""
    if tasks is None:
        return None, np.zeros(rows, dtype=np.intp)
    values = per_row(tasks, rows, "tasks")
    try:
        if values.ndim == 1 and (values == values).all():
            return np.unique(values, return_inverse=True)
    except TypeError:
        pass
    raise ValueError("tasks must be a vector of labels, all numbers or all strings, with none missing")


def known_codes(known: Any, tasks: Any, rows: int) -> np.ndarray:
    """Each row's place among the `known` tasks, or -1 for a new one."""
    as_in_fit(tasks, known is not None, "tasks")
    names, codes = task_codes(tasks, rows)
    if known is None:
        return codes
    places = {name: place for place, name in enumerate(known.tolist())}
    if isinstance(known[0], str) != isinstance(names[0], str):
        raise ValueError(f"tasks has labels such as {names.tolist()[0]!r}, but fit had {known.tolist()[0]!r}")
    return np.array([places.get(name, -1) for name in names.tolist()])[codes]


def by_task(X: Any, codes: np.ndarray, tasks: int) -> Any:
    """A sparse matrix with a block of columns for each task, in which only that task's rows of X are filled."""
    rows, features = sparse.csr_array(X), X.shape[1]
    columns = rows.indices + features * np.repeat(codes, np.diff(rows.indptr))
    return sparse.csr_array((rows.data, columns, rows.indptr), shape=(len(codes), features * tasks))


def _quality(estimator: Any, y: Any, predictions: np.ndarray, weights: Any) -> float:
    return float((accuracy_score if is_classifier(estimator) else r2_score)(y, predictions, sample_weight=weights))


class TakesTasks:
    """Passes `tasks` through `score`, and asks scikit-learn's metadata routing for them."""

    __metadata_request__fit = __metadata_request__score = {"tasks": True}
    __metadata_request__predict = __metadata_request__decision_function = {"tasks": True}
    predict: Any

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, tasks: Any = None) -> float:
        """The accuracy of a classifier, or the R² of a regressor."""
        return _quality(self, y, self.predict(X, tasks=tasks), sample_weight)


class TakesConfounders:
    """Passes `confounders` through `score`, and asks scikit-learn's metadata routing for them."""

    __metadata_request__fit = __metadata_request__score = __metadata_request__predict = {"confounders": True}
    __metadata_request__decision_function = __metadata_request__predict_proba = {"confounders": True}
    predict: Any

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, confounders: Any = None) -> float:
        """The accuracy of a classifier, or the R² of a regressor."""
        return _quality(self, y, self.predict(X, confounders=confounders), sample_weight)
