"""Decide on each object of a line scan as soon as it has passed the camera."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_regressor
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from ..core._cube import Cube
from ..io import read_cube
from ..objects._tracker import Tracker
from ..sensors._reflectance import ReflectanceCalibrator
from ._live_input import LineReader, as_lines
from ._live_model import LiveModel
from ._live_table import Columns, TableMaker
from ._model import winner
from ._sources import is_path
from ._store import load_model

# A tall block is calibrated this many values at a time.
CHUNK_VALUES = 2**21
# Within a tall block, objects that have ended wait for at most this many lines.
BATCH_LINES = 64


def _own_reference(reference: Any) -> Any:
    """Read a file, and copy an array, which the camera may fill again."""
    if is_path(reference):
        return read_cube(reference)
    return reference.copy() if isinstance(reference, np.ndarray) else reference


class LineScanSorter:
    """Sort the objects on a belt while a line-scan camera sees them pass.

    Give it the camera's lines with `push`, which returns each object once, when the first line
    without it has come. Objects that touch are returned together. Classes or values, sizes and
    places are those that the model gives on the whole scan, whatever the heights of the blocks.
    Only the pixels of objects that have not yet ended are kept.

    Parameters
    ----------
    model : fitted classifier, regressor, pipeline or search, or the path of a saved one
        It holds an `ObjectFinder` or a `BackgroundRemover`. If it has no `ObjectVote` or
        `ObjectMean`, an object takes the class of most of its pixels, or their mean value. A
        model with a step that needs other lines than a pixel's own is refused.
    white, dark : array-like, Cube or path, optional
        The references: a spectrum, a line ``(cols, bands)``, or lines, which are averaged. Leave
        them out if the lines are reflectance, or if the model calibrates.
    white_dark, panel, exposure_ratio
        As in `ReflectanceCalibrator`.
    max_length : int, default=1024
        An object, or a heap of them, is cut off when it is this many lines long, and returned with
        ``at_border`` set. What follows is a new object. This bounds the memory in a jam.
    check_input : bool, default=True
        As in `predict_map`. The values are checked on the first lines of a scan, and on the first
        that show an object.

    Attributes
    ----------
    n_lines : int
        How many lines of the present scan it has been given.

    References
    ----------
    Bailey and Johnston, "Single pass connected components analysis", Image and Vision Computing
    New Zealand, 2007: labelling line by line, and using a region's storage again when it ends.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.pipeline import make_pipeline
    >>> import sk_hsi as hsi
    >>> cube, labels = np.full((4, 8, 2), 0.05), np.zeros((4, 8), int)
    >>> cube[1, 1:3], labels[1, 1:3] = (0.9, 0.1), 1
    >>> cube[1:3, 4:7], labels[1:3, 4:7] = (0.9, 0.5), 2
    >>> X, y, _ = hsi.labelled_pixels(cube, labels)
    >>> model = make_pipeline(hsi.BackgroundRemover(), hsi.ObjectVote(hsi.SVMClassifier()))
    >>> sorter = hsi.LineScanSorter(model.fit(X, y), white=4100, dark=100)
    >>> [sorter.push(line)["label"].tolist() for line in (cube * 4000 + 100).astype("uint16")]
    [[], [], [1], [2]]
    >>> len(sorter.flush())
    0
    """

    def __init__(
        self,
        model: Any,
        white: Any = None,
        dark: Any = None,
        *,
        white_dark: Any = None,
        panel: Any = 1.0,
        exposure_ratio: float = 1.0,
        max_length: int = 1024,
        check_input: bool = True,
    ) -> None:
        self.model = load_model(model) if is_path(model) else model
        check_is_fitted(best := winner(self.model))
        if not hasattr(best, "classes_") and not is_regressor(best):
            raise ValueError("LineScanSorter needs a classifier or a regressor.")
        self.max_length = int(check_scalar(max_length, "max_length", Integral, min_val=1))
        self.check_input = check_input
        self._live = LiveModel(self.model)
        self._calibrator = None
        if any(one is not None for one in (white, dark, white_dark)):
            if any(isinstance(step, ReflectanceCalibrator) for step in self._live.steps):
                raise ValueError(
                    "The model holds a ReflectanceCalibrator, so the lines would be calibrated "
                    "twice. Leave out white and dark."
                )
            self._calibrator = ReflectanceCalibrator(
                _own_reference(white),
                _own_reference(dark),
                white_dark=_own_reference(white_dark),
                panel=panel,
                exposure_ratio=exposure_ratio,
                layout="lines",
            )
        elif np.any(np.not_equal(panel, 1)) or exposure_ratio != 1:
            raise ValueError("panel and exposure_ratio need a white reference.")
        self._tables = TableMaker(self.model, self._live.gives_distances)
        self._start_scan()

    def _start_scan(self) -> None:
        self.n_lines = self._n_objects = 0
        self._reader: LineReader | None = None
        self._tracker = Tracker(self.max_length)
        self._has_seen_object = False

    def push(self, lines: Any) -> pd.DataFrame:
        """Take the next lines, and return the objects that have ended.

        Parameters
        ----------
        lines : array-like of shape (cols, bands) or (lines, cols, bands), or Cube
            The array may be filled again as soon as the call has returned.

        Returns
        -------
        DataFrame
            A row for each object, with the columns of `object_table` and the ``name`` of the
            class, if it has one. Lines count from the start of the scan, and objects from 1 as
            they end.
        """
        lines = as_lines(lines)
        if not lines.shape[0]:
            return self._tables.join([])
        if self._reader is None:
            band = self._live.foreground_band
            reader = LineReader(self.model, self._calibrator, lines, self.check_input, band)
            self._live.survey(reader.image)
            self._reader = reader
        self._reader.check(lines)
        n_lines, n_cols, n_bands = lines.shape
        step, found, waiting = max(CHUNK_VALUES // (n_cols * n_bands), 1), [], 0
        for top in range(0, n_lines, step):
            chunk = (
                lines.read(top, top + step) if isinstance(lines, Cube) else lines[top : top + step]
            )
            strip, store = self._reader.read(chunk, self.n_lines)
            strip, plane = self._live.prepare(strip)
            if not self._has_seen_object and (plane > 0).any():
                # A black belt says little about the scale of the values.
                self._reader.match(chunk)
                self._has_seen_object = True
            self._tracker.add(strip, plane, store)
            self.n_lines += len(chunk)
            waiting += len(chunk)
            if self._tracker.ended and (waiting >= BATCH_LINES or top + step >= n_lines):
                found += self._decide(is_last=False)
                waiting = 0
        return self._tables.join(found)

    def flush(self) -> pd.DataFrame:
        """End the scan, and return the objects that reach its last line.

        The next call of `push` starts a new scan, whose lines and objects count afresh.
        """
        self._tracker.finish()
        found = self._decide(is_last=True) if self._tracker.ended else []
        self._start_scan()
        return self._tables.join(found)

    def _decide(self, is_last: bool) -> list[Columns]:
        """Return the columns for the objects that have ended, if there are any."""
        clumps = self._tracker.take_ended()
        if (objects := self._live.decide(clumps)) is None:
            return []
        columns = self._tables.columns(clumps, objects, first_id=self._n_objects + 1)
        if is_last:
            columns["at_border"] |= columns["bottom"] == self.n_lines
        self._n_objects += len(objects.shares)
        return [columns]
