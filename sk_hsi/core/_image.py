"""The images behind `Pixels`: computed on demand, a strip of lines at a time."""

import weakref
from collections.abc import Hashable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ._blocks import Array, all_finite, read_only
from ._cube import Cube
from ._spectrum import FILL_SIZE, enough_bands, fill_missing
from ._workspace import SHARED, Workspace

# The bits of a pixel's state.
NO_DATA, MASKED, OUTLIER, MERGED = (np.uint8(bit) for bit in (1, 2, 4, 8))


class Strip(NamedTuple):
    """Consecutive lines of an image. Values are finite; no-data pixels hold a placeholder."""

    values: Array  # (lines, cols, bands)
    state: Array  # (lines, cols)
    start: int

    @property
    def table(self) -> Array:
        """The values with one row for each pixel."""
        return self.values.reshape(-1, self.values.shape[2])

    @property
    def usable(self) -> Array:
        """Which pixels a step may learn from or take values from."""
        return self.state & (NO_DATA | MASKED) == 0

    @property
    def lines(self) -> slice:
        """Where the strip lies in its image."""
        return slice(self.start, self.start + len(self.state))

    def crop(self, start: int, stop: int) -> "Strip":
        """Return the part that lies between two lines of the image."""
        start = max(start, self.start)
        lines = slice(start - self.start, stop - self.start)
        return Strip(self.values[lines], self.state[lines], start)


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
        self._derived: weakref.WeakValueDictionary[Hashable, Image] = weakref.WeakValueDictionary()

    def __getstate__(self) -> dict[str, Any]:
        caches = ("workspace", "_strips", "_notes", "_derived")
        return {name: value for name, value in vars(self).items() if name not in caches}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start_afresh(SHARED)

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

    def derive(self, step: Any, key: Hashable) -> "Image":
        """Return this image after a fitted step. Equal keys share one result."""
        image = self._derived.get(key)
        if image is None:
            image = self._derived[key] = DerivedImage(self, step)
            if self.workspace.keep_images:
                self.workspace.kept.append(image)
        return image


class CubeImage(Image):
    """The chosen bands of a cube, with scattered missing values filled."""

    def __init__(
        self, cube: Cube, bands: Array, workspace: Workspace = SHARED, complete: bool = False
    ) -> None:
        _, cols, n_bands = cube.shape
        super().__init__(cube, max(workspace.strip_values // (cols * n_bands), 1), workspace)
        self.bands = bands
        # Whether the cube is known to have no missing value, which saves looking for one.
        self.complete = complete

    def with_bands(self, bands: Array) -> "CubeImage":
        """Return the same image with another choice of bands."""
        key = bands.tobytes()
        if key not in self._notes:
            self._notes[key] = CubeImage(self.cube, bands, self.workspace, self.complete)
        return self._notes[key]

    def _compute(self, start: int, stop: int) -> Strip:
        cube = self.cube
        values = cube.read(start, stop)
        if len(self.bands) < cube.shape[2]:
            values = values.take(self.bands, axis=2)
        state = np.zeros(values.shape[:2], np.uint8)
        # Bands that were good in training may be bad in this image.
        bad = np.isin(self.bands, cube.bad_bands) if len(cube.bad_bands) else np.False_
        if bad.any() or not (self.complete or all_finite(values, FILL_SIZE)):
            values = np.where(abs(values) < FILL_SIZE, values, np.nan)
            values[..., bad] = np.nan
            axis = self.bands * 1.0 if cube.wavelengths is None else cube.wavelengths[self.bands]
            n_present = np.count_nonzero(np.isfinite(values), axis=2)
            state[~enough_bands(n_present, len(self.bands) - np.count_nonzero(bad))] = NO_DATA
            fill_missing(values.reshape(state.size, -1), axis, np.argsort(axis))
        return Strip(read_only(values), state, start)


class DerivedImage(Image):
    """Another image after a step, which is a snapshot that refitting leaves alone."""

    def __init__(self, parent: Image, step: Any) -> None:
        super().__init__(parent.cube, parent.strip_lines, parent.workspace)
        self.parent = parent
        self.step = step

    def _filter(self, start: int, stop: int) -> Strip:
        if "survey" not in self._notes:
            self._notes["survey"] = self.step._survey(self.parent)
        return self.step._filter(self.parent.read(start, stop), self._notes["survey"])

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

    def __init__(self, parents: Mapping[int, Image], step: Any, key: Hashable) -> None:
        self._parents, self._step, self._key = parents, step, key
        self._made: dict[int, Image] = {}

    def __getitem__(self, number: int) -> Image:
        if number not in self._made:
            self._made.setdefault(number, self._parents[number].derive(self._step, self._key))
        return self._made[number]

    def __iter__(self) -> Iterator[int]:
        return iter(self._parents)

    def __len__(self) -> int:
        return len(self._parents)

    def __reduce__(self) -> tuple[Any, ...]:
        # The key holds ids, which mean nothing in a copy.
        return dict, (list(self.items()),)
