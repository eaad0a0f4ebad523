import numpy as np
import pandas as pd
import pytest
import spectral
from numpy.testing import assert_allclose

import sk_hsi as hsi

CUBE = np.random.default_rng(0).random((12, 15, 8)).cumsum(axis=2)
X, TARGET, WAVELENGTHS = CUBE.reshape(-1, 8), np.linspace(3, 1, 8), np.arange(500.0, 900, 50)


def scores(target, table=X, y=None):
    return hsi.TargetDetector(target).fit(table, y).decision_function(table)


@pytest.mark.parametrize("method", ["ace", "matched_filter"])
def test_equals_spectral_python(method):
    model = hsi.TargetDetector(TARGET, method).fit(hsi.to_pixels(CUBE))
    found = hsi.predict_map(model, CUBE, method="decision_function")
    assert_allclose(found, getattr(spectral, method)(CUBE, TARGET), atol=1e-9)


def test_every_form_of_a_target():
    expected = scores(TARGET)
    for target in (list(TARGET), TARGET[None], TARGET[:, None], pd.Series(TARGET), {"a": TARGET}):
        assert_allclose(scores(target), expected)
    assert_allclose(scores([TARGET, X[0]]), np.c_[expected, scores(X[0])])
    assert_allclose(scores(None, y=np.arange(len(X)) < 3), scores(X[:3].mean(axis=0)))


def test_bands_are_joined_by_wavelength_or_by_their_number_in_the_cube():
    pixels = hsi.to_pixels(hsi.Cube(CUBE, WAVELENGTHS, bad_bands=[2]))
    expected = scores(np.delete(TARGET, 2), np.delete(X, 2, axis=1))
    assert_allclose(scores(TARGET, pixels), expected)
    assert_allclose(scores(pd.Series(TARGET, WAVELENGTHS)[::-1], pixels), expected)


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        (TARGET[:5], "5 bands, but X has 8"),
        (pd.Series(TARGET, WAVELENGTHS + 20), "differ .* SpectralResampler"),
        (TARGET * 1e4, "same unit"),
        (TARGET * np.nan, "NaN"),
        ([], "no spectrum"),
        (None, "Give the spectrum"),
    ],
)
def test_refusals(target, cause):
    with pytest.raises(ValueError, match=cause):
        scores(target, pd.DataFrame(X, columns=WAVELENGTHS))
