"""Apply any fitted model, and find the pixels that it masks on the way.

The runner knows no task: it calls the methods that it is asked for, on rows or on a whole cube.
"""

import warnings
from collections.abc import Callable, Generator, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from joblib import parallel_config
from sklearn.base import BaseEstimator, is_regressor

from .._utils._progress import progress_bar
from ._base import PixelwiseStep
from ._blocks import Array, gather
from ._cube import Cube
from ._image import CubeImage, Strip
from ._match import match_images, match_input
from ._pixels import Pixels, Table, pixels_at
from ._record import input_of, used_columns
from ._tags import UNTAGGED, image_tags
from ._validation import check_table
from ._walk import keeps_pixels, may_mask, members, parts, prediction_steps
from ._workspace import Workspace

STRIP_VALUES = 2**22
CACHE_BYTES = 2**27


def masked_by(model: BaseEstimator, X: Pixels) -> Array:
    """Tell which rows are masked already, or would be by any part of a fitted model."""
    steps = prediction_steps(model)
    while steps and not may_mask(steps[-1]):
        steps.pop()
    for step in steps:
        if keeps_pixels(step) and hasattr(step, "transform"):
            X = step.transform(X)
        elif image_tags(step).masks:
            # set_output would turn the result into a frame, which has no mask.
            return step._transform(check_table(step, X, reset=False)).masked
        else:
            return np.any([X.masked, *(masked_by(member, X) for member in members(step))], axis=0)
    return X.masked


class Rows(NamedTuple):
    """Rows on their way through a model. ``table`` lacks those that ``dropped`` marks."""

    table: Any
    dropped: Array

    @classmethod
    def of(cls, X: Any) -> "Rows":
        """Start with all the rows of a table."""
        return cls(X, np.zeros(X.shape[0] if hasattr(X, "shape") else len(X), bool))

    def unmasked_for(self, step: BaseEstimator | None) -> "Rows":
        """Drop the rows that are masked, or that the step would mask."""
        if not isinstance(self.table, Pixels) or not len(self.table):
            return self
        masked = self.table.masked if step is None else masked_by(step, self.table)
        if not masked.any():
            return self
        dropped = self.dropped.copy()
        dropped[~dropped] = masked
        return Rows(self.table[np.flatnonzero(~masked)], dropped)

    def through(self, step: BaseEstimator) -> "Rows":
        """Apply a fitted transformer. One that would lose the masks gets no masked row."""
        rows = self if keeps_pixels(step) else self.unmasked_for(step)
        return rows if rows.dropped.all() else Rows(step.transform(rows.table), rows.dropped)


class Results(NamedTuple):
    """Which rows are masked, and each method's result for the others, if there are any."""

    masked: Array
    outputs: list[Any]


def _takes_arrays(step: BaseEstimator) -> bool:
    """Tell whether a fitted step is known to give for an array what it gives for `Pixels`."""
    tags = image_tags(step)
    if tags is UNTAGGED or tags.masks:
        return False
    return isinstance(step, PixelwiseStep) or not tags.uses_image


def _n_with_pixels(steps: Sequence[BaseEstimator], methods: Sequence[str]) -> int:
    """Count the leading steps that must be given `Pixels`. The rest are faster on arrays."""
    count = len(steps)
    while count and "transform" not in methods and _takes_arrays(steps[count - 1]):
        count -= 1
    return count


def run_steps(steps: Sequence[BaseEstimator], X: Any, methods: Sequence[str]) -> Results:
    """Apply fitted steps to a table, and call the methods of the last."""
    leading, last = (steps, None) if "transform" in methods else (steps[:-1], steps[-1])
    rows, n_with_pixels = Rows.of(X), _n_with_pixels(steps, methods)
    for number, step in enumerate(leading):
        if number == n_with_pixels and isinstance(rows.table, Pixels):
            rows = rows.unmasked_for(None)
            rows = Rows(rows.table.values, rows.dropped)
        rows = rows.through(step)
    table, masked = rows.unmasked_for(last)
    if masked.all():
        return Results(masked, [])
    return Results(masked, [table] if last is None else [getattr(last, m)(table) for m in methods])


