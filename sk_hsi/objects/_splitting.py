"""From each pixel's contrast with the belt to objects that do not touch."""

import numpy as np
from scipy import ndimage
from skimage.segmentation import watershed

from ..cleaning._background import whole_objects
from ..core._blocks import Array
from ..core._groups import connected_regions

# A pixel on the rim is mostly belt if it has less than this share of the contrast beside it.
RIM_SHARE = 0.4
# Two parts are two objects if the neck between them is narrower than this share of the smaller,
# by at least so many pixels on either side.
NECK_SHARE, NECK_DEPTH = 0.8, 0.6
# The four neighbours that come before a pixel, as slices of the pixels and of their neighbours.
PAIRS = [
    (np.s_[:, 1:], np.s_[:, :-1]),
    (np.s_[1:, :], np.s_[:-1, :]),
    (np.s_[1:, 1:], np.s_[:-1, :-1]),
    (np.s_[1:, :-1], np.s_[:-1, 1:]),
]


def _filled(mask: Array) -> Array:
    return whole_objects(mask[None], 1)[0]


def _likeness_to_ellipse(mask: Array) -> float:
    """Return the area over that of the ellipse with the same moments: 1 at most."""
    row, col = mask.nonzero()
    row, col = row - row.mean(), col - col.mean()
    spread = (row @ row / len(row) + 1 / 12) * (col @ col / len(row) + 1 / 12)
    return len(row) / (4 * np.pi * np.sqrt(spread - (row @ col / len(row)) ** 2))


def _necks(parts: Array, height: Array) -> list[tuple[float, int, int]]:
    """List the places where two parts meet, from the highest down."""
    found = []
    for here, there in PAIRS:
        meet = (parts[here] != parts[there]) & (parts[here] > 0) & (parts[there] > 0)
        level = np.minimum(height[here][meet], height[there][meet])
        ends = parts[here][meet].tolist(), parts[there][meet].tolist()
        found += zip(level.tolist(), *ends, strict=True)
    return sorted(found, reverse=True)


def _split(mask: Array, min_size: int) -> Array:
    """Label the parts of a mask that only a neck joins, by a watershed of the distance map."""
    height = ndimage.gaussian_filter(ndimage.distance_transform_edt(mask), 0.6)
    tops = mask & (height == ndimage.maximum_filter(height * mask, 3))
    markers = connected_regions(tops)
    if markers.max() == 1:
        return mask.astype(int)
    parts = watershed(-height, markers, mask=mask, connectivity=2)
    peaks, areas = np.zeros(markers.max() + 1), np.bincount(parts.ravel())
    peaks[markers[tops]] = height[tops]
    owners = np.arange(len(peaks))
    for level, one, other in _necks(parts, height):
        low, high = sorted((owners[one], owners[other]), key=peaks.__getitem__)
        is_neck = level < min(NECK_SHARE * peaks[low], peaks[low] - NECK_DEPTH)
        if low != high and not (is_neck and areas[low] >= min_size):
            owners[owners == low] = high
            areas[high] += areas[low]
    return owners[parts]


def _without_seams(parts: Array) -> Array:
    """Return a mask of the parts in which no two touch, even at a corner."""
    highest = ndimage.maximum_filter(parts, 3)
    return (parts > 0) & (parts == highest)


def _separate_region(region: Array, contrast: Array, min_size: int) -> Array:
    """Find the objects in one region, which has a margin of background."""
    is_mixed = contrast < RIM_SHARE * ndimage.maximum_filter(contrast, 5)
    is_inside = ndimage.minimum_filter(contrast > 1, 5)
    mask = region & (contrast > 1) & (is_inside | ~is_mixed)
    filled = _filled(mask)
    if (likeness := _likeness_to_ellipse(filled)) < 0.985:
        # In a heap, holes are the gaps between objects. In one object, they are spots.
        parts = _split(filled if likeness > 0.95 else mask, min_size)
        filled = _without_seams(parts)
    return whole_objects(filled[None], min_size)[0]


def separate(plane: Array, min_size: int) -> Array:
    """Return a mask of the objects where ``plane``, the contrast less 1, is above 0.

    Holes are filled, specks are dropped, and a seam is cut between objects that touch. The result
    for each region depends on that region alone.
    """
    regions = connected_regions(whole_objects(plane[None] > 0, min_size)[0])
    objects = np.zeros(plane.shape, bool)
    for number, box in enumerate(ndimage.find_objects(regions), 1):
        own = regions[box] == number
        contrast = np.zeros(np.add(own.shape, 2), np.float32)
        contrast[1:-1, 1:-1] = np.where(own & (plane[box] > 0), plane[box] + 1, 0)
        objects[box] |= _separate_region(contrast > 0, contrast, min_size)[1:-1, 1:-1]
    return objects
