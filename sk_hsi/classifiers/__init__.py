"""Classifiers of pixels."""

from ._forest import ForestClassifier
from ._mlp import SpectralMLPClassifier

__all__ = ["ForestClassifier", "SpectralMLPClassifier"]
