"""The product of a kernel on features and a kernel on tasks, kept lazy."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from sartor.kernels import Kernel
from sartor.kernels._formula import Form, Formula


@dataclass(frozen=True)
class Constant(Kernel):
    """The same value for all pairs of points."""

    value: float = 1.0

    @property
    def characteristic(self) -> bool:
        return False

    def _formula(self, features: int) -> Formula:
        return Formula(Form.POLYNOMIAL, gamma=0, shift=self.value)


@dataclass(frozen=True)
class JointKernel(Kernel):
    """k(x, x') k_T(t, t') on rows (x, t), of which x is the first `features` entries. No bandwidth may be open."""

    on_features: Kernel
    on_tasks: Kernel
    features: int

    @property
    def characteristic(self) -> bool:
        return False

    def _formula(self, features: int) -> Formula:
        rest = features - self.features
        first = _padded(self.on_features._formula(self.features), 0, self.features, rest)
        return Formula(Form.PRODUCT, parts=(first, _padded(self.on_tasks._formula(rest), self.features, rest, 0)))


def _padded(formula: Formula, before: int, own: int, after: int) -> Formula:
    """The formula on longer points, whose other entries it scales by zero."""
    if formula.parts:
        return formula._replace(parts=tuple(_padded(part, before, own, after) for part in formula.parts))
    return formula._replace(scales=np.pad(np.ones(own) if formula.scales is None else formula.scales, (before, after)))


def joined(X: Any, tasks: np.ndarray) -> Any:
    """The rows (x, t), which are sparse if X is."""
    columns = tasks.reshape(len(tasks), -1).astype(float)
    return (
        sparse.hstack([X, sparse.csr_array(columns)], format="csr") if sparse.issparse(X) else np.hstack([X, columns])
    )
