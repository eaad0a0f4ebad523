"""Steps that smooth and normalise spectra."""

from ._bands import BandSelector
from ._continuum import ContinuumRemover
from ._index import SpectralIndex
from ._savgol import SavitzkyGolay
from ._scatter import MSC, SNV
from ._wavelet import WaveletDenoiser

__all__ = [
    "MSC",
    "SNV",
    "BandSelector",
    "ContinuumRemover",
    "SavitzkyGolay",
    "SpectralIndex",
    "WaveletDenoiser",
]
