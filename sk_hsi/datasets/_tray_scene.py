"""One simulated tray: where its objects lie, what they reflect, and what a camera counts."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import binary_dilation, gaussian_filter
from scipy.signal import fftconvolve

from ..core._blocks import Array
from ._absorbance import absorbance_of, random_bands

# Absorption bands as (centre, standard deviation) in nm, and depth. They are plausible for oil,
# water, protein and the other materials, and are not measurements.
KERNEL = [(930, 25, 0.05), (1205, 35, 0.4), (1460, 75, 0.65), (1725, 45, 0.6)]
VARIETIES = {
    "carmel": [(1205, 30, 0.05), (1390, 25, 0.03)],
    "mission": [(1450, 50, 0.07), (975, 35, 0.03)],
    "nonpareil": [(1510, 30, 0.05), (1100, 60, 0.03)],
    "padre": [(1580, 40, 0.05), (1300, 40, 0.03)],
    "sonora": [(1020, 30, 0.05), (1660, 25, 0.04)],
}
FOREIGN_BODIES = {
    "plastic": [(1130, 15, 0.2), (1195, 18, 0.5), (1400, 22, 0.35), (1680, 25, 0.9)],
    "stone": [(900, 350, 0.5), (1410, 15, 0.1)],
    "wood": [(1210, 45, 0.15), (1480, 70, 0.55), (1590, 70, 0.25)],
}
MATERIALS = {name: KERNEL + bands for name, bands in VARIETIES.items()} | FOREIGN_BODIES
TRAY_LEVELS = {"dark": 0.05, "bright": 0.85}
GAP = 3
REFERENCE_LINES = 10


def outline(rng: np.random.RandomState, radius: float, is_long: bool) -> Array:
    """Return the height of an ellipsoid at a random angle: 1 at its top, and 0 around it."""
    length, width = radius * rng.uniform(0.9, 1.1, 2) * ((2.5, 0.7) if is_long else (1.15, 0.85))
    angle, reach = rng.uniform(0, np.pi), int(length) + GAP
    down, across = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    along = down * np.cos(angle) + across * np.sin(angle)
    aside = across * np.cos(angle) - down * np.sin(angle)
    return np.sqrt(np.maximum(1 - (along / length) ** 2 - (aside / width) ** 2, 0))


def find_place(
    rng: np.random.RandomState, taken: Array, inside: Array, touches: bool
) -> tuple[slice, slice]:
    """Return a window for an object, against another one if asked and possible, or else apart."""

    def overlap(margin: int) -> Array:
        grown = binary_dilation(inside, np.ones((2 * margin + 1,) * 2, bool))
        return fftconvolve(taken * 1.0, grown[::-1, ::-1] * 1.0, "valid").round()

    places = np.empty((0, 2), int)
    if min(taken.shape) >= len(inside):
        if touches:
            places = np.argwhere((overlap(0) == 0) & (overlap(1) >= 4))
        if not len(places):
            places = np.argwhere(overlap(GAP) == 0)
    if not len(places):
        raise ValueError(
            f"The objects do not fit on a tray of {taken.shape[0]} x {taken.shape[1]} pixels. Give "
            "a larger shape, or a smaller n_objects or radius."
        )
    top, left = places[rng.randint(len(places))]
    return slice(top, top + len(inside)), slice(left, left + len(inside))


def lay_out(
    rng: np.random.RandomState,
    shape: tuple[int, int],
    count: int,
    radius: float,
    touching: float,
    long: float,
) -> tuple[Array, Array]:
    """Return an image of object numbers, counted from 1 by first pixel, and one of heights."""
    placed, heights = np.zeros(shape, np.int32), np.zeros(shape)
    # Long objects go first, while there is room for them.
    for number in range(count):
        height = outline(rng, radius, number < round(long * count))
        touches = number >= count - round(touching * count)
        window = find_place(rng, placed > 0, height > 0, touches)
        placed[window][height > 0] = number + 1
        heights[window] += height
    first_pixels = np.unique(placed, return_index=True)[1]
    return first_pixels.argsort().argsort().astype(np.int32)[placed], heights


def reflectance_of(
    rng: np.random.RandomState,
    objects: Array,
    heights: Array,
    materials: Sequence[str],
    wavelengths: Array,
    tray: str,
    batch_effect: float,
) -> Array:
    """Return what a tray reflects, given the material of each of its objects."""
    image = np.empty((*objects.shape, len(wavelengths)), np.float32)
    image[:] = TRAY_LEVELS[tray] * rng.uniform(0.95, 1.05) + 0.01 * (wavelengths - 900) / 800
    batch = absorbance_of(wavelengths, random_bands(rng, 0.004 * batch_effect))
    texture = gaussian_filter(rng.normal(size=objects.shape), 1.5)
    for number, material in enumerate(materials, start=1):
        inside = objects == number
        own = absorbance_of(wavelengths, random_bands(rng, 0.006))
        depth = rng.normal(1, 0.03) + 0.1 * texture[inside, None]
        absorbance = depth * absorbance_of(wavelengths, MATERIALS[material]) + own + batch
        shading = 0.45 + 0.55 * heights[inside, None]
        image[inside] = rng.uniform(0.55, 0.7) * shading * np.exp(-absorbance)
    return image


def record(
    rng: np.random.RandomState, image: Array, wavelengths: Array, uneven_light: float, noise: float
) -> tuple[Array, Array, Array]:
    """Return the 12-bit counts of a scene, a white panel and the closed shutter."""
    rows, cols, n_bands = image.shape
    across, along = np.linspace(-1, 1, cols)[:, None], np.linspace(-1, 1, rows)[:, None, None]
    lamp = rng.uniform(2200, 3200) * np.exp(-(((wavelengths - rng.normal(1280, 25)) / 480) ** 2))
    falloff = 1 - 0.35 * (across - rng.uniform(-0.15, 0.15)) ** 2
    signal = (lamp * falloff * rng.normal(1, 0.02, (cols, n_bands))).astype(np.float32)
    level = rng.uniform(180, 300) + rng.normal(0, 6, (cols, n_bands))
    # The panel does not show this part of the light, so calibration cannot remove it.
    angle = rng.uniform(0, 2 * np.pi)
    light = 1 + uneven_light * (along * np.cos(angle) + across * np.sin(angle)) / 2
    generator = np.random.default_rng(rng.randint(2**31))

    def count(reflectance: Array) -> Array:
        errors = 2000 * noise * generator.standard_normal(reflectance.shape, np.float32)
        return (reflectance * signal + level + errors).round().clip(0, 4095).astype(np.uint16)

    panel = np.ones((REFERENCE_LINES, cols, n_bands), np.float32)
    return count(image * light), count(panel), count(0 * panel)
