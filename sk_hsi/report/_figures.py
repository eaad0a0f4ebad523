"""What all displays share. matplotlib is imported only when one draws."""

from typing import Any


def new_figure(figure: Any, size: tuple[float, float]) -> Any:
    """Return the figure given, or a new one from pyplot."""
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout="constrained") if figure is None else figure


def literal(text: Any) -> str:
    """Keep matplotlib from reading a user's text as mathematics."""
    return str(text).replace("$", r"\$")
