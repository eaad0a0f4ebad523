from ._anomaly import AnomalyDetector as AnomalyDetector
from ._target import TargetDetector as TargetDetector
from ._unmixer import LinearUnmixer as LinearUnmixer
