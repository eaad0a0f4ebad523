"""The work of ``sk-hsi predict`` on one file, here or on a cluster's worker."""

from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sk_hsi as hsi

from .._utils._files import write_together
from .._utils._partial import partial_folder
from ._companions import OBJECTS, layer_path, outdated_companions, preview_path
from ._inputs import open_cube
from ._models import gives_values
from ._objects import object_rows, value_rows
from ._output import text, write_png
from ._values import object_intervals, quantity_name, read_values, summarise, with_intervals

if TYPE_CHECKING:
    import pandas as pd

    from ..core import Cube
    from ..io import LabelImage


@dataclass(kw_only=True)
class MapJob:
    """A model and the options of the command. Relative paths start from ``base``."""

    model: Any
    model_file: Path
    files: list[Path]
    folder: Path
    variable: str | None
    encoding: str | None
    preview: bool
    probabilities: bool
    confidence: bool
    objects: str | None
    spectra: bool
    check_input: bool
    resample: bool
    progress: bool
    base: Path = Path()

    def __call__(self, file: Path, target: Path) -> dict[str, Any]:
        """Write a file's map and what goes with it. ``rows`` lists its objects."""
        model, base, target = self.model, self.base, target.expanduser()
        cube = open_cube(base / file, self.variable, model.sensor_, self.encoding, model)
        cube.files += (base / self.model_file,)  # No output may replace a file of the cube.
        shares = layer_path(target, "probabilities") if self.probabilities else None
        layer = layer_path(target, "confidence") if self.confidence else None
        drawing = preview_path(target) if self.preview else None
        table = base / self.folder / OBJECTS
        with ExitStack() as stack:
            computed = base / layer if layer else None
            if self.objects and hasattr(model, "predict_proba") and not layer:
                # The objects need it all the same, so it goes to a file that is not kept.
                scratch = stack.enter_context(partial_folder(base / self.folder))
                computed = scratch / layer_path(target, "confidence").name
            outputs = stack.enter_context(write_together())
            hsi.predict_map(
                model,
                cube,
                base / target,
                probabilities=base / shares if shares else False,
                confidence=computed or False,
                progress=self.progress,
                check_input=self.check_input,
                resample=self.resample,
            )
            staged, picture = outputs.staged(base / target), base / drawing if drawing else None
            if gives_values(model):
                found = self._describe_values(file, cube, staged, picture)
            else:
                staged_layer = outputs.staged(computed) if computed else None
                found = self._describe_classes(file, cube, staged, staged_layer, picture)
            inputs = (base / path for path in (*self.files, *cube.files))
            removed = outdated_companions(file, base / target, table, outputs.waiting, inputs)
            outputs.outdated += removed
        if self.objects:
            removed = [path for path in removed if path.name != OBJECTS]  # It is written last.
        if not target.is_absolute():
            removed = [path.relative_to(base) for path in removed]
        written = {"preview": drawing, "probabilities": shares, "confidence": layer}
        return {**written, "removed": removed, **found}

    def _describe_classes(
        self, file: Path, cube: "Cube", path: Path, layer: Path | None, picture: Path | None
    ) -> dict[str, Any]:
        """Count the classes of the map at ``path``, list its objects and draw it."""
        import numpy as np

        labels, rows = hsi.read_labels(path), None
        names = _class_names(self.model, labels)
        if self.objects:
            confidence = np.nan_to_num(read_values(layer)) if layer else None
            rows = object_rows(labels, cube, self.objects, confidence, names, file, self.spectra)
        if picture:
            _draw(cube, labels, names, rows, picture)
        return {**_count(labels, names), "rows": rows}

    def _describe_values(
        self, file: Path, cube: "Cube", path: Path, picture: Path | None
    ) -> dict[str, Any]:
        """Summarise the values of the map at ``path``, list its objects and draw it."""
        values, rows = read_values(path), None
        if self.objects:
            bounds = object_intervals(self.model, cube, values, self.resample)
            rows = with_intervals(value_rows(values, cube, file, self.spectra), bounds)
        if picture:
            from ..report._preview import value_preview

            drawn = value_preview(cube, values, text(quantity_name(self.model)), rows)
            write_png(picture, drawn, cube.files)
        summary = summarise(values)
        return {"values": summary, "unclassified": values.size - summary["count"], "rows": rows}


def _class_names(model: Any, labels: "LabelImage") -> dict[int, str]:
    """Name every class by its number in the map, which is the file's own if classes are text."""
    numbers = [] if isinstance(model.classes_[0], str) else map(int, model.classes_)
    names = {number: str(number) for number in numbers} | labels.class_names
    return {number: names[number] for number in sorted(names) if number != labels.unlabelled}


def _count(labels: "LabelImage", names: dict[int, str]) -> dict[str, Any]:
    counts = Counter[str]()
    for number, name in names.items():
        counts[name] += int((labels == number).sum())
    return {"counts": counts, "unclassified": labels.size - counts.total()}


def _draw(
    cube: "Cube",
    labels: "LabelImage",
    names: dict[int, str],
    rows: "pd.DataFrame | None",
    path: Path,
) -> None:
    from ..report._preview import map_preview

    legend = {number: text(name) for number, name in names.items()}
    write_png(path, map_preview(cube, labels, legend, labels.colours, rows), cube.files)
