"""Follow regions down a stream of lines, and hold their pixels until they end.

A *clump* is a connected set of held pixels: the foreground, and the background that is not yet
known to reach the outside and so may be a hole. It holds whole regions with all that lies in their
holes, which is what a step needs to separate objects as it would on the whole scan.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from .._utils._threads import kernel
from ..core._blocks import Array, read_only
from ..core._image import NO_DATA, Strip

# Writes spectra to the rows of a table that a plane of slots gives, in which -1 is none.
Store = Callable[[Array, Array], None]

NONE = -1
# A bit beside those of a pixel's state: it lies on the scan's border, or where a clump was cut.
AT_BORDER = np.uint8(128)
# A held pixel has a slot. A clump is a linked list of slots and a tree of them (union-find), whose
# root lies in its first line and knows the end of the list and the last line.
ROW, COL, STATE, NEXT, PARENT, TAIL, LAST_ROW = range(7)


@kernel
def _root(links: Array, slot: int) -> int:
    while links[slot, PARENT] != slot:
        slot = links[slot, PARENT]
    return slot


@kernel
def _join(links: Array, one: int, other: int) -> int:
    """Make one clump of two, given by their roots, and return its root."""
    if one == other:
        return one
    if links[other, ROW] < links[one, ROW]:
        one, other = other, one
    links[links[one, TAIL], NEXT] = other
    links[one, TAIL], links[other, PARENT] = links[other, TAIL], one
    return one


@kernel
def _mark_held(plane: Array, above: Array, held: Array) -> None:
    """Mark a line's foreground, and each gap in it that has no side on the outside."""
    gap, outside = 0, True
    for col in range(len(plane)):
        held[col] = plane[col] > 0
        if held[col]:
            if not outside:
                held[gap:col] = True
            gap, outside = col + 1, False
        elif above[col] == NONE:
            outside = True


@kernel
def _extend(
    plane: Array,
    state: Array,
    start: int,
    max_length: int,
    above: Array,
    cut: Array,
    links: Array,
    levels: Array,
    free: Array,
    slots: Array,
) -> tuple[int, Array]:
    """Give slots to the held pixels of some lines. Count them, and list the clumps that end."""
    n_lines, n_cols = plane.shape
    held, n_taken = np.empty(n_cols, np.bool_), 0
    ended, n_ended = np.empty(2 * n_lines * n_cols, np.int64), 0
    for line in range(n_lines):
        row, own = start + line, slots[line]
        _mark_held(plane[line], above, held)
        root = joined = NONE
        for col in range(n_cols):
            if not held[col]:
                own[col], root = NONE, NONE
                continue
            n_taken += 1
            slot = own[col] = free[len(free) - n_taken]
            links[slot, ROW], links[slot, COL], links[slot, STATE] = row, col, state[line, col]
            links[slot, NEXT], links[slot, PARENT], links[slot, TAIL] = NONE, slot, slot
            levels[slot] = plane[line, col]
            if cut[col] or col == 0 or col == n_cols - 1:
                links[slot, STATE] |= AT_BORDER
            if root == NONE:
                root, joined = slot, NONE
            else:
                links[links[root, TAIL], NEXT], links[root, TAIL] = slot, slot
                links[slot, PARENT] = root
            for near in range(max(col - 1, 0), min(col + 2, n_cols)):
                if above[near] != NONE and above[near] != joined:
                    joined = above[near]
                    root = _join(links, _root(links, joined), root)
            links[root, LAST_ROW] = row
        for col in range(n_cols):
            if above[col] == NONE or (col and above[col] == above[col - 1]):
                continue
            old = _root(links, above[col])
            if links[old, LAST_ROW] == row - 1:
                # The last line is cleared so that the clump is listed once.
                ended[n_ended], links[old, LAST_ROW] = old, -2
                n_ended += 1
        for col in range(n_cols):
            if own[col] == NONE:
                root = NONE
            elif not col or own[col - 1] == NONE:
                root = _root(links, own[col])
            above[col] = root
            cut[col] = root != NONE and row + 1 - links[root, ROW] >= max_length
            if cut[col]:
                above[col] = NONE
                links[own[col], STATE] |= AT_BORDER
                if links[root, LAST_ROW] == row:
                    ended[n_ended], links[root, LAST_ROW] = root, -2
                    n_ended += 1
    return n_taken, ended[:n_ended]


@kernel
def _store(values: Array, slots: Array, table: Array) -> None:
    for line, col in np.ndindex(slots.shape):
        slot = slots[line, col]
        if slot != NONE:
            for band in range(values.shape[2]):
                table[slot, band] = values[line, col, band]


