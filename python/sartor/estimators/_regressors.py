"""Linear regression. In each objective, r = y − Xw − b, and R(w) = l1_ratio ‖w‖₁ + (1 − l1_ratio) ‖w‖² / 2."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import RegressorMixin
from sklearn.metrics import d2_tweedie_score

from sartor.estimators._checks import one_of, share, targets
from sartor.estimators._linear import Data, LinearEstimator
from sartor.estimators._minimum_norm import select_minimum_norm
from sartor.estimators._row_blocks import product
from sartor.kernels._points import number
from sartor.model.data import is_dask
from sartor.solver.result import Result

_LEAST_JOINT_TOLERANCE = 1e-10


class LinearRegressor(RegressorMixin, LinearEstimator):
    _several_targets: ClassVar[bool] = False

    def _loss(self) -> tuple[str, Data]:
        """The name of the loss, and its own parameters."""
        return "squared", {}

    def _encode(self, y: Any, rows: int, weights: np.ndarray | None) -> np.ndarray:
        y = targets(y, rows, several=self._several_targets, lazy=True)
        self._target_shape = y.shape[1:]
        return y

    def _losses(self, y: Any, weights: np.ndarray | None) -> tuple[str, list[Data]]:
        name, own = self._loss()
        return name, [{"y": column, "sample_weight": weights, **own} for column in (y.T if y.ndim > 1 else [y])]

    def _store(self, coef: np.ndarray, intercept: np.ndarray, results: list[Result]) -> None:
        self.coef_ = coef if len(coef) > 1 else coef[0]
        self.intercept_ = intercept if self._target_shape else intercept[0]
        self.n_iter_ = max(result.iterations for result in results)
        gaps = [np.nan if result.gap is None else result.gap for result in results]
        self.dual_gap_ = np.array(gaps) if len(gaps) > 1 else gaps[0]

    @property
    def sparse_coef_(self) -> Any:
        return sparse.csr_matrix(np.atleast_2d(self.coef_))

    def predict(self, X: Any) -> np.ndarray:
        return self._scores(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self._several_targets
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class LeastSquares(LinearRegressor):
    """The squared loss. `copy_X`, `precompute` and `selection` steer scikit-learn's solvers, and are ignored."""

    positive: bool = False
    copy_X: bool = True
    precompute: Any = False
    selection: str = "cyclic"

    _several_targets: ClassVar[bool] = True

    def _refine(self, result: Result, data: Data, ratio: Any) -> Result:
        if ratio != 0 or self._scaling != "sum" or is_dask(data["X"]):
            return result
        return select_minimum_norm(result, data, self._options())

    def _joint_tolerance(self, y: Any, strength: Any, ratio: Any) -> float | None:
        """Under one ridge, the targets share a factorisation. The least of them must still get `tol`."""
        is_plain = self.bounds is None and not self.positive and not hasattr(self, "groups") and not is_dask(y)
        if y.size == len(y) or ratio != 0 or np.ndim(strength) or not is_plain:
            return None
        centred = y - np.full(len(y), self.fit_intercept / len(y)) @ y
        spreads = np.einsum("ij,ij->j", centred, centred)
        tolerance = number("tol", self.tol) * spreads.min() / (spreads.sum() or 1)
        return tolerance if tolerance >= _LEAST_JOINT_TOLERANCE else None


@dataclass(eq=False, repr=False)
class Ridge(LeastSquares):
    """‖r‖² + alpha ‖w‖², for one target or several. `alpha` may have an entry for each."""

    alpha: Any = 1.0
    _: KW_ONLY
    solver: str = "auto"

    _scaling = "sum"

    def _l1_ratio(self) -> float:
        return 0.0


@dataclass(eq=False, repr=False)
class Lasso(LeastSquares):
    """‖r‖² / 2n + alpha ‖w‖₁."""

    alpha: float = 1.0

    def _l1_ratio(self) -> float:
        return 1.0


@dataclass(eq=False, repr=False)
class ElasticNet(LeastSquares):
    """‖r‖² / 2n + alpha R(w)."""

    alpha: float = 1.0
    _: KW_ONLY
    l1_ratio: float = 0.5


@dataclass(eq=False, repr=False)
class GroupLasso(LeastSquares):
    """‖r‖² / 2n + alpha Σ ‖w[group]‖.

    Args:
        groups: the size of all groups of adjacent features, a list of their sizes, or lists of features.
        l1_ratio: below 1, the rest of the penalty is ‖w‖² / 2.
    """

    groups: Any = 1
    alpha: float = 1.0
    _: KW_ONLY
    l1_ratio: float = 1.0


