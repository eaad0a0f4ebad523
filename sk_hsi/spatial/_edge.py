"""Smoothing that stops at edges."""

import math
from collections.abc import Iterator, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from .._linalg._covariance import Covariance, principal_axes
from .._linalg._linear import project
from ..core._base import SpatialStep
from ..core._blocks import Array
from ..core._image import Strip
from ..core._pixels import Columns, Pixels, Table
from ..core._sklearn import Interval, StrOptions
from ._domain_transform import REACH, Links, domain_transform, feedback, guide_steps
from ._tiles import is_spread_out, read_tile, rows_by_tile


class EdgePreservingFilter(SpatialStep):
    """Smooth every column at several scales, without crossing the edges of a guide image.

    The guide is the leading principal components of the input. Nothing is taken from no-data or
    masked pixels. It works best on a few dozen `MNF` components.

    Parameters
    ----------
    scales : float or sequence of float, default=(3, 10, 30)
        The filter's standard deviation on even ground, in pixels. Each gives a block of columns,
        and 0 gives the input itself. With one scale, bands stay bands.
    tolerance : float, default=1.8
        How weak edges are. The range deviation is ``tolerance * sqrt(scale)`` times the median
        difference between neighbours in the guide, so it suits data of any units.
    n_guides : int, default=5
        The number of components in the guide.
    fit_on : {"rows", "images"}, default="rows"
        Learn the guide from the given rows and their neighbours, or from all of their images.
    image_shape : (int, int), optional
        Lets the step work on a plain table of row-major images.

    Attributes
    ----------
    mean_, guide_ : ndarray of shape (n_bands,) and (n_bands, n_guides)
        The guide is ``(X - mean_) @ guide_``.
    step_ : float
        The median difference between neighbours in the guide.

    References
    ----------
    Gastal and Oliveira, "Domain transform for edge-aware image and video processing", ACM Trans.
    Graphics, 2011: the recursive filter, in three passes. We measure steps in the guide by the
    Euclidean norm, where they add absolute differences.

    Kang, Li and Benediktsson, "Feature extraction of hyperspectral images with image fusion and
    recursive filtering", IEEE Trans. Geosci. Remote Sens., 2014.

    Examples
    --------
    >>> from sk_hsi import EdgePreservingFilter
    >>> line = [[0.0], [1.0], [0.0], [1.0], [100.0], [101.0], [100.0]]
    >>> smoothed = EdgePreservingFilter(10, image_shape=(1, 7)).fit_transform(line)
    >>> smoothed.round().ravel().tolist()
    [0.0, 0.0, 0.0, 0.0, 100.0, 100.0, 100.0]
    """

    _parameter_constraints = {
        **SpatialStep._parameter_constraints,
        "scales": ["array-like", Interval(Real, 0, None, closed="left")],
        "tolerance": [Interval(Real, 0, None, closed="neither")],
        "n_guides": [Interval(Integral, 1, None, closed="left")],
        "fit_on": [StrOptions({"rows", "images"})],
    }

    def __init__(
        self,
        scales: float | Sequence[float] = (3, 10, 30),
        *,
        tolerance: float = 1.8,
        n_guides: int = 5,
        fit_on: str = "rows",
        image_shape: tuple[int, int] | None = None,
    ) -> None:
        self.scales = scales
        self.tolerance = tolerance
        self.n_guides = n_guides
        self.fit_on = fit_on
        self.image_shape = image_shape

    def _fit(self, X: Pixels, y: Any) -> None:
        scales = np.array(self.scales, float, ndmin=1)
        if scales.ndim > 1 or not len(scales) or not (np.isfinite(scales) & (scales >= 0)).all():
            raise ValueError(f"scales must be numbers of pixels, 0 or more: got {self.scales}.")
        self.scales_ = scales
        data = Covariance(X.n_bands)
        for part in X.whole_images() if self.fit_on == "images" else [X]:
            data.add(np.asarray(part))
        variances, axes = principal_axes(data.matrix, self.n_guides)
        self.mean_, self.guide_ = data.mean, axes.T.copy()
        steps = np.concatenate(list(self._training_steps(X)))
        steps = steps[np.isfinite(steps)]
        # In an image free of noise most neighbours are equal, and any change is an edge.
        least = 1e-3 * math.sqrt(variances[0]) or 1.0
        self.step_ = max(float(np.median(steps)) if len(steps) else 0.0, least)

    def _training_steps(self, X: Pixels) -> Iterator[Array]:
        """Yield the steps from the pixels that are learned from to their neighbours."""
        if self.fit_on == "images":
            for image in X.touched_images().values():
                for strip in image.strips():
                    yield from (steps.reshape(-1) for steps in self._steps(strip))
            return
        for image, number, rows in X.by_strip():
            strip = image.strip(number).crop(X.row[rows].min(), X.row[rows].max() + 2)
            given = np.zeros(strip.state.shape, bool)
            given[X.row[rows] - strip.start, X.col[rows]] = True
            across, down = self._steps(strip)
            yield from (across[given[:, :-1]], down[given[:-1]])

    def _steps(self, strip: Strip) -> Links:
        guide = project(strip.table, self.guide_, self.mean_)
        return guide_steps(guide.reshape(*strip.state.shape, -1), strip.usable)

    def _smooth_at(self, values: Array, strip: Strip, places: Array) -> Array:
        """Smooth any image of the strip's size as the strip guides it; return some of its pixels.

        ``places`` are their row-major numbers.
        """
        (across, down), unit = self._steps(strip), self.tolerance * self.step_
        n_cols = values.shape[1]
        out = np.empty((len(places), len(self.scales_), values.shape[2]), values.dtype)
        # A scale of 0 becomes one so small that it changes nothing.
        for number, scale in enumerate(np.maximum(self.scales_, 1e-3).tolist()):
            reach = math.ceil(REACH * scale)
            top, bottom = max(places.min() // n_cols - reach, 0), places.max() // n_cols + reach + 1
            steps = across[top:bottom], down[top : bottom - 1]
            shares = feedback(steps, scale, unit * math.sqrt(scale))
            domain_transform(values[top:bottom], shares, places - top * n_cols, out[:, number])
        return out.reshape(len(places), -1)

    def _smooth(self, values: Array, strip: Strip) -> Array:
        """Smooth all of an image of the strip's size."""
        smoothed = self._smooth_at(values, strip, np.arange(strip.state.size))
        return smoothed.reshape(*strip.state.shape, -1)

    def _transform(self, X: Table) -> Table:
        """Smooth a large image tile by tile and keep only the given rows, to save memory."""
        if not isinstance(X, Pixels) or not is_spread_out(X, self._reach()):
            return super()._transform(X)
        out, reach = self._derive(X), self._reach()
        out.computed, out.state = np.empty(out.shape, X.dtype), X.state.copy()
        for rows in rows_by_tile(X, reach):
            image, row, col = X.images[int(X.image[rows[0]])], X.row[rows], X.col[rows]
            tile = read_tile(image, int(row.min()) - reach, int(row.max()) + reach + 1)
            places = (row.astype(np.intp) - tile.start) * image.shape[1] + col
            out.computed[rows] = self._smooth_at(tile.values, tile, places)
            out.state[rows] |= tile.state.reshape(-1)[places]
            del tile
        return out

    def _filter(self, strip: Strip, survey: None) -> Strip:
        return strip._replace(values=self._smooth(strip.values, strip))

    def _reach(self) -> int:
        return math.ceil(REACH * self.scales_.max(initial=0))

    def _columns(self, X: Pixels) -> Columns:
        if len(self.scales_) == 1:
            return super()._columns(X)
        return Columns(len(self.scales_) * X.n_bands, None, None)

    def _names(self, input_names: Array) -> Array | list[str]:
        if len(self.scales_) == 1:
            return input_names
        return [f"{name}_smooth{s:g}" if s else name for s in self.scales_ for name in input_names]
