"""From cubes to `Pixels`, and back."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ._blocks import Array, all_finite
from ._cube import Cube, as_cubes
from ._groups import group_image
from ._image import CubeImage
from ._pixels import Pixels
from ._spectrum import FILL_SIZE, describe_bands, enough_bands, same_wavelengths

SCAN_VALUES = 2**24


def find_data(cube: Cube) -> tuple[Array, Array, bool]:
    """Return which pixels have data, which bands are good and have any, and if none is missing."""
    rows, cols, n_bands = cube.shape
    good = np.ones(n_bands, bool)
    good[cube.bad_bands] = False
    if cube.data.dtype.kind != "f" and cube.nodata is None:
        return np.ones((rows, cols), bool), good, True
    step = max(SCAN_VALUES // (cols * n_bands), 1)
    n_present, seen = None, np.zeros(n_bands, bool)
    for start in range(0, rows, step):
        values = cube.read(start, start + step)
        if all_finite(values, FILL_SIZE):
            seen[:] = True
            continue
        if n_present is None:
            n_present = np.full((rows, cols), n_bands, np.int32)
        finite = (abs(values) < FILL_SIZE) & good
        n_present[start : start + step] = np.count_nonzero(finite, axis=2)
        seen |= finite.any(axis=(0, 1))
    if n_present is None:
        return np.ones((rows, cols), bool), good, True
    pixels = enough_bands(n_present, np.count_nonzero(good & seen))
    # An empty image says nothing about the bands.
    return pixels, good & seen if pixels.any() else good, False


def check_same_bands(cubes: Sequence[Cube]) -> None:
    """Refuse cubes whose bands differ in number or in wavelength."""
    known = next((cube.wavelengths for cube in cubes if cube.wavelengths is not None), None)
    for number, cube in enumerate(cubes):
        name = cube.name or number
        if cube.shape[2] != cubes[0].shape[2]:
            raise ValueError(
                f"Image {name} has {cube.shape[2]} bands, but the first has {cubes[0].shape[2]}."
            )
        own = cube.wavelengths
        if known is not None and own is not None and not same_wavelengths(known, own):
            raise ValueError(
                f"The wavelengths of image {name} ({describe_bands(own)}) differ from those of "
                f"the first ({describe_bands(known)})."
            )


def pixels_at(images: Sequence[CubeImage], places: Sequence[tuple[Array, ...]]) -> Pixels:
    """Build `Pixels` from the rows and columns wanted in each image."""
    bands = images[0].bands
    known = [image.cube.wavelengths for image in images if image.cube.wavelengths is not None]
    row, col = (np.concatenate(axis) for axis in zip(*places, strict=True))
    return Pixels(
        images=dict(enumerate(images)),
        image=np.repeat(np.arange(len(images), dtype=np.int32), [len(p[0]) for p in places]),
        row=row,
        col=col,
        state=np.zeros(len(row), np.uint8),
        n_bands=len(bands),
        dtype=np.result_type(*{image.cube.dtype for image in images}),
        wavelengths=known[0][bands] if known else None,
        bands=bands,
    )


def _select(cubes: Sequence[Cube], wanted: Sequence[Any]) -> tuple[Pixels, list[Array]]:
    """Return the wanted pixels that have data, and a mask of them for each image."""
    check_same_bands(cubes)
    has_data, good, complete = zip(*map(find_data, cubes), strict=True)
    masks = [mask & want for mask, want in zip(has_data, wanted, strict=True)]
    places = [mask.nonzero() for mask in masks]
    used = [bands for bands, (row, _) in zip(good, places, strict=True) if len(row)]
    if not used:
        raise ValueError("There are no pixels to take: each is unlabelled or has no data.")
    bands = np.flatnonzero(np.all(used, axis=0))
    if not len(bands):
        raise ValueError("Every band is bad or empty in at least one of the images.")
    images = [CubeImage(cube, bands, complete=c) for cube, c in zip(cubes, complete, strict=True)]
    return pixels_at(images, places), masks


def to_pixels(cubes: Any) -> Pixels:
    """Turn one image or several into a table of all their pixels.

    Rows come image by image, row-major. Bands that are bad in any image, and pixels that lack most
    bands, are left out. Scattered missing values are interpolated along the spectrum.

    Parameters
    ----------
    cubes : Cube, 3-D array, or a list of either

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
    pixels, _ = _select(cubes, [True] * len(cubes))
    if len(cubes) > 1:
        pixels.groups = pixels.image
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


