"""Each layer uses only the layers below it, and `import sartor` stays light."""

import ast
import re
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PACKAGE, CORE = ROOT / "python/sartor", ROOT / "cpp/sartor"

CORE_LAYERS = [
    *("linalg", "operators", "kernels", "functions", "tape", "problem", "termination"),
    *("engines", "local", "generate", "reductions", "solver"),
]

# A layer may import itself and those of a lower rank.
RANKS = {
    "_atomic_fit": 0,
    "_native": 0,
    "_validation": 0,
    "model": 1,
    "constraints": 2,
    "lowering": 2,
    "export": 2,
    "solver": 3,
    "kernels": 4,
    "estimators": 5,
    "stats": 5,
    "bounds": 6,
    "plot": 7,
    "adapt": 8,
    "interop": 9,
    "demo": 10,
}
# `sartor` itself gathers the layers up to the solver, so only those above may import it.
RANK_OF_THE_PACKAGE = RANKS["solver"]


def layer_of(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def imported_by(path):
    """Full names, wherever in the file they are imported."""
    package = ".".join(path.relative_to(PACKAGE.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", sorted({layer_of(path) for path in PACKAGE.rglob("*.py")} - {"__init__"}))
def test_python_imports_point_down(layer):
    against = []
    for path in (path for path in PACKAGE.rglob("*.py") if layer_of(path) == layer):
        for name in imported_by(path):
            top, used, *_ = f"{name}.".split(".")
            if top == "sartor" and used != layer and RANKS.get(used, RANK_OF_THE_PACKAGE) >= RANKS[layer]:
                against.append(f"{path.name} imports {name}")
    assert against == []


@pytest.mark.parametrize("layer", sorted(folder.name for folder in CORE.iterdir()))
def test_core_includes_point_down_and_never_to_python(layer):
    allowed = tuple(f"sartor/{name}/" for name in CORE_LAYERS[: CORE_LAYERS.index(layer) + 1])
    against = []
    for path in (CORE / layer).iterdir():
        for mark, name in re.findall(r'#\s*include\s*([<"])(.+?)[>"]', path.read_text(encoding="utf-8")):
            is_ours = mark == '"' or name.startswith("sartor/")
            if (is_ours and not name.startswith(allowed)) or re.match("pybind11|Python|numpy", name):
                against.append(f"{path.name} includes {name}")
    assert against == []


def test_importing_and_solving_load_no_heavy_library():
    script = """
import sys
import sartor as sr
x = sr.Variable(2)
sr.Problem(sr.Minimize(sr.sum_squares(x - [1, 2]) + sr.norm1(x))).solve()
print(*sys.modules)
"""
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "numpy" in loaded
    assert loaded & {"scipy", "sympy", "pandas", "sklearn", "cvxpy", "matplotlib"} == set()
