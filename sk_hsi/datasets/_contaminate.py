"""The defects of a poor camera, added on purpose."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from ..core._cube import Cube, as_cube, is_several

# Noise variance, scatter factor, largest scatter offset, share of spikes, share of dead elements.
LEVELS = {
    "low": (0.0004, 0.9, 0.02, 0.005, 0.008),
    "medium": (0.0012, 0.7, 0.04, 0.010, 0.016),
    "high": (0.0020, 0.5, 0.06, 0.015, 0.024),
}
SCATTERED_SHARE = 0.24


def contaminate(cube: Any, level: str = "low", *, random_state: Any = None) -> Cube | list[Cube]:
    """Add scatter, noise, spikes and dead detector elements to a copy of a cube.

    The damage is defined for values from 0 to 1. A cube that leaves that range is scaled into it,
    damaged, and scaled back, so the result is in the units of the input.

    Parameters
    ----------
    cube : Cube, 3-D array, or a list of either
    level : {"low", "medium", "high"}, default="low"
        Noise of variance 0.0004, 0.0012 or 0.002. On 24% of the spectra, a factor of 0.9, 0.7 or
        0.5 and an offset within 0.02, 0.04 or 0.06. Spikes in 0.5, 1 or 1.5% of the values and
        0.8, 1.6 or 2.4% of the elements dead, each set to 0 or 1.
    random_state : int, RandomState or None

    Returns
    -------
    Cube, or a list of them

    References
    ----------
    Schliebitz, Tapken and Atzmueller, LWDA 2023. The offsets, the values between their extremes,
    and the final clipping are ours.

    Examples
    --------
    >>> import numpy as np
    >>> from sk_hsi import contaminate
    >>> dirty = np.asarray(contaminate(np.full((50, 50, 50), 0.5), "high", random_state=0))
    >>> round(float(np.isin(dirty, [0, 1]).mean()), 2)
    0.04
    """
    if level not in LEVELS:
        raise ValueError(f"level must be 'low', 'medium' or 'high', not {level!r}.")
    seeds = check_random_state(random_state)
    if is_several(cube):
        return [_contaminate(as_cube(one), level, seeds) for one in cube]
    return _contaminate(as_cube(cube), level, seeds)


def _contaminate(cube: Cube, level: str, seeds: np.random.RandomState) -> Cube:
    variance, factor, offset, spike_share, dead_share = LEVELS[level]
    rng, clean = np.random.default_rng(seeds.randint(2**31)), np.asarray(cube)
    known = np.isfinite(clean)
    low, high = clean.min(where=known, initial=np.inf), clean.max(where=known, initial=-np.inf)
    low, span = (0, 1) if low >= 0 and high <= 1 else (low, high - low or 1)
    values = (clean - low) / span

    def choose(size: int, share: float) -> Any:
        return rng.choice(size, round(share * size), replace=False)

    spectra = values.reshape(-1, cube.shape[2])
    rows = choose(len(spectra), SCATTERED_SHARE)
    spectra[rows] = factor * spectra[rows] + rng.uniform(-offset, offset, (len(rows), 1))
    values += variance**0.5 * rng.standard_normal(values.shape, values.dtype)
    spikes = choose(values.size, spike_share)
    values.flat[spikes] = rng.integers(2, size=len(spikes))
    dead = choose(values[0].size, dead_share)
    values.reshape(len(values), -1)[:, dead] = rng.integers(2, size=len(dead))
    return cube.with_data(np.where(known, values.clip(0, 1) * span + low, np.nan))
