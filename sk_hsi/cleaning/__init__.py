"""Steps that repair or mask defects."""

from ._background import BackgroundRemover
from ._copod import COPODOutlierRemover
from ._dead import DeadPixelRepair
from ._exposure import ExposureFilter
from ._pyod import OutlierRemover
from ._rxd import RXDOutlierRemover
from ._sos import SOSOutlierRemover
from ._spikes import SpikeRemover

__all__ = [
    "BackgroundRemover",
    "COPODOutlierRemover",
    "DeadPixelRepair",
    "ExposureFilter",
    "OutlierRemover",
    "RXDOutlierRemover",
    "SOSOutlierRemover",
    "SpikeRemover",
]
