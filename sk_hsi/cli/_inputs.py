"""Open what a command was given: cubes, or a table of spectra."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import sk_hsi as hsi

from ._output import advice_as, as_option

if TYPE_CHECKING:
    from .._utils._advice import Keyword
    from ..core import Cube

# The keywords of read_spectra, which the commands take as --table KEY=VALUE.
TABLE_KEYS = ("encoding", "sheet", "decimal", "unit", "bands")

LabelColumnOption = Annotated[
    str | None,
    typer.Option(
        "--label",
        "--label-column",
        help="The column that holds the class: of a table, of shapes or of --sheet.",
    ),
]
GroupColumnOption = Annotated[
    str | None,
    typer.Option(
        "--group",
        "--group-column",
        help="The column of a table or of --sheet that names the sample or batch.",
    ),
]
TableOption = Annotated[
    list[str] | None,
    typer.Option(
        "--table",
        metavar="KEY=VALUE",
        help=f"How to read a table, as in unit=cm-1; may be repeated. {', '.join(TABLE_KEYS)}.",
    ),
]
EncodingOption = Annotated[
    str | None, typer.Option(help="Of headers, sheets and tables that are not UTF-8, as in cp1252.")
]
ResampleOption = Annotated[
    bool, typer.Option("--resample", help="Bring another camera's spectra to the model's bands.")
]
CheckOption = Annotated[
    bool,
    typer.Option(
        help="Refuse data on another scale, with a lost range of bands or with reversed bands."
    ),
]
VariableOption = Annotated[
    str | None,
    typer.Option(help="Which array to take from a MATLAB, .npz or HDF5 file with several cubes."),
]
SchedulerOption = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS",
        help="A Dask scheduler, whose workers share the work. They must see the same files.",
    ),
]

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".sli", ".lib", ".esl")


def open_cube(
    path: Path, variable: str | None, sensor: Any, encoding: str | None, model: Any = None
) -> "Cube":
    """Open a cube, calibrate a capture as ``model`` needs it, or demosaic a sensor's raw frame."""
    from ..inference._sources import cube_for, open_source, read_scene

    if sensor is None or variable is not None:
        return read_scene(path, variable, encoding, model)
    source, files = open_source(path, sensor)
    cube = cube_for(source, sensor)
    cube.name, cube.files = path.name, tuple(files)
    return cube


def is_table(paths: Sequence[Path]) -> bool:
    """Tell whether the input is one table of spectra."""
    return len(paths) == 1 and paths[0].suffix.lower() in TABLE_SUFFIXES


def _as_table_option(keyword: "Keyword") -> str:
    return f"--table {keyword}" if keyword.name in TABLE_KEYS else as_option(keyword)


def read_table(
    path: Path,
    settings: Sequence[str] | None,
    encoding: str | None,
    label: str | None = None,
    group: str | None = None,
) -> tuple[Any, Any, Any]:
    """Call `read_spectra` with the ``KEY=VALUE`` words of --table."""
    options = dict(word.partition("=")[::2] for word in settings or ())
    if wrong := [key for key, value in options.items() if key not in TABLE_KEYS or not value]:
        raise typer.BadParameter(
            f"--table takes KEY=VALUE for {', '.join(TABLE_KEYS)}; got {wrong[0]!r}."
        )
    if encoding:
        options.setdefault("encoding", encoding)
    with advice_as(_as_table_option):
        return hsi.read_spectra(path, label=label, group=group, **options)


def load_table(
    path: Path,
    settings: Sequence[str] | None,
    encoding: str | None,
    label: str | None,
    group: str | None,
) -> tuple[Any, Any, Any]:
    """Return the spectra, classes and groups (or None) of a labelled table."""
    X, y, groups = read_table(path, settings, encoding, label, group)
    if y is None:
        raise ValueError(f"Name the column of {path} that holds the classes, with --label.")
    return X, y, groups
