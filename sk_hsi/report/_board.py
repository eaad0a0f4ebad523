"""A search's candidates in order, and what each of its choices was worth."""

from collections import defaultdict
from dataclasses import dataclass
from numbers import Real
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline

from .._utils._text import short_name
from ..core._blocks import Array
from ..core._pixelwise import Pixelwise
from ..core._walk import active_steps, is_skipped
from ..metrics._regression_report import error_style
from ..model_selection._masked_scores import accuracy_with_masks

# More values of a number than this are put into ranges.
MAX_VALUES, N_RANGES = 8, 4
METRIC_NAMES = {"root_mean_squared_error": "RMSEP", "r2": "R²"}


@dataclass
class Entry:
    """A candidate. Its settings go from a step or parameter to the value that it took."""

    settings: dict[str, Any]
    folds: Array
    seconds: float
    error: str
    won: bool
    rank: int
    tied: bool = False

    def __post_init__(self) -> None:
        self.labels = {name: label(value) for name, value in self.settings.items()}
        self.complete = not self.error and bool(np.isfinite(self.folds).all())
        self.score = float(self.folds.mean())


@dataclass
class Choice:
    """One value of a step or parameter, with the scores of the candidates that took it."""

    name: str
    scores: Array
    won: bool
    # Against the winner's value, in each pair of candidates that differ in nothing else.
    changes: list[float]


def label(value: Any) -> str:
    """Name a step or a parameter's value."""
    if isinstance(value, Pipeline):
        return " → ".join(label(step) for _, step in active_steps(value))
    if isinstance(value, Pixelwise):
        return label(value.transformer)
    if isinstance(value, float):
        return f"{value:.6g}"
    # This prints 0.5, and not np.float64(0.5).
    with np.printoptions(legacy="1.25"):
        return "none" if is_skipped(value) else short_name(value).removesuffix("()")


def _unpacked(name: str, value: Any) -> dict[str, Any]:
    """Return the steps of a whole pipeline that is one choice. A lone step is a short pipeline."""
    steps = value.steps if isinstance(value, Pipeline) else [(type(value).__name__.lower(), value)]
    return {
        name if is_classifier(step) or is_regressor(step) else f"{name}__{key}": step
        for key, step in steps
        if not is_skipped(step)
    }


def _settings(search: Any) -> list[dict[str, Any]]:
    """Return each candidate's values for all the parameters that the search varies."""
    tried = search.cv_results_["params"]
    names = {name for params in tried for name in params}
    first = {name: n for n, name in enumerate(getattr(search.estimator, "named_steps", ()))}
    order = sorted(names, key=lambda name: (first.get(name.split("__")[0], len(first)), name))
    rows = []
    for params in tried:
        # With several grids, a parameter that this one does not set has the estimator's value.
        known = params if len(params) == len(names) else search._with(params).get_params() | params
        rows.append({name: known[name] for name in order if name in known})
    nested = {name for row in rows for name, value in row.items() if isinstance(value, Pipeline)}
    unpacked: list[dict[str, Any]] = [{} for _ in rows]
    for row, flat in zip(rows, unpacked, strict=True):
        for name, value in row.items():
            flat |= _unpacked(name, value) if name in nested else {name: value}
    inner = [name for flat in unpacked for name in flat if name not in names]
    return [flat | {name: None for name in inner if name not in flat} for flat in unpacked]


