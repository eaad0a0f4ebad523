"""Regressors and the corrections that go before them, on simulated values."""

import contextlib
import io
from functools import partial

import numpy as np
from chemotools.physics import IntensityConversion
from chemotools.scatter import ExtendedMultiplicativeScatterCorrection
from ikpls.fast_cross_validation.numpy import PLS

import sk_hsi as hsi

from ..harness import Case, large_cube


def mixtures(n_rows, n_bands):
    """Return noisy mixtures of 30 smooth spectra, the amount of the first, and ten groups."""
    rng = np.random.default_rng(0)
    amounts = rng.random((n_rows, 30))
    X = amounts @ rng.normal(size=(30, n_bands)).cumsum(axis=1)
    return X + rng.normal(0, 0.1, X.shape), amounts[:, 0], np.arange(n_rows) % 10


def ikpls_errors(algorithm, X, y, folds):
    def squares(measured, predicted):
        return ((predicted - measured) ** 2).sum(axis=(1, 2))

    model = PLS(algorithm, scale_X=False, scale_Y=False)
    with contextlib.redirect_stdout(io.StringIO()):
        return model.cross_validate(X, y, 20, folds, squares, n_jobs=1, verbose=0)


def cases():
    for size in ((100, 100), (500, 700), (20_000, 200)):
        data, shape = mixtures(*size), "{:,} x {}".format(*size)
        yield Case(
            f"PLSRegressor, 20 counts on 10 folds, {shape}",
            partial(hsi.PLSRegressor().fit, *data),
            {f"ikpls, algorithm {n}": partial(ikpls_errors, n, *data) for n in (1, 2)},
        )
        model = hsi.SpectralRegressor()
        yield Case(f"SpectralRegressor, fit, {shape}", partial(model.fit, *data), slow=True)
    yield Case(f"SpectralRegressor, predict, {shape}", lambda: model.predict(data[0]))
    X = large_cube().reshape(-1, 200).clip(0.001)
    peer = IntensityConversion("reflectance", "pseudoabsorbance")
    yield Case(
        "Absorbance",
        lambda: hsi.Absorbance().fit_transform(X),
        {"chemotools": lambda: peer.fit_transform(X)},
    )
    yield Case(
        "EMSC",
        lambda: hsi.EMSC().fit_transform(X),
        {"chemotools": lambda: ExtendedMultiplicativeScatterCorrection().fit_transform(X)},
    )
