"""Score several ways of reducing spectra before one classifier, on the same folds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from ..core import Pixelwise
from ..core._base import Step
from ..model_selection import PipelineSearchCV
from ._reduce_classify import ReduceAndClassify, classifier_or_svm


def sized(reducer: Any, n_components: int | None) -> Step:
    """Return the reducer with that many components, as a step that passes `Pixels` on."""
    reducer = clone(reducer).set_params(n_components=n_components)
    return reducer if isinstance(reducer, Step) else Pixelwise(reducer)


def columns(start: int, stop: int) -> Step:
    """Return a step that keeps a run of columns."""
    where = {"indices": np.arange(start, stop), "axis": 1}
    return Pixelwise(FunctionTransformer(np.take, kw_args=where))


def count_bands(X: Any) -> int:
    """Return the width of a table, and refuse a cube."""
    shape = np.shape(X)
    if len(shape) != 2:
        raise ValueError(
            f"X must have one row for each pixel, but its shape is {shape}. Make X and y from a "
            "cube with labelled_pixels(cube, labels)."
        )
    return shape[1]


def _n_components(pipeline: Pipeline, X: Any, y: Any) -> int:
    """Count the features that were classified, as a scorer, since each fold chooses its own."""
    last = pipeline[-1]
    return last.n_components_ if isinstance(last, ReduceAndClassify) else last.n_features_in_


def score_reductions(
    candidates: Mapping[Any, Mapping[str, Any]],
    names: Sequence[str],
    X: Any,
    y: Any,
    groups: Any,
    *,
    classifier: Any,
    cv: Any,
    n_jobs: int | None,
) -> pd.DataFrame:
    """Return a row for each candidate: its key, under ``names``, and its means over the folds.

    A candidate sets any of the steps ``reduce``, ``keep`` and ``classify``.
    """
    if not candidates:
        raise ValueError("There is nothing to compare.")
    steps = [("reduce", None), ("keep", None), ("classify", classifier_or_svm(classifier))]
    search = PipelineSearchCV(
        Pipeline(steps),
        [{name: [step] for name, step in one.items()} for one in candidates.values()],
        scoring={"accuracy": "accuracy", "n_components": _n_components},
        cv=cv,
        n_jobs=n_jobs,
        refit=False,
        error_score="raise",
    )
    results = search.fit(X, y, groups=groups).cv_results_
    return pd.DataFrame(list(candidates), columns=names).assign(
        n_components=results["mean_test_n_components"],
        accuracy=results["mean_test_accuracy"],
        spread=results["std_test_accuracy"],
    )
