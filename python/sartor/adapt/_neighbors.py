"""The default nearest-neighbour classifier."""

from typing import Any

from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sartor.kernels._centering import find_origin, subtract_origin


def make_neighbors_classifier(neighbor_count: int, X: Any) -> Any:
    """Return a classifier for points like X. scikit-learn expands ‖x − y‖², so any large offset is removed first."""
    classifier = KNeighborsClassifier(neighbor_count)
    if (origin := find_origin(X)) is None:
        return classifier
    return make_pipeline(FunctionTransformer(subtract_origin, kw_args={"origin": origin}), classifier)
