"""The results of candidates that a search stopped before the last fold."""

import numpy as np

from ._prefixes import Result, score_of


def on_every_fold(results: list[Result], n_folds: int) -> list[Result]:
    """Give the folds that a candidate did not run no score, its mean times, and the cause."""
    rest = dict(results[-1])
    for key, value in results[-1].items():
        if key.endswith("_scores"):
            rest[key] = dict.fromkeys(value, np.nan) if isinstance(value, dict) else np.nan
        elif key.endswith("_time"):
            rest[key] = np.mean([result[key] for result in results])
    return [
        *map(dict, results),
        *({**rest, "skipped": True} for _ in range(n_folds - len(results))),
    ]


def was_pruned(results: list[Result], metric: str | None) -> bool:
    """Tell whether a candidate was stopped for its scores, and not by a failure."""
    run = [score_of(result, metric) for result in results if "skipped" not in result]
    return len(run) < len(results) and not np.isnan(run).any()
