from ._bands import BandSelector as BandSelector
from ._continuum import ContinuumRemover as ContinuumRemover
from ._index import SpectralIndex as SpectralIndex
from ._savgol import SavitzkyGolay as SavitzkyGolay
from ._scatter import MSC as MSC
from ._scatter import SNV as SNV
from ._wavelet import WaveletDenoiser as WaveletDenoiser
