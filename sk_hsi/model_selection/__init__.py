"""Splits that do not leak, and searches over pipelines."""

from ._block_splits import SpatialKFold, SpatialShuffleSplit
from ._evaluate import cross_val_report, holdout_report
from ._grid_search import PipelineSearchCV
from ._leakage import neighbour_overlap
from ._optuna_search import OptunaPipelineSearchCV
from ._per_class import PerClassSplit
from ._strip_split import strip_split

__all__ = [
    "OptunaPipelineSearchCV",
    "PerClassSplit",
    "PipelineSearchCV",
    "SpatialKFold",
    "SpatialShuffleSplit",
    "cross_val_report",
    "holdout_report",
    "neighbour_overlap",
    "strip_split",
]
