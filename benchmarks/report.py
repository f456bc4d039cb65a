"""Turns the records of a run into Markdown and a plot, and puts them in the docs."""

import re
from collections.abc import Iterable
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from timing import markdown_header, markdown_row, milliseconds

ROOT = Path(__file__).resolve().parents[1]
type Records = dict[str, dict[str, Any]]
RACE = ["sartor at its default", "sartor", "fastest peer", "its time", "ratio"]


def _ratio(record: dict[str, Any]) -> float:
    return record["theirs"] / record["ours"]


def _race(record: dict[str, Any]) -> list[str]:
    if "error" in record:
        return [record["error"], "", "", "", ""]
    above = "" if record["peer"] else "> "
    ratio = f"{above}{_ratio(record):.1f}"
    figures = [milliseconds(record["default"]), milliseconds(record["ours"]), record["peer"] or "none"]
    figures.append(above + milliseconds(record["theirs"]))
    return [*figures, f"**{ratio}**" if _ratio(record) < 1 else ratio]


def progress(record: dict[str, Any]) -> str:
    if "note" in record:
        return f"{milliseconds(record['ours'])} ms; {record['note']}"
    return (
        "{1} ms ({0} by default), {2} {3} ms, ratio {4}".format(*_race(record)) if "theirs" in record else str(record)
    )


def _table(labels: list[str], figures: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join([markdown_header(labels, figures), *map(markdown_row, rows)])


def _summary(records: Records) -> str:
    ratios = [_ratio(record) for record in records.values() if "theirs" in record]
    if not ratios:
        return "No race ended."
    failed = f" {len(records) - len(ratios)} more gave no result." * (len(ratios) < len(records))
    return (
        f"Over {len(ratios)} problems, sartor is {geometric_mean(ratios):.1f}× as fast as the fastest peer in geometric"
        f" mean, and {min(ratios):.1f}× at worst.\nIt is under 2× on {sum(ratio < 2 for ratio in ratios)}, and slower"
        f" on {sum(ratio < 1 for ratio in ratios)}.{failed}"
    )


def _grid(records: Records) -> str:
    rows = (re.sub(r"(\d[kM]?)x", r"\1×", name).split("/") + _race(record) for name, record in records.items())
    labels = ["family", "size", "storage", "columns", "penalty", "interface", "threads"]
    return f"{_summary(records)}\n\n{_table(labels, RACE, rows)}"


def estimators(records: Records) -> str:
    rows = (name.split(" on ") + _race(record) for name, record in records.items())
    return f"{_summary(records)}\n\n{_table(['estimator', 'data'], RACE, rows)}"


def _general(records: Records) -> str:
    rows = ([name.split("/")[1], record.get("variables", ""), *_race(record)] for name, record in records.items())
    return f"{_summary(records)}\n\n{_table(['model'], ['variables', *RACE], rows)}"


def _growth(records: Records) -> str:
    def row(record: dict[str, Any]) -> list[str]:
        before, after = record["seconds"]
        bandwidth = f"{record['data bytes'] / record['pass'] / 1e9:.0f}" if "pass" in record else ""
        return [
            record["case"],
            " → ".join(record["sizes"]).replace("x", "×"),
            "yes" if record["as required"] else "**no**",
            " → ".join(map(milliseconds, record["seconds"])),
            f"{after / before:.0f} ({record['factor']})",
            " → ".join(f"{size / 1e6:.0f}" for size in record["bytes"]),
            bandwidth,
            *(f"{after / record[unit]:.1f}" if unit in record else "" for unit in ("pass", "Gram")),
        ]

    figures = ["time", "growth (the job's)", "added MB", "a pass, GB/s", "in passes", "in Gram products"]
    return _table(["case", "sizes", "as required"], figures, map(row, records.values()))


def _latency(records: Records) -> str:
    return _table(["job"], ["time"], ([job, milliseconds(seconds)] for job, seconds in records["latency"].items()))


PARTS = {"grid": _grid, "general": _general, "growth": _growth, "latency": _latency}


def _parts(records: Records) -> dict[str, Records]:
    parts: dict[str, Records] = {}
    for name, record in records.items():
        parts.setdefault(first if (first := name.split("/")[0]) in PARTS else "grid", {})[name] = record
    return parts


def sections(records: Records) -> dict[str, str]:
    return {part: PARTS[part](own) for part, own in _parts(records).items()}


def _plot(parts: dict[str, Records], path: Path) -> None:
    from matplotlib.figure import Figure

    from problems import FAMILIES

    labels = {"squared": "lasso, ridge, NNLS", "huber": "Huber, quantile", "quantile": "Huber, quantile"}
    labels |= {"hinge": "linear SVM", "squared hinge": "linear SVM", "kernel": "kernel SVM"}
    rows: dict[str, list[dict[str, Any]]] = {}
    for name, record in (parts["grid"] | parts["general"]).items():
        loss = FAMILIES.get(name.split("/")[0], ["others, against CVXPY"])[0]
        rows.setdefault(labels.get(loss, loss), []).extend([record] * ("theirs" in record))
    figure = Figure(figsize=(7.5, 2.7), layout="constrained")
    ax = figure.subplots()
    for place, row in enumerate(rows.values()):
        for rank, record in enumerate(sorted(row, key=_ratio)):
            style = {"marker": "o" if record["peer"] else ">", "color": "C0" if _ratio(record) >= 1 else "C3"}
            ax.plot(_ratio(record), place + 0.17 * ((rank + 1) % 3 - 1), markersize=5, alpha=0.8, **style)
    ax.axvline(1, color="black", linewidth=1)
    ax.set(xscale="log", xlabel="fastest peer's time / sartor's, for each problem (▶ no peer finished in time)")
    ticks = [tick for tick in (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500) if tick > ax.get_xlim()[0]]
    ax.set_xticks(ticks, [f"{tick:g}×" for tick in ticks])
    ax.set_yticks(range(len(rows)), list(rows))
    ax.tick_params(which="both", length=0)
    ax.invert_yaxis()
    ax.grid(axis="x", color="0.9")
    ax.spines[:].set_visible(False)
    figure.savefig(path, dpi=130)


def publish(records: Records, machine: str) -> None:
    """Replaces what stands between `<!-- NAME -->` and `<!-- end -->`."""
    parts = _parts(records)
    texts = sections(records) | {"machine": machine, "headline": _summary(parts["grid"])}
    for page in (ROOT / "README.md", ROOT / "docs/benchmarks.md"):
        marked = re.compile(r"<!-- (\w+) -->.*?<!-- end -->", re.DOTALL)
        text = marked.sub(
            lambda found: f"<!-- {found[1]} -->\n\n{texts[found[1]]}\n\n<!-- end -->", page.read_text("utf-8")
        )
        page.write_text(text, "utf-8")
    _plot(parts, ROOT / "docs/speed.png")
