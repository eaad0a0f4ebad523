"""Area top-hats: how far small patches of an image stand out from what surrounds them."""

import numpy as np

from .._utils._threads import kernel
from ..core._blocks import Array


@kernel
def _root(parents: Array, pixel: int) -> int:
    while parents[pixel] != pixel:
        parents[pixel] = parents[parents[pixel]]
        pixel = parents[pixel]
    return pixel


@kernel
def _add_top_hats(
    values: Array, order: Array, width: int, areas: Array, sign: float, out: Array
) -> None:
    """Add to ``out`` the height of each pixel above the image's opening with each area.

    ``values`` is a flat image with a frame, and ``order`` lists its usable pixels from the highest
    down. The tree of patches is built as in Berger et al., ICIP 2007.
    """
    roots = np.full(len(values), -1, np.int32)
    parents, sizes = np.empty(len(values), np.int32), np.ones(len(values), np.int32)
    for pixel in order:
        roots[pixel] = parents[pixel] = pixel
        for line in (pixel - width, pixel, pixel + width):
            for neighbour in range(line - 1, line + 2):
                if roots[neighbour] < 0:
                    continue
                root = _root(roots, neighbour)
                if root != pixel:
                    roots[root] = parents[root] = pixel
                    sizes[pixel] += sizes[root]
    opened = values.copy()
    for k in range(len(areas)):
        for pixel in order[::-1]:
            is_small = sizes[pixel] <= areas[k]
            opened[pixel] = opened[parents[pixel]] if is_small else values[pixel]
            out[k, pixel] += sign * (values[pixel] - opened[pixel])


def area_contrast(image: Array, usable: Array, areas: Array, dark: bool = True) -> Array:
    """Return, for each area, the contrast of the patches that have at most that many pixels.

    It is positive in bright patches, negative in dark ones, and 0 elsewhere. A patch is connected
    through eight neighbours, and unusable pixels count as outside the image.
    """
    framed = np.pad(image.astype(float), 1)
    values, width = framed.ravel(), framed.shape[1]
    inside = np.flatnonzero(np.pad(usable, 1))
    rising, out = inside[np.argsort(values[inside])], np.zeros((len(areas), len(values)))
    _add_top_hats(values, rising[::-1].copy(), width, areas, 1.0, out)
    if dark:
        _add_top_hats(-values, rising, width, areas, -1.0, out)
    return out.reshape(-1, *framed.shape)[:, 1:-1, 1:-1]
