"""Writes a set of files, and never over one that it did not write."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path

MANIFEST = "manifest.json"


def write_files(directory: str | os.PathLike[str], files: Mapping[str, bytes]) -> None:
    """The manifest has the hash of each file, so that a later export can tell which are still as it left them."""
    folder = Path(directory)
    recorded = _read_manifest(folder)
    present = {path: _hash_at(folder, path) for path in files}
    hashes = {path: _hash(files[path]) for path in sorted(files)}
    foreign = [path for path, found in present.items() if found not in (None, hashes[path], recorded.get(path))]
    if foreign:
        more = f", nor {len(foreign) - 1} more" * (len(foreign) > 1)
        raise ValueError(
            f"export will not overwrite {folder / foreign[0]}{more}: it was changed or not written by an export. "
            "Move it, or choose another folder"
        )
    for path, data in files.items():
        if present[path] != hashes[path]:  # so that the next build compiles only what changed
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).unlink(missing_ok=True)  # it may be a hard link
            (folder / path).write_bytes(data)
    for path, stale in recorded.items():
        if path not in files and _hash_at(folder, path) == stale:
            (folder / path).unlink()
    (folder / MANIFEST).write_bytes(json.dumps({"written by sartor": hashes}, indent=1).encode() + b"\n")


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _hash_at(folder: Path, path: str) -> str | None:
    """None where a file can be made, and an empty text where something else is in the way."""
    parts = Path(path).parts
    if Path(path).anchor or ".." in parts:
        return ""
    for depth in range(len(parts) + 1):
        place = folder.joinpath(*parts[:depth])
        if depth > 0 and place.is_symlink():
            return ""
        if not place.is_dir():
            is_file = depth == len(parts) and place.is_file()
            return _hash(place.read_bytes()) if is_file else "" if place.exists() else None
    return ""


def _read_manifest(folder: Path) -> dict[str, str]:
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is not a folder")
    found = _hash_at(folder, MANIFEST)
    if found is None:
        return {}
    try:
        recorded = json.loads((folder / MANIFEST).read_bytes() if found else "")["written by sartor"]
        return {path: digest for path, digest in recorded.items() if digest}
    except ValueError, KeyError, TypeError, AttributeError:
        raise ValueError(f"export will not overwrite {folder / MANIFEST}: no export wrote it") from None
