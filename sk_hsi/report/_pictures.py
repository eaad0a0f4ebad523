"""The report's maps and spectra, as data URLs of bounded size. They hold no text of the user's."""

import base64
import io
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import is_regressor

from ..classifiers._wrapper import ImageClassifier
from ..core._blocks import Array
from ..core._classes import turns
from ..core._match import match_input
from ..core._pixels import Pixels
from ..core._record import wavelengths_of
from ..core._runner import predict_rows
from ..core._sklearn import take_rows
from ..core._walk import prediction_steps
from ..metrics import RegressionReport
from ..objects import OpenSetClassifier
from ._classes import SignatureDisplay
from ._keys import ColourKey
from ._maps import false_colour, paint
from ._outcomes import Outcomes
from ._reliance import LEAST_CHANGE, measure_reliance
from ._values import RegressionDisplay

# Images are shown until there are this many, or they have this many pixels in all.
MAX_IMAGES, MAX_PIXELS = 6, 4_000_000
# Each is thinned to this area and side.
MAX_AREA, MAX_SIDE = 250_000, 1500
# Labels that cover less of a large picture than this are drawn larger.
SPARSE = 0.01
SPECTRA_PER_CLASS = 500


class Scene(NamedTuple):
    """An image's pictures by their titles, showing every ``step``-th row and column."""

    name: str
    shape: tuple[int, int]
    step: int
    enlarged: bool
    pictures: dict[str, str]


def _url(data: io.BytesIO, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data.getvalue()).decode()}"


def _encoded(rgb: Array, kind: str, **options: Any) -> str:
    from PIL import Image

    Image.fromarray(rgb).save(data := io.BytesIO(), kind, **options)
    return _url(data, kind)


def choose_images(X: Pixels, y: Array, outcomes: Outcomes | None) -> list[int]:
    """Return a few images that show as many classes as they can, those with test pixels first."""
    holds = pd.crosstab(X.image, y) > 0
    tested = np.unique(X.image[outcomes.tested]) if outcomes else np.empty(0, int)
    chosen: list[int] = []
    seen, area = np.zeros(holds.shape[1]), 0
    while len(holds) and len(chosen) < MAX_IMAGES:
        # A class counts a hundredth as much for each chosen image that already shows it.
        waiting = holds[holds.index.isin(tested)]
        number = int(((waiting if len(waiting) else holds) @ 100.0**-seen).idxmax())
        area += int(np.prod(X.images[number].shape))
        if chosen and area > MAX_PIXELS:
            break
        chosen.append(number)
        seen, holds = seen + holds.loc[number].to_numpy(), holds.drop(number)
    return sorted(chosen, key=lambda number: (number not in tested, number))


def _predicted(model: Any, X: Pixels, number: int, step: int) -> tuple[Array, Array, Array]:
    """Predict every ``step``-th row and column. Spatial steps still see the whole image."""
    usable = np.concatenate([strip.usable for strip in X.images[number].strips()])
    row, col = usable[::step, ::step].nonzero()
    if not len(row):
        return row, col, row
    labels, masked = predict_rows(model, X.at(number, row * step, col * step), check_input=False)
    return row[~masked], col[~masked], labels[~masked]


