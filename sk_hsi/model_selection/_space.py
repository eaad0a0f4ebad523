"""A search space as a tree of decisions, each of which Optuna can store as a string or a number."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

# What was decided on one path through the tree, by the name of each decision.
Decisions = dict[str, Any]
# Given a name and the options, returns one of them. None stands for any number from 0 to 1.
Decide = Callable[[str, Sequence[Any] | None], Any]
# The extreme quantiles of an unbounded distribution are infinite.
TAIL = 1e-6


class Choice(NamedTuple):
    """A value of a parameter, and the parameters that come with it."""

    value: Any
    own: Mapping[str, Any] = {}


def _label(value: Any) -> str:
    """Name a choice without its address, which would differ in the next process."""
    if value is None or isinstance(value, str | Real):
        return str(value)
    return type(value).__name__


def _is_monotonic(values: Sequence[Any]) -> bool:
    if not all(isinstance(value, Real) and not isinstance(value, bool) for value in values):
        return False
    return all(a < b for a, b in pairwise(values)) or all(a > b for a, b in pairwise(values))


def _choice(value: Any) -> Choice:
    is_pair = isinstance(value, tuple) and len(value) == 2 and isinstance(value[1], Mapping)
    if is_pair and hasattr(value[0], "get_params"):
        return Choice(value[0], _parse(value[1]))
    return Choice(value)


def _options(name: str, values: Any) -> Any:
    """Return a distribution, a sequence of numbers in order, or labelled choices."""
    if getattr(getattr(values, "dist", None), "name", None) == "randint":
        low, high = values.support()
        values = range(int(low), int(high) + 1)
    if hasattr(values, "ppf") and hasattr(values, "dist"):
        if not np.isfinite(values.ppf(0.5)):
            raise ValueError(f"The distribution of {name!r} has invalid arguments.")
        return values
    if isinstance(values, np.ndarray) and values.ndim == 1:
        values = list(values)
    if isinstance(values, str) or not isinstance(values, Sequence) or not values:
        raise ValueError(
            f"{name!r} needs a non-empty list, a range or a SciPy distribution such as "
            f"loguniform(0.1, 100), not {values!r}."
        )
    if isinstance(values, range) or _is_monotonic(values):
        return values
    if isinstance(values, tuple) and _choice(values).own:
        values = [values]
    choices = map(_choice, values)
    return {f"{n} {_label(choice.value)}": choice for n, choice in enumerate(choices)}


def _parse(grid: Any) -> dict[str, Any]:
    if not isinstance(grid, Mapping):
        raise ValueError(f"A space is a dict or a list of dicts, but this one holds {grid!r}.")
    return {name: _options(name, grid[name]) for name in sorted(grid)}


def _size(grid: Mapping[str, Any]) -> float:
    def count(options: Any) -> float:
        if isinstance(options, dict):
            return sum(_size(choice.own) for choice in options.values())
        return len(options) if isinstance(options, Sequence) else math.inf

    return math.prod(map(count, grid.values()))


def _draw(grid: Mapping[str, Any], decide: Decide, path: str) -> dict[str, Any]:
    params = {}
    for name, options in grid.items():
        if isinstance(options, dict):
            label = decide(path + name, list(options))
            params[name], own = options[label]
            below = _draw(own, decide, f"{path}{name}[{label}].")
            params |= {f"{name}__{key}": value for key, value in below.items()}
        elif isinstance(options, Sequence):
            params[name] = options[decide(path + name, range(len(options)))]
        else:
            value = options.ppf(np.clip(decide(path + name, None), TAIL, 1 - TAIL))
            params[name] = int(value) if hasattr(options, "pmf") else float(value)
    return params


def _describe(grid: Mapping[str, Any]) -> dict[str, Any]:
    def plain(options: Any) -> Any:
        if isinstance(options, dict):
            return [(choice.value, _describe(choice.own)) for choice in options.values()]
        if isinstance(options, range):
            return repr(options)
        if isinstance(options, Sequence):
            return list(options)
        # A distribution carries a random state, which has no part in the space.
        return options.dist.name, options.ppf(np.arange(1, 10) / 10).astype(np.float32)

    return {name: plain(options) for name, options in grid.items()}


class Space:
    """The candidates that a dict, or a list of dicts, stands for.

    Examples
    --------
    >>> from sklearn.decomposition import PCA
    >>> space = Space({"reduce": ["passthrough", (PCA(), {"n_components": range(2, 9)})]})
    >>> space.size
    8
    >>> space.params({"reduce": "1 PCA", "reduce[1 PCA].n_components": 3})
    {'reduce': PCA(), 'reduce__n_components': 5}
    """

    def __init__(self, space: Any) -> None:
        self.grids = [_parse(grid) for grid in ([space] if isinstance(space, Mapping) else space)]
        if not self.grids:
            raise ValueError("The space has no candidates.")
        self.size = sum(map(_size, self.grids))

    def describe(self) -> Any:
        """Return what makes this space differ from another."""
        return [_describe(grid) for grid in self.grids]

    def _draw(self, decide: Decide) -> dict[str, Any]:
        if len(self.grids) == 1:
            return _draw(self.grids[0], decide, "")
        number = decide("grid", [str(number) for number in range(len(self.grids))])
        return _draw(self.grids[int(number)], decide, f"grid[{number}].")

    def params(self, decisions: Decisions) -> dict[str, Any]:
        """Return the parameters that these decisions lead to."""
        return self._draw(lambda name, options: decisions[name])

    def suggest(self, trial: Any) -> Decisions:
        """Let an Optuna trial decide."""

        def decide(name: str, options: Sequence[Any] | None) -> Any:
            if options is None:
                return trial.suggest_float(name, 0, 1)
            if isinstance(options, range):
                return trial.suggest_int(name, 0, len(options) - 1)
            return trial.suggest_categorical(name, options)

        self._draw(decide)
        return trial.params

    def neighbour(self, decisions: Decisions, random: np.random.Generator) -> Decisions:
        """Make one decision afresh, and with it any that it leads to."""
        changed = sorted(decisions)[random.integers(len(decisions))]
        return self.complete({k: v for k, v in decisions.items() if k != changed}, random)

    def complete(self, decisions: Decisions, random: np.random.Generator) -> Decisions:
        """Follow these decisions through the tree, and make the missing ones at random."""
        made = {}

        def decide(name: str, options: Sequence[Any] | None) -> Any:
            if name in decisions:
                made[name] = decisions[name]
            elif options is None:
                made[name] = random.random()
            else:
                made[name] = options[int(random.integers(len(options)))]
            return made[name]

        self._draw(decide)
        return made
