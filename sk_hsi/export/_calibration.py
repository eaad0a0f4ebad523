"""From counts to reflectance in a graph."""

import numpy as np

from ..core._blocks import Array
from ._graph import Graph


def good_neighbours(good: Array, positions: Array) -> tuple[Array, Array, Array]:
    """Return the good bands on both sides of each element, and the share of the second.

    A good element is its own neighbour. Past the last good band, both are that band.
    """
    order, n_bands = np.argsort(positions), len(positions)
    good, ranks = good[:, order], np.arange(n_bands)
    below = np.maximum.accumulate(np.where(good, ranks, -1), axis=1)
    above = np.minimum.accumulate(np.where(good, ranks, n_bands)[:, ::-1], axis=1)[:, ::-1]
    below, above = np.where(below < 0, above, below), np.where(above == n_bands, below, above)
    left, right = (order[side.clip(0, n_bands - 1)][:, order.argsort()] for side in (below, above))
    span = positions[right] - positions[left]
    share = np.divide(positions - positions[left], span, out=np.zeros(span.shape), where=span != 0)
    return left, right, share


def calibrate(graph: Graph, x: str, dark: Array, gain: Array, positions: Array) -> str:
    """Add ``(x - dark) * gain`` and interpolate bad elements, for references of three axes."""
    dark, gain = np.broadcast_arrays(dark.astype(float), gain.astype(float))
    rows, cols, n_bands = gain.shape
    graph.calibrates = True
    if rows * cols > 1:
        unit = f"frames of {rows} x {cols}" if rows > 1 else f"lines of {cols}"
        graph.layout = f"whole {unit} pixels, one pixel a row, in the camera's order"
    good = np.isfinite(gain).reshape(-1, n_bands)
    if not good.any(axis=1).all():
        places = np.flatnonzero(~good.any(axis=1)).tolist()
        graph.left_to_caller.append(
            f"Ignore the pixels at these places, where the references have no good band: {places}."
        )
    # One row for each line or frame, so that every element has a column of its own.
    x = graph.op("Reshape", x, [-1, gain.size])
    x = graph.op("Sub", x, np.nan_to_num(dark).ravel())
    x = graph.op("Mul", x, np.nan_to_num(gain).ravel())
    if not good.all():
        left, right, share = good_neighbours(good, positions)
        starts = n_bands * np.arange(len(good))[:, None]
        first, second = (graph.columns(x, (side + starts).ravel()) for side in (left, right))
        x = graph.op("Add", first, graph.op("Mul", graph.op("Sub", second, first), share.ravel()))
    return graph.op("Reshape", x, [-1, n_bands])
