"""The terrain study's comparison of classifiers on snapshot mosaic frames."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import RandomUnderSampler
from numpy.typing import ArrayLike
from sklearn.decomposition import PCA
from sklearn.metrics import precision_recall_fscore_support
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB

from ..classifiers import ForestClassifier
from ..core import labelled_pixels
from ..core._blocks import Array
from ..sensors import MosaicSensor


def _at_most_median(y: Array) -> dict[Any, int]:
    counts = Counter(y.tolist())
    median = int(np.median(list(counts.values())))
    return {label: min(count, median) for label, count in counts.items()}


def _samplers(balance: Any, random_state: Any) -> list[Any]:
    if balance is not True:
        return [balance] if balance else []
    # Cutting every class to the rarest would throw nearly all pixels away, and growing every class
    # to the commonest would multiply the training time.
    return [
        RandomUnderSampler(sampling_strategy=_at_most_median, random_state=random_state),
        RandomOverSampler(random_state=random_state),
    ]


def _group_images(groups: ArrayLike | None, cubes: list[Any]) -> str | list[Array]:
    """Return the groups of the frames in a form that `labelled_pixels` takes."""
    if groups is None:
        return "image"
    if np.shape(groups) != (len(cubes),):
        raise ValueError(f"groups needs one entry for each of the {len(cubes)} frames.")
    numbers = np.unique(np.asarray(groups), return_inverse=True)[1]
    return [np.broadcast_to(n, np.shape(cube)[:2]) for n, cube in zip(numbers, cubes, strict=True)]


def compare_terrain_classifiers(
    frames: Sequence[Any],
    labels: Sequence[Any],
    *,
    sensor: MosaicSensor | None = None,
    groups: ArrayLike | None = None,
    class_names: Mapping[Any, str] | None = None,
    ignore: Any = 0,
    n_components: int = 7,
    balance: Any = True,
    n_splits: int = 5,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Score a forest of 10 trees and naive Bayes, on the bands and on principal components.

    Each frame is predicted by models that were trained on other frames, and the predictions are
    pooled. Pixels with no data, such as badly exposed ones, are neither trained on nor scored.

    Parameters
    ----------
    frames : list of cubes, or of raw frames if ``sensor`` is given
        At least two.
    labels : list of 2-D arrays
        One for each frame, with the rows and columns of its cube or of the raw frame.
    sensor : MosaicSensor, optional
    groups : array-like of shape (n_frames,), optional
        The day or drive of each frame. A group is tested whole; by default each frame is one.
    class_names : dict, optional
        A name for each label.
    ignore : label, list of labels or None, default=0
        What marks an unlabelled pixel.
    n_components : int, default=7
    balance : bool or imbalanced-learn sampler, default=True
        True resamples every class to the median class size. Test pixels are never resampled.
    n_splits : int, default=5
        The number of folds, or of groups if there are fewer.
    random_state : int or None, default=0

    Returns
    -------
    DataFrame
        Precision, recall and the number of pixels, indexed by classifier, features and class.
        A class that is never predicted has precision 0.

    References
    ----------
    Winkens, Sattler and Paulus, "Hyperspectral terrain classification for ground vehicles",
    VISAPP 2017. Balancing is our addition: their rarest class was mostly missed.

    Examples
    --------
    >>> import numpy as np
    >>> from sk_hsi import compare_terrain_classifiers
    >>> labels = np.repeat([[1, 1, 1, 2]], 8, axis=0)
    >>> cubes = np.random.default_rng(0).normal(labels[..., None], 0.1, (3, 8, 4, 16))
    >>> scores = compare_terrain_classifiers(cubes, [labels] * 3, class_names={1: "road", 2: "sky"})
    >>> scores.loc["forest", "bands"]
           precision  recall  pixels
    class
    road         1.0     1.0      72
    sky          1.0     1.0      24
    """
    if sensor is None and any(len(np.shape(frame)) != 3 for frame in frames):
        raise ValueError("frames must be a list of cubes, or of raw frames along with sensor.")
    cubes = list(frames if sensor is None else map(sensor.demosaic, frames))
    if len(labels) != len(frames):
        raise ValueError(f"There are {len(frames)} frames, but {len(labels)} label images.")
    if sensor is not None:
        labels = [
            sensor.cube_labels(drawn) if np.shape(drawn) == np.shape(frame)[:2] else drawn
            for frame, drawn in zip(frames, labels, strict=True)
        ]
    X, y, row_groups = labelled_pixels(cubes, labels, _group_images(groups, cubes), ignore)
    n_groups, classes = len(np.unique(row_groups)), np.unique(y)
    if n_groups < 2:
        raise ValueError(
            "Testing on unseen frames needs labelled pixels in at least two frames, of two groups."
        )
    if n_components > X.shape[1]:
        raise ValueError(f"n_components={n_components}, but the cubes have {X.shape[1]} bands.")
    classifiers = {
        "forest": ForestClassifier(10, random_state=random_state),
        "naive Bayes": GaussianNB(),
    }
    features = {
        "bands": [],
        f"{n_components} components": [PCA(n_components, random_state=random_state)],
    }
    folds = list(GroupKFold(min(n_splits, n_groups)).split(y, groups=row_groups))
    predict = partial(cross_val_predict, X=np.asarray(X), y=y, cv=folds)
    names = pd.Index([(class_names or {}).get(c, c) for c in classes.tolist()], name="class")
    tables = {}
    for classifier, feature in product(classifiers, features):
        steps = [*_samplers(balance, random_state), *features[feature], classifiers[classifier]]
        precision, recall, _, pixels = precision_recall_fscore_support(
            y, predict(make_pipeline(*steps)), labels=classes, zero_division=0.0
        )
        tables[classifier, feature] = pd.DataFrame(
            {"precision": precision, "recall": recall, "pixels": pixels.astype(int)}, names
        )
    scores = pd.concat(tables, names=["classifier", "features"])
    return scores.sort_index(level=[0, 1], sort_remaining=False)
