"""Score a finished map against labels."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._utils._advice import AdviceError
from .._utils._files import PathLike
from ..core._blocks import Array
from ..core._classes import Target, all_names
from ..core._cube import Cube
from ..core._labelled import labelled_pixels
from ..core._legend import Source, join_sources, join_to_model, relabel
from ..core._pixels import Pixels
from ..core._planes import Plane
from ..core._positions import objects_of
from ..core._record import legend_for
from ..io import LabelImage, read_labels
from ..io._finding import mapped_name
from ..metrics import (
    AccuracyReport,
    AreaReport,
    RegressionReport,
    accuracy_report,
    area_report,
    regression_report,
)
from ..metrics._area import SQUARE_METRES_IN_A_HECTARE
from ._sources import is_path

# Stands for no data in a map that uses 0 as a class.
NO_CLASS = -(2**31)
# A projection that keeps areas, and how far a map's own may depart from it.
EQUAL_AREA, MAX_DISTORTION = "EPSG:6933", 0.02


def read_map(path: PathLike, target: Target = "auto", encoding: str | None = None) -> LabelImage:
    """Read a map. If its file marks no data with another value than 0, then 0 is a class."""
    try:
        return read_labels(path, target=target, encoding=encoding)
    except AdviceError:
        return read_labels(path, target=target, encoding=encoding, unlabelled=NO_CLASS)


def grid_of(image: LabelImage) -> Cube:
    """Return a blank cube on a map's grid, with the name of the cube that was mapped."""
    blank = np.broadcast_to(np.float32(1), (*image.shape, 1))
    grid = Cube(blank, crs=image.crs, transform=image.transform, files=image.files)
    grid.name = mapped_name(image.files[0]).name if image.files else None
    return grid


def _as_maps(maps: Any, target: Target) -> list[LabelImage]:
    is_list = isinstance(maps, list | tuple) and all(is_path(m) or np.ndim(m) == 2 for m in maps)
    images = []
    for one in maps if is_list else [maps]:
        if is_path(one):
            one = read_map(one, target)
        elif not isinstance(one, LabelImage):
            plane = Plane.of(one, "the map")
            crs, transform = (plane.grid.crs, plane.grid.transform) if plane.grid else (None, None)
            one = LabelImage(
                plane.values, unlabelled=plane.unlabelled, crs=crs, transform=transform
            )
        images.append(one)
    if len({image.target == "values" for image in images}) != 1:
        raise ValueError("Give at least one map, and either maps of classes or maps of values.")
    return images


def _at_labels(images: Sequence[LabelImage], X: Pixels) -> list[Array]:
    """Return what each map holds at its labelled pixels. Joined, they follow the rows of ``X``."""
    return [image[X.row[X.image == n], X.col[X.image == n]] for n, image in enumerate(images)]


class _Joined(NamedTuple):
    """The labels and the maps in one numbering."""

    true: Array
    mapped: Array
    masked: Array
    names: dict[Any, str]
    # For each map, the number of pixels of each class.
    counts: list[list[tuple[Any, int]]]


def _join(images: Sequence[LabelImage], X: Pixels, y: Array) -> _Joined:
    counts, sources = [], []
    for image in images:
        plane = Plane.of(image, "the map")
        # A map that declares no value for no data may use 0 as the labels do.
        zero_is_class = image.unlabelled == 0 and image.nodata is None and 0 in y
        ignored = [] if zero_is_class else [image.unlabelled]
        counts.append(pd.Series(plane.values[plane.labelled(ignored)]).value_counts().to_dict())
        sources.append(plane.source(np.array([*counts[-1]]), ignored))
    if not any(counts):
        raise ValueError("The map gives no pixel a class.")
    tables, legend = join_sources(sources)
    classes = sorted({label for table in tables for label in table.values()})
    table, legend = join_to_model(
        Source("the map", classes, legend),
        Source("the labels", pd.unique(y).tolist(), legend_for(X, y), X.painted),
    )
    found = zip(_at_labels(images, X), tables, strict=True)
    mapped = np.concatenate([pd.Series(own).map(new).to_numpy(float) for own, new in found])
    return _Joined(
        relabel(y, table),
        np.nan_to_num(mapped, nan=float(classes[0])).astype(np.int64),
        np.isnan(mapped),
        all_names(classes, legend.names),
        [
            [(new[old], n) for old, n in own.items()]
            for own, new in zip(counts, tables, strict=True)
        ],
    )


