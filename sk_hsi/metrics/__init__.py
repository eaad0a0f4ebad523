"""Distances between spectra."""

from ._accuracy import accuracy_report
from ._report import AccuracyReport
from ._separability import bhattacharyya, jeffries_matusita, transformed_divergence
from ._spectral import sid, sid_sam, spectral_angle

__all__ = [
    "AccuracyReport",
    "accuracy_report",
    "bhattacharyya",
    "jeffries_matusita",
    "sid",
    "sid_sam",
    "spectral_angle",
    "transformed_divergence",
]
