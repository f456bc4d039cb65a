"""What all methods of reweighting share."""

import warnings
from dataclasses import fields
from typing import Any, ClassVar

import numpy as np

from sartor._atomic_fit import AtomicFitMixin
from sartor._validation import Names


class OverlapWarning(UserWarning):
    """No weights make the source look like the target."""


def effective_sample_size(weights: np.ndarray) -> float:
    """(Σ weights)² / Σ weights²."""
    relative = weights / (weights.max() or 1)
    return float(relative.sum() ** 2 / (relative @ relative or 1))


class Weighting(AtomicFitMixin):
    """A dataclass of parameters that scikit-learn can clone and search over, though it need not be installed.

    Attributes:
        weights_: one for each source point.
        effective_sample_size_: (Σ weights)² / Σ weights².
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]
    _column_names: Names

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        own = {field.name: getattr(self, field.name) for field in fields(self)}
        parts = {name: part for name, part in own.items() if deep and hasattr(part, "get_params")}
        return own | {f"{name}__{key}": x for name, part in parts.items() for key, x in part.get_params().items()}

    def set_params(self, **params: Any) -> Any:
        for key in sorted(params):  # A part comes before its own parameters.
            if key not in self.get_params():
                raise ValueError(f"{type(self).__name__} has no parameter {key!r}: {', '.join(self.get_params())}")
            name, _, inner = key.partition("__")
            if inner:
                getattr(self, name).set_params(**{inner: params[key]})
            else:
                setattr(self, name, params[key])
        return self

    def _check_fitted(self) -> None:
        if not hasattr(self, "weights_"):
            raise ValueError(f"this {type(self).__name__} is not fitted yet: call fit(X_source, X_target) first")

    def _keep(self, weights: np.ndarray, *, far: bool, evidence: str) -> None:
        """Stores the weights, and warns if the method found the target `far`, or a handful of points carry it."""
        m = len(weights)
        self.weights_, self.effective_sample_size_ = weights, effective_sample_size(weights)
        if far or self.effective_sample_size_ < min(5, m / 10):
            warnings.warn(
                f"the source and the target hardly overlap: {evidence}, with an effective sample size of "
                f"{self.effective_sample_size_:.3g} out of {m}",
                OverlapWarning,
                stacklevel=4,
            )
