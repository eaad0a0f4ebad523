"""The distance of spectra from the nearest class, and the limit beyond which they are unknown."""

import numpy as np
from scipy.spatial.distance import pdist
from sklearn.covariance import ledoit_wolf_shrinkage

from .._utils._threads import take_threads
from ..core._blocks import Array, map_rows

N_FOLDS = 10
# Thousands of pixels from a few images seem to fix even the weakest directions, in which the next
# image then differs. So the estimated shrinkage, which takes rows as independent, has a floor.
LEAST_SHRINKAGE = 1e-3
# With fewer held-out distances than this above the threshold, it is extrapolated from the tail.
TAIL_ROWS = 10


def class_distances(spectra: Array, origin: Array, whitening: Array, centres: Array) -> Array:
    """Return the Mahalanobis distance of each spectrum from the nearest centre.

    That is the least of ``norm((spectrum - origin) @ whitening - centre)`` over the centres.
    """
    places = (spectra - origin.astype(spectra.dtype)) @ whitening.astype(spectra.dtype)
    closeness = places @ centres.T.astype(places.dtype) - (centres**2).sum(axis=1) / 2
    places -= centres[closeness.argmax(axis=1)]
    return np.sqrt(np.einsum("ij,ij->i", places, places))


def distances_in_blocks(X: Array, origin: Array, whitening: Array, centres: Array) -> Array:
    """Do as `class_distances`, for a table of any size and type."""

    def fill(block: Array, out: Array) -> None:
        out[:] = class_distances(block, origin, whitening, centres)

    return map_rows(fill, X, shape=())


def estimate_shrinkage(X: Array, classes: Array) -> float:
    """Return Ledoit and Wolf's shrinkage for the covariance within classes."""
    residuals = _within_classes(X, classes)[1]
    size = abs(residuals).max() or 1
    estimate = ledoit_wolf_shrinkage(residuals / size, assume_centered=True)
    return max(float(estimate), LEAST_SHRINKAGE)


def _within_classes(X: Array, classes: Array) -> tuple[Array, Array]:
    """Return the mean of each class that has rows, and each row less its class's mean."""
    present, numbers = np.unique(classes, return_inverse=True)
    means = np.array([X[numbers == number].mean(axis=0) for number in range(len(present))])
    return means, X - means[numbers]


def fit_distance(X: Array, classes: Array, shrinkage: float) -> tuple[Array, Array, Array]:
    """Return the origin, whitening and centres for `class_distances`.

    The classes share one covariance, which is shrunk towards its mean variance in every direction.
    """
    means, residuals = _within_classes(X, classes)
    with take_threads():
        covariance = residuals.T @ residuals / max(len(X) - len(means), 1)
        variances, axes = np.linalg.eigh(covariance)
    # Classes without any spread still need a scale, and rounding must be small on it.
    typical = max(variances.mean(), 1e-8 * np.mean(means**2)) or 1
    whitening = axes / np.sqrt((1 - shrinkage) * variances.clip(0) + shrinkage * typical)
    origin = means.mean(axis=0)
    return origin, whitening, (means - origin) @ whitening


def _deal(classes: Array, groups: Array) -> Array:
    """Return a fold for each row: groups stay whole, and those of one class are spread out."""
    _, first, numbers = np.unique(groups, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(classes[first], kind="stable"))[numbers] % N_FOLDS


def held_out_distances(
    X: Array, classes: Array, groups: Array, parts: Array, shrinkage: float
) -> Array:
    """Return the distances of rows from the classes as they are without those rows' groups.

    A class that lies in one group would vanish with it, so its ``parts`` are held out instead.
    Rows of a class that lies in one part are left out.
    """
    alone = np.array([np.ptp(groups[classes == c]) == 0 for c in range(classes.max() + 1)])
    folds = _deal(classes, np.where(alone[classes], -1 - parts, groups))
    found = [np.empty(0)]
    for fold in np.unique(folds):
        train = folds != fold
        tested = ~train & np.isin(classes, classes[train])
        if tested.any():
            distance = fit_distance(X[train], classes[train], shrinkage)
            found.append(class_distances(X[tested], *distance))
    return np.concatenate(found)


def upper_limit(distances: Array, rate: float) -> float:
    """Return the distance that a new one like these exceeds at this rate.

    The largest of n distances is exceeded once in n + 1, so a few dozen cannot show a rate of 1%.
    The largest ones are then taken to fall off exponentially, at an uncertain pace.
    """
    ordered, count = np.sort(distances)[::-1], len(distances)
    n_tail = min(TAIL_ROWS, count // 2)
    tail_rate = (n_tail + 1) / (count + 1)
    if rate >= tail_rate:
        return float(np.quantile(distances, 1 - rate, method="weibull"))
    excess = (ordered[:n_tail] - ordered[n_tail]).sum()
    return float(ordered[n_tail] + excess * ((tail_rate / rate) ** (1 / n_tail) - 1))


def with_unseen_batches(limit: float, centres: Array) -> float:
    """Widen a limit that was set on one batch of each class, at most to twice as far.

    The two nearest classes are also two batches, so their distance bounds how much batches differ.
    """
    return float(np.hypot(limit, pdist(centres).min(initial=np.sqrt(3) * limit)))
