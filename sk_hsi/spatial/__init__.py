"""Features from the image around each pixel."""

from ._edge import EdgePreservingFilter

__all__ = ["EdgePreservingFilter"]
