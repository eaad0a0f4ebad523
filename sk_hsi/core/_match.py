"""The one way to match cubes, pixels and tables to the record of a model's input."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from .._utils._advice import AdviceError, Keyword
from ._blocks import Array
from ._cube import Cube, band_axis_hint
from ._image import CubeImage
from ._pixels import Pixels
from ._record import ModelInput, input_of, used_columns, wavelengths_of
from ._spectrum import band_spacing, describe_bands, longest_gap, runs_of, same_wavelengths
from ._values import (
    Examples,
    check_order,
    check_scale,
    describe,
    describe_range,
    plainly_sound,
    refusal,
)

ABSENT = -1
# Bands this many times as wide as those of training are another instrument's.
WIDTH_RATIO = 1.5


def other_wavelengths(what: str, given: Array, trained: Array, more: str = "") -> ValueError:
    """Return the error for input whose bands lie elsewhere."""
    return AdviceError(
        f"The wavelengths of {what} ({describe_bands(given)}) differ from those that the model was "
        f"fitted on ({describe_bands(trained)}){more}.",
        " If it is from another camera, map it with ",
        Keyword("resample", True),
        ", or bring it to the model's bands with SpectralResampler.",
    )


def _by_wavelength(record: ModelInput, cube: Cube, trained: Array, given: Array) -> Array:
    """Return the cube's nearest band to each trained one, if it is the same band."""
    distances = np.abs(given - trained[:, None])
    bands = distances.argmin(axis=1)
    found = distances.min(axis=1) <= min(band_spacing(trained), band_spacing(given)) / 4
    if record.widths is not None and cube.widths is not None:
        own = cube.widths[bands]
        found &= (own <= WIDTH_RATIO * record.widths) & (record.widths <= WIDTH_RATIO * own)
    return np.where(found, bands, ABSENT)


def _by_count(record: ModelInput, image: CubeImage, used: Array | None, what: str) -> Array:
    """Return the bands of a cube that has another number of them, with no wavelengths to go by."""
    n_bands, n_features = image.cube.shape[2], record.n_features
    if used is not None and len(used) == n_bands and n_features:
        bands = np.full(n_features, ABSENT)
        bands[np.sort(used)] = np.arange(n_bands)
        return bands
    good = np.flatnonzero(np.isfinite(image.summary[0]))
    if n_features is None:
        return good if len(good) else np.arange(n_bands)
    if record.bands is None and len(good) == n_features:
        warnings.warn(
            f"The model was fitted on a plain table of {n_features} columns, which are taken to be "
            f"the {n_features} good bands of {what}. Fit it on Pixels, or save it with "
            "wavelengths=, to have its bands checked.",
            stacklevel=2,
        )
        return good
    counted = f" ({len(good)} of them good)" if len(good) < n_bands else ""
    expected = record.n_cube_bands or n_features
    # A table is checked as a cube of one column, whose shape the user never saw.
    hint = band_axis_hint(image.cube.shape, n_bands=expected) if what == "the cube" else ""
    raise ValueError(
        f"{what.capitalize()} has {n_bands} bands{counted}, but the model was fitted on "
        f"{expected} bands.{hint}"
    )


def find_bands(record: ModelInput, image: CubeImage, used: Array | None, what: str) -> Array:
    """Return the cube's band for each of the model's columns. Only unused ones may be ABSENT."""
    cube, trained = image.cube, record.wavelengths
    n_bands, given = cube.shape[2], cube.wavelengths
    if record.bands is None and trained is None and len(image.bands) == record.n_features:
        # A model that knows no bands takes those that were chosen for it.
        return image.bands
    bands = record.bands if n_bands == record.n_cube_bands else None
    if bands is None and n_bands == record.n_features:
        bands = np.arange(n_bands)
    if trained is not None and given is not None:
        if len(trained) != (record.n_features or len(trained)):
            # These were saved for the whole cube, of which the model took the good bands.
            if not same_wavelengths(trained, given):
                raise other_wavelengths(what, given, trained)
        elif bands is None or not same_wavelengths(trained, given[bands]):
            bands = _by_wavelength(record, cube, trained, given)
            needed = np.arange(len(bands)) if used is None else used
            if len(missing := trained[needed[bands[needed] == ABSENT]]):
                more = f": it lacks {describe_bands(missing)}"
                raise other_wavelengths(what, given, trained, more)
    return _by_count(record, image, used, what) if bands is None else bands


