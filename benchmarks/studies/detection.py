"""Print how well anomalies and cover fractions are found in real scenes, as Markdown.

Run as ``python -m benchmarks.studies.detection``. SK_HSI_DATA must name a folder that holds
``detection`` and ``berlin_fractions``.
"""

import numpy as np
from scipy.io import loadmat
from sklearn.metrics import roc_auc_score

import sk_hsi as hsi

from ..data import FOLDER

COVERS = ["Low Vegetation", "Other", "Pavement", "Roof", "Soil", "Tree"]
# The library's second level of classes, in the order of its spectra.
LIBRARY_COVERS = np.repeat(
    ["Roof", "Pavement", "Low Vegetation", "Tree", "Soil", "Other"], [23, 7, 18, 13, 4, 10]
)


def anomalies():
    print("| Scene | AUC of RX | AUC of the spatial score |\n|---|---|---|")
    found = []
    for path in sorted((FOLDER / "detection").glob("abu-*.mat")):
        scene = loadmat(path)
        X, truth = hsi.to_pixels(scene["data"]), scene["map"].ravel()
        models = (hsi.AnomalyDetector(spatial=spatial).fit(X) for spatial in (False, True))
        found.append([roc_auc_score(truth, -model.score_samples(X)) for model in models])
        print("| {} | {:.3f} | {:.3f} |".format(path.stem, *found[-1]))
    print("| Mean | {:.3f} | {:.3f} |\n".format(*np.mean(found, axis=0)))


def fractions():
    folder = FOLDER / "berlin_fractions"
    X = hsi.to_pixels(hsi.read_cube(folder / "EnMAP_BerlinUrbanGradient.hdr"))
    library = hsi.read_spectra(folder / "SpecLib_BerlinUrbanGradient.sli")[0]
    truth = np.load(folder / "derived_fractions.npy")[X.row, X.col]
    covered = truth.sum(axis=1) > 0.95
    X, truth = X[covered], truth[covered]
    folds = list(hsi.SpatialKFold(5).split(X))

    def held_out(predict):
        out = np.full(truth.shape, np.nan)
        for train, test in folds:
            out[test] = predict(X[train], truth[train], X[test])
        return out

    def unmixed(model):
        return model.fit_transform(X)[:, np.argsort(model.materials_)]

    def regressed(train, known, test):
        return np.transpose([hsi.SpectralRegressor().fit(train, y).predict(test) for y in known.T])

    means = library.groupby(LIBRARY_COVERS).mean()
    methods = {
        "The training mean": lambda: held_out(lambda _, known, test: known.mean(axis=0)),
        "`LinearUnmixer`, the library's six means": lambda: unmixed(hsi.LinearUnmixer(means)),
        "`LinearUnmixer`, all 75 spectra": lambda: unmixed(
            hsi.LinearUnmixer(library, materials=LIBRARY_COVERS)
        ),
        "`SpectralRegressor`": lambda: held_out(regressed),
    }
    print(f"| RMSE on {len(X)} pixels | {' | '.join(COVERS)} | All |\n|{'---|' * 8}")
    for name, method in methods.items():
        squares = (method() - truth) ** 2
        errors = np.sqrt([*squares.mean(axis=0), squares.mean()])
        print(f"| {name} | {' | '.join(f'{error:.3f}' for error in errors)} |", flush=True)


if __name__ == "__main__":
    anomalies()
    fractions()
