"""Train each pair of classes, in threads, and for several values of ``C`` on the same kernel."""

from collections.abc import Sequence
from concurrent.futures import CancelledError
from functools import cache
from itertools import combinations_with_replacement
from threading import Lock
from typing import NamedTuple

import numpy as np

from .._utils._threads import parallel_map, thread_budget
from ..core._blocks import Array
from ._svm_gram import Gram, transposed
from ._svm_kernels import ROUNDING, Kernel
from ._svm_pairs import Options, expected_support, solve_in_parts, solve_whole, untrained
from ._svm_smo import Blocks, Pairs, intercepts

# Small classes are taken together, up to this many rows, since a call for each pair costs too much.
GROUP_ROWS = 512
# With fewer kernel values than this, computing all is quicker than finding out which are needed.
FEW_VALUES = 300_000
# Working sets compute about this many lines of the kernel for each support vector.
LINES_PER_VECTOR = 6


class Solution(NamedTuple):
    """A trained machine in LIBSVM's layout: a positive decision is for the first of the pair."""

    support: Array
    dual: Array
    intercepts: Array
    n_iter: Array


class Found(NamedTuple):
    """Some pairs' numbers and results, and their coefficients with each one's place in ``dual``."""

    pairs: Array
    intercepts: Array
    n_iter: Array
    lines: Array
    rows: Array
    coefs: Array


class Task(NamedTuple):
    """The pairs with one class from each of two groups, which may be the same group."""

    first: range
    second: range


def float32_limit(X: Array, weights: Array, settings: Kernel, tol: float) -> float:
    """Return the largest ``C`` for which the kernel may be computed in float32, or 0 if none.

    The RBF kernel's rounding grows with a row's squared distance from the mean. Times the row's
    coefficient, it must on average stay below a tenth of the tolerance.
    """
    if settings.kernel != "rbf":
        return 0
    centred = X - X.mean(axis=0)
    errors = ROUNDING * (1 + 2 * settings.gamma * np.einsum("ij,ij->i", centred, centred))
    return float(0.1 * tol / np.sqrt(np.mean((errors * weights) ** 2))) if errors.max() < tol else 0


def _group(counts: Array, max_rows: int) -> list[range]:
    """Divide the classes into runs of at most ``max_rows`` rows, or of one class."""
    groups, start, n_rows = [], 0, 0
    for k, count in enumerate(counts.tolist()):
        if n_rows and n_rows + count > max_rows:
            groups.append(range(start, k))
            start, n_rows = k, 0
        n_rows += count
    return [*groups, range(start, len(counts))]