def _pixel_hectares(image: LabelImage) -> float:
    """Return the area of a map's pixels, unless its projection does not give that on the ground."""
    from rasterio import warp
    from rasterio.crs import CRS

    if image.transform and image.crs and (crs := CRS.from_user_input(image.crs)).is_projected:
        (a, b, x, d, e, y), (rows, cols) = image.transform, image.shape
        area = abs(a * e - b * d) * crs.linear_units_factor[1] ** 2
        corners = np.array([[0, 1, 0], [0, 0, 1]]) + np.array([[cols // 2], [rows // 2]])
        eastings, northings = np.array([[a, b], [d, e]]) @ corners + [[x], [y]]
        on_ground = np.array(warp.transform(crs, EQUAL_AREA, eastings, northings))
        if abs(abs(np.linalg.det(np.diff(on_ground))) / area - 1) <= MAX_DISTORTION:
            return float(area / SQUARE_METRES_IN_A_HECTARE)
    raise ValueError(
        "Areas need a map in a projection that keeps them to within 2%, such as its UTM zone. "
        "Reproject the map, or give the hectares of its classes to area_report in Python."
    )


def map_report(
    maps: Any,
    labels: Any,
    *,
    probability_sample: bool = False,
    ignore: Any = "auto",
    target: Target = "auto",
) -> AccuracyReport | RegressionReport | AreaReport:
    """Score a finished map of classes or values, whichever program made it.

    The labels are brought onto the map's grid by map coordinates. They are joined with its classes
    by name, else by colour, else by number. A labelled pixel that has no data in the map counts as
    an error, or among values as a prediction of the measured mean. Labels beyond the map are left
    out.

    Parameters
    ----------
    maps : path, LabelImage, 2-D array of numbers, xarray.DataArray, or a list of those
        Integers are classes, and floats are values. Where a map declares no value for no data, 0
        stands for it, unless 0 is a class of the labels.
    labels : path, LabelImage, 2-D array, or a list with one for each map
        Any files that `read_labels` opens. For its options, pass
        ``read_labels(path, like=read_cube(map_path), column="crop")``.
    probability_sample : bool, default=False
        Declare that the labels are points drawn at random from the whole map, or from each of its
        classes. The result is then the `area_report`, which leaves out points with no data.
    ignore : "auto", label, list of labels or None, default="auto"
        What marks an unlabelled pixel in the labels, as in `labelled_pixels`.
    target : {"auto", "classes", "values"}, default="auto"
        What a map's file holds, if its numbers do not tell.

    Returns
    -------
    AccuracyReport, RegressionReport for a map of values, or AreaReport for a probability sample

    References
    ----------
    Congalton, "A review of assessing the accuracy of classifications of remotely sensed data",
    Remote Sensing of Environment 37, 1991.

    Examples
    --------
    >>> from sk_hsi import LabelImage, map_report
    >>> mapped = LabelImage([[1, 1, 2, 2]], class_names={1: "water", 2: "forest"})
    >>> truth = LabelImage([[2, 1, 1, 1]], class_names={1: "forest", 2: "water"})
    >>> map_report(mapped, truth).overall_accuracy
    0.75
    """
    images = _as_maps(maps, target)
    grids = [grid_of(image) for image in images]
    target = "values" if images[0].target == "values" else "classes"
    if probability_sample and target == "values":
        raise ValueError("Areas are estimated for a map of classes, but this one holds values.")
    if is_path(labels) or (isinstance(labels, list | tuple) and all(map(is_path, labels))):
        given = [] if ignore is None or isinstance(ignore, str) else np.ravel(ignore).tolist()
        labels = read_labels(labels, like=grids, target=target, unlabelled=next(iter(given), None))
    X, y, groups = labelled_pixels(grids, labels, ignore=ignore, target=target, check_input=False)
    units: dict[str, Any] = {"objects": objects_of(X), "groups": groups}
    if target == "values":
        values = np.concatenate(_at_labels(images, X))
        return regression_report(y, values, masked=np.isnan(values), **units)
    true, mapped, masked, names, counts = _join(images, X, y)
    report = accuracy_report(true, mapped, masked=masked, class_names=names, **units)
    if not probability_sample:
        return report
    hectares: dict[Any, float] = defaultdict(float)
    for size, own in zip(map(_pixel_hectares, images), counts, strict=True):
        for label, count in own:
            hectares[label] += count * size
    return area_report(report, hectares)
