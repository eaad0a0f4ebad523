"""Ready-made pipelines."""

from ._component_counts import compare_component_counts, compare_selection_strategies
from ._diagnosis import Diagnosis, diagnose
from ._holdout_search import holdout_search
from ._outcome import SearchOutcome
from ._potato_grid import preprocessing_grid
from ._profiles import profile_pipelines
from ._reduce_classify import ReduceAndClassify
from ._reductions import compare_reductions, compare_spectral_regions
from ._space import default_space, read_space
from ._spectral_spatial import SpectralSpatialClassifier
from ._terrain import compare_terrain_classifiers

__all__ = [
    "Diagnosis",
    "ReduceAndClassify",
    "SearchOutcome",
    "SpectralSpatialClassifier",
    "compare_component_counts",
    "compare_reductions",
    "compare_selection_strategies",
    "compare_spectral_regions",
    "compare_terrain_classifiers",
    "default_space",
    "diagnose",
    "holdout_search",
    "preprocessing_grid",
    "profile_pipelines",
    "read_space",
]
