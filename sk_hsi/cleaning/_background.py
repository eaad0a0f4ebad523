"""Separate objects from the belt they lie on."""

from abc import abstractmethod
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from skimage.filters import threshold_otsu

from .._utils._threads import kernel
from ..core._base import SpatialStep
from ..core._blocks import BLOCK_VALUES, Array, sample_rows, sum_blocks
from ..core._convert import to_pixels
from ..core._cube import is_several
from ..core._groups import connected_regions
from ..core._image import Image, Strip
from ..core._pixels import Pixels
from ..core._sklearn import Interval, StrOptions
from ..core._tags import ImageTags
from ..core._validation import check_table

SAMPLE_PIXELS = 50_000
SIDES = ndimage.generate_binary_structure(2, 1)


def _sample(images: Collection[Image]) -> tuple[Array, Array]:
    """Return spectra from all over the images, and from the rim of their data."""
    share = SAMPLE_PIXELS / sum(image.shape[0] * image.shape[1] for image in images)
    spread, rims = [], []
    for image in images:
        for strip in image.strips():
            usable = strip.usable
            places = np.flatnonzero(usable)
            spread.append(
                strip.table[places[sample_rows(len(places), int(share * len(places)) + 1)]]
            )
            ends = (strip.start > 0, strip.lines.stop < image.shape[0])
            padded = np.pad(usable, 1, constant_values=(ends, (False, False)))
            rim = np.flatnonzero(usable & ~ndimage.binary_erosion(padded)[1:-1, 1:-1])
            rims.append(strip.table[rim[sample_rows(len(rim), len(spread[-1]))]])
    return np.concatenate(spread), np.concatenate(rims)


def whole_objects(objects: Array, min_size: int) -> Array:
    """Fill the holes in a stack of masks, and drop the objects of fewer pixels than this."""
    n_images, rows, cols = objects.shape
    # Each in a frame, the masks make one plane. This is several times faster than
    # binary_fill_holes.
    framed = np.ones((n_images, rows + 2, cols + 2), bool)
    framed[:, 1:-1, 1:-1] = ~objects
    gaps = ndimage.label(framed.reshape(-1, cols + 2), SIDES)[0]
    filled = gaps != gaps[0, 0]
    if min_size > 1:
        ids = connected_regions(filled)
        filled &= np.bincount(ids.reshape(-1))[ids] >= min_size
    return filled.reshape(framed.shape)[:, 1:-1, 1:-1]


@kernel
def _keep_objects(values: Array, objects: Array, out: Array) -> None:
    """Copy the objects and zero the rest, without reading the background."""
    for row, col in np.ndindex(objects.shape):
        if objects[row, col]:
            for band in range(out.shape[2]):
                out[row, col, band] = values[row, col, band]
        else:
            for band in range(out.shape[2]):
                out[row, col, band] = 0


