"""One-against-one decisions and votes.

Tables of decisions have a line for each pair of classes and a column for each pixel, so that the
compiled loops run along the pixels.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._utils._threads import kernel
from ..core._blocks import BLOCK_VALUES, Array, gather, map_rows
from ._svm_kernels import ROUNDING, Gaussian, Kernel, Polynomial, kernel_against


class Terms(NamedTuple):
    """The coefficients that are not zero: most vectors support only a few pairs of classes."""

    vectors: Array
    pairs: Array
    weights: Array


@kernel
def _terms(dual: Array, classes: Array) -> Terms:
    """List libsvm's coefficients, which have a column for each vector and a line for each rival."""
    n_classes, n = len(dual) + 1, 0
    vectors, pairs = np.empty(dual.size, np.intp), np.empty(dual.size, np.intp)
    weights = np.empty(dual.size)
    for vector, own in enumerate(classes):
        for line in range(len(dual)):
            i, j = min(own, line), max(own, line + 1)
            vectors[n], weights[n] = vector, dual[line, vector]
            pairs[n] = i * (2 * n_classes - i - 1) // 2 + j - i - 1
            n += weights[n] != 0
    return Terms(vectors[:n], pairs[:n], weights[:n])


@kernel
def _weigh(K: Array, terms: Terms, intercepts: Array) -> tuple[Array, Array]:
    """Return the decisions, and the same sums without signs if the kernel is positive."""
    decisions = np.empty((len(intercepts), K.shape[1]), K.dtype)
    sizes = np.empty_like(decisions)
    decisions[:], sizes[:] = 0, 0
    for term in range(len(terms.weights)):
        values, weight = K[terms.vectors[term]], K.dtype.type(terms.weights[term])
        decision, size = decisions[terms.pairs[term]], sizes[terms.pairs[term]]
        for row in range(len(values)):
            value = values[row]
            decision[row] += weight * value
            size[row] += abs(weight) * value
    for pair, intercept in enumerate(intercepts):
        for row in range(K.shape[1]):
            decisions[pair, row] += intercept
            sizes[pair, row] += abs(intercept)
    return decisions, sizes


@kernel
def _elect(decisions: Array, doubts: Array, n_classes: int, first_wins: bool, out: Array) -> None:
    """Give each row the class with most votes, or -1 if errors up to ``doubts`` could change it.

    A tie goes to the first class if ``first_wins``, and otherwise gives -1.
    """
    least = np.zeros((n_classes, len(out)), np.int32)
    most = np.full((n_classes, len(out)), n_classes - 1, np.int32)
    pair = 0
    for i in range(n_classes):
        for j in range(i + 1, n_classes):
            for row in range(len(out)):
                won = decisions[pair, row] > doubts[pair, row]
                least[i, row] += won
                most[j, row] -= won
            for row in range(len(out)):
                lost = decisions[pair, row] <= -doubts[pair, row]
                least[j, row] += lost
                most[i, row] -= lost
            pair += 1
    for row in range(len(out)):
        best, votes = 0, 0
        for k in range(n_classes):
            best = k if least[k, row] > votes else best
            votes = max(votes, least[k, row])
        rivals = 0
        for k in range(n_classes):
            rivals += (k != best) & (most[k, row] >= votes + (first_wins & (k > best)))
        out[row] = -1 if rivals else best


@kernel
def _against_rest(decisions: Array, out: Array) -> None:
    """Count each class's votes, and add its summed decisions squeezed to within a third of one."""
    n_rows, n_classes = out.shape
    votes, sums = np.zeros((n_classes, n_rows)), np.zeros((n_classes, n_rows))
    pair = 0
    for i in range(n_classes):
        for j in range(i + 1, n_classes):
            for own, sign in ((i, 1.0), (j, -1.0)):
                for row in range(n_rows):
                    votes[own, row] += (decisions[pair, row] < 0) == (sign < 0)
                    sums[own, row] += sign * decisions[pair, row]
            pair += 1
    for row in range(n_rows):
        for k in range(n_classes):
            out[row, k] = votes[k, row] + sums[k, row] / (3 * (abs(sums[k, row]) + 1))