def _planes(planes: Any, cubes: Sequence[Cube], what: str) -> list[Any]:
    """Return one 2-D array-like for each cube."""
    listed = isinstance(planes, list | tuple) and len(planes) and np.ndim(planes[0]) == 2
    stacked = len(cubes) > 1 and getattr(planes, "ndim", 0) == 3
    planes = list(planes) if listed or stacked else [planes]
    if len(planes) != len(cubes):
        raise ValueError(f"Got {len(cubes)} cube(s) but {len(planes)} {what} image(s).")
    for number, (plane, cube) in enumerate(zip(planes, cubes, strict=True)):
        if np.shape(plane) != cube.shape[:2]:
            raise ValueError(
                f"The {what} image of cube {cube.name or number} has shape {np.shape(plane)}, "
                f"but the cube has {cube.shape[0]} rows and {cube.shape[1]} columns."
            )
    return planes


def is_labelled(plane: Any, ignore: Any) -> Array:
    if np.isscalar(ignore) and ignore == 0:
        ignore = getattr(plane, "unlabelled", 0)
    labels = np.asarray(plane)
    labelled = ~pd.isna(labels)
    if labels.dtype.kind in "OU":
        labelled &= labels != ""
    for value in np.atleast_1d([] if ignore is None else ignore).tolist():
        labelled &= labels != value
    return labelled


def labelled_pixels(
    cubes: Any, labels: Any, groups: Any = "auto", ignore: Any = 0
) -> tuple[Pixels, Array, Array]:
    """Return the labelled pixels, their classes, and groups that make a split honest.

    Parameters
    ----------
    cubes : Cube, 3-D array, or a list of either
    labels : 2-D array, or a list with one for each cube
        Numbers or strings.
    groups : {"auto", "image", "object", "block"}, or images of ids, default="auto"
        ``"object"`` is one group for each connected labelled region, whatever classes it holds.
        ``"block"`` cuts each image into about 50 squares. ``"auto"`` is ``"image"`` for several
        images; for one it is ``"object"``, or ``"block"`` if the labels are scattered points.
        Ids that you give are used as they are, so the same id in two images is one group.
    ignore : label, list of labels or None, default=0
        What marks an unlabelled pixel. NaN and the empty string always do. For a `LabelImage`,
        0 stands for its own ``unlabelled``.

    Returns
    -------
    X : Pixels
    y, groups : ndarray of shape (n_pixels,)

    Examples
    --------
    >>> import numpy as np
    >>> from sk_hsi import labelled_pixels
    >>> cubes = [np.ones((1, 3, 5)), np.ones((1, 2, 5))]
    >>> labelled_pixels(cubes, [np.array([[1, 0, 2]]), np.array([[2, 2]])])
    (<Pixels: 4 x 5 from 2 image(s)>, array([1, 2, 2, 2]), array([0, 0, 1, 1]))
    """
    cubes = as_cubes(cubes)
    labels = _planes(labels, cubes, "label")
    labelled = [is_labelled(plane, ignore) for plane in labels]
    X, masks = _select(cubes, labelled)

    def picked(planes: Sequence[Array]) -> Array:
        return np.concatenate([np.asarray(p)[m] for p, m in zip(planes, masks, strict=True)])

    if isinstance(groups, str):
        local = picked([group_image(mask, groups, len(cubes)) for mask in labelled])
        X.groups = pd.factorize(X.image.astype(np.int64) << 32 | local, sort=True)[0]
    else:
        X.groups = picked(_planes(groups, cubes, "group"))
    return X, picked(labels), X.groups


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
        CubeImage(Cube(data), bands, complete=True)
        for data in X.reshape(-1, rows, cols, X.shape[1])
    ]
    return pixels_at(images, [tuple(np.indices(image_shape).reshape(2, -1))] * len(images))
