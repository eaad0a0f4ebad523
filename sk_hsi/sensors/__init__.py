"""From what a camera records to reflectance."""

__all__ = []
