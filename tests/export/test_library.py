"""The exported library, called from C."""

import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from export.building import build, command, svm_problem
from sartor.export import shipped

ROWS = np.arange(40)
X = (ROWS[:, None] * [3, 5, 7] % 11 - 5).astype(float)
DATA = {"X": X, "y": np.where(X[:, 0] + ROWS % 7 > 3, 1.0, -1.0)}


@pytest.fixture(scope="module")
def calls(project):
    rows = (line.split("|") for line in command(project / "build/caller").splitlines())
    return {
        title: SimpleNamespace(code=int(code), status=status, message=message, numbers=numbers)
        for title, code, status, message, numbers in rows
    }


@pytest.mark.parametrize(
    ("title", "lam"),
    [(title, 0.01) for title in ("dense", "by columns", "sparse")] + [(str(k), 0.05 * k) for k in range(1, 5)],
)
def test_each_layout_and_thread_gives_the_answer_of_python(calls, title, lam):
    result = svm_problem().compile().solve(DATA | {"lam": lam})
    value, b, *w = map(float, calls[title].numbers.split())
    assert (calls[title].code, calls[title].status, calls[title].message) == (0, "optimal", "")
    assert value == pytest.approx(result.value, rel=2e-6)
    assert np.maximum(1 - DATA["y"] * (X @ w + b), 0).mean() + lam * np.abs(w).sum() == pytest.approx(value)


def test_a_warm_start_is_at_the_optimum_before_any_step(calls):
    warm, cold, solved = (float(calls[title].numbers.split()[0]) for title in ("warm", "cold", "dense"))
    assert warm == pytest.approx(solved)
    assert cold > 2 * solved


@pytest.mark.parametrize(
    ("title", "message"),
    [
        ("bad index", "X is a corrupt sparse matrix"),
        ("bad size", "y has shape (7,)"),
        ("negative size", "y has a negative size"),
        ("unset", "X has no value"),
        ("null", "X has no value"),
        ("bad option", "tol is -1"),
    ],
)
def test_bad_input_gives_a_status_a_message_and_no_point(calls, title, message):
    assert (calls[title].status, calls[title].numbers) == ("bad_input", "nan nan")
    assert message in calls[title].message


def test_a_limit_keeps_the_best_point(calls):
    assert calls["one iteration"].status == "iteration_limit"
    assert len(calls["one iteration"].numbers.split()) == 5


def test_every_status_of_the_core_has_a_code_and_its_name():
    def words(pattern, path):
        return re.findall(r"\w+", re.search(pattern, shipped.sources()[path], re.DOTALL)[1])

    codes = [word[7:].lower() for word in words(r"enum sartor_status {(.*?)}", "standalone/sartor.h") if "_" in word]
    assert codes == words(r"kStatusNames\[\] = {(.*?)}", "standalone/solve.cpp")
    assert set(words(r"enum class Status {(.*?)}", "sartor/termination/status.h")) <= set(codes)


def test_the_installed_library_is_found_as_a_package(project, tmp_path):
    shutil.copytree(Path(__file__).with_name("consumer"), tmp_path, dirs_exist_ok=True)
    build(tmp_path, f"-DCMAKE_PREFIX_PATH={project / 'prefix'}")
    assert command(tmp_path / "build/caller") == command(project / "build/caller")


def test_the_example_of_the_readme_runs(project, tmp_path):
    example = tmp_path / "example.c"
    example.write_text(re.search(r"```c\n(.*?)```", (project / "svm/README.md").read_text("utf-8"), re.DOTALL)[1])
    built = project / "build/svm"
    flags = ["-Wall", "-Wextra", f"-I{project}/svm/include", f"-L{built}", "-lsvm", f"-Wl,-rpath,{built}"]
    command("cc", example, *flags, "-o", tmp_path / "example")
    assert command(tmp_path / "example").startswith("optimal")


@pytest.mark.parametrize("change", ["source", "-DSVM_PREBUILT=OFF", "-DCMAKE_CXX_FLAGS=-D_GLIBCXX_DEBUG"])
def test_prebuilt_objects_are_not_used_where_they_might_differ(project, tmp_path, change):
    shutil.copytree(project / "svm", tmp_path / "svm")
    if change == "source":
        with open(tmp_path / "svm/engine/sartor/linalg/types.h", "a") as header:
            header.write("// changed\n")
    options = [change] * (change != "source")
    assert "from source" in command("cmake", "-S", tmp_path / "svm", "-B", tmp_path / "build", *options)