class ForegroundStep(SpatialStep):
    """The base of the steps that find objects and mask all else."""

    image_tags = ImageTags(uses_image=True, needs_image=True, masks=True, finds_objects=True)

    def object_ids(self, cubes: Any) -> Any:
        """Return ids for the objects, from 1 with 0 for background, to use as ``groups``.

        Parameters
        ----------
        cubes : Cube, 3-D array, or a list of either
            In the state that the step was fitted on.

        Returns
        -------
        ndarray of shape (rows, cols), or a list of them in which no id repeats
        """
        pixels: Any = check_table(self, to_pixels(cubes), reset=False)
        planes, n_objects = [], 0
        for image in pixels.images.values():
            ids = connected_regions(self._survey(image))
            planes.append(np.where(ids > 0, ids + n_objects, 0))
            n_objects += int(ids.max())
        return planes if is_several(cubes) else planes[0]

    @abstractmethod
    def _foreground(self, strip: Strip) -> Array:
        """Return a plane that is above 0 where a pixel, taken alone, looks like an object."""

    def _foreground_band(self) -> int | None:
        """Return the only column that ``_foreground`` reads, or None if it reads several."""
        return None

    @abstractmethod
    def _separate(self, plane: Array) -> Array:
        """Return the mask of the objects. Each region of ``plane > 0`` is treated on its own."""

    def _survey(self, image: Image) -> Array:
        return self._separate(np.concatenate([self._foreground(s) for s in image.strips()]))

    def _filter(self, strip: Strip, survey: Array) -> Strip:
        objects = np.ascontiguousarray(survey[strip.lines])
        values = np.empty(strip.values.shape, strip.values.dtype)

        def fill(lines: slice) -> None:
            _keep_objects(strip.values[lines], objects[lines], values[lines])

        sum_blocks(fill, len(values), max(BLOCK_VALUES // values[0].size, 1))
        return strip._replace(values=values).with_mask(~objects)


class BackgroundRemover(ForegroundStep):
    """Mask the background, by Otsu's threshold on the band of highest contrast.

    The band and the threshold are measured on the whole of the training images, so a later image
    of an empty belt stays empty. Holes in objects are filled. Background pixels become zeros; in
    `Pixels` they are also masked, so later steps ignore them, `DropRows` takes them out of
    training, and `predict_map` gives them the fill value.

    Parameters
    ----------
    band : int, optional
        The column to threshold; by default the one with the largest standard deviation.
    threshold : float, optional
        By default Otsu's.
    background : {"auto", "dark", "bright"}, default="auto"
        ``"auto"`` takes the side of the threshold that most of the images' rim lies on.
    min_size : int, default=1
        Objects of fewer pixels are background.
    image_shape : (int, int), optional
        Lets the step work on a plain table of row-major images.

    Attributes
    ----------
    band_ : int
    threshold_ : float
    background_ : {"dark", "bright"}

    References
    ----------
    Otsu, "A threshold selection method from gray-level histograms", IEEE Trans. Systems, Man, and
    Cybernetics, 1979.

    Examples
    --------
    >>> import numpy as np
    >>> from sk_hsi import BackgroundRemover, to_pixels
    >>> cube = np.zeros((3, 6, 4))
    >>> cube[1, [1, 3, 4]] = 1
    >>> BackgroundRemover().fit(to_pixels(cube)).object_ids(cube)
    array([[0, 0, 0, 0, 0, 0],
           [0, 1, 0, 2, 2, 0],
           [0, 0, 0, 0, 0, 0]], dtype=int32)
    """

    _parameter_constraints = {
        **SpatialStep._parameter_constraints,
        "band": [Interval(Integral, 0, None, closed="left"), None],
        "threshold": [Real, None],
        "background": [StrOptions({"auto", "dark", "bright"})],
        "min_size": [Interval(Integral, 1, None, closed="left")],
    }

    def __init__(
        self,
        band: int | None = None,
        *,
        threshold: float | None = None,
        background: str = "auto",
        min_size: int = 1,
        image_shape: tuple[int, int] | None = None,
    ) -> None:
        self.band = band
        self.threshold = threshold
        self.background = background
        self.min_size = min_size
        self.image_shape = image_shape

    def _fit(self, X: Pixels, y: ArrayLike | None) -> None:
        if self.band is not None and self.band >= X.shape[1]:
            raise ValueError(f"band={self.band}, but X has only {X.shape[1]} bands.")
        spectra, rim = _sample(X.touched_images().values())
        contrast = spectra.std(axis=0, dtype=float)
        self.band_ = int(contrast.argmax()) if self.band is None else self.band
        values = spectra[:, self.band_].astype(float)
        if self.threshold is not None:
            self.threshold_ = float(self.threshold)
        elif np.ptp(values):
            # Otsu's threshold lies at the dark end of a gap in the values. Its middle is safer.
            cut = threshold_otsu(hist=np.unique(values, return_counts=True)[::-1])
            self.threshold_ = float(cut + values[values > cut].min()) / 2
        else:
            self.threshold_ = -np.inf
        mostly_bright = np.ptp(values) and np.mean(rim[:, self.band_] > self.threshold_) > 0.5
        found = "bright" if mostly_bright else "dark"
        self.background_ = found if self.background == "auto" else self.background

    def _foreground(self, strip: Strip) -> Array:
        bright = strip.values[..., self.band_] > np.float64(self.threshold_)
        return strip.usable & (bright == (self.background_ == "dark"))

    def _foreground_band(self) -> int:
        return self.band_

    def _separate(self, plane: Array) -> Array:
        return whole_objects(plane[None], self.min_size)[0]

    def _filter_stack(self, values: Array, state: Array) -> tuple[Array, Array]:
        lines = Strip(values.reshape(-1, *values.shape[2:]), state.reshape(-1, state.shape[2]), 0)
        objects = whole_objects(self._foreground(lines).reshape(state.shape), self.min_size)
        out = self._filter(lines, objects.reshape(lines.state.shape))
        return out.values, out.state
