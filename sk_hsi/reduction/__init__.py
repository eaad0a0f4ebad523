"""Steps that make fewer features or fewer pixels."""

from ._division import SpectralDivision
from ._ica import ICA
from ._importance import ImportanceSelector
from ._isomap import LandmarkIsomap
from ._mnf import MNF, MNFDenoiser
from ._nwfe import NWFE
from ._selector import ComponentSelector
from ._srd import SRDBinner
from ._sssw import SSSWBinner

__all__ = [
    "ICA",
    "MNF",
    "NWFE",
    "ComponentSelector",
    "ImportanceSelector",
    "LandmarkIsomap",
    "MNFDenoiser",
    "SRDBinner",
    "SSSWBinner",
    "SpectralDivision",
]
