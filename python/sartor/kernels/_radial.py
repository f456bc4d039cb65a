"""Kernels that fall with the distance between two points."""

from abc import abstractmethod
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar

import numpy as np

from sartor._native import core
from sartor._validation import Names, get_series_names, match_names
from sartor.kernels._formula import Form, Formula, Measure
from sartor.kernels._kernel import Kernel
from sartor.kernels._points import Points, as_points, number, pooled_sample, widths

_MEDIAN_SAMPLE = 1000


@dataclass(frozen=True, repr=False, kw_only=True)
class _Radial(Kernel):
    """A function of t = gamma · distance, where the distance is squared Euclidean or Manhattan.

    `feature_names` labels the entries of `gamma` or `bandwidth`. It is the index of either, if that is a Series.
    """

    gamma: Any = None
    bandwidth: Any = None
    feature_names: Names = None

    _measure: ClassVar[Measure] = Measure.SQUARED_DISTANCE
    _gamma_at_unit_bandwidth: ClassVar[float] = 1.0

    def __post_init__(self) -> None:
        if self.gamma is not None and self.bandwidth is not None:
            raise ValueError("give gamma or bandwidth, not both")
        for name in ("gamma", "bandwidth"):
            if series_names := get_series_names(getattr(self, name)):
                object.__setattr__(self, "feature_names", series_names)
            object.__setattr__(self, name, widths(name, getattr(self, name)))

    @property
    def characteristic(self) -> bool:
        return True

    @abstractmethod
    def _profile(self) -> Formula: ...

    @abstractmethod
    def _unit_frequencies(self, rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
        """Frequencies for a gamma of 1."""

    @property
    def _degree(self) -> int:
        return 2 if self._measure == Measure.SQUARED_DISTANCE else 1

    @property
    def _width_parameter(self) -> str:
        return "bandwidth" if self.gamma is None else "gamma"

    def _bind_features(self, column_names: Names) -> Kernel:
        if self.feature_names is None:
            return self
        name = self._width_parameter
        if np.shape(getattr(self, name)) != (len(self.feature_names),):
            raise ValueError(f"{name} must have one entry for each of the {len(self.feature_names)} feature_names")
        order = match_names(self.feature_names, column_names, name, "the points")
        return replace(self, feature_names=None, **{name: np.take(getattr(self, name), order)})

    def _gammas(self, features: int) -> np.ndarray:
        name = self._width_parameter
        given = np.asarray(getattr(self._bind_features(None), name))  # raises if the widths are still named
        if given.ndim and len(given) != features:
            raise ValueError(f"{name} has {len(given)} entries, but the points have {features} features")
        with np.errstate(all="ignore"):
            gammas = given if name == "gamma" else self._gamma_at_unit_bandwidth / given**self._degree
        if not np.all((gammas > 0) & (gammas < np.inf)):
            raise ValueError(f"the bandwidth {self.bandwidth} is out of range: rescale the points")
        return gammas

    def _formula(self, features: int) -> Formula:
        gammas: Any = self.gamma if isinstance(self.gamma, float) else self._gammas(features)
        if getattr(gammas, "ndim", 0):
            return self._profile()._replace(measure=self._measure, scales=gammas ** (1 / self._degree))
        return self._profile()._replace(measure=self._measure, gamma=float(gammas))

    def _fitted(self, sets: list[Points]) -> Kernel:
        if self.gamma is not None or self.bandwidth is not None:
            return self
        sample = as_points(pooled_sample(sets, _MEDIAN_SAMPLE), "X")
        measures = core.kernel_entries(core.kernel_matrix(Formula(Form.POLYNOMIAL, self._measure), sample, None))
        apart = measures[np.tri(len(measures), k=-1, dtype=bool) & (measures > 0)]
        if not len(apart):
            return replace(self, bandwidth=1.0)
        apart.partition(half := len(apart) // 2)  # about one place, which is several times faster than np.median
        middle = np.array([apart[: len(apart) - half].max(), apart[half]])
        return replace(self, bandwidth=float(np.mean(middle ** (1 / self._degree))))

    def _is_stationary(self) -> bool:
        return True

    def _frequencies(self, rng: np.random.Generator, count: int, features: int) -> np.ndarray:
        return self._unit_frequencies(rng, (count, features)) * self._gammas(features) ** (1 / self._degree)

    def __repr__(self) -> str:
        given = ((each.name, getattr(self, each.name)) for each in fields(self))
        return f"{type(self).__name__}({', '.join(f'{name}={value}' for name, value in given if value is not None)})"


class Gaussian(_Radial):
    """exp(−gamma ‖x − y‖²), where gamma = 1 / (2 bandwidth²). Either may have an entry for each feature."""

    _gamma_at_unit_bandwidth = 0.5

    def _profile(self) -> Formula:
        return Formula(Form.EXPONENTIAL)

    def _unit_frequencies(self, rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
        return np.sqrt(2) * rng.standard_normal(shape)


class Laplace(_Radial):
    """exp(−gamma ‖x − y‖₁), where gamma = 1 / bandwidth. For the Euclidean distance, use `Matern(nu=0.5)`."""

    _measure = Measure.MANHATTAN

    def _profile(self) -> Formula:
        return Formula(Form.EXPONENTIAL)

    def _unit_frequencies(self, rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
        return rng.standard_cauchy(shape)


@dataclass(frozen=True, repr=False)
class Matern(_Radial):
    """The Matérn kernel of order `nu` (0.5, 1.5 or 2.5) at the distance ‖x − y‖ / bandwidth; gamma = 1 / bandwidth²."""

    nu: float = 1.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if number("nu", self.nu) not in (0.5, 1.5, 2.5):
            raise ValueError(f"nu is {self.nu}, but it must be 0.5, 1.5 or 2.5")

    def _profile(self) -> Formula:
        return Formula(Form.MATERN, power=self.nu)

    def _unit_frequencies(self, rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
        return rng.standard_normal(shape) / np.sqrt(rng.gamma(self.nu, 1 / self.nu, (shape[0], 1)))


@dataclass(frozen=True, repr=False, kw_only=True)
class InverseMultiquadric(_Radial):
    """(1 + gamma ‖x − y‖²)^−power, where gamma = 1 / bandwidth²."""

    power: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        number("power", self.power)

    def _profile(self) -> Formula:
        return Formula(Form.INVERSE_POWER, power=self.power)

    def _unit_frequencies(self, rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
        # The kernel is a mixture of Gaussians whose gamma has a gamma distribution.
        return rng.standard_normal(shape) * np.sqrt(2 * rng.gamma(self.power, 1, (shape[0], 1)))
