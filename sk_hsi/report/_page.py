"""A search and its winner, as one HTML file."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ..core._files import PathLike, atomic_write
from ..metrics import AccuracyReport


def write_report(
    path: PathLike,
    search: Any,
    X: Any,
    y: Any,
    *,
    accuracy: AccuracyReport | None = None,
    model: Any = None,
    class_names: Mapping[Any, str] | None = None,
    title: str = "Classification report",
    seed: int | None = None,
    notes: Iterable[str] = (),
) -> Path:
    """Write a search's leaderboard and scores as one HTML file, and return its path."""
    from jinja2 import Environment, PackageLoader

    templates = Environment(loader=PackageLoader(__package__), autoescape=True)
    page = templates.get_template("report.html").render(
        title=title, notes=notes, accuracy=accuracy, board=search.leaderboard().to_string()
    )
    with atomic_write(path) as file:
        file.write_text(page, encoding="utf-8")
    return Path(path).expanduser()
