"""What a search saves and prints: a model, a leaderboard and a report."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import sk_hsi as hsi

from .._utils._files import check_outputs, check_writable, write_together
from ._output import accuracy_lines, print_table, say, write_csv

if TYPE_CHECKING:
    import pandas as pd

    from ..core._classes import Kind

OUTPUTS = {"model": "model.skhsi", "leaderboard": "leaderboard.csv", "report": "report.html"}


class Data(NamedTuple):
    """Labelled spectra, the legend of their classes, and the files that they came from."""

    X: Any
    y: Any
    groups: Any
    class_names: dict[Any, str]
    colours: dict[Any, Any]
    files: list[Path]
    quantity: str | None
    # As for holdout_search.
    target: "Kind"
    objects: str = "auto"


def output_paths(folder: Path, inputs: list[Path]) -> dict[str, Path]:
    """Name the outputs, and refuse now what would otherwise fail after the search."""
    paths = {what: folder / name for what, name in OUTPUTS.items()}
    check_outputs(paths.values(), inputs)
    # A checkpoint may not exist yet.
    if both := {path.resolve() for path in paths.values()} & {path.resolve() for path in inputs}:
        raise ValueError(f"{both.pop()} is an output; choose another name for the checkpoint.")
    check_writable(folder)
    return paths


def _steps(row: "pd.Series") -> str:
    """Spell out a row of the leaderboard as its steps."""
    # The steps are the columns between these two.
    steps = " > ".join(filter(None, row["spread":"seconds"].iloc[1:-1]))
    steps = re.sub(r"estimator=|random_state=\d+, |(, )?random_state=\d+", "", steps)
    return steps.replace("()", "")


def print_outcome(outcome: "hsi.SearchOutcome", paths: dict[str, Path], n_best: int = 15) -> None:
    """Print the best candidates, the held-out scores, the notes and the names of the files."""
    values = isinstance(outcome.accuracy, hsi.RegressionReport)
    heading, style = ("Fold RMSE", ".4g") if values else ("Fold score", ".1%")
    rows = [
        (row["rank"], *(f"{row[key]:{style}}" for key in ("score", "spread")), _steps(row))
        for _, row in outcome.leaderboard().dropna(subset="score").head(n_best).iterrows()
    ]
    print_table(("Rank", heading, "Spread", "Pipeline"), rows)
    say("The winner on held-out groups:", "", *accuracy_lines(outcome.accuracy), "", *outcome.notes)
    say("", *(f"Saved {path}" for path in paths.values()))


def save_outcome(
    outcome: "hsi.SearchOutcome", data: Data, paths: dict[str, Path], title: str, seed: int
) -> None:
    """Write the model, the leaderboard and the report: all of them, or none."""
    legend: dict[str, Any] = {
        "class_names": data.class_names,
        "colours": data.colours,
        "quantity": data.quantity,
    }
    with write_together():
        hsi.save_model(outcome.model, paths["model"], **legend)
        write_csv(paths["leaderboard"], outcome.leaderboard())
        hsi.write_report(
            paths["report"],
            outcome.search,
            data.X,
            data.y,
            accuracy=outcome.accuracy,
            model=outcome.model,
            title=title,
            seed=seed,
            notes=outcome.notes,
            **legend,
        )
