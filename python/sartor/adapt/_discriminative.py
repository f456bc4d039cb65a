"""Weights from a classifier that tells the domains apart (Bickel, Brückner and Scheffer 2007)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from sartor._validation import get_column_names
from sartor.adapt._samples import check_new_points, divided, spreads, two_samples
from sartor.adapt._weighting import Weighting
from sartor.estimators import LogisticRegressionCV
from sartor.kernels._points import stacked

FOLDS = 5
_PENALTIES = 10.0 ** np.arange(-5, 2)  # values of C
_LEAST_PROBABILITY = 1e-12


def _log_likelihood(classifier: Any, X: Any, domains: np.ndarray) -> float:
    return -float(np.logaddexp(0, (1 - 2.0 * domains) * classifier.decision_function(X)).mean())


@dataclass(eq=False)
class DiscriminativeWeights(Weighting):
    """The odds that a point is from the target, times the ratio of the sizes of the samples.

    Args:
        classifier: one with `predict_proba` that does not rebalance its classes. By default a logistic regression on
            features of unit variance, with its penalty chosen by the cross-validated log-loss.
        cross_fit: gives each source point its weight from a fit that did not see it. Flexible classifiers need this.
        random_state: the seed of the folds.

    Attributes:
        classifier_: the fitted classifier, whose class 1 is the target.
    """

    classifier: Any = None
    cross_fit: bool = False
    random_state: Any = 0

    def fit(self, X_source: Any, X_target: Any) -> DiscriminativeWeights:
        source, target = two_samples(X_source, X_target, FOLDS if self.classifier is None or self.cross_fit else 1)
        self._column_names = get_column_names(X_source, X_target)
        m, n = source.shape[0], target.shape[0]
        X, domains = stacked(source, target), np.repeat([0, 1], [m, n])
        folds = StratifiedKFold(FOLDS, shuffle=True, random_state=self.random_state)
        if self.classifier is None:
            classifier = LogisticRegressionCV(Cs=_PENALTIES, cv=folds, scoring=_log_likelihood, verbose=False)
            self._scales = spreads(X)
            X = divided(X, self._scales)
        elif hasattr(self.classifier, "predict_proba"):
            classifier, self._scales = clone(self.classifier), np.ones(X.shape[1])
        else:
            raise ValueError(f"classifier is {self.classifier!r}, but it must have predict_proba")
        settings = classifier.get_params()
        if any(name.endswith("class_weight") and value is not None for name, value in settings.items()):
            raise ValueError("the classifier's class_weight would bias the odds, so it must be None")
        self.classifier_, self._prior_odds = classifier.fit(X, domains), n / m
        if self.cross_fit:
            chances = cross_val_predict(classifier, X, domains, cv=folds, method="predict_proba")[:m]
        else:
            chances = classifier.predict_proba(X[:m])
        weights = self._ratio(chances)
        self._keep(weights, far=weights.mean() < 0.1, evidence=f"the weights have a mean of {weights.mean():.2g}")
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The weights of any points."""
        self._check_fitted()
        X = check_new_points(self, X, len(self._scales))
        return self._ratio(self.classifier_.predict_proba(divided(X, self._scales)))

    def _ratio(self, chances: np.ndarray) -> np.ndarray:
        return chances[:, 1] / np.maximum(chances[:, 0], _LEAST_PROBABILITY) / self._prior_odds
