"""Label the objects in cubes from the names of their folders, or from a sheet."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._utils._advice import AdviceError, Keyword
from .._utils._files import PathLike
from .._utils._text import first_few
from ..core._blocks import Array
from ..core._classes import Target
from ..core._cube import Cube, as_cubes, is_several
from ..io._column_values import region_values
from ..io._cube_places import class_folders, place_of
from ..io._cube_sheet import WHOLE_CUBE, CubeSheet
from ..io._label_image import LabelImage
from ..io._names import name_key
from ..io._shape_classes import number_classes
from ._finder import find_objects


@dataclass
class Trays:
    """The objects of some cubes, and the text that labels each.

    ``ids`` has an image for each cube. They count on from one cube to the next, and index
    ``texts``, whose first entry stands for the background. If the texts are measurements,
    ``values`` has the number for each, and ``quantity`` their name.
    """

    cubes: list[Cube]
    ids: list[Array]
    counts: list[int]
    texts: list[str]
    sheet: CubeSheet | None
    values: dict[str, float] | None
    quantity: str | None

    def label_images(self) -> list[LabelImage]:
        """Return an image of classes or values for each cube."""
        files = [self.sheet.path] if self.sheet else []
        source = str(files[0]) if files else "the folders"
        if self.values is None:
            labels, names, unlabelled = number_classes(self.texts, source)
        else:
            labels = np.array([self.values.get(text, np.nan) for text in self.texts])
            names, unlabelled = {}, 0
        has_label = np.array(self.texts) != ""
        images = [
            LabelImage(
                labels[ids],
                class_names=names,
                unlabelled=unlabelled,
                files=files,
                groups=np.where(has_label[ids], ids, 0),
                painted=False,
                quantity=self.quantity,
            )
            for ids in self.ids
        ]
        for image in images:
            image.target = image.target or "classes"
        return images

    def group_images(self, column: str) -> list[Array]:
        """Return images that number the values of another column of the sheet, such as a batch."""
        if self.sheet is None:
            raise AdviceError(Keyword("group"), " names a column of ", Keyword("sheet"), ".")
        cells = self.sheet.read(column, "group")
        for own in cells:
            # A batch is often written once for a tray.
            filled = {name_key(cell) for cell in own.values() if cell}
            if len(filled) == 1:
                own.update(dict.fromkeys([*own, WHOLE_CUBE], filled.pop()))
        texts = _by_object(cells, self.counts)
        owners = np.repeat(self.sheet.names, self.counts).tolist()
        rows = zip(owners, self.texts[1:], texts[1:], strict=True)
        if blank := [name for name, label, group in rows if label and not group]:
            raise ValueError(
                f"{self.sheet.path} gives no {column} for {first_few(dict.fromkeys(blank))}. Fill "
                "the empty cells."
            )
        numbers = pd.factorize(pd.Series([*map(name_key, texts)]))[0].astype(np.int32)
        return [numbers[ids] for ids in self.ids]


def _by_object(cells: Sequence[dict[int, str]], counts: Sequence[int]) -> list[str]:
    """List the cell of each object, or else that of its cube, after one for the background."""
    return [""] + [
        own.get(number, own.get(WHOLE_CUBE, ""))
        for own, count in zip(cells, counts, strict=True)
        for number in range(1, count + 1)
    ]


def _warn(message: str, names: Sequence[str]) -> None:
    if names:
        warnings.warn(f"{message.format(len(names))}: {first_few(names)}", stacklevel=4)


def _folder_values(folders: list[str], target: Target) -> dict[str, float] | None:
    numbers = region_values(folders, target, "folder", lambda n: f"Cube {n + 1}")
    return None if numbers is None else dict(zip(folders, numbers.tolist(), strict=True))


def find_labelled(
    cubes: Sequence[Cube],
    sheet: PathLike | None,
    column: str | None,
    on: str | None,
    encoding: str | None,
    group: str | None = None,
    target: Target = "auto",
) -> Trays:
    """Find the objects of the cubes that have a label, and tell what is left out."""
    places = [place_of(cube) for cube in cubes]
    if not all(place.name for place in places) or not (sheet or all(c.files for c in cubes)):
        raise ValueError(
            "Classes are found by a cube's file, and an array has none. Open the cubes with "
            "read_capture or read_cube, or give a sheet and each Cube its name."
        )
    names = [place.name for place in places]
    if len(set(names)) < len(names):
        names = [f"{place.parent.name}/{place.name}" for place in places]
    if sheet is None:
        for keyword, value in (("column", column), ("on", on), ("group", group)):
            if value is not None:
                raise AdviceError(Keyword(keyword), " needs a sheet. Give ", Keyword("sheet"), ".")
        rows, folders = None, class_folders(places)
        values, cells = _folder_values(folders, target), [{WHOLE_CUBE: name} for name in folders]
    else:
        rows = CubeSheet(sheet, cubes, on, encoding, [*filter(None, (column, group))])
        column = column or rows.label_column()
        values, cells = rows.values(column, target), rows.read(column, "column")
        _warn("The sheet has several rows, which agree, for {:,} of its entries", rows.doubled())
    what = "class" if values is None else "value"
    if values is not None:
        blank = {text for text, value in values.items() if np.isnan(value)}
        cells = [{n: "" if text in blank else text for n, text in own.items()} for own in cells]
    if not any(text for own in cells for text in own.values()):
        raise AdviceError(
            f"No cube has a {what} in the column {column!r}. Fill it, or choose another ",
            Keyword("column"),
            ".",
        )

    images, counts = [], list[int]()
    no_row, no_class, empty, partly = (list[str]() for _ in range(4))
    for cube, name, own in zip(cubes, names, cells, strict=True):
        ids = find_objects(cube) if any(own.values()) else np.zeros(cube.shape[:2], np.int32)
        count = int(ids.max())
        if not any(own.values()):
            (no_class if own else no_row).append(name)
        elif max(own) > count:
            raise ValueError(
                f"{sheet} has a row for object {max(own)} of {name}, in which {count} object(s) "
                "were found. Take the numbers from objects.csv or from the previews."
            )
        elif not count:
            empty.append(name)
        elif n_blank := _by_object([own], [count])[1:].count(""):
            partly.append(f"{name} ({n_blank} of {count})")
        images.append(np.where(ids > 0, ids + sum(counts), 0).astype(np.int32))
        counts.append(count)
    if not any(counts):
        raise ValueError(
            f"Found no object in {first_few(empty)}. Objects must lie on a tray or belt that shows "
            "around them. For other scenes, give label images or polygons."
        )
    _warn("Left out {:,} cube(s) with no row in the sheet", no_row)
    _warn("Left out {:,} cube(s) with no " + what + ("" if sheet else " folder"), no_class)
    _warn("Left out {:,} cube(s) in which no object was found", empty)
    _warn("Left out the objects that have no " + what + " in {:,} cube(s)", partly)
    return Trays(list(cubes), images, counts, _by_object(cells, counts), rows, values, column)


def label_objects(
    cubes: Any,
    sheet: PathLike | None = None,
    column: str | None = None,
    *,
    on: str | None = None,
    target: Target = "auto",
    encoding: str | None = None,
) -> Any:
    """Find the objects on trays, and give each the class or value in a folder's name or a sheet.

    No mask is needed. A tray with no object, no row or a blank cell stays unlabelled, with a
    warning. Rows that contradict each other, or name an object that was not found, are refused.

    Parameters
    ----------
    cubes : Cube, or a list of them
        From `read_capture` or `read_cube`. With a sheet, any `Cube` that has a ``name`` will do.
    sheet : path, optional
        A CSV file or workbook with a row for each cube. If it has a column ``object``, a row is
        for the object of that number in `find_objects`, and a row with no number is for the rest.
        Without a sheet, the class is the name of the folder that holds the file or the capture.
    column : str, optional
        The column of classes or values; by default one named ``class`` or ``label``, or the only
        one left.
    on : str, optional
        The column that names the cubes, with or without suffix and folders, in any case. By
        default it is found by its contents.
    target : {"auto", "classes", "values"}, default="auto"
        What the column holds. ``"auto"`` takes text as classes, and numbers as values if any is
        not whole. Whole numbers that do not look like class codes are refused.
    encoding : str, optional
        Of a sheet that is not UTF-8, such as ``"cp1252"``.

    Returns
    -------
    LabelImage, or a list with one for each cube
        For `labelled_pixels`. Its ``groups`` number the objects, on from one cube to the next.
        Values are floats, with NaN for the background and for a blank or "n/a" cell.

    Examples
    --------
    >>> import numpy as np
    >>> import sk_hsi as hsi
    >>> tray = np.random.default_rng(0).normal(0.05, 0.002, (40, 60, 8))
    >>> tray[10:20, 10:20] += np.linspace(0.3, 0.6, 8)
    >>> tray[22:32, 35:45] += np.linspace(0.6, 0.3, 8)
    >>> cube = hsi.Cube(tray, name="tray1", files=["raw/almond/tray1.hdr"])
    >>> labels = hsi.label_objects(cube)
    >>> labels.class_names, int(labels.groups.max())
    ({1: 'almond'}, 2)
    """
    trays = find_labelled(as_cubes(cubes), sheet, column, on, encoding, target=target)
    images = trays.label_images()
    return images if is_several(cubes) else images[0]
