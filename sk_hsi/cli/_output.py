"""What the commands print and write: text that stays text, strict JSON, one-line errors."""

import functools
import json
import os
import re
import shlex
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .._utils._advice import AdviceError, Keyword
from .._utils._files import atomic_write

if TYPE_CHECKING:
    import pandas as pd
    from PIL.Image import Image
    from rich.console import Console

    from ..metrics import AccuracyReport, RegressionReport

JsonOption = Annotated[
    bool, typer.Option("--json", help="Print the result as JSON, and only that.")
]

# The keywords of the library whose options have another name.
OPTION_NAMES = {"ignore": "unlabelled", "column": "label"}

# Stored in our pictures, to tell them from the user's own.
SOFTWARE = "sk-hsi"

# Control codes, marks that reorder a line, and the bytes of a file name that are not UTF-8.
UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
FORMULA = re.compile(r"\s*[=+\-@]")


def text(value: Any) -> str:
    r"""Spell out the characters that a terminal would obey.

    >>> print(text("scab\x1b[2J"))
    scab\x1b[2J
    """
    return UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(value))


def console(stderr: bool = False) -> "Console":
    """Return a console that takes no string for markup."""
    from rich.console import Console

    return Console(stderr=stderr, highlight=False, markup=False, emoji=False)


def say(*lines: Any, stderr: bool = False) -> None:
    """Print each line as plain text."""
    for line in lines:
        console(stderr).print(text(line), soft_wrap=True)


def accuracy_lines(report: "AccuracyReport | RegressionReport") -> list[str]:
    """Return a report as lines, in which the name of a class cannot start a line of its own."""
    from ..metrics import RegressionReport

    if isinstance(report, RegressionReport):
        return str(report).splitlines()
    legend = {label: text(name) for label, name in report.legend.items()}
    shown = replace(report, class_names=[*map(text, report.class_names)], legend=legend)
    return str(shown).splitlines()


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print rows as plain text, with the columns of numbers aligned right."""
    from rich import box
    from rich.table import Table

    cells = [[text(cell) for cell in row] for row in rows]
    table = Table(box=box.SIMPLE)
    for n, heading in enumerate(headings):
        numeric = all(re.fullmatch(r"[-\d.,%]*", row[n]) for row in cells)
        table.add_column(text(heading), justify="right" if numeric else "left", overflow="fold")
    for row in cells:
        table.add_row(*row)
    console().print(table)


def print_json(result: Mapping[str, Any]) -> None:
    """Print strict JSON."""
    from .._utils._text import plain_data

    print(json.dumps(plain_data(result), indent=2, allow_nan=False))


def _cell(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return text(f"'{value}" if FORMULA.match(value) else value)


def write_csv(path: Path, table: "pd.DataFrame", inputs: Iterable[Path] = ()) -> None:
    """Write a table without its index. Text that a spreadsheet would run gets a leading ``'``."""
    with atomic_write(path, inputs) as file:
        table.map(_cell).rename(columns=_cell).to_csv(file, index=False)


def write_png(path: Path, picture: "Image", inputs: Iterable[Path]) -> None:
    """Write a picture that is marked as ours."""
    from PIL.PngImagePlugin import PngInfo

    notes = PngInfo()
    notes.add_text("Software", SOFTWARE)
    with atomic_write(path, inputs) as file:
        picture.save(file, "PNG", pnginfo=notes)


def as_option(keyword: Keyword) -> str:
    """Spell a keyword argument of the library as the commands take it.

    >>> as_option(Keyword("check_input", False)), as_option(Keyword("ignore", -1))
    ('--no-check-input', '--unlabelled -1')
    """
    name = OPTION_NAMES.get(keyword.name, keyword.name).replace("_", "-")
    if keyword.value is False:
        return f"--no-{name}"
    if keyword.value is True or keyword.value is None:
        return f"--{name}"
    values = keyword.value if isinstance(keyword.value, list | tuple) else [keyword.value]
    return " ".join(f"--{name} {shlex.quote(str(value))}" for value in values)


@contextmanager
def advice_as(spell: Callable[[Keyword], str]) -> Iterator[None]:
    """Spell the keywords in errors in another way, where they stand for other options."""
    try:
        yield
    except AdviceError as error:
        raise ValueError(error.message(spell)) from error


def one_line(error: BaseException) -> str:
    """Describe an error in a line."""
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.strerror}: {error.filename}"
    message = error.message(as_option) if isinstance(error, AdviceError) else str(error)
    message = " ".join(message.split())
    expected = isinstance(error, ValueError | OSError | ImportError | Warning)
    return message if expected else f"{type(error).__name__}: {message}"


def with_plain_errors(command: Callable[..., None]) -> Callable[..., None]:
    """Make a command report warnings and errors in a line each, and exit with the right code."""

    @functools.wraps(command)
    def run(**options: Any) -> None:
        warned: set[str] = set()

        def warn(message: Any, *args: Any, **kwargs: Any) -> None:
            if (line := one_line(message)) not in warned:
                warned.add(line)
                say(f"Warning: {line}", stderr=True)

        try:
            with warnings.catch_warnings():
                warnings.showwarning = warn
                command(**options)
        except (typer.Exit, typer.BadParameter, BrokenPipeError):
            raise
        except KeyboardInterrupt:
            print("Interrupted.", file=sys.stderr)
            raise typer.Exit(130) from None
        except Exception as error:
            if os.environ.get("SK_HSI_TRACEBACK"):
                raise
            say(f"Error: {one_line(error)}", stderr=True)
            raise typer.Exit(1) from None

    return run
