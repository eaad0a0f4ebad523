"""From cubes and their labels to a table of pixels, their classes or values, and their groups."""

import warnings
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ._blocks import Array
from ._classes import Target
from ._convert import open_images
from ._copies import originals
from ._cube import Cube, as_cubes
from ._groups import connected_regions, group_image
from ._legend import Legend, Source, join_sources, join_to_model, relabel
from ._measured import as_values, kind_of_planes, warn_if_many_classes
from ._pixels import Pixels, pixels_at
from ._planes import Plane, as_planes, on_cubes, planes_for
from ._record import input_of, legend_for
from ._unlabelled import ignored_values
from ._values import check_one_scale, describe
from ._walk import unknown_names

N_NAMED = 5


def _warn_of_copies(cubes: Sequence[Cube], first: Array) -> None:
    copies = np.flatnonzero(first != np.arange(len(first))).tolist()
    pairs = [f"{describe(cubes[n], n)} = {describe(cubes[first[n]], first[n])}" for n in copies]
    listed = "; ".join(pairs if len(pairs) <= N_NAMED else [*pairs[:N_NAMED], "..."])
    warnings.warn(
        f"{len(copies):,} cube(s) are copies of another, and stay on its side of every split: "
        f"{listed}",
        stacklevel=3,
    )


def _join_groups_that_share_pixels(X: Pixels, groups: Array) -> Array:
    """Give groups that hold the same pixel, from copies of a cube, the id of the first."""
    numbers, ids = pd.factorize(groups, use_na_sentinel=False)
    on_first = pd.Series(numbers).groupby([X.image, X.row, X.col]).transform("first")
    links = coo_array((np.ones(len(X), bool), (numbers, on_first)), shape=(len(ids), len(ids)))
    joined = connected_components(links, directed=False)[1]
    return ids[np.unique(joined, return_index=True)[1][joined]][numbers]


def _picked(images: Sequence[Array], masks: Sequence[Array]) -> Array:
    return np.concatenate([image[mask] for image, mask in zip(images, masks, strict=True)])


def _joined_classes(
    X: Pixels, planes: Sequence[Plane], masks: Sequence[Array], ignored: Sequence[Sequence[Any]]
) -> Array:
    """Return the class of each row in one numbering, and give ``X`` its legend."""
    parts = [plane.values[mask] for plane, mask in zip(planes, masks, strict=True)]
    if not any(plane.legend.names or plane.legend.colours for plane in planes):
        return np.concatenate(parts)
    sources = list(map(Plane.source, planes, parts, ignored))
    tables, (X.class_names, X.colours) = join_sources(sources)
    joined = [relabel(part, table) for part, table in zip(parts, tables, strict=True) if len(part)]
    X.labels, X.painted = np.concatenate(joined), any(plane.painted for plane in planes)
    return X.labels.copy()


def _regions(plane: Plane, labelled: Array) -> Array:
    """Return an image of the objects in one image of labels."""
    if plane.polygons is not None:
        return plane.polygons
    if plane.target == "values" or not labelled.all():
        return connected_regions(labelled)
    from skimage.measure import label

    # With no unlabelled ground, only a change of class ends an object.
    classes = pd.factorize(plane.values.reshape(-1))[0].reshape(labelled.shape)
    return label(classes + 1, connectivity=2)


def _found_objects(
    X: Pixels, planes: Sequence[Plane], labelled: Sequence[Array], masks: Sequence[Array]
) -> Array:
    """Return an id for the shape, or else the connected labelled region, of each row."""
    # The id of a shape holds in all the images that its files label; that of a region, in one.
    scopes = [n if plane.polygons is None else plane.files for n, plane in enumerate(planes)]
    scope = pd.factorize(pd.Series(scopes))[0].astype(np.int64)
    regions = map(_regions, planes, labelled)
    local = [image[mask] for image, mask in zip(regions, masks, strict=True)]
    return scope[X.image] << 32 | np.concatenate(local)


def _found_groups(
    X: Pixels,
    kind: str,
    planes: Sequence[Plane],
    labelled: Sequence[Array],
    masks: Sequence[Array],
    n_images: int,
) -> Array:
    """Return groups of some kind, numbered from 0. Only blocks may cut a polygon in two."""
    is_drawn = all(plane.polygons is not None for plane in planes)
    if is_drawn and kind in ("auto", "image", "object"):
        polygons = cast(Array, X.objects)
        if kind == "image" or (kind == "auto" and n_images > 1):
            # A shape that crosses into another image stays with the first.
            first = pd.Series(X.image).groupby(polygons).transform("first")
            return pd.factorize(first, sort=True)[0]
        # Points have a pixel each, and their neighbours are too alike to be groups of their own.
        if len(pd.unique(polygons)) < len(polygons):
            return pd.factorize(polygons, sort=True)[0]
    local = _picked([group_image(mask, kind, n_images) for mask in labelled], masks)
    return pd.factorize(X.image.astype(np.int64) << 32 | local, sort=True)[0]


