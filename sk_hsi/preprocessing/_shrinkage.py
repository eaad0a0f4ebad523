"""Wavelet shrinkage with BayesShrink thresholds.

PyWavelets defines each transform. We apply it as banded matrices, which BLAS runs faster.
"""

from functools import lru_cache

import numpy as np
import pywt

from ..core._blocks import Array, map_rows, sum_blocks
from ..core._linear import BandedMatrix
from ..core._spectrum import Runs

# The median of |x| for a standard normal x.
MEDIAN_DEVIATION = 0.6744897501960817

Pair = tuple[BandedMatrix, BandedMatrix]


def n_levels(size: int, wavelet: str, levels: int | None) -> int:
    """Return the given number of levels, or as many as the signal holds, and at least one."""
    return levels or max(pywt.dwt_max_level(size, wavelet), 1)


def _noise_variance(finest: Array) -> Array:
    """Estimate the noise of each row from its finest details."""
    # NumPy's sort is vectorised, and faster than its median.
    ordered, n = np.sort(np.abs(finest)), finest.shape[1]
    median = (ordered[:, (n - 1) // 2] + ordered[:, n // 2]) / 2
    return np.square(median / MEDIAN_DEVIATION, dtype=float)


def _noise_part(details: Array, noise: Array) -> Array:
    """Return, in place, what soft thresholding would remove from each row of details."""
    signal = np.einsum("ij,ij->i", details, details) / details.shape[1] - noise
    limit = np.divide(noise, np.sqrt(np.abs(signal)), np.full_like(noise, np.inf), where=signal > 0)
    limit = limit.astype(details.dtype)[:, None]
    return np.maximum(np.minimum(details, limit, out=details), -limit, out=details)


@lru_cache(maxsize=32)
def _detail_matrices(size: int, wavelet: str, levels: int, dtype: np.dtype) -> list[Pair]:
    """Return the maps to and from the details of each level, finest first."""
    approximation, pairs, sizes = np.eye(size), [], []
    for _ in range(levels):
        sizes.append(approximation.shape[1])
        approximation, analysis = pywt.dwt(approximation, wavelet)
        synthesis = pywt.idwt(None, np.eye(analysis.shape[1]), wavelet)[:, : sizes[-1]]
        for finer in sizes[-2::-1]:
            synthesis = pywt.idwt(synthesis, None, wavelet)[:, :finer]
        pairs.append((BandedMatrix(analysis, dtype), BandedMatrix(synthesis, dtype)))
    return pairs


def shrink_spectra(X: Array, runs: Runs, wavelet: str, levels: int | None) -> Array:
    """Denoise each row, and each run of bands in it, on its own."""

    def fill(block: Array, out: Array) -> None:
        out[:] = block
        for start, stop in runs:
            depth = n_levels(stop - start, wavelet, levels)
            pairs = _detail_matrices(stop - start, wavelet, depth, out.dtype)
            centred = block[:, start:stop] - block[:, start : start + 1]
            details = [analysis.apply(centred) for analysis, _ in pairs]
            noise = _noise_variance(details[0])
            for level, (_, synthesis) in zip(details, pairs, strict=True):
                out[:, start:stop] -= synthesis.apply(_noise_part(level, noise), centred)

    return map_rows(fill, X)


@lru_cache(maxsize=128)
def _halving_matrices(size: int, wavelet: str, dtype: np.dtype) -> tuple[Pair, Pair]:
    """Return one level's low- and high-pass maps, and their inverses."""
    low, high = pywt.dwt(np.eye(size), wavelet)
    unit = np.eye(low.shape[1])
    up = (pywt.idwt(unit, None, wavelet)[:, :size], pywt.idwt(None, unit, wavelet)[:, :size])
    return (
        (BandedMatrix(low, dtype), BandedMatrix(high, dtype)),
        (BandedMatrix(up[0], dtype), BandedMatrix(up[1], dtype)),
    )


def _noise_in_planes(
    planes: Array, wavelet: str, levels: int, measured: Array | slice, noise: Array | None = None
) -> Array:
    """Return the noise in images of shape (bands, rows, cols), judged by the measured details."""
    row_down, row_up = _halving_matrices(planes.shape[1], wavelet, planes.dtype)
    col_down, col_up = _halving_matrices(planes.shape[2], wavelet, planes.dtype)
    halves = [matrix.apply_down(planes) for matrix in row_down]
    parts = [[matrix.apply(half) for matrix in col_down] for half in halves]
    if noise is None:
        noise = _noise_variance(parts[1][1].reshape(len(planes), -1)[:, measured])
    for details in (parts[0][1], *parts[1]):
        _noise_part(details.reshape(len(planes), -1), noise)
    if levels > 1:
        parts[0][0] = _noise_in_planes(parts[0][0], wavelet, levels - 1, measured, noise)
    else:
        parts[0][0].fill(0)
    halves = [col_up[0].apply(low) + col_up[1].apply(high) for low, high in parts]
    return row_up[0].apply_down(halves[0]) + row_up[1].apply_down(halves[1])


def shrink_bands(image: Array, wavelet: str, levels: int | None, usable: Array) -> Array:
    """Denoise each band of a (rows, cols, bands) image on its own."""
    depth = n_levels(min(image.shape[:2]), wavelet, levels)
    out = np.empty_like(image, order="C")
    # Filled-in areas are free of noise, and would pull its estimate down to zero.
    measured: Array | slice = slice(None)
    if usable.any() and not usable.all():
        cover = pywt.dwt2(usable.astype(float), wavelet)[0].reshape(-1)
        measured = cover >= 0.75 * cover.max()

    def fill(bands: slice) -> None:
        planes = np.moveaxis(image[..., bands], 2, 0)
        centred = np.subtract(planes, planes[:, :1, :1], order="C")
        noise = _noise_in_planes(centred, wavelet, depth, measured)
        out[..., bands] = image[..., bands] - np.moveaxis(noise, 0, 2)

    sum_blocks(fill, image.shape[2], max(2**18 // image[..., 0].size, 8))
    return out
