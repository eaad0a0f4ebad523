"""Distances between spectra."""

from ._spectral import sid, sid_sam, spectral_angle

__all__ = ["sid", "sid_sam", "spectral_angle"]
