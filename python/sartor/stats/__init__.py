"""Kernel tests of equal distributions and of independence, and estimators built on the same measures."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sartor.stats._conditional import conditional_independence_test
from sartor.stats._hsic import InteractionResult, hsic, hsic_test, interaction_test
from sartor.stats._linear import linear_mmd_test
from sartor.stats._memory import DependenceWarning
from sartor.stats._mmd import MMDResult, mmd, mmd_test
from sartor.stats._result import KernelTestResult

if TYPE_CHECKING:
    from sartor.stats._bahsic import BAHSIC as BAHSIC
    from sartor.stats._cca import KernelCCA as KernelCCA
    from sartor.stats._ica import KernelICA as KernelICA

__all__ = [
    "DependenceWarning",
    "InteractionResult",
    "KernelTestResult",
    "MMDResult",
    "conditional_independence_test",
    "hsic",
    "hsic_test",
    "interaction_test",
    "linear_mmd_test",
    "mmd",
    "mmd_test",
]

_ESTIMATORS = {"BAHSIC": "_bahsic", "KernelCCA": "_cca", "KernelICA": "_ica"}

if not TYPE_CHECKING:  # which would then accept any name

    def __getattr__(name: str) -> Any:
        """Loads on first use what needs scikit-learn."""
        if name not in _ESTIMATORS:
            raise AttributeError(f"module 'sartor.stats' has no attribute {name!r}")
        return getattr(import_module(f"sartor.stats.{_ESTIMATORS[name]}"), name)
