"""Ready-made pipelines."""

from ._potato_grid import preprocessing_grid
from ._reduce_classify import ReduceAndClassify
from ._terrain import compare_terrain_classifiers

__all__ = ["ReduceAndClassify", "compare_terrain_classifiers", "preprocessing_grid"]
