"""``sk-hsi preprocess``: write cubes as they are after a pipeline's steps."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

import sk_hsi as hsi

from .._utils._files import check_outputs, check_writable
from ..io._finding import find_cubes
from ._batch import FormatOption, finish, output_folder, plan_outputs, run_each
from ._inputs import CheckOption, EncodingOption, VariableOption, open_cube
from ._models import TrustOption, open_model
from ._output import JsonOption, say

# The diagnosis's steps learn from this many cubes at most, and this many pixels in all.
MAX_CUBES = 16
MAX_PIXELS = 50_000


def preprocess(
    paths: Annotated[list[Path], typer.Argument(metavar="CUBES...", help="Files or folders.")],
    model_file: Annotated[
        Path | None,
        typer.Option(
            "--model",
            "-m",
            help="Apply the steps of this model, without its classifier. By default, treat the "
            "defects that the diagnosis finds.",
        ),
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A folder or, for one cube, a file.")
    ] = Path("preprocessed"),
    file_format: FormatOption = "tif",
    save_steps: Annotated[
        Path | None, typer.Option(help="Save the steps, to treat later cubes alike with --model.")
    ] = None,
    variable: VariableOption = None,
    encoding: EncodingOption = None,
    trust: TrustOption = None,
    check_input: CheckOption = True,
    as_json: JsonOption = False,
) -> None:
    """Write cleaned or reduced cubes, a strip at a time."""
    from .._utils._text import short_name
    from ..core._walk import prediction_steps
    from ..inference._model import without_classifier

    if model_file and save_steps:
        raise typer.BadParameter("--save-steps is for the diagnosis's steps; --model has its own.")
    model = given = open_model(model_file, trust) if model_file else None
    sensor = getattr(model, "sensor_", None)
    files = find_cubes(paths, frames=sensor is not None)
    others = [model_file] if model_file else []
    plan = plan_outputs(files, output, "preprocessed", file_format, others)
    inputs = [*files, *others]
    if model is None:
        check_writable(output_folder(plan, output))
        cubes = _readable(list(files), variable, encoding)
        model = _fit_treatment(cubes, check_input)
        inputs += [file for cube in cubes for file in cube.files]
    model = without_classifier(model)
    steps = [short_name(step) for step in prediction_steps(model)]
    if model_file and not steps and sensor is None:
        raise ValueError(
            f"{model_file} has no steps before its classifier, which takes cubes as they are. "
            "For maps, use `sk-hsi predict`; for cleaned cubes, leave out --model."
        )
    if save_steps:
        check_outputs([save_steps.expanduser()], inputs)
        hsi.save_model(model, save_steps)
    if not as_json and steps == ["BandSelector()"]:
        say("There is no defect to treat; the good bands are written as they are.")
    elif not as_json:
        say(f"Steps: {', '.join(steps) or 'demosaicing alone'}")

    def work(file: Path, target: Path) -> dict[str, Any]:
        cube = open_cube(file, variable, sensor, encoding, given)
        cube.files += tuple(others)  # No output may replace a file of the cube.
        options: dict[str, Any] = {"progress": len(plan) == 1, "check_input": check_input}
        hsi.predict_map(model, cube, target, method="transform", **options)
        return {"shape": hsi.read_cube(target).shape}

    finish({"steps": steps, **run_each(plan, work, "Preprocessing")}, "cubes", as_json)


def _readable(files: list[Path], variable: str | None, encoding: str | None) -> list[Any]:
    """Open the cubes. A bad file is reported in its turn, unless all are bad."""
    cubes = []
    for file in files:
        with suppress(ValueError, OSError):
            cubes.append(open_cube(file, variable, None, encoding))
    return cubes or [open_cube(files[0], variable, None, encoding)]


def _fit_treatment(cubes: list[Any], check_input: bool) -> Any:
    """Fit one pipeline for all the cubes, so that their outputs can be compared."""
    from .._utils._progress import progress_bar
    from ..core._walk import prediction_steps
    from ..diagnosis._sample import sample_pixels

    some = cubes[:: -(-len(cubes) // MAX_CUBES)]
    with progress_bar("Diagnosing and fitting", 2, True) as advance:
        pipeline = hsi.diagnose(cubes).make_pipeline()
        advance(1)
        # With nothing to treat, the bands that are good in all the cubes are still to be kept.
        steps = pipeline if prediction_steps(pipeline) else hsi.BandSelector()
        return steps.fit(sample_pixels(some, MAX_PIXELS, check_input))
