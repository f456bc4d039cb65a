"""The kernel support vector classifier, with a machine for each pair of classes."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from sartor.estimators._checks import class_weights, labels, one_of
from sartor.estimators._classifiers import LogisticRegression, winners
from sartor.estimators._jobs import side_by_side
from sartor.estimators._row_blocks import product
from sartor.estimators._svm import Machine, SupportVectors
from sartor.kernels._points import number

_CALIBRATION_FOLDS = 5


def _sigmoid(scores: np.ndarray, signs: np.ndarray) -> tuple[float, float]:
    """A and B in P(+1) = 1 / (1 + exp(A score + B)), fitted to softened labels (Platt 1999)."""
    above, below = np.sum(signs > 0), np.sum(signs < 0)
    chances = np.where(signs > 0, (above + 1) / (above + 2), 1 / (below + 2))
    twice, sides = np.tile(scores, 2)[:, None], np.repeat([0, 1], len(scores))
    model = LogisticRegression(C=np.inf).fit(twice, sides, np.r_[chances, 1 - chances])
    return model.coef_.item(), model.intercept_.item()


def _coupled(wins: np.ndarray) -> np.ndarray:
    """The classes' probabilities that best fit P(i | i or j) = wins[:, i, j] (Wu, Lin and Weng 2004, method 2)."""
    count = wins.shape[1]
    system = 1 - wins * wins.swapaxes(1, 2)  # the ones change nothing where the sum is fixed, and make it regular
    system[:, range(count), range(count)] += np.sum(wins**2, axis=1)
    chances = np.linalg.solve(system, np.ones((len(wins), count, 1)))[..., 0]
    return chances / chances.sum(axis=1, keepdims=True)


@dataclass(eq=False, repr=False, kw_only=True)
class SVC(ClassifierMixin, SupportVectors):
    """C Σ max(1 − y (f(x) + b), 0) + ‖f‖² / 2 in the kernel's space, for each pair of classes.

    Args:
        probability: whether to fit `predict_proba`, on five folds that `random_state` draws.
    """

    C: float = 1.0
    class_weight: Any = None
    probability: bool = False
    decision_function_shape: str = "ovr"
    break_ties: bool = False
    random_state: Any = None

    def _pairs(self) -> list[tuple[int, int]]:
        """Each machine's positive and negative class, with scikit-learn's signs."""
        return [(1, 0)] if len(self.classes_) == 2 else list(combinations(range(len(self.classes_)), 2))

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> SVC:
        shape = one_of("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        if self.break_ties and shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        X = self._training_points(X)
        self.classes_, codes = labels(y, X.shape[0])
        weights = self._weights(sample_weight, len(codes))
        self.class_weight_ = class_weights(self.class_weight, self.classes_, codes, weights)
        caps, pairs = number("C", self.C) * weights * self.class_weight_[codes], self._pairs()
        self._choose_formulation(X, 1 / caps.max())
        members = [(codes == place) & (caps > 0) for place in range(len(self.classes_))]
        tasks = [(np.flatnonzero(members[i] | members[j]), np.where(codes == i, 1.0, -1.0)) for i, j in pairs]
        machines = list(
            side_by_side(
                lambda job, threads: self._separate(X, job[0], job[1], caps, start=job[2], threads=threads),
                [(*task, start) for task, start in zip(tasks, self._starts(len(pairs)), strict=True)],
                len(tasks[0][0]) ** 2,
            )
        )
        self._gather(X, codes, machines)
        if one_of("probability", self.probability, (True, False)):
            random = check_random_state(self.random_state)
            self.probA_, self.probB_ = np.transpose([self._calibrate(X, *task, caps, random) for task in tasks])
        return self

    def _separate(self, X: Any, rows: np.ndarray, signs: np.ndarray, caps: np.ndarray, **options: Any) -> Machine:
        if not len(rows):
            raise ValueError("two classes have no row of positive weight, so no machine can separate them")
        ends = signs[rows] * caps[rows]
        data = {"y": signs[rows], "lower": np.minimum(ends, 0), "upper": np.maximum(ends, 0)}
        return self._machine(X, rows, data, **options)

    def _gather(self, X: Any, codes: np.ndarray, machines: list[Machine]) -> None:
        """Lays out the coefficients as LIBSVM does: a support vector has one for each class but its own."""
        table = np.zeros((len(self.classes_) - 1, len(codes)))
        for (i, j), machine in zip(self._pairs(), machines, strict=True):
            own = codes[machine.rows]
            other = i + j - own
            table[other - (other > own), machine.rows] = machine.dual_coef
        support = np.flatnonzero(table.any(axis=0))
        support = support[np.argsort(codes[support], kind="stable")]
        self._store(X, support, machines)
        self.dual_coef_, self.n_support_ = table[:, support], np.bincount(codes[support], minlength=len(self.classes_))
        self.n_iter_ = np.array([machine.result.iterations for machine in machines])

    def _calibrate(self, X: Any, rows: Any, signs: Any, caps: Any, random: Any) -> tuple[float, float]:
        folds, scores = random.permutation(len(rows)) % _CALIBRATION_FOLDS, np.zeros(len(rows))
        for fold in np.unique(folds) if len(rows) > 1 else ():
            machine = self._separate(X, rows[folds != fold], signs, caps)
            points = X[rows[folds == fold]]
            if machine.coef is None:
                held_out = self._expansion(points, X[machine.rows], machine.rows, machine.dual_coef)
            else:
                held_out = product(points, machine.coef)
            scores[folds == fold] = held_out + machine.intercept
        return _sigmoid(scores, signs[rows])

    def _columns(self) -> np.ndarray:
        ends = np.r_[0, np.cumsum(self.n_support_)]
        columns = np.zeros((ends[-1], len(self.intercept_)))
        for place, pair in enumerate(self._pairs()):
            for own, other in (pair, pair[::-1]):
                members = slice(ends[own], ends[own + 1])
                columns[members, place] = self.dual_coef_[other - (other > own), members]
        return columns

    def _tally(self, scores: np.ndarray, *, break_ties: bool) -> np.ndarray:
        """Each class's votes. Its total score, squeezed to less than a third of a vote, may break ties."""
        first, second = np.eye(len(self.classes_))[np.transpose(self._pairs())]
        votes, totals = (scores > 0) @ first + (scores <= 0) @ second, scores @ (first - second)
        return votes + totals / (3 * (np.abs(totals) + 1)) if break_ties else votes

    def decision_function(self, X: Any) -> np.ndarray:
        scores = self._scores(X)
        if scores.shape[1] == 1:
            return scores[:, 0]
        return scores if self.decision_function_shape == "ovo" else self._tally(scores, break_ties=True)

    def predict(self, X: Any) -> np.ndarray:
        places = winners(self._tally(self._scores(X), break_ties=self.break_ties))
        return self.classes_[places]

    @available_if(lambda self: self.probability)
    def predict_proba(self, X: Any) -> np.ndarray:
        chances = expit(-(self._scores(X) * self.probA_ + self.probB_)).clip(1e-7, 1 - 1e-7)
        wins, (i, j) = np.zeros((len(chances), len(self.classes_), len(self.classes_))), np.transpose(self._pairs())
        wins[:, i, j], wins[:, j, i] = chances, 1 - chances
        return _coupled(wins)

    @available_if(lambda self: self.probability)
    def predict_log_proba(self, X: Any) -> np.ndarray:
        return np.log(self.predict_proba(X))
