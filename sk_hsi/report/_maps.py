"""Pictures of a scene and its maps, of classes or of values."""

import math
from collections.abc import Collection, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from ..core._blocks import Array
from ..core._cube import as_cube
from ..io._palette import class_colours
from ._figures import literal, new_figure

# Red, green and blue for a sensor that covers them, in nm.
NATURAL = (650, 550, 460)
MAX_SIDE = 1000
# The most panels in a row, and the most planes of one map that are drawn.
MAX_ACROSS, MAX_PLANES = 4, 6
# Whole numbers stored as floats are values if more of them than this have no class name.
MAX_UNNAMED = 20
NO_DATA_GREY = 245


def false_colour(cube: Any, step: int | None = None) -> Array:
    """Return three bands of a cube as an RGB image, stretched from the 2nd to the 98th centile.

    They are red, green and blue if the sensor sees those, and else spread over its range. Every
    ``step``-th row and column is taken; by default, enough for about 1000 pixels a side.
    """
    cube = as_cube(cube)
    step = step or -(-max(cube.shape[:2]) // MAX_SIDE)
    lines = range(0, cube.shape[0], step)
    some = np.concatenate([cube.read(i, i + 1) for i in lines[:: -(-len(lines) // 16)]])
    good = np.setdiff1d(np.flatnonzero(np.isfinite(some).any(axis=(0, 1))), cube.bad_bands)
    if not len(good):
        good = np.arange(cube.shape[2])
    known = cube.wavelengths
    if known is not None and known[good].min() < 480 and known[good].max() > 600:
        bands = good[np.abs(known[good] - np.c_[list(NATURAL)]).argmin(axis=1)]
    else:
        bands = good[(np.array([0.7, 0.4, 0.15]) * len(good)).astype(int)]
    rgb = np.concatenate([cube.read(i, i + 1)[:, ::step, bands] for i in lines])
    usable = np.isfinite(rgb).all(axis=2)
    low, high = np.percentile(rgb[usable], [2, 98], axis=0) if usable.any() else (0, 1)
    return np.where(usable[..., None], (rgb - low) / np.where(high > low, high - low, 1), 0).clip(
        0, 1
    )


def colours_of(labels: Collection[Any], given: Mapping[Any, Any]) -> dict[Any, Array]:
    """Return a colour for each label: the given one, or else the palette's."""
    palette = dict(zip(labels, class_colours(len(labels)), strict=True))
    return palette | {label: np.array(rgb) for label, rgb in given.items() if label in labels}


def paint(labels: Array, colours: Mapping[Any, Any]) -> Array:
    """Return a map as an RGB image, with near-white where a label has no colour."""
    image = np.full((*labels.shape, 3), NO_DATA_GREY, np.uint8)
    for label, colour in colours.items():
        image[labels == label] = colour
    return image


def thinned_planes(cube: Any, n_planes: int) -> Array:
    """Return the first planes of a cube, with NaN for no data, at about 1000 pixels a side."""
    cube = as_cube(cube)
    step = math.ceil(max(cube.shape[:2]) / MAX_SIDE)
    lines = range(0, cube.shape[0], step)
    return np.concatenate([cube.read(i, i + 1)[:, ::step, :n_planes].copy() for i in lines])


def _distinct(plane: Any) -> set[Any]:
    values = pd.unique(np.ma.compressed(plane))
    return set(values[~pd.isna(values)].tolist())


def _holds_classes(plane: Any, names: Mapping[Any, str] | None) -> bool:
    """Tell a map of classes from one of values."""
    shape = np.shape(plane)
    if len(shape) not in (2, 3):
        raise ValueError(f"A map has shape (rows, cols) or (rows, cols, k), not {shape}.")
    if len(shape) == 3:
        return False
    values = np.asarray(plane)
    if values.dtype.kind != "f":
        return True
    if not names or (values[np.isfinite(values)] % 1).any():
        return False
    return len(_distinct(plane) - set(names)) <= MAX_UNNAMED


def _classes_in(plane: Any, names: Mapping[Any, str] | None) -> set[Any]:
    """Return the labels that get a colour in a map."""
    found = _distinct(plane)
    # Where 0 is a class or a cluster, -1 marks no data.
    if {-1, 0} <= found and -1 not in (names or ()):
        return found - {-1}
    return found - {0, ""} if names is None else set(names)


def _value_panels(title: str, values: Any) -> list[tuple[str, Array]]:
    """Return a title and a plane for each panel of a map of values."""
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(float), np.nan)
    if len(np.shape(values)) == 2:
        return [(title, np.asarray(values))]
    planes, n_planes = thinned_planes(values, MAX_PLANES), np.shape(values)[2]
    total = f" (of {n_planes})" if n_planes > MAX_PLANES else ""
    return [(f"{title} {i}{total}", planes[..., i]) for i in range(planes.shape[2])]


def _draw_values(axes: Any, values: Array) -> None:
    """Draw a plane with a colour bar, whose pointed ends mark values beyond it."""
    from matplotlib import colormaps

    plane = np.ma.masked_invalid(values)
    known = plane.compressed() if plane.count() else np.array([0, 1])
    # A few wild pixels must not flatten the rest, yet a small target must stand out.
    low = np.percentile(known, 0.1, method="lower")
    high = np.percentile(known, 99.9, method="higher")
    if low == high:
        low, high = known.min(), known.max()
    colours = colormaps["viridis"].with_extremes(bad=str(NO_DATA_GREY / 255))
    image = axes.imshow(plane, cmap=colours, vmin=low, vmax=high, interpolation="nearest")
    if known.min() < low:
        extend = "both" if known.max() > high else "min"
    else:
        extend = "max" if known.max() > high else "neither"
    axes.figure.colorbar(image, ax=axes, extend=extend, shrink=0.8)


class MapDisplay:
    """A scene in false colour beside its maps: classes with one legend, values with colour bars.

    Parameters
    ----------
    cube : Cube, 3-D array or None
    maps : dict
        From a title to a map, as from `predict_map`. Integers and text are classes. Floats are
        values, with NaN for no data, unless they are whole numbers and ``class_names`` is given.
        Of an array of shape (rows, cols, k), the first six planes are drawn as values.
    class_names : dict, optional
        From label to name. By default every label other than 0 and "" is a class. In a map that
        holds both -1 and 0, as one of clusters does, -1 is no data and all others get a colour.
    colours : dict, optional
        From label to (red, green, blue), each from 0 to 255.

    Attributes
    ----------
    figure_ : matplotlib Figure

    Examples
    --------
    >>> import sk_hsi as hsi
    >>> scene = hsi.load_indian_pines()
    >>> display = hsi.MapDisplay(scene.cube, {"Labels": scene.labels}, scene.class_names).plot()
    >>> [axes.get_title() for axes in display.figure_.axes]
    ['Scene', 'Labels']
    """

    def __init__(
        self,
        cube: Any,
        maps: Mapping[str, Array],
        class_names: Mapping[Any, str] | None = None,
        colours: Mapping[Any, Any] | None = None,
    ) -> None:
        self.cube = cube
        self.maps = maps
        self.class_names = class_names
        self.colours = colours

    def plot(self, figure: Any = None) -> Self:
        """Draw on a new figure, or on the one given."""
        from matplotlib.patches import Patch

        given = dict(self.class_names or {})
        labels = {
            title: _classes_in(plane, self.class_names)
            for title, plane in self.maps.items()
            if _holds_classes(plane, self.class_names)
        }
        unnamed = set().union(*labels.values()) - set(given)
        names = given | {n: str(n) for n in sorted(unnamed, key=lambda n: (isinstance(n, str), n))}
        colours = colours_of(names, self.colours or {})
        if (
            self.class_names is None
            and 0 not in names
            and any(0 in _distinct(self.maps[t]) for t in labels)
        ):
            # It may be a cluster or mark no data, so it is left pale but named.
            names[0], colours[0] = "0", np.full(3, NO_DATA_GREY)
        # A panel is an RGB image, or a plane of values.
        panels = [] if self.cube is None else [("Scene", false_colour(self.cube))]
        for title, plane in self.maps.items():
            if title in labels:
                own = {label: colours[label] for label in labels[title]}
                panels.append((title, paint(np.asarray(plane), own)))
            else:
                panels += _value_panels(title, plane)
        if not panels:
            raise ValueError("There is nothing to draw: give a cube or a map.")
        if self.maps and not labels:
            names = {}
        rows, cols = panels[0][1].shape[:2]
        down = math.ceil(len(panels) / MAX_ACROSS)
        across = math.ceil(len(panels) / down)
        width = max(4 * across, 7)
        # In inches, the widest entry of the legend: its patch and its letters.
        entry = 0.6 + 0.075 * max((len(str(name)) for name in names.values()), default=0)
        n_columns = int(np.clip(width // entry, 1, 4))
        height = down * (np.clip(3.8 * rows / cols, 1.5, 6) + 0.6)
        self.figure_ = new_figure(
            figure, (width, height + 0.22 * math.ceil(len(names) / n_columns))
        )
        for place, (title, image) in enumerate(panels, 1):
            axes = self.figure_.add_subplot(down, across, place)
            if image.ndim == 3:
                axes.imshow(image, interpolation="nearest")
            else:
                _draw_values(axes, image)
            axes.set_title(literal(title))
            axes.set_axis_off()
        if names:
            patches = [Patch(color=tuple(colour / 255)) for colour in colours.values()]
            texts = [literal(name) for name in names.values()]
            self.figure_.legend(
                patches, texts, loc="outside lower center", ncols=n_columns, frameon=False
            )
        return self
