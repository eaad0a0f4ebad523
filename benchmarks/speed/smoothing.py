"""Smoothing and voting. ``python -m benchmarks.speed.smoothing`` gives their accuracy."""

import numpy as np
import pandas as pd
from scipy import ndimage
from skimage.measure import label, regionprops_table
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sk_hsi as hsi

from ..data import available, enmap_folds, pines_pixels
from ..harness import Case, large_cube
from . import opencv


def pines_in_blocks(n_draws=5):
    """Train on 40% of the 15-pixel blocks, and test more than 3 pixels away from those."""
    X, y, _ = pines_pixels()
    splits = []
    for seed in range(n_draws):
        blocks = np.random.default_rng(seed).permutation(100).reshape(10, 10) < 40
        chosen = blocks.repeat(15, 0).repeat(15, 1)
        far = ~ndimage.maximum_filter(chosen, 7)
        splits.append([np.flatnonzero(mask[X.row, X.col]) for mask in (chosen, far)])
    return X, y, splits


def accuracies(model, X, y, splits):
    """Yield the scores on each split, with one fit shared by the three."""
    for train, test in splits:
        fitted = clone(model).fit(X[train], y[train])
        scores = {"alone": fitted.score(X[test], y[test])}
        for method in ("filter", "potts"):
            smoother = hsi.SpatialSmoother(FrozenEstimator(fitted), method=method)
            scores[method] = smoother.fit(X[train], y[train]).score(X[test], y[test])
        yield {name: 100 * score for name, score in scores.items()} | {"scale": smoother.scale_}


def main():
    models = {
        "SVM": make_pipeline(hsi.Pixelwise(StandardScaler()), hsi.SVMClassifier(C=100)),
        "MNF, forest": make_pipeline(hsi.MNF(20), hsi.ForestClassifier(random_state=0)),
    }
    print("| Scene | Classifier | Alone | Filter | Potts | `scale_` |\n|---|---|---|---|---|---|")
    scenes = {"Indian Pines": pines_in_blocks, "EnMAP Potsdam": enmap_folds}
    for scene, data in available(scenes, scenes):
        for name, model in models.items():
            means = pd.DataFrame(accuracies(model, *data)).mean()
            print(f"| {scene} | {name} | {' | '.join(f'{m:.1f}' for m in means)} |", flush=True)


def vote_by_hand(model, remover, cube):
    """Average the probabilities over each object with SciPy."""
    objects = ndimage.binary_fill_holes(cube[..., remover.band_] > remover.threshold_)
    ids, _ = ndimage.label(objects, np.ones((3, 3)))
    sums = [np.bincount(ids[objects], p) for p in model.predict_proba(cube[objects]).T]
    return np.where(objects, model.classes_[np.argmax(sums, axis=0)][ids], 0)


def table_by_hand(labels):
    """List objects and their commonest class with scikit-image."""

    def commonest(inside, classes):
        return np.bincount(classes[inside].astype(int)).argmax()

    names = ("label", "area", "centroid", "bbox")
    found = regionprops_table(label(labels > 0), labels, names, extra_properties=[commonest])
    return pd.DataFrame(found)


def cases():
    pines = hsi.load_indian_pines()
    X, y, _ = hsi.labelled_pixels(large_cube(145, 145), pines.labels)
    model = make_pipeline(hsi.MNF(20), LinearDiscriminantAnalysis())
    models = {"no smoothing": model}
    models |= {method: hsi.SpatialSmoother(model, method=method) for method in ("filter", "potts")}
    for name, one in models.items():
        one.fit(X, y)
        for rows in (256, 2560):
            yield Case(
                f"Map {rows} x 400 x 200, {name}",
                lambda one=one, rows=rows: hsi.predict_map(one, large_cube(rows), progress=False),
            )
    made = hsi.make_potatoes(40, shape=(20, 16), n_bands=32, random_state=0)
    X, y, _ = hsi.labelled_pixels(made.cubes, made.labels)
    vote = hsi.ObjectVote(make_pipeline(hsi.BackgroundRemover(), LinearDiscriminantAnalysis()))
    remover, classifier = vote.fit(X, y).estimator_
    belt = np.tile(np.hstack(made.cubes), (50, 1, 1))
    yield Case(
        "Map 2,000 simulated potatoes, no vote",
        lambda: hsi.predict_map(vote.estimator_, belt, progress=False),
    )
    yield Case(
        "Vote on 2,000 simulated potatoes",
        lambda: hsi.predict_map(vote, belt, progress=False),
        {"SciPy": lambda: vote_by_hand(classifier, remover, belt)},
    )
    labels = hsi.predict_map(vote.estimator_, belt, progress=False)
    yield Case(
        "Table of 2,000 objects",
        lambda: hsi.object_table(labels),
        {
            "scikit-image": lambda: table_by_hand(labels),
            **opencv.peer(lambda: opencv.object_table(labels)),
        },
    )


if __name__ == "__main__":
    main()
