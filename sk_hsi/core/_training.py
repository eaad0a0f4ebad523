"""Fit any model so that masked rows, which hold zeros, train none of its steps."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from ._blocks import Array
from ._pixels import Pixels
from ._positions import groups_of
from ._record import note_input
from ._routing import Sources, last_step_groups, step_sources
from ._runner import masked_by
from ._sklearn import check_method_params, take_rows
from ._stock import MaskedRowsWarning
from ._tags import UNTAGGED, image_tags
from ._validation import ALL_MASKED
from ._walk import active_steps, keeps_pixels, may_mask


class Training(NamedTuple):
    """Training rows on their way through a model, and its fit parameters."""

    X: Any
    y: Any
    params: Mapping[str, Any]
    # For a last step that makes folds of its own. By default they are the groups of `Pixels`.
    groups: Array | None = None

    def without(self, masked: Array) -> "Training":
        """Leave rows out, of the labels and of parameters such as weights too."""
        if not masked.any():
            return self
        if masked.all():
            raise ValueError(ALL_MASKED)
        rows = np.flatnonzero(~masked)
        y = None if self.y is None else take_rows(self.y, rows)
        params = check_method_params(self.X, self.params, rows)
        groups = None if self.groups is None else self.groups[rows]
        return Training(take_rows(self.X, rows), y, params, groups)

    def through(self, step: BaseEstimator, sources: Sources, is_last: bool) -> "Training":
        """Fit a step with the parameters that ``sources`` names, and return what it passes on."""
        if not isinstance(self.X, Pixels):
            return self._fit(step, sources, is_last)
        if isinstance(step, Pipeline) and may_mask(step):
            own = {argument: self.params[name] for argument, name in sources.items()}
            if (shares := step_sources(step, own, {})) is not None:
                return self._through_each(step, shares, sources, is_last)
        if keeps_pixels(step) and not is_last:
            return self._fit(step, sources, is_last)
        given = self.without(self.X.masked)
        # A search must see the rows that its candidates mask, and our wrappers drop their own.
        if not may_mask(step) or image_tags(step) is not UNTAGGED or hasattr(step, "refit"):
            return given._fit(step, sources, is_last)
        # What the branches of a union or an ensemble mask is known only once they are fitted.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", MaskedRowsWarning)
            out = given._fit(step, sources, is_last)
        masked = masked_by(step, given.X)
        return given.without(masked)._fit(step, sources, is_last) if masked.any() else out

    def _through_each(
        self, pipeline: Pipeline, shares: list[Sources], sources: Sources, is_last: bool
    ) -> "Training":
        training = self
        for (_, step), share in zip(active_steps(pipeline), shares, strict=True):
            own = {argument: sources[name] for argument, name in share.items()}
            training = training.through(step, own, is_last and step is pipeline.steps[-1][1])
        return training

    def _fit(self, step: BaseEstimator, sources: Sources, is_last: bool) -> "Training":
        X, y, params, groups = self
        groups = groups_of(X, groups)
        own = {argument: params[name] for argument, name in sources.items()}
        if is_last:
            step.fit(X, y, **last_step_groups(step, groups) | own)
        elif hasattr(step, "fit_resample"):
            X, y = step.fit_resample(X, y, **own)
            kept = getattr(step, "sample_indices_", None)
            groups = None if groups is None or kept is None else groups[kept]
        elif hasattr(step, "fit_transform"):
            X = step.fit_transform(X, y, **own)
        else:
            X = step.fit(X, y, **own).transform(X)
        return Training(X, y, params, groups)


def fit_model(model: BaseEstimator, X: Any, y: Any, **params: Any) -> BaseEstimator:
    """Fit a model as its own ``fit`` would, but on no masked row, and let it know its input."""
    Training(X, y, params).through(model, {name: name for name in params}, is_last=True)
    note_input(model, X, y)
    return model
