"""Predict with a fitted model, and find the pixels that it masks on the way."""

import copy
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..core._blocks import Array
from ..core._chain import prediction_steps
from ..core._image import MASKED
from ..core._pixels import Pixels
from ..core._validation import match_bands
from ..core._workspace import SHARED, Workspace


def _masked_in_images(X: Pixels, workspace: Workspace) -> Array:
    """Tell which rows are masked in any of the images that steps have derived from theirs."""
    masking, masked = defaultdict(list), X.masked
    for derived in workspace.kept:
        if derived.step._masks:
            masking[id(derived.cube)].append(derived)
    for image, number, rows in X.by_strip() if masking else ():
        for derived in masking[id(image.cube)]:
            strip = derived.strip(number)
            if X.whole_strip is not None:
                masked |= strip.state.reshape(-1) & MASKED != 0
            else:
                masked[rows] |= strip.state[X.row[rows] - strip.start, X.col[rows]] & MASKED != 0
    return masked


def apply_unmasked(
    steps: list[Any], X: Pixels, methods: Sequence[str], workspace: Workspace
) -> tuple[Array, list[Array]]:
    """Return which rows are masked, and each method's results for the others, if there are any.

    The images of ``X`` must belong to ``workspace``, and it must keep images.
    """
    table: Any = X
    for step in steps[:-1]:
        table = step.transform(table)
    skipped = table.masked if isinstance(table, Pixels) else np.zeros(len(X), bool)
    if skipped.all():
        return skipped, []
    if skipped.any():
        # Most of a belt is background, which need not be classified.
        table = table[np.flatnonzero(~skipped)]
    results = [np.asarray(getattr(steps[-1], method)(table)) for method in methods]
    # The images also tell of masks that were set before a stock step, or inside another estimator.
    masked = skipped | _masked_in_images(X, workspace)
    late = masked[~skipped]
    return masked, [values[~late] for values in results] if late.any() else results


def predict_rows(model: Any, X: Any) -> tuple[Array, Array]:
    """Return a class for each row, and which rows were masked; their class means nothing."""
    if not isinstance(X, Pixels):
        predicted = np.asarray(model.predict(X))
        return predicted, np.zeros(len(predicted), bool)
    if hasattr(model, "bands_in_"):
        X = match_bands(model, X)
    workspace = Workspace(SHARED.strip_values, SHARED.max_bytes, keep_images=True)
    images = {number: copy.copy(image) for number, image in X.touched_images().items()}
    for image in images.values():
        image.workspace = workspace
    try:
        own = replace(X, images=images)
        masked, results = apply_unmasked(prediction_steps(model), own, ["predict"], workspace)
    finally:
        workspace.kept.clear()
    predicted = np.repeat(np.asarray(model.classes_)[:1], len(masked))
    if results:
        predicted[~masked] = results[0]
    return predicted, masked
