"""Gathers the files of an export."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from sartor.export import names, shipped
from sartor.export.constants import constants_source
from sartor.export.interface import Interface
from sartor.export.manual import manual_parts
from sartor.export.model_source import ModelSource
from sartor.export.scanning import includes_of
from sartor.export.selection import SourceTree
from sartor.model.program import Description

_CORE, _PROGRAM = "sartor/", "standalone/program/"
# For each build of the core: its -march, and a macro that a compiler defines where the processor can run it.
_LEVELS = {"base": ("", "__cplusplus"), "v3": ("x86-64-v3", "__AVX2__"), "v4": ("x86-64-v4", "__AVX512VL__")}


def project_files(
    name: str, description: Description, engines: Sequence[str], interface: Interface
) -> dict[str, bytes]:
    names.check_project_name(name)
    model = ModelSource(description, engines, interface)
    parts = {"name": name, "NAME": name.upper(), **model.parts, **manual_parts(interface)}
    texts = {f"src/{name}.cpp": _filled("model.cpp", parts), f"include/{name}.h": _filled("model.h", parts)}
    if model.constants:
        texts["src/constants.inc"] = constants_source(model.constants)

    tree = _tree()
    needed = tree.needed_by(f'{texts[f"src/{name}.cpp"]}\n#include "{_PROGRAM}main.cpp"')
    core = [path for path in needed if path.startswith(_CORE)]
    program = [path for path in needed if path.startswith(_PROGRAM)]
    library = [path for path in needed if path not in core + program]
    for key, paths in {"core": core, "library": library, "program": program}.items():
        parts[f"{key}_sources"] = "".join(f"\n    engine/{path}" for path in paths if path.endswith(".cpp"))
    parts["example"] = _filled("example.c", parts)
    texts |= {f"engine/{path}": tree.texts[path] for path in needed}
    texts |= {path: _filled(path, parts) for path in ("CMakeLists.txt", "README.md", "example.c")}
    texts["include/sartor.h"] = tree.texts["standalone/sartor.h"]

    eigen = shipped.eigen_files({header for path in needed for header in includes_of(tree.texts[path])})
    return (
        {path: text.encode("utf-8", "replace") for path, text in texts.items()}
        | {f"third_party/{path}": data for path, data in eigen.items()}
        | {f"licenses/{path}": data for path, data in shipped.licences().items()}
        | _prebuilt(core)
    )


@cache
def _tree() -> SourceTree:
    return SourceTree(shipped.sources())


def _prebuilt(core: list[str]) -> dict[str, bytes]:
    objects = shipped.object_files(core)
    if not objects:
        return {}
    hashes = "".join(hashlib.sha256(shipped.sources()[path].encode()).hexdigest() for path in core)
    arch, macro = _LEVELS[shipped.level()]
    parts = {"toolchain": shipped.toolchain(), "arch": arch, "macro": macro}
    check = _filled("check.cmake", parts | {"hash": hashlib.sha256(hashes.encode()).hexdigest()})
    return {f"prebuilt/{path}": data for path, data in (objects | {"check.cmake": check.encode()}).items()}


def _filled(template: str, parts: Mapping[str, str]) -> str:
    """In one pass, so that no part is taken for a template."""
    text = (Path(__file__).with_name("templates") / f"{template}.in").read_text("utf-8")
    return re.sub(r"@(\w+)@", lambda key: parts[key[1]], text)
