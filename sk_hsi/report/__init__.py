"""Pictures of data and results."""

from ._maps import MapDisplay
from ._selection import SelectionDisplay

__all__ = ["MapDisplay", "SelectionDisplay"]
