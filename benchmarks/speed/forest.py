"""The forest beside its peers, on Indian Pines mirrored out with noise.

scikit-learn-intelex and ONNX Runtime come with the ``peers`` extra, and are skipped without it.
"""

from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec

import numpy as np

import sk_hsi as hsi

from ..harness import Case, large_cube

STOCK = {"best": "RandomForestClassifier", "random": "ExtraTreesClassifier"}
TRAINERS = {"scikit-learn": "sklearn", "scikit-learn-intelex": "sklearnex"}
NAMES = {"best": "trees", "random": "extra trees"}
# A snapshot camera's 2048 x 1088 frame holds this many spectra of 16 bands.
FRAME_ROWS = 512 * 272


@cache
def spectra(n_bands):
    """Return a frame's worth of spectra, and the labelled spectra of one copy of the scene."""
    cube = large_cube(512, 272)[..., np.linspace(0, 199, n_bands).astype(int)]
    labels = hsi.load_indian_pines().labels
    return cube.reshape(-1, n_bands).copy(), cube[:145, :145][labels > 0], labels[labels > 0]


def peer_forest(package, n_trees, splitter):
    kind = getattr(import_module(f"{package}.ensemble"), STOCK[splitter])
    return kind(n_trees, n_jobs=2, random_state=0)


def training(n_trees, X, y, splitter="best"):
    ours = hsi.ForestClassifier(n_trees, splitter=splitter, random_state=0)
    peers = {
        f"{name}, 2 threads": partial(peer_forest(package, n_trees, splitter).fit, X, y)
        for name, package in TRAINERS.items()
        if find_spec(package)
    }
    job = f"Forest fit, {n_trees} {NAMES[splitter]}, {len(X):,} x {X.shape[1]}"
    return Case(job, partial(ours.fit, X, y), peers)


def onnx_session(stock):
    from onnxruntime import InferenceSession
    from skl2onnx import to_onnx

    row = np.zeros((1, stock.n_features_in_), np.float32)
    model = to_onnx(stock, row, options={"zipmap": False})
    return InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])


@cache
def fitted(n_trees, n_bands, splitter):
    """Return our forest, scikit-learn's and its ONNX copy, fitted on 2,050 or 10,249 spectra."""
    _, X, y = spectra(n_bands)
    step = 5 if n_bands == 200 else 1
    ours = hsi.ForestClassifier(n_trees, splitter=splitter, random_state=0)
    stock = peer_forest("sklearn", n_trees, splitter)
    for forest in (ours, stock):
        forest.fit(X[::step], y[::step])
    has_onnx = find_spec("onnxruntime") and find_spec("skl2onnx")
    return ours, stock, onnx_session(stock) if has_onnx else None


def prediction(method, n_rows, n_trees, n_bands, splitter="best"):
    X = spectra(n_bands)[0][:n_rows]
    ours, stock, session = fitted(n_trees, n_bands, splitter)

    def peer(n_jobs):
        return lambda: getattr(stock.set_params(n_jobs=n_jobs), method)(X)

    peers = {"scikit-learn, 2 threads": peer(2), "scikit-learn, 1 thread": peer(1)}
    if session is not None:
        output = "label" if method == "predict" else "probabilities"
        peers["ONNX Runtime"] = partial(session.run, [output], {"X": X})
    job = f"Forest {method}, {n_trees} {NAMES[splitter]}, {n_rows:,} x {n_bands}"
    return Case(job, lambda: getattr(ours, method)(X), peers)


def cases():
    for method in ("predict", "predict_proba"):
        yield prediction(method, 50_000, 100, 200)
        yield prediction(method, FRAME_ROWS, 10, 16)
    yield prediction("predict", 50_000, 100, 200, "random")
    for n_rows in (320, 2560):
        yield prediction("predict", n_rows, 100, 200)
        yield prediction("predict", n_rows, 10, 16)
    _, X, y = spectra(200)
    for splitter in STOCK:
        yield training(100, X[::2].copy(), y[::2], splitter)
    yield training(10, *spectra(16)[1:])
