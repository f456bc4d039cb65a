"""Rolls an estimator back to its previous state when a fit fails."""

from collections.abc import Callable
from functools import wraps
from typing import Any

_FIT_METHODS = ("fit", "fit_covariance")


class AtomicFitMixin:
    """Wraps the fit methods of every subclass, so that one which raises leaves the attributes as they were.

    The snapshot is shallow: a fit must assign new attributes, and never modify those of an earlier fit in place.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name in _FIT_METHODS:
            if name in vars(cls):
                setattr(cls, name, _add_rollback(vars(cls)[name]))


def _add_rollback(fit: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(fit)
    def fit_with_rollback(self: Any, *arguments: Any, **options: Any) -> Any:
        snapshot = vars(self).copy()
        try:
            return fit(self, *arguments, **options)
        except BaseException:  # including KeyboardInterrupt
            self.__dict__ = snapshot
            raise

    return fit_with_rollback
