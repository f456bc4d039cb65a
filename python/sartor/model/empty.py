"""The atoms that are undefined on an empty argument. All other sums and norms of no entries are zero."""

from collections.abc import Iterator
from typing import Any

from sartor.model.algebra import Spelling
from sartor.model.atoms import axes
from sartor.model.expression import Expression, nodes_of
from sartor.model.sizes import Size

# Other such atoms, like min and var, are defined through these.
_UNDEFINED_WHEN_EMPTY = frozenset({"max", "mean", "log_sum_exp", "geo_mean", "lambda_max"})


def require_entries(name: str, argument: Expression, axis: Any = None) -> None:
    """Raises ValueError if the size along `axis` is known to be zero."""
    if axes.count_along(argument, axis) == 0:
        along = "" if axis is None else f" along axis {axis}"
        raise ValueError(f"{name} is undefined for an argument of shape {argument.shape}, which is empty{along}")


def _is_undefined_when_empty(call: Spelling) -> bool:
    return call.name in _UNDEFINED_WHEN_EMPTY or (call.name == "pnorm" and call.args[1] < 0)


def find_required_sizes(roots: list[Expression]) -> Iterator[Size]:
    """The named sizes that must be positive when data is bound."""
    for node in nodes_of(roots):
        if node.op == "atom" and _is_undefined_when_empty(node.data):
            count = axes.count_along(node.data.args[0], node.data.options.get("axis"))
            if isinstance(count, Size):
                yield count
