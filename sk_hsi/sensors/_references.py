"""White and dark references, reduced to the smallest array that broadcasts against an image."""

from collections.abc import Collection
from typing import Any

import numpy as np

from .._utils._threads import kernel
from ..core._blocks import BLOCK_VALUES, Array, read_only
from ..core._cube import Cube
from ..core._xarray import is_data_array, with_three_dims

# Lines of one panel differ in brightness by less than this share; a frame's rows may not.
LINE_SPREAD = 0.1
# A smooth change from line to line of more than this share is the vignetting of a frame.
FRAME_TREND = 0.02


def as_reference(name: str, reference: Any) -> Cube:
    """View a number, a spectrum, a line or an image as a cube."""
    if isinstance(reference, Cube):
        return reference
    if is_data_array(reference):
        return Cube(with_three_dims(reference))
    values = np.asanyarray(reference)
    if values.ndim > 3 or not values.size or values.dtype.kind not in "iuf":
        raise ValueError(
            f"{name} must be a Cube or numbers of shape (bands,), (cols, bands) or (rows, cols, "
            f"bands), not {values.dtype} of shape {values.shape}."
        )
    return Cube(values[(None,) * (3 - values.ndim)])


@kernel
def _add_lines(lines: Array, total: Array, count: Array, brightness: Array) -> None:
    for i in range(len(lines)):
        level, n_known = 0.0, 0
        for k in range(len(total)):
            known = np.isfinite(lines[i, k])
            value = lines[i, k] if known else 0.0
            total[k] += value
            count[k] += known
            level += value
            n_known += known
        brightness[i] = level / n_known


def mean_line(cube: Cube, whole: bool = False) -> tuple[Array, Array]:
    """Average the lines, or all the pixels, skipping missing values; add each line's brightness."""
    rows, cols, n_bands = cube.shape
    total, count = np.zeros(cols * n_bands), np.zeros(cols * n_bands, np.int32)
    brightness, step = np.empty(rows), max(BLOCK_VALUES // len(total), 1)
    for start in range(0, rows, step):
        lines = read_only(cube.read(start, start + step)).reshape(-1, len(total))
        _add_lines(lines, total, count, brightness[start:])
    sums, counts = (a.reshape(1, cols, n_bands) for a in (total, count))
    if whole:
        sums, counts = (a.sum(axis=1, keepdims=True) for a in (sums, counts))
    with np.errstate(invalid="ignore"):
        return sums / counts, brightness[np.isfinite(brightness)]


def is_uneven(brightness: Array, share: float = LINE_SPREAD) -> bool:
    """Tell whether the lines of a reference are further apart in brightness than a share."""
    return bool(brightness.size and np.ptp(brightness) > share * abs(brightness.mean()))


def _has_trend(brightness: Array) -> bool:
    """Tell a smooth change from noise or flicker, where neighbours differ as much as any lines."""
    if not is_uneven(brightness, FRAME_TREND):
        return False
    return bool(brightness.var() > 2 * np.mean(np.diff(brightness) ** 2))


def _has_pattern(line: Array, mean: Array) -> bool:
    """Tell whether a line of a white panel is further from the mean line than noise would be."""
    return bool(np.nansum(abs(line - mean)) > LINE_SPREAD * np.nansum(abs(mean)))


def reduce_reference(name: str, cube: Cube, layout: str, heights: Collection[int]) -> Array:
    """Return a reference as ``(1 or rows, 1 or cols, 1 or bands)``, with NaN where it is bad.

    ``heights`` are those of the images to calibrate.
    """
    rows = cube.shape[0]
    if layout == "frame":
        values = np.array(cube)
    else:
        values, brightness = mean_line(cube, whole=layout == "spectrum")
        doubt = None
        if name == "white" and is_uneven(brightness):
            doubt = f"has lines over {LINE_SPREAD:.0%} apart in brightness"
        elif rows in heights and (
            _has_trend(brightness) or (name == "white" and _has_pattern(cube.read(0, 1), values))
        ):
            doubt = f"has {rows} lines, as the image has, and they differ by more than noise"
        if doubt and layout == "auto":
            raise ValueError(
                f"The {name} reference {doubt}, so it may be a frame or a scan. Set "
                "layout='lines' to average its lines, or layout='frame' to use it pixel by pixel."
            )
    values[..., cube.bad_bands] = np.nan
    return values


def check_size(shape: tuple[int, ...], *references: Array) -> None:
    """Refuse an image that the references do not cover exactly."""
    for reference in references:
        for what, own, wanted in zip(("rows", "columns"), reference.shape, shape, strict=False):
            if own not in (1, wanted):
                raise ValueError(
                    f"The image has {wanted} {what}, but a reference has {own}. Crop them alike, "
                    "or set layout='spectrum' to average the reference into one spectrum."
                )
