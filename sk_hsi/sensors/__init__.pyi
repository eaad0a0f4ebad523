from ._capture import read_capture as read_capture
from ._mosaic import MosaicSensor as MosaicSensor
from ._reflectance import ReflectanceCalibrator as ReflectanceCalibrator
from ._resampler import SpectralResampler as SpectralResampler
from ._transfer import CalibrationTransfer as CalibrationTransfer
