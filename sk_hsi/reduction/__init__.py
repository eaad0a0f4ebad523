"""Steps that make fewer features or fewer pixels."""

from ._mnf import MNF, MNFDenoiser
from ._srd import SRDBinner
from ._sssw import SSSWBinner

__all__ = ["MNF", "MNFDenoiser", "SRDBinner", "SSSWBinner"]
