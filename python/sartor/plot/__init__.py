"""Figures. Each function draws on the Matplotlib axes that it is given, or on new ones, and returns them."""

from sartor.plot.bounds import bound_curves, bound_terms
from sartor.plot.paths import coefficient_path, validation_curve

__all__ = ["bound_curves", "bound_terms", "coefficient_path", "validation_curve"]