@kernel
def _draw(links: Array, levels: Array, roots: Array) -> tuple[Array, Array, Array, Array, Array]:
    """Return the first four fields of `Clumps`, and the slots that they take up."""
    boxes, n_pixels = np.empty((len(roots), 3), np.int64), 0
    height, width = 1, 0
    for n, root in enumerate(roots):
        slot, bottom, left, right = root, 0, links[root, COL], 0
        while slot != NONE:
            bottom = max(bottom, links[slot, ROW] + 1)
            left, right = min(left, links[slot, COL]), max(right, links[slot, COL] + 1)
            slot, n_pixels = links[slot, NEXT], n_pixels + 1
        boxes[n, 0], boxes[n, 1] = links[root, ROW] - height, left - 1
        height, width = height + bottom - links[root, ROW] + 1, max(width, right - left + 2)
        boxes[n, 2] = height
    slots, plane = np.full((height, width), NONE), np.zeros((height, width), levels.dtype)
    state = np.full((height, width), NO_DATA, np.uint8)
    shifts, first = np.empty((height, 2), np.int64), 0
    members, n_pixels = np.empty(n_pixels, np.int64), 0
    for n, slot in enumerate(roots):
        down, across, stop = boxes[n]
        shifts[first:stop, 0], shifts[first:stop, 1] = down, across
        while slot != NONE:
            row, col = links[slot, ROW] - down, links[slot, COL] - across
            slots[row, col], plane[row, col] = slot, levels[slot]
            state[row, col], members[n_pixels] = links[slot, STATE], slot
            slot, n_pixels = links[slot, NEXT], n_pixels + 1
        first = stop
    return plane, state, slots, shifts, members


class Clumps(NamedTuple):
    """Clumps that have ended, drawn one below another with a blank pixel all round each.

    ``slots`` are rows of ``spectra``, which hold until the tracker is given more lines.
    """

    plane: Array  # (lines, width)
    state: Array  # (lines, width)
    slots: Array  # (lines, width)
    shifts: Array  # (lines, 2): add these to a place in the drawing for its place in the scan
    spectra: Array


class Tracker:
    """Holds the clumps of one scan. A clump is cut when it is ``max_length`` lines long."""

    def __init__(self, max_length: int) -> None:
        self.max_length = max_length
        self.links = np.empty((0, 7), np.int64)
        self.free, self.n_free = np.empty(0, np.int64), 0
        self.ended: list[Array] = []

    def _open(self, strip: Strip, plane: Array) -> None:
        _, n_cols, n_bands = strip.values.shape
        # The root of the clump above each column, and whether the scan was cut off there.
        self.above, self.cut = np.full(n_cols, NONE), np.ones(n_cols, bool)
        self.spectra = np.empty((0, n_bands), strip.values.dtype)
        self.levels = np.empty(0, plane.dtype)

    def _make_room(self, n_pixels: int) -> None:
        """Add slots. They are used again and again, so a scan soon stops needing more."""
        old = len(self.links)
        new = old + max(n_pixels, old // 2)
        for name in ("links", "spectra", "levels"):
            kept = getattr(self, name)
            setattr(self, name, np.empty((new, *kept.shape[1:]), kept.dtype))
            getattr(self, name)[:old] = kept
        free = np.concatenate([np.arange(old, new)[::-1], self.free[: self.n_free]])
        self.free, self.n_free = np.resize(free, new), len(free)

    def add(self, strip: Strip, plane: Array, store: Store | None = None) -> None:
        """Take the next lines, of which ``plane`` is above 0 in the foreground.

        If given, ``store`` writes the spectra of the held pixels, in place of those of the strip.
        """
        if not len(self.links):
            self._open(strip, plane)
        if self.n_free < plane.size:
            self._make_room(plane.size)
        slots, free = np.empty(plane.shape, np.int64), self.free[: self.n_free]
        lines = plane, strip.state, strip.start, self.max_length
        n_taken, ended = _extend(*lines, self.above, self.cut, self.links, self.levels, free, slots)
        self.n_free -= n_taken
        if n_taken:
            store = store or partial(_store, read_only(strip.values))
            store(slots, self.spectra)
        if len(ended):
            self.ended.append(ended)

    def finish(self) -> None:
        """End every clump, because the scan has ended."""
        if len(self.links) and len(roots := self.above[self.above != NONE]):
            self.ended.append(np.array(list(dict.fromkeys(roots))))

    def take_ended(self) -> Clumps:
        """Return the clumps in ``ended``, and free their slots."""
        roots, self.ended = np.concatenate(self.ended), []
        plane, state, slots, shifts, members = _draw(self.links, self.levels, roots)
        self.free[self.n_free : self.n_free + len(members)] = members[::-1]
        self.n_free += len(members)
        return Clumps(plane, state, slots, shifts, self.spectra)
