"""Where the test rows lie, and how the model did on each."""

from typing import NamedTuple

import numpy as np

from ..core._blocks import Array
from ..metrics import AccuracyReport, RegressionReport

# Blue and vermilion stay apart for readers who cannot tell red from green.
UNTESTED, BLUE, PALE_BLUE, VERMILION = (176, 176, 176), (0, 62, 140), (110, 180, 230), (213, 70, 0)
# A value counts as far off beyond this many times the RMSEP.
FAR = 1.5


class Outcomes(NamedTuple):
    """The outcome of each row, numbered from 1 (not tested), and their names and colours."""

    codes: Array
    names: list[str]
    colours: list[Array]

    @property
    def tested(self) -> Array:
        """Mark the rows that were tested."""
        return self.codes > 1


def outcomes_of(accuracy: AccuracyReport | RegressionReport | None, y: Array) -> Outcomes | None:
    """Return the outcome of each row, or None if the report does not describe these rows."""
    if accuracy is None or accuracy.rows is None or accuracy.rows.max() >= len(y):
        return None
    if isinstance(accuracy, RegressionReport):
        true, errors = accuracy.measured, accuracy.predicted - accuracy.measured
        limit = FAR * accuracy.rmsep
        codes = np.select([errors > limit, errors < -limit], [3, 4], 2)
        shown = format(limit, accuracy.value_style)
        key = {f"Within {shown}": PALE_BLUE, "Too high": VERMILION, "Too low": BLUE}
    else:
        true, codes = accuracy.true, np.where(accuracy.is_right, 2, 3)
        key = {"Right": PALE_BLUE, "Wrong": VERMILION}
    if not np.array_equal(y[accuracy.rows], true):
        return None
    outcomes = np.ones(len(y), int)
    outcomes[accuracy.rows] = codes
    key = {"Labelled, but not tested": UNTESTED, **key}
    return Outcomes(outcomes, [*key], [np.array(rgb, np.uint8) for rgb in key.values()])
