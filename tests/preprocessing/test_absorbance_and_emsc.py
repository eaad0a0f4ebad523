import numpy as np
import pandas as pd
import pytest
from chemotools.physics import IntensityConversion
from chemotools.scatter import ExtendedMultiplicativeScatterCorrection
from numpy.testing import assert_allclose

import sk_hsi as hsi

RNG = np.random.default_rng(0)
SHAPE = 0.5 + 0.2 * np.sin(np.arange(40) / 2)
SPECTRA = RNG.uniform(0.5, 1.4, (20, 1)) * SHAPE + RNG.normal(0, 0.01, (20, 40))


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-12), ("float32", 1e-6)])
@pytest.mark.parametrize(
    ("ours", "peer"),
    [
        (hsi.Absorbance(), IntensityConversion("reflectance", "pseudoabsorbance")),
        *((hsi.EMSC(n), ExtendedMultiplicativeScatterCorrection(order=n)) for n in (0, 2, 5)),
    ],
)
def test_equals_chemotools(ours, peer, dtype, tolerance):
    out = ours.fit_transform(SPECTRA.astype(dtype))
    assert out.dtype == dtype
    assert_allclose(out, peer.fit_transform(SPECTRA), atol=tolerance)


def test_dark_and_flat_spectra_stay_finite():
    assert_allclose(hsi.Absorbance(0.01).fit_transform([[0.0, -0.2, 0.1]]), [[2, 2, 1]])
    baseline = np.polynomial.Polynomial.fit(range(40), SHAPE, 2)(np.arange(40))
    flat = np.outer([0, -0.2, 3], np.ones(40))
    assert_allclose(hsi.EMSC(reference=SHAPE).fit_transform(flat), [baseline] * 3)


def test_the_baseline_follows_wavelengths_across_a_gap():
    wavelengths = np.r_[1000:1200:10, 1600:1800:10]
    bent = pd.DataFrame([2 * SHAPE + (wavelengths / 1000) ** 2], columns=wavelengths)
    assert_allclose(hsi.EMSC(reference=SHAPE).fit_transform(bent), [SHAPE])


def test_too_few_bands_for_the_order_are_refused():
    with pytest.raises(ValueError, match="needs 4 bands"):
        hsi.EMSC().fit(SPECTRA[:, :3])
