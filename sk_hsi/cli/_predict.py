"""``sk-hsi predict``: from a model and cubes to maps, previews and a table of objects."""

from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import sk_hsi as hsi

from .._utils._files import write_together
from .._utils._partial import partial_folder
from ..io._finding import find_cubes
from ._batch import FormatOption, finish, output_folder, plan_outputs, run_each
from ._companions import OBJECTS, outdated_companions, preview_path, probabilities_path
from ._inputs import (
    CheckOption,
    EncodingOption,
    TableOption,
    VariableOption,
    is_table,
    open_cube,
    read_table,
)
from ._models import ModelArgument, TrustOption, load_classifier
from ._objects import label_confidence, object_rows
from ._output import JsonOption, print_table, say, text, write_csv, write_png

if TYPE_CHECKING:
    import pandas as pd

    from ..core import Cube
    from ..io import LabelImage


def predict(
    model_file: ModelArgument,
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="CUBES...", help="Files, folders, or one table of spectra."),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A folder or, for one input, a file.")
    ] = Path("maps"),
    file_format: FormatOption = "tif",
    preview: Annotated[bool, typer.Option(help="Draw each map beside its scene, as PNG.")] = True,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Also write a cube with a band for each class.")
    ] = False,
    objects: Annotated[
        Literal["touching", "class"] | None,
        typer.Option(
            help="Also write objects.csv. An object is all pixels that touch (things on a belt), "
            "or those of one class (fields)."
        ),
    ] = None,
    table: TableOption = None,
    variable: VariableOption = None,
    encoding: EncodingOption = None,
    trust: TrustOption = None,
    check_input: CheckOption = True,
    as_json: JsonOption = False,
) -> None:
    """Classify every pixel of one cube or many, and write the maps."""
    import pandas as pd

    model = load_classifier(model_file, trust)
    if is_table(paths):
        if probabilities or objects:
            raise typer.BadParameter("--probabilities and --objects are for cubes, not a table.")
        X = read_table(paths[0], table, encoding)[0]
        predicted = _predict_table(model, X, paths[0], output, model_file, check_input)
        return _report(predicted, as_json)
    if probabilities and not hasattr(model, "predict_proba"):
        raise ValueError(f"{model_file} gives no probabilities.")
    files = find_cubes(paths, frames=model.sensor_ is not None)
    plan = plan_outputs(files, output, "map", file_format, [model_file])
    if probabilities:
        plan_outputs(files, output, "probabilities", file_format, [model_file])
    folder, tables = output_folder(plan, output), []
    needs_confidence = objects and hasattr(model, "predict_proba")

    def work(file: Path, target: Path) -> dict[str, Any]:
        cube, target = open_cube(file, variable, model.sensor_, encoding), target.expanduser()
        cube.files += (model_file,)  # No output may replace a file of the cube.
        shares = probabilities_path(target) if probabilities else None
        drawing = preview_path(target) if preview else None
        with ExitStack() as stack:
            computed = shares
            if needs_confidence and not shares:
                # They may be too large for memory, so they go to a file that is not kept.
                scratch = stack.enter_context(partial_folder(folder))
                computed = scratch / probabilities_path(target).name
            outputs = stack.enter_context(write_together())
            hsi.predict_map(
                model,
                cube,
                target,
                probabilities=computed or False,
                progress=len(plan) == 1,
                check_input=check_input,
            )
            labels = hsi.read_labels(outputs.staged(target))
            names = _class_names(model, labels)
            if drawing:
                _draw(cube, labels, names, drawing)
            if objects:
                confidence = None
                if computed:
                    confidence = label_confidence(labels, model.classes_, outputs.staged(computed))
                rows = object_rows(labels, objects, confidence, names, file)
            inputs = [*files, *cube.files]
            removed = outdated_companions(file, target, folder / OBJECTS, outputs.waiting, inputs)
            outputs.outdated += removed
        if objects:
            tables.append(rows)
            removed = [path for path in removed if path.name != OBJECTS]  # It is written last.
        counts = _count(labels, names)
        return {"preview": drawing, "probabilities": shares, "removed": removed, **counts}

    result: dict[str, Any] = run_each(plan, work, "Mapping") | {"objects": None}
    if tables:
        result["objects"] = folder / OBJECTS
        write_csv(result["objects"], pd.concat(tables), [model_file, *files])
    _report(result, as_json)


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


def _draw(cube: "Cube", labels: "LabelImage", names: dict[int, str], path: Path) -> None:
    from ..report._preview import map_preview

    legend = {number: text(name) for number, name in names.items()}
    write_png(path, map_preview(cube, labels, legend, labels.colours), cube.files)


def _predict_table(
    model: Any,
    X: "pd.DataFrame",
    path: Path,
    output: Path,
    model_file: Path,
    check_input: bool,
) -> dict[str, Any]:
    import pandas as pd

    from ..core._classes import names_of
    from ..core._runner import predict_rows

    labels = predict_rows(model, X, check_input)[0].tolist()
    names = names_of(labels, model.class_names_)
    target = output if output.suffix.lower() == ".csv" else output / f"{path.stem}_classes.csv"
    table = pd.DataFrame({"spectrum": range(1, len(labels) + 1), "label": labels, "name": names})
    write_csv(target, table, [path, model_file])
    done = {"input": path, "output": target, "counts": Counter(sorted(names)), "unclassified": 0}
    return {"done": [done], "failed": [], "objects": None}


def _report(result: dict[str, Any], as_json: bool) -> None:
    if result["done"] and not as_json:
        totals = Counter[str]()
        for one in result["done"]:
            totals.update(one["counts"])
        if unclassified := sum(one["unclassified"] for one in result["done"]):
            totals["(no data or masked)"] += unclassified
        rows = [(name, f"{n:,}", f"{n / totals.total():.1%}") for name, n in totals.items()]
        print_table(["Class", "Count", "Share"], rows)
        removed = [path for one in result["done"] for path in one.get("removed", ())]
        if removed:
            say(f"Removed {len(removed)} file(s) of earlier maps, such as {removed[0]}")
        if result["objects"]:
            say(f"Wrote {result['objects']}")
    finish(result, "maps", as_json)
