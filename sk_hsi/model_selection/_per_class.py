"""Random draws of so many training pixels of each class."""

from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_consistent_length, check_random_state, check_scalar, column_or_1d

from ..core._blocks import Array
from ..core._classes import has_classes


class PerClassSplit(BaseCrossValidator):
    """Random draws of a number or a fraction of each class for training; the rest is tested.

    This is the usual protocol of papers, and it leaks: training and test pixels lie side by side.
    Use it to compare with published figures, not to estimate accuracy on new ground.

    Parameters
    ----------
    n_per_class : int or float
        A number of pixels, or a fraction between 0 and 1 of each class. A fraction is rounded to
        the nearest pixel, but draws at least one and, of two or more, leaves at least one to test.
    n_splits : int, default=10
    n_if_small : int, optional
        What to draw from a class that has no more than ``n_per_class`` pixels. Without it, or if
        it too would leave nothing to test, half of the class is drawn, rounded up. Not for a
        fraction.
    random_state : int, RandomState or None, default=0

    References
    ----------
    Liang et al., "On the sampling strategy for evaluation of spectral-spatial methods in
    hyperspectral image classification", IEEE TGRS, 2017.

    Examples
    --------
    >>> import numpy as np
    >>> from sk_hsi import PerClassSplit
    >>> y = np.repeat([0, 1], [200, 20])
    >>> train, test = next(PerClassSplit(50, n_if_small=15).split(np.ones((220, 3)), y))
    >>> np.bincount(y[train]), np.bincount(y[test])
    (array([50, 15]), array([150,   5]))
    >>> train, test = next(PerClassSplit(0.1).split(np.ones((220, 3)), y))
    >>> np.bincount(y[train])
    array([20,  2])
    """

    def __init__(
        self,
        n_per_class: float,
        n_splits: int = 10,
        *,
        n_if_small: int | None = None,
        random_state: Any = 0,
    ) -> None:
        is_fraction = 0 < check_scalar(n_per_class, "n_per_class", Real) < 1
        if not is_fraction and not (isinstance(n_per_class, Integral) and n_per_class >= 1):
            raise ValueError(
                "n_per_class must be a positive integer or a fraction between 0 and 1, "
                f"not {n_per_class}."
            )
        if is_fraction and n_if_small is not None:
            raise ValueError("n_if_small goes with a number of pixels. Omit it for a fraction.")
        self.n_per_class: float = n_per_class
        self.n_splits = check_scalar(n_splits, "n_splits", Integral, min_val=1)
        if n_if_small is not None:
            check_scalar(n_if_small, "n_if_small", Integral, min_val=1, max_val=n_per_class)
        self.n_if_small = n_if_small
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of draws."""
        return self.n_splits

    def _quota(self, size: int) -> int:
        if self.n_per_class < 1:
            return max(min(int(self.n_per_class * size + 0.5), size - 1), 1)
        if size > self.n_per_class:
            return int(self.n_per_class)
        if self.n_if_small is not None and size > self.n_if_small:
            return self.n_if_small
        return (size + 1) // 2

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        """Yield the training and the test rows of each draw. ``groups`` is not used."""
        if not has_classes(y, "classes"):
            raise ValueError("PerClassSplit needs the class of each row as y.")
        check_consistent_length(X, y)
        classes = np.unique(column_or_1d(y), return_inverse=True)[1]
        members = np.split(np.argsort(classes, kind="stable"), np.bincount(classes).cumsum()[:-1])
        if len(members) == len(classes):
            raise ValueError("Every class has a single row, which leaves nothing to test.")
        rng = check_random_state(self.random_state)
        for _ in range(self.n_splits):
            drawn = np.zeros(len(classes), bool)
            for rows in members:
                drawn[rng.choice(rows, self._quota(len(rows)), replace=False)] = True
            yield np.flatnonzero(drawn), np.flatnonzero(~drawn)
