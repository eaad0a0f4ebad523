"""Ready-made pipelines."""

from ._potato_grid import preprocessing_grid

__all__ = ["preprocessing_grid"]
