"""Each estimator for tasks and confounders on real data, beside its plain baseline.

Run: python benchmarks/tasks.py FOLDER [STUDY ...]

FOLDER holds multitask/school.npz (X, y, task), genomics/mice.npz (X, y, sex), cytometry/gvhd.npz (X, y) and
classification/usps_train.npz (X, y). Every model picks from its grid on validation rows, and is scored on test rows.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import ParameterGrid
from sklearn.preprocessing import normalize, scale
from sklearn.svm import SVC

from sartor import estimators as es
from sartor.kernels import Gaussian, Linear
from timing import print_header, print_row

SPLITS = 3
SCHOOL_LEVEL = [3, 4]  # the shares of pupils with free meals, and in the top band of verbal reasoning
SEGMENTS = "1111110 0110000 1101101 1111001 0110011 1011011 1011111 1110000 1111111 1111011"  # of a digit's display

type Parts = list[np.ndarray]  # the rows for training, validation and test


class Entry(NamedTuple):
    name: str
    model: Any
    grid: dict[str, Any]
    side: dict[str, np.ndarray] = {}  # for each row, in fit and in score
    in_fit: dict[str, np.ndarray] = {}


type Study = tuple[np.ndarray, np.ndarray, Parts, list[Entry]]


def held_out_score(X: np.ndarray, y: np.ndarray, parts: Parts, entry: Entry) -> float:
    def call(method: Callable[..., Any], rows: np.ndarray, **more: Any) -> Any:
        return method(X[rows], y[rows], **{key: value[rows] for key, value in entry.side.items()}, **more)

    models = (clone(entry.model).set_params(**choice) for choice in ParameterGrid(entry.grid))
    fitted = [call(model.fit, parts[0], **entry.in_fit) for model in models]
    best = max(fitted, key=lambda model: call(model.score, parts[1])) if len(fitted) > 1 else fitted[0]
    return call(best.score, parts[2])


def split(rows: Any, rng: np.random.Generator, train: int, validation: int) -> Parts:
    return np.split(rng.permutation(rows), [train, train + validation])


def school(folder: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    file = np.load(folder / "multitask/school.npz")
    return scale(file["X"][:, :-1]), file["y"], file["task"]


def mice(folder: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every fourth SNP, and the body mass index less the mean of the animal's sex."""
    file = np.load(folder / "genomics/mice.npz")
    sex = np.unique(file["sex"], return_inverse=True)[1]
    means = np.bincount(sex, file["y"]) / np.bincount(sex)
    return scale(file["X"][:, ::4].astype(float)), scale(file["y"] - means[sex]), sex


