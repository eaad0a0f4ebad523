"""What a search with held-out groups found."""

import json
from dataclasses import dataclass
from typing import Any

import pandas as pd
from imblearn.pipeline import Pipeline
from sklearn.base import is_regressor

from .._utils._text import short_name
from ..core import Pixelwise
from ..core._blocks import Array
from ..core._walk import active_steps, is_skipped
from ..diagnosis._diagnose import Diagnosis
from ..metrics import AccuracyReport, RegressionReport
from ._space import COLUMNS


def describe(step: Any) -> str:
    """Name a step as a space does, with its parameters; one that does nothing has no name."""
    step = step.transformer if isinstance(step, Pixelwise) else step
    return "" if is_skipped(step) else short_name(step)


@dataclass(frozen=True, eq=False)
class SearchOutcome:
    """What `holdout_search` found.

    Attributes
    ----------
    model : Pipeline
        The winner, trained again on all groups. For objects it has the steps that ``notes`` name.
    accuracy : AccuracyReport or RegressionReport
        Over the ``folds``, each tested on the winner of its own search, with the baselines.
    search : fitted search
        It saw the rows ``train`` only.
    train, test : ndarray
        Row numbers. Rows in neither lie in the buffer.
    diagnosis : Diagnosis or None
    max_per_group : int or None
        The limit on training rows, if it left any out.
    notes : list of str
        What was trained and tested on what, in sentences.
    folds : list of (train, test)
        The outer folds. The first, and without nesting the only one, is ``(train, test)``.

    Examples
    --------
    >>> import sk_hsi as hsi
    >>> potatoes = hsi.make_potatoes(12, shape=(12, 12), n_bands=20, random_state=0)
    >>> X, y, groups = hsi.labelled_pixels(potatoes.cubes, potatoes.labels)
    >>> outcome = hsi.holdout_search(X, y, space={"pipeline": {"classifier": "GaussianNB"}})
    >>> set(groups[outcome.train]) & set(groups[outcome.test])
    set()
    """

    model: Pipeline
    accuracy: AccuracyReport | RegressionReport
    search: Any
    train: Array
    test: Array
    diagnosis: Diagnosis | None
    max_per_group: int | None
    notes: list[str]
    folds: list[tuple[Array, Array]]

    def leaderboard(self) -> pd.DataFrame:
        """Return the search's leaderboard with a column for each stage, in the pipeline's order.

        For regressors, ``score`` is the root mean squared error, so lower is better.
        """
        board, params = self.search.leaderboard(), self.search.cv_results_["params"]
        if is_regressor(self.model):
            board["score"] = -board["score"]
        pipelines = (self.search._with(params[number]) for number in board.index)
        stages = pd.DataFrame(
            [{n: describe(s) for n, s in p.steps} for p in pipelines], board.index
        )
        return pd.concat([board[COLUMNS[:3]], stages, board[COLUMNS[3:]]], axis=1)

    def to_dict(self) -> dict[str, Any]:
        """Return the winner's steps, the scores, the leaderboard and the notes as plain data."""
        steps = active_steps(self.search.best_estimator_)
        return {
            "winner": {name: describe(step) for name, step in steps},
            "held_out": self.accuracy.to_dict(),
            "leaderboard": json.loads(self.leaderboard().to_json(orient="records")),
            "diagnosis": None if self.diagnosis is None else self.diagnosis.to_dict(),
            "max_per_group": self.max_per_group,
            "notes": self.notes,
        }
