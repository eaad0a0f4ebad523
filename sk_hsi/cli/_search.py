"""``sk-hsi search``: from labelled files to a model, a leaderboard and a report."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import sk_hsi as hsi

from ._inputs import (
    CheckOption,
    EncodingOption,
    GroupColumnOption,
    LabelColumnOption,
    LabelledTable,
    SchedulerOption,
    TableOption,
    TargetOption,
    VariableOption,
    is_table,
    load_table,
)
from ._labelled import (
    ErodeOption,
    GoodOption,
    Labelled,
    LabelOptions,
    LabelsOption,
    LabelVariableOption,
    LayerOption,
    OnOption,
    SheetOption,
    UnlabelledOption,
    load_labelled,
)
from ._output import JsonOption, print_json
from ._search_results import Data, output_paths, print_outcome, save_outcome


def _images(found: Labelled) -> Data:
    X, y, groups, files, from_shapes, *_ = found
    if found.target == "classes" and len(set(y.tolist())) == 1:
        advice = (
            "Draw shapes of another class too, or choose another column with --label."
            if from_shapes
            else "If the rest of each image is a class too, as in a black and white mask, say "
            "--unlabelled -1."
        )
        if found.from_objects:
            advice = "Add trays of another class, or choose another column with --label."
        raise ValueError(
            f"The labels hold only the class {X.class_names.get(y[0], y[0])}. {advice}"
        )
    if found.from_objects and len(set(groups.tolist())) == 1:
        raise ValueError(
            "All the objects are in one group, so none can be held out. Leave out --group and "
            "--groups, to split by tray or by object."
        )
    objects = "whole" if found.from_objects else "auto"
    legend = X.class_names, X.colours
    return Data(X, y, groups, *legend, files, found.quantity, found.target, objects)


def _table(path: Path, table: LabelledTable, by_row: bool) -> Data:
    X, y, groups, *_ = table
    if (gaps := X.isna().to_numpy()).any():
        row, col = divmod(int(gaps.argmax()), X.shape[1])
        raise ValueError(
            f"Spectrum {X.index[row] + 1} of {path} has no value for the band {X.columns[col]}. "
            f"Fill the {gaps.sum():,} empty cell(s), or remove their rows or columns."
        )
    if groups is None and not by_row:
        raise ValueError(
            "Name the column that tells which rows come from the same sample, with --group. If "
            "every row is a sample of its own, say --groups row."
        )
    groups = X.index.to_numpy() if by_row else groups
    return Data(X, y, groups, {}, {}, [path], table.quantity, table.target)


def _good_classes(good: list[str], data: Data) -> list[Any]:
    """Return the labels of the good classes, so that a wrong name is refused before the search."""
    from ..core._classes import all_names
    from ..metrics._sorting import good_labels

    if data.target == "values":
        raise typer.BadParameter("--good names a class, but the labels are values.")
    return good_labels(good, all_names(data.y, data.class_names))


def search(
    cubes: Annotated[
        Path, typer.Argument(help="A cube, a folder of cubes, or a table of spectra.", exists=True)
    ],
    labels: Annotated[
        Path | None,
        typer.Argument(
            help="A label image, a file of polygons, points or annotations, or a folder of either. "
            "By default they lie among the cubes."
        ),
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The folder for model, leaderboard and report.")
    ] = Path("sk-hsi-search"),
    label: LabelColumnOption = None,
    target: TargetOption = "auto",
    group: GroupColumnOption = None,
    good: GoodOption = None,
    table: TableOption = None,
    groups: Annotated[
        Literal["auto", "image", "object", "block", "row"],
        typer.Option(help="What never lies on both sides of a split. 'row' is for a table."),
    ] = "auto",
    buffer: Annotated[
        int, typer.Option(min=0, help="Pixels left between training and test in one image.")
    ] = 3,
    more_labels: LabelsOption = None,
    unlabelled: UnlabelledOption = None,
    variable: VariableOption = None,
    label_variable: LabelVariableOption = None,
    sheet: SheetOption = None,
    on: OnOption = None,
    layer: LayerOption = None,
    erode: ErodeOption = 0,
    encoding: EncodingOption = None,
    objects: Annotated[
        bool | None,
        typer.Option(help="Whether the labels lie on objects on a belt. By default, look and see."),
    ] = None,
    nested: Annotated[
        bool | None,
        typer.Option(help="Test every group, in nested folds. By default, if the groups are few."),
    ] = None,
    space: Annotated[Path | None, typer.Option(help="A TOML file of pipelines to try.")] = None,
    trials: Annotated[
        int | None, typer.Option(min=1, help="Let Optuna sample this many candidates.")
    ] = None,
    timeout: Annotated[
        float | None, typer.Option(min=0, help="Let Optuna sample for this many seconds.")
    ] = None,
    checkpoint: Annotated[
        Path | None, typer.Option(help="Keep finished work here, and resume from it.")
    ] = None,
    jobs: Annotated[int | None, typer.Option(help="Worker processes; -1 for all cores.")] = None,
    scheduler: SchedulerOption = None,
    max_per_group: Annotated[
        int | None,
        typer.Option(min=1, help="The most training pixels of a group. By default, 20,000 in all."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="For the split and every step.")] = 0,
    check_input: CheckOption = True,
    as_json: JsonOption = False,
) -> None:
    """Find the best pipeline, test it on groups that the search never saw, and save it."""
    from ..model_selection._workers import cluster

    if scheduler and jobs is not None:
        raise typer.BadParameter("--jobs is for this machine; with --scheduler, leave it out.")
    chosen = hsi.read_space(space) if space else None
    label_paths = [*filter(None, [labels]), *(more_labels or ())]
    options = LabelOptions(
        label_paths,
        label_variable,
        label,
        sheet,
        on,
        layer,
        erode,
        unlabelled or (),
        encoding,
        target,
    )
    if is_table([cubes]):
        options.refuse_for_table()
        allowed = ("auto",) if group else ("auto", "row")
        if groups not in allowed:
            raise typer.BadParameter("a table takes --label, and either --group or --groups row.")
        data = _table(
            cubes, load_table(cubes, table, encoding, label, group, target), groups == "row"
        )
    elif groups == "row":
        raise typer.BadParameter("--groups row is for a table of spectra.")
    elif group and groups != "auto":
        raise typer.BadParameter("give either --group or --groups.")
    else:
        data = _images(
            load_labelled(
                [cubes],
                options,
                variable=variable,
                check_input=check_input,
                groups=groups,
                group_column=group,
            )
        )
    good_classes = _good_classes(good, data) if good else []
    paths = output_paths(output, [*data.files, *filter(None, (space, checkpoint))])

    with cluster(scheduler):
        outcome = hsi.holdout_search(
            data.X,
            data.y,
            groups=data.groups,
            space=chosen,
            target=data.target,
            objects=data.objects if objects is None else objects,
            nested="auto" if nested is None else nested,
            n_trials=trials,
            timeout=timeout,
            checkpoint=checkpoint,
            max_per_group=max_per_group or "auto",
            buffer=buffer,
            class_names=data.class_names,
            n_jobs=-1 if scheduler else jobs,
            random_state=seed,
        )
    if isinstance(outcome.accuracy, hsi.AccuracyReport):
        outcome = replace(outcome, accuracy=outcome.accuracy.with_good(*good_classes))
    save_outcome(outcome, data, paths, f"Search on {cubes.resolve().name}", seed)
    if as_json:
        print_json({**outcome.to_dict(), "seed": seed, "files": paths})
    else:
        print_outcome(outcome, paths)