@dataclass(eq=False, repr=False)
class MultiTaskLasso(LeastSquares):
    """‖r‖² / 2n + alpha Σⱼ ‖coef_[:, j]‖, so that all targets use the same features.

    Args:
        l1_ratio: below 1, the rest of the penalty is ‖w‖² / 2.
    """

    alpha: float = 1.0
    _: KW_ONLY
    l1_ratio: float = 1.0

    def _losses(self, y: Any, weights: np.ndarray | None) -> tuple[str, list[Data]]:
        if y.ndim < 2:
            raise ValueError("y must have a column for each task; for one task, use Lasso")
        return "multi_task", [{"y": y, "sample_weight": weights}]

    def _store(self, coef: np.ndarray, intercept: np.ndarray, results: list[Result]) -> None:
        super()._store(coef, intercept, results)
        self.coef_ = coef

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.single_output = False
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class HuberRegressor(LinearRegressor):
    """Σ (σ + σ huber(r / σ, epsilon)) + 2 alpha R(w), over w, b and the scale σ.

    Attributes:
        scale_: σ.
        outliers_: whether |r| > epsilon σ, for each row.
    """

    epsilon: float = 1.35
    alpha: float = 1e-4
    l1_ratio: float = 0.0

    _scaling = "sum"

    def _loss(self) -> tuple[str, Data]:
        if number("epsilon", self.epsilon) < 1:
            raise ValueError(f"epsilon is {self.epsilon}, but it must be at least 1")
        return "huber", {}

    def _solver(self, declare: Any, *structure: Any) -> Any:
        return super()._solver(declare, structure[0]._replace(threshold=float(self.epsilon)))

    def _fit_at(
        self, X: Any, y: Any, weights: np.ndarray | None, strength: Any, ratio: Any, fold_grams: Any = None
    ) -> None:
        super()._fit_at(X, y, weights, strength, ratio, fold_grams)
        sizes = np.abs(y - product(X, self.coef_) - self.intercept_)
        self.scale_ = _huber_scale(sizes, np.ones(len(y)) if weights is None else weights, self.epsilon)
        self.outliers_ = sizes > self.epsilon * self.scale_


def _huber_scale(sizes: np.ndarray, weights: np.ndarray, epsilon: float) -> float:
    """The σ at which the weighted mean of min(size / σ, epsilon)² is 1."""
    order = np.argsort(sizes)
    squares, weights = sizes[order] ** 2, weights[order]
    # Any guess at the inliers gives a σ that is too large, except the right one.
    room = weights.sum() - epsilon**2 * (weights.sum() - np.cumsum(weights))
    return float(np.sqrt(np.min(np.cumsum(weights * squares)[room > 0] / room[room > 0])))


@dataclass(eq=False, repr=False, kw_only=True)
class PoissonRegressor(LinearRegressor):
    """Half the mean Poisson deviance of exp(Xw + b), + alpha R(w). `solver` is ignored."""

    alpha: float = 1.0
    l1_ratio: float = 0.0
    solver: str = "auto"

    def _losses(self, y: Any, weights: np.ndarray | None) -> tuple[str, list[Data]]:
        if y.min() < 0:
            raise ValueError(f"y contains {float(y.min()):g}, but the Poisson loss needs targets that are not negative")
        return "poisson", [{"y": y, "sample_weight": weights}]

    def predict(self, X: Any) -> np.ndarray:
        return np.exp(self._scores(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """D², the share of the deviance that is explained."""
        return d2_tweedie_score(y, self.predict(X), sample_weight=sample_weight, power=1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class QuantileRegressor(LinearRegressor):
    """The mean of max(quantile r, (quantile − 1) r), + alpha R(w). `solver` and `solver_options` are ignored."""

    quantile: float = 0.5
    alpha: float = 1.0
    l1_ratio: float = 1.0
    solver: str = "auto"
    solver_options: Any = None

    def _loss(self) -> tuple[str, Data]:
        if share("quantile", self.quantile) in (0, 1):
            raise ValueError(f"quantile is {self.quantile}, but it must be strictly between 0 and 1")
        return "quantile", {"quantile": self.quantile}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # the default penalty leaves only the intercept
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class LinearSVR(LinearRegressor):
    """C Σ max(|r| − epsilon, 0) + R(w), or the same with each loss squared.

    The intercept is not penalised, as it is in scikit-learn. `dual` and `intercept_scaling` are ignored.
    """

    epsilon: float = 0.0
    C: float = 1.0
    loss: str = "epsilon_insensitive"
    l1_ratio: float = 0.0
    dual: Any = "auto"
    intercept_scaling: float = 1.0

    _scaling = "C"

    def _loss(self) -> tuple[str, Data]:
        loss = one_of("loss", self.loss, ("epsilon_insensitive", "squared_epsilon_insensitive"))
        return loss, {"epsilon": number("epsilon", self.epsilon, zero=True)}

    def _store(self, coef: np.ndarray, intercept: np.ndarray, results: list[Result]) -> None:
        super()._store(coef, intercept, results)
        self.intercept_ = intercept
