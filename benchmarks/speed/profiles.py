"""Morphological profiles, and maps of long images that use them."""

from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
from skimage import morphology
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

import sk_hsi as hsi
from sk_hsi._utils._threads import take_threads

from ..harness import Case, large_cube
from . import opencv

RADII = (2, 3, 4, 5)


def skimage_profile(cube, erode=morphology.erosion, dilate=morphology.dilation):
    """Return the same features in the same order, on as many threads as ours."""

    def level(task):
        band, (filter_, method), radius = task
        image = np.ascontiguousarray(cube[..., band])
        return morphology.reconstruction(filter_(image, morphology.disk(radius)), image, method)

    kinds = (erode, "dilation"), (dilate, "erosion")
    with take_threads() as n_threads, ThreadPoolExecutor(n_threads) as pool:
        levels = np.stack(list(pool.map(level, product(range(cube.shape[2]), kinds, RADII))), -1)
    levels = levels.reshape(*cube.shape, -1)
    return np.concatenate([cube[..., None], levels], -1).reshape(cube[..., 0].size, -1)


def profile(cube):
    return np.asarray(hsi.MorphologicalProfile(RADII).fit_transform(hsi.to_pixels(cube)))


def cases():
    scene = large_cube()
    small = PCA(3).fit_transform(scene.reshape(-1, 200)).reshape(512, 400, 3)
    yield Case(
        "Profile, 512 x 400 x 3, 4 disks",
        lambda: profile(small),
        {
            "scikit-image": lambda: skimage_profile(small),
            # OpenCV erodes and dilates, but has no reconstruction.
            **opencv.peer(
                lambda: skimage_profile(small, opencv.erode, opencv.dilate),
                "OpenCV and scikit-image",
            ),
        },
    )
    large = np.pad(small, ((0, 1088), (0, 880), (0, 0)), mode="symmetric")
    yield Case("Profile, 1600 x 1280 x 3, 4 disks", lambda: profile(large))

    X, y, _ = hsi.labelled_pixels(scene[:145, :145], hsi.load_indian_pines().labels)
    steps = hsi.Pixelwise(PCA(3)), hsi.MorphologicalProfile(RADII)
    model = make_pipeline(*steps, hsi.ForestClassifier(10, random_state=0)).fit(X[::10], y[::10])
    for cube in (scene, np.tile(scene, (10, 1, 1))):
        yield Case(
            f"Map with a profile, {len(cube)} x 400 x 200",
            lambda cube=cube: hsi.predict_map(model, cube, progress=False),
        )
