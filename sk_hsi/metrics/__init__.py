"""Distances between spectra."""

from ._separability import bhattacharyya, jeffries_matusita, transformed_divergence
from ._spectral import sid, sid_sam, spectral_angle

__all__ = [
    "bhattacharyya",
    "jeffries_matusita",
    "sid",
    "sid_sam",
    "spectral_angle",
    "transformed_divergence",
]
