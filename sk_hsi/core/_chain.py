"""What a model is made of."""

from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted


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
    active = [s for _, s in active_steps(model) if not hasattr(s, "fit_resample")]
    return [inner for step in active for inner in prediction_steps(step)]


def active_steps(pipeline: Pipeline) -> list[tuple[str, Any]]:
    """Return the named steps that a pipeline does not pass over."""
    return [(name, step) for name, step in pipeline.steps if not is_skipped(step)]


def require_classifier(model: Any, who: str) -> None:
    """Refuse a model that is not a fitted classifier."""
    if not hasattr(model, "classes_"):
        check_is_fitted(model)
        raise ValueError(f"{who} needs a classifier, or a search fitted with refit=True.")
