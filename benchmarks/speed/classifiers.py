"""PLS-DA and the angle mapper beside their peers, on Indian Pines mirrored out."""

from functools import partial

import numpy as np
import spectral
from ikpls.numpy import PLS
from sklearn.cross_decomposition import PLSRegression

import sk_hsi as hsi

from ..harness import Case
from .forest import spectra


def plsda_cases(copies):
    frame, X, y = spectra(200)
    X, y = np.tile(X, (copies, 1)), np.tile(y, copies)
    targets = np.float32(y[:, None] == np.unique(y))
    ours, stock = hsi.PLSDAClassifier(20), PLSRegression(20, scale=False)
    kernel = PLS(algorithm=2, scale_X=False, scale_Y=False, dtype=np.float32)
    peers = {"ikpls, float32": partial(kernel.fit, X, targets, 20)}
    if copies == 1:
        peers["scikit-learn"] = partial(stock.fit, X, targets)
    yield Case(f"PLS-DA fit, {len(X):,} x 200", partial(ours.fit, X, y), peers)
    # We take the covariances in float64 whatever the input, so this peer does the same sums.
    precise = partial(PLS(algorithm=2, scale_X=False, scale_Y=False).fit, X, targets, 20)
    name = f"PLS-DA fit at equal precision, {len(X):,} x 200"
    yield Case(name, partial(ours.fit, X, y), {"ikpls, float64": precise})
    if copies == 1:
        for fit in (partial(ours.fit, X, y), *peers.values()):
            fit()
        peers = {
            "ikpls, float32": lambda: kernel.predict(frame, 20).argmax(axis=1),
            "scikit-learn": lambda: stock.predict(frame).argmax(axis=1),
        }
        yield Case(f"PLS-DA predict, {len(frame):,} x 200", partial(ours.predict, frame), peers)


def angle_case():
    frame, X, y = spectra(200)
    mapper = hsi.SpectralAngleClassifier().fit(X, y)
    means = mapper.references_.astype(np.float32)
    return Case(
        f"Spectral angle predict, 16 classes, {len(frame):,} x 200",
        partial(mapper.predict, frame),
        {"Spectral Python": lambda: spectral.spectral_angles(frame[None], means).argmin(axis=2)},
    )


def cases():
    yield from plsda_cases(1)
    yield from plsda_cases(20)
    yield angle_case()
