"""Maps: a line scan fed in small blocks, and a whole cube."""

from functools import partial

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline

import sk_hsi as hsi

from . import peers
from .harness import Case, large_cube

LINES = 512


def cases():
    made = hsi.make_potatoes(8, shape=(64, 320), n_bands=240, random_state=0)
    cubes = hsi.contaminate(np.vstack(made.cubes), random_state=0)
    belt, labels = np.asarray(cubes), np.vstack(made.labels)
    X, y, _ = hsi.labelled_pixels(belt, labels, ignore=None)
    steps = hsi.DeadPixelRepair(mask="camera"), hsi.SNV(), hsi.MNF(10)
    forest = {"n_estimators": 30, "min_samples_leaf": 3, "random_state": 0}
    model = make_pipeline(*steps, hsi.ForestClassifier(**forest)).fit(X[::16], y[::16])
    stock = RandomForestClassifier(**forest).fit(model[:-1].transform(X[::16]), y[::16])
    column, band = model[0].mask_.nonzero()
    left, right = np.maximum(column - 1, 0), np.minimum(column + 1, 319)
    mean, weights = model[2].mean_.astype("f4"), model[2].components_.T.astype("f4")

    def peer(block):
        block = block.copy()
        block[:, column, band] = (block[:, left, band] + block[:, right, band]) / 2
        return stock.predict((peers.snv(block.reshape(-1, 240)) - mean) @ weights)

    def scan(classify, lines, n_jobs=None):
        stock.n_jobs = n_jobs
        return [classify(belt[start : start + lines]) for start in range(0, LINES, lines)]

    for lines in (1, 8, 64):
        yield Case(
            f"{LINES} lines of 320 x 240 bands, {lines} at a time",
            partial(scan, partial(hsi.predict_map, model), lines),
            {
                "NumPy and scikit-learn": partial(scan, peer, lines),
                **({"The same, n_jobs=2": partial(scan, peer, lines, 2)} if lines > 8 else {}),
            },
            2,
        )

    cube = large_cube()
    X, y, _ = hsi.labelled_pixels(cube[:145, :145], hsi.load_indian_pines().labels)
    scene = make_pipeline(hsi.SNV(), hsi.MNF(10), hsi.ForestClassifier(**forest)).fit(X, y)
    whole = RandomForestClassifier(**forest, n_jobs=2).fit(scene[:-1].transform(X), y)
    centre, matrix = scene[1].mean_.astype("f4"), scene[1].components_.T.astype("f4")
    yield Case(
        "A 512 x 400 x 200 cube through SNV, MNF and a forest",
        lambda: hsi.predict_map(scene, cube),
        {
            "NumPy and scikit-learn": lambda: whole.predict(
                (peers.snv(cube.reshape(-1, 200)) - centre) @ matrix
            )
        },
        2,
    )
