"""The steps of a pipeline, as a flat list."""

from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline


def is_skipped(step: Any) -> bool:
    """Tell whether a pipeline passes over this step."""
    return step is None or (isinstance(step, str) and step in ("passthrough", "drop"))


def prediction_steps(model: Any) -> list[Any]:
    """Return the estimators that a pixel passes through when it is predicted, in order."""
    if hasattr(model, "best_estimator_"):
        return prediction_steps(model.best_estimator_)
    if isinstance(model, FrozenEstimator):
        return prediction_steps(model.estimator)
    if not isinstance(model, Pipeline):
        return [model]
    active = [s for _, s in model.steps if not is_skipped(s) and not hasattr(s, "fit_resample")]
    return [inner for step in active for inner in prediction_steps(step)]
