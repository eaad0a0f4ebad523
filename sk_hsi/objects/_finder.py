"""Find the objects on a tray or a belt."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.polynomial import Polynomial
from numpy.typing import ArrayLike

from ..cleaning._background import ForegroundStep
from ..core._blocks import Array, sample_rows
from ..core._convert import to_pixels
from ..core._cube import is_several
from ..core._groups import connected_regions
from ..core._image import Image, Strip
from ..core._pixels import Pixels
from ..core._sklearn import Interval
from ._belt import Belt, contrast, fit_belt, sample_belt, typical
from ._splitting import separate

MIN_SIZE = 8
MAX_IMAGES = 24
SAMPLE_ROWS = 2000


def _is_cut_out(usable: Array) -> bool:
    """Tell whether the background is no data already, and the pixels with data are the objects."""
    if usable.mean() > 0.6:
        return False
    areas = np.bincount(connected_regions(usable)[usable])
    return bool(areas.max() < 0.75 * areas.sum())


def _objects_of(image: Image, min_size: int) -> Array:
    sample = sample_belt(image)
    if sample is None:
        return np.zeros(image.shape, np.int32)
    light = np.exp(sample.light(np.arange(image.shape[0])).clip(-2, 2), dtype=np.float32)
    pixels = sample.pixels / light[sample.lines, None]
    level = sample._replace(pixels=pixels, light=Polynomial([0.0]))
    belt = fit_belt([level], by_column=True, drift=False)
    parts = [(contrast(strip, belt, light), strip.usable) for strip in image.strips()]
    plane, usable = map(np.concatenate, zip(*parts, strict=True))
    plane = usable.astype(np.float32) if _is_cut_out(usable) else plane - 1
    return connected_regions(separate(plane, min_size) & usable)


def find_objects(cube: Any, *, min_size: int = MIN_SIZE) -> Any:
    """Find and number the objects on a tray or a belt, with no training.

    The belt is the material that runs across the whole image, under light that may vary. An object
    differs from it in the shape of its spectrum, or is much brighter, or darker than a shadow.
    Objects that touch are split at the neck between them, where a seam is left as background.

    Parameters
    ----------
    cube : Cube, 3-D array, or a list of either
        Reflectance or raw counts. If the background is no data, the regions with data are split.
    min_size : int, default=8
        Objects of fewer pixels are background.

    Returns
    -------
    ndarray of shape (rows, cols), or a list of them
        The objects' ids, in each image from 1 by first pixel. The background and no data are 0.

    See Also
    --------
    ObjectFinder : The same as a step of a pipeline.
    object_table : Measure the objects.

    References
    ----------
    Vincent and Soille, "Watersheds in digital spaces", IEEE Trans. Pattern Anal. Mach. Intell.,
    1991.

    Examples
    --------
    >>> import numpy as np
    >>> from sk_hsi import find_objects
    >>> row, col = np.ogrid[:30, :50]
    >>> cube = np.full((30, 50, 4), 0.05)
    >>> for centre in (17, 32):
    ...     cube[np.hypot(row - 15, col - centre) <= 8] = (0.3, 0.5, 0.6, 0.4)
    >>> find_objects(cube)[15, [3, 17, 32]]
    array([0, 1, 2], dtype=int32)
    """
    if not isinstance(min_size, Integral) or min_size < 1:
        raise ValueError(f"min_size must be a whole number of pixels from 1, not {min_size!r}.")
    if is_several(cube):
        return [find_objects(one, min_size=min_size) for one in cube]
    return _objects_of(to_pixels(cube).images[0], min_size)


class ObjectFinder(ForegroundStep):
    """Learn what the belt looks like, and mask it and the seams between objects that touch.

    This is `find_objects` as a step. The belt is learnt from the whole of the training images,
    without labels, so an empty belt stays empty and whatever is unlike the belt is an object.
    Masked pixels become zeros: later steps ignore them, and `predict_map` gives them the fill
    value. If the training images show no belt, it warns and masks nothing. It also warns if
    several classes look like the belt.

    Parameters
    ----------
    min_size : int, default=8
        Objects of fewer pixels are background.
    image_shape : (int, int), optional
        Lets the step work on a plain table of row-major images.

    Attributes
    ----------
    belts_ : dict
        The arrays that describe the belt: column by column for each width of the training images,
        and under 0 for any other width. It is empty if no belt was found.

    See Also
    --------
    BackgroundRemover : One threshold on one band.

    References
    ----------
    Vincent and Soille, "Watersheds in digital spaces", IEEE Trans. Pattern Anal. Mach. Intell.,
    1991.

    Examples
    --------
    >>> import numpy as np
    >>> from sk_hsi import ObjectFinder, to_pixels
    >>> empty = np.full((20, 30, 4), 0.05)
    >>> tray = empty.copy()
    >>> tray[5:12, 4:10] = tray[8:16, 18:25] = (0.3, 0.5, 0.6, 0.4)
    >>> finder = ObjectFinder().fit(to_pixels(tray))
    >>> int(finder.object_ids(tray).max()), int(finder.object_ids(empty).max())
    (2, 0)
    """

    _parameter_constraints = {
        **ForegroundStep._parameter_constraints,
        "min_size": [Interval(Integral, 1, None, closed="left")],
    }

    def __init__(
        self, *, min_size: int = MIN_SIZE, image_shape: tuple[int, int] | None = None
    ) -> None:
        self.min_size = min_size
        self.image_shape = image_shape

    def _fit(self, X: Pixels, y: ArrayLike | None) -> None:
        images = list(X.touched_images().values())
        chosen = sample_rows(len(images), MAX_IMAGES)
        found = (sample_belt(images[number]) for number in chosen)
        samples = [sample for sample in found if sample and sample.is_belt]
        self.belts_: dict[int, tuple[Array, ...]] = {}
        if not samples:
            warnings.warn(
                "ObjectFinder masks nothing, because the training images show no belt or tray: no "
                "one material runs across them. For a scene such as land cover, leave it out.",
                stacklevel=1,
            )
            return
        samples = typical(samples)
        self.belts_[0] = tuple(fit_belt(samples, by_column=False, drift=True))
        for width in sorted({len(sample.spectra) for sample in samples}):
            own = [sample for sample in samples if len(sample.spectra) == width]
            if 2 * len(own) > len(samples):
                self.belts_[width] = tuple(fit_belt(own, by_column=True, drift=True))
        n_pixels = sum(image.shape[0] * image.shape[1] for image in images)
        # Labels on every pixel are those of whole trays, belt included.
        if y is not None and len(X) < 0.9 * n_pixels:
            self._check_classes(X, np.asarray(y))

    def _check_classes(self, X: Pixels, y: Array) -> None:
        """Warn if several classes look like the belt, as in a landscape. One may be the belt."""
        rows = sample_rows(len(X), SAMPLE_ROWS)
        if y.ndim != 1 or y.dtype.kind == "f":
            return
        column = Strip(np.asarray(X[rows])[:, None], np.zeros((len(rows), 1), np.uint8), 0)
        is_belt = pd.Series(contrast(column, Belt(*self.belts_[0]))[:, 0] <= 1)
        if (n_lost := (is_belt.groupby(y[rows]).mean() > 0.5).sum()) > 1:
            warnings.warn(
                f"ObjectFinder takes most pixels of {n_lost} classes for the belt, and masks "
                "them. If the images show no belt or tray, as in land cover, leave it out.",
                stacklevel=1,
            )

    def _foreground(self, strip: Strip) -> Array:
        if not self.belts_:
            return strip.usable
        belt = self.belts_.get(strip.state.shape[1], self.belts_[0])
        return contrast(strip, Belt(*belt)) - np.float32(1)

    def _separate(self, plane: Array) -> Array:
        return separate(plane, self.min_size) if self.belts_ else plane > 0
