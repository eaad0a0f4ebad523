"""Run a model over a cube, and put the results of each strip in their maps."""

from collections.abc import Collection, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator

from .._utils._files import write_together
from ..core._blocks import Array, float_dtype
from ..core._classes import names_of
from ..core._cube import Cube
from ..core._pixels import Table
from ..core._record import quantity_of
from ..core._runner import run_on_cube
from ..core._walk import unknown_label
from ..core._xarray_out import band_coordinates, map_as_array
from ._model import Legend, blank_output, label_confidence, takes_likeliest
from ._sinks import Sink, label_file, memory_sink, value_file
from ._sources import is_path

if TYPE_CHECKING:
    from xarray import DataArray

CONFIDENCE = "confidence"
# The outputs that are float32, with NaN for no data, whatever ``fill`` is.
PROBABILITIES = ("predict_proba", CONFIDENCE)


def default_fill(labels: Array) -> str | int:
    """Return a value that is not a label: 0 if possible, and "" among strings."""
    if isinstance(labels[0], str):
        return ""
    return 0 if 0 not in labels else min(int(labels.min()), 0) - 1


def _dense(output: Any) -> Array:
    return output.toarray() if issparse(output) else np.asarray(output)


@dataclass
class Mapper:
    """A model, and how its maps are to be made."""

    model: BaseEstimator
    # What predict can return, if that is classes or clusters.
    labels: Array | None
    fill: Any
    legend: Legend
    progress: bool
    check_input: bool
    inputs: list[Path]

    def _label_fill(self) -> Any:
        if self.fill is not None and self.fill == unknown_label(self.model):
            raise ValueError(f"fill={self.fill!r} is the model's label for unknown. Leave it out.")
        return default_fill(np.asarray(self.labels)) if self.fill is None else self.fill

    def _label_sink(self, cube: Cube, path: Path | None, files: ExitStack) -> tuple[Any, Sink]:
        labels, fill = np.asarray(self.labels), self._label_fill()
        if path is not None:
            file = label_file(path, cube, labels, fill, self.legend, self.inputs)
            return path, files.enter_context(file)
        mixed = isinstance(fill, str) != isinstance(labels[0], str)
        dtype = object if mixed else np.promote_types(labels.dtype, np.min_scalar_type(fill))
        target = np.full(cube.shape[:2], fill, dtype)
        return target, memory_sink(target)

    def _band_names(self, method: str, width: int) -> list[str] | None:
        if method == "transform":
            return None
        if method != CONFIDENCE and self.labels is not None and len(self.labels) == width:
            return names_of(self.labels, self.legend.names)
        if method == "predict" and width == 1:
            return [quantity_of(self.model) or method]
        return [method] if width == 1 else [f"{method} {n}" for n in range(width)]

    def _value_sink(
        self, cube: Cube, method: str, first: Table, path: Path | None, files: ExitStack
    ) -> tuple[Any, Sink]:
        width = int(np.prod(first.shape[1:]))
        if path is not None:
            file = value_file(path, cube, first, self._band_names(method, width), self.inputs)
            return path, files.enter_context(file)
        shape = () if width == 1 and method not in ("transform", "predict_proba") else (width,)
        if method in PROBABILITIES:
            target = np.full(cube.shape[:2] + shape, np.nan, np.float32)
        else:
            fill = np.nan if self.fill is None else self.fill
            target = np.full(cube.shape[:2] + shape, fill, float_dtype(first.dtype))
        return target, memory_sink(target)

    def _on_coordinates(
        self, values: Array, method: str, first: Table | None, like: "DataArray"
    ) -> "DataArray":
        third, along = "band", band_coordinates(getattr(first, "wavelengths", None))
        if method != "transform":
            by_class = self.labels is not None and self.labels.shape == values.shape[2:]
            third, along = ("class", {"class": self.labels}) if by_class else ("output", {})
        array = map_as_array(values, like, method, third, along)
        fill = self._label_fill() if first is None else self.fill
        if fill is not None and values.dtype.kind in "iuf" and method not in PROBABILITIES:
            array.attrs["_FillValue"] = values.dtype.type(fill)
        return array

    def _completed(self, made: dict[str, Array], wanted: Collection[str]) -> dict[str, Array]:
        """Add to a strip's results those that follow from its probabilities."""
        classes = np.asarray(self.labels)
        if "predict" in wanted and "predict" not in made:
            made["predict"] = classes[made["predict_proba"].argmax(axis=1)]
        if CONFIDENCE in wanted:
            made[CONFIDENCE] = label_confidence(made["predict"], made["predict_proba"], classes)
        return made

    def map(
        self, cube: Cube, outputs: Mapping[str, Any], like: "DataArray | None" = None
    ) -> list[Any]:
        """Return each method's map, or write it if ``outputs`` gives a path for it.

        The maps that are returned lie on the coordinates of ``like``, if it is given.
        """
        paths = {m: Path(p).expanduser() if is_path(p) else None for m, p in outputs.items()}
        methods = list(dict.fromkeys("predict_proba" if m == CONFIDENCE else m for m in paths))
        if {"predict", "predict_proba"} <= {*methods} and takes_likeliest(self.model):
            methods.remove("predict")  # It would compute the probabilities a second time.
        strips = run_on_cube(self.model, cube, methods, self.progress, self.check_input)
        # How many values a pixel gets is known only once a strip has had a result.
        waiting = []
        for strip in strips:
            waiting.append(strip)
            if strip.outputs:
                break
        with ExitStack() as files:
            files.callback(strips.close)
            if any(paths.values()):
                files.enter_context(write_together())
            opened, firsts = [], {}
            for method, path in paths.items():
                if method == "predict" and self.labels is not None:
                    opened.append(self._label_sink(cube, path, files))
                    continue
                if method == CONFIDENCE:
                    first = np.empty(0, np.float32)
                elif found := waiting[-1].outputs:
                    first = found[methods.index(method)]
                else:
                    first = blank_output(self.model, method, cube.shape[2])
                first = firsts[method] = first if hasattr(first, "dtype") else np.asarray(first)
                opened.append(self._value_sink(cube, method, first, path, files))
            for lines, known, results in chain(waiting, strips):
                made = dict(zip(methods, map(_dense, results), strict=False))
                made = self._completed(made, paths) if made else made
                for method, (_, take) in zip(paths, opened, strict=True):
                    take(lines, known, made.get(method, np.empty(0)))
        return [
            target if like is None or path else self._on_coordinates(target, m, firsts.get(m), like)
            for (m, path), (target, _) in zip(paths.items(), opened, strict=True)
        ]
