"""Targets, anomalies and unmixing."""

import numpy as np
import spectral
from scipy.optimize import nnls

import sk_hsi as hsi

from ..harness import Case, large_cube


def nnls_loop(X, endmembers):
    """Unmix row by row, with a heavily weighted equation for the sum."""
    system = np.vstack([endmembers.T, np.full(len(endmembers), 1e4)])
    return np.array([nnls(system, row)[0] for row in np.c_[X, np.full(len(X), 1e4)]])


def cases():
    cube = large_cube()
    X = cube.reshape(-1, 200)
    for method, name in (("ace", "ACE"), ("matched_filter", "Matched filter")):
        detector, peer = hsi.TargetDetector(X[5000], method), getattr(spectral, method)
        yield Case(
            f"{name}, fit and score, 512 x 400 x 200",
            lambda detector=detector: detector.fit(X).decision_function(X),
            {"Spectral Python": lambda peer=peer: peer(cube, X[5000])},
        )
    yield Case(
        "Spatial anomalies, fit and map, 512 x 400 x 200",
        lambda: hsi.predict_map(
            hsi.AnomalyDetector().fit(hsi.to_pixels(cube)), cube, method="score_samples"
        ),
    )
    rows = X[:50_000]
    unmixer = hsi.LinearUnmixer(6).fit(rows)
    yield Case(
        "Unmixing, 50,000 x 200, 6 endmembers",
        lambda: unmixer.transform(rows),
        {"A loop over nnls": lambda: nnls_loop(rows, unmixer.endmembers_)},
    )
