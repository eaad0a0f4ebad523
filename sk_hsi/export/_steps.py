"""The graph of each pixelwise step."""

from collections.abc import Callable, Iterable

import numpy as np
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.cross_decomposition import PLSRegression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import FeatureUnion

from ..core import Pixelwise, PixelwiseStep
from ..core._blocks import Array
from ..core._columns import MaskedColumns
from ..core._tags import UNTAGGED, image_tags
from ..core._walk import prediction_steps
from ..preprocessing import EMSC, MSC, SNV, Absorbance, BandSelector, SavitzkyGolay, SpectralIndex
from ..preprocessing._scatter import emsc_terms
from ..reduction import (
    ICA,
    MNF,
    NWFE,
    ComponentSelector,
    ImportanceSelector,
    MNFDenoiser,
    SpectralDivision,
    SRDBinner,
    WavelengthSelector,
)
from ..sensors import CalibrationTransfer, ReflectanceCalibrator, SpectralResampler
from ._calibration import calibrate
from ._graph import Graph, cannot_export

# An affine map is measured on spectra this large, so that its offset costs no precision.
PROBE = 2.0**20


def _affine(graph: Graph, step: BaseEstimator, x: str) -> str:
    n_bands = step.n_features_in_
    apply = step._map if isinstance(step, PixelwiseStep) else step.transform
    mapped = np.asarray(apply(PROBE * np.eye(n_bands + 1, n_bands)))
    offset = mapped[-1]
    return graph.affine(x, (mapped[:-1] - offset) / PROBE, offset)


def _selection(graph: Graph, step: MaskedColumns, x: str) -> str:
    return graph.columns(x, step.get_support(indices=True))


def _bands_or_filters(graph: Graph, step: WavelengthSelector, x: str) -> str:
    return _selection(graph, step, x) if step.filters_ is None else _affine(graph, step, x)


def _centred(graph: Graph, x: str) -> str:
    return graph.op("Sub", x, graph.op("ReduceMean", x, axes=[1]))


def _above_first_band(graph: Graph, x: str) -> str:
    """Subtract the first band, which makes a flat spectrum exactly zero."""
    return graph.op("Sub", x, graph.columns(x, [0]))


def snv(graph: Graph, step: BaseEstimator, x: str) -> str:
    """Add the standard normal variate of spectra that have the bands of a step's input."""
    x = _centred(graph, _above_first_band(graph, x))
    variance = graph.op("Div", graph.squared_lengths(x), float(step.n_features_in_))
    return graph.divide(x, graph.op("Sqrt", variance))


def _gain(graph: Graph, x: str, weights: Array) -> str:
    """Return each spectrum's share of a reference, or 1 if it has none."""
    terms = graph.op("Mul", x, weights)
    slope, size = graph.row_sums(terms), graph.row_sums(graph.op("Abs", terms))
    has_slope = graph.op("Greater", graph.op("Abs", slope), graph.op("Mul", size, 1e-7))
    return graph.op("Where", has_slope, slope, 1.0)


def _msc(graph: Graph, step: MSC, x: str) -> str:
    level = float(step.reference_.mean())
    centred = step.reference_.astype(float) - level
    weights = centred / (centred @ centred) if np.ptp(centred) else np.zeros_like(centred)
    x = _above_first_band(graph, x)
    return graph.op("Add", graph.op("Div", _centred(graph, x), _gain(graph, x, weights)), level)


def _emsc(graph: Graph, step: EMSC, x: str) -> str:
    weights, level = emsc_terms(step.reference_, step.baselines_)
    x = _above_first_band(graph, x)
    baseline = graph.op("MatMul", graph.op("MatMul", x, step.baselines_.T), step.baselines_)
    rest = graph.op("Sub", x, baseline)
    return graph.op("Add", graph.op("Div", rest, _gain(graph, x, weights)), level)


def _absorbance(graph: Graph, step: Absorbance, x: str) -> str:
    return graph.op("Div", graph.op("Log", graph.op("Max", x, float(step.floor))), -np.log(10))


def _index(graph: Graph, step: SpectralIndex, x: str) -> str:
    a, b = (graph.columns(x, columns) for columns in step.columns_.T)
    total = graph.op("Add", graph.op("Abs", a), graph.op("Abs", b))
    top = graph.op("Where", step.is_ratio_, a, graph.op("Sub", a, b))
    return graph.divide(top, graph.op("Where", step.is_ratio_, b, total))


def _division(graph: Graph, step: SpectralDivision, x: str) -> str:
    parts = [
        transform(graph, step.reducers_[name], graph.columns(x, columns))
        for name, columns in step.regions_.items()
    ]
    return graph.op("Concat", *parts, axis=1)


def _union(graph: Graph, step: FeatureUnion, x: str) -> str:
    weights = step.transformer_weights or {}
    parts = [
        graph.op(
            "Mul", transform(graph, step.named_transformers[name], x), weights.get(name, 1) * 1.0
        )
        for name, branch in step.transformer_list
        if branch != "drop"
    ]
    return graph.op("Concat", *parts, axis=1)


def _calibrator(graph: Graph, step: ReflectanceCalibrator, x: str) -> str:
    dark, gain = step.dark_[..., step.bands_], step.gain_[..., step.bands_]
    return calibrate(graph, graph.columns(x, step.columns_), dark, gain, step.positions_)


# By exact type, since a subclass may compute something else.
CONVERTERS: dict[type, Callable[..., str]] = {
    **dict.fromkeys([SavitzkyGolay, MNF, MNFDenoiser, ICA, NWFE, SRDBinner], _affine),
    **dict.fromkeys([SpectralResampler, CalibrationTransfer], _affine),
    # skl2onnx would take these for predictors.
    **dict.fromkeys([LinearDiscriminantAnalysis, PLSRegression], _affine),
    BandSelector: _selection,
    ImportanceSelector: _selection,
    WavelengthSelector: _bands_or_filters,
    SNV: snv,
    MSC: _msc,
    EMSC: _emsc,
    Absorbance: _absorbance,
    SpectralIndex: _index,
    SpectralDivision: _division,
    FeatureUnion: _union,
    ReflectanceCalibrator: _calibrator,
    Pixelwise: lambda graph, step, x: transform(graph, step.transformer_, x),
    ComponentSelector: lambda graph, step, x: transform(graph, step.reducer_, x),
}


def require_stock(step: BaseEstimator) -> None:
    """Refuse a step that has no converter here, unless skl2onnx may have one."""
    tags = image_tags(step)
    if tags.needs_image:
        raise cannot_export(step, "it needs the image around each pixel")
    if tags.masks:
        raise cannot_export(step, "it masks pixels, and a graph gives every spectrum a label")
    if tags is not UNTAGGED:
        raise cannot_export(step, "there is no converter for it")


def apply_steps(graph: Graph, steps: Iterable[BaseEstimator], x: str) -> str:
    """Add transformers one after another."""
    for step in steps:
        if type(step) in CONVERTERS:
            x = CONVERTERS[type(step)](graph, step, x)
        elif image_tags(step).finds_objects:
            graph.left_to_caller.append(
                f"Find the objects, as {type(step).__name__} does in the model: the graph does "
                "not tell them from the background."
            )
        elif is_classifier(step) or is_regressor(step):
            raise cannot_export(step, "skl2onnx gives its predictions, not its transform")
        else:
            require_stock(step)
            x = graph.cast(graph.stock(step, x)[-1])
    return x


def transform(graph: Graph, transformer: BaseEstimator, x: str) -> str:
    """Add a transformer, which may be a pipeline."""
    return apply_steps(graph, prediction_steps(transformer), x)
