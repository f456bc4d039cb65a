"""Sparse principal components, in the three forms that people use."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from scipy import linalg
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted

import sartor as sr
from sartor.estimators._base import Estimator
from sartor.estimators._checks import each, new_features, one_of, require_defaults, training_features
from sartor.estimators._scatter import Scatter, unit_rows
from sartor.kernels._centering import find_origin, subtract_origin
from sartor.kernels._points import count, dense, number
from sartor.model.data import is_sparse

_AXES_FOR_BOUND = 8
_MIN_RESIDUAL_VARIANCE = 1e-12  # of a column's variance; less is the rounding error of deflation


def _centred(implicit: bool) -> tuple[sr.Expression, Any]:
    """The data X - L @ R, and a function that multiplies by it without forming it."""
    X = sr.Parameter(("n", "d"), name="X")
    if not implicit:
        return X, X.__matmul__
    L, R = sr.Parameter(("n", "r"), name="L"), sr.Parameter(("r", "d"), name="R")
    return X - L @ R, lambda loadings: X @ loadings - L @ (R @ loadings)


def dictionary_model(implicit: bool) -> sr.Problem:
    data, _ = _centred(implicit)
    alpha = sr.Parameter(("k", 1), name="alpha", nonneg=True)
    U, V = sr.Variable(("n", "k"), name="U"), sr.Variable(("k", "d"), name="V")
    cost = sr.sum_squares(data - U @ V) / 2 + sr.sum(sr.multiply(alpha, sr.abs(V)))
    return sr.Problem(sr.Minimize(cost), [sr.norm2(U, axis=0) <= 1])


def regression_model(implicit: bool) -> sr.Problem:
    data, times = _centred(implicit)
    alpha, l2 = sr.Parameter((1, "k"), name="alpha", nonneg=True), sr.Parameter(name="l2", nonneg=True)
    identity = sr.diag(sr.broadcast_to(1.0, "k"))
    A, B = sr.Variable(("d", "k"), name="A"), sr.Variable(("d", "k"), name="B")
    cost = sr.sum_squares(data - times(B) @ A.T) + l2 * sr.sum_squares(B) + sr.sum(sr.multiply(alpha, sr.abs(B)))
    return sr.Problem(sr.Minimize(cost), [identity == A.T @ A])


def cardinality_model(implicit: bool) -> sr.Problem:
    _, times = _centred(implicit)
    x, nonzeros = sr.Variable("d", name="x"), sr.Parameter(name="nonzeros")
    return sr.Problem(sr.Maximize(sr.sum_squares(times(x))), [sr.norm2(x) == 1, sr.cardinality(x) <= nonzeros])


@dataclass(eq=False, repr=False)
class SparsePCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Principal components with few nonzero loadings, from dense or sparse data or from a covariance matrix.

    With X centred, the default minimises scikit-learn's ½‖X - U V‖² + alpha ‖V‖₁, where U has columns of length at
    most 1. `method="zou"` minimises ‖X - X B A'‖² + l2 ‖B‖² + alpha ‖B‖₁ under A'A = I (Zou, Hastie and Tibshirani
    2006). `n_nonzero` maximises the variance of one component after another, each with so many nonzeros.

    Args:
        n_components: by default, the smaller of the numbers of samples and features.
        alpha: one number, or one for each component. It does not scale with the number of samples.
        method: `"zou"`, or `"dictionary"`, for which scikit-learn's `"lars"` and `"cd"` are other names.
        n_nonzero: one number, or one for each component. It takes the place of `alpha` and `method`.
        ridge_alpha: the penalty of the ridge regression on the components by which `transform` finds scores.
        tol: of the KKT residual. The default is 1e-6, and 1e-4 for `"zou"`, which is nearly flat along rotations.
        random_state: seeds the further starts of `n_nonzero`. The other forms start from the principal axes.

    Attributes:
        components_: a row of unit length, or of zeros, for each component.
        explained_variance_, explained_variance_ratio_: adjusted, so that no variance is counted twice.
        captured_variance_, variance_bound_: with `n_nonzero`, each component's variance once the earlier ones' scores
            are regressed out, and a limit on it that no vector with so many nonzeros exceeds.
    """

    n_components: int | None = None
    alpha: Any = 1
    _: KW_ONLY
    method: str = "dictionary"
    n_nonzero: Any = None
    l2: float = 1e-6
    ridge_alpha: float = 0.01
    tol: float | None = None
    max_iter: int | None = None
    verbose: bool = False
    random_state: Any = None

    _row_variable = "U"

    def fit(self, X: Any, y: Any = None) -> SparsePCA:
        X = training_features(self, X)
        X = X.astype(np.float64, copy=False) if is_sparse(X) else np.asarray(X)
        rank = self._rank(X.shape[1], min(X.shape))
        origin = find_origin(X)  # the implicit centring of sparse data would cancel against it
        X = subtract_origin(X, origin)
        mean = np.ravel(X.mean(axis=0, dtype=np.float64))
        self.mean_ = mean if origin is None else origin + mean
        return self._fit(Scatter.of_data(X, mean, rank), max(X.shape[0] - 1, 1))

    def fit_covariance(self, S: Any) -> SparsePCA:
        """Fits to a matrix that stands for X'X, so `alpha` is on its scale. The mean is taken to be zero."""
        S = training_features(self, S)
        S = dense(S)
        rounding = float(np.finfo(S.dtype).eps) ** 0.5
        if S.shape[0] != S.shape[1] or np.abs(S - S.T).max() > rounding * np.abs(S).max():
            raise ValueError(
                f"a covariance matrix must be square and symmetric, and this one of shape {S.shape} is not"
            )
        self.mean_ = np.zeros(len(S))
        return self._fit(Scatter.of_covariance(S.astype(np.float64), self._rank(len(S), len(S)), rounding), 1)

    def _options(self) -> dict[str, Any]:
        default = 1e-4 if self.method == "zou" and self.n_nonzero is None else 1e-6
        return super()._options() | {"tol": default if self.tol is None else self.tol}

    def _rank(self, features: int, default: int) -> int:
        """Sets the number of components, and returns that of the principal axes to find."""
        self.n_components_ = default if self.n_components is None else count("n_components", self.n_components)
        one_of("method", self.method, ("dictionary", "lars", "cd", "zou"))
        if self.n_components_ > features and (self.method == "zou" or self.n_nonzero is not None):
            raise ValueError(f"n_components is {self.n_components_}, but it must be at most n_features={features}")
        return min(_AXES_FOR_BOUND if self.n_nonzero is not None else self.n_components_, features)

    def _fit(self, scatter: Scatter, divisor: int) -> SparsePCA:
        number("ridge_alpha", self.ridge_alpha, zero=True)
        if self.method != "zou":
            require_defaults(self, ("l2",), "method is not 'zou'")
        self._discard_attributes("captured_variance_", "variance_bound_")
        loadings = self._penalised(scatter) if self.n_nonzero is None else self._counted(scatter, divisor)
        leading = loadings[np.arange(len(loadings)), np.abs(loadings).argmax(axis=1)]
        self.components_ = unit_rows(loadings * np.sign(leading)[:, None]) + 0.0
        squares, total = scatter.adjusted_variances(self.components_), scatter.variances.sum()
        self.explained_variance_, self.explained_variance_ratio_ = squares / divisor, squares / (total or 1)
        self._n_features_out = self.n_components_
        return self

    def _penalised(self, scatter: Scatter) -> np.ndarray:
        k = self.n_components_
        alpha = np.array([[number("alpha", one, zero=True)] for one in each("alpha", self.alpha, k)])
        axes = np.pad(scatter.spectrum[1], ((0, k - scatter.rank), (0, 0)))
        if self.method == "zou":
            solver = self._solver(regression_model, scatter.is_implicit)
            data, start = {"alpha": alpha.T, "l2": number("l2", self.l2, zero=True)}, {"A": axes.T, "B": axes.T}
        else:
            solver, scores = self._solver(dictionary_model, scatter.is_implicit), scatter.times(axes.T)
            data = {"alpha": alpha}
            start = {"U": unit_rows(scores.T).T, "V": np.linalg.norm(scores, axis=0)[:, None] * axes}
        self.result_ = solver.solve(scatter.arrays() | data, start=start, **self._options())
        self.n_iter_ = self.result_.iterations
        return self.result_["B"].T if self.method == "zou" else self.result_["V"]

    def _counted(self, scatter: Scatter, divisor: int) -> np.ndarray:
        solver, d = self._solver(cardinality_model, scatter.is_implicit), scatter.data.shape[1]
        given = self.n_nonzero if np.ndim(self.n_nonzero) else [self.n_nonzero] * self.n_components_
        if len(given) != self.n_components_:
            raise ValueError(f"n_nonzero has {len(given)} entries, but there are {self.n_components_} components")
        seed = 0 if self.random_state is None else check_random_state(self.random_state).randint(2**31)
        self.result_, bounds = [], []
        column_variances = scatter.variances
        for nonzeros in [min(count("n_nonzero", one), d) for one in given]:
            scatter = scatter.deflated(self.result_[-1]["x"]) if self.result_ else scatter
            if self.result_ and np.all(scatter.variances <= _MIN_RESIDUAL_VARIANCE * column_variances):
                break  # the components span the data, so any further one would repeat them
            data = scatter.arrays() | {"nonzeros": nonzeros}
            starts = {"x": scatter.spectrum[1][0]}, {"x": np.arange(d) == scatter.variances.argmax()}, None
            found = [solver.solve(data, start=start, starts=1, rng=seed, **self._options()) for start in starts]
            self.result_.append(max(found, key=lambda result: result.value))
            bounds.append(scatter.most_variance(nonzeros))
        padding = (0, self.n_components_ - len(self.result_))
        self.captured_variance_ = np.pad([result.value for result in self.result_], padding) / divisor
        self.variance_bound_ = np.pad(bounds, padding) / divisor
        self.n_iter_ = max(result.iterations for result in self.result_)
        return np.pad([result["x"] for result in self.result_], (padding, (0, 0)))

    def transform(self, X: Any) -> np.ndarray:
        X, V = new_features(self, X), self.components_
        overlaps = X @ V.T - self.mean_ @ V.T if is_sparse(X) else (X - self.mean_) @ V.T
        return overlaps @ linalg.pinvh(V @ V.T + self.ridge_alpha * np.eye(len(V)))

    def inverse_transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "result_")
        return check_array(X) @ self.components_ + self.mean_
