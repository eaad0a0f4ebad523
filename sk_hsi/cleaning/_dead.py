"""Dead elements of a line-scan detector."""

from collections.abc import Iterable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from ..core._base import SpatialStep
from ..core._blocks import Array, copy_rows, read_only, sum_blocks
from ..core._image import Image, Strip
from ..core._sklearn import Interval, StrOptions
from ..core._threads import kernel

# With fewer lines, a live element is too often constant by chance.
MIN_LINES = 8
# A dead element varies less than this share of what its surroundings predict.
QUIET = 0.05
NEIGHBOURS = 5


@kernel
def _accumulate(values: Array, usable: Array, count: Array, sums: Array, columns: slice) -> None:
    for col in range(columns.start, columns.stop):
        origin, total, squares = sums[0, col], sums[1, col], sums[2, col]
        lowest, highest = sums[3, col], sums[4, col]
        for line in range(len(values)):
            if not usable[line, col]:
                continue
            spectrum = values[line, col]
            if count[col] == 0:
                for band in range(len(spectrum)):
                    origin[band] = lowest[band] = highest[band] = spectrum[band]
            count[col] += 1
            for band in range(len(spectrum)):
                step = spectrum[band] - origin[band]
                total[band] += step
                squares[band] += step * step
            for band in range(len(spectrum)):
                lowest[band] = min(lowest[band], spectrum[band])
                highest[band] = max(highest[band], spectrum[band])


