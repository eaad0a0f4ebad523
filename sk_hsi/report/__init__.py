"""Pictures of data and results."""

from ._maps import MapDisplay

__all__ = ["MapDisplay"]
