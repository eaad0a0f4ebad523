"""Dead elements of a line-scan detector."""

from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._utils._threads import kernel
from ..core._base import SpatialStep
from ..core._blocks import BLOCK_VALUES, Array, read_only, sum_blocks
from ..core._image import Image, Strip, is_usable
from ..core._pixels import Pixels
from ..core._sklearn import Interval, StrOptions
from ._dead_search import elements_of, find_dead, may_have_dead


@kernel
def _repair(usable: Array, dead: Array, elements: Array, values: Array) -> None:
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
                values[line, col, band] = total / found


def repair_dead(values: Array, usable: Array, dead: Array) -> Array:
    """Give each dead element the mean of the nearest good column on either side."""
    if not dead.any():
        return values
    out, elements = np.empty(values.shape, values.dtype), elements_of(dead)

    def fill(lines: slice) -> None:
        # Repairing a few lines just after copying them finds them in the cache.
        out[lines] = values[lines]
        _repair(usable[lines], read_only(dead), elements, out[lines])

    sum_blocks(fill, len(values), max(BLOCK_VALUES // dead.size, 1))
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
        any scale, and leaves alone a constant background and images of fewer than 8 lines. It
        finds up to five dead columns side by side, or one at the image's edge.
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

    def _fit(self, X: Pixels, y: ArrayLike | None) -> None:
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
            self.mask_ = find_dead(
                lambda: (strip for image in images for strip in image.strips()), self.threshold
            )

    def _survey(self, image: Image) -> Array:
        if self.mask_ is None:
            return find_dead(image.strips, self.threshold)
        return self._camera_mask(image.shape[1])

    def _works_line_by_line(self) -> bool:
        return self.mask_ is not None

    def _camera_mask(self, n_cols: int) -> Array:
        mask = np.asarray(self.mask_)
        if len(mask) != n_cols:
            raise ValueError(
                f"The image has {n_cols} columns, but the camera's mask has {len(mask)}."
            )
        return mask

    def _filter(self, strip: Strip, survey: Array) -> Strip:
        return strip._replace(values=repair_dead(strip.values, strip.usable, survey))

    def _filter_stack(self, values: Array, state: Array) -> tuple[Array, Array]:
        usable, suspect = is_usable(state), np.ones(len(values), bool)

        def screen(part: slice) -> None:
            suspect[part] = may_have_dead(
                read_only(np.ascontiguousarray(values[part])), usable[part]
            )

        if self.mask_ is not None:
            lines = values.reshape(-1, *values.shape[2:])
            dead = self._camera_mask(values.shape[2])
            return repair_dead(lines, usable.reshape(len(lines), -1), dead), state
        if self.threshold == "auto":
            sum_blocks(screen, len(values), max(BLOCK_VALUES // values[0].size, 1))
        out = values
        for n in np.flatnonzero(suspect):
            dead = find_dead(partial(list, [Strip(values[n], state[n], 0)]), self.threshold)
            if dead.any():
                out = values.copy() if out is values else out
                out[n] = repair_dead(values[n], usable[n], dead)
        return out, state