def _lost_columns(summary: Array, bands: Array, examples: Array | None) -> Array:
    """Mark the columns that an image lacks: absent, bad, empty, or a range of one fill value."""
    spectra = summary[:, bands]
    mean = spectra[0]
    lost = np.isnan(mean) | (bands == ABSENT)
    if examples is None:
        return lost
    # A constant within the range of training may be a saturated or a white surface.
    filled = (spectra == mean).all(axis=0) & ((mean <= 0) | (mean > 4 * examples.max()))
    if not filled.any():
        return lost
    typical = np.median(abs(examples), axis=0)
    for start, stop in runs_of(filled & (typical > 0)):
        # Water is often cut to zero too, but it is dark beside those bands as well.
        beside = np.nan_to_num(abs(mean[[max(start - 1, 0), min(stop, len(mean) - 1)]])).max()
        is_range = longest_gap(len(bands)) < stop - start < len(bands)
        if is_range and np.ptp(mean[start:stop]) == 0 and beside > typical.mean() / 4:
            lost[start:stop] = True
    return lost


def _check_no_lost_range(cube: Cube, bands: Array, lost: Array, needed: Array) -> None:
    limit = min(longest_gap(len(bands)), max(len(bands) // 4, 1))
    too_many = np.count_nonzero(lost & needed) > max(limit, np.count_nonzero(needed) / 4)
    for start, stop in [(0, len(bands))] if too_many else runs_of(lost):
        wanted = (lost & needed)[start:stop]
        if stop - start > limit and wanted.any():
            raise refusal(
                f"In {describe(cube)}, {describe_range(cube, bands[start:stop][wanted])} are bad "
                "or empty. The model needs them, and so many would have to be invented. Train it "
                "without them, for example behind BandSelector(exclude=)."
            )


class _Columns:
    """Some bands of a cube in any order, read when needed."""

    def __init__(self, cube: Cube, bands: Array) -> None:
        self.cube, self.bands = cube, bands
        self.shape, self.dtype = (*cube.shape[:2], len(bands)), cube.dtype

    def __getitem__(self, lines: slice) -> Array:
        return self.cube.read(lines.start, lines.stop).take(self.bands, axis=2)


def _with_stand_ins(image: CubeImage, record: ModelInput, bands: Array, gone: Array) -> CubeImage:
    """Give an image the model's columns, repeating the nearest band for each that it never uses."""
    cube, bands = image.cube, bands.copy()
    sound = ~gone & np.isfinite(image.summary[0, bands])
    present = np.flatnonzero(sound if sound.any() else ~gone)
    for column in np.flatnonzero(gone):
        bands[column] = bands[present[abs(present - column).argmin()]]
    bad = np.isin(bands, cube.bad_bands)
    whole = Cube(_Columns(cube, bands), record.wavelengths, bad_bands=bad, name=cube.name)
    return CubeImage(
        whole, np.arange(len(bands)), image.workspace, bridge_ranges=image.bridge_ranges
    )


def camera_bands(matched: CubeImage) -> Array:
    """Return the band of the original cube for each column of an image from `match_images`."""
    data = matched.cube.data
    return data.bands[matched.bands] if isinstance(data, _Columns) else matched.bands


def _check_images(
    record: ModelInput, used: Array | None, images: Sequence[CubeImage], bands: Array
) -> Array:
    """Refuse an image for its values, and mark the unused columns that some image lacks."""
    gone, spectra = bands == ABSENT, record.examples
    if spectra is None or not len(spectra):
        spectra = None
    # The record may come from a file, and compiled code checks no index.
    elif (
        spectra.shape[1:] == bands.shape
        and 0 <= bands.min() <= bands.max() < images[0].cube.shape[2]
    ):
        summaries = np.array([image.summary for image in images])
        sound = plainly_sound(
            summaries, np.array(bands, np.intp), np.array(spectra, float, order="C")
        )
        images = [images[n] for n in np.flatnonzero(~sound).tolist()]
    if not images:
        return gone
    needed = np.ones(len(bands), bool) if used is None else np.isin(np.arange(len(bands)), used)
    for image in images:
        lost = _lost_columns(image.summary, bands, spectra)
        # An image with no data at all says nothing about its bands.
        if lost.any() and np.isfinite(image.summary[0]).any():
            _check_no_lost_range(image.cube, bands, lost, needed)
            gone |= lost & ~needed
        if spectra is not None:
            check_scale(image.cube, image.summary, bands[needed], Examples(spectra[:, needed]))
            check_order(image.cube, image.summary, bands[~lost], Examples(spectra[:, ~lost]))
    return gone


def match_images(
    record: ModelInput,
    used: Array | None,
    images: Sequence[CubeImage],
    check: bool = True,
    what: str = "the cube",
) -> list[CubeImage]:
    """Return images of one camera in the model's bands, or refuse one that it cannot be meant for.

    ``used`` lists the only columns that the model needs. ``check`` is for the values.
    """
    described = next((one for one in images if one.cube.wavelengths is not None), images[0])
    bands = find_bands(record, described, used, what)
    gone = _check_images(record, used, images, bands) if check else bands == ABSENT
    if gone.any():
        return [_with_stand_ins(image, record, bands, gone) for image in images]
    return [image.with_bands(bands) for image in images]


def match_pixels(record: ModelInput, used: Array | None, X: Pixels) -> Pixels:
    """Return raw pixels in the model's bands. Of other pixels only the wavelengths are checked."""
    if not X.is_raw or not len(X):
        check_wavelengths(record, X)
        return X
    given = X.raw_images()
    images = match_images(record, used, list(given.values()), X.check_input)
    if all(new is old for new, old in zip(images, given.values(), strict=True)):
        return X
    return X.with_images(dict(zip(given, images, strict=True)))


def check_wavelengths(record: ModelInput, X: object) -> None:
    """Refuse a table whose columns are known to be other bands."""
    trained, given = record.wavelengths, wavelengths_of(X)
    if trained is not None and given is not None and not same_wavelengths(trained, given):
        raise other_wavelengths("X", given, trained)


def match_input(model: BaseEstimator, X: object, check_input: bool = True) -> object:
    """Return `Pixels` or a table of spectra as a fitted model takes them, or refuse them."""
    if isinstance(X, Pixels):
        X = X if check_input else replace(X, check_input=False)
        return replace(match_pixels(input_of(model), used_columns(model), X), check_input=False)
    record, wavelengths = input_of(model), wavelengths_of(X)
    values = np.asarray(X) if isinstance(X, np.ndarray | pd.DataFrame) else np.empty(0)
    is_spectra = values.ndim == 2 and values.size and values.dtype.kind in "fiu"
    # A table without wavelengths is left to the model's own count of columns.
    if not is_spectra or (wavelengths is None and values.shape[1] != record.n_features):
        return X
    cube = Cube(values[:, None], wavelengths, name="the table")
    table = CubeImage(cube, np.arange(cube.shape[2]))
    (image,) = match_images(record, used_columns(model), [table], check_input, "the table")
    if image is table:
        return X
    matched = image.cube.read()[:, 0, image.bands]
    names = getattr(model, "feature_names_in_", None)
    return matched if names is None else pd.DataFrame(matched, columns=names)
