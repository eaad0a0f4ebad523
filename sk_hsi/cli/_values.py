"""What ``sk-hsi predict`` lists and prints for a regressor."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._output import print_table, say

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import ArrayLike

    from ..core import Cube
    from ..core._blocks import Array

Summary = dict[str, float]

# Of more images than this, the terminal shows only the total.
MAX_LISTED = 20


def quantity_name(model: Any) -> str:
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
    """Read a map of one band, with NaN where it has no value."""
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


def _intervals(model: Any, X: Any, check_input: bool) -> "Array":
    from ..core._match import match_input
    from ..core._runner import run_steps
    from ..core._walk import prediction_steps

    X = match_input(model, X, check_input)
    return run_steps(prediction_steps(model), X, ["predict_interval"]).outputs[0].reshape(-1, 2)


def object_intervals(model: Any, cube: "Cube", values: "Array", resample: bool) -> "Array | None":
    """Return the bounds for each object of a map, if the model has an interval for objects."""
    import numpy as np

    from ..core._groups import connected_regions
    from ..core._image import CubeImage
    from ..core._pixels import pixels_at
    from ..core._resample import resample_for
    from ..core._walk import prediction_steps
    from ..objects import ObjectMean

    last = prediction_steps(model)[-1]
    # The interval for one pixel says little about the mean of many.
    if not isinstance(last, ObjectMean) or not hasattr(last, "predict_interval"):
        return None
    ids, first = np.unique(connected_regions(~np.isnan(values)), return_index=True)
    if not ids.any():
        return np.empty((0, 2))
    cube = resample_for(model, cube) if resample else cube
    # The cube was checked when its map was made.
    image = CubeImage(cube, np.arange(cube.shape[2]), bridge_ranges=True)
    X = pixels_at([image], [np.unravel_index(first[ids > 0], values.shape)])
    return _intervals(model, X, check_input=False)


def with_intervals(table: "pd.DataFrame", bounds: "Array | None") -> "pd.DataFrame":
    """Put the bounds, if there are any, after the column of values."""
    if bounds is not None:
        place = list(table).index("value")
        table.insert(place + 1, "lower", bounds[:, 0])
        table.insert(place + 2, "upper", bounds[:, 1])
    return table


def value_table(model: Any, X: "pd.DataFrame", check_input: bool) -> "pd.DataFrame":
    """List the value of each spectrum of a table, with its interval if the model has one."""
    import pandas as pd

    from ..core._runner import predict_rows
    from ..core._walk import prediction_steps

    values = predict_rows(model, X, check_input)[0]
    require_one_value(values[0].size)
    table = pd.DataFrame({"spectrum": range(1, len(values) + 1), "value": values})
    has_intervals = hasattr(prediction_steps(model)[-1], "predict_interval")
    return with_intervals(table, _intervals(model, X, check_input) if has_intervals else None)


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
