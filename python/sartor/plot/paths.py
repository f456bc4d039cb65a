"""Coefficients and validation scores against the strength of a penalty."""

from typing import Any

import numpy as np

from sartor.plot._axes import axes_or_new


def _plain(text: Any) -> str:
    return str(text).replace("$", r"\$")  # Matplotlib would read mathematics between two


def _penalty_axis(ax: Any, parameter: str, values: np.ndarray) -> None:
    if values.min() > 0:
        ax.set_xscale("log")
    elif values.max() > 0:
        ax.set_xscale("symlog", linthresh=values[values > 0].min())
    ax.set_xlabel(parameter)


def coefficient_path(path: Any, *, output: int = 0, labelled: int = 8, ax: Any = None) -> Any:
    """A line for each feature that is ever used, from the result of `sartor.estimators.fit_path`.

    Args:
        output: the class or target, where there are several.
        labelled: how many of the largest coefficients get a colour and a name.
    """
    if output not in range(path.coefs.shape[1]):
        raise ValueError(f"output is {output!r}, but the path has {path.coefs.shape[1]} outputs")
    ax, coefs = axes_or_new(ax), path.coefs[:, output]
    sizes = np.abs(coefs).max(axis=0)
    used = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    ax.plot(path.values, coefs[:, used[labelled:]], color="0.75", linewidth=0.6)
    lines = ax.plot(path.values, coefs[:, used[:labelled]])
    if lines:
        ax.legend(
            lines, [f"x{j}" if path.feature_names is None else _plain(path.feature_names[j]) for j in used[:labelled]]
        )
    _penalty_axis(ax, path.parameter, path.values)
    ax.set_ylabel("coefficient")
    return ax


def validation_curve(estimator: Any, *, ax: Any = None) -> Any:
    """The mean score of a fitted CV estimator, in a band of one standard error over the folds, and its choice."""
    table = getattr(estimator, "validation_", None)
    if table is None:
        raise ValueError(f"{estimator!r} is not a fitted CV estimator of sartor's")
    ax, is_loss = axes_or_new(ax), table.measure.startswith("neg_")
    for ratio, values, scores in zip(table.l1_ratios, table.values, table.scores, strict=True):
        means = scores.mean(axis=1) * (-1 if is_loss else 1)
        errors = scores.std(axis=1) / np.sqrt(max(scores.shape[1] - 1, 1))
        (line,) = ax.plot(values, means, label=f"l1_ratio = {ratio:g}" if len(table.l1_ratios) > 1 else None)
        ax.fill_between(values, means - errors, means + errors, color=line.get_color(), alpha=0.2, linewidth=0)
    chosen = table.values[table.best]
    ax.axvline(chosen, color="0.3", linestyle="--", label=f"{table.parameter} = {chosen:.3g}")
    _penalty_axis(ax, table.parameter, table.values)
    ax.set_ylabel(_plain(table.measure.removeprefix("neg_").replace("_", " ")))
    ax.legend()
    return ax
