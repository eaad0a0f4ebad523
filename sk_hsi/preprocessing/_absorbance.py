"""From reflectance to absorbance."""

from numbers import Real

import numpy as np

from ..core._base import PixelwiseStep
from ..core._blocks import Array, map_rows
from ..core._sklearn import Interval


class Absorbance(PixelwiseStep):
    """Turn reflectance or transmittance ``R`` into absorbance, ``log10(1 / R)``.

    By the Beer-Lambert law, absorbance grows in proportion to the amount of what absorbs.

    Parameters
    ----------
    floor : float, default=1e-4
        Smaller values count as this, since noise can take a dark band to zero or below, where it
        has no logarithm. The default limits the absorbance to 4.

    References
    ----------
    Rinnan, van den Berg and Engelsen, "Review of the most common pre-processing techniques for
    near-infrared spectra", Trends in Analytical Chemistry 28, 2009.

    Examples
    --------
    >>> from sk_hsi import Absorbance
    >>> Absorbance().fit_transform([[0.1, 0.01, 0.0]]).round(6)
    array([[1., 2., 4.]])
    """

    _parameter_constraints = {"floor": [Interval(Real, 1e-30, 1, closed="left")]}

    def __init__(self, floor: float = 1e-4) -> None:
        self.floor = floor

    def _map(self, X: Array) -> Array:
        def fill(block: Array, out: Array) -> None:
            np.maximum(block, float(self.floor), out=out)
            # NumPy's natural logarithm is faster than its log10.
            np.log(out, out=out)
            out *= float(-1 / np.log(10))

        return map_rows(fill, X)
