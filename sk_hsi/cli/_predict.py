"""``sk-hsi predict``: from a model and cubes to maps, previews and a table of objects."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from ..io._finding import find_cubes
from ._batch import FormatOption, finish, output_folder, plan_outputs, run_each
from ._companions import OBJECTS, check_table_is_ours
from ._inputs import (
    CheckOption,
    EncodingOption,
    ResampleOption,
    SchedulerOption,
    TableOption,
    VariableOption,
    is_table,
    read_table,
)
from ._mapping import MapJob
from ._models import ModelArgument, TrustOption, gives_values, load_predictor
from ._objects import finds_objects
from ._output import JsonOption, print_table, say, write_csv
from ._values import pooled, print_values, quantity_name, summarise, value_table

if TYPE_CHECKING:
    import pandas as pd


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
    confidence: Annotated[
        bool,
        typer.Option(help="Write the probability of each pixel's class, if the model has one."),
    ] = True,
    objects: Annotated[
        Literal["touching", "class", "none"] | None,
        typer.Option(
            help="What objects.csv lists: all pixels that touch (things on a belt), or those of "
            "one class (fields). By default touching if the model finds objects, else none."
        ),
    ] = None,
    spectra: Annotated[
        bool, typer.Option("--spectra", help="Add each object's mean spectrum to objects.csv.")
    ] = False,
    table: TableOption = None,
    variable: VariableOption = None,
    encoding: EncodingOption = None,
    trust: TrustOption = None,
    check_input: CheckOption = True,
    resample: ResampleOption = False,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give every pixel of one cube or many its class or value, and write the maps."""
    import pandas as pd

    from ..core._resample import resample_table_for

    model = load_predictor(model_file, trust)
    if gives_values(model) and probabilities:
        raise typer.BadParameter(f"--probabilities is for classes, but {model_file} gives values.")
    if gives_values(model) and objects == "class":
        raise typer.BadParameter(
            f"--objects class is for classes, but {model_file} gives values. Use touching."
        )
    if is_table(paths):
        if probabilities or spectra or objects in ("touching", "class"):
            raise typer.BadParameter(
                "--probabilities, --objects and --spectra are for cubes, not a table."
            )
        if scheduler is not None:
            raise typer.BadParameter("--scheduler is for cubes, not a table.")
        X = read_table(paths[0], table, encoding)[0]
        X = resample_table_for(model, X) if resample else X
        predicted = _predict_table(model, X, paths[0], output, model_file, check_input)
        return _report(model, predicted, as_json, counted="Spectra")
    if probabilities and not hasattr(model, "predict_proba"):
        raise ValueError(f"{model_file} gives no probabilities.")
    files = find_cubes(paths, frames=model.sensor_ is not None)
    plan = plan_outputs(files, output, "map", file_format, [model_file])
    if probabilities:
        plan_outputs(files, output, "probabilities", file_format, [model_file])
    if confidence := confidence and hasattr(model, "predict_proba"):
        plan_outputs(files, output, "confidence", file_format, [model_file])
    folder = output_folder(plan, output)
    if objects is None and finds_objects(model):
        check_table_is_ours(folder / OBJECTS)
        objects = "touching"
    elif objects == "none":
        objects = None
    if spectra and not objects:
        raise typer.BadParameter("--spectra needs objects: give --objects touching or class.")
    job = MapJob(
        model=model,
        model_file=model_file,
        files=list(files),
        folder=folder,
        variable=variable,
        encoding=encoding,
        preview=preview,
        probabilities=probabilities,
        confidence=confidence,
        objects=objects,
        spectra=spectra,
        check_input=check_input,
        resample=resample,
        progress=len(plan) == 1,
    )
    if scheduler is None:
        result = run_each(plan, job, "Mapping")
    else:
        from ._cluster import on_cluster

        with on_cluster(scheduler, job, plan) as work:
            result = run_each(plan, work, "Mapping")
    result["objects"] = None
    tables = [one.pop("rows") for one in result["done"]]
    if objects and tables:
        for one, rows in zip(result["done"], tables, strict=True):
            if gives_values(model):
                one["object_values"] = summarise(rows["value"])
            else:
                one["object_counts"] = dict.fromkeys(one["counts"], 0) | Counter(rows["name"])
        # The table of an empty tray would change the types of the others' columns.
        tables = [rows for rows in tables if len(rows)] or tables[:1]
        result["objects"] = folder / OBJECTS
        write_csv(result["objects"], pd.concat(tables), [model_file, *files])
    _report(model, result, as_json, counted="Pixels")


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

    found: dict[str, Any]
    if gives_values(model):
        table = value_table(model, X, check_input)
        name, found = f"{path.stem}_values.csv", {"values": summarise(table["value"])}
    else:
        labels = predict_rows(model, X, check_input)[0].tolist()
        names = names_of(labels, model.class_names_)
        table = pd.DataFrame({"spectrum": range(1, len(X) + 1), "label": labels, "name": names})
        name, found = f"{path.stem}_classes.csv", {"counts": Counter(sorted(names))}
    target = output if output.suffix.lower() == ".csv" else output / name
    write_csv(target, table, [path, model_file])
    done = {"input": path, "output": target, **found, "unclassified": 0}
    return {"done": [done], "failed": [], "objects": None}


def _report_objects(done: list[dict[str, Any]], pixels: Counter[str]) -> None:
    counts = Counter[str]()
    for one in done:
        counts.update(one["object_counts"])
    rows = [
        (name, f"{n:,}", f"{n / max(counts.total(), 1):.1%}", f"{pixels[name]:,}")
        for name, n in counts.items()
    ]
    print_table(["Class", "Objects", "Share", "Pixels"], rows)
    say(f"Found {counts.total():,} object(s) in {len(done):,} image(s).")


def _report_classes(result: dict[str, Any], counted: str) -> None:
    totals = Counter[str]()
    for one in result["done"]:
        totals.update(one["counts"])
    if result["objects"]:
        _report_objects(result["done"], totals)
    else:
        classified = max(totals.total(), 1)
        rows = [(name, f"{n:,}", f"{n / classified:.1%}") for name, n in totals.items()]
        print_table(["Class", counted, "Share"], rows)
    if unclassified := sum(one["unclassified"] for one in result["done"]):
        say(f"{unclassified:,} pixel(s) have no data or are masked, and count in no share.")


def _report(model: Any, result: dict[str, Any], as_json: bool, counted: str) -> None:
    if gives_values(model):
        result["quantity"] = quantity_name(model)
        for key in ("values", "object_values") if result["objects"] else ("values",):
            result[key] = pooled([one[key] for one in result["done"]])
    if result["done"] and not as_json:
        if gives_values(model):
            print_values(result, counted)
        else:
            _report_classes(result, counted)
        removed = [path for one in result["done"] for path in one.get("removed", ())]
        if removed:
            say(f"Removed {len(removed)} file(s) of earlier maps, such as {removed[0]}")
        if result["objects"]:
            say(f"Wrote {result['objects']}")
    finish(result, "maps", as_json)
