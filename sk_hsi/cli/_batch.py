"""One output for each of many files, going on to the next when one fails."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ..io._finding import name_of
from ._output import one_line, print_json, say

FormatOption = Annotated[
    Literal["tif", "envi"], typer.Option("--format", help="Of the files written into a folder.")
]


class BatchStopped(OSError):
    """A failure that is no fault of one file, and would meet the others too."""


def plan_outputs(
    files: Mapping[Path, Path], output: Path, mark: str, file_format: str, others: Iterable[Path]
) -> dict[Path, Path]:
    """Name each file's output, unless ``output`` is itself a file's name, and refuse clashes.

    ``files`` gives each input's subfolder, which its output gets too.
    Names are compared without suffixes, since headers and previews go with an image.
    """
    if name_of(output) != output.name and not output.is_dir():
        if len(files) > 1:
            raise ValueError(f"For {len(files)} cubes the output must be a folder, not {output}.")
        plan = dict.fromkeys(files, output)
    elif output.is_file():
        raise ValueError(f"{output} is a file; choose another name for the output folder.")
    else:
        suffix = ".tif" if file_format == "tif" else ".hdr"
        plan = {file: output / files[file] / f"{name_of(file)}_{mark}{suffix}" for file in files}
    taken = {_place(path): path for file in (*files, *others) for path in (file, file.resolve())}
    made_from: dict[tuple[Path, str], Path] = {}
    for file, target in plan.items():
        if (clash := taken.get(_place(target))) is not None:
            raise ValueError(f"{target} has the name of the input {clash}; choose another output.")
        if (other := made_from.setdefault(_place(target), file)) != file:
            raise ValueError(
                f"{other} and {file} would both be written to {target}. Give each its own run and "
                "output folder."
            )
    return plan


def output_folder(plan: Mapping[Path, Path], output: Path) -> Path:
    """Return the folder that holds all the outputs, or their subfolders."""
    return (output.parent if output in plan.values() else output).expanduser()


def _place(path: Path) -> tuple[Path, str]:
    return path.parent.resolve(), name_of(path).casefold()


def run_each(
    plan: Mapping[Path, Path], work: Callable[[Path, Path], dict[str, Any]], description: str
) -> dict[str, Any]:
    """Call ``work(input, output)`` for each file, and list those ``done`` and those ``failed``."""
    from .._utils._progress import progress_bar

    done, failed = [], []
    with progress_bar(description, len(plan), len(plan) > 1) as advance:
        for file, target in plan.items():
            try:
                done.append({"input": file, "output": target, **work(file, target)})
            except Exception as error:
                if len(plan) == 1 or isinstance(error, BatchStopped):
                    raise
                reason = one_line(error)
                failed.append({"input": file, "error": reason})
                named = reason if str(file) in reason else f"{file}: {reason}"
                say(f"Error: {named}", stderr=True)
            advance(1)
    return {"done": done, "failed": failed}


def finish(result: dict[str, Any], what: str, as_json: bool) -> None:
    """Say what was written, and exit with code 1 if any file failed."""
    done, failed = result["done"], result["failed"]
    if as_json:
        print_json(result)
    elif len(done) == 1:
        say(f"Wrote {done[0]['output']}")
    elif done:
        folder = os.path.commonpath([one["output"] for one in done]) or "."
        say(f"Wrote {len(done)} {what} in {folder}")
    if failed:
        say(f"{len(failed)} of {len(done) + len(failed)} files failed.", stderr=True)
        raise typer.Exit(1)
