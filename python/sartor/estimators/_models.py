"""The declarations of the linear estimators. Their parameters have the names of the estimators' arguments."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import sartor as sr
from sartor.model.algebra import BY_SIGN, ROWS, Call, applied, reshaped
from sartor.model.expression import NONNEG

type Groups = tuple[tuple[int, ...], ...]


class Form(NamedTuple):
    """The structure of a linear model: all that is not a number."""

    loss: str
    scaling: (
        str  # "mean": mean loss + alpha penalty; "sum": 2 (total loss + alpha penalty); "C": C total loss + penalty
    )
    penalty: str | None  # "l1", "l2" or "elasticnet"
    intercept: bool
    sample_weight: bool = False
    penalty_weights: bool = False
    bounds: bool = False
    groups: Groups | None = None
    threshold: float = 0  # of the Huber loss


def _positive(name: str, shape: Any = ()) -> sr.Parameter:
    return sr.Parameter(shape, name=name, nonneg=True)


def _quantile(z: Any, y: Any) -> Any:
    quantile = _positive("quantile")
    return sr.maximum(quantile * (y - z), (1 - quantile) * (z - y))


# The loss of each row or entry, for predictions z. Labels are ±1, or one-hot rows.
_LOSSES: dict[str, Callable[[Any, Any], Any]] = {
    "squared": lambda z, y: sr.square(z - y) / 2,
    "quantile": _quantile,
    "poisson": lambda z, y: sr.exp(z) - sr.multiply(y, z) - sr.entr(y) - y,
    "epsilon_insensitive": lambda z, y: sr.pos(sr.abs(z - y) - _positive("epsilon")),
    "squared_epsilon_insensitive": lambda z, y: sr.square(sr.pos(sr.abs(z - y) - _positive("epsilon"))),
    "logistic": lambda z, y: sr.logistic(-sr.multiply(y, z)),
    "hinge": lambda z, y: sr.pos(1 - sr.multiply(y, z)),
    "squared_hinge": lambda z, y: sr.square(sr.pos(1 - sr.multiply(y, z))),
    "multinomial": lambda z, y: sr.log_sum_exp(z, axis=1) - sr.sum(sr.multiply(y, z), axis=1),
    "multi_task": lambda z, y: sr.square(z - y) / 2,
}


def _total(values: Any, weights: Any) -> Any:
    if weights is None:
        return sr.sum(values)
    return weights @ (values if values.ndim == 1 else sr.sum(values, axis=1))


def _huber(residuals: Any, weights: Any, threshold: float) -> Any:
    """Half the least, over the scale σ, of Σ σ + σ huber(residual / σ) (Owen 2007)."""
    scaled = residuals if weights is None else sr.multiply(sr.sqrt(weights), residuals)
    data = None if weights is None else reshaped(weights, (1, weights.size))
    call = Call("huber_norm", ROWS, (threshold,) if weights is None else (threshold, 1))
    return sr.sum(applied(call, reshaped(scaled, (1, scaled.size)), BY_SIGN, NONNEG, data))


def _group_norms(w: Any, groups: Groups, weights: Any, squared: bool) -> Any:
    """The weighted sum of the groups' norms, in one term for each size of group."""
    total = 0
    for size in sorted(set(map(len, groups))):
        chosen = np.array([place for place, group in enumerate(groups) if len(group) == size])
        members = sr.reshape(w[np.ravel([groups[place] for place in chosen])], (size, len(chosen)))
        norms = sr.sum_squares(members, axis=0) if squared else sr.norm(members, 2, axis=0)
        total += _total(norms, None if weights is None else weights[chosen])
    return total


def _penalty(w: Any, form: Form) -> Any:
    weights = _positive("penalty_weights", len(form.groups) if form.groups else w.shape[0])
    weights = weights if form.penalty_weights else None  # type: ignore[assignment]
    if form.groups:
        l1, l2 = (_group_norms(w, form.groups, weights, squared) for squared in (False, True))
    else:
        l1 = _total(sr.norm(w, 2, axis=1) if form.loss == "multi_task" else sr.abs(w), weights)
        l2 = _total(sr.square(w), weights)
    if form.penalty != "elasticnet":
        return l1 if form.penalty == "l1" else l2 / 2
    ratio = _positive("l1_ratio")
    return ratio * l1 + sr.pos(1 - ratio) * l2 / 2


def linear_model(form: Form) -> sr.Problem:
    features: Any = sum(map(len, form.groups)) if form.groups else "d"
    outputs = ("k",) if form.loss in ("multinomial", "multi_task") else ()
    X, y = sr.Parameter(("n", features), name="X"), sr.Parameter(("n", *outputs), name="y")
    w = sr.Variable((features, *outputs), name="coef")
    z = X @ w + sr.Variable((1, *outputs) if outputs else (), name="intercept") if form.intercept else X @ w

    weights = _positive("sample_weight", "n") if form.sample_weight else None
    is_huber = form.loss == "huber"
    loss = _huber(z - y, weights, form.threshold) if is_huber else _total(_LOSSES[form.loss](z, y), weights)
    if form.scaling == "mean":
        loss = loss / X.shape[0] if weights is None else loss * sr.inv_pos(sr.sum(weights))
    if form.penalty is None:
        objective = loss
    elif form.scaling == "C":
        objective = _positive("C") * loss + _penalty(w, form)
    else:
        objective = loss + _positive("alpha") * _penalty(w, form)

    limits = [sr.Parameter((features, *(1 for _ in outputs)), name=name) for name in ("lower", "upper")]
    constraints = [w >= limits[0], w <= limits[1]] if form.bounds else []
    return sr.Problem(sr.Minimize(2 * objective if form.scaling == "sum" else objective), constraints)
