"""What to reduce before an SVM, and by which method."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import pandas as pd
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from ..reduction import MNF, LandmarkIsomap, SpectralDivision
from ._comparison import columns, count_bands, score_reductions, sized
from ._reduce_classify import ReduceAndClassify


def compare_spectral_regions(
    X: Any,
    y: Any,
    groups: Any = None,
    *,
    regions: Any = None,
    n_components: int | Sequence[int] = 3,
    unit: str = "nm",
    reducer: Any = None,
    classifier: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Score MNF of the whole spectrum against MNF of each region alone, and against their stack.

    The whole spectrum gets as many components as the stack has.

    Parameters
    ----------
    X, y, groups, classifier, cv, n_jobs
        As in `compare_component_counts`.
    regions, unit
        As in `SpectralDivision`.
    n_components : int or list of int, default=3
        One number for all regions, or one for each.
    reducer : transformer, optional
        Any that has ``n_components``; by default `MNF`.

    Returns
    -------
    DataFrame
        ``region`` (``"whole spectrum"``, each region's name, and ``"stack"``), ``n_components``,
        and the mean ``accuracy`` and its ``spread`` over the folds.

    References
    ----------
    Ibarrola-Ulzurrun, Marcello and Gonzalo-Martin, "Assessment of component selection strategies
    in hyperspectral imagery", Entropy, 2017.

    Examples
    --------
    >>> import numpy as np
    >>> from sk_hsi import compare_spectral_regions
    >>> X, y = np.random.default_rng(0).normal(size=(200, 20)), np.arange(200) % 2
    >>> X[:, 10:] += 5 * y[:, None]
    >>> table = compare_spectral_regions(X, y, np.arange(200) // 20, regions=2, n_components=1)
    >>> table.query("accuracy > 0.9")["region"].tolist()
    ['whole spectrum', 'bands10-19', 'stack']
    """
    if n_components is None or isinstance(n_components, str):
        raise ValueError(f"n_components must be a number or a list of them, not {n_components!r}.")
    n_bands, reducer = count_bands(X), MNF() if reducer is None else reducer
    division = SpectralDivision(reducer, regions, n_components, unit=unit)
    # This fit gives only the regions' names and sizes, which the values of X do not decide.
    sizes = clone(division).fit(X, y).n_components_
    if taken := sizes.keys() & {"whole spectrum", "stack"}:
        raise ValueError(f"A region cannot be named {taken.pop()!r}, which names another row.")
    candidates = {"whole spectrum": {"reduce": sized(reducer, min(sum(sizes.values()), n_bands))}}
    start = 0
    for name, size in sizes.items():
        candidates[name] = {"reduce": division, "keep": columns(start, start + size)}
        start += size
    candidates["stack"] = {"reduce": division}
    settings = {"classifier": classifier, "cv": cv, "n_jobs": n_jobs}
    table = score_reductions(candidates, ["region"], X, y, groups, **settings)
    return table.astype({"n_components": int})


def compare_reductions(
    X: Any,
    y: Any,
    groups: Any = None,
    *,
    n_components: int = 10,
    classifier: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Score an SVM alone, after PCA, LDA, Isomap or supervised Isomap, and `ReduceAndClassify`.

    Parameters
    ----------
    X, y, groups, classifier, cv, n_jobs
        As in `compare_component_counts`.
    n_components : int, default=10
        For PCA and both Isomaps. LDA keeps one fewer than there are classes, and
        `ReduceAndClassify` chooses for itself.

    Returns
    -------
    DataFrame
        ``reduction``, and the means over the folds of ``n_components`` and ``accuracy``, with the
        latter's ``spread``.

    References
    ----------
    Geng, Zhan and Zhou, "Supervised nonlinear dimensionality reduction for visualization and
    classification", IEEE Trans. Syst. Man Cybern. B, 2005. Both Isomaps here use landmarks.

    Examples
    --------
    >>> import numpy as np
    >>> from sk_hsi import compare_reductions
    >>> rng = np.random.default_rng(0)
    >>> y, groups = np.arange(120) % 3, np.arange(120) // 20
    >>> X = rng.normal(size=(3, 20))[y] + rng.normal(0, 0.1, (120, 20))
    >>> compare_reductions(X, y, groups, n_components=2, cv=2).head(3)
      reduction  n_components  accuracy  spread
    0      none          20.0       1.0     0.0
    1       PCA           2.0       1.0     0.0
    2       LDA           2.0       1.0     0.0
    """
    if not isinstance(n_components, Integral) or n_components < 1:
        raise ValueError(f"n_components must be a positive integer, not {n_components!r}.")
    if n_components > (n_bands := count_bands(X)):
        raise ValueError(f"n_components={n_components}, but X has {n_bands} bands.")
    candidates: dict[str, dict[str, Any]] = {
        "none": {},
        "PCA": {"reduce": sized(PCA(random_state=0), n_components)},
        "LDA": {"reduce": sized(LinearDiscriminantAnalysis(), None)},
        "Isomap": {"reduce": LandmarkIsomap(n_components)},
        "supervised Isomap": {"reduce": LandmarkIsomap(n_components, supervised=True)},
        "reduce and classify": {"classify": ReduceAndClassify(classifier=classifier)},
    }
    settings = {"classifier": classifier, "cv": cv, "n_jobs": n_jobs}
    return score_reductions(candidates, ["reduction"], X, y, groups, **settings)