class Board:
    """The candidates of a fitted search: those that finished, best first, and the others."""

    def __init__(self, search: Any) -> None:
        results, table = search.cv_results_, search.leaderboard()
        key = search._ranking_metric()
        scoring = search.scoring if key == "score" else key
        if scoring is None and is_classifier(search.estimator):
            scoring = "accuracy"
        if scoring is None and is_regressor(search.estimator):
            scoring = "r2"
        name = scoring if isinstance(scoring, str) else getattr(scoring, "__name__", "")
        name = "accuracy" if scoring is accuracy_with_masks else name
        # scikit-learn negates errors so that higher is better. The page shows them as they are.
        self.is_error, name = name.startswith("neg_"), name.removeprefix("neg_")
        sign = self._sign = -1 if self.is_error else 1
        plain = name.replace("_", " ").strip() if name.isidentifier() else "score"
        self.metric = METRIC_NAMES.get(name, plain)
        self.is_share = "accuracy" in self.metric
        folds = np.array([results[f"split{i}_test_{key}"] for i in range(search.n_splits_)], float)
        settings, self.best = _settings(search), getattr(search, "best_index_", table.index[0])
        self.entries = [
            Entry(settings[n], sign * folds[:, n], seconds, error, n == self.best, rank)
            for n, seconds, error, rank in table[["seconds", "error", "rank"]].itertuples()
        ]
        self.winner = next(entry for entry in self.entries if entry.won)
        self.style = error_style(self.winner.score) if self.is_error else "z.3f"
        self.finished = [entry for entry in self.entries if entry.complete]
        self.pruned = [entry for entry in self.entries if entry.error == "pruned"]
        self.failed = [e for e in self.entries if not e.complete and e.error != "pruned"]
        values = pd.DataFrame([entry.labels for entry in self.entries])
        self.varied = [name for name in values if values[name].nunique(dropna=False) > 1]
        if len(folds) > 1:
            for entry in self.finished:
                gaps = sign * (self.winner.folds - entry.folds)
                standard_error = gaps.std(ddof=1) / len(gaps) ** 0.5
                entry.tied = not entry.won and gaps.mean() <= 2 * standard_error

    def describe(self, entry: Entry) -> list[str]:
        """Return what sets a candidate apart from the others."""
        return [
            text if hasattr(value, "get_params") else f"{name.replace('__', ' · ')} = {text}"
            for name, text in entry.labels.items()
            if (name in self.varied or len(self.entries) == 1)
            and not (is_skipped(value := entry.settings[name]) and self._is_step(name))
        ]

    def _is_step(self, name: str) -> bool:
        return any(hasattr(entry.settings.get(name), "get_params") for entry in self.entries)

    def _choices(self, name: str) -> list[Choice]:
        entries = [entry for entry in self.finished if name in entry.settings]
        values, texts = [e.settings[name] for e in entries], [e.labels[name] for e in entries]
        numeric = all(isinstance(value, Real) for value in values)
        if numeric and len(set(texts)) > MAX_VALUES:
            column = pd.Series(values)
            ranges = column.groupby(pd.qcut(column, N_RANGES, labels=False, duplicates="drop"))
            ends = zip(ranges.transform("min"), ranges.transform("max"), strict=True)
            texts = [f"{low:.3g} to {high:.3g}" for low, high in ends]
        scores: dict[str, list[float]] = defaultdict(list)
        alike: dict[Any, dict[str, list[float]]] = defaultdict(dict)
        for entry, text in zip(entries, texts, strict=True):
            scores[text].append(entry.score)
            rest = frozenset(item for item in entry.labels.items() if item[0] != name)
            alike[rest].setdefault(text, []).append(entry.score)
        won = next((text for entry, text in zip(entries, texts, strict=True) if entry.won), None)
        pairs = [(same, fmean(same[won])) for same in alike.values() if won in same]
        places = dict(zip(texts, values, strict=True))
        if not numeric:
            places = {text: -self._sign * np.mean(scores[text]) for text in scores}
        return [
            Choice(
                text,
                np.array(scores[text]),
                text == won,
                [fmean(same[text]) - base for same, base in pairs if text in same and text != won],
            )
            for text in sorted(scores, key=places.__getitem__)
        ]

    def contributions(self) -> dict[str, list[Choice]]:
        """Return the choices for each step or parameter that varies, largest effect first."""
        found = {name: choices for name in self.varied if len(choices := self._choices(name)) > 1}
        weight = {name: np.ptp([c.scores.mean() for c in found[name]]) for name in found}
        return {name: found[name] for name in sorted(found, key=lambda name: -weight[name])}
