"""What a fitted model gives for a pixel, and what was saved with it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from ..classifiers._base import Classifier
from ..classifiers._wrapper import evidence_width
from ..core._blocks import Array
from ..core._legend import Legend
from ..core._record import ModelInput, input_of, note_record
from ..core._spectrum import describe_bands, same_wavelengths
from ..core._tags import image_tags
from ..core._walk import is_search, prediction_steps, unknown_names


def legend_of(model: BaseEstimator, class_names: Any, colours: Any) -> Legend:
    """Return the given names and colours, or else those of the model's file or its labels."""
    tables, record = [], input_of(model) if model is not None else ModelInput()
    for name, given in (("class_names", class_names), ("colours", colours)):
        table = given
        if table is None:
            table = getattr(model, f"{name}_", None) or getattr(record, name)
        if not isinstance(table, Mapping | None):
            raise ValueError(f"{name} must be a dict with an entry for each label.")
        tables.append(dict(table or {}))
    names, palette = tables
    return Legend({**unknown_names(model), **names}, palette)


def winner(model: BaseEstimator) -> BaseEstimator:
    """Return a search's best estimator, and any other model as it is."""
    if not is_search(model):
        return model
    if not hasattr(model, "best_estimator_"):
        raise ValueError("The search has no best estimator: fit it with refit=True.")
    return model.best_estimator_


def labels_of(model: BaseEstimator) -> Array | None:
    """Return all that ``predict`` can give: classes, clusters or -1 and 1. None means values."""
    if (classes := getattr(model, "classes_", None)) is not None:
        # A classifier of several outputs has a list of classes for each.
        return None if np.ndim(classes[0]) else np.asarray(classes)
    last = prediction_steps(model)[-1]
    kind = get_tags(last).estimator_type
    if kind == "outlier_detector":
        return np.array([-1, 1])
    if kind == "density_estimator":
        return np.arange(last.n_components)
    if kind == "clusterer":
        return np.arange(len(getattr(last, "cluster_centers_", ())) or last.labels_.max() + 1)
    return None


def takes_likeliest(model: BaseEstimator) -> bool:
    """Tell whether a model is known to predict the class of the highest probability."""
    return getattr(type(prediction_steps(model)[-1]), "predict", None) is Classifier.predict


def label_confidence(labels: Array, probabilities: Array, classes: Array) -> Array:
    """Return the probability of each row's label, which need not be its highest."""
    order = np.argsort(classes)
    columns = order[np.searchsorted(classes, labels, sorter=order)]
    return probabilities[np.arange(len(labels)), columns]


def blank_output(model: BaseEstimator, method: str, n_bands: int) -> Array:
    """Return no rows of a method's result, which show its width when every pixel is masked."""
    if not (steps := prediction_steps(model)):
        return np.empty((0, n_bands), np.float32)
    last = steps[-1]
    if method == "transform" and hasattr(last, "get_feature_names_out"):
        return np.empty((0, len(last.get_feature_names_out())), np.float32)
    if get_tags(last).estimator_type == "outlier_detector":
        return np.empty(0, np.float32)
    if image_tags(last).needs_image:
        return np.empty((0, evidence_width(last)), np.float32)
    return np.asarray(getattr(last, method)(np.ones((1, last.n_features_in_))))[:0]


def without_classifier(model: BaseEstimator) -> Pipeline:
    """Return the steps of a fitted model that come before its classifier or regressor, if any."""
    steps = prediction_steps(model)
    steps = steps[:-1] if hasattr(model, "classes_") or is_regressor(model) else steps
    pipeline = Pipeline([(str(n), step) for n, step in enumerate(steps or ["passthrough"])])
    note_record(pipeline, input_of(model))
    pipeline.sensor_ = getattr(model, "sensor_", None)
    return pipeline


def trained_wavelengths(model: BaseEstimator, given: ArrayLike | None) -> Array | None:
    """Return the wavelengths of a model's input: its own, or the given ones if it has none."""
    record = input_of(model)
    if given is None:
        return record.wavelengths
    given = np.array(given, float).reshape(-1)
    if len(given) < (record.n_features or 0):
        raise ValueError(f"Got {len(given)} wavelengths for {record.n_features} bands.")
    if len(given) == record.n_cube_bands:
        given = given[record.bands]
    if record.wavelengths is not None and not same_wavelengths(record.wavelengths, given):
        raise ValueError(
            f"The given wavelengths ({describe_bands(given)}) differ from those that the model "
            f"was fitted on ({describe_bands(record.wavelengths)})."
        )
    return given
