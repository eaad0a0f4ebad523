"""The labels of each cube: on its grid, and with their unlabelled pixels told from the classes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ._blocks import Array
from ._classes import Target
from ._cube import Cube, band_axis_hint
from ._grid import Grid, onto_grid
from ._legend import Legend, Source
from ._values import describe
from ._xarray import is_data_array, nodata_of, plane_of

BLACK, WHITE = (0, 0, 0), (255, 255, 255)
# Added to 0xRRGGBB to give the label of a colour, so that none takes that of a grey level.
COLOURED = 1 << 24


@dataclass
class Plane:
    """An image of labels, and what its file says about them."""

    values: Array
    title: str
    legend: Legend
    painted: bool
    unlabelled: int
    grid: Grid | None
    # The polygon of each pixel, and the files in which those ids hold.
    polygons: Array | None
    files: tuple[Any, ...]
    # The pixels that were given `unlabelled` after the file was read, as by erosion.
    blanked: Array | None
    # The pixels that the file covers, if not all.
    covered: Array | None = None
    # As in LabelImage.
    target: Target | None = None
    quantity: str | None = None
    nodata: float | None = None

    @classmethod
    def of(cls, labels: Any, title: str) -> "Plane":
        """Take what a `LabelImage` or a DataArray knows; a plain array knows nothing."""
        known: dict[str, Any]
        if is_data_array(labels):
            values, crs, transform = plane_of(labels)
            known = {"crs": crs, "transform": transform}
            if (nodata := nodata_of(labels)) is not None and not pd.isna(nodata):
                known["unlabelled"] = known["nodata"] = nodata
        elif isinstance(labels, np.ma.MaskedArray):
            values, known = labels.data, {"masked": np.ma.getmaskarray(labels)}
        else:
            values, known = np.asarray(labels), getattr(labels, "__dict__", {})
        files, transform = known.get("files", ()), known.get("transform")
        unlabelled, blanked = known.get("unlabelled", 0), known.get("blanked")
        blanked = known.get("masked") if blanked is None else blanked & (values == unlabelled)
        is_no_data = unlabelled != 0 or known.get("groups") is not None
        return cls(
            values,
            files[0].name if files else title,
            Legend(known.get("class_names", {}), known.get("colours", {})),
            known.get("painted", False),
            unlabelled,
            None if transform is None else Grid(values.shape, known["crs"], transform),
            known.get("groups"),
            files,
            None if blanked is None else blanked.view(np.uint8),
            target=known.get("target"),
            quantity=known.get("quantity"),
            nodata=unlabelled if is_no_data else known.get("nodata"),
        )

    @property
    def has_legend(self) -> bool:
        """Whether the labels are text, or have names or colours, and so must be classes."""
        if self.values.dtype.kind == "O":
            return any(isinstance(label, str) for label in pd.unique(self.values.ravel()))
        return bool(self.legend.names or self.legend.colours) or self.values.dtype.kind in "US"

    def on(self, cube: Cube) -> "Plane":
        """Return the plane on a cube's grid, if both have map coordinates."""
        if self.grid is None:
            return self
        values, covered = onto_grid(self.values, self.grid, cube, self.target == "values")
        # Without both systems, coordinates that do not meet may be arbitrary ones.
        is_doubtful = not (self.grid.crs and cube.crs) and self.values.shape == cube.shape[:2]
        if covered is None or (is_doubtful and not covered.any()):
            return self
        polygons, blanked = (
            None if image is None else onto_grid(image, self.grid, cube)[0]
            for image in (self.polygons, self.blanked)
        )
        return replace(self, values=values, covered=covered, polygons=polygons, blanked=blanked)

    def labelled(self, ignored: Sequence[Any]) -> Array:
        """Mark the pixels that have a class or a value."""
        labelled = ~pd.isna(self.values)
        if self.values.dtype.kind in "OU":
            labelled &= self.values != ""
        for value in ignored:
            labelled &= self.values != value
        if self.blanked is not None:
            labelled &= self.blanked == 0
        return labelled if self.covered is None else labelled & self.covered

    def names(self) -> dict[Any, str]:
        """Return the names that the file gives, in the form in which names are compared."""
        source = Source(self.title, (), self.legend)
        return {n: name for n in self.legend.names if (name := source.name_of(n))}

    def source(self, labels: Array, ignored: Sequence[Any]) -> Source:
        """Describe the classes that occur among these labels, and those that the file names."""
        classes = {*pd.unique(labels).tolist(), *(self.names().keys() - {*ignored})}
        return Source(self.title, classes, self.legend, self.painted)


def as_planes(planes: Any, cubes: Sequence[Cube], what: str) -> list[Plane]:
    """Return the given image, or each of a list or a stack, as it lies."""
    listed = isinstance(planes, list | tuple) and len(planes) and np.ndim(planes[0]) >= 2
    stacked = len(cubes) > 1 and getattr(planes, "ndim", 0) == 3 and not is_data_array(planes)
    given = list(planes) if listed or stacked else [planes]
    return [Plane.of(one, f"{what} image {number}") for number, one in enumerate(given)]


def planes_for(planes: Any, cubes: Sequence[Cube], what: str) -> list[Plane]:
    """Return a plane of the right size for each cube. One with coordinates may cover them all."""
    return on_cubes(as_planes(planes, cubes, what), cubes, what)


def on_cubes(found: Sequence[Plane], cubes: Sequence[Cube], what: str) -> list[Plane]:
    """Bring planes onto the grids of their cubes, and refuse those that do not fit."""
    is_shared = len(found) == 1 and found[0].grid and all(cube.transform for cube in cubes)
    if len(found) != len(cubes) and not is_shared:
        raise ValueError(
            f"Got {len(cubes)} cube(s) but {len(found)} {what} image(s). Each cube needs its own, "
            "unless one covers them all and it and the cubes have map coordinates."
        )
    placed = [found[0 if is_shared else number].on(cube) for number, cube in enumerate(cubes)]
    apart = [n for n, one in enumerate(placed) if one.covered is not None and not one.covered.any()]
    if apart and (not is_shared or len(apart) == len(cubes)):
        raise ValueError(
            f"{placed[apart[0]].title} and {describe(cubes[apart[0]], apart[0])} lie at different "
            "map coordinates, and do not overlap. Check their order and their coordinate systems."
        )
    for number, (plane, cube) in enumerate(zip(placed, cubes, strict=True)):
        if plane.values.shape != cube.shape[:2]:
            raise ValueError(
                f"The {what} image of cube {cube.name or number} has shape {plane.values.shape}, "
                f"but the cube has {cube.shape[0]} rows and {cube.shape[1]} columns."
                + band_axis_hint(cube.shape, plane=plane.values.shape)
            )
    return placed
