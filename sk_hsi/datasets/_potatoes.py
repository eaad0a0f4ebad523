"""Simulated potatoes on a belt."""

from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter
from sklearn.utils import Bunch, check_random_state

from ..core import Cube
from ..core._blocks import Array
from ._absorbance import absorbance_of, random_bands

# Absorption bands as (centre, standard deviation) in nm, and depth. They are plausible for water,
# starch and skin, and are not measurements.
WATER = [(975, 35, 0.12), (1195, 45, 0.25), (1450, 65, 1.1), (1780, 90, 0.5)]
STARCH = [(1210, 25, 0.05), (1570, 45, 0.12)]
DEFECTS = {
    "sound": [],
    "green": [(900, 70, 0.07), (1150, 25, 0.025)],
    "scab": [(1450, 65, -0.13), (1100, 160, 0.06), (1660, 30, 0.04)],
    "rot": [(1400, 35, 0.09), (1570, 45, -0.06), (980, 35, 0.03)],
}
NOISE = 0.004


def _texture(rng: np.random.RandomState, shape: tuple[int, int], scale: float) -> Array:
    field = gaussian_filter(rng.normal(size=shape), scale * min(shape))
    return (field - field.mean()) / field.std()


def _potato(
    rng: np.random.RandomState, shape: tuple[int, int], wavelengths: Array, defect: Any
) -> tuple[Array, Array]:
    """Return the image of one potato, and which of its pixels show the potato."""
    down, across = np.meshgrid(*(np.linspace(-1, 1, n) for n in shape), indexing="ij")
    radii, shift = rng.uniform(0.62, 0.82, 2), rng.uniform(-0.06, 0.06, 2)
    radius = np.hypot((down - shift[0]) / radii[0], (across - shift[1]) / radii[1])
    radius += 0.03 * _texture(rng, shape, 0.12)
    inside = radius < 1
    shading = 0.45 + 0.55 * np.sqrt(1 - radius[inside] ** 2)

    # Each potato has a spectrum of its own, which is what a random pixel split learns by heart.
    traits = random_bands(rng, 0.013)
    amounts = [
        np.ones(shape),
        rng.normal(1, 0.06) + 0.03 * _texture(rng, shape, 0.08),
        rng.normal(1, 0.15) + 0.1 * _texture(rng, shape, 0.05),
        rng.uniform(0.7, 1.3) * np.maximum(1 + 0.4 * _texture(rng, shape, 0.1), 0),
    ]
    spectra = [absorbance_of(wavelengths, bands) for bands in (traits, WATER, STARCH, defect)]
    absorbance = np.stack(amounts, axis=2)[inside] @ np.stack(spectra)

    image = np.empty((*shape, len(wavelengths)), np.float32)
    image[:] = 0.05 + 0.01 * (wavelengths - 900) / 800
    image[inside] = rng.uniform(0.65, 0.85) * shading[:, None] * np.exp(-absorbance)
    image += NOISE * np.random.default_rng(rng.randint(2**31)).standard_normal(image.shape, "f4")
    return image.clip(0, 1), inside


def make_potatoes(
    n_potatoes: int = 40,
    *,
    shape: tuple[int, int] = (40, 32),
    n_bands: int = 224,
    random_state: Any = None,
) -> Bunch:
    """Simulate line-scan images of potatoes in four classes, from 900 to 1700 nm.

    Each image holds one shaded potato on a dark belt. Potatoes differ from each other about as
    much as classes do, so a random split of the pixels overrates a model.

    Parameters
    ----------
    n_potatoes : int, default=40
        The classes take turns.
    shape : (int, int), default=(40, 32)
        The lines and columns of each image.
    n_bands : int, default=224
    random_state : int, RandomState or None

    Returns
    -------
    Bunch
        ``cubes``, of reflectance; ``labels``, with 0 for the belt; and ``class_names``, a dict from
        label to name.

    References
    ----------
    The set-up follows Schliebitz, Tapken and Atzmueller, LWDA 2023, whose data are not public.

    Examples
    --------
    >>> from sk_hsi import make_potatoes
    >>> make_potatoes(4, random_state=0).class_names
    {1: 'sound', 2: 'green', 3: 'scab', 4: 'rot'}
    """
    if n_potatoes < 1 or n_bands < 1 or min(shape) < 4:
        raise ValueError("make_potatoes needs a potato, a band and images of at least 4 x 4.")
    rng, wavelengths = check_random_state(random_state), np.linspace(900, 1700, n_bands)
    names = dict(enumerate(DEFECTS, start=1))
    cubes, labels = [], []
    for number in range(n_potatoes):
        label = number % len(names) + 1
        image, inside = _potato(rng, shape, wavelengths, DEFECTS[names[label]])
        cubes.append(Cube(image, wavelengths, name=f"potato_{number:03}"))
        labels.append(inside * np.uint8(label))
    return Bunch(cubes=cubes, labels=labels, class_names=names)
