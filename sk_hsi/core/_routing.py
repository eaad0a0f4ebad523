"""Which fit parameters go to which step, with scikit-learn's metadata routing or without it."""

from collections.abc import Collection, Mapping
from typing import Any

from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object, process_routing

from ._blocks import Array
from ._sklearn import BaseSearchCV, routing_enabled
from ._walk import active_steps, is_skipped

# For each argument of a step, the name of the pipeline's fit parameter that supplies it.
Sources = dict[str, str]


def _fitting_method(step: Any, is_last: bool) -> str:
    if is_last:
        return "fit"
    return next(name for name in ("fit_resample", "fit_transform", "fit") if hasattr(step, name))


def _by_prefix(pipeline: Pipeline, names: Collection[str]) -> list[Sources] | None:
    if not all("__" in name for name in names):
        return None
    sources: dict[str, Sources] = {name: {} for name, _ in pipeline.steps}
    if unknown := [name for name in names if name.split("__")[0] not in sources]:
        raise ValueError(f"The fit parameters {unknown} name no step of the pipeline.")
    for name in names:
        step_name, argument = name.split("__", 1)
        sources[step_name][argument] = name
    # Without routing, imbalanced-learn's pipeline passes nothing to a sampler.
    return [
        {} if hasattr(step, "fit_resample") else sources[name]
        for name, step in active_steps(pipeline)
    ]


def _by_request(pipeline: Pipeline, names: Collection[str]) -> list[Sources] | None:
    try:
        # Each name stands in for its value, which differs from fold to fold.
        routed = process_routing(pipeline, "fit", **{name: name for name in names})
    except (TypeError, UnsetMetadataPassedError):
        return None
    last_name = pipeline.steps[-1][0]
    return [
        dict(routed[name].get(_fitting_method(step, name == last_name), {}))
        for name, step in active_steps(pipeline)
    ]


def step_sources(
    pipeline: Pipeline, fit_params: Mapping[str, Any], score_params: Mapping[str, Any]
) -> list[Sources] | None:
    """Share out the fit parameters among a pipeline's active steps.

    Returns None if only the whole pipeline can do so: when a ``transform`` takes metadata, when
    the metadata are themselves transformed, or when the pipeline has an error to raise about them.
    """
    if is_skipped(pipeline.steps[-1][1]) or pipeline.transform_input is not None:
        return None
    if not routing_enabled():
        return _by_prefix(pipeline, fit_params)
    names = [*fit_params, *score_params]
    transformers = [step for _, step in active_steps(pipeline)[:-1]]
    if any(get_routing_for_object(step).consumes("transform", names) for step in transformers):
        return None
    return _by_request(pipeline, [name for name, value in fit_params.items() if value is not None])


def group_params(estimator: Any, groups: Array | None) -> dict[str, Array]:
    """Return the groups as fit parameters if the estimator takes them, as a search does."""
    if groups is None:
        return {}
    if routing_enabled():
        takes_groups = bool(get_routing_for_object(estimator).consumes("fit", ["groups"]))
    else:
        takes_groups = isinstance(estimator, BaseSearchCV)
    return {"groups": groups} if takes_groups else last_step_groups(estimator, groups)


def last_step_groups(model: Any, groups: Array | None) -> dict[str, Array]:
    """Return the fit parameter that takes groups to a last step with ``takes_groups`` set."""
    if groups is None:
        return {}
    if not isinstance(model, Pipeline):
        return {"groups": groups} if getattr(model, "takes_groups", False) else {}
    # A sampler changes the rows, and its pipeline leaves the fit parameters as they were.
    if any(hasattr(step, "fit_resample") for _, step in model.steps):
        return {}
    name, last = model.steps[-1]
    prefix = "" if routing_enabled() else f"{name}__"
    return {prefix + key: groups for key in last_step_groups(last, groups)}
