"""Steps that smooth and normalise spectra."""

from ._savgol import SavitzkyGolay
from ._scatter import MSC, SNV
from ._wavelet import WaveletDenoiser

__all__ = ["MSC", "SNV", "SavitzkyGolay", "WaveletDenoiser"]
