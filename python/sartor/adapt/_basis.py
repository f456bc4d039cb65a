"""Density ratios that are sums of kernels, centred on some of the target points."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from sartor._validation import get_column_names
from sartor.adapt._samples import check_new_points, median_distance, two_samples
from sartor.adapt._weighting import Weighting
from sartor.kernels import Gaussian, Kernel
from sartor.kernels._kernel import checked_kernel
from sartor.kernels._points import count, sampled_rows, stacked

FOLDS = 5
_WIDTHS = 2.0 ** np.arange(2, -6, -1)  # times the median distance
_MEDIAN_SAMPLE = 150  # points a side; the ladder of widths is too coarse to need more


class Design(NamedTuple):
    """The basis functions, in columns, at the points of each sample. `centres` are the centres' rows in `target`."""

    source: np.ndarray
    target: np.ndarray
    centres: np.ndarray

    def folds(self) -> Iterator[tuple[slice, np.ndarray]]:
        """The rows that each fold holds out of both samples, and the columns whose centres it does not hold out."""
        for fold in range(FOLDS):
            yield slice(fold, None, FOLDS), np.flatnonzero(self.centres % FOLDS != fold)


class BasisRatio(Weighting, ABC):
    """w(x) = Σ coef_[l] k(x, centers_[l]).

    Attributes:
        kernel_, centers_, coef_: the parts of w.
        result_: the solver's result.
    """

    kernel: Kernel | None
    n_centers: int
    random_state: Any
    coef_: np.ndarray

    _most_validated = 5000  # points a side

    def predict(self, X: Any) -> np.ndarray:
        """The weights of any points."""
        self._check_fitted()
        return self.kernel_.matrix(check_new_points(self, X, self.centers_.shape[1]), self.centers_) @ self.coef_

    @abstractmethod
    def _validate(self, design: Design) -> tuple[float, Any]:
        """The least held-out loss with this basis, and the setting that gives it."""

    def _choose(self, X_source: Any, X_target: Any, *, has_setting: bool) -> tuple[Design, Any]:
        """Sets the kernel and the centres. Gives the basis at all the points, and its best setting."""
        self._column_names = get_column_names(X_source, X_target)
        given, wanted = checked_kernel(self.kernel, self._column_names), count("n_centers", self.n_centers)
        validates = given is None or has_setting
        source, target = two_samples(X_source, X_target, FOLDS if validates else 1)
        if validates and wanted < 2:
            raise ValueError("n_centers must be at least 2 where anything is chosen by cross-validation")
        rng = np.random.default_rng(self.random_state)
        source_order, target_order = rng.permutation(source.shape[0]), rng.permutation(target.shape[0])
        self.centers_ = target[target_order[:wanted]]
        if given is None:
            few = [X[sampled_rows(X.shape[0], _MEDIAN_SAMPLE, rng)] for X in (source, target)]
            median = median_distance(stacked(*few))
            kernels: list[Kernel] = [Gaussian(bandwidth=median * width) for width in _WIDTHS]
        else:
            kernels = [given.fitted(source, target)]
        self.kernel_, setting = kernels[0], None
        if validates:
            most = max(self._most_validated, wanted)
            shuffled = source[source_order[:most]], target[target_order[:most]]
            self.kernel_, setting = self._descend(kernels, *shuffled)
        return self._design(self.kernel_, source, target, target_order[:wanted]), setting

    def _descend(self, kernels: list[Kernel], source: Any, target: Any) -> tuple[Kernel, Any]:
        """Tries ever narrower kernels, until two in a row are no better."""
        trials: list[tuple[float, Any]] = []
        for kernel in kernels:
            trials.append(self._validate(self._design(kernel, source, target, np.arange(self.centers_.shape[0]))))
            best = int(np.argmin([loss for loss, _ in trials]))
            if len(trials) - best > 2:
                break
        return kernels[best], trials[best][1]

    def _design(self, kernel: Kernel, source: Any, target: Any, centres: np.ndarray) -> Design:
        at_source, at_target = (np.asarray(kernel.matrix(X, self.centers_)) for X in (source, target))
        if min(at_source.min(), at_target.min()) < 0:
            raise ValueError(f"the kernel {kernel} has negative values, so it cannot be a basis for weights")
        return Design(at_source, at_target, centres)
