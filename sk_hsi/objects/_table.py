"""A table of the objects in an image."""

from typing import Any

import numpy as np
import pandas as pd

from ..core._blocks import Array
from ..core._cube import as_cube
from ..core._groups import connected_regions
from ..core._planes import Plane
from ..core._unlabelled import ignored_values
from ._measures import geometry, mean_spectra


def _object_ids(labels: Any, objects: Any, fill: Any) -> Array:
    own = Plane.of(labels, "labels")
    known = own.labelled(*ignored_values([own], fill))
    if not isinstance(objects, str):
        return np.where(known, objects, 0)
    if objects == "touching":
        return connected_regions(known)
    if objects != "class":
        raise ValueError(
            f"objects must be 'touching', 'class' or an image of ids, not {objects!r}."
        )
    from skimage.measure import label

    numbers = np.zeros(known.shape, int)
    numbers[known] = pd.factorize(np.asarray(labels)[known])[0] + 1
    return label(numbers, connectivity=2)


def _holds_values(plane: Any) -> bool:
    """Tell whether a map has numbers that are not whole, and so cannot be classes."""
    plane = np.asarray(plane)
    return plane.dtype.kind == "f" and bool((plane[np.isfinite(plane)] % 1).any())


def _regions_with_values(values: Any, objects: str) -> Array:
    if values is None:
        raise ValueError("Give a map as labels or values, or an image of ids as objects.")
    if objects != "touching":
        raise ValueError(
            f"For a map of values, objects must be 'touching' or an image of ids, not {objects!r}."
        )
    if np.ndim(values) != 2:
        raise ValueError(f"values must be one map of shape (rows, cols), not {np.shape(values)}.")
    return connected_regions(~np.isnan(np.asarray(values, float)))


def _votes(labels: Array, ids: Array, confidence: Any) -> pd.DataFrame:
    """Return each object's label, and the sum of the confidence in it. The index is the id."""
    inside = ids != 0
    weights = 1.0 if confidence is None else np.asarray(confidence)[inside].astype(float)
    if not np.isfinite(weights).all():
        raise ValueError("confidence has NaN or infinity inside an object.")
    pixels = pd.DataFrame({"object": ids[inside], "label": labels[inside], "confidence": weights})
    votes = pixels.groupby(["object", "label"], as_index=False)[["confidence"]].sum()
    return votes.loc[votes.groupby("object")["confidence"].idxmax()].set_index("object")


def object_table(
    labels: Any = None,
    cube: Any = None,
    *,
    values: Any = None,
    objects: Any = "touching",
    confidence: Any = None,
    fill: Any = 0,
    image: Any = 0,
    spectra: bool = False,
) -> pd.DataFrame:
    """List and measure the objects in a map of classes or of values, or in an image of ids.

    Parameters
    ----------
    labels : array-like of shape (rows, cols), optional
        Such as `predict_map` or `find_objects` returns. Without it the table has no ``label`` or
        ``confidence``. A map of numbers that are not all whole is taken as ``values``.
    cube : Cube or 3-D array, optional
        The scene, for its name and its spectra.
    values : array-like of shape (rows, cols), optional
        A regressor's map, in which NaN is the background and 0 is a value.
    objects : {"touching", "class"} or an image of ids, default="touching"
        ``"touching"`` joins all pixels that share an edge or a corner, for things that lie on a
        background. ``"class"`` joins only those of one class, for fields. Id 0 is no object.
    confidence : array-like of shape (rows, cols), optional
        The probability of each pixel's label; by default 1.
    fill : label or None, default=0
        The background, as ``ignore`` in `labelled_pixels`. NaN and "" are always background.
    image : int or str, default=0
        What to put in the column ``image``.
    spectra : bool, default=False
        Whether to add each object's mean spectrum in ``cube``.

    Returns
    -------
    DataFrame
        A row for each object, in the order of their ids, which run from 1 by first pixel.

        - ``image``, ``object``, ``pixels``: the image, the id and the area.
        - ``label``: the class with the greatest sum of confidence; of several, the lowest.
        - ``confidence``: that sum over the area, so by default the class's share of the pixels.
        - ``value``: the mean of ``values`` over those of its pixels that have one.
        - ``row``, ``col``: the centre.
        - ``top``, ``left``, ``bottom``, ``right``: it lies in ``labels[top:bottom, left:right]``.
        - ``at_border``: whether it touches the image's border, and so may be cut off.
        - ``length``, ``width``: its extent in pixels along its two principal axes.
        - ``angle``: of the major axis, in degrees anticlockwise from a row, from -90 to 90.
        - ``eccentricity``: of the ellipse with the same moments; 0 for a disc and 1 for a line.
        - ``file``: with ``cube``, its name, or "" if it has none.
        - With ``spectra``, a column for each band, named by its wavelength or else as ``band_0``.

    Examples
    --------
    >>> from sk_hsi import object_table
    >>> object_table([[1, 1, 0, 2], [1, 2, 0, 2]])[["object", "label", "confidence", "pixels"]]
       object  label  confidence  pixels
    0       1      1        0.75       4
    1       2      2        1.00       2
    >>> object_table(values=[[0.0, 3.0, float("nan"), 7.5]])[["object", "value", "pixels"]]
       object  value  pixels
    0       1    1.5       2
    1       2    7.5       1
    """
    if values is None and _holds_values(labels):
        labels, values = None, labels
    if labels is None and confidence is not None:
        raise ValueError("confidence goes with a map of classes.")
    if labels is None and isinstance(objects, str):
        objects = _regions_with_values(values, objects)
    if spectra and cube is None:
        raise ValueError("spectra=True needs the cube that the objects lie in, as cube=.")
    plane = np.asarray(objects if labels is None else labels)
    if plane.ndim != 2:
        raise ValueError(f"labels must be one map of shape (rows, cols), not {plane.shape}.")
    for name, other in (("objects", objects), ("confidence", confidence), ("values", values)):
        if not isinstance(other, str | None) and np.shape(other) != plane.shape:
            raise ValueError(f"{name} has shape {np.shape(other)}, but labels has {plane.shape}.")
    ids = plane if labels is None else _object_ids(labels, objects, fill)
    table = geometry(ids)
    if values is not None:
        inside = ids != 0
        means = pd.Series(np.asarray(values, float)[inside]).groupby(ids[inside]).mean()
        table.insert(0, "value", means)
    if labels is not None:
        table = _votes(plane, ids, confidence).join(table)
        table["confidence"] /= table["pixels"]
    if cube is not None:
        cube = as_cube(cube)
        if cube.shape[:2] != ids.shape:
            raise ValueError(f"cube has shape {cube.shape}, but the map has {ids.shape}.")
        table["file"] = cube.name or ""
    if spectra:
        table = table.join(mean_spectra(cube, ids, table.index.to_numpy()))
    table = table.rename_axis("object").reset_index()
    table.insert(0, "image", image)
    return table
