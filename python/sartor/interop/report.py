"""A comparison's rows, as text, as HTML and as a figure."""

import html
import math
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from sartor.plot._axes import axes_or_new

_HEADINGS = ("solver", "status", "seconds", "in solver", "objective", "violation", "note")
_FORMATS = ("", "", ".3g", ".3g", ".9g", ".1e", "")
_NOTE_WIDTH = 50


class Row(NamedTuple):
    """What one solver did. A figure is None where it gave none.

    Attributes:
        seconds: from the declared model to the answer, so with the lowering or CVXPY's compilation.
        solver_seconds: the part of that which the solver reports as its own.
        objective: recomputed at the returned point.
        violation: the most by which that point breaks a constraint or a variable's attribute, in their own units.
        note: sartor's method, or why a solver failed.
    """

    solver: str
    status: str
    seconds: float | None
    solver_seconds: float | None
    objective: float | None
    violation: float | None
    note: str


def _cells(row: Row) -> list[str]:
    return ["-" if value is None else format(value, style) for value, style in zip(row, _FORMATS, strict=True)]


@dataclass(frozen=True)
class Comparison:
    """A row for each solver, with sartor's first. `comparison["SCS"]` is one row."""

    rows: tuple[Row, ...]

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, solver: str) -> Row:
        return {row.solver.upper(): row for row in self.rows}[solver.upper()]

    def __repr__(self) -> str:
        brief = [row._replace(note=textwrap.shorten(row.note, _NOTE_WIDTH, placeholder=" …")) for row in self.rows]
        lines = [list(_HEADINGS), *map(_cells, brief)]
        styles = [f"{'>' if style else '<'}{max(len(line[k]) for line in lines)}" for k, style in enumerate(_FORMATS)]
        return "\n".join("  ".join(map(format, line, styles, strict=True)).rstrip() for line in lines)

    def _repr_html_(self) -> str:
        def line(tag: str, cells: Any) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        body = "".join(line("td", _cells(row)) for row in self.rows)
        return f"<table><thead>{line('th', _HEADINGS)}</thead><tbody>{body}</tbody></table>"

    def plot(self, ax: Any = None) -> Any:
        """Draws the times on a logarithmic axis, on the Matplotlib axes given or on new ones, and returns them."""
        ax = axes_or_new(ax)
        for field, label, face in (("seconds", "in all", "C0"), ("solver_seconds", "in the solver", "none")):
            timed = [(getattr(row, field), k) for k, row in enumerate(self.rows) if getattr(row, field)]
            ax.plot([time for time, _ in timed], [k for _, k in timed], "o", color="C0", mfc=face, label=label)
        names = [row.solver if row.status == "optimal" else f"{row.solver} ({row.status})" for row in self.rows]
        ax.set_yticks(range(len(names)), names)
        ax.set(xscale="log", xlabel="seconds", ylim=(len(names) - 0.5, -0.5))
        low, high = (math.log10(limit) for limit in ax.get_xlim())
        ax.set_xlim(10 ** math.floor(low), 10 ** math.ceil(high))
        ax.tick_params(which="minor", labelbottom=False)
        ax.grid(axis="y", alpha=0.3)
        ax.legend()
        return ax
