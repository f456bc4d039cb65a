"""Each estimator through `fit` beside its peers, on one thread and to the same accuracy. See docs/estimators.md."""

import os

os.environ.update(dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1"))
os.environ.pop("OPENBLAS_CORETYPE", None)  # it would hold the peers to kernels that are not this processor's best

import argparse
import json
import re
import sys
import warnings
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import estimator_paths as paths
import report
from estimator_cases import CASES
from estimator_data import load, target
from sartor import estimators
from timing import ACCURACY, race, time_to_accuracy

MODULES = {"adelie": "adelie", "LIBLINEAR": "liblinear", "scikit-learn": "sklearn", "celer": "celer", "skglm": "skglm"}
PEERS = [name for name, module in MODULES.items() if find_spec(module)]
TOLERANCES = [10.0**-power for power in range(1, 13)]
PATIENCE, PATIENCE_OF_PATHS = 3, 10  # a peer must finish a path to be raced on folds
type Record = dict[str, Any]


def warm_up(peer: str, way: Any) -> None:
    """Imports, and skglm's compilation, happen here, so that they are not timed."""
    if peer != "scikit-learn":
        way(0.1)


def race_fit(name: str, X: Any, y: np.ndarray) -> Record:
    make, kind, _ = CASES[name]
    case = make(name, X, y := target(kind, y))

    def ours(tol: float) -> Any:
        return getattr(estimators, name.split()[0])(**case.arguments, tol=tol).fit(X, y)

    optimum = case.objective(ours(1e-9))
    peers = {peer: case.peers[peer] for peer in PEERS if peer in case.peers}
    for peer, ways in peers.items():
        warm_up(peer, ways[0])
    return race(ours, peers, TOLERANCES, lambda model: abs(case.objective(model) / optimum - 1), PATIENCE)


def race_path(X: Any, y: np.ndarray) -> Record:
    alphas = paths.alphas_for(X, y := target("real", y))
    optima = paths.objectives(X, y, alphas, paths.ours(X, y, alphas, 1e-9))

    def error(coefs: np.ndarray) -> float:
        return np.abs(paths.objectives(X, y, alphas, coefs) / optima - 1).max()

    peers = {peer: [partial(paths.PEERS[peer], X, y, alphas)] for peer in PEERS if peer in paths.PEERS}
    for peer in peers:
        warm_up(peer, partial(paths.PEERS[peer], X, y, alphas[:2]))
    return race(partial(paths.ours, X, y, alphas), peers, TOLERANCES[2:], error, PATIENCE_OF_PATHS)


def race_folds(X: Any, y: np.ndarray, path: Record) -> Record:
    """sartor at its default, beside the peer that won the race of paths at the tolerance that it needed there."""
    if not path["peer"]:
        return {"error": "no peer finished one path"}
    alphas = paths.alphas_for(X, y := target("real", y))
    ours = time_to_accuracy(
        lambda tol: estimators.LassoCV(alphas=alphas, tol=tol, verbose=False).fit(X, y), [ACCURACY], lambda _: 0, 100
    )
    folds = partial(paths.cross_validate, paths.PEERS[path["peer"]], X, y, alphas)
    theirs = time_to_accuracy(folds, [path["tolerance"]], lambda _: 0, 100)
    return {"default": ours.seconds, "ours": ours.seconds, "theirs": theirs.seconds, "peer": path["peer"]}


def races(pattern: str, folder: Path | None) -> Iterator[tuple[str, Record]]:
    for name, (*_, sets) in CASES.items():
        for data in ("small", *sets):
            if re.search(pattern, title := f"{name} on {data}"):
                yield title, race_fit(name, *load(data, folder))
    for data in ("small", "tall", "mice", "leukemia", "books"):
        if re.search(pattern, title := f"lasso path on {data}"):
            yield title, (path := race_path(*load(data, folder)))
            yield f"LassoCV on {data}", race_folds(*load(data, folder), path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="keeps each 'ESTIMATOR on SET' that this regex finds")
    parser.add_argument("--data", type=Path, help="a folder of the public sets, in place of seeded ones")
    parser.add_argument("--save", type=Path, metavar="JSON", help="adds the results to this file, and prints them all")
    settings = parser.parse_args()
    warnings.simplefilter("ignore")
    records = json.loads(settings.save.read_text()) if settings.save and settings.save.exists() else {}
    for title, records[title] in races(settings.pattern, settings.data):
        print(f"{title}: {report.progress(records[title])}", file=sys.stderr, flush=True)
        if settings.save:
            settings.save.write_text(json.dumps(records, indent=1))
    print(report.estimators(records))


if __name__ == "__main__":
    main()
