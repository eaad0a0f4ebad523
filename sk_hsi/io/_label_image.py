"""An image of labels: classes with their names and colours, or measured values."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike, DTypeLike

from .._utils._files import PathLike
from ..core._blocks import Array
from ..core._classes import Target
from ._raster import Colour


class LabelImage(NDArrayOperatorsMixin):
    """A 2-D array of labels that knows its classes and its place on the map.

    Integers are classes. Floats are measured values, with NaN where there is none.

    It has the attributes, methods and operators of its array. Their results are plain arrays.

    Parameters
    ----------
    values : array-like of shape (rows, cols)
    class_names : dict of int to str, optional
    colours : dict of int to (red, green, blue), optional
        Each from 0 to 255.
    unlabelled : int, default=0
        The label of pixels that have no class.
    crs, transform, files : optional
        As in `Cube`.
    groups : array-like of int, of shape (rows, cols), optional
        The shape that each pixel lies in, or 0. The same id in two images is one shape.
    painted : bool, default=True
        Whether the colours tell the classes apart, as in a picture, and do not just decorate them.
    blanked : array-like of bool, of shape (rows, cols), optional
        Pixels that hold ``unlabelled`` only because they were eroded or lay outside the file. They
        have no class even if that value is one.
    quantity : str, optional
        The name of what was measured, such as the heading of its column.

    Attributes
    ----------
    target : {"classes", "values", "auto"} or None
        "values" for floats. For numbers that were read as classes, "classes" if that was asked
        for, and "auto" if they only looked like class codes.
    nodata : int or None
        The label that stands where the file had no data, if it had such pixels.

    Examples
    --------
    >>> from sk_hsi import LabelImage
    >>> labels = LabelImage([[0, 1], [2, 2]], class_names={1: "peel", 2: "scab"})
    >>> labels.class_names[labels.max()], int((labels > 0).sum())
    ('scab', 3)
    """

    def __init__(
        self,
        values: ArrayLike,
        *,
        class_names: Mapping[int, str] | None = None,
        colours: Mapping[int, Colour] | None = None,
        unlabelled: int = 0,
        crs: str | None = None,
        transform: Sequence[float] | None = None,
        files: Sequence[PathLike] = (),
        groups: ArrayLike | None = None,
        painted: bool = True,
        blanked: ArrayLike | None = None,
        quantity: str | None = None,
    ) -> None:
        self._values = np.asarray(values)
        if self._values.ndim != 2 or self._values.dtype.kind not in "iuf":
            raise ValueError(
                f"A label image is a 2-D array of numbers: got {self.dtype}, shape {self.shape}."
            )
        self.class_names, self.colours = dict(class_names or {}), dict(colours or {})
        self.target: Target | None = "values" if self.dtype.kind == "f" else None
        self.unlabelled: Any = np.nan if self.target == "values" else unlabelled
        self.quantity = quantity
        self.nodata: int | None = None
        self.crs, self.transform = crs, None if transform is None else tuple(transform[:6])
        self.files = tuple(Path(file).absolute() for file in files)
        self.groups, self.painted = None if groups is None else np.asarray(groups), painted
        self.blanked = None if blanked is None else np.asarray(blanked, bool)
        for name, image in (("groups", self.groups), ("blanked", self.blanked)):
            if image is not None and image.shape != self.shape:
                raise ValueError(f"{name} has shape {image.shape}, the labels {self.shape}.")

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self._values, dtype=dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        def plain(items: tuple[Any, ...]) -> tuple[Any, ...]:
            return tuple(x._values if isinstance(x, LabelImage) else x for x in items)

        out = options.pop("out", ())
        if out:
            options["out"] = plain(out)
        result = getattr(ufunc, method)(*plain(inputs), **options)
        return out[0] if len(out) == 1 else result

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"'LabelImage' object has no attribute {name!r}")
        return getattr(self._values, name)

    def __getitem__(self, key: Any) -> Any:
        return self._values[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._values[key] = value

    def __len__(self) -> int:
        return len(self._values)

    def __iter__(self) -> Iterator[Array]:
        return iter(self._values)

    def __contains__(self, label: Any) -> bool:
        return label in self._values

    def __repr__(self) -> str:
        rows, cols = self.shape
        low, high = (end.reduce(self._values, axis=None) for end in (np.fmin, np.fmax))
        what = "values" if self.target == "values" else "labels"
        return f"<LabelImage of {rows} x {cols} pixels, {what} {low} to {high}>"
