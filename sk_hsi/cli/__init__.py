"""The ``sk-hsi`` command. Each command imports the library when it runs, so help is instant."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def _about() -> None:
    """Classify hyperspectral images, with scores that hold on unseen ground."""


@app.command()
def demo(
    potatoes: Annotated[
        bool, typer.Option("--potatoes", help="Use simulated potatoes and the MLP.")
    ] = False,
    level: Annotated[
        Literal["low", "medium", "high"], typer.Option(help="How much damage to add.")
    ] = "low",
    output: Annotated[Path, typer.Option(help="The folder for the picture.")] = Path("sk-hsi-demo"),
) -> None:
    """Damage Indian Pines, and let 27 preprocessing pipelines compete to repair it."""
    from ._demo import run_demo

    run_demo(potatoes, level, output)


def main() -> None:
    """Run the command line; report a bad input in one line, with exit code 1."""
    try:
        app()
    except (ValueError, OSError, ImportError) as error:
        print("Error:", *str(error).split(), file=sys.stderr)
        sys.exit(1)
