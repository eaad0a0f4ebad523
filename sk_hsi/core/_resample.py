"""Cubes and tables in the bands of another camera."""

import warnings

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from ._banded import multiply, tiles_of
from ._blocks import Array, rows_per_block, sum_blocks
from ._cube import Cube
from ._image import CubeImage
from ._lines import Lines
from ._match import WIDTH_RATIO
from ._record import input_of, used_columns, wavelengths_of
from ._responses import Bands, resampling_matrix
from ._values import describe, summary_of

LEAVE_OUT = "Leave those bands out of the wavelengths that you ask for."
TRAIN_WITHOUT = "Train the model without those bands, for example behind BandSelector(exclude=)."


class ResampledLines(Lines):
    """Weighted sums of some bands of a cube, computed when they are read."""

    def __init__(self, cube: Cube, bands: Array, matrix: Array) -> None:
        self._image, self._tiles = CubeImage(cube, bands), tiles_of(matrix, cube.dtype)
        self.shape, self.dtype = (*cube.shape[:2], matrix.shape[1]), cube.dtype

    def _fill(self, start: int, out: Array) -> None:
        strip = self._image._compute(start, start + len(out))
        given, table = strip.table, out.reshape(-1, self.shape[2])
        sum_blocks(
            lambda rows: multiply(given[rows], self._tiles, table[rows]),
            len(given),
            rows_per_block(given.shape[1]),
        )
        out[~strip.usable] = np.nan

    def _read(self, start: int, stop: int) -> Array:
        out, step = np.empty((stop - start, *self.shape[1:]), self.dtype), self._image.strip_lines
        for top in range(0, len(out), step):
            self._fill(start + top, out[top : top + step])
        return out


def bands_of_cube(cube: Cube) -> Bands:
    """Return the bands of a cube that is to be resampled."""
    if cube.wavelengths is None:
        raise ValueError(
            f"There are no wavelengths in {describe(cube)}, so it cannot be resampled. Add them to "
            "its file, or use Cube(values, wavelengths)."
        )
    return known_bands(cube.wavelengths, cube.widths)


def known_bands(centres: Array, widths: Array | None) -> Bands:
    """Return bands from a file or a record, in which a width of 0 means that it is not known."""
    return Bands(centres, widths if widths is not None and (widths > 0).all() else None)


def resample_cube(cube: Cube, source: Bands, target: Bands, remedy: str = LEAVE_OUT) -> Cube:
    """Return a cube in the target's bands, from the bands that are neither bad nor empty."""
    has_data = np.isfinite(summary_of(cube)[0])
    good = np.flatnonzero(has_data if has_data.any() else cube.good_bands)
    if not len(good):
        raise ValueError(f"Every band of {describe(cube)} is bad.")
    return Cube(
        ResampledLines(
            cube, good, resampling_matrix(source.at(good), target, describe(cube), remedy)
        ),
        target.centres,
        widths=target.widths,
        crs=cube.crs,
        transform=cube.transform,
        name=cube.name,
        files=cube.files,
    )


def resample_for(model: BaseEstimator, cube: Cube) -> Cube:
    """Return a cube in the bands that a fitted model uses. One that has them is left as it is."""
    record = input_of(model)
    if record.wavelengths is None:
        raise ValueError(
            "The model has no record of its wavelengths, so nothing can be resampled to them. Fit "
            "it on data that have wavelengths, or save it with wavelengths=."
        )
    source, target = bands_of_cube(cube), known_bands(record.wavelengths, record.widths)
    same_count = cube.shape[2] == (record.n_cube_bands or len(target.centres))
    if same_count and np.isin(target.centres, source.centres).all():
        return cube
    widths = target.widths_or_spacing()
    used = used_columns(model)
    if used is not None and len(widths) == record.n_features:
        # The steps between the bands that are left say nothing of their widths.
        target = Bands(target.centres, widths).at(np.sort(used))
    resampled = resample_cube(cube, source, target, TRAIN_WITHOUT)
    nearest = abs(source.centres - target.centres[:, None]).argmin(axis=1)
    own, wanted = np.median(source.widths_or_spacing()[nearest]), np.median(widths)
    if own > WIDTH_RATIO * wanted > 0:
        warnings.warn(
            f"The bands of {describe(cube)} are about {own:.3g} nm wide, and the model's "
            f"{wanted:.3g} nm. Resampling cannot restore finer detail: if the model needs that, "
            "resample its training data to the wider bands and train it again.",
            stacklevel=3,
        )
    return resampled


def resample_table_for(model: BaseEstimator, X: pd.DataFrame) -> pd.DataFrame:
    """Do as `resample_for`, on a table whose columns are named by their wavelengths."""
    cube = resample_for(model, Cube(X.to_numpy()[:, None], wavelengths_of(X), name="the table"))
    names = [str(centre) for centre in bands_of_cube(cube).centres]
    if len(trained := getattr(model, "feature_names_in_", ())) == len(names):
        names = list(trained)
    return pd.DataFrame(cube.read()[:, 0], X.index, names)
