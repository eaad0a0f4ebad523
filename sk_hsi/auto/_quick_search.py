"""The search of the default space, which spends no time on scores that cannot change the winner."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.base import is_regressor

from .._utils._text import plural
from ..core._blocks import Array
from ..core._pixels import Pixels, unit_of
from ..model_selection._cap import cap_rows, group_limit
from ..model_selection._grid_search import PipelineSearchCV, Results
from ..model_selection._guards import Split
from ..model_selection._prefixes import Job
from ._windows import sample_windows

# With this many test rows in a fold, the standard error of its accuracy is at most half a point.
MAX_TEST_ROWS = 10_000
# The least and the most that a candidate may trail the leader, before sampling error.
MARGINS = 0.01, 0.05


def contenders(accuracies: dict[int, float], n_tested: int) -> list[int]:
    """Return the candidates that may yet overtake the leader.

    One may have twice the leader's error, within ``MARGINS``, and two standard errors more.

    Examples
    --------
    >>> contenders({0: 0.80, 1: 0.77, 2: 0.70}, n_tested=10_000)
    [0, 1]
    >>> contenders({0: 0.80, 1: 0.77, 2: 0.70}, n_tested=100)
    [0, 1, 2]
    """
    best = max(accuracies.values(), default=0)
    margin = np.clip(1 - best, *MARGINS)
    return [
        number
        for number, own in accuracies.items()
        if best - own <= margin + 2 * np.sqrt((best * (1 - best) + own * (1 - own)) / n_tested)
    ]


class QuickSearchCV(PipelineSearchCV):
    """Ranks on a sample of the data, and prunes classifiers by their accuracy after each fold.

    ``cv`` is a list of folds. The refit is that of `PipelineSearchCV`, on whole images.

    Attributes
    ----------
    sampling_ : list of str
        What the candidates were ranked on, in sentences, if it was not everything.
    """

    _prunes = True
    # The groups of the rows, and the ``max_per_group`` of `holdout_search`. Without them no
    # windows are taken, as these would cut objects.
    _grouping: tuple[Array, int | str | None] | None = None

    def _in_windows(self, job: Job, splits: list[Split]) -> tuple[Job, list[Split]]:
        if self._grouping is None or not isinstance(job.X, Pixels):
            return job, splits
        groups, max_per_group = self._grouping
        classes, cells = pd.factorize(job.y)[0], np.full(len(groups), -1)
        for fold, (_, test) in enumerate(splits):
            cells[test] = classes[test] * len(splits) + fold
        if (sample := sample_windows(job.X, cells, groups)) is None:
            return job, splits
        X, rows = sample
        y, groups = job.y[rows], groups[rows]
        trains, tests = (
            [np.flatnonzero(np.isin(rows, side, kind="table")) for side in sides]
            for sides in zip(*self.cv, strict=True)
        )
        if (limit := group_limit(max_per_group, groups)) is not None:
            trains = cap_rows(trains, X, y, groups, limit, "classes")
        self.sampling_.append(
            f"The candidates were ranked in {len(X.images):,} parts of the images, which hold "
            f"{len(rows):,} labelled pixels."
        )
        return replace(job, X=X, y=y, groups=groups), list(zip(trains, tests, strict=True))

    def _sample(self, job: Job, splits: list[Split]) -> tuple[Job, list[Split]]:
        self.sampling_: list[str] = []
        job, splits = self._in_windows(job, splits)
        if any(len(test) > MAX_TEST_ROWS for _, test in splits):
            units = plural(unit_of(job.X))
            self.sampling_.append(f"Each fold tested at most {MAX_TEST_ROWS:,} {units}.")
        random = np.random.default_rng(0)
        return replace(job, is_sample=bool(self.sampling_)), [
            (train, np.sort(random.choice(test, min(len(test), MAX_TEST_ROWS), replace=False)))
            for train, test in splits
        ]

    def _next_round(
        self, numbers: list[int], splits: list[Split], results: Results
    ) -> dict[int, list[int]]:
        if is_regressor(self.estimator):
            return super()._next_round(numbers, splits, results)
        # If a leader fails in a later fold, those that it put out come back.
        failed = {number for (number, _), one in results.items() if np.isnan(one["test_scores"])}
        running, n_tested = [number for number in numbers if number not in failed], 0
        for fold, (_, test) in enumerate(splits):
            if missing := [number for number in running if (number, fold) not in results]:
                return {fold: missing}
            n_tested += len(test)
            means = {
                number: float(np.mean([results[number, f]["test_scores"] for f in range(fold + 1)]))
                for number in running
            }
            running = contenders(means, n_tested)
        return {}