class Machine:
    """A trained machine in libsvm's layout: a positive decision is for the first of the pair.

    With a precomputed kernel, ``vectors`` are the numbers of the columns to read.
    """

    def __init__(
        self, settings: Kernel, vectors: Array, counts: Array, dual: Array, intercepts: Array
    ) -> None:
        self._n_classes, self._n_pairs = len(counts), len(counts) * (len(counts) - 1) // 2
        # The compiled code checks no index, and the arrays may come from a damaged file.
        if (
            counts.sum() != len(vectors)
            or dual.shape != (len(counts) - 1, len(vectors))
            or intercepts.shape != (self._n_pairs,)
        ):
            raise ValueError("The support vector machine is damaged: its arrays do not agree.")
        self._settings, self._vectors, self._intercepts = settings, vectors, intercepts
        self._terms = _terms(np.ascontiguousarray(dual), np.repeat(np.arange(len(counts)), counts))
        self._block_rows = 64 * min(
            max(BLOCK_VALUES // (len(vectors) + self._n_pairs) // 64, 2), 64
        )

    @cached_property
    def planes(self) -> Array:
        """The normal of each pair's plane, for a linear kernel."""
        vectors = np.ascontiguousarray(self._vectors)
        return _weigh(vectors, self._terms, np.zeros(self._n_pairs))[0]

    def _decider(self) -> Callable[[Array], Array]:
        """Return a function that takes a block of rows to its decisions in float64."""
        name = self._settings.kernel
        if name == "precomputed":
            evaluate: Callable[[Array], Array] = lambda block: block.T[self._vectors]  # noqa: E731
        else:
            vectors = self.planes if name == "linear" else self._vectors
            evaluate = kernel_against(vectors, self._settings)

        def decide(block: Array) -> Array:
            with np.errstate(all="ignore"):
                values = np.ascontiguousarray(evaluate(block), np.float64)
            if name == "linear":
                values += self._intercepts[:, None]
            elif values.shape == (len(self._vectors), len(block)):
                values = _weigh(values, self._terms, self._intercepts)[0]
            else:
                raise ValueError("kernel(X, Y) must return an array of shape (len(X), len(Y)).")
            if not np.isfinite(values).all():
                raise ValueError("The kernel overflows on X. Scale the data.")
            return values

        return decide

    def _map(self, fill: Callable[[Array, Array], None], X: Array, *shape: int) -> Array:
        """Fill a table of floats of this width, or without one a class number for each row."""
        rows = self._block_rows
        if self._settings.kernel == "linear":
            rows = max(BLOCK_VALUES // (X.shape[1] + 2 * self._n_pairs), 128)
        return map_rows(fill, X, shape, np.float64 if shape else np.intp, rows)

    def one_against_one(self, X: Array) -> Array:
        """Return each row's decision for each pair of classes."""
        decide = self._decider()
        return self._map(lambda block, out: np.copyto(out, decide(block).T), X, self._n_pairs)

    def one_against_rest(self, X: Array) -> Array:
        """Return each row's score for each class."""
        decide = self._decider()
        return self._map(lambda block, out: _against_rest(decide(block), out), X, self._n_classes)

    def _exact_winners(self, X: Array, break_ties: bool) -> Array:
        if break_ties:
            return self.one_against_rest(X).argmax(axis=1)
        decide = self._decider()

        def fill(block: Array, out: Array) -> None:
            decisions = decide(block)
            _elect(decisions, np.zeros_like(decisions), self._n_classes, True, out)

        return self._map(fill, X)

    def _rough_decider(self) -> Callable[[Array], tuple[Array, Array]]:
        """Return a function that takes rows to float32 decisions, and how far those may be off."""
        summing = float(np.bincount(self._terms.pairs, minlength=1).max() + 1) ** 0.5 + 2
        if self._settings.kernel == "rbf":
            gaussian = Gaussian(self._vectors, self._settings.gamma, np.float32)

            def by_gaussian(block: Array) -> tuple[Array, Array]:
                values, errors = gaussian.with_error(block)
                decisions, doubts = _weigh(values, self._terms, self._intercepts)
                doubts *= np.expm1(ROUNDING * (errors + summing))
                return decisions, doubts

            return by_gaussian
        polynomial = Polynomial(self._vectors, self._settings)
        slopes = _weigh(polynomial.sizes[:, None], self._terms, np.zeros(self._n_pairs))[1]
        share = np.expm1(ROUNDING * (polynomial.error + summing))

        def by_polynomial(block: Array) -> tuple[Array, Array]:
            values, sizes = polynomial.with_sizes(block)
            decisions = _weigh(values, self._terms, self._intercepts)[0]
            doubts = share * (slopes * sizes + np.abs(self._intercepts)[:, None])
            return decisions, np.where(np.isfinite(decisions), doubts, np.nan).astype(np.float32)

        return by_polynomial

    def winners(self, X: Array, break_ties: bool) -> Array:
        """Return each row's class number.

        The RBF and polynomial kernels are first taken in float32, and again in float64 where
        rounding could matter.
        """
        if self._settings.kernel not in ("rbf", "poly") or len(X) < 64:
            return self._exact_winners(X, break_ties)
        # An overflow leaves NaN or infinity, which makes the row doubtful.
        with np.errstate(all="ignore"):
            decide = self._rough_decider()

        def fill(block: Array, out: Array) -> None:
            with np.errstate(all="ignore"):
                decisions, doubts = decide(block)
                # This covers kernel values that are too small for float32.
                doubts += 1e-20
            _elect(decisions, doubts, self._n_classes, not break_ties, out)

        winners = self._map(fill, X)
        doubtful = np.flatnonzero(winners < 0)
        step = 64 * self._block_rows
        for start in range(0, len(doubtful), step):
            rows = doubtful[start : start + step]
            winners[rows] = self._exact_winners(gather(X, rows), break_ties)
        return winners
