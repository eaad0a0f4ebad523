"""Print the table of docs/accuracy.md: overall accuracy of each model on each test.

Run as ``python -m benchmarks.accuracy [test ...] [model ...]``; by default all.
``enmap`` and ``disjoint`` are skipped unless SK_HSI_DATA names their folder.
"""

import os
import re
import sys
from pathlib import Path

import numpy as np
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sk_hsi as hsi

from .harness import Case

DATA = Path(os.environ.get("SK_HSI_DATA", ""))


def pines(cv):
    scene = hsi.load_indian_pines()
    X, y, _ = hsi.labelled_pixels(scene.cube, scene.labels)
    return X, y, list(cv.split(X, y))


def blocks():
    return pines(hsi.SpatialShuffleSplit(10, train_size=0.4, block_size=15, buffer=3))


def blocks_test_buffer():
    """Draw the same blocks' worth, but take the buffer out of the test pixels."""
    X, y, splits = pines(hsi.SpatialShuffleSplit(10, train_size=0.6, block_size=15, buffer=3))
    return X, y, [split[::-1] for split in splits]


def enmap():
    paths = sorted((DATA / "enmap_potsdam/images").glob("*.tif"))
    if not paths:
        return None
    labels = [hsi.read_labels(path.parents[1] / "labels" / path.name) for path in paths]
    X, y, tiles = hsi.labelled_pixels([hsi.read_cube(path) for path in paths], labels)
    return X, y, list(GroupKFold(5).split(X, y, tiles))


def disjoint():
    if not (path := DATA / "indian_pines_splits/derived_disjoint_split.npz").is_file():
        return None
    X, y, _ = pines(hsi.PerClassSplit(1, 1))
    with np.load(path) as maps:
        return X, y, [[np.flatnonzero(maps[side][X.row, X.col]) for side in ("train", "test")]]


TESTS = {
    "blocks": blocks,
    "blocks_test_buffer": blocks_test_buffer,
    "enmap": enmap,
    "disjoint": disjoint,
    "fifty": lambda: pines(hsi.PerClassSplit(50, n_if_small=15)),
    "ten": lambda: pines(hsi.PerClassSplit(10)),
}


def models():
    return {
        "svm": make_pipeline(StandardScaler(), hsi.SVMClassifier(C=100)),
        "default": hsi.SpectralSpatialClassifier(),
        "mlp": hsi.SpectralMLPClassifier(random_state=0),
        "spectral_cnn": hsi.SpectralCNNClassifier(random_state=0),
        # Patches that reach no further than the buffer.
        "patch_cnn": make_pipeline(
            hsi.MNF(20), hsi.PatchCNNClassifier(patch_size=7, random_state=0)
        ),
        **{"_".join(re.findall(r"\w+", name)): p for name, p in hsi.profile_pipelines().items()},
    }


def cases():
    scene = hsi.load_indian_pines()
    for name, cv in {
        "50 labels a class": hsi.PerClassSplit(50, 1, n_if_small=15),
        "half of the labels": hsi.SpatialShuffleSplit(1, buffer=0),
    }.items():
        X, y, [(train, _)] = pines(cv)
        yield Case(
            f"SpectralSpatialClassifier: fit on {name} and map Indian Pines",
            lambda X=X[train], y=y[train]: hsi.predict_map(
                hsi.SpectralSpatialClassifier().fit(X, y), scene.cube
            ),
        )


def main(words):
    known = models()
    if unknown := set(words) - {*TESTS, *known}:
        sys.exit(f"{sorted(unknown)} are not among {[*TESTS, *known]}.")
    for test in [word for word in words if word in TESTS] or TESTS:
        if (loaded := TESTS[test]()) is None:
            print(f"Skipped {test}: it is not in SK_HSI_DATA.", file=sys.stderr)
            continue
        X, y, splits = loaded
        for name in [word for word in words if word in known] or known:
            scores = 100 * cross_val_score(known[name], X, y, cv=splits, error_score="raise")
            print(f"| {test} | {name} | {scores.mean():.1f} ± {scores.std():.1f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
