"""What an export writes. Nothing here needs a compiler."""

import pickle
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sartor as sr
from export.building import svm_problem
from sartor.export import names
from sartor.export.folder import write_files
from sartor.export.selection import SourceTree
from sartor.kernels import Gaussian


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def unnamed_solver():
    x, scale = sr.Variable(3), sr.Parameter(nonneg=True)
    return sr.Problem(sr.Minimize(sr.sum(sr.logistic(x)) + scale * sr.norm2(x - [1, 2, 3]))).compile()


def test_an_export_is_deterministic_and_holds_what_it_needs_with_the_licences(tmp_path):
    unnamed_solver().export(tmp_path / "a")
    pickle.loads(pickle.dumps(unnamed_solver())).export(str(tmp_path / "b"))
    files = contents(tmp_path / "a")
    assert files == contents(tmp_path / "b")
    compiled = set(re.findall(r"(\w+)\.cpp", files["CMakeLists.txt"].decode()))
    assert {"logistic", "norm2", "newton"} <= compiled
    assert not compiled & {"entropy", "singular_values", "interior_point", "kernel_matrix", "generate"}
    assert b"Mozilla Public License" in files["licenses/eigen.txt"]
    assert b"Apache License" in files["licenses/eigen-apache.txt"]
    assert b"MIT License" in files["licenses/sartor.txt"]
    assert not [
        path for path, data in files.items() if path.startswith("third_party") and b"Lesser General" in data[:600]
    ]


@pytest.mark.parametrize(
    ("row_count", "loss", "has_tiles"), [("n", sr.norm1, True), (50, sr.norm1, False), ("n", sr.norm2, False)]
)
def test_an_export_has_the_tiled_route_only_if_some_data_takes_it(tmp_path, row_count, loss, has_tiles):
    X, y, w = sr.Parameter((row_count, "d"), name="X"), sr.Parameter(row_count, name="y"), sr.Variable("d")
    sr.Problem(sr.Minimize(loss(X @ w - y) + sr.sum_squares(w))).compile().export(tmp_path)
    compiled = set(re.findall(r"(\w+)\.cpp", (tmp_path / "CMakeLists.txt").read_text()))
    tiled_route = {"block_solver", "far_newton", "row_partition", "row_block"}
    assert compiled & tiled_route == (tiled_route if has_tiles else set())
    assert not compiled & {"algorithm_set", "compressed_path", "local_search"}


def test_sources_are_found_by_includes_and_by_names_in_use():
    texts = {
        "a.h": "namespace sartor { void used(); void unused(); struct Thing { int size(); }; }",
        "a.cpp": '#include "a.h"\nnamespace sartor { void run() { used(); /* unused() */ Thing().size(); } }',
        "used.cpp": "namespace sartor { namespace { void helper() {} } std::function<void(int)> used() { helper(); } }",
        "thing.cpp": "namespace sartor { int Thing::size() { return 1; } }",
        "unused.cpp": "namespace sartor { static void used() {} namespace { void helper() {} } void unused() {} }",
        "inner.cpp": "namespace sartor::inner { int size() { return 1; } }",
    }
    assert SourceTree(texts).needed_by('#include "a.h"') == ["a.cpp", "a.h", "thing.cpp", "used.cpp"]
    assert SourceTree(texts).needed_by("#include <vector>\nauto make = inner::size;") == ["inner.cpp"]


def test_a_second_export_replaces_only_its_own_files(tmp_path):
    (tmp_path / "notes").write_bytes(b"mine")
    write_files(tmp_path, {"same": b"1", "src/changed": b"1", "stale": b"1", "edited": b"1"})
    (tmp_path / "edited").write_bytes(b"mine")
    written = (tmp_path / "same").stat().st_mtime_ns
    write_files(tmp_path, {"same": b"1", "src/changed": b"2"})
    files = contents(tmp_path)
    del files["manifest.json"]
    assert files == {"notes": b"mine", "edited": b"mine", "same": b"1", "src/changed": b"2"}
    assert (tmp_path / "same").stat().st_mtime_ns == written


