"""Classifiers of pixels."""

from ._angle import SpectralAngleClassifier
from ._forest import ForestClassifier
from ._mlp import SpectralMLPClassifier
from ._plsda import PLSDAClassifier
from ._svm import SVMClassifier

__all__ = [
    "ForestClassifier",
    "PLSDAClassifier",
    "SVMClassifier",
    "SpectralAngleClassifier",
    "SpectralMLPClassifier",
]