def in_model_classes(model: Any, X: object, y: Array) -> tuple[Array, dict[Any, str]]:
    """Return test labels as a fitted classifier has its classes, and the names of them all."""
    record = input_of(model)
    names = getattr(model, "class_names_", None) or record.class_names or {}
    names = {**unknown_names(model), **names}
    colours = record.colours or getattr(model, "colours_", None) or {}
    known = Source("the model", np.asarray(model.classes_).tolist(), Legend(names, colours))
    painted = isinstance(X, Pixels) and X.painted
    table, legend = join_to_model(
        known, Source("the labels", pd.unique(y).tolist(), legend_for(X, y), painted)
    )
    return relabel(y, table), legend.names


def labelled_pixels(
    cubes: Any,
    labels: Any,
    groups: Any = "auto",
    ignore: Any = "auto",
    *,
    target: Target = "auto",
    check_input: bool = True,
) -> tuple[Pixels, Array, Array]:
    """Return the labelled pixels, their classes or values, and groups that make a split honest.

    Labels are joined by meaning. Those with map coordinates are brought onto their cube's grid.
    Classes of several files are matched by name, else by colour, else by number; if the files
    number them differently, they are numbered anew from 1. Cubes with the same values count as one
    image, so copies never lie on both sides of a split.

    Parameters
    ----------
    cubes : Cube, 3-D array, or a list of either
    labels : LabelImage, 2-D array, or a list with one for each cube
        Numbers or strings. One image with map coordinates may cover all the cubes.
    groups : {"auto", "image", "object", "block"}, or images of ids, default="auto"
        ``"object"`` is one group for each polygon, or else for each connected labelled region.
        ``"block"`` cuts each image into about 50 squares. ``"auto"`` is ``"image"`` for several
        images; for one it is ``"object"``, or ``"block"`` if the labels are scattered points.
        Ids that you give are used as they are, so the same id in two images is one group.
    ignore : "auto", label, list of labels or None, default="auto"
        What marks an unlabelled pixel. NaN and the empty string always do. A lone 0 stands for a
        `LabelImage`'s own ``unlabelled``, and the ground between shapes is a class only with None.
        ``"auto"`` is 0, unless the labels hold a value such as 255, -1 or white beside small class
        numbers or colours: that then counts as unlabelled, or is refused if there is a 0 as well.
        Among values 0 is a value, and ``"auto"`` is the file's no-data value or one such as -9999.
    target : {"auto", "classes", "values"}, default="auto"
        What the labels are. ``"auto"`` takes text and integers as classes, and floats as values
        if any is not whole. Whole floats that do not look like class codes are refused.
    check_input : bool, default=True
        As in `to_pixels`. It also refuses images that are not on one scale.

    Returns
    -------
    X : Pixels
        Its ``class_names`` and ``colours`` are the legend of ``y``, and its ``target`` says
        whether ``y`` holds classes or values.
    y, groups : ndarray of shape (n_pixels,)

    Examples
    --------
    >>> import numpy as np
    >>> from sk_hsi import labelled_pixels
    >>> cubes = [np.ones((1, 3, 5)), np.ones((1, 2, 5))]
    >>> labelled_pixels(cubes, [np.array([[1, 0, 2]]), np.array([[2, 2]])])
    (<Pixels: 4 x 5 from 2 image(s)>, array([1, 2, 2, 2]), array([0, 0, 1, 1]))
    """
    cubes = as_cubes(cubes)
    planes = as_planes(labels, cubes, "label")
    kind = kind_of_planes(planes, target, ignore)
    if kind == "values":
        planes = on_cubes([as_values(plane, ignore) for plane in planes], cubes, "label")
        ignored = ignored_values(planes, None)
    else:
        planes = on_cubes(planes, cubes, "label")
        ignored = ignored_values(planes, ignore)
    labelled = [plane.labelled(values) for plane, values in zip(planes, ignored, strict=True)]
    images, masks = open_images(cubes, labelled, check_input)
    X = pixels_at(images, [mask.nonzero() for mask in masks], check_input)
    used = np.flatnonzero([mask.any() for mask in masks])
    first = np.arange(len(cubes))
    if len(used) > 1:
        if check_input:
            summaries = np.array([images[n].summary[:, X.bands] for n in used])
            check_one_scale({n: cubes[n] for n in used.tolist()}, summaries)
        first[used] = used[originals([images[n] for n in used])]
    if has_copies := len(set(first)) < len(cubes):
        _warn_of_copies(cubes, first)
        X.image = first[X.image].astype(np.int32)
        labelled = [np.any([labelled[n] for n in np.flatnonzero(first == k)], 0) for k in first]

    y, X.target = _joined_classes(X, planes, masks, ignored), kind
    if target == "auto" and kind == "classes":
        warn_if_many_classes(planes, y)
    X.objects = _found_objects(X, planes, labelled, masks)
    if isinstance(groups, str):
        X.groups = _found_groups(X, groups, planes, labelled, masks, len(set(first)))
    else:
        given = planes_for(groups, cubes, "group")
        X.groups = _picked([plane.values for plane in given], masks)
    if has_copies:
        X.groups = _join_groups_that_share_pixels(X, X.groups)
    return X, y, X.groups