def _run_in_parts(steps: Sequence[BaseEstimator], X: Any, method: str) -> Results:
    """Do as `run_steps`, on many raw pixels a few strips at a time, so that memory is bounded."""
    if not isinstance(X, Pixels) or not X.is_raw or len(X) * X.n_bands <= 2 * STRIP_VALUES:
        return run_steps(steps, X, [method])
    masked, outputs, answered = np.zeros(len(X), bool), [], []
    with Workspace(STRIP_VALUES, CACHE_BYTES) as workspace:
        X = X.with_images({n: image.moved_to(workspace) for n, image in X.raw_images().items()})
        strips = [rows for _, _, rows in X.by_strip()]
        parts = np.cumsum([len(rows) for rows in strips]) * X.n_bands // STRIP_VALUES
        for _, part in groupby(zip(parts, strips, strict=True), key=itemgetter(0)):
            rows = np.concatenate([rows for _, rows in part])
            masked[rows], own = run_steps(steps, X[rows], [method])
            outputs += own
            answered.append(rows[~masked[rows]])
    order = np.argsort(np.concatenate(answered), kind="stable")
    return Results(masked, [np.concatenate(outputs)[order]] if outputs else [])


def predict_rows(model: BaseEstimator, X: Any, check_input: bool = True) -> tuple[Array, Array]:
    """Return a class or a value for each row, and which rows were masked.

    The value of a masked row is NaN, and its class means nothing.
    """
    masked, outputs = _run_in_parts(
        prediction_steps(model), match_input(model, X, check_input), "predict"
    )
    if is_regressor(model):
        known = np.asarray(outputs[0] if outputs else [], float)
        # Some regressors return a column, if they were trained on one.
        known = known[:, 0] if known.shape[1:] == (1,) else known
        values = np.full((len(masked), *known.shape[1:]), np.nan)
        values[~masked] = known
        return values, masked
    if not masked.any():
        return np.asarray(outputs[0]), masked
    predicted = np.repeat(np.asarray(model.classes_)[:1], len(masked))
    predicted[~masked] = outputs[0] if outputs else []
    return predicted, masked


def run_on_strip(
    steps: Sequence[BaseEstimator], like: Callable[[], Pixels], strip: Strip, methods: Sequence[str]
) -> tuple[Array, list[Any]]:
    """Return which pixels of a strip get a result, and those results.

    ``like`` gives `Pixels` of the strip's image, if a step needs them.
    """
    known = strip.usable
    row, col = known.nonzero()
    if not len(row):
        return known, []
    X: Table
    if _n_with_pixels(steps, methods) or not steps:
        ((number, image),) = (others := like()).images.items()
        X = others.at(number, row + strip.start, col)
        X.whole_strip = strip.start // image.strip_lines if len(X) == known.size else None
    else:
        X = strip.table if len(row) == known.size else gather(strip.table, np.flatnonzero(known))
    masked, outputs = run_steps(steps, X, methods)
    if masked.any():
        known[row, col] = ~masked
    return known, outputs


class MappedStrip(NamedTuple):
    """Some lines, which of their pixels got a result, and each method's result for those."""

    lines: slice
    known: Array
    outputs: list[Any]


def run_on_cube(
    model: BaseEstimator,
    cube: Cube,
    methods: Sequence[str],
    progress: bool = False,
    check_input: bool = True,
) -> Generator[MappedStrip, None, None]:
    """Yield the results for each strip of a cube, from the top down.

    Steps read what they need around a strip from the image behind the pixels, and the workspace
    keeps what they measure on the whole image from one strip to the next.
    """
    with Workspace(STRIP_VALUES, CACHE_BYTES) as workspace:
        whole = CubeImage(cube, np.arange(cube.shape[2]), workspace, bridge_ranges=not check_input)
        (image,) = match_images(input_of(model), used_columns(model), [whole], check_input)
        like = partial(pixels_at, [image], [(np.arange(0), np.arange(0))], check_input=False)
        steps, show = prediction_steps(model), progress and image.n_strips > 1
        # A union's worker processes would each be sent the whole cube for every strip.
        has_jobs = any(vars(step).get("n_jobs") and parts(step) for step in steps)
        backend = partial(parallel_config, "threading") if has_jobs else nullcontext
        with progress_bar(f"Mapping {cube.name or ''}", cube.shape[0], show) as advance:
            for strip in image.strips():
                with warnings.catch_warnings(), backend():
                    # A model fitted on a DataFrame of spectra is as good for a cube.
                    warnings.filterwarnings("ignore", "X does not have valid feature names")
                    known, outputs = run_on_strip(steps, like, strip, methods)
                yield MappedStrip(strip.lines, known, outputs)
                advance(len(known))
