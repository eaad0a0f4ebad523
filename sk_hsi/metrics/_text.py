"""The tables and sentences that reports share."""

from collections.abc import Mapping

import numpy as np

from ._intervals import Interval

COORDINATES = "Coordinates alone"


def cell(value: float, style: str) -> str:
    return "-" if np.isnan(value) else format(value, style)


def aligned(rows: list[list[str]]) -> str:
    """Set a table with its first column to the left and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ([name.ljust(first), *map(str.rjust, cells, widths)] for name, *cells in rows)
    return "\n".join("  ".join(line).rstrip() for line in lines)


def interval_notes(score: str, interval: Interval | None, style: str) -> list[str]:
    """Return what a report says about the interval of a score, if it has one."""
    if interval is None:
        return []
    low, high, n_groups = interval
    return [f"95% interval of {score}: {low:{style}} to {high:{style}}, from {n_groups:,} groups."]


def split_notes(n_folds: int, overlap: float | None, radius: int | None) -> list[str]:
    """Return what a report says about its folds."""
    notes = []
    if n_folds > 1:
        notes.append(f"Pooled over {n_folds} folds, ± their standard deviation.")
    if overlap is not None:
        notes.append(
            f"{overlap:.1%} of test pixels lie within {radius} pixel(s) of a training pixel."
        )
    return notes


def no_worse(baseline: str, score: str) -> str:
    """Say what follows when a baseline does as well as the model."""
    meaning = "Always guessing it does as well."
    if baseline == COORDINATES:
        meaning = "This test cannot show that the spectra add anything to position."
    return f"{score}, no worse than the model. {meaning}"


def warning_notes(warnings: Mapping[str, str]) -> list[str]:
    """Return a line for each baseline that does as well as the model."""
    return [f"Warning: {baseline}: {text}" for baseline, text in warnings.items()]
