"""``sk-hsi info``: what a cube is, and what is wrong with it."""

import math
import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import sk_hsi as hsi

from .._utils._files import atomic_write, write_together
from ..io._captures import capture_at
from ..io._finding import name_of
from ._inputs import EncodingOption, VariableOption, open_cube
from ._objects import write_found_objects
from ._output import SOFTWARE, JsonOption, print_json, say, write_png

if TYPE_CHECKING:
    from ..core import Cube

# Left, bottom, width and height of the scene, the measures, the levels, the faults, the anomalies
# and the clusters. A layout engine would double the time that the picture takes.
PANELS = [
    (0.01, 0.5, 0.32, 0.46),
    (0.1, 0.055, 0.26, 0.39),
    (0.46, 0.215, 0.525, 0.23),
    (0.46, 0.055, 0.525, 0.115),
    (0.34, 0.5, 0.32, 0.46),
    (0.67, 0.5, 0.32, 0.46),
]
SCENE_ALONE = (0.02, 0.02, 0.96, 0.92)


def info(
    path: Annotated[
        Path,
        typer.Argument(metavar="CUBE", help="An image file, a capture, or a folder of bands."),
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="The preview or its folder; by default NAME_info.png, here."
        ),
    ] = None,
    preview: Annotated[
        bool, typer.Option(help="Draw the scene, its anomalies, clusters and diagnosis.")
    ] = True,
    for_drawing: Annotated[
        bool,
        typer.Option(
            "--picture", help="Also write NAME_picture.png, pixel for pixel, to draw labels on."
        ),
    ] = False,
    objects: Annotated[
        bool,
        typer.Option(
            "--objects", help="Also number the objects on a tray, in NAME_objects.png and .csv."
        ),
    ] = False,
    variable: VariableOption = None,
    encoding: EncodingOption = None,
    as_json: JsonOption = False,
) -> None:
    """Describe a cube, diagnose its defects and draw it."""
    cube, capture = open_cube(path, variable, None, encoding), capture_at(path.expanduser())
    name = capture.name if capture else name_of(path)
    calibrated = capture is not None and not capture.missing
    facts, diagnosis = {**_facts(cube), "capture": name if calibrated else None}, None
    if not as_json:
        say(*(f"{heading:13}{value}" for heading, value in _describe(facts).items()))
    try:
        diagnosis = hsi.diagnose(cube)
    except ValueError as error:
        warnings.warn(f"There is no diagnosis. {error}", stacklevel=1)
    if diagnosis and not as_json:
        say("", *str(diagnosis).splitlines())
    if output is None or output.is_dir() or not output.suffix:
        output = Path(output or "", f"{name}_info.png")
    plain = output.with_name(f"{name}_picture.png") if for_drawing else None
    if preview and output == plain:
        raise typer.BadParameter("--output names the preview; for --picture, give it a folder.")
    written = {"preview": output if preview else None, "picture": plain}
    numbered = output.with_name(f"{name_of(path)}_objects.png")
    if objects and preview and output == numbered:
        raise typer.BadParameter("--output names the preview; for --objects, give it a folder.")
    with write_together():
        if objects:
            sheet = numbered.with_suffix(".csv")
            facts["n_objects"] = write_found_objects(cube, numbered, sheet)
            written |= {"objects_picture": numbered, "objects": sheet}
        if preview:
            _draw(cube, diagnosis, output)
        if plain:
            _write_picture(cube, plain)
    if as_json:
        print_json({**facts, "diagnosis": diagnosis and diagnosis.to_dict(), **written})
    elif preview or plain or objects:
        if objects:
            say("", f"Found {facts['n_objects']:,} object(s).")
        say("", *(f"Wrote {file}" for file in written.values() if file))


def _facts(cube: "Cube") -> dict[str, Any]:
    listed = ("wavelengths", "widths", "bad_bands", "nodata", "gain", "offset", "crs", "transform")
    return {
        "files": cube.files,
        **dict(zip(("rows", "cols", "bands"), cube.shape, strict=True)),
        "dtype": cube.data.dtype.name,
        **{name: getattr(cube, name) for name in listed},
    }


def _span(values: Any) -> str:
    low, high = min(values), max(values)
    return f"{low:g}" if low == high else f"{low:g} to {high:g}"


def _describe(facts: dict[str, Any]) -> dict[str, str]:
    from .._utils._text import number_ranges

    names = [file.name for file in facts["files"]]
    lines = {
        "Files": ", ".join(names) if len(names) <= 5 else f"{names[0]} and {len(names) - 1} more",
        "Size": "{rows:,} rows x {cols:,} columns x {bands:,} bands of {dtype}".format(**facts),
        "Wavelengths": "unknown",
    }
    if facts["capture"]:
        lines["Values"] = f"reflectance, from the references of the capture {facts['capture']}"
    for name, unit in (("wavelengths", " nm"), ("widths", " nm"), ("gain", ""), ("offset", "")):
        if facts[name] is not None:
            lines[name.capitalize()] = _span(facts[name]) + unit
    if len(facts["bad_bands"]):
        lines["Bad bands"] = f"{number_ranges(facts['bad_bands'])} (counted from 0)"
    if facts["nodata"] is not None:
        lines["No data"] = f"{facts['nodata']:g}"
    if facts["crs"]:
        # The first quoted string of a WKT is the name of the coordinate system.
        lines["Coordinates"] = (re.findall(r'"([^"]+)"', facts["crs"]) or [facts["crs"]])[0]
    if facts["transform"]:
        a, b, x, d, e, y = facts["transform"]
        size = f"{math.hypot(a, d):g} x {math.hypot(b, e):g}"
        lines["Grid"] = f"pixels of {size}, from the corner ({x:.10g}, {y:.10g})"
    return lines


def _write_picture(cube: "Cube", path: Path) -> None:
    """Write the scene in false colour, with one pixel for each of the cube's and no frame."""
    from PIL import Image

    from ..report._maps import false_colour

    colours = (255 * false_colour(cube, step=1)).round().astype("uint8")
    write_png(path, Image.fromarray(colours), cube.files)


def _draw(cube: "Cube", diagnosis: Any, path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    from ..report._first_look import first_look

    # With a fixed height for the titles, matplotlib does not measure all the ticks for each.
    with rc_context({"axes.titley": 1}):
        figure = Figure(figsize=(15, 9) if diagnosis else (6, 6))
        figure.set_layout_engine("none")
        hsi.MapDisplay(cube, {}).plot(figure)
        if diagnosis:
            hsi.DiagnosisDisplay(diagnosis).plot(figure)
            try:
                first_look(cube).draw(*figure.subplots(1, 2))
            except ValueError as error:
                warnings.warn(f"There is no map of anomalies or clusters. {error}", stacklevel=1)
        for axes, box in zip(figure.axes, PANELS if diagnosis else [SCENE_ALONE], strict=False):
            axes.set_position(box)
        with atomic_write(path, cube.files) as file:
            kind = file.suffix[1:].lower() or "png"
            metadata = {"Software": SOFTWARE} if kind == "png" else None
            figure.savefig(file, dpi=110, format=kind, metadata=metadata)
