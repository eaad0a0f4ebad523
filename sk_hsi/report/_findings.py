"""What the report says about a score, and about the run that gave it."""

import platform
import sys
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import __version__
from ..core._pixels import Pixels
from ..core._positions import objects_of
from ..core._record import wavelengths_of
from ..metrics import AccuracyReport, RegressionReport
from ..metrics._report import BASELINES, ratio
from ..metrics._text import COORDINATES
from ._board import label

# The share of test pixels that may lie near a training pixel. A split by fields has some, along
# their edges; in a random split nearly all do.
MAX_OVERLAP = 0.5
MAX_NAMED = 12
# From a module to its distribution. Those that the run has imported are listed.
LIBRARIES = {
    "sklearn": "scikit-learn",
    "imblearn": "imbalanced-learn",
    "skimage": "scikit-image",
    "pywt": "PyWavelets",
} | {name: name for name in ("numpy", "scipy", "numba", "pyod", "optuna", "torch", "skorch")}


class Check(NamedTuple):
    """A question about a score; ``passed`` is None if it could not be asked."""

    title: str
    passed: bool | None
    text: str


def _leads(accuracy: AccuracyReport | RegressionReport) -> dict[str, str]:
    """Say how far the model is ahead of each baseline that was measured."""
    if isinstance(accuracy, RegressionReport):
        return {
            title: f"The model's error is {1 - ratio(accuracy.rmsep, error):.0%} lower."
            for title, error in accuracy.baseline_errors.items()
        }
    baselines = {title: getattr(accuracy, name) for name, title in BASELINES.items()}
    score = accuracy.overall_accuracy
    return {
        title: f"The model is {100 * (score - other.overall_accuracy):.1f} points ahead."
        for title, other in baselines.items()
        if other
    }


def leakage_checks(accuracy: AccuracyReport | RegressionReport) -> list[Check]:
    """Compare a score with baselines that use no spectra, and check the split's overlap."""
    overlap, in_images = accuracy.overlap, accuracy.unit not in ("spectrum", "row", "group")
    near = Check("Neighbour overlap", None, "Not measured.")
    if overlap is not None:
        text = (
            f"{overlap:.1%} of test pixels have a training pixel within {accuracy.radius} pixels."
        )
        if overlap > MAX_OVERLAP:
            text += " Neighbours look alike, so expect a lower score on new ground."
        near = Check(near.title, overlap <= MAX_OVERLAP, text)
    checks = {COORDINATES: Check(COORDINATES, None, "Not measured.")} if in_images else {}
    checks |= {title: Check(title, True, text) for title, text in _leads(accuracy).items()}
    for title, text in accuracy.baseline_warnings.items():
        checks[title] = Check(title, False, text)
    return [*checks.values(), near] if in_images else [*checks.values()]


def commonest_mistakes(accuracy: AccuracyReport, count: int = 5) -> list[tuple[int, int]]:
    """Return the true and the predicted class of the largest cells off the diagonal."""
    wrong = accuracy.confusion * ~np.eye(len(accuracy.classes), dtype=bool)
    wrong = wrong - np.outer(accuracy.caught, accuracy.is_unknown)
    largest = np.argsort(-wrong, axis=None, kind="stable")[:count]
    return [divmod(int(cell), len(wrong)) for cell in largest if wrong.flat[cell]]


def data_facts(X: Any, y: Any, of_values: bool) -> dict[str, str]:
    """Describe the labelled data."""
    known = wavelengths_of(X)
    counted = f"{len(y):,} {'pixels' if isinstance(X, Pixels) else 'spectra'}"
    facts = {"Labelled": f"{counted} of {len(pd.unique(y))} classes"}
    if of_values:
        facts["Labelled"] = f"{counted}, with values from {y.min():.4g} to {y.max():.4g}"
    if known is None:
        facts["Columns"] = str(np.shape(X)[1])
    else:
        facts["Bands"] = f"{len(known)}, {known.min():.0f} to {known.max():.0f} nm"
    if isinstance(X, Pixels):
        cubes = [image.cube for image in X.touched_images().values()]
        names = [cube.name for cube in cubes if cube.name]
        if len(names) > MAX_NAMED:
            names = [*names[:MAX_NAMED], "…"]
        facts["Images"] = f"{len(cubes):,}: {', '.join(names)}" if names else f"{len(cubes):,}"
        facts["Objects"] = f"{objects_of(X).max() + 1:,}"
        if X.groups is not None:
            facts["Groups"] = f"{len(pd.unique(X.groups)):,}"
    return facts


def seeds(search: Any, estimator: Any, seed: int | None) -> dict[str, str]:
    """Return the seed of the run, and that of each part that takes one."""
    found: dict[str, Any] = {} if seed is None else {"Run": seed}
    if hasattr(search, "random_state"):
        found["Search"] = search.random_state
    if getattr(search.cv_, "shuffle", True) and hasattr(search.cv_, "random_state"):
        found["Folds"] = search.cv_.random_state
    for name, value in estimator.get_params().items():
        if name.split("__")[-1] == "random_state":
            found[name.rpartition("__")[0] or "Model"] = value
    return {name: "not set" if value is None else label(value) for name, value in found.items()}


def versions() -> dict[str, str]:
    """Return the versions of Python and of the libraries in use."""
    used = {name: version(name) for module, name in LIBRARIES.items() if module in sys.modules}
    return {"sk_hsi": __version__, "Python": platform.python_version(), **used}
