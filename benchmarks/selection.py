"""ICA and the entropy strategy, on a 512 x 400 x 200 float32 cube."""

import warnings

import numpy as np
from skimage.filters.rank import entropy
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning

import sk_hsi as hsi
from sk_hsi.reduction._strategies import before_floor

from .harness import Case, large_cube


def by_rank_filter(cube, n):
    """Run the entropy strategy with our MNF and knee, and scikit-image's filter."""
    components = np.asarray(hsi.MNF(n).fit_transform(hsi.to_pixels(cube)))
    low, high = np.quantile(components[::10], [0.001, 0.999], axis=0).astype(components.dtype)
    grey = (256 / (high - low) * (components - low)).clip(0, 255).astype(np.uint8)
    images = grey.T.copy().reshape(n, *cube.shape[:2])
    return before_floor(np.array([entropy(image, np.ones((9, 9))).std() for image in images]))


def cases():
    warnings.simplefilter("ignore", ConvergenceWarning)
    cube = large_cube()
    X = cube.reshape(-1, 200)

    def stock(solver):
        return lambda: FastICA(15, whiten_solver=solver, random_state=0).fit_transform(X)

    yield Case(
        "ICA, 15 components",
        lambda: hsi.ICA(15).fit_transform(X),
        {"FastICA": stock("svd"), "FastICA, eigh": stock("eigh")},
        5,
    )
    yield Case(
        "Entropy strategy, 10 components",
        lambda: hsi.ComponentSelector(strategy="entropy", max_components=10).fit_transform(
            hsi.to_pixels(cube)
        ),
        {"scikit-image": lambda: by_rank_filter(cube, 10)},
        2,
    )
