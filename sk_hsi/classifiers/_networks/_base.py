"""The scikit-learn side of every network."""

from collections.abc import Callable, Sequence
from inspect import signature
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state, compute_class_weight

from ...core._base import with_images
from ...core._blocks import Array, as_float, map_rows, sample_rows
from ...core._pixels import Pixels, Table
from ...core._sklearn import Interval, StrOptions, fit_context
from ...core._validation import check_table
from .._base import Classifier


def validation_rows(
    groups: Array | None, classes: Array, fraction: float, rng: np.random.RandomState
) -> Array:
    """Mark whole groups that make up about ``fraction`` of the rows, or none without groups.

    Every class keeps at least half of its rows for training.
    """
    if groups is None or not fraction:
        return np.zeros(len(classes), bool)
    numbers = np.unique(groups, return_inverse=True)[1]
    counts = np.zeros((numbers.max() + 1, classes.max() + 1), int)
    np.add.at(counts, (numbers, classes), 1)
    totals, wanted = counts.sum(axis=0), fraction * len(classes)
    held, chosen = np.zeros_like(totals), np.zeros(len(counts), bool)
    for group in rng.permutation(len(counts)):
        after = held + counts[group]
        # Asking for a class that is still short spreads the groups over the classes.
        needed = (held < fraction * totals)[counts[group].argmax()]
        if needed and after.sum() <= 2 * wanted and (2 * after <= totals).all():
            held, chosen[group] = after, True
    return chosen[numbers]


def check_sizes(sizes: Sequence[int], name: str) -> list[int]:
    """Return the sizes of some layers, which must be positive integers."""
    if not all(isinstance(size, Integral) and size > 0 for size in sizes):
        raise ValueError(f"{name} must be positive integers, not {sizes}.")
    return [int(size) for size in sizes]


class NetworkClassifier(Classifier):
    """Builds, trains and stores a network. Subclasses supply ``_module``.

    The fitted state is plain arrays, so it can be saved without pickle.
    """

    _parameter_constraints: dict[str, Any] = {
        "dropout": [Interval(Real, 0, 1, closed="left")],
        "optimizer": [StrOptions({"adam", "adamw", "sgd", "rmsprop"}), type],
        "optimizer_params": [dict, None],
        "loss": [StrOptions({"cross_entropy", "focal"}), type],
        "loss_params": [dict, None],
        "learning_rate": [Interval(Real, 0, None, closed="neither")],
        "batch_size": [Interval(Integral, 1, None, closed="left"), StrOptions({"auto"})],
        "max_epochs": [Interval(Integral, 1, None, closed="left")],
        "validation_fraction": [Interval(Real, 0, 0.5, closed="both"), StrOptions({"auto"})],
        "patience": [Interval(Integral, 1, None, closed="left")],
        "class_weight": [dict, StrOptions({"balanced"}), None],
        "device": [str],
        "random_state": ["random_state"],
    }
    _prediction_batch = 4096
    # Batch normalisation needs two.
    _min_rows = 1
    class_weight: Any
    random_state: Any
    validation_fraction: Any

    def _module(self) -> Any:
        raise NotImplementedError

    def _scaled(self, X: Array) -> Array:
        mean, scale = self.mean_, self.scale_
        return map_rows(lambda block, out: np.divide(block - mean, scale, out=out), X, dtype="f4")

    def _inputs(self, X: Table, rng: np.random.RandomState | None) -> Callable[[Array], Array]:
        """Return a function from row numbers to inputs; ``rng`` is given for training only."""
        values = np.asarray(X)
        if rng is None:
            return lambda rows: self._scaled(values[rows])
        return self._scaled(values).__getitem__

    def _scorable(self, X: Table, held: Array) -> Array:
        """Mark the held-out rows that training will not have seen."""
        return held

    def _probabilities(self, X: Table) -> Array:
        from . import _torch

        return _torch.probabilities(self, self._inputs(X, None), len(X), self._prediction_batch)

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train the network.

        Parameters
        ----------
        X : Pixels or array-like of shape (n_pixels, n_bands)
        y : array-like of shape (n_pixels,)

        Returns
        -------
        self
        """
        from . import _torch

        table, classes = self._training_data(X, y)
        if len(table) < self._min_rows:
            raise ValueError(f"X has 1 sample; {type(self).__name__} needs {self._min_rows}.")
        table = with_images(self, table)
        rng = check_random_state(self.random_state)
        sample = as_float(np.asarray(table[sample_rows(len(table), 10_000)]))
        self.mean_ = sample.mean(axis=0, dtype=float).astype(sample.dtype)
        self.scale_ = sample.std(axis=0, dtype=float).astype(sample.dtype)
        self.scale_[np.ptp(sample, axis=0) == 0] = self.scale_.max() or 1
        groups = getattr(table, "groups", None)
        fraction = self.validation_fraction
        if fraction == "auto":
            fraction = 0.15 if isinstance(table, Pixels) and np.ptp(table.image) else 0
        held = validation_rows(groups, classes, fraction, rng)
        scored = np.flatnonzero(self._scorable(table, held) if held.any() else held)
        held &= len(scored) > 0
        self.validation_groups_ = np.arange(0) if groups is None else np.unique(groups[held])
        training = _torch.Rows(self._inputs(table, rng), classes, np.flatnonzero(~held))
        validation = None
        if held.any():
            inputs = self._inputs(table[scored], None)
            validation = _torch.Rows(inputs, classes[scored], np.arange(len(scored)))
        labels = self.classes_[classes]
        weights = compute_class_weight(self.class_weight, classes=self.classes_, y=labels)
        self.weights_, self.history_ = _torch.train(
            self, training, validation, weights, rng.randint(2**31)
        )
        return self

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return the probability of each class for each row, in the order of ``classes_``."""
        return self._probabilities(with_images(self, check_table(self, X, reset=False)))

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A stored network may predate a parameter, whose default is then what it was trained with.
        parameters = signature(type(self)).parameters.values()
        defaults = {one.name: one.default for one in parameters if one.default is not one.empty}
        super().__setstate__(defaults | state)
