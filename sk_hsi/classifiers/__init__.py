"""Classifiers of pixels."""

from ._angle import SpectralAngleClassifier
from ._forest import ForestClassifier
from ._mlp import SpectralMLPClassifier
from ._patch_cnn import PatchCNNClassifier
from ._plsda import PLSDAClassifier
from ._spectral_cnn import SpectralCNNClassifier
from ._svm import SVMClassifier

__all__ = [
    "ForestClassifier",
    "PLSDAClassifier",
    "PatchCNNClassifier",
    "SVMClassifier",
    "SpectralAngleClassifier",
    "SpectralCNNClassifier",
    "SpectralMLPClassifier",
]
