"""Maps of a scene that need no labels: its anomalies and its clusters."""

import math
import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from scipy.cluster.vq import kmeans2, vq

from .._linalg._linear import project
from ..core._blocks import Array, sample_rows
from ..core._convert import to_pixels
from ..core._cube import Cube
from ..detection import AnomalyDetector
from ._maps import NO_DATA_GREY, colours_of, paint

# A larger scene is thinned to about this many pixels and values.
MAX_PIXELS, MAX_VALUES = 2**16, 2**23
# How many pixels the two models learn from.
FIT_ROWS = 5000
N_CLUSTERS = 6


class FirstLook(NamedTuple):
    """Maps of every ``step``-th row and column.

    Anomalies are higher where odder, and NaN for no data. Clusters count from 1, largest first.
    """

    anomalies: Array
    clusters: Array
    step: int

    def draw(self, anomalies: Axes, clusters: Axes) -> None:
        """Draw each map on its axes."""
        note = f" (1 row and column in {self.step})" if self.step > 1 else ""
        # Half of the scene stays black, so that the few odd pixels catch the eye.
        low, high = np.nanpercentile(self.anomalies, [50, 99.95])
        colours = colormaps["inferno"].with_extremes(bad=str(NO_DATA_GREY / 255))
        anomalies.imshow(self.anomalies, colours, vmin=low, vmax=high, interpolation="nearest")
        anomalies.set_title(f"Anomalies: brighter is odder{note}")
        palette = colours_of(range(1, N_CLUSTERS + 1), {})
        clusters.imshow(paint(self.clusters, palette), interpolation="nearest")
        clusters.set_title(f"Clusters of similar spectra{note}")
        anomalies.set_axis_off()
        clusters.set_axis_off()


def _clusters(places: Array) -> Array:
    """Return a cluster for each row by k-means. SciPy's is far quicker to import."""
    sample = np.unique(places[sample_rows(len(places), FIT_ROWS)], axis=0)
    with warnings.catch_warnings():
        # A cluster that ends up empty is simply not drawn.
        warnings.simplefilter("ignore", UserWarning)
        centres = kmeans2(sample, min(N_CLUSTERS, len(sample)), 20, minit="++", seed=0)[0]
    numbers = vq(places, centres)[0]
    return np.argsort(np.argsort(-np.bincount(numbers), kind="stable"))[numbers] + 1


def first_look(cube: Cube) -> FirstLook:
    """Find the anomalies and clusters of a cube, in bounded time and memory."""
    rows, cols, n_bands = cube.shape
    most, step = min(MAX_PIXELS, MAX_VALUES // n_bands), 1
    while math.ceil(rows / step) * math.ceil(cols / step) > most:
        step += 1
    if step > 1:
        lines = [cube.read(i, i + 1)[:, ::step].copy() for i in range(0, rows, step)]
        cube = cube.with_data(np.concatenate(lines))
    # The detector meets only the scene that it is fitted on, and the check is slow to compile.
    X = replace(to_pixels(cube), check_input=False)
    detector = AnomalyDetector().fit(X[sample_rows(len(X), FIT_ROWS)])
    anomalies, clusters = np.full(cube.shape[:2], np.nan), np.zeros(cube.shape[:2], int)
    anomalies[X.row, X.col] = -detector.score_samples(X)
    axes = detector.components_ / np.linalg.norm(detector.components_, axis=1, keepdims=True)
    clusters[X.row, X.col] = _clusters(project(X.values, axes.T, detector.mean_).astype(float))
    return FirstLook(anomalies, clusters, step)
