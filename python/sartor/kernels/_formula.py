"""A kernel as the core reads it: the fields of `Kernel` in cpp/sartor/kernels/kernel.h, in order."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

Form = IntEnum("Form", "EXPONENTIAL MATERN INVERSE_POWER POLYNOMIAL DELTA SUM PRODUCT", start=0)
Measure = IntEnum("Measure", "DOT SQUARED_DISTANCE MANHATTAN", start=0)


class Formula(NamedTuple):
    form: Form
    measure: Measure = Measure.DOT
    scales: np.ndarray | None = None
    gamma: float = 1.0
    shift: float = 0.0
    power: float = 1.0
    factor: float = 1.0
    parts: tuple[Any, ...] = ()
