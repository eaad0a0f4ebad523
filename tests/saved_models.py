"""Model files that every later release must open, with what they gave when they were saved.

``python -m tests.saved_models`` adds a file for each estimator that has none. Once released, a
file is never replaced: a change of fitted state or of a class's name needs a migration instead.
"""

from pathlib import Path

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import make_pipeline, make_union

import sk_hsi as hsi

from .estimators import ESTIMATORS

FOLDER = Path(__file__).parent / "data" / "models"
# A search is saved as its winner, and a sampler has nothing to give at prediction.
KEPT = {
    type(estimator).__name__: estimator
    for estimator in reversed(ESTIMATORS)
    if not type(estimator).__name__.endswith(("SearchCV", "DropRows"))
}


def pixels():
    """Return the simulated potatoes that the models were fitted on."""
    with np.load(FOLDER / "potatoes.npz") as data:
        cubes = [hsi.Cube(values, data["wavelengths"]) for values in data["cubes"]]
        return hsi.labelled_pixels(cubes, data["labels"])[:2]


def output(model, X):
    if isinstance(model, hsi.AnomalyDetector | hsi.TargetDetector):
        return model.decision_function(X[::20])
    method = next(m for m in ("predict_proba", "predict", "transform") if hasattr(model, m))
    return np.array(getattr(model, method)(X[::20]))


def main():
    if not FOLDER.exists():
        FOLDER.mkdir(parents=True)
        made = hsi.make_potatoes(4, shape=(10, 10), n_bands=16, random_state=0)
        cubes, wavelengths = np.array(made.cubes), made.cubes[0].wavelengths
        np.savez(FOLDER / "potatoes.npz", cubes=cubes, labels=made.labels, wavelengths=wavelengths)
    X, y = pixels()
    belt = make_pipeline(hsi.DeadPixelRepair(), hsi.SNV(), hsi.MNF(4), hsi.ForestClassifier(5))
    format_2 = make_pipeline(make_union(hsi.SNV(), hsi.MNF(2)), hsi.ForestClassifier(3))
    sensor = hsi.MosaicSensor(4, X.wavelengths)
    resampler = hsi.SpectralResampler(X.wavelengths[2:-2] + 2)
    others = {"SpectralResampler": resampler, "CalibrationTransfer": hsi.CalibrationTransfer()}
    for name, estimator in {**KEPT, **others, "belt": belt, "format_2": format_2}.items():
        if not (path := FOLDER / f"{name}.skhsi").exists():
            paired = name == "CalibrationTransfer"
            model = clone(estimator).fit(X, clone(resampler).fit_transform(X) if paired else y)
            model.expected_ = output(model, X)
            notes = {"class_names": {1: "sound"}, "sensor": sensor} if name == "belt" else {}
            hsi.save_model(model, path, **notes)


if __name__ == "__main__":
    main()
