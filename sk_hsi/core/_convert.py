"""From cubes to `Pixels`, and back."""

import copy
import mmap
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._utils._threads import parallel_map
from ._blocks import BLOCK_VALUES, Array, all_finite, float_dtype
from ._cube import Cube, as_cubes
from ._image import CubeImage
from ._pixels import Pixels, pixels_at
from ._spectrum import FILL_SIZE, describe_bands, longest_gap, same_wavelengths
from ._values import describe, describe_range, refusal, summaries_of_stack
from ._workspace import Workspace

SCAN_VALUES = 2**24
# Images may cost the others this share of the bands that most of them have, and this share
# of the bands that the best one has.
MAX_BANDS_LOST, MAX_RANGE_LOST = 0.1, 1 / 3
TO_POOL = " To pool cameras, pass each cube through SpectralResampler(wavelengths).resample(cube)."


def scan_bands(cube: Cube, intact: bool = False) -> tuple[Array, Array]:
    """Mark the bands that are good and present in most pixels, and those that miss no value."""
    rows, cols, n_bands = cube.shape
    good = cube.good_bands
    if intact or (cube.data.dtype.kind != "f" and cube.nodata is None):
        return good, good
    step = max(SCAN_VALUES // (cols * n_bands), 1)
    n_present, n_with_data = np.zeros(n_bands, int), 0
    for start in range(0, rows, step):
        values = cube.read(start, start + step)
        if all_finite(values, FILL_SIZE):
            if rows <= step:
                return good, good
            n_present += len(values) * cols
            n_with_data += len(values) * cols
        else:
            present = (abs(values) < FILL_SIZE) & good
            n_present += np.count_nonzero(present, axis=(0, 1))
            n_with_data += int(present.any(axis=2).sum())
    return good & (2 * n_present >= n_with_data), n_present == rows * cols


def _in_memory(cube: Cube) -> bool:
    owner = cube.data
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return isinstance(cube.data, np.ndarray) and not isinstance(owner, mmap.mmap)


def _copy_into(table: Array, arrays: Sequence[Array]) -> tuple[list[Array], Array]:
    """Copy arrays one after another. Return the copies, and which surely miss no value."""
    copies, finite, end = [], np.ones(len(arrays), bool), 0
    # A batch is several small arrays or some lines of a large one, and fits the cache.
    batches: list[list[tuple[int, Array, Array]]] = []
    bounds: list[int] = []
    for number, data in enumerate(arrays):
        copies.append(out := table[end : end + data.size].reshape(data.shape))
        step = max(BLOCK_VALUES * len(data) // data.size, 1)
        for top in range(0, len(data), step):
            if not bounds or 2 * (end - bounds[-1]) > BLOCK_VALUES:
                batches.append([])
                bounds.append(end)
            batches[-1].append((number, lines := out[top : top + step], data[top : top + step]))
            end += lines.size
    bounds.append(end)

    def fill(n: int) -> None:
        for _, target, source in batches[n]:
            target[...] = source
        filled = table[bounds[n] : bounds[n + 1]]
        if table.dtype != float_dtype(table.dtype) or not all_finite(filled, FILL_SIZE):
            finite[[number for number, _, _ in batches[n]]] = False

    parallel_map(fill, range(len(batches)))
    return copies, finite


def _own_copies(cubes: Sequence[Cube]) -> tuple[list[Cube], Array]:
    """Copy the cubes that lie in memory, since a camera may fill the same array again.

    Those of one type go into one table, which `to_pixels` then need not put together. Also returns
    which cubes were seen to miss no value on the way.
    """
    cubes, intact = list(cubes), np.zeros(len(cubes), bool)
    by_type = defaultdict(list)
    for number, cube in enumerate(cubes):
        if _in_memory(cube):
            by_type[cube.data.dtype].append(number)
    for dtype, numbers in by_type.items():
        arrays = [cubes[number].data for number in numbers]
        copies, finite = _copy_into(np.empty(sum(data.size for data in arrays), dtype), arrays)
        for number, data in zip(numbers, copies, strict=True):
            cubes[number] = copy.copy(cubes[number])
            cubes[number].data = data
        intact[numbers] = finite & [cubes[number].is_physical for number in numbers]
    return cubes, intact


def check_same_bands(cubes: Sequence[Cube]) -> None:
    """Refuse cubes whose bands differ in number or in wavelength."""
    known = next((cube.wavelengths for cube in cubes if cube.wavelengths is not None), None)
    for number, cube in enumerate(cubes):
        name = cube.name or number
        if cube.shape[2] != cubes[0].shape[2]:
            raise ValueError(
                f"Image {name} has {cube.shape[2]} bands, but the first has {cubes[0].shape[2]}."
                + (TO_POOL if known is not None else "")
            )
        own = cube.wavelengths
        if known is not None and own is not None and not same_wavelengths(known, own):
            raise ValueError(
                f"The wavelengths of image {name} ({describe_bands(own)}) differ from those of "
                f"the first ({describe_bands(known)}).{TO_POOL}"
            )


def _check_shared_bands(cubes: Sequence[Cube], good: Array, used: Array) -> None:
    """Refuse used images that would cost the others many bands."""
    usual = 2 * good[used].sum(axis=0) >= used.sum()
    if np.count_nonzero(good.all(axis=0)) < (1 - MAX_RANGE_LOST) * good[used].sum(axis=1).max():
        usual = good[used].any(axis=0)
    lacking = usual & ~good
    n_lost = np.count_nonzero(lacking.any(axis=0))
    if n_lost > max(longest_gap(len(usual)), MAX_BANDS_LOST * usual.sum()):
        worst = int(lacking.sum(axis=1).argmax())
        cube = cubes[worst]
        raise refusal(
            f"Only bands that every image has are kept, so {n_lost} of {usual.sum()} would be "
            f"lost. In {describe(cube, worst)}, "
            f"{describe_range(cube, np.flatnonzero(lacking[worst]))} are bad or empty. Leave "
            "that image out."
        )


def open_images(
    cubes: Sequence[Cube],
    wanted: Sequence[Any],
    check_input: bool,
    workspace: Workspace | None = None,
) -> tuple[list[CubeImage], list[Array]]:
    """Return the images in the bands that they share, and masks of the wanted pixels with data."""
    check_same_bands(cubes)
    cubes, seen_intact = _own_copies(cubes)
    scans = map(scan_bands, cubes, seen_intact)
    good, intact = (np.array(masks) for masks in zip(*scans, strict=True))
    # An image with no wanted pixel has no say in the bands.
    used = np.array([mask is True or np.any(mask) for mask in wanted])
    complete = good & intact
    good[~used] = True
    if check_input and used.any():
        _check_shared_bands(cubes, good, used)
    bands = np.flatnonzero(good.all(axis=0))
    if not len(bands):
        raise ValueError("Every band is bad or empty in at least one of the images.")
    images, masks = [], []
    complete = complete[:, bands].all(axis=1).tolist()
    for cube, known, want, is_complete in zip(cubes, intact, wanted, complete, strict=True):
        image = CubeImage(cube, bands, workspace, known, bridge_ranges=not check_input)
        image.is_complete = is_complete
        mask = np.empty(image.shape, bool)
        mask[:] = want
        if not is_complete and mask.any():
            mask &= np.concatenate([strip.usable for strip in image.strips()])
        images.append(image)
        masks.append(mask)
    if not any(mask.any() for mask in masks):
        raise ValueError("There are no pixels to take: each is unlabelled or has no data.")
    return images, masks


def _shared_table(images: Sequence[CubeImage], X: Pixels) -> Array | None:
    """Return the table into which the images were copied, if it holds just the values of ``X``."""
    table: Any = getattr(images[0].cube.data, "base", None)
    if not isinstance(table, np.ndarray) or not _in_memory(images[0].cube):
        return None
    if table.dtype != X.dtype or table.size != len(X) * X.n_bands:
        return None
    for cube in (image.cube for image in images):
        converted = cube.gain is not None or cube.offset is not None
        if converted or getattr(cube.data, "base", None) is not table:
            return None
    return table.reshape(X.shape)


def to_pixels(cubes: Any, *, check_input: bool = True) -> Pixels:
    """Turn one image or several into a table of all their pixels.

    Rows come image by image, row-major. Bands that are bad in any image, and pixels that lack most
    bands or a range of them, are left out. Scattered missing values are interpolated along the
    spectrum.

    Parameters
    ----------
    cubes : Cube, 3-D array, or a list of either
    check_input : bool, default=True
        Refuse an image that would cost the others many bands, and let a fitted model refuse values
        that are unlike those of its training. With False, lost ranges are interpolated too.

    Returns
    -------
    Pixels
        With one group for each image if there are several.

    Examples
    --------
    >>> import numpy as np
    >>> from sk_hsi import to_pixels
    >>> to_pixels([np.ones((2, 3, 5)), np.ones((4, 1, 5))])
    <Pixels: 10 x 5 from 2 image(s)>
    """
    cubes = as_cubes(cubes)
    images, masks = open_images(cubes, [True] * len(cubes), check_input)
    complete = all(image.is_complete for image in images)
    alike = complete and len({(image.shape, image.cube.dtype) for image in images}) == 1
    places = [masks[0].nonzero()] * len(masks) if alike else [mask.nonzero() for mask in masks]
    pixels = pixels_at(images, places, check_input)
    if len(cubes) > 1:
        pixels.groups = pixels.image
        pixels.stack_shape = (len(images), *images[0].shape) if alike else None
    if complete:
        pixels.computed = _shared_table(images, pixels)
    if check_input and pixels.stack_shape and pixels.computed is not None:
        # Any fitted model will ask for these, and at one go they cost far less.
        summaries = summaries_of_stack(pixels.computed.reshape(*pixels.stack_shape, -1))
        for image, summary in zip(images, summaries, strict=True):
            image.summary = summary
    return pixels


def to_cube(pixels: Pixels) -> Cube | list[Cube]:
    """Put each row back in its place, with NaN where there is no row.

    Parameters
    ----------
    pixels : Pixels

    Returns
    -------
    Cube, or a list of them if the rows lie in several images

    Examples
    --------
    >>> import numpy as np
    >>> from sk_hsi import SNV, to_cube, to_pixels
    >>> to_cube(SNV().fit_transform(to_pixels(np.ones((2, 3, 5)))))
    <Cube of 2 x 3 pixels, 5 bands>
    """
    if not isinstance(pixels, Pixels):
        raise TypeError(
            f"to_cube needs Pixels, not {type(pixels).__name__}. Stock transformers return plain "
            "arrays; wrap them in Pixelwise to keep the image."
        )
    values, cubes = np.asarray(pixels), {}
    for image, _, rows in pixels.by_strip():
        if image not in cubes:
            data = np.full((*image.shape, pixels.n_bands), np.nan, pixels.dtype)
            source = image.cube
            cubes[image] = Cube(
                data,
                pixels.wavelengths,
                widths=None
                if source.widths is None or pixels.bands is None
                else source.widths[pixels.bands],
                crs=source.crs,
                transform=source.transform,
                name=source.name,
                files=source.files,
            )
        cubes[image].data[pixels.row[rows], pixels.col[rows]] = values[rows]
    return list(cubes.values()) if len(cubes) != 1 else cubes.popitem()[1]


def table_as_images(X: Array, image_shape: Sequence[int]) -> Pixels:
    """View a finite table as one or more row-major images of the same shape."""
    if len(image_shape) != 2:
        raise ValueError(f"image_shape is (rows, cols), without the bands: got {image_shape}.")
    rows, cols = image_shape
    if min(rows, cols) < 1 or len(X) % (rows * cols):
        raise ValueError(
            f"X has {len(X)} rows, which is not a whole number of images of "
            f"image_shape=({rows}, {cols})."
        )
    bands = np.arange(X.shape[1])
    images = [
        CubeImage(Cube(data), bands, intact=np.ones(len(bands), bool))
        for data in X.reshape(-1, rows, cols, X.shape[1])
    ]
    places = [tuple(np.indices(image_shape).reshape(2, -1))] * len(images)
    return pixels_at(images, places, check_input=False)
