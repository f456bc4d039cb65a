"""The C++ sources, their object files, Eigen's headers and the licences that an export copies."""

import posixpath
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from sartor._native import core
from sartor.export.scanning import includes_of

_PACKAGE = Path(__file__).resolve().parents[1]
_SHIPPED = _PACKAGE / "_shipped"  # filled by the build
_CHECKOUT = _PACKAGE.parents[1]
ROOT = _CHECKOUT if _PACKAGE.parent.name == "python" and (_CHECKOUT / "cpp/standalone").is_dir() else _SHIPPED


@cache
def sources() -> dict[str, str]:
    """The text of each of our C++ files, by the path that includes it."""
    paths = (path for folder in ("sartor", "standalone") for path in (ROOT / "cpp" / folder).rglob("*"))
    found = {p.relative_to(ROOT / "cpp").as_posix(): p.read_text("utf-8") for p in paths if p.suffix in (".h", ".cpp")}
    if not found:
        raise FileNotFoundError(f"this installation of sartor has no C++ sources in {ROOT}")
    return dict(sorted(found.items()))


def level() -> str:
    """The instruction set of the core that is loaded."""
    return core.__name__.rpartition("_")[2]


def toolchain() -> str:
    return (_SHIPPED / "toolchain.txt").read_text("utf-8")


def object_files(paths: Sequence[str]) -> dict[str, bytes]:
    """The loaded core's own, for the sources among these files. None if a file has changed since the build."""
    folder = _SHIPPED / f"_core_{level()}"
    try:
        if all((_SHIPPED / "cpp" / path).read_text("utf-8") == sources()[path] for path in paths):
            return {f"{path}.o": (folder / f"{path}.o").read_bytes() for path in paths if path.endswith(".cpp")}
    except FileNotFoundError:
        pass
    return {}


def eigen_files(wanted: set[str]) -> dict[str, bytes]:
    """These headers of Eigen's and all that they can include, on any processor."""
    folders = [_SHIPPED / "eigen", *(Path(entry, "cmeel.prefix/include/eigen3") for entry in sys.path)]
    folder = next((folder for folder in folders if (folder / "Eigen/Core").is_file()), None)
    if folder is None:
        raise FileNotFoundError("Eigen's headers are missing: to export from a checkout, install cmeel-eigen")
    found: dict[str, bytes] = {}
    pending = list(wanted)
    while pending:
        path = posixpath.normpath(pending.pop())
        if path not in found and path.startswith("Eigen/") and (folder / path).is_file():
            found[path] = (folder / path).read_bytes()
            pending += [posixpath.join(path, "..", name) for name in includes_of(found[path].decode("latin-1"))]
    return found


def licences() -> dict[str, bytes]:
    eigen = {path.name: path.read_bytes() for path in (ROOT / "licenses").glob("eigen*.txt")}
    return {"sartor.txt": (ROOT / "LICENSE").read_bytes(), **eigen}
