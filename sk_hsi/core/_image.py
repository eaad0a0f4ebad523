"""The images behind `Pixels`: computed on demand, a strip of lines at a time."""

import weakref
from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from ._blocks import Array, all_finite, read_only
from ._cube import Cube
from ._spectrum import FILL_SIZE, fill_missing, lacking_rows, longest_gap
from ._values import summary_of
from ._workspace import Workspace, default_workspace

# The bits of a pixel's state.
NO_DATA, MASKED, OUTLIER, MERGED = (np.uint8(bit) for bit in (1, 2, 4, 8))


def is_usable(state: Array) -> Array:
    """Tell which pixels have data and are not masked."""
    return state & (NO_DATA | MASKED) == 0


class Strip(NamedTuple):
    """Consecutive lines of an image, as a `SpatialStep` gets and returns them.

    Attributes
    ----------
    values : ndarray of shape (lines, cols, bands)
        Finite floats. A pixel that is not ``usable`` holds a placeholder.
    state : ndarray of shape (lines, cols)
        Which pixels have no data, are masked or are flagged. ``with_mask`` adds to it.
    start : int
        The number of the first line in the image.

    Examples
    --------
    >>> import numpy as np
    >>> from sk_hsi import Strip
    >>> strip = Strip(np.ones((1, 2, 5)), np.zeros((1, 2), "uint8"), start=0)
    >>> strip.with_mask(np.array([[True, False]])).usable
    array([[False,  True]])
    """

    values: Array
    state: Array
    start: int

    @property
    def table(self) -> Array:
        """The values with one row for each pixel."""
        return self.values.reshape(-1, self.values.shape[2])

    @property
    def usable(self) -> Array:
        """Which pixels a step may learn from or take values from."""
        return is_usable(self.state)

    @property
    def lines(self) -> slice:
        """Where the strip lies in its image."""
        return slice(self.start, self.start + len(self.state))

    def with_mask(self, masked: Array) -> "Strip":
        """Return the strip with these pixels masked as well."""
        return self._replace(state=self.state | masked * MASKED)

    def crop(self, start: int, stop: int) -> "Strip":
        """Return the part that lies between two lines of the image."""
        start = max(start, self.start)
        lines = slice(start - self.start, stop - self.start)
        return Strip(self.values[lines], self.state[lines], start)


class ImageFilter(Protocol):
    """What derives one image from another. `Step` describes the three methods."""

    def _reach(self) -> int | None:
        return 0

    def _survey(self, image: "Image") -> Any:
        return None

    def _filter(self, strip: Strip, survey: Any) -> Strip: ...


