"""A table of spectra that remembers where each one came from."""

import inspect
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Literal, NamedTuple, cast

import numpy as np
from numpy.typing import DTypeLike

from .._utils._threads import kernel, parallel_map
from ._blocks import Array, gather, read_only
from ._image import MASKED, MERGED, OUTLIER, CubeImage, Image

# In values.
TINY_IMAGE = 2**15
# The fields of Pixels that hold a value for each row.
PER_ROW = ("image", "row", "col", "state", "groups", "objects", "labels", "merge_ids", "computed")


@kernel
def _in_order(row: Array, col: Array, top: int, n_cols: int) -> bool:
    """Tell whether these places run through an image, row-major, from the start of a line."""
    misplaced = 0
    for i in range(len(row)):
        misplaced += (row[i] - top) * n_cols + col[i] != i
    return misplaced == 0


class Columns(NamedTuple):
    """How many columns a table has and, while they are bands, their wavelengths and numbers."""

    n_bands: int
    wavelengths: Array | None
    bands: Array | None


@dataclass(eq=False, repr=False, kw_only=True)
class Pixels:
    """An ``(n_pixels, n_bands)`` array-like that knows the image around each row.

    Make one with `to_pixels` or `labelled_pixels`. Taking rows gives `Pixels` again, so what it
    knows survives cross-validation; ``np.asarray`` gives the values, read-only. Values are read
    from the images when first needed. A cube in memory is copied, so its array may be used again.

    Attributes
    ----------
    image, row, col : ndarray of shape (n_pixels,)
        Which image each pixel lies in, and where.
    groups : ndarray of shape (n_pixels,) or None
        Pixels of one group must stay on one side of a split.
    flagged, masked : ndarray of bool
        Rows that a step has repaired or merged, and rows that are background or badly exposed.
    wavelengths : ndarray of shape (n_bands,) or None
        In nanometres, while the columns are still bands.
    bands : ndarray of shape (n_bands,) or None
        The columns' band numbers in the original cube.
    class_names, colours : dict
        Those of the classes that `labelled_pixels` returned with these rows, as far as known.
    target : {"classes", "values"} or None
        What the ``y`` that `labelled_pixels` returned with these rows holds.

    Examples
    --------
    >>> import numpy as np
    >>> from sk_hsi import to_pixels
    >>> X = to_pixels(np.zeros((2, 3, 5)))[[1, 5]]
    >>> X.shape, X.row, X.col
    ((2, 5), array([0, 1]), array([1, 2]))
    """

    images: Mapping[int, Image]
    image: Array
    row: Array
    col: Array
    state: Array
    n_bands: int
    dtype: np.dtype[Any]
    groups: Array | None = None
    # The labelled object that each row lies in, if labelled_pixels made the rows.
    objects: Array | None = None
    # Rows with the same id, other than -1, were merged into one spectrum.
    merge_ids: Array | None = None
    wavelengths: Array | None = None
    bands: Array | None = None
    computed: Array | None = None
    # Set if the rows are all the pixels of this strip, in order, so they can share its values.
    whole_strip: int | None = None
    # (images, rows, cols), if the rows are all the pixels of several such images, in order.
    stack_shape: tuple[int, int, int] | None = None
    # Whether a fitted model compares the values of the images with those of its training.
    check_input: bool = True
    # The y that labelled_pixels returned, if its files had a legend, and that legend.
    labels: Array | None = None
    class_names: dict[Any, str] = field(default_factory=dict)
    colours: dict[Any, Any] = field(default_factory=dict)
    # Whether those colours tell the classes apart.
    painted: bool = False
    target: Literal["classes", "values"] | None = None

    ndim = 2

    @property
    def shape(self) -> tuple[int, int]:
        """``(n_pixels, n_bands)``."""
        return len(self.row), self.n_bands

    @property
    def flagged(self) -> Array:
        """Which rows an outlier step repaired or `SSSWBinner` merged."""
        return self.state & (OUTLIER | MERGED) != 0

    @property
    def masked(self) -> Array:
        """Which rows are background or badly exposed."""
        return self.state & MASKED != 0

    @property
    def is_raw(self) -> bool:
        """Whether no step has been applied yet."""
        return isinstance(next(iter(self.images.values())), CubeImage)

    @property
    def values(self) -> Array:
        """The spectra, as a read-only array."""
        if self.computed is None:
            self.computed = self.look_up()[0]
        return read_only(self.computed)

    def raw_images(self) -> Mapping[int, CubeImage]:
        """Return the images in which a row of raw pixels lies."""
        return cast("Mapping[int, CubeImage]", self.touched_images())

    def touched_images(self) -> Mapping[int, Image]:
        """Return the images in which a row lies."""
        if len(self.images) == 1 or self.stack_shape is not None:
            return self.images
        firsts = self.image[np.flatnonzero(self.image[1:] != self.image[:-1]) + 1]
        numbers = np.flatnonzero(np.bincount(np.append(firsts, self.image[:1]))).tolist()
        return self.images if numbers == list(self.images) else {n: self.images[n] for n in numbers}

    def by_strip(self) -> Iterator[tuple[Image, int, Array]]:
        """Yield the image, the strip number and the row numbers for each strip that has rows."""
        if not len(self):
            return
        images, keys = self.touched_images(), self.image
        if len(images) == 1:
            (image,) = images.values()
            first, last = (int(end(self.row)) // image.strip_lines for end in (np.min, np.max))
            if first == last:
                yield image, first, np.arange(len(self))
                return
        if any(image.n_strips > 1 for image in images.values()):
            lines = np.ones(max(images) + 1, np.int64)
            lines[list(images)] = [image.strip_lines for image in images.values()]
            keys = keys.astype(np.int64) << 32 | self.row // lines[self.image]
        order = np.argsort(keys, kind="stable")
        starts = np.flatnonzero(np.diff(keys[order], prepend=-1)).tolist()
        for start, stop in pairwise([*starts, len(order)]):
            image = images[int(self.image[order[start]])]
            yield image, int(self.row[order[start]]) // image.strip_lines, order[start:stop]

    def look_up(self) -> tuple[Array, Array]:
        """Read the values and the state of these rows from their images."""
        if self.whole_strip is not None:
            strip = next(iter(self.images.values())).strip(self.whole_strip)
            return strip.table.astype(self.dtype, copy=False), strip.state.reshape(-1)
        # Consecutive rows, the usual case, are read and written fastest as a slice.
        parts = [
            (image, n, slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] < len(rows) else rows)
            for image, n, rows in self.by_strip()
        ]
        if len(parts) == 1:
            values, state = self._read(*parts[0])
            return values.astype(self.dtype, copy=False), state
        values, state = np.empty(self.shape, self.dtype), np.empty(len(self), np.uint8)

        def fill(part: tuple[Image, int, Any]) -> None:
            values[part[2]], state[part[2]] = self._read(*part)

        # Separate images can go to separate threads; the strips of one share what they measure.
        # Tiny images are mostly Python's work, for which threads would only wait on each other.
        sizes = [math.prod(image.cube.shape) for image, _, _ in parts if image.n_strips == 1]
        if len(sizes) == len(parts) and sum(sizes) > TINY_IMAGE * len(sizes):
            parallel_map(fill, parts)
        else:
            for part in parts:
                fill(part)
        return values, state

    def looked_up(self) -> "Pixels":
        """Return these rows with the values, masks and flags that their images have for them."""
        values, state = self.look_up()
        return replace(self, computed=values, state=self.state | state)

    def _read(self, image: Image, number: int, rows: Any) -> tuple[Array, Array]:
        strip, row, col = image.strip(number), self.row[rows], self.col[rows]
        state = strip.state.reshape(-1)
        if len(row) == len(state) and _in_order(row, col, strip.start, image.shape[1]):
            return strip.table, state
        places = (row - strip.start) * image.shape[1] + col
        return gather(strip.table, places), state[places]

    def whole_images(self) -> Iterator["Pixels"]:
        """Yield, strip by strip, every usable pixel of the images in which a row lies."""
        for number, image in self.touched_images().items():
            for strip in image.strips():
                row, col = strip.usable.nonzero()
                if len(row):
                    yield self.at(number, row + strip.start, col)

    def at(self, image: int, row: Array, col: Array) -> "Pixels":
        """Return other pixels of one of the images, at the same stage."""
        return replace(
            self,
            images={image: self.images[image]},
            image=np.full(len(row), image, np.int32),
            row=row,
            col=col,
            state=np.zeros(len(row), np.uint8),
            groups=None,
            objects=None,
            labels=None,
            merge_ids=None,
            computed=None,
            whole_strip=None,
            stack_shape=None,
        )

    def with_images(self, images: Mapping[int, CubeImage]) -> "Pixels":
        """Return the same places in raw images that have another choice of bands."""
        n_bands, wavelengths, bands = _columns_of(list(images.values()))
        columns = replace(self, n_bands=n_bands, wavelengths=wavelengths, bands=bands)
        return replace(columns, images=images, computed=None, whole_strip=None, stack_shape=None)

    def columns_at(self, columns: Array | Sequence[int]) -> Columns:
        """Describe some of the columns."""
        wavelengths, bands = (
            a if a is None else a[columns] for a in (self.wavelengths, self.bands)
        )
        return Columns(len(columns), wavelengths, bands)

    def __len__(self) -> int:
        return len(self.row)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        from ._stock import values_for

        return np.array(values_for(inspect.currentframe(), self), dtype=dtype, copy=copy)

    def __iter__(self) -> Iterator[Array]:
        return iter(np.asarray(self))

    def __getitem__(self, key: Any) -> Any:
        rows, *rest = key if isinstance(key, tuple) else (key,)
        all_bands = all(k is ... or (isinstance(k, slice) and k == slice(None)) for k in rest)
        if not all_bands or not (isinstance(rows, slice) or np.ndim(rows) == 1):
            return np.asarray(self)[key]
        arrays = {name: getattr(self, name) for name in PER_ROW}
        if self.is_raw:
            # Raw values are cheap to read again, so a fold is no more than its indices.
            arrays["computed"] = None
        # For row numbers, take is several times faster than indexing.
        numbers = isinstance(rows, np.ndarray) and rows.dtype.kind == "i"
        taken: dict[str, Any] = {
            k: None if v is None else v.take(rows, axis=0) if numbers else v[rows]
            for k, v in arrays.items()
        }
        return replace(self, whole_strip=None, stack_shape=None, **taken)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "computed": None} if self.is_raw else vars(self)

    def __repr__(self) -> str:
        return f"<Pixels: {len(self)} x {self.n_bands} from {len(self.touched_images())} image(s)>"


Table = Array | Pixels


def unit_of(X: object) -> str:
    """Return what reports and notes call a row of this table."""
    return "pixel" if isinstance(X, Pixels) else "spectrum"


def _columns_of(images: Sequence[CubeImage]) -> Columns:
    bands = images[0].bands
    known = next((i.cube.wavelengths for i in images if i.cube.wavelengths is not None), None)
    return Columns(len(bands), None if known is None else known[bands], bands)


def pixels_at(
    images: Sequence[CubeImage], places: Sequence[tuple[Array, ...]], check_input: bool = True
) -> Pixels:
    """Build `Pixels` from the rows and columns wanted in each image."""
    n_bands, wavelengths, bands = _columns_of(images)
    row, col = (np.concatenate(axis) for axis in zip(*places, strict=True))
    return Pixels(
        images=dict(enumerate(images)),
        image=np.repeat(np.arange(len(images), dtype=np.int32), [len(p[0]) for p in places]),
        row=row,
        col=col,
        state=np.zeros(len(row), np.uint8),
        n_bands=n_bands,
        dtype=np.result_type(*{image.cube.dtype for image in images}),
        wavelengths=wavelengths,
        bands=bands,
        check_input=check_input,
    )
