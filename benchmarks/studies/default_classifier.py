"""Print the error in percent of the default classifier and of plain ones on unseen images.

Run as ``python -m benchmarks.studies.default_classifier [test ...] [model ...]``; by default all.
A test is skipped unless SK_HSI_DATA names the folder that holds its data.
"""

import sys

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GroupKFold, LeaveOneGroupOut, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sk_hsi as hsi

from ..data import FOLDER, available, choose, enmap_folds


def salami():
    """Train on the fat and the meat of one day, and test on the other four."""
    if not (paths := sorted(FOLDER.glob("salami/*.mat"))):
        return None
    labels = []
    for path in sorted(FOLDER.glob("salami/*.png")):
        _, fat, meat = np.moveaxis(np.asarray(Image.open(path).convert("RGB")) > 0, 2, 0)
        labels.append((fat + 2 * meat) % 3)
    X, y, days = hsi.labelled_pixels([hsi.read_cube(path) for path in paths], labels)
    return X, y, [split[::-1] for split in LeaveOneGroupOut().split(X, y, days)]


def crowns():
    """Tell apart the eight species with most crowns, in three folds of whole plots."""
    if not (paths := sorted(FOLDER.glob("tree_crowns/HSI/*.tif"))):
        return None
    cubes, sheet = [hsi.read_cube(path) for path in paths], FOLDER / "tree_crowns/train_data.csv"
    shapes = sorted(FOLDER.glob("tree_crowns/ITC/*.shp"))
    labels = hsi.read_labels(shapes, like=cubes, sheet=sheet, on="indvdID", column="taxonID")
    X, y, plots = hsi.labelled_pixels(cubes, labels)
    common = pd.read_csv(sheet).drop_duplicates("indvdID")["taxonID"].value_counts().index[:8]
    kept = np.isin(y, [number for number, name in X.class_names.items() if name in common])
    return X[kept], y[kept], list(GroupKFold(3).split(y[kept], groups=plots[kept]))


def bottles():
    """Train on 2% of the containers' pixels of one day, and test on 2% of the other's."""
    if not (paths := sorted(FOLDER.glob("bottle_mosaics/frames/*.png"))):
        return None
    cubes, labels = [], []
    for path in paths:
        # Each 3 x 3 cell of the mosaic becomes one pixel.
        cells = np.asarray(Image.open(path)).reshape(340, 3, 340, 3)
        cubes.append(cells.swapaxes(1, 2).reshape(340, 340, 9))
        labels.append(np.asarray(Image.open(path.parents[1] / "labels" / path.name))[1::3, 1::3])
    X, y, frames = hsi.labelled_pixels(cubes, labels)
    kept = np.random.default_rng(0).random(len(y)) < 0.02
    days = np.array([path.name[:8] for path in paths])[frames[kept]]
    return X[kept], y[kept], list(LeaveOneGroupOut().split(days, groups=days))


TESTS = {"salami": salami, "crowns": crowns, "bottles": bottles, "enmap": enmap_folds}


def models():
    return {
        "default": hsi.SpectralSpatialClassifier(),
        "lda": LinearDiscriminantAnalysis(),
        "svm": make_pipeline(StandardScaler(), hsi.SVMClassifier(C=100)),
        "forest": hsi.ForestClassifier(random_state=0),
    }


def main(words):
    known = models()
    tests, names = choose(words, TESTS, known)
    for test, (X, y, splits) in available(TESTS, tests):
        for name in names:
            scores = cross_val_score(known[name], X, y, cv=splits, error_score="raise")
            print(f"| {test} | {name} | {100 - 100 * scores.mean():.1f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
