"""Classifiers of pixels."""

from ._forest import ForestClassifier
from ._mlp import SpectralMLPClassifier
from ._svm import SVMClassifier

__all__ = ["ForestClassifier", "SVMClassifier", "SpectralMLPClassifier"]
