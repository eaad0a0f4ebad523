from ._mosaic import MosaicSensor as MosaicSensor
from ._reflectance import ReflectanceCalibrator as ReflectanceCalibrator
