"""``sk-hsi evaluate``: score a saved model, or a finished map, on labelled data."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

import sk_hsi as hsi

from ._evaluate_maps import are_maps, load_maps
from ._inputs import (
    CheckOption,
    EncodingOption,
    GroupColumnOption,
    LabelColumnOption,
    ResampleOption,
    TableOption,
    TargetOption,
    VariableOption,
    is_table,
    load_table,
)
from ._labelled import (
    ErodeOption,
    GoodOption,
    LabelOptions,
    LabelsOption,
    LabelVariableOption,
    LayerOption,
    OnOption,
    SheetOption,
    UnlabelledOption,
    load_labelled,
)
from ._models import TrustOption, gives_values, load_predictor
from ._output import JsonOption, accuracy_lines, print_json, say, text


def evaluate(
    scored: Annotated[
        Path,
        typer.Argument(metavar="MODEL_OR_MAP", help="A saved model, a map, or a folder of maps."),
    ],
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[CUBES]...", help="For a model: files, folders, or one table of spectra."
        ),
    ] = None,
    labels: LabelsOption = None,
    unlabelled: UnlabelledOption = None,
    label_column: LabelColumnOption = None,
    target: TargetOption = "auto",
    group_column: GroupColumnOption = None,
    good: GoodOption = None,
    probability_sample: Annotated[
        bool,
        typer.Option(
            "--probability-sample",
            help="The labels are random points of a map: estimate accuracy and hectares.",
        ),
    ] = False,
    table: TableOption = None,
    variable: VariableOption = None,
    label_variable: LabelVariableOption = None,
    sheet: SheetOption = None,
    on: OnOption = None,
    layer: LayerOption = None,
    erode: ErodeOption = 0,
    encoding: EncodingOption = None,
    trust: TrustOption = None,
    check_input: CheckOption = True,
    resample: ResampleOption = False,
    as_json: JsonOption = False,
) -> None:
    """Score a model, or a finished map, on labelled data that it was not trained on."""
    from ..core._classes import all_names, known_target
    from ..core._resample import resample_table_for

    paths = paths or []
    options = LabelOptions(
        labels or (),
        label_variable,
        label_column,
        sheet,
        on,
        layer,
        erode,
        unlabelled or (),
        encoding,
        target,
    )
    if are_maps(scored, paths):
        if any((group_column, table, variable, trust, resample)):
            raise typer.BadParameter(
                "--group, --table, --variable, --trust and --resample are for a model, not a map."
            )
        if probability_sample and good:
            raise typer.BadParameter("--good does not go with --probability-sample.")
        maps, truth = load_maps([scored, *paths], options, keep_all=probability_sample)
        found = hsi.map_report(
            maps, truth, probability_sample=probability_sample, ignore=unlabelled or "auto"
        )
        if isinstance(found, hsi.AreaReport):
            return _print_areas(found, as_json)
        return _print(found, maps[0].quantity, good or [], as_json, "map")
    if probability_sample:
        raise typer.BadParameter("--probability-sample needs a map. Make it with sk-hsi predict.")
    if not paths:
        raise typer.BadParameter("after a model, name the cubes or the table to score it on.")
    model = load_predictor(scored, trust)
    of_values, quantity = gives_values(model), getattr(model, "quantity_", None)
    options.target = known_target(estimator=model)
    if target not in ("auto", options.target):
        raise typer.BadParameter(f"this model predicts {options.target}, so leave out --target.")
    if is_table(paths) or sheet:
        options.column = label_column or quantity
    if is_table(paths):
        options.refuse_for_table()
        X, y, groups, *_ = load_table(
            paths[0], table, encoding, options.column, group_column, options.target
        )
        X = resample_table_for(model, X) if resample else X
    else:
        X, y, groups, *_ = load_labelled(
            paths,
            options,
            variable=variable,
            check_input=check_input,
            group_column=group_column,
            model=model,
            resample=resample,
            known_classes=()
            if of_values
            else all_names(model.classes_, model.class_names_).values(),
        )
    report = hsi.holdout_report(model, X, y, groups=groups, check_input=check_input)
    _print(report, quantity, good or [], as_json, "model")


def _print_areas(report: "hsi.AreaReport", as_json: bool) -> None:
    if as_json:
        return print_json(report.to_dict())
    shown = report.per_class.assign(name=report.per_class["name"].map(text))
    say(*str(replace(report, per_class=shown)).splitlines())


def _print(
    report: "hsi.AccuracyReport | hsi.RegressionReport",
    quantity: str | None,
    good: list[str],
    as_json: bool,
    scored: str,
) -> None:
    extra = {}
    if isinstance(report, hsi.AccuracyReport):
        report = report.with_good(*good)
    elif good:
        raise typer.BadParameter(f"--good names classes, but this {scored} predicts values.")
    else:
        extra["quantity"] = quantity
    if as_json:
        return print_json(report.to_dict() | extra)
    if quantity:
        say(f"The {scored} predicts {quantity}.", "")
    lines = accuracy_lines(report)
    say(*lines, "These scores hold only if the model was not trained on these data.")
