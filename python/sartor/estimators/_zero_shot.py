"""Synthesised classifiers for zero-shot learning (Changpinyo, Chao, Gong and Sha 2016)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.base import ClassifierMixin

import sartor as sr
from sartor._validation import Names, align_columns, align_series, get_series_names
from sartor.estimators._base import Estimator
from sartor.estimators._checks import labels, new_features, one_of, training_features
from sartor.estimators._classifiers import winners
from sartor.estimators._margins import hinge, values_of
from sartor.estimators._models import Form, linear_model
from sartor.kernels._points import as_points, matching, number

_LEAST_SINGULAR_VALUE = 1e-10  # of the similarities, relative to the largest


def restricted_weights() -> sr.Problem:
    """The seen classes' weights, where too few phantoms keep them to a span with an orthonormal `basis`."""
    X, y = sr.Parameter(("n", "d"), name="X"), sr.Parameter(("n", "k"), name="y")
    W = sr.Variable(("d", "r"), name="coef")
    scores = X @ W @ sr.Parameter(("r", "k"), name="basis")
    penalty = sr.Parameter(name="alpha", nonneg=True) * sr.sum_squares(W) / 2
    return sr.Problem(sr.Minimize(sr.mean(sr.square(hinge(y, scores))) + penalty))


def _unit_rows(given: Any, name: str) -> np.ndarray:
    rows = np.asarray(as_points(given, name))
    if not (lengths := np.linalg.norm(rows, axis=1, keepdims=True)).all():
        raise ValueError(f"one of the {name} is zero, so it has no direction")
    return rows / lengths


@dataclass(eq=False, repr=False)
class SynthesizedClassifier(ClassifierMixin, Estimator):
    """Linear classifiers for classes that have a description but no training rows.

    Class c has the weights w_c = Σ_r s_cr v_r, where s_c is the softmax of −gamma ‖a_c − b_r‖² over the phantoms b_r,
    and a_c is its description at unit length. The v_r minimise the mean squared hinge loss of each seen class against
    the rest, plus alpha Σ ‖w_c‖² / 2. There is no intercept.

    Args:
        descriptions: a dict from each class, seen or not, to a vector. By default only the seen ones, all unrelated.
        phantoms: their descriptions in rows. By default those of the seen classes.
        among: whether to predict among "all" described classes, or only among the "unseen".
        seen_penalty: is taken off the scores of the seen classes, which otherwise tend to win.

    Attributes:
        classes_, coef_: the classes that can be predicted, and a row of weights for each.
        seen_classes_: those in y.
    """

    descriptions: Any = None
    alpha: float = 1e-3
    gamma: float = 1.0
    phantoms: Any = None
    among: str = "all"
    seen_penalty: float = 0.0
    tol: float = 1e-6

    def fit(self, X: Any, y: Any) -> SynthesizedClassifier:
        X = training_features(self, X)
        self.seen_classes_, codes = labels(y, X.shape[0])
        classes, described, attribute_names = self._described()
        is_seen = np.isin(classes, self.seen_classes_)
        wanted = np.full(len(classes), one_of("among", self.among, ("all", "unseen")) == "all") | ~is_seen
        if wanted.sum() < 2:
            raise ValueError(f"among is 'unseen', which needs 2 described classes that y lacks, not {wanted.sum()}")
        phantoms = align_columns(self.phantoms, attribute_names, "phantoms", "descriptions")
        phantoms = described[is_seen] if phantoms is None else _unit_rows(phantoms, "phantoms")
        matching(phantoms, described, ("phantoms", "descriptions"))
        similarities = softmax(-number("gamma", self.gamma) * cdist(described, phantoms, "sqeuclidean"), axis=1)
        left, values, right = np.linalg.svd(similarities[is_seen], full_matrices=False)
        kept = values > _LEAST_SINGULAR_VALUE * values[0]

        signs = np.where(codes[:, None] == np.arange(is_seen.sum()), 1.0, -1.0)
        in_basis = self._solve(X, signs, left[:, kept].T, number("alpha", self.alpha))
        self.classes_ = classes[wanted]
        self.coef_ = (similarities @ right[kept].T / values[kept] @ in_basis)[wanted]
        self.intercept_ = -number("seen_penalty", self.seen_penalty, zero=True) * is_seen[wanted]
        return self

    def _solve(self, X: Any, signs: np.ndarray, basis: np.ndarray, alpha: float) -> np.ndarray:
        """The seen classes' weights in the basis. Where that is complete, each class is a problem of its own."""
        if len(basis) < signs.shape[1]:
            data = {"X": X, "y": signs, "basis": basis, "alpha": alpha}
            self.result_ = self._solver(restricted_weights).solve(data, **self._options())
            return self.result_["coef"].T
        solver = self._solver(linear_model, Form("squared_hinge", "mean", "l2", intercept=False))
        data = {"X": X, "alpha": alpha * len(basis)}
        self.result_ = [solver.solve({**data, "y": column}, **self._options()) for column in signs.T]
        return basis @ values_of(self.result_, "coef")

    def _described(self) -> tuple[np.ndarray, np.ndarray, Names]:
        """The sorted classes, their descriptions, and the names of the entries if the descriptions are Series."""
        if self.descriptions is None:
            return self.seen_classes_, np.eye(len(self.seen_classes_)), None
        if not isinstance(self.descriptions, Mapping):
            raise ValueError("descriptions must be a dict from each class to a vector")
        if missing := [label for label in self.seen_classes_.tolist() if label not in self.descriptions]:
            raise ValueError(f"the class {missing[0]!r} has no description")
        if len({isinstance(label, str) for label in self.descriptions}) > 1:
            raise ValueError("the classes in descriptions must be all numbers or all strings")
        classes = sorted(self.descriptions)
        vectors = [self.descriptions[label] for label in classes]
        names = next(filter(None, map(get_series_names, vectors)), None)
        vectors = [np.asarray(align_series(vector, names, "each of descriptions", "the first")) for vector in vectors]
        if any(vector.shape != (vectors[0].size,) for vector in vectors):
            raise ValueError("the descriptions must be vectors of one length")
        return np.array(classes), _unit_rows(np.array(vectors), "descriptions"), names

    def decision_function(self, X: Any) -> np.ndarray:
        scores = new_features(self, X) @ self.coef_.T + self.intercept_
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        places = winners(self.decision_function(X))
        return self.classes_[places]
