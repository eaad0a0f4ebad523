"""Features from the image around each pixel."""

from ._edge import EdgePreservingFilter
from ._profile import MorphologicalProfile

__all__ = ["EdgePreservingFilter", "MorphologicalProfile"]
