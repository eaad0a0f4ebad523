"""Classifiers of pixels."""

from ._angle import SpectralAngleClassifier
from ._forest import ForestClassifier
from ._mlp import SpectralMLPClassifier
from ._objects import object_table
from ._patch_cnn import PatchCNNClassifier
from ._plsda import PLSDAClassifier
from ._smoother import SpatialSmoother
from ._spectral_cnn import SpectralCNNClassifier
from ._svm import SVMClassifier
from ._vote import ObjectVote

__all__ = [
    "ForestClassifier",
    "ObjectVote",
    "PLSDAClassifier",
    "PatchCNNClassifier",
    "SVMClassifier",
    "SpatialSmoother",
    "SpectralAngleClassifier",
    "SpectralCNNClassifier",
    "SpectralMLPClassifier",
    "object_table",
]