def usps(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    file = np.load(folder / "classification/usps_train.npz")
    return file["X"], file["y"].astype(int)


def multi_task_svm(folder: Path, rng: np.random.Generator) -> Study:
    """school: a score above the median; accuracy"""
    X, y, tasks = school(folder)
    ours = Entry("MultiTaskSVC", es.MultiTaskSVC(), {"C": [0.01], "mu": [0.1, 1]}, {"tasks": tasks})
    plain = Entry("one linear SVM", es.MultiTaskSVC(), {"C": [1e-3, 1e-2, 0.1, 1]})
    return X, y > np.median(y), split(len(y), rng, 6000, 3000), [ours, plain]


def feature_learning(folder: Path, rng: np.random.Generator) -> Study:
    """school: the score; R²"""
    X, y, tasks = school(folder)
    ours = Entry("MultiTaskFeatureLearning", es.MultiTaskFeatureLearning(), {"alpha": [3, 10, 30]}, {"tasks": tasks})
    return X, y, split(len(y), rng, 6000, 3000), [ours, Entry("one ridge", Ridge(), {"alpha": [1, 10, 100]})]


def varying_coefficients(folder: Path, rng: np.random.Generator) -> Study:
    """school: the score, with two traits of the school as t; R²"""
    X, y, _ = school(folder)
    ours = Entry("VaryingCoefficientGP", es.VaryingCoefficientGP(max_points=500), {}, {"tasks": X[:, SCHOOL_LEVEL]})
    return X, y, split(len(y), rng, 6000, 3000), [ours, Entry("one ridge", Ridge(), {"alpha": [1, 10, 100]})]


def new_schools(folder: Path, rng: np.random.Generator) -> Study:
    """school: a score above the median, in new schools; accuracy"""
    X, y, tasks = school(folder)
    parts = [np.flatnonzero(np.isin(tasks, some)) for some in split(139, rng, 30, 30)]
    return X, y > np.median(y), parts, marginal_entries(tasks, [0.1, 1])


def drifting_cells(folder: Path, rng: np.random.Generator) -> Study:
    """gvhd: a patient's cell or a control's, in new batches with simulated offsets; accuracy"""
    file = np.load(folder / "cytometry/gvhd.npz")
    rows, batches = rng.permutation(len(file["y"]))[:8000], np.arange(8000) // 100
    X = scale(file["X"])[rows] + rng.standard_normal((80, 4))[batches]
    return X, file["y"][rows], np.split(np.arange(8000), [4000, 6000]), marginal_entries(batches, [1, 10])


def marginal_entries(tasks: np.ndarray, Cs: list[float]) -> list[Entry]:
    ours = Entry("MarginalPredictorSVC", es.MarginalPredictorSVC(), {"C": Cs}, {"tasks": tasks})
    return [ours, Entry("one Gaussian SVM", SVC(), {"C": Cs})]


def multiple_kernels(folder: Path, rng: np.random.Generator) -> Study:
    """usps: odd or even, from 300 rows, with 5 kernels; accuracy"""
    X, y = usps(folder)
    model = es.MultipleKernelSVC([Gaussian(bandwidth=width) for width in (4, 8, 16, 32)] + [Linear()])
    ours = Entry("MultipleKernelSVC", model, {"p": [1, 2], "C": [1, 10]})
    return X, y % 2, split(len(y), rng, 300, 1000), [ours, Entry("the plain sum", model, {"p": [np.inf], "C": [1, 10]})]


def infinite_kernels(folder: Path, rng: np.random.Generator) -> Study:
    """usps: odd or even, from 100 rows of 4 × 4 pixels; accuracy"""
    X, y = usps(folder)
    X = X.reshape(-1, 4, 4, 4, 4).mean(axis=(2, 4)).reshape(-1, 16)
    ours = Entry("InfiniteKernelSVC", es.InfiniteKernelSVC(search_tol=0.01, random_state=0), {})
    return X, y % 2, split(len(y), rng, 100, 1000), [ours, Entry("a Gaussian SVM", SVC(), {"C": [1, 10]})]


def universum(folder: Path, rng: np.random.Generator) -> Study:
    """usps: 5 or 8, from 40 rows, with 300 threes as the Universum; accuracy"""
    X, y = usps(folder)
    model, threes = es.UniversumSVC(C=10, kernel=Gaussian()), rng.permutation(X[y == 3])[:300]
    ours = Entry("UniversumSVC", model, {"C_universum": [0.01, 0.1, 1]}, in_fit={"universum": threes})
    parts = split(np.flatnonzero((y == 5) | (y == 8)), rng, 40, 300)
    return X, y, parts, [ours, Entry("a Gaussian SVM", model, {"C": [1, 10, 100]})]


def confounded_svm(folder: Path, rng: np.random.Generator) -> Study:
    """mice: a high BMI for the sex, trained on rows where sex gives 90% of the labels; accuracy"""
    X, y, sex = mice(folder)
    train, *rest = split(len(y), rng, 1200, 200)
    train = train[((y[train] > 0) == sex[train]) | (rng.random(1200) < 1 / 9)]
    grid = {"C": [1e-3, 1e-2]}
    ours = Entry("ConfounderCorrectingSVC", es.ConfounderCorrectingSVC(), grid | {"correction": [1e2, 1e4]})
    plain = Entry("a linear SVM", es.LinearSVC(loss="hinge"), grid)
    return X, y > 0, [train, *rest], [ours._replace(in_fit={"confounders": sex[train]}), plain]


def mixed_lasso(folder: Path, rng: np.random.Generator) -> Study:
    """mice: BMI for the sex; R²"""
    (X, y, _), grid = mice(folder), {"alpha": [0.008, 0.016, 0.032, 0.064]}
    return (
        X,
        y,
        split(len(y), rng, 1000, 300),
        [Entry("LMMLasso", es.LMMLasso(), grid), Entry("lasso", es.Lasso(), grid)],
    )


def correlated_probit(folder: Path, rng: np.random.Generator) -> Study:
    """mice: a high BMI for the sex; accuracy"""
    (X, y, _), grid = mice(folder), {"alpha": [0.02, 0.04]}
    ours = Entry("SparseCorrelatedProbit", es.SparseCorrelatedProbit(variance=0.3), grid)
    return (
        X,
        y > 0,
        split(len(y), rng, 600, 300),
        [ours, Entry("ℓ1 probit", es.SparseCorrelatedProbit(variance=0), grid)],
    )


class NearestDescription(ClassifierMixin, BaseEstimator):
    """Predicts a description by ridge regression, and then the unseen class whose description is nearest."""

    def __init__(self, descriptions: np.ndarray, alpha: float = 1.0) -> None:
        self.descriptions, self.alpha = descriptions, alpha

    def fit(self, X: np.ndarray, y: np.ndarray) -> NearestDescription:
        self.classes_ = np.setdiff1d(np.arange(len(self.descriptions)), y)
        self.ridge_ = Ridge(self.alpha).fit(X, self.descriptions[y])
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[(self.ridge_.predict(X) @ self.descriptions[self.classes_].T).argmax(axis=1)]


def zero_shot(folder: Path, rng: np.random.Generator) -> Study:
    """usps: 3 unseen digits, described by their seven segments, with no tuning; accuracy"""
    X, y = usps(folder)
    descriptions = normalize([[2 * int(lit) - 1 for lit in digit] for digit in SEGMENTS.split()])
    unseen = np.isin(y, rng.choice(10, 3, replace=False))
    ours = Entry("SynthesizedClassifier", es.SynthesizedClassifier(dict(enumerate(descriptions)), among="unseen"), {})
    plain = Entry("nearest predicted description", NearestDescription(descriptions), {})
    return scale(X, with_std=False), y, [np.flatnonzero(rows) for rows in (~unseen, unseen, unseen)], [ours, plain]


STUDIES = [
    *(multi_task_svm, feature_learning, varying_coefficients, new_schools, drifting_cells),
    *(multiple_kernels, infinite_kernels, universum, confounded_svm, mixed_lasso, correlated_probit, zero_shot),
]


def main(folder: str, *names: str) -> None:
    print_header(["estimator", "data and score", "baseline"], ["estimator's", "baseline's", "difference"])
    for study in (study for study in STUDIES if study.__name__ in names or not names):
        scores = np.empty((2, SPLITS))
        for seed in range(SPLITS):
            X, y, parts, entries = study(Path(folder), np.random.default_rng(seed))
            scores[:, seed] = [held_out_score(X, y, parts, entry) for entry in entries]
        gains = scores[0] - scores[1]
        difference = f"{gains.mean():+.3f} ± {gains.std(ddof=1) / SPLITS**0.5:.3f}"
        means = (f"{mean:.3f}" for mean in scores.mean(axis=1))
        print_row([f"`{entries[0].name}`", study.__doc__, entries[1].name, *means, difference])


if __name__ == "__main__":
    main(*sys.argv[1:])
