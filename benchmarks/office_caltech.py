"""GFK and landmarks on the Office-Caltech10 SURF features of Gong, Shi, Sha and Grauman (2012).

Run: python benchmarks/office_caltech.py FOLDER [gfk] [landmarks]

FOLDER holds amazon.npz, caltech10.npz, dslr.npz and webcam.npz, each with the raw counts X and the classes y. The
settings are the authors' or are chosen on the source. The target's labels only score the predictions.
"""

import sys
from itertools import permutations
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist

from sartor.adapt import GFK, Landmarks
from timing import print_header, print_row

FILES = {"A": "amazon", "C": "caltech10", "D": "dslr", "W": "webcam"}
TRIALS = 20
# Gong, Grauman and Sha (2013)
PUBLISHED = {"AC": 45.5, "AD": 47.1, "AW": 46.1, "CA": 56.7, "CD": 57.3, "CW": 49.5, "WA": 40.2, "WC": 35.4, "WD": 75.2}

type Domains = dict[str, tuple[np.ndarray, np.ndarray]]


def load(path: Path) -> tuple[np.ndarray, np.ndarray]:
    with np.load(path) as file:
        shares, y = file["X"] / file["X"].sum(axis=1, keepdims=True), file["y"]
    deviations = shares.std(axis=0)
    return (shares - shares.mean(axis=0)) / np.where(deviations > 0, deviations, 1), y


def dimension(pair: str) -> int:
    return 10 if "".join(sorted(pair)) in ("DW", "AW", "CD") else 20


def print_table(labels: list[str], rows: dict[str, list[float]]) -> np.ndarray:
    """Also gives the mean of each line."""
    print_header(["accuracy, %"], [*(f"{pair[0]}→{pair[1]}" for pair in rows), "mean"])
    for label, values in zip(labels, np.transpose(list(rows.values())), strict=True):
        print_row([label, *(f"{value:.1f}" for value in (*values, values.mean()))])
    print()
    return np.mean(list(rows.values()), axis=0)


def gfk(domains: Domains) -> np.ndarray:
    """The nearest neighbour among 20 source images of each class, or 8 from dslr."""
    rng, rows = np.random.default_rng(0), {}
    for pair in map("".join, permutations(FILES, 2)):
        (X, y), (X_target, y_target) = (domains[name] for name in pair)
        size = 8 if pair[0] == "D" else 20
        draws = [
            np.concatenate([rng.choice(np.flatnonzero(y == label), size, replace=False) for label in np.unique(y)])
            for _ in range(TRIALS)
        ]
        flows = GFK(dimension(pair)).fit(X, X_target), GFK().fit(X, X_target)
        tables = [cdist(X_target, X), *(cdist(flow.transform(X_target), flow.transform(X)) for flow in flows)]
        rows[pair] = [100 * np.mean([y[d][table[:, d].argmin(axis=1)] == y_target for d in draws]) for table in tables]
    return print_table(["no adaptation", "GFK, the authors' dimensions", "`GFK()`"], rows)


def landmarks(domains: Domains) -> np.ndarray:
    rows = {}
    for pair, published in PUBLISHED.items():
        (X, y), (X_target, y_target) = (domains[name] for name in pair)
        models = Landmarks(dimension(pair)), Landmarks()
        rows[pair] = [published, *(100 * model.fit(X, y, X_target).score(X_target, y_target) for model in models)]
    return print_table(["published", "landmarks, the authors' dimensions", "`Landmarks()`"], rows)


if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= {"gfk", "landmarks"}:
        sys.exit(__doc__)
    data = {letter: load(Path(sys.argv[1]) / f"{name}.npz") for letter, name in FILES.items()}
    for part in sys.argv[2:] or ["gfk", "landmarks"]:
        {"gfk": gfk, "landmarks": landmarks}[part](data)
