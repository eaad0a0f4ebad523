"""From a fitted model and a cube to a map."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ..core._blocks import Array
from ..core._convert import find_data, pixels_at
from ..core._cube import Cube, as_cube, is_several
from ..core._image import MASKED, CubeImage
from ..core._workspace import Workspace

STRIP_VALUES = 2**22
CACHE_BYTES = 2**27


def first_of_ours(model: Any) -> Any:
    """Return the estimator that recorded which bands the model was trained on, or None."""
    while model is not None and not hasattr(model, "bands_in_"):
        if isinstance(model, Pipeline):
            model = next((s for _, s in model.steps if s not in (None, "passthrough")), None)
        else:
            model = getattr(model, "best_estimator_", None)
    return model


def _bands_for(model: Any, cube: Cube) -> Array:
    """Return the bands of the cube that the model takes."""
    n_bands, record = cube.shape[2], first_of_ours(model)
    if record is not None and record.n_cube_bands_in_ == n_bands:
        return record.bands_in_
    expected = getattr(record or model, "n_features_in_", None)
    if expected == n_bands:
        return np.arange(n_bands)
    good = np.flatnonzero(find_data(cube)[1])
    if expected not in (None, len(good)):
        trained = getattr(record, "n_cube_bands_in_", None) or expected
        bad = f" ({len(good)} of them good)" if len(good) < n_bands else ""
        raise ValueError(
            f"The cube has {n_bands} bands{bad}, but the model was fitted on {trained}."
        )
    return good


def default_fill(classes: Array) -> Any:
    """Return a value that is not a class: 0 if possible, and "" among strings."""
    if classes.dtype.kind in "OSU" and isinstance(classes[0], str):
        return ""
    return 0 if 0 not in classes else min(int(classes.min()), 0) - 1


def predict_strips(model: Any, cube: Cube, method: str) -> Iterator[tuple[slice, Array, Array]]:
    """Yield the lines of each strip, which of its pixels get a result, and those results.

    Steps read what they need around a strip from the image behind the pixels, and the workspace
    keeps what they measure on the whole image from one strip to the next.
    """
    workspace = Workspace(STRIP_VALUES, CACHE_BYTES, keep_images=True)
    image = CubeImage(cube, _bands_for(model, cube), workspace)
    try:
        for number, strip in enumerate(image.strips()):
            known = strip.usable
            row, col = known.nonzero()
            if not len(row):
                yield strip.lines, known, np.empty(0)
                continue
            with warnings.catch_warnings():
                # A model fitted on a DataFrame of spectra is as good for a cube.
                warnings.filterwarnings("ignore", "X does not have valid feature names")
                results = getattr(model, method)(pixels_at([image], [(row + strip.start, col)]))
            for derived in workspace.kept:
                if derived.step._masks:
                    known &= derived.strip(number).state & MASKED == 0
            yield strip.lines, known, np.asarray(results)[known[row, col]]
    finally:
        workspace.kept.clear()


def predict_map(model: Any, cube: Any, *, fill: Any = None) -> Any:
    """Classify every pixel of a cube.

    Parameters
    ----------
    model : fitted classifier, pipeline or search
    cube : Cube, 3-D array, or a list of either
        With the bands of the training cubes.
    fill : label, optional
        For no-data and masked pixels. By default 0; -1 if 0 is a class; and "" among strings.

    Returns
    -------
    ndarray of shape (rows, cols), or a list of them

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sk_hsi import predict_map
    >>> model = GaussianNB().fit([[0], [1], [8], [9]], [1, 1, 2, 2])
    >>> predict_map(model, np.array([[[0.5], [np.nan], [8.5]]]))
    array([[1, 0, 2]])
    """
    if is_several(cube):
        return [predict_map(model, one, fill=fill) for one in cube]
    check_is_fitted(model)
    cube, classes = as_cube(cube), np.asarray(model.classes_)
    fill = default_fill(classes) if fill is None else fill
    mixed = isinstance(fill, str) != isinstance(classes[0], str)
    dtype = object if mixed else np.promote_types(classes.dtype, np.min_scalar_type(fill))
    labels = np.full(cube.shape[:2], fill, dtype)
    for lines, known, results in predict_strips(model, cube, "predict"):
        labels[lines][known] = results
    return labels
