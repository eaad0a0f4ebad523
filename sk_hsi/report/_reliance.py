"""Which ranges of wavelengths a fitted model relies on."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_regressor
from sklearn.pipeline import Pipeline

from ..classifiers._wrapper import as_evidence, evidence_method
from ..cleaning import DeadPixelRepair
from ..core._base import PixelwiseStep
from ..core._blocks import Array
from ..core._classes import sample_classes, turns
from ..core._convert import table_as_images
from ..core._cube import Cube
from ..core._image import DerivedImage, Image, ImageFilter, Strip
from ..core._match import match_input
from ..core._pixels import Pixels
from ..core._record import used_columns, wavelengths_of
from ..core._runner import masked_by, run_steps
from ..core._sklearn import take_rows
from ..core._tags import image_tags
from ..core._walk import keeps_pixels, may_mask, prediction_steps, walk
from ..objects import OpenSetClassifier
from ..objects._vote import ObjectClassifier

N_RANGES = 20
N_ROWS = 400
# A smaller share of the decisions counts as no change.
LEAST_CHANGE = 0.001
# A model that uses the image gets this many square windows, of this side.
N_WINDOWS, SIDE = 6, 20


class Reliance(NamedTuple):
    """Ranges of bands, and how much of a decision, or by how much a value, changes without each."""

    # The wavelength, or else the number, of each band, in rising order.
    axis: Array
    in_nanometres: bool
    mean_spectrum: Array
    # The places on the axis that make each range.
    ranges: list[Array]
    changes: Array
    # Whether the changes are of the winning class's lead, because no decision changed.
    of_lead: bool = False


class _NoStep(ImageFilter):
    """Stands for the cutting of a window, among the steps that made an image."""

    def _filter(self, strip: Strip, survey: None) -> Strip:
        return strip


class Window(DerivedImage):
    """Given values as an image of their own, which still knows the steps that made its parent."""

    def __init__(self, parent: Image, strip: Strip) -> None:
        Image.__init__(self, Cube(strip.values), len(strip.state), parent.workspace)
        self.parent, self.n_bands, self._given = parent, strip.values.shape[2], strip
        self.step = _NoStep()

    def _compute(self, start: int, stop: int) -> Strip:
        return self._given


def without_range(spectra: Array, columns: Array, sample: Array) -> Array:
    """Put the sample's mean spectrum in some columns, at each spectrum's own brightness.

    At one brightness for all, any range would leave a step in the spectrum, and so seem to matter.
    """
    level = np.delete(abs(sample), columns, axis=1).sum() / len(sample)
    brightness = np.delete(abs(spectra), columns, axis=1).sum(axis=1) / level if level else 1
    changed = spectra.copy()
    changed[:, columns] = np.multiply.outer(brightness, sample[:, columns].mean(axis=0))
    return changed


def _deciding_steps(model: BaseEstimator) -> list[BaseEstimator]:
    """Return a model's steps without its test for the unknown, which any change would set off."""
    *steps, last = prediction_steps(model)
    inner = _deciding_steps(last.estimator_) if isinstance(last, OpenSetClassifier) else [last]
    return steps + inner


def _needs_whole_lines(step: BaseEstimator) -> bool:
    """Tell whether a step finds faults or objects, and so may know the camera's columns."""
    return may_mask(step) or any(isinstance(part, DeadPixelRepair) for part in walk(step))


def _after_masking(steps: list[Any], X: Pixels) -> tuple[list[Any], Pixels]:
    """Apply the steps that mask, on the real images, as far as the columns stay bands."""
    while any(map(_needs_whole_lines, steps[:-1])) and keeps_pixels(steps[0]):
        if (out := steps[0].transform(X)).bands is None:
            break
        steps, X = steps[1:], out
    return steps, X