def draw_scene(
    model: Any, X: Pixels, y: Array, number: int, key: ColourKey, outcomes: Outcomes | None
) -> Scene:
    """Draw an image in false colour, its labels, the model's map and the outcome of the test."""
    from skimage.segmentation import expand_labels

    cube, own = X.images[number].cube, X.image == number
    rows, cols, _ = cube.shape
    step = int(np.ceil(max((rows * cols / MAX_AREA) ** 0.5, max(rows, cols) / MAX_SIDE)))
    rgb = np.rint(false_colour(cube, step) * 255).astype(np.uint8)

    def codes(row: Array, col: Array, labels: Array) -> Array:
        plane = np.zeros(rgb.shape[:2], np.int32)
        plane[row, col] = key.codes(labels)
        return plane

    # Every label lands in a cell, so that thinning loses no scattered point.
    truth = codes(X.row[own] // step, X.col[own] // step, y[own])
    radius = max(truth.shape) // 120 if np.mean(truth > 0) < SPARSE else 0
    planes = {
        "Measured" if key.limits else "Labels": expand_labels(truth, radius) if radius else truth
    }
    if model is not None:
        planes["Predicted"] = codes(*_predicted(model, X, number, step))
    pictures = {"False colour": _encoded(rgb, "jpeg", quality=88, subsampling=0)}
    for title, plane in planes.items():
        pictures[title] = _encoded(paint(plane, dict(enumerate(key.shades(), 1))), "png")
    if outcomes:
        plane = np.zeros_like(truth)
        # A cell of a thinned picture shows one of its test pixels, not the worst of them.
        for some in (own, own & outcomes.tested):
            plane[X.row[some] // step, X.col[some] // step] = outcomes.codes[some]
        plane = expand_labels(plane, radius) if radius else plane
        pictures["Test"] = _encoded(paint(plane, dict(enumerate(outcomes.colours, 1))), "png")
    return Scene(cube.name or f"Image {number}", (rows, cols), step, radius > 0, pictures)


def _chart(X: Any, y: Array, key: ColourKey) -> str:
    from matplotlib.figure import Figure

    figure = Figure((4.8, 3.1), layout="constrained")
    axes = SignatureDisplay(X, y, key.names, colours=key.colours).plot(figure).ax_
    if key.limits:
        axes.set_ylabel("Mean")
    axes.get_legend().remove()
    for line in axes.lines:
        line.set(linewidth=1.2, markersize=4)
    return _finished(axes)


def draw_predictions(report: RegressionReport) -> str:
    """Draw predicted against measured values."""
    from matplotlib.figure import Figure

    axes = RegressionDisplay(report).plot(Figure((4.8, 4.6), layout="constrained")).ax_
    axes.set_title("")
    return _finished(axes)


def _finished(axes: Any) -> str:
    """Give a chart the report's style, and return it as a URL."""
    from matplotlib import rc_context

    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set_color("0.7")
    axes.tick_params(color="0.7", labelcolor="0.3")
    axes.locator_params(nbins=6)
    with rc_context({"svg.hashsalt": "sk_hsi"}):
        axes.figure.savefig(data := io.BytesIO(), format="svg", metadata={"Date": None})
    return _url(data, "svg+xml")


def _transformers(model: Any) -> list[Any]:
    """Return the steps before the classifier, those inside a wrapper included."""
    *steps, last = prediction_steps(model)
    wraps = isinstance(last, ImageClassifier | OpenSetClassifier)
    return steps + _transformers(last.estimator_) if wraps else steps


def _stages(steps: list[Any], X: Any, last: str) -> Iterator[tuple[str, Any]]:
    """Yield the input, the last stage that is still in bands, and what the last step sees."""
    yield "Before", X
    in_bands = None
    for step in steps:
        X = step.transform(X)
        if getattr(X, "bands", None) is not None or wavelengths_of(X) is not None:
            in_bands = type(step).__name__, X
    if in_bands is not None and in_bands[1] is not X:
        yield f"After {in_bands[0]}", in_bands[1]
    if steps and not issparse(X):
        yield f"What the {last} sees", X


def draw_spectra(model: Any, X: Any, images: list[int], key: ColourKey) -> dict[str, str]:
    """Draw each class's or range's mean spectrum along the pipeline, from a sample of images."""
    y = key.labels
    steps = [] if model is None else _transformers(model)
    rows = np.flatnonzero(np.isin(X.image, images)) if images else np.arange(len(y))
    # A table that stands for whole images cannot be sampled.
    if not any(getattr(step, "image_shape", None) for step in steps):
        rows = np.random.default_rng(0).permutation(rows)
        rows = np.sort(rows[turns(y[rows]) < SPECTRA_PER_CLASS])
    sample = take_rows(X, rows)
    if model is not None:
        sample = match_input(model, sample, check_input=False)
    stages = _stages(steps, sample, "regressor" if key.limits else "classifier")
    return {title: _chart(table, y[rows], key) for title, table in stages}


class RelianceChart(NamedTuple):
    """The picture, and the ranges that matter most, in words."""

    url: str
    strongest: list[str]
    of_lead: bool


def draw_reliance(model: Any, X: Any, y: Array, images: list[int]) -> RelianceChart | None:
    """Draw how much the model relies on each range of bands, under the mean spectrum."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    if model is None or (found := measure_reliance(model, X, y, images)) is None:
        return None
    axis, in_nanometres, spectrum, ranges, changes, of_lead = found
    figure = Figure((9.6, 2.9))
    axes = figure.add_axes((0.08, 0.17, 0.9, 0.79))
    step, of_values = np.median(np.diff(axis)) if len(axis) > 1 else 1, is_regressor(model)
    top = (changes.max() or 1) if of_values else max(changes.max(), 0.01)
    least = np.finfo(float).tiny if of_values else LEAST_CHANGE
    for places, change in zip(ranges, changes, strict=True):
        # A range may have bands between its own that the model never reads.
        runs = np.split(axis[places], np.flatnonzero(np.diff(axis[places]) > 2.5 * step) + 1)
        spans = [(run[0] - step / 2, np.ptp(run) + step) for run in runs]
        axes.broken_barh(spans, (0, change), facecolor="#7fa8d6", edgecolor="white", linewidth=0.5)
    height = (spectrum - spectrum.min()) / (np.ptp(spectrum) or 1)
    axes.plot(axis, top * (0.1 + 0.9 * height), color="0.35", linewidth=1, label="Mean spectrum")
    axes.legend(frameon=False, loc="upper right", borderaxespad=0, labelcolor="0.3")
    axes.set_xlabel("Wavelength (nm)" if in_nanometres else "Band")
    axes.set_ylim(0, 1.15 * top)
    if of_values:
        axes.set_ylabel("Change in the prediction")
    else:
        axes.set_ylabel("Lead changed" if of_lead else "Decisions changed")
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    strongest = []
    for number in np.argsort(-changes, kind="stable")[:3]:
        if changes[number] >= max(changes.max() / 4, least):
            ends = " to ".join(dict.fromkeys(f"{end:.0f}" for end in axis[ranges[number][[0, -1]]]))
            noun = "bands" if len(ranges[number]) > 1 else "band"
            strongest.append(f"{ends} nm" if in_nanometres else f"{noun} {ends}")
    return RelianceChart(_finished(axes), strongest, of_lead)
