"""MkDocs hooks that add the pages which are not in docs/: the README, the API reference, and linked source files."""

import ast
import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).resolve().parents[1]
OUTWARD = re.compile(r"\]\(\.\./((?:cpp|python|tests|tools|examples|benchmarks)/[^)]+)\)")
SUBPACKAGES = ("estimators", "kernels", "stats", "adapt", "bounds", "plot")
CORE = """Problem Solver Result Variable Parameter Constant Expression Minimize Maximize Constraint compare from_cvxpy
to_cvxpy register_cvxpy ConvergenceWarning DCPError"""


def _gathered(subpackage: str) -> list[str]:
    """The names that it imports from its modules, read without loading it, which would need the core."""
    tree = ast.parse((ROOT / "python/sartor" / subpackage / "__init__.py").read_text("utf-8"))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    ours = [node for node in imports if node.module.startswith("sartor")]
    return sorted(alias.name for node in ours for alias in node.names)


def _reference(module: str, members: list[str]) -> str:
    return f"# `{module}`\n\n::: {module}\n    options: {{show_root_toc_entry: false, members: {members}}}\n"


def _listing(name: str) -> str:
    path = ROOT / name
    language = {".py": "python", ".cpp": "cpp", ".h": "cpp"}.get(path.suffix, "text")
    return f"---\nsearch:\n  exclude: true\n---\n# `{name}`\n\n````{language}\n{path.read_text('utf-8')}````\n"


def on_files(files: Files, config: Any) -> None:
    readme = (ROOT / "README.md").read_text("utf-8")
    pages = {"index.md": readme.replace("](docs/", "]("), "api/sartor.md": _reference("sartor", CORE.split())}
    pages |= {f"api/{name}.md": _reference(f"sartor.{name}", _gathered(name)) for name in SUBPACKAGES}
    for page in files.documentation_pages():
        pages |= {f"source/{name}.md": _listing(name) for name in OUTWARD.findall(page.content_string)}
    for name, text in pages.items():
        files.append(File.generated(config, name, content=text))


def on_page_markdown(markdown: str, **_: Any) -> str:
    return OUTWARD.sub(r"](source/\1.md)", markdown)
