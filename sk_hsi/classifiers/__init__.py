"""Classifiers of pixels."""

from ._mlp import SpectralMLPClassifier

__all__ = ["SpectralMLPClassifier"]
