"""Steps that make fewer features or fewer pixels."""

from ._ica import ICA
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
    "LandmarkIsomap",
    "MNFDenoiser",
    "SRDBinner",
    "SSSWBinner",
]