def element_statistics(strips: Iterable[Strip]) -> tuple[Array, Array, Array, Array]:
    """Return each column's count of lines, and each element's deviation, minimum and maximum."""
    count = sums = np.empty(0)
    for strip in strips:
        _, cols, n_bands = strip.values.shape
        if not len(count):
            count, sums = np.zeros(cols, np.int64), np.zeros((5, cols, n_bands))
        task = partial(_accumulate, read_only(strip.values), strip.usable, count, sums)
        step = max(2**20 // strip.values[:, 0].size, 1)
        sum_blocks(task, cols, step)
    lines = np.maximum(count, 1)[:, None]
    variance = sums[2] / lines - (sums[1] / lines) ** 2
    return count, np.sqrt(np.maximum(variance, 0)), sums[3], sums[4]


def _beside(values: Array, extreme: Any, outside: float) -> tuple[Array, Array]:
    """Return the extreme of the few columns to the left of each, and of those to the right."""
    padded = np.pad(values, ((NEIGHBOURS, NEIGHBOURS), (0, 0)), constant_values=outside)
    windows = extreme(padded, NEIGHBOURS, axis=0, origin=-(NEIGHBOURS // 2))
    return windows[: len(values)], windows[NEIGHBOURS + 1 :][: len(values)]


def find_dead(strips: Iterable[Strip], threshold: float | str) -> Array:
    """Return a (cols, bands) mask of the elements that do not vary down the lines."""
    count, deviation, lowest, highest = element_statistics(strips)
    if threshold != "auto":
        return (deviation < threshold) & (count > 1)[:, None]
    dead, seen = np.zeros(deviation.shape, bool), count >= MIN_LINES
    if seen.sum() < 2:
        return dead
    deviation, lowest, highest = deviation[seen], lowest[seen], highest[seen]
    # The quieter side counts, so that the last column of a constant background is left alone.
    sides = _beside(deviation, maximum_filter1d, -1)
    expected = np.minimum(*(np.where(side < 0, np.inf, side) for side in sides))
    relative = np.divide(deviation, expected, np.ones_like(deviation), where=expected > 0)
    usual = np.minimum(np.median(relative, axis=1, keepdims=True), 1)
    # A column that is quiet in every band is a strip of background if its neighbours show the
    # same level somewhere, and dead if they never do.
    stray = lowest > np.maximum(*_beside(highest, maximum_filter1d, -np.inf))
    stray |= highest < np.minimum(*_beside(lowest, minimum_filter1d, np.inf))
    dead[seen] = relative < QUIET * np.where(stray & (deviation == 0), 1, usual)
    return dead


@kernel
def _repair(values: Array, usable: Array, dead: Array, elements: Array, out: Array) -> None:
    cols = values.shape[1]
    for line in range(len(values)):
        for col, band in elements:
            total, found = 0.0, 0
            for step in (-1, 1):
                other = col + step
                while 0 <= other < cols and dead[other, band]:
                    other += step
                if 0 <= other < cols and usable[line, other]:
                    total += values[line, other, band]
                    found += 1
            if found and usable[line, col]:
                out[line, col, band] = total / found


def repair_dead(values: Array, usable: Array, dead: Array) -> Array:
    """Give each dead element the mean of the nearest good column on either side."""
    if not dead.any():
        return values
    out = copy_rows(values.reshape(usable.size, -1)).reshape(values.shape)
    _repair(read_only(values), usable, read_only(dead), np.argwhere(dead), out)
    return out


class DeadPixelRepair(SpatialStep):
    """Repair the detector elements of a line-scan camera that give a constant value.

    An element is one band of one column. It is dead if its standard deviation down the lines is
    under a threshold (SDT), and takes the mean of the nearest good column on either side.

    Parameters
    ----------
    threshold : float or "auto", default="auto"
        A number is a standard deviation in the data's units; the paper uses 0.001 on data scaled
        to 0-1. ``"auto"`` compares each element with the columns and bands around it, so it suits
        any scale, and leaves alone a constant background and images of fewer than 8 lines.
    mask : {"image", "camera"} or array of shape (cols, bands), default="image"
        Find dead elements in each image; or once, in the training images, so that blocks of a few
        lines can be repaired later; or take them from a boolean array.
    image_shape : (int, int), optional
        Lets the step work on a plain table of row-major images.

    Attributes
    ----------
    mask_ : ndarray of shape (cols, bands) or None
        The camera's dead elements, unless ``mask="image"``.

    References
    ----------
    Schliebitz, Tapken and Atzmueller, LWDA 2023. The automatic threshold is ours.

    Examples
    --------
    >>> import numpy as np
    >>> from sk_hsi import DeadPixelRepair, to_pixels
    >>> cube = np.random.default_rng(0).random((20, 6, 4))
    >>> cube[:, 2, 1] = 0
    >>> np.argwhere(DeadPixelRepair(mask="camera").fit(to_pixels(cube)).mask_)
    array([[2, 1]])
    """

    _parameter_constraints = {
        **SpatialStep._parameter_constraints,
        "threshold": [Interval(Real, 0, None, closed="neither"), StrOptions({"auto"})],
        "mask": [StrOptions({"image", "camera"}), "array-like"],
    }

    def __init__(
        self,
        threshold: float | str = "auto",
        *,
        mask: Any = "image",
        image_shape: tuple[int, int] | None = None,
    ) -> None:
        self.threshold = threshold
        self.mask = mask
        self.image_shape = image_shape

    def _fit(self, X: Any, y: Any) -> None:
        self.mask_ = None
        if not isinstance(self.mask, str):
            mask = np.array(self.mask, bool)
            if mask.shape[1:] == (self.n_cube_bands_in_,):
                mask = mask[:, self.bands_in_]
            if mask.shape[1:] != X.shape[1:]:
                raise ValueError(f"mask must have shape (cols, {X.shape[1]}), not {mask.shape}.")
            self.mask_ = np.ascontiguousarray(mask)
        elif self.mask == "camera":
            images = X.touched_images().values()
            if len({image.shape[1] for image in images}) > 1:
                raise ValueError("mask='camera' needs images that all have the camera's width.")
            strips = (strip for image in images for strip in image.strips())
            self.mask_ = find_dead(strips, self.threshold)

    def _survey(self, image: Image) -> Array:
        if self.mask_ is None:
            return find_dead(image.strips(), self.threshold)
        if len(self.mask_) != image.shape[1]:
            raise ValueError(
                f"The image has {image.shape[1]} columns, but the camera's mask has "
                f"{len(self.mask_)}."
            )
        return self.mask_

    def _filter(self, strip: Strip, survey: Array) -> Strip:
        return strip._replace(values=repair_dead(strip.values, strip.usable, survey))
