"""What happens when a stock estimator turns `Pixels` into an array.

Other libraries' estimators keep nothing of their input but its width, and offer no hook. Yet a
model that starts with one has to know its bands like any other. So `Pixels.__array__` looks up the
call stack for the estimators that were given it as ``X``. Those in ``fit`` get a record of it, and
one that has a record gets the bands that it was fitted on.
"""

import warnings
from collections.abc import Iterator
from types import FrameType
from typing import NamedTuple

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import validate_data

from ._blocks import Array
from ._image import DerivedImage
from ._match import match_pixels
from ._pixels import Pixels
from ._record import describe_input, has_record, note_during_fit, own_record, used_columns
from ._tags import UNTAGGED, image_tags, relies_on_pixels
from ._walk import check_image_is_kept, prediction_steps, walk

FITTING = {"fit", "fit_transform", "fit_predict", "fit_resample"}
APPLYING = {"predict", "predict_proba", "predict_log_proba", "decision_function", "transform"}
METHODS = FITTING | APPLYING | {"score", "score_samples"}


class MaskedRowsWarning(UserWarning):
    """A stock estimator is being trained on rows that are masked."""


class Call(NamedTuple):
    """A running method of a stock estimator, and the `Pixels` that it was given."""

    estimator: BaseEstimator
    X: Pixels
    y: object
    fitting: bool
    # Whether it is taking them in as its data, and not just passing them on or joining them.
    validating: bool


def _stock_calls(frame: FrameType | None) -> Iterator[Call]:
    """Yield the calls around a frame, innermost first, as far as the nearest estimator of ours."""
    validating = False
    while frame is not None:
        validating |= frame.f_code is validate_data.__code__
        if frame.f_code.co_name in METHODS:
            estimator, X = frame.f_locals.get("self"), frame.f_locals.get("X")
            if image_tags(estimator) is not UNTAGGED or "sk_hsi." in type(estimator).__module__:
                return
            if isinstance(estimator, BaseEstimator) and isinstance(X, Pixels):
                fitting = frame.f_code.co_name in FITTING
                yield Call(estimator, X, frame.f_locals.get("y"), fitting, validating)
                validating = False
        frame = frame.f_back


def _check_nothing_is_lost(estimator: BaseEstimator, X: Pixels) -> None:
    name = type(estimator).__name__
    for part in walk(estimator):
        if relies_on_pixels(part) or image_tags(part).masks:
            raise ValueError(
                f"{name} turns Pixels into a plain table, but {type(part).__name__} inside it uses "
                f"the image or masks pixels. Put that step before {name} in the pipeline."
            )
    if n_masked := int(X.masked.sum()):
        warnings.warn(
            f"{name} is trained on {n_masked:,} masked row(s), which hold zeros. Put DropRows() "
            "before it in imbalanced-learn's Pipeline, or fit it through a search or a classifier "
            "of sk_hsi: those leave masked rows out.",
            MaskedRowsWarning,
            stacklevel=2,
        )


def _in_trained_bands(estimator: BaseEstimator, X: Pixels) -> Pixels:
    matched = match_pixels(own_record(estimator), used_columns(estimator), X)
    if matched.n_bands != X.n_bands:
        raise ValueError(
            f"X has {X.n_bands} bands, and {type(estimator).__name__} takes {matched.n_bands}. "
            "scikit-learn counts them before they can be matched by wavelength: use predict_map or "
            "holdout_report, or start the pipeline with BandSelector()."
        )
    return matched


def values_for(caller: FrameType | None, X: Pixels) -> Array:
    """Return the values of ``X``; to a fitted stock estimator, in the bands that it knows."""
    calls = list(_stock_calls(caller))
    if calls and calls[0].fitting and calls[0].validating:
        _check_nothing_is_lost(calls[0].estimator, X)
    fits = [call for call in calls if call.fitting]
    for call in fits:
        note_during_fit(call.estimator, describe_input(call.X, call.y) if call.X.is_raw else None)
    if X.is_raw and not fits:
        recorded = (call.estimator for call in calls if has_record(call.estimator))
        if (estimator := next(recorded, None)) is not None:
            return _in_trained_bands(estimator, X).values
    return X.values


def check_callers_keep_image(fit: FrameType | None) -> None:
    """Refuse a pipeline around a running ``fit`` of ours if it was given an image and loses it."""
    for call in _stock_calls(fit and fit.f_back):
        if call.fitting and isinstance(call.estimator, Pipeline):
            check_image_is_kept(call.estimator)


def steps_before(estimator: BaseEstimator, X: object, frame: FrameType | None) -> Iterator[object]:
    """Yield the steps that the input of an estimator's running ``fit`` has passed through.

    `Pixels` know theirs. A plain table does not, so the pipelines on the call stack are read too.
    """
    image = next(iter(X.images.values())) if isinstance(X, Pixels) else None
    while isinstance(image, DerivedImage):
        yield getattr(image.step, "step", image.step)
        image = image.parent
    while frame is not None:
        caller = frame.f_locals.get("self") if frame.f_code.co_name in FITTING else None
        steps = prediction_steps(caller) if isinstance(caller, Pipeline) else []
        if steps and steps[-1] is estimator:
            yield from steps[:-1]
        frame = frame.f_back
