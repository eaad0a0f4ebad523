from ._background import BackgroundRemover as BackgroundRemover
from ._copod import COPODOutlierRemover as COPODOutlierRemover
from ._dead import DeadPixelRepair as DeadPixelRepair
from ._exposure import ExposureFilter as ExposureFilter
from ._pyod import OutlierRemover as OutlierRemover
from ._rxd import RXDOutlierRemover as RXDOutlierRemover
from ._sos import SOSOutlierRemover as SOSOutlierRemover
from ._spikes import SpikeRemover as SpikeRemover
