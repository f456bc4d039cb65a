"""Any estimator, fitted under weights that make the source look like the target, and its bound."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from sartor._atomic_fit import AtomicFitMixin
from sartor._validation import Names, align_columns, get_column_names
from sartor.adapt._kmm import fit_weighting
from sartor.adapt._samples import check_new_points, two_samples
from sartor.adapt._validation import Loss, fit_weighted, importance_weighted_cv, losses
from sartor.adapt._weighting import effective_sample_size
from sartor.kernels import Kernel
from sartor.kernels._kernel import checked_kernel
from sartor.kernels._points import number

if TYPE_CHECKING:
    from sartor.bounds import Bound


def _estimator_has(name: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), name)


class Reweighted(MetaEstimatorMixin, AtomicFitMixin, BaseEstimator):
    """An estimator for the target, from labelled source points and unlabelled target points.

    Reweighting assumes that only the law of the inputs has changed. If that of the labels given the inputs has too,
    it can do harm, and nothing short of target labels can tell.

    Args:
        estimator: any of scikit-learn's kind. For a pipeline, the weights are found on the input of its last step.
        method: a reweighting such as `KLIEP()`. By default `KMM`, on features of unit variance.
        flattening: a power of the weights, from 0 (none) to 1 (in full). Given several, it takes the best by
            `importance_weighted_cv`, with `loss` and `cv`.

    Attributes:
        estimator_, method_: the fitted clones.
        weights_, effective_sample_size_: of the training rows, after flattening.
        flattening_: the power that was used.
        cv_losses_: the estimated target risk at each power, if there were several.
    """

    _input_names: Names = None  # the columns of X
    _column_names: Names = None  # the columns that the weights were found on

    def __init__(
        self, estimator: Any, method: Any = None, *, flattening: Any = 1.0, loss: Loss | None = None, cv: Any = 10
    ) -> None:
        self.estimator, self.method, self.flattening, self.loss, self.cv = estimator, method, flattening, loss, cv

    def fit(self, X: Any, y: Any, X_target: Any) -> Reweighted:
        powers = [number("flattening", power, zero=True) for power in np.ravel(self.flattening).tolist()]
        if not powers or max(powers) > 1:
            raise ValueError(f"flattening is {self.flattening!r}, but it must be one or more numbers from 0 to 1")
        has_steps = isinstance(self.estimator, Pipeline) and len(self.estimator) > 1
        self._preparation = clone(self.estimator[:-1]).fit(X, y) if has_steps else None
        self._input_names = get_column_names(X)
        prepared = self._prepared(X), self._prepared(self._align_input(X_target, "X_target"))
        self._column_names = get_column_names(*prepared)
        self._samples = two_samples(*prepared)
        if len(y) != self._samples[0].shape[0]:
            raise ValueError(f"X has {self._samples[0].shape[0]} rows, but y has {len(y)}")
        self.method_ = fit_weighting(self.method, *self._samples, self._column_names)
        ratios, self.flattening_ = self.method_.weights_, powers[0]
        if len(powers) > 1:
            given = {"loss": self.loss, "cv": self.cv}
            folds = [importance_weighted_cv(self.estimator, X, y, ratios, flattening=p, **given) for p in powers]
            self.cv_losses_ = np.mean(folds, axis=1)
            self.flattening_ = min(zip(self.cv_losses_, powers, strict=True))[1]
        self.weights_ = ratios**self.flattening_
        self.effective_sample_size_ = effective_sample_size(self.weights_)
        self.estimator_ = fit_weighted(self.estimator, X, y, self.weights_)
        return self

    def bound(
        self,
        X: Any = None,
        y: Any = None,
        *,
        delta: float = 0.05,
        weight_error: float | None = None,
        norm: float | None = None,
        approximation: float = 0.0,
        kernel: Kernel | None = None,
    ) -> Bound:
        """A limit on the target risk, from labelled source points that `fit` did not see. Print it for its assumptions.

        The loss must lie in [0, 1]: it is `loss`, or a classifier's error. Unlabelled data prove nothing about the
        target, so state one of two assumptions.

        Args:
            weight_error: the share of the target that the fitted weights, capped at the largest in training, miss.
            norm: that the mean loss at x is, within `approximation`, a function of this norm in the RKHS of `kernel`.
                The default kernel is a Gaussian set by the training rows.
        """
        from sartor.adapt import _risk  # Here, so that fitting does not load SymPy.

        check_is_fitted(self, "estimator_")
        if X is None or y is None:
            raise ValueError("the bound needs X and y, labelled source points that were held out from fit")
        if (weight_error is None) == (norm is None):
            raise ValueError("state one assumption, weight_error or norm: unlabelled data alone bound nothing")
        if norm is None and (kernel is not None or approximation != 0):
            raise ValueError("kernel and approximation belong to the assumption norm, not to weight_error")
        if self.loss is None and not is_classifier(self.estimator_):
            raise ValueError("the bound needs a loss in [0, 1]: give Reweighted one, such as a clipped squared error")
        source, target = self._samples
        X = self._align_input(X)
        held_out = check_new_points(self, self._prepared(X), source.shape[1])
        errors = losses(self.estimator_, X, y, self.loss)
        _risk.check_held_out(held_out, errors, source)
        if norm is None:
            return _risk.from_weight_error(self.method_, held_out, errors, weight_error, delta)
        kernel = checked_kernel(kernel, self._column_names)
        return _risk.from_norm(kernel, (source, target), held_out, errors, norm, approximation, delta)

    def _align_input(self, X: Any, name: str = "X") -> Any:
        """Put the columns of X in the order of the training data. A pipeline may select its own from another set."""
        if self._preparation is not None and set(get_column_names(X) or ()) != set(self._input_names or ()):
            return X
        return align_columns(X, self._input_names, name, "the training data")

    def _prepared(self, X: Any) -> Any:
        return X if self._preparation is None else self._preparation.transform(X)

    def _fitted(self) -> Any:
        check_is_fitted(self, "estimator_")
        return self.estimator_

    def predict(self, X: Any) -> Any:
        return self._fitted().predict(self._align_input(X))

    @available_if(_estimator_has("predict_proba"))
    def predict_proba(self, X: Any) -> Any:
        return self._fitted().predict_proba(self._align_input(X))

    @available_if(_estimator_has("decision_function"))
    def decision_function(self, X: Any) -> Any:
        return self._fitted().decision_function(self._align_input(X))

    def score(self, X: Any, y: Any, **options: Any) -> float:
        return self._fitted().score(self._align_input(X), y, **options)

    @property
    def classes_(self) -> np.ndarray:
        return self._fitted().classes_

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.estimator)
