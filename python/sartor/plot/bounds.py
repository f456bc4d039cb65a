"""Figures of generalisation bounds."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sartor.plot._axes import axes_or_new

if TYPE_CHECKING:
    from sartor.bounds import Bound

_BESIDE = {"loc": "upper left", "bbox_to_anchor": (1, 1)}


def _labelled(bounds: Bound | Mapping[str, Bound]) -> dict[str, Bound]:
    named = bounds if isinstance(bounds, Mapping) else {bounds.quantity: bounds}
    if not named:
        raise ValueError("there are no bounds to draw")
    return {name if bound.verified else f"{name} (unverified)": bound for name, bound in named.items()}


def bound_curves(
    bounds: Bound | Mapping[str, Bound],
    n: Any,
    *,
    vary: str | Sequence[str] = "n",
    observed: Any = None,
    ax: Any = None,
) -> Any:
    """Draw bounds, side by side, against the sample sizes `n`, on logarithmic axes.

    Each is evaluated afresh with the arguments named in `vary` set to each size. A curve is absent where its theorem
    does not hold, and dotted where it is vacuous. `observed` holds a measured value for each size.
    """
    from sartor.bounds import ConditionError  # Here, so that other figures do not load SymPy.

    sizes, names = np.asarray(n, dtype=float), [vary] if isinstance(vary, str) else list(vary)
    if sizes.ndim != 1 or (observed is not None and np.shape(observed) != sizes.shape):
        raise ValueError("n must be a vector, and observed a vector of the same length")

    def point(bound: Bound, size: float) -> tuple[float, bool]:
        try:
            result = bound.at(**dict.fromkeys(names, size))
        except ConditionError:
            return np.nan, False
        return float(result), result.vacuous

    curves = {label: np.array([point(bound, size) for size in sizes]).T for label, bound in _labelled(bounds).items()}
    ax = axes_or_new(ax)
    for label, (values, vacuous) in curves.items():
        (line,) = ax.loglog(sizes, np.where(vacuous, np.nan, values), label=label)
        ax.loglog(sizes, values, ":", color=line.get_color())
    if observed is not None:
        ax.loglog(sizes, observed, "ko", markersize=4, label="observed")
    ax.set(xlabel=" = ".join(names), ylabel="bound")
    ax.legend(**_BESIDE)
    return ax


def bound_terms(bounds: Bound | Mapping[str, Bound], *, observed: Any = None, ax: Any = None) -> Any:
    """Draw each bound as a bar made of its terms. `observed` holds a measured value for each bar."""
    named = _labelled(bounds)
    totals = [float(bound) for bound in named.values()]
    if observed is not None and np.size(observed) != len(named):
        raise ValueError(f"observed must have one value for each of the {len(named)} bounds")
    ax, rows, left = axes_or_new(ax), np.arange(len(named)), np.zeros(len(named))
    for term in dict.fromkeys(term for bound in named.values() for term in bound.terms):
        widths = np.array([float(bound.terms.get(term, 0)) for bound in named.values()])
        ax.barh(rows, widths, left=left, height=0.6, label=term.replace("_", " "))
        left = left + widths
    for row, total, bound in zip(rows, totals, named.values(), strict=True):
        ax.text(total, row, f" {total:.3g}{' (vacuous)' if bound.vacuous else ''}", va="center")
    if observed is not None:
        ax.plot(np.ravel(observed), rows, "ko", label="observed")
    ax.set(yticks=rows, yticklabels=list(named), xlim=(0, 1.45 * max(totals) or 1), ylim=(len(named) - 0.5, -0.5))
    ax.legend(**_BESIDE)
    return ax
