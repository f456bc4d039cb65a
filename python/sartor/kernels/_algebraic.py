"""Kernels that have no bandwidth."""

from dataclasses import KW_ONLY, dataclass

from sartor.kernels._formula import Form, Formula, Measure
from sartor.kernels._kernel import Kernel
from sartor.kernels._points import count, number


@dataclass(frozen=True)
class Polynomial(Kernel):
    """(gamma xᵀy + coef0)^degree. As in scikit-learn, gamma defaults to 1 / the number of features."""

    degree: int = 3
    _: KW_ONLY
    gamma: float | None = None
    coef0: float = 1.0

    def __post_init__(self) -> None:
        count("degree", self.degree)
        number("coef0", self.coef0, zero=True)
        if self.gamma is not None:
            number("gamma", self.gamma)

    @property
    def characteristic(self) -> bool:
        return False

    def _formula(self, features: int) -> Formula:
        return Formula(Form.POLYNOMIAL, gamma=self.gamma or 1 / features, shift=self.coef0, power=self.degree)

    def _has_invariant_distances(self) -> bool:
        return self.degree == 1


@dataclass(frozen=True)
class Linear(Kernel):
    """xᵀy."""

    @property
    def characteristic(self) -> bool:
        return False

    def _formula(self, features: int) -> Formula:
        return Formula(Form.POLYNOMIAL)

    def _has_invariant_distances(self) -> bool:
        return True


@dataclass(frozen=True)
class Delta(Kernel):
    """1 if x = y, and 0 otherwise. It is for discrete data, where it is characteristic."""

    @property
    def characteristic(self) -> bool:
        return True

    def _formula(self, features: int) -> Formula:
        return Formula(Form.DELTA, Measure.MANHATTAN)
