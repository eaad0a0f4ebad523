"""From what a camera records to reflectance."""

from ._mosaic import MosaicSensor
from ._reflectance import ReflectanceCalibrator

__all__ = ["MosaicSensor", "ReflectanceCalibrator"]
