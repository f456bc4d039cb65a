"""What is known about a shift, as text and as a figure."""

import textwrap
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sartor.plot._axes import axes_or_new

CAVEAT = (
    "No diagnostic without target labels can tell a helpful reweighting from a harmful one: the same inputs fit a "
    "target where it helps and one where it hurts. Only the inputs were compared, so a change in how the labels "
    "depend on them would not show here."
)
_FEATURES_SHOWN = 10


class FeatureShift(NamedTuple):
    """`distance` is Kolmogorov and Smirnov's, `mean_shift` is in pooled standard deviations, and `pvalue` is Holm's."""

    name: Any
    distance: float
    mean_shift: float
    pvalue: float


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """The outcome of `diagnose`. Print it, or draw it with `plot`.

    Attributes:
        pvalue: of no shift, from the MMD test and the tests of single features together.
        mmd: the root of the unbiased squared MMD, or 0 if that is negative.
        serial: whether the rows were taken for time series, which makes the tests more cautious.
        features: all of them, with the most shifted first.
        overlap: the mass that the two distributions share, from a classifier's held-out errors. A better classifier
            would find less.
        coverage: the share of the target that has a source point as near as 99% of the source points have.
        weights: of the source points that were examined.
        effective_sample_size: that reweighting would leave of the whole source.
        log_ratios: the classifier's held-out log density ratios, at the source points and at the target points.
        sizes, examined: the rows of the source and the target, and how many of them were used.
    """

    pvalue: float
    level: float
    mmd: float
    serial: bool
    features: tuple[FeatureShift, ...]
    overlap: float
    coverage: float
    weights: np.ndarray
    effective_sample_size: float
    log_ratios: tuple[np.ndarray, np.ndarray]
    sizes: tuple[int, int]
    examined: tuple[int, int]

    @property
    def shifted(self) -> bool:
        return self.pvalue <= self.level

    @property
    def shifted_features(self) -> list[Any]:
        """The names of those whose own distribution has changed. The chance of any false one is at most `level`."""
        return [feature.name for feature in self.features if feature.pvalue <= self.level]

    def __repr__(self) -> str:
        moved = [feature for feature in self.features if feature.pvalue <= self.level]
        lines = [
            f"shift     {'yes' if self.shifted else 'none found'} (p = {self.pvalue:.2g})",
            f"size      MMD {self.mmd:.2g}",
            f"features  {len(moved)} of {len(self.features)} changed",
            *(
                f"            {one.name}: KS distance {one.distance:.2f}, mean {one.mean_shift:+.2f} sd"
                for one in moved[:_FEATURES_SHOWN]
            ),
            f"overlap   about {self.overlap:.0%} or less; {self.coverage:.0%} of the target is near a source point",
            f"weights   leave an effective {self.effective_sample_size:.0f} of {self.sizes[0]} source points",
        ]
        return "\n".join([*lines, *(textwrap.fill(note, 100) for note in self._notes())])

    def _notes(self) -> list[str]:
        notes = []
        if self.examined != self.sizes:
            notes.append(f"This is from {self.examined[0]} source and {self.examined[1]} target rows, drawn at random.")
        if self.serial:
            notes.append('The rows look like time series. If they are only sorted, pass null="permutation".')
        if self.shifted and (self.coverage < 0.8 or self.overlap < 0.2):
            notes.append("Much of the target lies where the source has few points, and no weights can supply those.")
        return [*notes, CAVEAT]

    def plot(self, axes: Any = None) -> Any:
        """Draws the features, the overlap and the weights on three Matplotlib axes, or new ones, and returns them."""
        if axes is None:
            figure = axes_or_new(None).figure
            figure.clear()
            figure.set_size_inches(11, 3.4)
            axes = figure.subplots(1, 3)
        if np.shape(axes) != (3,):
            raise ValueError(f"axes has shape {np.shape(axes)}, but the figure needs three")
        features, overlap, weights = axes
        shown = self.features[:_FEATURES_SHOWN]
        colours = ["C1" if feature.pvalue <= self.level else "0.7" for feature in shown]
        features.barh(range(len(shown)), [feature.distance for feature in shown], color=colours)
        features.set_yticks(range(len(shown)), [str(feature.name) for feature in shown], parse_math=False)
        features.invert_yaxis()
        verdict = "Shift" if self.shifted else "No shift found"
        features.set(title=f"{verdict} (p = {self.pvalue:.2g})", xlabel="KS distance (grey: not significant)")

        low, high = np.quantile(np.concatenate(self.log_ratios), [0.005, 0.995])
        for name, values in zip(("source", "target"), self.log_ratios, strict=True):
            overlap.hist(np.clip(values, low, high), 30, range=(low, high), density=True, alpha=0.6, label=name)
        overlap.set(title=f"Overlap about {self.overlap:.0%} or less", xlabel="held-out log density ratio", yticks=[])
        overlap.legend()

        weights.fill_between(np.linspace(0, 100, len(self.weights)), np.sort(self.weights)[::-1], step="mid")
        weights.axhline(1, color="0.3", linestyle=":")
        title = f"Effective size {self.effective_sample_size:.0f} of {self.sizes[0]}"
        weights.set(title=title, xlabel="% of the source", ylabel="weight", ylim=(0, None))
        return axes
