"""Splits that do not leak, and searches over pipelines."""

from ._draws import PerClassSplit, SpatialShuffleSplit
from ._grid_search import PipelineSearchCV
from ._spatial_kfold import SpatialKFold

__all__ = ["PerClassSplit", "PipelineSearchCV", "SpatialKFold", "SpatialShuffleSplit"]
