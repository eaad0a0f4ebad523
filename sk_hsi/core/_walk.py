"""What a model is made of: pipelines, unions, ensembles, searches and frozen estimators."""

from collections.abc import Iterator

from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils.validation import check_is_fitted

from ._classes import UNKNOWN
from ._sklearn import is_set_to_frames
from ._tags import image_tags, relies_on_pixels


def is_skipped(step: object) -> bool:
    """Tell whether a pipeline passes over this step."""
    return step is None or (isinstance(step, str) and step in ("passthrough", "drop"))


def is_search(model: object) -> bool:
    """Tell whether this is a fitted search, ours or scikit-learn's."""
    return "cv_results_" in getattr(model, "__dict__", ()) and hasattr(model, "refit")


def active_steps(pipeline: Pipeline) -> list[tuple[str, BaseEstimator]]:
    """Return the named steps that a pipeline does not pass over."""
    return [(name, step) for name, step in pipeline.steps if not is_skipped(step)]


def prediction_steps(model: BaseEstimator) -> list[BaseEstimator]:
    """Return the estimators that a pixel passes through when it is predicted, in order."""
    if isinstance(model, Pipeline):
        steps = []
        for _, step in model.steps:
            if not is_skipped(step) and not hasattr(step, "fit_resample"):
                steps += prediction_steps(step)
        return steps
    if isinstance(model, FrozenEstimator):
        return prediction_steps(model.estimator)
    if is_search(model) and hasattr(model, "best_estimator_"):
        return prediction_steps(model.best_estimator_)
    return [model]


def members(model: BaseEstimator) -> list[BaseEstimator]:
    """Return the fitted estimators to which a union, ensemble or wrapper passes its input."""
    if isinstance(model, FeatureUnion):
        return [branch for _, branch in model.transformer_list if not is_skipped(branch)]
    fitted = vars(model)
    if "calibrated_classifiers_" in fitted:
        return [pair.estimator for pair in model.calibrated_classifiers_]
    if "estimators_" in fitted and "estimator_" in fitted:
        # Forests, bagging and boosting fit copies of that template on arrays of their own making.
        return []
    found = fitted.get("estimators_", [fitted.get("estimator_"), fitted.get("regressor_")])
    return [member for member in found if hasattr(member, "fit")]


def _estimators_in(value: object) -> Iterator[BaseEstimator]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from _estimators_in(item)
    elif isinstance(value, BaseEstimator):
        yield value


def parts(model: BaseEstimator) -> list[BaseEstimator]:
    """Return the estimators among a model's parameters, or a search's winner.

    The tags of a step or sampler speak for all that it holds, so it has no parts.
    """
    if isinstance(model, Pipeline):
        return [step for _, step in active_steps(model)]
    if is_search(model) and hasattr(model, "best_estimator_"):
        return [model.best_estimator_]
    if hasattr(type(model), "image_tags") and not hasattr(type(model), "predict"):
        return []
    return list(_estimators_in([v for k, v in vars(model).items() if not k.endswith("_")]))


def walk(model: BaseEstimator) -> Iterator[BaseEstimator]:
    """Yield a model, fitted or not, and all the estimators that it is built from."""
    yield model
    for part in parts(model):
        yield from walk(part)


def may_mask(model: BaseEstimator) -> bool:
    """Tell whether any part of a model masks pixels."""
    return any(image_tags(part).masks for part in walk(model))


def keeps_pixels(model: BaseEstimator) -> bool:
    """Tell whether a transformer returns `Pixels` for `Pixels`."""
    steps = prediction_steps(model)
    return all(image_tags(step).keeps_pixels and not is_set_to_frames(step) for step in steps)


def check_image_is_kept(model: BaseEstimator, lost_at: str | None = None) -> str | None:
    """Refuse a model that turns `Pixels` into an array before a part that would use them.

    Returns the name of the step at which the image is lost, if any.
    """
    name = type(model).__name__
    if isinstance(model, Pipeline):
        for step in parts(model):
            lost_at = check_image_is_kept(step, lost_at)
        return lost_at
    # A frozen estimator has settled how it works, and itself refuses input that would not do.
    if not isinstance(model, FrozenEstimator):
        if lost_at and relies_on_pixels(model):
            raise image_lost(lost_at, name)
        # One that uses the image and got this far has an image_shape, and makes its own Pixels.
        within = None if image_tags(model).uses_image else lost_at
        for part in parts(model):
            check_image_is_kept(part, name if _splits_columns(model) else within)
    if lost_at or keeps_pixels(model):
        return lost_at
    return f"{name} with set_output" if image_tags(model).keeps_pixels else name


def _splits_columns(model: BaseEstimator) -> bool:
    """Tell a ColumnTransformer, without the cost of importing it."""
    return "transformers" in vars(model)


def image_lost(lost_at: str, user: str) -> ValueError:
    """Return the error for an estimator that would have used an image that is gone."""
    return ValueError(
        f"{lost_at} returns a plain table, but {user} after it uses the image around each "
        f"pixel. Move it after {user}, or wrap it in Pixelwise if it treats each row alone."
    )


def require_classifier(model: BaseEstimator, who: str) -> None:
    """Refuse a model that is not a fitted classifier."""
    if not hasattr(model, "classes_"):
        check_is_fitted(model)
        raise ValueError(f"{who} needs a classifier, or a search fitted with refit=True.")


def unknown_label(model: BaseEstimator | None) -> str | int | None:
    """Return the label that a fitted model gives to what is none of its classes, if it has one."""
    for last in [] if model is None else prediction_steps(model)[-1:]:
        if hasattr(last, "unknown_label_"):
            return last.unknown_label_
        # A wrapper passes on the classes of its estimator.
        if hasattr(last, "estimator_") and not hasattr(last, "estimators_"):
            return unknown_label(last.estimator_)
    return None


def unknown_names(model: BaseEstimator | None) -> dict[object, str]:
    """Return the name of a model's `unknown_label`, if that is a number and so needs one."""
    label = unknown_label(model)
    return {label: UNKNOWN} if isinstance(label, int) else {}