@pytest.mark.parametrize("obstacle", ["foreign", "edited", "manifest", "file for folder", "link"])
def test_it_refuses_to_overwrite_and_then_changes_nothing(tmp_path, obstacle):
    folder = tmp_path / "export"
    write_files(folder, {"first": b"1"})
    if obstacle == "link":
        (tmp_path / "elsewhere").mkdir()
        (folder / "src").symlink_to(tmp_path / "elsewhere")
    else:
        path = {"foreign": "last", "edited": "first", "manifest": "manifest.json", "file for folder": "src"}[obstacle]
        (folder / path).write_bytes(b"mine")
    before = contents(tmp_path)
    with pytest.raises(ValueError, match="will not overwrite"):
        write_files(folder, {"first": b"2", "src/model": b"2", "last": b"2"})
    assert contents(tmp_path) == before


def test_a_manifest_cannot_remove_files_outside_its_folder(tmp_path):
    write_files(tmp_path / "export", {"inner": b"1"})
    manifest = tmp_path / "export/manifest.json"
    manifest.write_text(manifest.read_text().replace("inner", "../outer"))
    (tmp_path / "outer").write_bytes(b"1")
    write_files(tmp_path / "export", {})
    assert (tmp_path / "outer").exists()


@pytest.mark.parametrize(
    "name", ["my svm", "../svm", "svm\n", "2nd", "", "é", "math", "test", "sartor", "a" * 61, None]
)
def test_a_bad_name_is_refused_before_anything_is_written(tmp_path, name):
    with pytest.raises(ValueError, match="name"):
        svm_problem().compile().export(tmp_path / "out", name=name)
    assert not (tmp_path / "out").exists()


def test_names_change_as_little_as_they_can():
    labels = ["a b", "a_b", "class", "tol", "λ", "../x", "x", "X", "2"]
    assert names.identifiers(labels) == ["a_b_2", "a_b", "class_", "tol", "lambda", "x_2", "x", "X", "n2"]
    assert names.options(labels) == ["a_b_2", "a_b", "class", "tol_", "λ", "x_2", "x", "X", "2"]
    assert names.file_stems(["w", "W", "nul"]) == ["w", "W_2", "nul_"]


@settings(max_examples=50, derandomize=True, database=None, deadline=None)
@given(st.lists(st.text(max_size=5) | st.sampled_from(["a", "a_2", "a_", "int", "int_", "*/", "A"]), max_size=8))
def test_any_labels_give_distinct_safe_names(labels):
    identifiers, stems = names.identifiers(labels), names.file_stems(labels)
    assert len(set(identifiers)) == len({stem.casefold() for stem in stems}) == len(labels)
    assert all(re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) and "__" not in name for name in identifiers)
    assert "int" not in identifiers
    assert all(re.fullmatch(r"\w+", stem) for stem in stems)


def test_huge_constants_are_refused(tmp_path):
    x = sr.Variable(1000)
    with pytest.raises(ValueError, match="declare the data as Parameters"):
        sr.Problem(sr.Minimize(sr.sum_squares(np.ones((2001, 1000)) @ x))).compile().export(tmp_path)


@pytest.mark.parametrize(
    ("kernels", "message"),
    [
        ({"K": (Gaussian(), "points")}, "0 parameters"),
        ({"X": Gaussian()}, "must be a kernel and the names"),
        ({"y": (Gaussian(), "points")}, "cannot be a kernel matrix"),
        ({"X": (Gaussian(), "lam")}, "cannot name a kernel's points"),
    ],
)
def test_a_bad_request_for_a_kernel_is_refused(tmp_path, kernels, message):
    with pytest.raises(ValueError, match=message):
        svm_problem().compile().export(tmp_path, kernels=kernels)
