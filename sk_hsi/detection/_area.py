"""Area top-hats: how far small patches of an image stand out from what surrounds them."""

import numpy as np

from .._utils._threads import kernel
from ..core._blocks import Array


@kernel
def _join_patches(order: Array, width: int, roots: Array, parents: Array, sizes: Array) -> None:
    """Build the tree of an image's patches by union and find, as in Berger et al., ICIP 2007."""
    for pixel in order:
        roots[pixel] = parents[pixel] = pixel
        for near in range(9):
            root = pixel + (near // 3 - 1) * width + near % 3 - 1
            if roots[root] < 0:
                continue
            while roots[root] != root:
                roots[root] = roots[roots[root]]
                root = roots[root]
            if root != pixel:
                roots[root] = parents[root] = pixel
                sizes[pixel] += sizes[root]


@kernel
def _flatten(order: Array, parents: Array, sizes: Array, area: int, values: Array) -> None:
    """Lower each patch of at most ``area`` pixels to the level around it."""
    for i in range(len(order) - 1, -1, -1):
        if sizes[order[i]] <= area:
            values[order[i]] = values[parents[order[i]]]


def _top_hats(values: Array, order: Array, width: int, areas: Array) -> Array:
    """Return the height of each pixel above the image's opening with each area.

    ``values`` is a flat image with a frame, and ``order`` lists its usable pixels from the highest
    down. The arrays are made here, which shortens the kernels' compilation.
    """
    roots, parents, sizes = (np.full(len(values), fill, np.int32) for fill in (-1, -1, 1))
    _join_patches(order, width, roots, parents, sizes)
    opened = np.tile(values, (len(areas), 1))
    for area, plane in zip(areas.tolist(), opened, strict=True):
        _flatten(order, parents, sizes, area, plane)
    return values - opened


def area_contrast(image: Array, usable: Array, areas: Array, dark: bool = True) -> Array:
    """Return, for each area, the contrast of the patches that have at most that many pixels.

    It is positive in bright patches, negative in dark ones, and 0 elsewhere. A patch is connected
    through eight neighbours, and unusable pixels count as outside the image.
    """
    framed = np.pad(image.astype(float), 1)
    values, width = framed.ravel(), framed.shape[1]
    inside = np.flatnonzero(np.pad(usable, 1))
    rising = inside[np.argsort(values[inside])]
    out = _top_hats(values, rising[::-1].copy(), width, areas)
    if dark:
        out -= _top_hats(-values, rising, width, areas)
    return out.reshape(-1, *framed.shape)[:, 1:-1, 1:-1]
