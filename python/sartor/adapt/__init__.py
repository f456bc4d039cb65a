"""Domain adaptation: find a shift in the data, correct it, and bound what is left."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sartor.adapt._anda import ANDA as ANDA
    from sartor.adapt._diagnose import diagnose as diagnose
    from sartor.adapt._diagnosis import Diagnosis as Diagnosis
    from sartor.adapt._discrepancy import DiscrepancyWeights as DiscrepancyWeights
    from sartor.adapt._discriminative import DiscriminativeWeights as DiscriminativeWeights
    from sartor.adapt._gfk import GFK as GFK
    from sartor.adapt._gfk import rank_of_domain as rank_of_domain
    from sartor.adapt._gfk import subspace_disagreement as subspace_disagreement
    from sartor.adapt._kliep import KLIEP as KLIEP
    from sartor.adapt._kmm import KMM as KMM
    from sartor.adapt._landmarks import Landmarks as Landmarks
    from sartor.adapt._landmarks import landmark_weights as landmark_weights
    from sartor.adapt._latent import LatentDomains as LatentDomains
    from sartor.adapt._mmdt import MaxMarginTransform as MaxMarginTransform
    from sartor.adapt._reweighted import Reweighted as Reweighted
    from sartor.adapt._ulsif import ULSIF as ULSIF
    from sartor.adapt._ulsif import RuLSIF as RuLSIF
    from sartor.adapt._validation import importance_weighted_cv as importance_weighted_cv
    from sartor.adapt._weighting import OverlapWarning as OverlapWarning

# Each name loads on first use, since only some of them need scikit-learn.
_STANDALONE = {
    "DiscrepancyWeights": "_discrepancy",
    "KLIEP": "_kliep",
    "KMM": "_kmm",
    "OverlapWarning": "_weighting",
    "RuLSIF": "_ulsif",
    "ULSIF": "_ulsif",
}
_HOMES = _STANDALONE | {
    "ANDA": "_anda",
    "Diagnosis": "_diagnosis",
    "DiscriminativeWeights": "_discriminative",
    "GFK": "_gfk",
    "Landmarks": "_landmarks",
    "LatentDomains": "_latent",
    "MaxMarginTransform": "_mmdt",
    "Reweighted": "_reweighted",
    "diagnose": "_diagnose",
    "importance_weighted_cv": "_validation",
    "landmark_weights": "_landmarks",
    "rank_of_domain": "_gfk",
    "subspace_disagreement": "_gfk",
}

__all__ = sorted(_HOMES)

if not TYPE_CHECKING:  # which would then accept any name

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'sartor.adapt' has no attribute {name!r}")
        if name not in _STANDALONE and find_spec("sklearn") is None:
            raise ImportError(f"sartor.adapt.{name} needs scikit-learn: pip install 'sartor[sklearn]'")
        return getattr(import_module(f"sartor.adapt.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
