"""Finds the files that a model's source needs."""

from collections.abc import Iterable, Mapping
from functools import cache

from sartor.export.scanning import includes_of, scan


class SourceTree:
    def __init__(self, texts: Mapping[str, str]) -> None:
        self.texts = texts
        self.scan = cache(lambda path: scan(texts[path]))

    def needed_by(self, text: str) -> list[str]:
        """What the text includes, each header's own source, and any other source that defines a name in use."""
        loose = [path for path in self.texts if path.endswith(".cpp") and _header_of(path) not in self.texts]
        needed: set[str] = set()
        used = set(scan(text).words)
        pending = includes_of(text)
        while pending:
            for path in self._with_includes(pending) - needed:
                needed.add(path)
                used |= self._used_in(path)
            paired = [path for path in self.texts if _header_of(path) in needed]
            pending = [path for path in paired + loose if path not in needed]
            pending = [path for path in pending if path in paired or self.scan(path).public & used]
        return sorted(needed)

    def _with_includes(self, paths: Iterable[str]) -> set[str]:
        found: set[str] = set()
        pending = list(paths)
        while pending:
            if (path := pending.pop()) in self.texts and path not in found:
                found.add(path)
                pending += includes_of(self.texts[path])
        return found

    def _used_in(self, path: str) -> set[str]:
        found = self.scan(path)
        mere_declarations = found.public if path.endswith(".h") else ()
        used = {word for word, count in found.words.items() if count > 1 or word not in mere_declarations}
        spaces = {name.rpartition("::")[0] for name in found.public if "::" in name}
        return used | {f"{space}::{word}" for space in spaces for word in used if path.endswith(".cpp")}


def _header_of(path: str) -> str:
    return path.removesuffix(".cpp") + ".h"