def _windows(steps: list[Any], X: Pixels, classes: Array) -> Callable[[Any], Pixels]:
    """Return what gives the rows in windows around each class, after a change of their spectra."""
    whole_lines = any(map(_needs_whole_lines, steps))
    order, covered = np.random.default_rng(0).permutation(len(X)), np.zeros(len(X), bool)
    order = order[np.argsort(turns(classes[order]), kind="stable")]
    found: list[tuple[Image, Strip, Array]] = []
    places = []
    while len(found) < N_WINDOWS and not covered.all():
        centre = order[~covered[order]][0]
        image = X.images[int(X.image[centre])]
        width = image.shape[1] if whole_lines else SIDE
        size = np.array([max(SIDE**2 // width, SIDE // 2), width])
        middle = np.array([X.row[centre], X.col[centre]])
        top, left = np.minimum(middle - size // 2, image.shape - size).clip(0).tolist()
        values, state, _ = image.read(top, top + size[0])
        cols = slice(left, left + width)
        strip = Strip(values[:, cols].copy(), state[:, cols].copy(), 0)
        row, col = X.row - top, X.col - left
        inside = (X.image == X.image[centre]) & (row >= 0) & (col >= 0)
        inside &= (row < size[0]) & (col < width)
        # A background that the model has yet to mask must stay as it is.
        changing, (down, across) = strip.usable, strip.usable.nonzero()
        if whole_lines:
            window = replace(X, images={0: Window(image, strip)}).at(0, down, across)
            changing[down, across] = ~masked_by(_chain(steps), window)
        places.append((np.full(inside.sum(), len(found), np.int32), row[inside], col[inside]))
        found.append((image, strip, changing))
        covered |= inside
    number, row, col = map(np.concatenate, zip(*places, strict=True))

    def rows_after(change: Callable[[Array], Array]) -> Pixels:
        images = {}
        for n, (image, strip, changing) in enumerate(found):
            values = strip.values.copy()
            values[changing] = change(values[changing])
            images[n] = Window(image, strip._replace(values=values))
        return replace(X.at(int(X.image[0]), row, col), images=images, image=number)

    return rows_after


def _chain(steps: Sequence[BaseEstimator]) -> Pipeline:
    return Pipeline([(str(number), step) for number, step in enumerate(steps)])


def _evidence(steps: list[Any], X: Any) -> Array:
    """Return each row's probabilities, its vote or its value; NaN where it is masked."""
    last, of_values = steps[-1], is_regressor(steps[-1])
    masked, outputs = run_steps(steps, X, ["predict" if of_values else evidence_method(last)])
    evidence = np.full((len(masked), 1 if of_values else len(last.classes_)), np.nan)
    if outputs:
        evidence[~masked] = np.c_[outputs[0]] if of_values else as_evidence(last, outputs[0])
    return evidence


def _uses_image(steps: list[Any]) -> bool:
    parts = (part for step in steps for part in walk(step) if not isinstance(part, PixelwiseStep))
    return any(image_tags(part).uses_image for part in parts)


def _lead_changes(steps: list[Any], table: Any, n_rows: int) -> Array | None:
    """Return how far each change moves the winning class's lead in score, as a share of it.

    The table holds the sample, and then the sample after each change.
    """
    if isinstance(steps[-1], ObjectClassifier):
        steps = [*steps[:-1], *prediction_steps(steps[-1].estimator_)]
    if not hasattr(steps[-1], "decision_function") or _uses_image(steps):
        return None
    masked, outputs = run_steps(steps, table, ["decision_function"])
    if masked.any():
        return None
    scores = outputs[0] if outputs[0].ndim == 2 else np.outer(outputs[0], [0, 1])
    scores, rows = scores.reshape(-1, n_rows, scores.shape[1]), np.arange(n_rows)
    second, first = scores[0].argsort(axis=1)[:, -2:].T
    leads = scores[:, rows, first] - scores[:, rows, second]
    return abs(leads[1:] - leads[0]).sum(axis=1) / (leads[0].sum() or 1)


def measure_reliance(
    model: BaseEstimator, X: Any, y: Array, images: list[int], n_ranges: int = N_RANGES
) -> Reliance | None:
    """Take each range of bands out of a sample in turn, and measure how the decisions change.

    ``y`` holds classes or ranges of value, which the sample covers. Of `Pixels`, only the given
    images are read. The result is None if every row is masked.
    """
    steps, classes = _deciding_steps(model), np.unique(y, return_inverse=True)[1]
    X = match_input(model, X, check_input=False)
    wavelengths = wavelengths_of(X)
    shape = next(filter(None, (getattr(part, "image_shape", None) for part in walk(model))), None)
    if shape is not None and not isinstance(X, Pixels):
        X, images = table_as_images(np.asarray(X), shape), list(range(N_WINDOWS))
    if isinstance(X, Pixels):
        rows = np.flatnonzero(np.isin(X.image, images))
        rows = rows[sample_classes(classes[rows], 10 * N_ROWS, 0)]
        steps, X = _after_masking(steps, X[rows])
        kept = ~masked_by(_chain(steps), X)
        if not kept.any():
            return None
        X, classes = X[kept], classes[rows][kept]
        wavelengths = X.wavelengths if shape is None else wavelengths
    sample = np.asarray(take_rows(X, sample_classes(classes, N_ROWS, 0)), float)
    axis = wavelengths
    if axis is None:
        axis = (
            X.bands if isinstance(X, Pixels) and X.bands is not None else np.arange(sample.shape[1])
        )
    order = np.argsort(axis)
    used = used_columns(_chain(steps))
    places = np.arange(len(order)) if used is None else np.flatnonzero(np.isin(order, used))
    ranges = np.array_split(places, min(n_ranges, len(places)))
    changes = [np.asarray] + [
        partial(without_range, columns=order[one], sample=sample) for one in ranges
    ]
    table: Any = np.concatenate([change(sample) for change in changes])
    if isinstance(X, pd.DataFrame):
        table = pd.DataFrame(table, columns=X.columns)
    if isinstance(X, Pixels) and _uses_image(steps):
        rows_after = _windows(steps, X, classes)
        evidence = np.array([_evidence(steps, rows_after(change)) for change in changes])
    else:
        evidence = _evidence(steps, table).reshape(len(changes), len(sample), -1)
    before, spectrum = evidence[0], sample.mean(axis=0)[order]
    if is_regressor(steps[-1]):
        squares = np.ma.masked_invalid(evidence[1:] - before)[..., 0] ** 2
        sizes = np.sqrt(squares.mean(axis=1).filled(0))
        return Reliance(axis[order], wavelengths is not None, spectrum, ranges, sizes)
    # A pixel that a change gets masked has lost its decision as well.
    moved = np.nan_to_num(abs(evidence[1:] - before).sum(axis=2) / 2, nan=1)
    shares = moved[:, ~np.isnan(before[:, 0])].sum(axis=1) / max(np.isfinite(before[:, 0]).sum(), 1)
    found = Reliance(axis[order], wavelengths is not None, spectrum, ranges, shares)
    # Classes that lie far apart keep probabilities of 0 and 1 without any one range.
    leads = _lead_changes(steps, table, len(sample)) if shares.max() < LEAST_CHANGE else None
    return found if leads is None else found._replace(changes=leads, of_lead=True)
