import numpy as np
import pytest
import pywt
from chemotools.scatter import MultiplicativeScatterCorrection, StandardNormalVariate
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import savgol_filter
from skimage.restoration import denoise_wavelet

import sk_hsi as hsi
from sk_hsi.preprocessing._spectral_noise import noise_floor


@pytest.fixture
def spectra(pines):
    return pines.cube.data.reshape(-1, 200)[::70]


@pytest.mark.parametrize(("dtype", "tolerance"), [("uint16", 1e-5), ("float64", 1e-10)])
@pytest.mark.parametrize(
    ("ours", "peer"),
    [(hsi.SNV, StandardNormalVariate), (hsi.MSC, MultiplicativeScatterCorrection)],
)
def test_scatter_correction_equals_chemotools(spectra, ours, peer, dtype, tolerance):
    train, test = spectra[::2].astype(dtype), spectra[1::2].astype(dtype)
    expected = peer().fit(train.astype(float)).transform(test.astype(float))
    assert_allclose(ours().fit(train).transform(test), expected, rtol=tolerance, atol=tolerance)


def test_flat_spectra(spectra):
    flat = np.full((1, 200), 0.1)
    assert_array_equal(hsi.SNV().fit_transform(flat), 0)
    assert_allclose(hsi.MSC().fit(spectra).transform(flat), spectra.mean())


@pytest.mark.parametrize(
    ("window", "order", "deriv"), [(11, 2, 0), (7, 3, 1), (15, 4, 2), (6, 2, 0)]
)
def test_savgol_equals_scipy(spectra, window, order, deriv):
    out = hsi.SavitzkyGolay(window, order, deriv=deriv, delta=2).fit_transform(spectra / 1.0)
    assert_allclose(out, savgol_filter(spectra / 1.0, window, order, deriv, 2), atol=1e-7)


@pytest.mark.parametrize("step", [hsi.SavitzkyGolay(), hsi.WaveletDenoiser(), hsi.SpikeRemover()])
def test_filters_stop_at_a_gap(step):
    wavelengths = np.r_[np.arange(400, 700, 10), np.arange(900, 1200, 10)]
    data = np.random.default_rng(0).normal(0, 0.01, (6, 6, 60))
    step.fit(hsi.to_pixels(hsi.Cube(data, wavelengths)))
    raised = data + 5 * (wavelengths > 800)
    before, after = (step.transform(hsi.to_pixels(d))[:, :30] for d in (data, raised))
    assert_allclose(before, after, atol=1e-12)


@pytest.mark.parametrize("n_rows", [1, 90])
@pytest.mark.parametrize("lengths", [(3,), (12,), (13,), (70, 4, 30)])
@pytest.mark.parametrize(
    ("window", "order", "deriv"), [(1, 0, 0), (6, 2, 0), (11, 2, 1), (25, 2, 0)]
)
def test_savgol_filters_each_run_of_bands_as_scipy_does(n_rows, lengths, window, order, deriv):
    rng = np.random.default_rng(0)
    runs = [rng.random((n_rows, n), np.float32) for n in lengths]
    wavelengths = np.concatenate([400 + 500 * i + np.arange(n) for i, n in enumerate(lengths)])
    X = hsi.to_pixels(hsi.Cube(np.hstack(runs)[None], wavelengths=wavelengths))
    out = hsi.SavitzkyGolay(window, order, deriv=deriv).fit_transform(X)
    expected = [savgol_filter(run, min(window, run.shape[1]), order, deriv) for run in runs]
    assert_allclose(out, np.hstack(expected), atol=1e-5)


def test_savgol_names_impossible_settings(spectra):
    with pytest.raises(ValueError, match="polyorder < window_length"):
        hsi.SavitzkyGolay(3, 5).fit(spectra)


def shrunk_by_pywavelets(X, wavelet, max_noise):
    rows = []
    for row in X:
        approximation, *details = pywt.wavedec(row, wavelet)
        noise = min((np.median(np.abs(details[-1])) / 0.6744897501960817) ** 2, max_noise)
        limits = [noise / np.sqrt(max(np.mean(d**2) - noise, 1e-300)) for d in details]
        kept = [pywt.threshold(d, t, "soft") for d, t in zip(details, limits, strict=True)]
        rows.append(pywt.waverec([approximation, *kept], wavelet)[: len(row)])
    return rows