class _Trainer:
    """The work on rows that are sorted by class. ``bounds`` has their weights times each ``C``."""

    def __init__(self, gram: Gram, counts: Array, bounds: Array, options: Options) -> None:
        self.gram, self.counts, self.bounds, self.options = gram, counts, bounds, options
        self.starts = np.concatenate([[0], np.cumsum(counts)])
        self.groups = _group(counts, min(GROUP_ROWS, options.max_rows // 2))
        self.locks = {group: Lock() for group in self.groups}
        self.kept: dict[range, Array] = {}

    def rows(self, group: range) -> slice:
        return slice(int(self.starts[group.start]), int(self.starts[group.stop]))

    def size(self, group: range) -> int:
        return int(self.starts[group.stop] - self.starts[group.start])

    def cost(self, task: Task) -> int:
        return self.size(task.first) * self.size(task.second)

    def own_block(self, group: range) -> Array:
        """Return the kernel within a group, and keep it for other pairs if the cache has room."""
        with self.locks[group]:
            block = self.kept.get(group)
            if block is None:
                block = self.gram.block(self.rows(group))
                n_kept = sum(kept.size for kept in list(self.kept.values()))
                if n_kept + block.size <= self.options.cache_values:
                    self.kept[group] = block
            return block

    def blocks(self, task: Task) -> Blocks:
        if task.first == task.second:
            return Blocks(*[self.own_block(task.first)] * 4)
        cross = self.gram.block(self.rows(task.first), self.rows(task.second))
        return Blocks(
            self.own_block(task.first), cross, transposed(cross), self.own_block(task.second)
        )

    def prefers_parts(self, task: Task, rows: Array, pair: Pairs) -> bool:
        """Tell whether one pair's kernel is too large, or mostly not needed."""
        a, b = self.size(task.first), self.size(task.second)
        if a + b > self.options.max_rows:
            return True
        # A class's own block is symmetric, and serves all of its pairs.
        n_values = a * b + (a * a + b * b) / 2 / (len(self.counts) - 1)
        if n_values < FEW_VALUES:
            return False
        n_support = expected_support(self.gram, rows, pair, self.options)
        return LINES_PER_VECTOR * n_support * (a + b) < n_values

    def solve(self, task: Task) -> list[Found]:
        """Train the task's pairs for each value of ``C``."""
        first, second = np.nonzero(np.less.outer(task.first, task.second))
        i, j = first + task.first.start, second + task.second.start
        numbers = i * (2 * len(self.counts) - i - 1) // 2 + j - i - 1
        classes = np.column_stack([i, j]).ravel()
        sizes = self.counts[classes]
        rows = np.arange(sizes.sum()) + np.repeat(self.starts[classes + 1] - sizes.cumsum(), sizes)
        origins = np.tile([self.rows(group).start for group in task], len(i))
        places = rows - np.repeat(origins, sizes)
        lines = np.repeat(np.column_stack([j - 1, i]).ravel(), sizes)
        blocks = cache(lambda: self.blocks(task))
        found = []
        for bounds in self.bounds:
            pairs = untrained(sizes, places, bounds[rows])
            if len(i) == 1 and task.first != task.second and self.prefers_parts(task, rows, pairs):
                solve_in_parts(self.gram, rows, pairs, self.options)
            else:
                solve_whole(self.gram, blocks(), pairs, self.options)
            used = np.flatnonzero(pairs.coefs)
            terms = lines[used], rows[used], pairs.coefs[used]
            found.append(Found(numbers, intercepts(pairs), pairs.n_iter, *terms))
        return found

    def tasks(self) -> list[Task]:
        """List the tasks, with the largest first so that the threads finish together."""
        tasks = []
        for first, second in combinations_with_replacement(self.groups, 2):
            if first != second or len(first) > 1:
                tasks.append(Task(first, second))
        return sorted(tasks, key=self.cost, reverse=True)

    def solve_or_cancel(self, task: Task) -> list[Found]:
        try:
            return self.solve(task)
        except CancelledError:
            # The thread that cancelled the work raises the reason.
            return []
        except BaseException:
            self.gram.cancelled.set()
            raise

    def solve_all(self) -> list[list[Found]]:
        tasks, found = self.tasks(), []
        try:
            # A task that is more than one thread's share runs alone, with threads for its kernel.
            while tasks and self.cost(tasks[0]) * thread_budget() > sum(map(self.cost, tasks)):
                found.append(self.solve(tasks.pop(0)))
            return found + parallel_map(self.solve_or_cancel, tasks)
        finally:
            self.gram.cancelled.set()


def _assemble(parts: Sequence[Found], order: Array, n_classes: int) -> Solution:
    found = Found(*map(np.concatenate, zip(*parts, strict=True)))
    support, columns = np.unique(found.rows, return_inverse=True)
    dual = np.zeros((n_classes - 1, len(support)))
    dual[found.lines, columns] = found.coefs
    by_pair = np.argsort(found.pairs)
    return Solution(order[support], dual, found.intercepts[by_pair], found.n_iter[by_pair])


def train(
    X: Array,
    y: Array,
    weights: Array,
    settings: Kernel,
    Cs: Sequence[float],
    rough: bool,
    options: Options,
) -> list[Solution]:
    """Return a solution for each ``C``, which does not depend on the other values of ``C``.

    ``X`` is float64, ``y`` has class numbers, and rows without weight are left out. If ``rough``,
    the kernel is computed in float32.
    """
    kept = np.flatnonzero(weights > 0)
    order = kept[np.argsort(y[kept], kind="stable")]
    counts = np.bincount(y[order])
    gram = Gram(X, order, settings, rough)
    found = _Trainer(gram, counts, np.outer(Cs, weights[order]), options).solve_all()
    return [_assemble(parts, order, len(counts)) for parts in zip(*found, strict=True)]
