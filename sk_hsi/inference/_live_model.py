"""A fitted model taken apart for a stream: what each line needs, and what each object needs."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from ..classifiers._wrapper import as_evidence, evidence_method
from ..core._base import MapOfRows, Step, apply_map
from ..core._blocks import Array, float_dtype, gather
from ..core._groups import connected_regions
from ..core._image import MASKED, Image, ImageFilter, Strip, is_usable
from ..core._runner import run_steps
from ..core._tags import image_tags
from ..core._walk import prediction_steps, walk
from ..objects._mean import ObjectMean
from ..objects._open_set import OpenSetClassifier
from ..objects._tracker import Clumps
from ..objects._vote import ObjectClassifier, sum_by

REMEDIES = {
    "DeadPixelRepair": "Fit it with mask='camera', which stores the dead elements.",
    "ReflectanceCalibrator": "Its references are frames; fit it with layout='lines'.",
    "SpatialSmoother": "Train the model with ObjectVote in its place.",
}


def _refusal(step: BaseEstimator) -> ValueError:
    name = type(step).__name__
    remedy = REMEDIES.get(name, "Train the model without it, or use predict_map on whole scans.")
    return ValueError(
        f"This model cannot sort line by line, because {name} needs the whole image, or the lines "
        f"around each pixel. {remedy}"
    )


def _hidden(part: BaseEstimator, step: BaseEstimator) -> ValueError:
    return ValueError(
        f"This model cannot sort line by line, because {type(part).__name__} inside "
        f"{type(step).__name__} works on the image. Move it in front, or leave it out."
    )


def _is_wrapper(step: BaseEstimator) -> bool:
    """Tell whether the steps inside a classifier must be taken one by one."""
    if isinstance(step, OpenSetClassifier):
        return step.image_tags.uses_image
    return isinstance(step, ObjectClassifier)


def _unwrapped(model: BaseEstimator) -> Iterator[BaseEstimator]:
    """Yield the steps in order, each wrapper before the steps inside it."""
    for step in prediction_steps(model):
        yield step
        if _is_wrapper(step):
            yield from _unwrapped(step.estimator_)


def _check_step(step: BaseEstimator) -> None:
    tags = image_tags(step)
    if isinstance(step, Step):
        if not (tags.finds_objects or step._is_pixelwise() or step._works_line_by_line()):
            raise _refusal(step)
    elif not _is_wrapper(step):
        for part in walk(step):
            if image_tags(part).uses_image or image_tags(part).masks:
                raise _refusal(part) if part is step else _hidden(part, step)
    elif getattr(step, "objects", None) == "image":
        raise ValueError(
            f"This model cannot sort line by line, because {type(step).__name__} takes the whole "
            "image as one object. Train it with objects='foreground'."
        )


class Objects(NamedTuple):
    """The objects in some clumps: where their pixels are in the drawing, and what they are."""

    ids: Array  # (n_pixels,), from 0
    line: Array  # (n_pixels,)
    place: Array  # (n_pixels,)
    shares: Array  # (n_objects, n_classes), or one column of values
    distances: Array | None  # (n_objects,), if the model may call an object unknown


class LiveModel:
    """Runs a model's steps up to its finder on each line, and the rest on objects that ended."""

    def __init__(self, model: BaseEstimator) -> None:
        self.steps: list[Any] = []
        # Each wrapper, from the inside out, with the number of the step that gets its input.
        self.wrappers: list[tuple[Any, int]] = []
        for step in _unwrapped(model):
            _check_step(step)
            if _is_wrapper(step):
                self.wrappers.insert(0, (step, len(self.steps)))
            else:
                self.steps.append(step)
        finders = [n for n, step in enumerate(self.steps) if image_tags(step).finds_objects]
        if len(finders) != 1:
            raise ValueError(
                f"A sorter needs a model with one step that finds objects, not {len(finders)}. "
                "Train it with an ObjectFinder or a BackgroundRemover before the classifier."
            )
        self.finder = finders[0]
        self.foreground_band = None if self.finder else self.steps[0]._foreground_band()
        # An OpenSetClassifier judges the spectra that reach these steps.
        self.judged = {n for wrapper, n in self.wrappers if isinstance(wrapper, OpenSetClassifier)}
        self.by_object = any(isinstance(one, ObjectClassifier) for one, _ in self.wrappers)
        self.gives_distances = any(getattr(one, "by_object_", False) for one, _ in self.wrappers)
        inner, first = self.wrappers[0] if self.wrappers else (None, 0)
        self.takes_means = isinstance(inner, ObjectMean)
        # From this step on, the runner takes over: no later one masks or needs a pixel's place.
        if isinstance(inner, ObjectMean):
            self.n_own = first + inner.n_leading_
        else:
            own = [n + 1 for n, step in enumerate(self.steps) if isinstance(step, Step)]
            self.n_own = max([*own, *self.judged])
        self.filters: dict[int, tuple[ImageFilter, Any]] = {}

    def survey(self, image: Image) -> None:
        """Show the steps that work on lines how wide the scan is."""
        self.n_cols = image.shape[1]
        for n, step in enumerate(self.steps[: self.n_own]):
            if n != self.finder and isinstance(step, Step) and not step._is_pixelwise():
                self.filters[n] = step, step._survey(image)
            elif n < self.finder:
                self.filters[n] = MapOfRows(step, len(step.get_feature_names_out())), None

    def prepare(self, strip: Strip) -> tuple[Strip, Array]:
        """Return lines as they reach the finder, and their foreground.

        The spectra that an `OpenSetClassifier` got at an earlier step come first in the bands.
        """
        earlier = []
        for n in range(self.finder):
            if n in self.judged:
                earlier.append(strip.values)
            step, survey = self.filters[n]
            strip = step._filter(strip, survey)
        plane = self.steps[self.finder]._foreground(strip)
        if earlier:
            strip = strip._replace(values=np.concatenate([*earlier, strip.values], axis=2))
        return strip, plane

    def _apply(self, n: int, X: Array, line: Array, col: Array) -> tuple[Array, Array | None]:
        """Return some pixels after a step, and which of them it masks."""
        if n not in self.filters:
            step = self.steps[n]
            return apply_map(step, X) if isinstance(step, Step) else (step.transform(X), None)
        state = np.full((line[-1] + 1, self.n_cols), MASKED)
        values = np.zeros((*state.shape, X.shape[1]), X.dtype)
        values[line, col], state[line, col] = X, 0
        step, survey = self.filters[n]
        strip = step._filter(Strip(values, state, 0), survey)
        return strip.values[line, col], ~strip.usable[line, col]

    def decide(self, clumps: Clumps) -> Objects | None:
        """Find the objects in some clumps and classify them, if there are any."""
        mask = self.steps[self.finder]._separate(clumps.plane) & is_usable(clumps.state)
        line, place = mask.nonzero()
        if not len(line):
            return None
        X, inputs = gather(clumps.spectra, clumps.slots[mask]), {}
        for n in range(self.n_own):
            if n < self.finder and n in self.judged:
                inputs[n], X = np.hsplit(X, [self.steps[n].n_features_in_])
            elif n in self.judged:
                inputs[n] = X
            if n > self.finder:
                X, masked = self._apply(n, X, line, place + clumps.shifts[line, 1])
                if masked is not None and masked.any():
                    if masked.all():
                        return None
                    mask[line[masked], place[masked]] = False
                    X, line, place = X[~masked], line[~masked], place[~masked]
                    inputs = {key: values[~masked] for key, values in inputs.items()}
        ids = connected_regions(mask)[mask] - 1
        return Objects(ids, line, place, *self._classify(X, inputs | {self.n_own: X}, ids))

    def _classify(
        self, X: Array, inputs: dict[int, Array], ids: Array
    ) -> tuple[Array, Array | None]:
        """Return each object's probabilities or value and its distance, wrapper by wrapper."""
        areas, dtype = np.bincount(ids)[:, None], float_dtype(X.dtype)

        def means(table: Array) -> Array:
            return (sum_by(ids, table, len(areas)) / areas).astype(dtype)

        if not self.takes_means:
            last = self.steps[-1]
            method = evidence_method(last) if self.by_object else "predict"
            X = as_evidence(last, run_steps(self.steps[self.n_own :], X, [method]).outputs[0])
        is_pooled, distances = False, None
        for wrapper, n in self.wrappers:
            if isinstance(wrapper, ObjectClassifier):
                X, is_pooled = X if is_pooled else wrapper._decide(means(X)), True
            elif wrapper.by_object_:
                distances = wrapper._distances(means(inputs[n]))
                X = wrapper._with_unknown(X, distances)
            else:
                X = wrapper._with_unknown(X, wrapper._distances(inputs[n]))
        return X if is_pooled else means(X), distances
