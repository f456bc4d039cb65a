"""A kernel's formula before any points are known, for an export."""

from dataclasses import replace
from typing import Any

import numpy as np

from sartor.kernels._algebraic import Polynomial
from sartor.kernels._formula import Form, Formula
from sartor.kernels._kernel import Kernel, Multiple, Product, Sum
from sartor.kernels._radial import _Radial


def open_formula(kernel: Kernel) -> tuple[Formula, bool]:
    """The formula, and whether a bandwidth is open.

    There, gamma is a pair: its value at a bandwidth of 1, and the power of the bandwidth that divides it. It is None
    where it is one over the number of features.
    """
    if isinstance(kernel, Multiple):
        formula, is_open = open_formula(kernel.kernel)
        return formula._replace(factor=kernel.factor * formula.factor), is_open
    if isinstance(kernel, Sum | Product):
        parts, are_open = zip(open_formula(kernel.first), open_formula(kernel.second), strict=True)
        return Formula(Form.SUM if isinstance(kernel, Sum) else Form.PRODUCT, parts=parts), any(are_open)
    if isinstance(kernel, _Radial):
        if kernel.gamma is not None or kernel.bandwidth is not None:
            return kernel._formula(np.size(kernel.gamma or kernel.bandwidth)), False
        formula = replace(kernel, bandwidth=1.0)._formula(1)
        gamma: Any = formula.gamma, kernel._degree
        return formula._replace(gamma=gamma), True
    formula = kernel._formula(1)
    given: Any = kernel.gamma if isinstance(kernel, Polynomial) else formula.gamma
    return formula._replace(gamma=given), False
