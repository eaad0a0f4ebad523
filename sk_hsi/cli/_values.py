"""What ``sk-hsi predict`` lists and prints for a regressor."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._output import print_table, say

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import ArrayLike

    from ..core._blocks import Array

Summary = dict[str, float]

# Of more images than this, the terminal shows only the total.
MAX_LISTED = 20


def quantity_of(model: Any) -> str:
    """Name what a saved regressor predicts."""
    return model.quantity_ or "value"


def require_one_value(n_values: int) -> None:
    """Refuse a regressor of several targets."""
    if n_values != 1:
        raise ValueError(
            f"The model gives {n_values} values for each spectrum, and this command takes one. "
            "Train a model for each quantity, or use predict_map in Python."
        )


def read_values(path: Path) -> "Array":
    """Read a regressor's map, with NaN where it has no value."""
    import numpy as np

    from ..io._read import open_raster

    data = open_raster(path, None, ndim=3).data
    require_one_value(data.shape[2])
    return np.asarray(data[:])[..., 0].copy()


def summarise(values: "ArrayLike") -> Summary:
    """Count and describe the values that are not NaN. ``sd`` divides by their count."""
    import numpy as np

    values = np.asarray(values)
    known = values[~np.isnan(values)].astype(float)
    found = (known.mean(), known.std(), known.min(), known.max()) if known.size else [np.nan] * 4
    return {"count": known.size, **dict(zip(("mean", "sd", "min", "max"), found, strict=True))}


def pooled(summaries: Sequence[Summary]) -> Summary:
    """Return the summary of all the values, from those of their parts."""
    import numpy as np

    if not (parts := [one for one in summaries if one["count"]]):
        return summarise([])
    count, mean, sd, low, high = (np.array([one[key] for one in parts]) for key in parts[0])
    centre = np.average(mean, weights=count)
    spread = np.average(sd**2 + (mean - centre) ** 2, weights=count) ** 0.5
    return {"count": count.sum(), "mean": centre, "sd": spread, "min": low.min(), "max": high.max()}


def value_table(model: Any, X: "pd.DataFrame", check_input: bool) -> "pd.DataFrame":
    """List the value of each spectrum of a table."""
    import pandas as pd

    from ..core._runner import predict_rows

    values = predict_rows(model, X, check_input)[0]
    require_one_value(values[0].size)
    return pd.DataFrame({"spectrum": range(1, len(values) + 1), "value": values})


def print_values(result: dict[str, Any], counted: str) -> None:
    """Print the spread of the values in each input: of its objects, if they were listed."""
    done = result["done"]
    key, counted = ("object_values", "Objects") if result["objects"] else ("values", counted)
    lines = [(one["input"], one[key]) for one in done] if len(done) <= MAX_LISTED else []
    if len(done) > 1:
        lines.append(("(all)", result[key]))
    rows = []
    for name, summary in lines:
        count, *figures = summary.values()
        rows.append((name, f"{count:,}", *(f"{one:.5g}" if count else "" for one in figures)))
    say(f"Predicted {result['quantity']}:")
    print_table(["Input", counted, "Mean", "SD", "Min", "Max"], rows)
    if result["objects"]:
        say(f"Found {result[key]['count']:,} object(s) in {len(done):,} image(s).")
    elif missing := sum(one["unclassified"] for one in done):
        say(f"{missing:,} pixel(s) are no data or masked, and have no value.")
