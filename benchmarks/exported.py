"""An exported program and LIBLINEAR's `train`, each from a LIBSVM file to a written model."""

import json
import shutil
import subprocess
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn.datasets import dump_svmlight_file

from interfaces import Answer, Solve, inputs, solver_for
from peers import Way, liblinear_options
from problems import Learning

FOLDER = Path(__file__).resolve().parents[1] / "build" / "benchmarks"
DATA = FOLDER / "data.libsvm"


def _run(*words: Any) -> bytes:
    return subprocess.run(list(map(str, words)), check=True, stdout=subprocess.PIPE).stdout


@cache
def _built(project: Path) -> Path:
    _run("cmake", "-S", project, "-B", project / "build")
    _run("cmake", "--build", project / "build", "-j2")
    return project / "build" / "model"


def by_program(p: Learning) -> Solve:
    """Also writes the data's file."""
    project = FOLDER / f"{p.loss}-{p.penalty}"
    solver_for(p).export(project, name="model")
    dump_svmlight_file(p.X, p.y, str(DATA), zero_based=False)
    options = [word for name, value in (inputs(p) | {"X": DATA, "y": DATA}).items() for word in (f"--{name}", value)]
    command = [_built(project), *options, "--out", FOLDER]

    def solve(tol: float) -> Answer:
        report = json.loads(_run(*command, "--tol", tol))
        return Answer(np.load(FOLDER / "w.npy"), SimpleNamespace(**report))

    return solve


def peers_of_program(p: Learning) -> dict[str, list[Way]]:
    def solve(options: str, tol: float) -> np.ndarray:
        _run(train, *options.split(), "-e", tol, DATA, FOLDER / "liblinear.txt")
        header, weights = (FOLDER / "liblinear.txt").read_text().split("\nw\n")
        first_label = float(header.split("label ")[1].split()[0])
        return np.sign(first_label) * np.array(weights.split(), float)

    train = shutil.which("liblinear-train")
    return {"LIBLINEAR": [partial(solve, options) for options in liblinear_options(p)]} if train else {}
