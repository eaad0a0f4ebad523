"""From each pixel's contrast with the belt to objects that do not touch."""

import numpy as np
from scipy import ndimage
from skimage.segmentation import watershed

from ..cleaning._background import whole_objects
from ..core._blocks import Array
from ..core._groups import connected_regions

# A pixel on the rim is mostly belt if it has less than this share of the contrast near it.
RIM_SHARE = 0.35
# An object's core has this share of the highest contrast in a window, and of that on both sides.
CORE_SHARE, VALLEY_SHARE, WINDOW = 0.6, 0.85, 7
# A notch is background with more than this share of object around it, within a share of the
# objects' radius. It counts as if it were deeper by another share of the radius.
NOTCH_SHARE, NOTCH_REACH, NOTCH_DEPTH = 0.55, 0.35, 0.25
# Two parts are two objects if the neck between them is narrower than this share of the smaller,
# by at least so many pixels on either side.
NECK_SHARE, NECK_DEPTH = 0.7, 0.4
# A shape that fills this much of the ellipse with the same moments is one object. Two equal discs
# that touch fill 0.89, and a rectangle 0.95.
ELLIPSE, ROUGH_ELLIPSE = 0.97, 0.91
# The blur, in pixels, that takes the steps out of a contrast or a distance.
SMOOTHING = 0.6
# The four neighbours that come before a pixel, as slices of the pixels and of their neighbours.
PAIRS = [
    (np.s_[:, 1:], np.s_[:, :-1]),
    (np.s_[1:, :], np.s_[:-1, :]),
    (np.s_[1:, 1:], np.s_[:-1, :-1]),
    (np.s_[1:, :-1], np.s_[:-1, 1:]),
]


def _holes(mask: Array) -> Array:
    """Label the holes in a mask."""
    return connected_regions(whole_objects(mask[None], 1)[0] & ~mask)


def _moments(parts: Array) -> Array:
    """Return a row of sums for each part, which add up when parts are joined."""
    row, col = parts.nonzero()
    terms = (None, row, col, row * row, col * col, row * col)
    return np.column_stack([np.bincount(parts[row, col], term, 2) for term in terms])


def _likeness_to_ellipse(moments: Array) -> Array:
    """Return the area over that of the ellipse with the same moments: 1 at most."""
    area = moments[..., 0]
    _, row, col, rows, cols, both = np.moveaxis(moments, -1, 0) / area
    # A pixel is a square, whose own variance is 1 / 12.
    spread = (rows - row**2 + 1 / 12) * (cols - col**2 + 1 / 12) - (both - row * col) ** 2
    return area / (4 * np.pi * np.sqrt(spread))


def _is_ellipse(mask: Array) -> bool:
    return bool(_likeness_to_ellipse(_moments(mask.astype(int))[1]) > ELLIPSE)


def _notches(mask: Array, radius: float) -> Array:
    around = ndimage.gaussian_filter(mask * 1.0, max(NOTCH_REACH * radius, 1.2), mode="constant")
    return ~mask & (around > NOTCH_SHARE)


def _height(mask: Array, contrast: Array) -> Array:
    """Return the distance from the background, lowered wherever two objects are likely to meet.

    They meet between sharp notches, unlike the smooth waist of one object, and along a valley in
    the contrast. A shape without notches is judged by its outline alone.
    """
    distance = ndimage.distance_transform_edt(mask)
    if not _notches(mask, distance.max()).any():
        return ndimage.gaussian_filter(distance, SMOOTHING)
    smooth = ndimage.gaussian_filter(contrast, SMOOTHING)
    valleys = smooth / ndimage.grey_closing(smooth, WINDOW).clip(1e-9)
    is_strong = contrast > CORE_SHARE * ndimage.maximum_filter(smooth, WINDOW)
    core = mask & is_strong & (valleys > VALLEY_SHARE)
    distance = ndimage.distance_transform_edt(core)
    radius = distance.max()
    if (notches := _notches(core, radius)).any():
        from_notch = ndimage.distance_transform_edt(~notches) - NOTCH_DEPTH * radius
        distance = np.minimum(distance, from_notch.clip(0.1))
    return ndimage.gaussian_filter(distance * valleys, SMOOTHING)


def _necks(parts: Array, height: Array) -> list[tuple[float, int, int]]:
    """List the places where two parts meet, from the highest down."""
    found: list[tuple[float, int, int]] = []
    for here, there in PAIRS:
        meet = (parts[here] != parts[there]) & (parts[here] > 0) & (parts[there] > 0)
        level = np.minimum(height[here][meet], height[there][meet])
        ends = parts[here][meet].tolist(), parts[there][meet].tolist()
        found += zip(level.tolist(), *ends, strict=True)
    highest = {(min(pair), max(pair)): level for level, *pair in sorted(found)}
    return sorted(((level, *pair) for pair, level in highest.items()), reverse=True)


def _split(mask: Array, height: Array, min_size: int) -> Array:
    """Label the parts of a mask that only a neck joins, by a watershed of the height."""
    tops = mask & (height == ndimage.maximum_filter(height * mask, 3))
    markers = connected_regions(tops)
    if markers.max() == 1:
        return mask.astype(int)
    parts = watershed(-height, markers, mask=mask, connectivity=2)
    peaks, moments = np.zeros(markers.max() + 1), _moments(parts)
    peaks[markers[tops]] = height[tops]
    owners = np.arange(len(peaks))

    necks = _necks(parts, height)

    def join(part: int, other: int) -> None:
        owners[owners == part] = other
        moments[other] += moments[part]

    for level, *pair in necks:
        low, high = sorted(owners[pair], key=peaks.__getitem__)
        is_neck = level < min(NECK_SHARE * peaks[low], peaks[low] - NECK_DEPTH)
        if low != high and (not is_neck or moments[low, 0] < min_size):
            join(low, high)
    # A crease or a spot also lowers the height, but its sides make one ellipse.
    pairs = np.array([pair for _, *pair in necks], int).reshape(-1, 2)
    while len(pairs := owners[pairs[owners[pairs[:, 0]] != owners[pairs[:, 1]]]]):
        own = moments[pairs]
        joined = _likeness_to_ellipse(own.sum(axis=1))
        apart = np.average(_likeness_to_ellipse(own), axis=1, weights=own[..., 0])
        joined[joined < apart.clip(ROUGH_ELLIPSE, ELLIPSE)] = 0
        if not joined.any():
            break
        join(*pairs[joined.argmax()])
    return owners[parts]


def _separate_region(contrast: Array, min_size: int) -> Array:
    """Find the objects in one region, around which the contrast is 0."""
    is_faint = contrast < RIM_SHARE * ndimage.maximum_filter(contrast, 5)
    is_slope = ndimage.minimum_filter(contrast, 3) < contrast / 2
    mask = (contrast > 0) & ~(is_faint & is_slope)
    holes = _holes(mask)
    filled = mask | (holes > 0)
    # Many holes are the gaps in a heap; one or two may be spots on one object.
    if _is_ellipse(contrast > 0) or (holes.max() <= 2 and _is_ellipse(filled)):
        objects = filled
    else:
        parts = _split(mask, _height(mask, contrast), min_size)
        seams = mask & (parts < ndimage.maximum_filter(parts, 3))
        holes = _holes(mask & ~seams)
        # The seam around an object that lies within another stays open.
        objects = (mask & ~seams) | ~np.isin(holes, [0, *np.unique(holes[seams])])
    ids = connected_regions(objects)
    return objects & (np.bincount(ids.ravel())[ids] >= min_size)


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
        objects[box] |= _separate_region(contrast, min_size)[1:-1, 1:-1]
    return objects
