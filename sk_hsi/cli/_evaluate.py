"""``sk-hsi evaluate``: score a saved model on labelled data."""

from pathlib import Path
from typing import Annotated

import typer

import sk_hsi as hsi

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
from ._models import ModelArgument, TrustOption, gives_values, load_predictor
from ._output import JsonOption, accuracy_lines, print_json, say


def evaluate(
    model_file: ModelArgument,
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="CUBES...", help="Files, folders, or one table of spectra."),
    ],
    labels: LabelsOption = None,
    unlabelled: UnlabelledOption = None,
    label_column: LabelColumnOption = None,
    target: TargetOption = "auto",
    group_column: GroupColumnOption = None,
    good: GoodOption = None,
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
    """Score a model on labelled data that it was not trained on."""
    from ..core._classes import all_names, known_target
    from ..core._resample import resample_table_for

    model = load_predictor(model_file, trust)
    of_values, quantity = gives_values(model), getattr(model, "quantity_", None)
    predicted = known_target(estimator=model)
    if target not in ("auto", predicted):
        raise typer.BadParameter(f"this model predicts {predicted}, so leave out --target.")
    if of_values and good:
        raise typer.BadParameter("--good names classes, but this model predicts values.")
    if is_table(paths) or sheet:
        label_column = label_column or quantity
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
        predicted,
    )
    if is_table(paths):
        options.refuse_for_table()
        X, y, groups, *_ = load_table(
            paths[0], table, encoding, label_column, group_column, options.target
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
    if isinstance(report, hsi.AccuracyReport):
        report = report.with_good(*good or ())
    if as_json:
        return print_json(report.to_dict() | ({"quantity": quantity} if of_values else {}))
    if quantity:
        say(f"The model predicts {quantity}.", "")
    lines = accuracy_lines(report)
    say(*lines, "These scores hold only if the model was not trained on these data.")
