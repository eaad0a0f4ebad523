"""What all outlier steps do with a score: flag, spare real classes, and repair."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._linalg._covariance import Covariance, whitening
from .._utils._threads import kernel
from ..core._base import SpatialStep
from ..core._blocks import (
    Array,
    as_float,
    copy_rows,
    gather,
    map_rows,
    read_only,
    sample_rows,
    sum_blocks,
)
from ..core._classes import has_classes, known_target
from ..core._image import OUTLIER, Image, Strip
from ..core._pixels import Pixels, Table
from ..core._sklearn import Interval
from ..core._tags import ImageTags
from ..core._validation import check_table

# How many training rows set the threshold, overall and for each class, and stand in for outliers.
THRESHOLD_ROWS = 10_000
CLASS_ROWS = 200
INLIER_ROWS = 512
REPAIR_RADIUS = 2
FLAGGED_ROWS = 64


def cut_between(scores: Array, contamination: float) -> float:
    """Return a threshold above which that share of the scores lies, clear of rounding."""
    ordered = np.sort(scores).astype(float)
    last = int((1 - contamination) * (len(ordered) - 1))
    cut = (ordered[last] + ordered[min(last + 1, len(ordered) - 1)]) / 2
    return cut + 1e-6 * abs(cut)


def resemblance_axes(inliers: Array, centres: Array) -> Array:
    """Return axes that shrink the ways in which real spectra vary, within and between classes.

    By plain distance, shading alone makes a class wide enough to hold any spike or noisy pixel.
    """
    (n_rows, n_bands), statistics = inliers.shape, Covariance(inliers.shape[1]).add(inliers)
    offsets, within = centres - statistics.mean, statistics.matrix
    # The fewer the rows, the less they say about the weak directions.
    ridge = np.trace(within) / n_rows or 1
    return whitening(within + offsets.T @ offsets / len(centres) + ridge * np.eye(n_bands))


def spared_classes(
    X: Array, scores: Array, classes: Array, threshold: float, contamination: float
) -> tuple[Array, Array, Array, Array] | None:
    """Describe the classes that the threshold hits unfairly often.

    Returns axes to measure along; then each class's median on them, the distance from it within
    which its members lie, and the score that they stay under. Both limits are Tukey's far fences,
    so true outliers of the class lie beyond them, widened to leave room for unseen objects and
    for a class of one or two rows.
    """

    def fence(values: Array) -> float:
        lower, upper = np.quantile(values, [0.25, 0.75])
        return upper + 3 * (upper - lower)

    members = [classes == c for c in np.unique(classes)]
    exposed = np.array([np.mean(scores[rows] > threshold) > 2 * contamination for rows in members])
    if not exposed.any():
        return None
    samples = [X[np.flatnonzero(rows)[sample_rows(rows.sum(), CLASS_ROWS)]] for rows in members]
    centres = np.array([np.median(sample, axis=0) for sample in samples])
    axes = resemblance_axes(X[scores <= threshold], centres)
    offsets = (sample - centre for sample, centre in zip(samples, centres, strict=True))
    radii = np.array([fence(np.linalg.norm(offset @ axes, axis=1)) for offset in offsets])
    sizes = [rows.sum() for rows in members]
    radii = np.maximum(1.25 * radii, 1.5 * np.average(radii, weights=sizes))
    limits = np.array([max(fence(scores[rows]), threshold) for rows in members])
    limits += limits - np.median(scores)
    return axes, centres[exposed] @ axes, radii[exposed], limits[exposed]


def nearest_rows(X: Array, candidates: Array) -> Array:
    """Return the nearest of the candidates to each row."""
    origin = candidates.mean(axis=0, dtype=float)
    centred = candidates - origin
    lengths = np.einsum("ij,ij->i", centred, centred) / 2

    def fill(block: Array, out: Array) -> None:
        out[:] = candidates[((block - origin) @ centred.T - lengths).argmax(axis=1)]

    return map_rows(fill, X, block_rows=FLAGGED_ROWS)


@kernel
def repair_from_neighbours(values: Array, good: Array, places: Array, out: Array) -> Array:
    """Average the good pixels in the smallest window that has any; return where none does."""
    rows, cols, n_bands = values.shape
    stranded = np.ones(len(places), np.bool_)
    for i, (row, col) in enumerate(places):
        for radius in range(1, REPAIR_RADIUS + 1):
            total, found = np.zeros(n_bands), 0
            for r in range(max(row - radius, 0), min(row + radius + 1, rows)):
                for c in range(max(col - radius, 0), min(col + radius + 1, cols)):
                    if good[r, c]:
                        found += 1
                        for band in range(n_bands):
                            total[band] += values[r, c, band]
            if found:
                for band in range(n_bands):
                    out[row, col, band] = total[band] / found
                stranded[i] = False
                break
    return stranded


class OutlierStep(SpatialStep):
    """Flags and repairs outliers. Subclasses supply ``_fit_scores`` and ``_scores``."""

    _parameter_constraints = {
        **SpatialStep._parameter_constraints,
        "contamination": [Interval(Real, 0, 0.5, closed="right")],
    }
    image_tags = ImageTags(uses_image=True)
    contamination: Any

    def _fit_scores(self, X: Array) -> None:
        raise NotImplementedError

    def _scores(self, X: Array) -> Array:
        raise NotImplementedError

    def _contamination(self) -> float:
        return self.contamination

    def _cut(self, scores: Array) -> float:
        return cut_between(scores, self._contamination())

    def _fit(self, X: Table, y: ArrayLike | None) -> None:
        self.repair_ = "neighbours" if isinstance(X, Pixels) else "inliers"
        values = np.asarray(X)
        self._fit_scores(values)
        rows = sample_rows(len(values), THRESHOLD_ROWS)
        n_even = len(rows)
        classes = None
        if has_classes(y, known_target(X)):
            classes = np.unique(np.asarray(y).reshape(-1), return_inverse=True)[1]
            for number in range(classes.max() + 1 if n_even < len(values) else 0):
                # An even sample could miss a rare class.
                own = np.setdiff1d(np.flatnonzero(classes == number), rows, assume_unique=True)
                rows = np.concatenate([rows, own[sample_rows(len(own), CLASS_ROWS)]])
        sample = as_float(gather(values, rows))
        scores = self._scores(sample)
        self.threshold_ = self._cut(scores[:n_even])
        self.shelters_ = None
        if classes is not None:
            settings = (self.threshold_, self._contamination())
            self.shelters_ = spared_classes(sample, scores, classes[rows], *settings)
        inliers = np.flatnonzero(~self._flags(sample, scores))
        self.inliers_ = sample[inliers[sample_rows(len(inliers), INLIER_ROWS)]]

    def outlier_scores(self, X: ArrayLike) -> Array:
        """Return a score for each row, from the fitted state alone. Higher is more outlying."""
        return self._scores(np.asarray(check_table(self, X, reset=False)))

    def is_outlier(self, X: ArrayLike) -> Array:
        """Return which rows the step flags."""
        values = np.asarray(check_table(self, X, reset=False))
        return self._flags(values, self._scores(values))

    def _flags(self, X: Array, scores: Array) -> Array:
        flags = scores > np.float64(self.threshold_)
        if self.shelters_ is not None and flags.any():
            axes, *spared = self.shelters_
            rows = np.flatnonzero(flags)
            places = np.empty((len(rows), axes.shape[1]))

            def place(part: slice) -> None:
                np.matmul(X[rows[part]], axes, out=places[part])

            # In small blocks on our threads: BLAS's own would go on spinning, and slow the repair.
            sum_blocks(place, len(rows), FLAGGED_ROWS)
            for centre, radius, limit in zip(*spared, strict=True):
                inside = np.linalg.norm(places - centre, axis=1) <= radius
                flags[rows[inside & (scores[rows] <= limit)]] = False
        return flags

    def _transform(self, X: Table) -> Table:
        if self.repair_ == "neighbours":
            return super()._transform(X)
        if not isinstance(X, Pixels):
            return self._repair_table(X)[0]
        out = self._derive(X)
        out.computed, flags = self._repair_table(np.asarray(X))
        out.state = X.state | flags * OUTLIER
        return out

    def _repair_table(self, X: Array) -> tuple[Array, Array]:
        flags, out = self._flags(X, self._scores(X)), copy_rows(X)
        if flags.any():
            out[flags] = nearest_rows(X[flags], self.inliers_)
        return out, flags

    def _reach(self) -> int:
        return REPAIR_RADIUS

    def _flag_strip(self, strip: Strip) -> Array:
        usable, table = strip.usable, strip.table
        flags = np.zeros(usable.shape, bool)
        if usable.any():
            scored = table if usable.all() else gather(table, np.flatnonzero(usable))
            flags[usable] = self._flags(scored, self._scores(scored))
        return flags

    def _survey(self, image: Image) -> Array | None:
        # Scoring is slow and flags take little memory, so they are kept when the repaired values
        # are evicted. An image of many strips is flagged strip by strip, to read it only once.
        return self._flag_strip(image.strip(0)) if image.n_strips == 1 else None

    def _filter(self, strip: Strip, survey: Array | None) -> Strip:
        usable, table = strip.usable, strip.table
        flags = self._flag_strip(strip) if survey is None else survey
        values, places = copy_rows(table).reshape(strip.values.shape), np.argwhere(flags)
        if self.repair_ == "neighbours":
            good = usable & ~flags
            places = places[repair_from_neighbours(read_only(strip.values), good, places, values)]
        if len(places):
            values[*places.T] = nearest_rows(values[*places.T], self.inliers_)
        return strip._replace(values=values, state=strip.state | flags * OUTLIER)
