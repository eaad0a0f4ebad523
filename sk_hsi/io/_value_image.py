"""Read an image that holds a measured value for each pixel."""

import numpy as np

from ._label_image import LabelImage
from ._raster import Raster


def _scaling(raster: Raster) -> tuple[float, float]:
    if raster.scale_factor is not None:
        # It is for reflectance, and comes along when a cube's ENVI header is copied for labels.
        return 1, 0
    gain = 1 if raster.gain is None else np.ravel(raster.gain)[0]
    return gain, 0 if raster.offset is None else np.ravel(raster.offset)[0]


def _has_legend(raster: Raster) -> bool:
    return bool(raster.class_names or raster.colours) or raster.label_table is not None


def may_hold_values(raster: Raster) -> bool:
    """Tell whether a raster is one band of floats or scaled integers, with no legend."""
    if raster.data.shape[2] != 1 or _has_legend(raster):
        return False
    return raster.data.dtype.kind == "f" or _scaling(raster) != (1, 0)


def value_image(raster: Raster, unlabelled: int | None) -> LabelImage:
    """Return the values after the file's gain and offset, with NaN for no data."""
    if raster.data.shape[2] != 1:
        raise ValueError(f"It has {raster.data.shape[2]} bands, and an image of values has one.")
    if raster.class_names:
        raise ValueError("It holds named classes, and not values.")
    stored = raster.data[:][..., 0]
    gain, offset = _scaling(raster)
    values = stored.astype(float) * gain + offset
    for mark in [float(mark) for mark in (raster.nodata, unlabelled) if mark is not None]:
        # As a Python float, the mark is rounded to the precision in which it was stored.
        with np.errstate(over="ignore"):
            values[stored == mark] = np.nan
    return LabelImage(values, quantity=next(iter(raster.band_names), None))