class Image:
    """A cube at some stage of a pipeline."""

    def __init__(self, cube: Cube, strip_lines: int, workspace: Workspace) -> None:
        self.cube = cube
        self.shape = cube.shape[:2]
        self.strip_lines = strip_lines
        self.n_strips = -(-self.shape[0] // strip_lines)
        self._start_afresh(workspace)

    def _start_afresh(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._strips: dict[int, Strip] = {}
        self._notes: dict[Hashable, Any] = {}

    @cached_property
    def _derived(self) -> "weakref.WeakValueDictionary[Hashable, Image]":
        return weakref.WeakValueDictionary()

    def __getstate__(self) -> dict[str, Any]:
        caches = ("workspace", "_strips", "_notes", "_derived")
        return {name: value for name, value in vars(self).items() if name not in caches}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start_afresh(default_workspace(self.cube.shape))

    def _compute(self, start: int, stop: int) -> Strip:
        raise NotImplementedError

    def strip(self, number: int) -> Strip:
        """Return one of the ``n_strips`` strips."""
        strip = self._strips.get(number)
        if strip is None:
            start = number * self.strip_lines
            strip = self._compute(start, min(start + self.strip_lines, self.shape[0]))
            self._strips[number] = strip
        self.workspace.use(self, number, self._cost(strip))
        return strip

    def _cost(self, strip: Strip) -> int:
        """Return the bytes that forgetting a strip would free."""
        data = self.cube.data
        is_view = isinstance(data, np.ndarray) and np.may_share_memory(data, strip.values)
        return strip.state.nbytes if is_view else strip.values.nbytes

    def forget(self, number: int) -> None:
        """Free a strip; it is computed again if needed."""
        self._strips.pop(number, None)

    def strips(self) -> Iterator[Strip]:
        """Go through the whole image without holding it."""
        return map(self.strip, range(self.n_strips))

    def read(self, start: int, stop: int) -> Strip:
        """Return the lines between ``start`` and ``stop``, as far as the image has them."""
        start, stop = max(start, 0), min(stop, self.shape[0])
        numbers = range(start // self.strip_lines, (stop - 1) // self.strip_lines + 1)
        parts = [self.strip(number).crop(start, stop) for number in numbers]
        if len(parts) == 1:
            return parts[0]
        values, states, _ = zip(*parts, strict=True)
        return Strip(np.concatenate(values), np.concatenate(states), start)

    def derive(self, step: ImageFilter, key: Hashable, n_bands: int) -> "Image":
        """Return this image after a fitted step. Equal keys share one result."""
        image = self._derived.get(key)
        if image is None:
            image = self._derived[key] = DerivedImage(self, step, n_bands)
            self.workspace.hold(image)
        return image


class CubeImage(Image):
    """The chosen bands of a cube, with scattered missing values filled.

    A pixel has no data if it lacks most bands or, without ``bridge_ranges``, a range of them.
    ``intact`` marks the bands that are known to miss no value, which saves looking for one.
    """

    def __init__(
        self,
        cube: Cube,
        bands: Array,
        workspace: Workspace | None = None,
        intact: Array | None = None,
        bridge_ranges: bool = False,
    ) -> None:
        _, cols, n_bands = cube.shape
        workspace = workspace or default_workspace(cube.shape)
        super().__init__(cube, max(workspace.strip_values // (cols * n_bands), 1), workspace)
        self.bands = bands
        self.intact = intact
        self.bridge_ranges = bridge_ranges

    @cached_property
    def summary(self) -> Array:
        """The mean, darkest and brightest of a few spectra, in all the cube's bands."""
        return summary_of(self.cube)

    @cached_property
    def is_complete(self) -> bool:
        """Whether the chosen bands are known to miss no value."""
        cube = self.cube
        if len(cube.bad_bands) and not cube.good_bands[self.bands].all():
            return False
        if cube.data.dtype.kind != "f" and cube.nodata is None:
            return True
        return self.intact is not None and bool(self.intact[self.bands].all())

    def moved_to(self, workspace: Workspace) -> "CubeImage":
        """Return the same image, with the strips and the budget of another workspace."""
        return CubeImage(self.cube, self.bands, workspace, self.intact, self.bridge_ranges)

    def with_bands(self, bands: Array) -> "CubeImage":
        """Return the same image with another choice of bands."""
        key = bands.tobytes()
        if key == self.bands.tobytes():
            return self
        if key not in self._notes:
            settings = self.workspace, self.intact, self.bridge_ranges
            self._notes[key] = CubeImage(self.cube, bands, *settings)
        return self._notes[key]

    def _compute(self, start: int, stop: int) -> Strip:
        values = self.cube.read(start, stop)
        if self.bands.tobytes() != np.arange(self.cube.shape[2]).tobytes():
            values = values.take(self.bands, axis=2)
        return self.as_strip(values, start)

    def as_strip(self, values: Array, start: int) -> Strip:
        """Fill the missing values in lines of the chosen bands, and mark pixels with no data."""
        cube, n_bands = self.cube, len(self.bands)
        state = np.zeros(values.shape[:2], np.uint8)
        if self.is_complete:
            return Strip(read_only(values), state, start)
        # Bands that were good in training may be bad in this image.
        bad = ~cube.good_bands[self.bands]
        if bad.any() or not all_finite(values, FILL_SIZE):
            values = np.where((abs(values) < FILL_SIZE) & ~bad, values, np.nan)
            axis = self.bands * 1.0 if cube.wavelengths is None else cube.wavelengths[self.bands]
            table, order = values.reshape(state.size, -1), np.argsort(axis)
            most_missing = min((n_bands + np.count_nonzero(bad)) // 2, n_bands - 1)
            longest = n_bands if self.bridge_ranges else longest_gap(n_bands)
            state.flat[lacking_rows(table, order, most_missing, longest)] = NO_DATA
            fill_missing(table, axis, order)
        return Strip(read_only(values), state, start)


class DerivedImage(Image):
    """Another image after a step, which is a snapshot that refitting leaves alone."""

    def __init__(self, parent: Image, step: ImageFilter, n_bands: int) -> None:
        super().__init__(parent.cube, parent.strip_lines, parent.workspace)
        self.parent = parent
        self.step = step
        self.n_bands = n_bands

    def _filter(self, start: int, stop: int) -> Strip:
        if "survey" not in self._notes:
            self._notes["survey"] = self.step._survey(self.parent)
        given = self.parent.read(start, stop)
        values, state, _ = self.step._filter(given, self._notes["survey"])
        # Compiled code trusts these shapes.
        expected = (*given.state.shape, self.n_bands)
        if values.shape != expected or state.shape != given.state.shape:
            raise ValueError(
                f"{type(self.step).__name__} returned a strip of shape {values.shape} where "
                f"{expected} was expected. It must keep every line and column, and return another "
                "number of bands from _n_outputs()."
            )
        return Strip(np.ascontiguousarray(values, given.values.dtype), state, given.start)

    def _compute(self, start: int, stop: int) -> Strip:
        reach = self.step._reach()
        reach = self.shape[0] if reach is None else reach
        # A wide margin is shared by several strips, so that it adds at most half to the work.
        tile_lines = -(-4 * reach // self.strip_lines) * self.strip_lines
        if tile_lines <= self.strip_lines or self.n_strips == 1:
            return self._filter(start - reach, stop + reach).crop(start, stop)
        top, tile = start // tile_lines * tile_lines, self._notes.get("tile")
        if tile is None or tile.start != top:
            # Let go of the last tile first, or two would be held at once.
            bottom, tile, self._notes["tile"] = top + tile_lines, None, None
            tile = self._notes["tile"] = self._filter(top - reach, bottom + reach).crop(top, bottom)
        strip = tile.crop(start, stop)
        # A view would keep its whole tile alive for as long as it is cached.
        return strip if tile_lines >= self.shape[0] else strip._replace(values=strip.values.copy())


class DerivedImages(Mapping[int, Image]):
    """Numbered images after a step. Each is derived when asked for, as most never are."""

    def __init__(
        self, parents: Mapping[int, Image], step: ImageFilter, key: Hashable, n_bands: int
    ) -> None:
        self._parents, self._recipe = parents, (step, key, n_bands)
        self._made: dict[int, Image] = {}

    def __getitem__(self, number: int) -> Image:
        if number not in self._made:
            self._made.setdefault(number, self._parents[number].derive(*self._recipe))
        return self._made[number]

    def __iter__(self) -> Iterator[int]:
        return iter(self._parents)

    def __len__(self) -> int:
        return len(self._parents)

    def __reduce__(self) -> tuple[Any, ...]:
        # The key holds ids, which mean nothing in a copy.
        return dict, (list(self.items()),)
