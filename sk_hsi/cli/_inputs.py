"""Open what a command was given: cubes, or a table of spectra."""

import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, TypeVar

import typer

import sk_hsi as hsi

from ._output import advice_as, as_option, say

if TYPE_CHECKING:
    from .._utils._advice import Keyword
    from ..core import Cube
    from ..core._classes import Kind, Target

Loaded = TypeVar("Loaded")

# The keywords of read_spectra, which the commands take as --table KEY=VALUE.
TABLE_KEYS = ("encoding", "sheet", "decimal", "unit", "bands")

LabelColumnOption = Annotated[
    str | None,
    typer.Option(
        "--label",
        "--label-column",
        help="The column that holds the class or value: of a table, of shapes or of --sheet.",
    ),
]
TargetOption = Annotated[
    Literal["auto", "classes", "values"],
    typer.Option(help="Whether the labels are classes or measured values, if numbers don't tell."),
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


def question_in(error: BaseException) -> str | None:
    """Return the question, if the error is that whole numbers may be classes or values."""
    from ..core._classes import AmbiguousTargetError

    found = (one for one in (error, error.__cause__) if isinstance(one, AmbiguousTargetError))
    return next((str(one.args[0]) for one in found), None)


def asking(load: "Callable[[Target], Loaded]", target: "Target") -> Loaded:
    """Load labels. If they may be classes or values, ask in a terminal, and load them again."""
    try:
        return load(target)
    except ValueError as error:
        if not ((question := question_in(error)) and sys.stdin.isatty() and sys.stderr.isatty()):
            raise
    say(question, stderr=True)
    answer = None
    while answer not in ("classes", "values"):
        say("Type classes or values. Next time, --target gives the answer.", stderr=True)
        answer = input().strip().lower()
    return load("classes" if answer == "classes" else "values")


def _as_table_option(keyword: "Keyword") -> str:
    return f"--table {keyword}" if keyword.name in TABLE_KEYS else as_option(keyword)


def read_table(
    path: Path,
    settings: Sequence[str] | None,
    encoding: str | None,
    label: str | None = None,
    group: str | None = None,
    target: "Target" = "auto",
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
        return hsi.read_spectra(path, label=label, group=group, target=target, **options)


class LabelledTable(NamedTuple):
    """The labelled rows of a table, the kind of their labels and, for values, their name."""

    X: Any
    y: Any
    groups: Any
    target: "Kind"
    quantity: str | None


def load_table(
    path: Path,
    settings: Sequence[str] | None,
    encoding: str | None,
    label: str | None,
    group: str | None,
    target: "Target" = "auto",
) -> LabelledTable:
    """Read a labelled table, without the rows that have no value. ``groups`` may be None."""
    import numpy as np

    from ..core._classes import target_kind

    def load(target: "Target") -> LabelledTable:
        X, y, groups = read_table(path, settings, encoding, label, group, target)
        if y is None:
            raise ValueError(
                f"Name the column of {path} that holds the classes or values, with --label."
            )
        if target_kind(y, target, groups, label) == "classes":
            return LabelledTable(X, y, groups, "classes", None)
        if not (known := ~np.isnan(y)).any():
            raise ValueError(f"No row of {path} has a value for {label!r}.")
        if n_blank := int((~known).sum()):
            warnings.warn(f"Left out {n_blank:,} row(s) with no value for {label!r}.", stacklevel=1)
        groups = None if groups is None else groups[known]
        return LabelledTable(X[known], y[known].astype(float), groups, "values", label)

    return asking(load, target)
