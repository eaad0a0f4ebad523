"""Ready-made pipelines."""

from ._component_counts import compare_component_counts, compare_selection_strategies
from ._diagnosis import Diagnosis, diagnose
from ._potato_grid import preprocessing_grid
from ._profiles import profile_pipelines
from ._reduce_classify import ReduceAndClassify
from ._reductions import compare_reductions, compare_spectral_regions
from ._spectral_spatial import SpectralSpatialClassifier
from ._terrain import compare_terrain_classifiers

__all__ = [
    "Diagnosis",
    "ReduceAndClassify",
    "SpectralSpatialClassifier",
    "compare_component_counts",
    "compare_reductions",
    "compare_selection_strategies",
    "compare_spectral_regions",
    "compare_terrain_classifiers",
    "diagnose",
    "preprocessing_grid",
    "profile_pipelines",
]
