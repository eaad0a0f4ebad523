"""The ``sk-hsi`` command, with a module for each subcommand.

Those modules reach the library through the lazy ``hsi`` or import it inside their functions, so
that help is instant.
"""

import gc
import threading
from pathlib import Path
from typing import Annotated, Literal

import typer

from .. import __version__
from ._evaluate import evaluate
from ._export import export
from ._info import info
from ._output import with_plain_errors
from ._predict import predict
from ._preprocess import preprocess
from ._search import search

# About how long the imports of a command take.
START_SECONDS = 3

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"sk-hsi {__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Classify hyperspectral images, with scores that hold on unseen ground."""


def demo(
    trays: Annotated[
        bool, typer.Option("--trays", help="Sort simulated almonds on trays instead.")
    ] = False,
    potatoes: Annotated[
        bool, typer.Option("--potatoes", help="Damage simulated potatoes instead. Needs torch.")
    ] = False,
    level: Annotated[
        Literal["low", "medium", "high"] | None,
        typer.Option(help="How much simulated damage to add. By default, low."),
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The folder for model, map and report.")
    ] = Path("sk-hsi-demo"),
) -> None:
    """Damage Indian Pines, search for the pipeline that copes best, and map the scene."""
    if trays and (potatoes or level):
        raise typer.BadParameter("--trays takes neither --potatoes nor --level.")
    from ._demo import damaged_demo, tray_demo

    if trays:
        tray_demo(output / "trays")
    else:
        damaged_demo(potatoes, level or "low", output)


for command in (demo, info, search, predict, evaluate, preprocess, export):
    app.command()(with_plain_errors(command))


def main() -> None:
    """Run the command line."""
    # Imports create many long-lived objects. The garbage collector would scan them during the
    # imports and again at exit, which takes much of a short command's time.
    gc.set_threshold(50_000, 3, 3)
    gc.disable()
    restart = threading.Timer(START_SECONDS, gc.enable)
    restart.daemon = True
    restart.start()
    try:
        app(prog_name="sk-hsi")
    finally:
        gc.freeze()
