"""From what a camera records to reflectance."""

from ._mosaic import MosaicSensor

__all__ = ["MosaicSensor"]
