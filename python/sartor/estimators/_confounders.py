"""Linear models that correct for confounders."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import lapack, solve_triangular
from sklearn.base import RegressorMixin
from sklearn.preprocessing import StandardScaler

from sartor._validation import Names
from sartor.estimators._base import Estimator
from sartor.estimators._checks import new_features, require_defaults, targets, training_features
from sartor.estimators._evidence import Evidence
from sartor.estimators._margins import MarginClassifier, squeezed, values_of
from sartor.estimators._models import Form, linear_model
from sartor.estimators._side import TakesConfounders, as_in_fit
from sartor.estimators._similarity import Similarity, fit_scaler
from sartor.kernels._centering import center_for_distances, remove_offsets
from sartor.kernels._points import dense, number

_BLOCK = 2**22  # entries of X that are made dense at a time
_RATIO_REACH = 5


def _dependence(X: Any, similarity: Similarity) -> np.ndarray:
    """The HSIC of each feature, under a linear kernel, with the confounders."""
    rows, features = X.shape
    step, parts = max(1, _BLOCK // rows), []
    for start in range(0, features, step):
        block = remove_offsets(dense(X[:, start : start + step]).astype(float))
        block = block - block.mean(axis=0)
        parts.append(np.sum(block * similarity.times(similarity.points, block), axis=0))
    return np.maximum(np.concatenate(parts), 0) / (rows - 1) ** 2


@dataclass(eq=False, repr=False, kw_only=True)
class ConfounderCorrectingSVC(MarginClassifier):
    """The ccSVM (Li, Rakitsch and Borgwardt 2011): C Σ hinge + Σ (1 + correction s_k) w_k² / 2.

    s_k is the HSIC of feature k with the confounders, which only `fit` needs. Without them it is the plain SVM.

    Attributes:
        dependence_: each s_k.
    """

    C: float = 1.0
    correction: float = 1e4
    confounder_kernel: Any = None
    tol: float = 1e-6

    __metadata_request__fit = {"confounders": True}

    def fit(self, X: Any, y: Any, confounders: Any = None) -> ConfounderCorrectingSVC:
        X = training_features(self, X)
        columns, correction = self._signs(y, X.shape[0]), number("correction", self.correction, zero=True)
        self.dependence_ = np.zeros(X.shape[1])
        if confounders is None:
            require_defaults(self, ("confounder_kernel",), "fit got no confounders")
        else:
            similarity = Similarity(self.confounder_kernel, confounders, X.shape[0])
            similarity.points = center_for_distances(similarity.kernel, similarity.points)
            self.dependence_ = _dependence(X, similarity)
        solver = self._solver(linear_model, Form("hinge", "C", "l2", intercept=True, penalty_weights=True))
        data = {"X": X, "C": number("C", self.C), "penalty_weights": 1 + correction * self.dependence_}
        results = self._solve_each(solver, data, columns)
        self.coef_, self.intercept_ = values_of(results, "coef"), values_of(results, "intercept")
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        return squeezed(new_features(self, X) @ self.coef_.T + self.intercept_)


class MixedModel(TakesConfounders):
    """A sparse linear model of standardised features, and a random effect of the confounders or else of X itself."""

    confounder_kernel: Any
    coef_: np.ndarray
    intercept_: Any
    _column_names: Names

    def _standardise(self, X: Any, confounders: Any) -> tuple[np.ndarray, StandardScaler]:
        """Sets the similarity too."""
        X, self._has_confounders = dense(X).astype(float, copy=False), confounders is not None
        if confounders is None:
            self._similarity = Similarity(self.confounder_kernel, X, len(X), self._column_names)
        else:
            self._similarity = Similarity(self.confounder_kernel, confounders, len(X))
        scaler = fit_scaler(X)
        return scaler.transform(X), scaler

    def _fixed_effect_and_points(self, X: Any, confounders: Any) -> tuple[np.ndarray, Any]:
        X = new_features(self, X)
        as_in_fit(confounders, self._has_confounders, "confounders")
        points = self._similarity.encode(X if confounders is None else confounders, X.shape[0])
        return X @ self.coef_.ravel() + self.intercept_, points


@dataclass(eq=False, repr=False)
class LMMLasso(MixedModel, RegressorMixin, Estimator):
    """The lasso in a linear mixed model (Rakitsch, Lippert, Stegle and Borgwardt 2013).

    With the residual r, it minimises rᵀ (K + noise_ratio I)⁻¹ r / (2n) + alpha ‖w‖₁, for the weights w of standardised
    features. K is the kernel of the confounders or, without them, the kinship in X. Predictions add the random effect.

    Args:
        noise_ratio: by default the likeliest one when w = 0.

    Attributes:
        coef_, intercept_: the fixed effect, in the units of X.
    """

    alpha: float = 0.1
    confounder_kernel: Any = None
    noise_ratio: float | None = None
    tol: float = 1e-6

    def fit(self, X: Any, y: Any, confounders: Any = None) -> LMMLasso:
        X = training_features(self, X)
        y, alpha = targets(y, X.shape[0]), number("alpha", self.alpha, zero=True)
        given = None if self.noise_ratio is None else number("noise_ratio", self.noise_ratio)
        (X, scaler), centred = self._standardise(X, confounders), y - y.mean()
        K = self._similarity.matrix(self._similarity.points)
        self.noise_ratio_ = given or Evidence(K, centred).best_ratio(_RATIO_REACH)
        K[np.diag_indices(len(y))] += self.noise_ratio_
        factor, failed = lapack.dpotrf(K.T, lower=True, overwrite_a=True)
        if failed:
            raise ValueError(f"noise_ratio is {self.noise_ratio_:g}, which is lost in the rounding of the kernel")
        whiten = partial(solve_triangular, factor, lower=True, check_finite=False)

        data = {"X": whiten(X), "y": whiten(centred), "alpha": alpha}
        self.result_ = self._solver(linear_model, Form("squared", "mean", "l1", False)).solve(data, **self._options())
        w = self.result_["coef"]
        self.coef_ = w / scaler.scale_
        self.intercept_ = float(y.mean() - scaler.mean_ @ self.coef_)
        self._similarity, self._weights = self._similarity.condensed(whiten(data["y"] - data["X"] @ w, trans="T"))
        return self

    def predict(self, X: Any, confounders: Any = None) -> np.ndarray:
        fixed, points = self._fixed_effect_and_points(X, confounders)
        return fixed + self._similarity.times(points, self._weights)
