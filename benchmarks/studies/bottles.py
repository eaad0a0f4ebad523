"""Print, as Markdown, how well drink containers are classified from real raw mosaic frames.

Run as ``python -m benchmarks.studies.bottles``. Each of the two days is predicted by models that
were trained on the other, and the predictions are pooled. The background is left out.
"""

import sys

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.metrics import recall_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline

import sk_hsi as hsi

from ..data import FOLDER

SENSOR = hsi.MosaicSensor(3, [[717, 697, 733], [765, 749, 778], [660, 639, 678]], saturated=255)
NAMES = {1: "Metal", 2: "Glass", 3: "Plastic", 4: "Paper"}
SAMPLED = 0.05


def recordings():
    """Return the raw frames, a sample of the labels that were drawn on them, and their days."""
    if not (paths := sorted(FOLDER.glob("bottle_mosaics/frames/*.png"))):
        sys.exit("The bottle frames are not in SK_HSI_DATA.")
    frames = [np.asarray(Image.open(path)) for path in paths]
    drawn = (hsi.read_labels(path.parents[1] / "labels" / path.name) for path in paths)
    rng = np.random.default_rng(0)
    labels = [np.where(rng.random(one.shape) < SAMPLED, one, 0) for one in drawn]
    return frames, labels, np.array([path.name[:8] for path in paths])


def print_row(name, recalls, pixels):
    cells = 100 * np.r_[np.average(recalls, weights=pixels), np.mean(recalls), recalls]
    print(f"| {name} |", " | ".join(f"{cell:.1f}" for cell in cells), "|", flush=True)


def main():
    frames, labels, days = recordings()
    cubes = [SENSOR.demosaic(frame) for frame in frames]
    X, y, frame = hsi.labelled_pixels(cubes, [SENSOR.cube_labels(one) for one in labels])
    pixels = pd.Series(y).value_counts().sort_index().to_numpy()
    print(f"{len(frames)} frames, {len(y):,} pixels.\n")
    print("| Model | Overall | Mean of classes |", " | ".join(NAMES.values()), "|")
    print("|---" * (3 + len(NAMES)) + "|")
    print_row("Always the commonest class", np.eye(len(NAMES))[pixels.argmax()], pixels)

    scores = hsi.compare_terrain_classifiers(frames, labels, sensor=SENSOR, groups=days)
    for (classifier, features), table in scores.groupby(level=[0, 1]):
        print_row(f"Recipe: {classifier}, {features}", table["recall"], table["pixels"])

    for steps in ([], [hsi.SNV()], [hsi.SNV(), hsi.EdgePreservingFilter((3,))]):
        model = make_pipeline(*steps, hsi.ForestClassifier(10, max_samples=2000, random_state=0))
        predicted = cross_val_predict(model, X, y, groups=days[frame], cv=LeaveOneGroupOut())
        name = ", ".join([*(f"`{type(step).__name__}`" for step in steps), "forest"])
        print_row(f"Tutorial: {name}", recall_score(y, predicted, average=None), pixels)


if __name__ == "__main__":
    main()
