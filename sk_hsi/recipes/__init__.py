"""Ready-made pipelines."""

from ._potato_grid import preprocessing_grid
from ._terrain import compare_terrain_classifiers

__all__ = ["compare_terrain_classifiers", "preprocessing_grid"]