@pytest.mark.parametrize(("wavelet", "n_bands"), [("db12", 200), ("sym4", 77), ("haar", 9)])
def test_spectral_wavelets_equal_a_loop_over_pywavelets(spectra, wavelet, n_bands):
    X = spectra[:60, :n_bands] + np.random.default_rng(0).normal(0, 900, (60, n_bands))
    step = hsi.WaveletDenoiser(wavelet).fit(X)
    (limit,) = step.max_noise_
    assert 0.7 < limit / 900**2 < 2.5
    assert_allclose(step.transform(X), shrunk_by_pywavelets(X, wavelet, limit), rtol=1e-7)
    # As stored by a version that learned no limit.
    del step.max_noise_
    assert_allclose(step.transform(X), shrunk_by_pywavelets(X, wavelet, np.inf), rtol=1e-7)


def error_left_by_wavelets(clean, level, n_fitted=None, wavelengths=None):
    """Return the error after denoising, as a multiple of the noise that was added."""
    noise = np.random.default_rng(0).normal(0, level * clean.mean(), clean.shape)
    X = hsi.to_pixels(hsi.Cube((clean + noise)[None], wavelengths))
    out = np.asarray(hsi.WaveletDenoiser().fit(X[:n_fitted]).transform(X))
    return np.sqrt(np.mean((out - clean) ** 2)) / noise.std()


@pytest.mark.parametrize("n_fitted", [1, 4, None])
@pytest.mark.parametrize("level", [0.002, 0.02, 0.1])
@pytest.mark.parametrize("every", [50, 17, 10, 4, 1])
def test_spectral_wavelets_add_no_error(spectra, every, level, n_fitted):
    assert error_left_by_wavelets(spectra[:, ::every], level, n_fitted) < 1.05


def test_spectral_wavelets_add_no_error_to_short_runs(spectra, pines):
    assert error_left_by_wavelets(spectra, 0.005, wavelengths=pines.cube.wavelengths) < 1.05


@pytest.mark.parametrize(
    ("n_bands", "n_fitted", "most"), [(200, 1, 0.5), (200, None, 0.5), (16, None, 0.85)]
)
def test_spectral_wavelets_denoise_smooth_spectra(n_bands, n_fitted, most):
    clean = 2 + np.sin(np.linspace(0, 3, n_bands) + np.linspace(0, 6, 100)[:, None])
    assert error_left_by_wavelets(clean, 0.05, n_fitted) < most


def test_spectral_wavelets_denoise_real_spectra_among_empty_rows(spectra):
    noise = np.random.default_rng(0).normal(0, 500, spectra.shape)
    step = hsi.WaveletDenoiser().fit(np.r_[spectra + noise, 0 * spectra])
    assert (step.transform(spectra + noise) - spectra).std() < 0.7 * noise.std()


@pytest.mark.parametrize("shape", [(400, 30), (30, 400), (100, 100)])
def test_the_noise_floor_ignores_shared_structure(shape):
    rng = np.random.default_rng(0)
    structure = 100 * rng.normal(size=(shape[0], 2)) @ rng.normal(size=(2, shape[1]))
    assert noise_floor(structure + rng.normal(0, 3, shape)) == pytest.approx(9, rel=0.2)


def test_spatial_wavelets_equal_scikit_image(pines):
    data = pines.cube.data[:101, :96, ::10] + np.random.default_rng(0).normal(0, 99, (101, 96, 20))
    out = hsi.WaveletDenoiser(axis="spatial", levels=2).fit_transform(hsi.to_pixels(data))
    expected = denoise_wavelet(data, wavelet="db12", wavelet_levels=2, channel_axis=2)
    assert_allclose(hsi.to_cube(out), expected, rtol=1e-7)


def test_spatial_wavelets_still_denoise_a_mostly_empty_image():
    data = np.random.default_rng(0).normal(1, 0.1, (64, 160, 2))
    data[:, 50:] = np.nan
    out = hsi.WaveletDenoiser("db2", axis="spatial").fit_transform(hsi.to_pixels(data))
    assert np.asarray(out).std() < 0.06
