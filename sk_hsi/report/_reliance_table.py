"""The wavelengths that a model relies on, as a table."""

from numbers import Integral

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.utils import check_consistent_length, check_scalar, column_or_1d
from sklearn.utils.validation import check_is_fitted

from ..core._pixels import Pixels
from ._reliance import N_RANGES, measure_reliance
from ._values import value_ranges


def wavelength_reliance(
    model: BaseEstimator, X: ArrayLike, y: ArrayLike, *, n_ranges: int = N_RANGES
) -> pd.DataFrame:
    """Measure how much a model's predictions change without each range of bands.

    Each range in turn is replaced by the mean spectrum, at each pixel's brightness. The change is
    made in the image, so this also serves the spatial models that scikit-learn's
    ``permutation_importance`` cannot. It measures the change of the predictions, not of a score,
    on 400 rows or, for a model that uses the image, in six windows of about 400 pixels.

    Parameters
    ----------
    model : fitted classifier or regressor, or a pipeline or search that ends in one
    X : Pixels or array-like of shape (n_pixels, n_bands)
    y : array-like of shape (n_pixels,)
        Only used to spread the sample over the classes or values.
    n_ranges : int, default=20
        With as many as the model reads bands, or more, each band is a range.

    Returns
    -------
    DataFrame
        A row for each range. ``first`` and ``last`` are its ends, in nanometres or else as band
        numbers. ``measure`` says what ``change`` is: ``"decisions"``, the share of probability or
        of labels that moves; ``"lead"``, if next to none does, the relative change of the winning
        class's lead in score; or ``"values"``, the root mean square change of a regression.

    References
    ----------
    Zeiler and Fergus, "Visualizing and understanding convolutional networks", ECCV 2014: occlusion,
    here along the spectrum.

    Examples
    --------
    >>> import numpy as np
    >>> import sk_hsi as hsi
    >>> from sklearn.naive_bayes import GaussianNB
    >>> labels = np.tile(np.repeat([1, 2], 10), (20, 1))
    >>> values = np.random.default_rng(0).normal(1, 0.05, (20, 20, 4))
    >>> values[..., 2] += 0.2 * labels
    >>> X, y, _ = hsi.labelled_pixels(hsi.Cube(values, [500, 600, 700, 800]), labels)
    >>> table = hsi.wavelength_reliance(hsi.SpatialSmoother(GaussianNB()).fit(X, y), X, y)
    >>> table.nlargest(1, "change")[["first", "last", "measure"]]
       first   last    measure
    2  700.0  700.0  decisions
    """
    check_scalar(n_ranges, "n_ranges", Integral, min_val=2)
    check_is_fitted(model)
    if not (is_classifier(model) or is_regressor(model)):
        raise ValueError(f"model must be a classifier or a regressor, not {type(model).__name__}.")
    check_consistent_length(X, y)
    labels = column_or_1d(y)
    strata = value_ranges(labels)[0] if is_regressor(model) else labels
    images = np.unique(X.image).tolist() if isinstance(X, Pixels) else []
    if (found := measure_reliance(model, X, strata, images, n_ranges)) is None:
        raise ValueError("The model masks every row of X. Pass pixels that are not background.")
    first, last = np.transpose([found.axis[places[[0, -1]]] for places in found.ranges])
    measure = "values" if is_regressor(model) else "lead" if found.of_lead else "decisions"
    return pd.DataFrame({"first": first, "last": last, "change": found.changes, "measure": measure})
