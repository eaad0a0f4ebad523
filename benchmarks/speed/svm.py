"""The SVM beside its peers, on Indian Pines mirrored out with noise.

scikit-learn-intelex, and ONNX Runtime with skl2onnx, take part if they are installed.
"""

from functools import cache, partial
from importlib.util import find_spec

import numpy as np
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import sk_hsi as hsi

from ..harness import Case, large_cube

KINDS = {"ours": hsi.SVMClassifier, "scikit-learn": SVC}
if find_spec("sklearnex"):
    import sklearnex.svm

    KINDS["intelex"] = sklearnex.svm.SVC


@cache
def spectra(n_bands):
    """Return scaled and shuffled spectra with their classes, from six noisy copies of the scene."""
    labels = np.pad(hsi.load_indian_pines().labels, ((0, 290), (0, 145)), mode="symmetric")
    X = large_cube(*labels.shape)[labels > 0][:, np.linspace(0, 199, n_bands).astype(int)]
    rng = np.random.default_rng(0)
    # The first copy comes first, so that smaller tables hold no pixel twice.
    rows, cols = np.nonzero(labels)
    order = np.argsort(rng.random(len(X)) + ((rows >= 145) | (cols >= 145)))
    return StandardScaler().fit_transform(X[order]), labels[labels > 0][order]


def relabelled(X, y, n_classes):
    """Merge the 16 classes, or divide each by the brightness of one band."""
    if n_classes <= 16:
        return y % n_classes
    quarters = np.zeros(len(y), int)
    for label in np.unique(y):
        band = X[y == label, X.shape[1] // 4]
        quarters[y == label] = band.argsort().argsort() * 4 // len(band)
    return (4 * y + quarters) % n_classes


def training(n_rows, n_bands, n_classes=16, kernel="rbf"):
    X, y = (values[:n_rows] for values in spectra(n_bands))
    C, y = 1 if kernel == "linear" else 100, relabelled(X, y, n_classes)
    return {name: partial(kind(C=C, kernel=kernel).fit, X, y) for name, kind in KINDS.items()}


def fit_case(n_rows, n_bands, n_classes):
    fits = training(n_rows, n_bands, n_classes)
    name = f"SVM fit, {n_rows:,} x {n_bands}, {n_classes} classes"
    warm_up = training(100, n_bands)["ours"]
    return Case(name, fits.pop("ours"), fits, slow=n_rows > 10_000, warm_up=warm_up)


@cache
def fitted(n_bands, kernel):
    return {name: fit() for name, fit in training(2050, n_bands, kernel=kernel).items()}


def onnx_labels(svc, X):
    import onnxruntime
    import skl2onnx

    model = skl2onnx.to_onnx(svc, X[:1], options={"zipmap": False})
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return partial(session.run, ["label"], {"X": X})


def prediction_case(method, n_rows, n_bands, kernel="rbf"):
    X, models = spectra(n_bands)[0][-n_rows:], fitted(n_bands, kernel)
    calls = {name: partial(getattr(model, method), X) for name, model in models.items()}
    if method == "predict" and find_spec("onnxruntime") and find_spec("skl2onnx"):
        calls["ONNX Runtime"] = onnx_labels(models["scikit-learn"], X)
    return Case(f"SVM {method}, {kernel}, {n_rows:,} x {n_bands}", calls.pop("ours"), calls)


def cases():
    yield prediction_case("predict", 5000, 200)
    yield prediction_case("predict", 5000, 16)
    yield prediction_case("predict", 320, 200)
    yield prediction_case("predict", 5000, 200, "poly")
    yield prediction_case("predict", 5000, 200, "linear")
    yield prediction_case("decision_function", 5000, 200)
    yield fit_case(8200, 16, 16)
    for n_rows in (100, 1000, 8200, 50_000):
        for n_classes in (2, 16, 50):
            yield fit_case(n_rows, 200, n_classes)
