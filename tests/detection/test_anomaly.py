import numpy as np
import pytest
import spectral
from numpy.testing import assert_allclose, assert_array_equal
from skimage.morphology import area_closing, area_opening
from sklearn.metrics import roc_auc_score

import sk_hsi as hsi
from sk_hsi.core import _runner
from sk_hsi.detection import _anomaly
from sk_hsi.detection._area import area_contrast


def two_fields():
    """Return two simulated fields, each with patches of the other, and where those lie."""
    odd = np.zeros((90, 100), bool)
    odd[10, 10] = odd[70, 80] = odd[30:33, 70:73] = odd[55:70, 15:30] = True
    is_bright = (np.arange(100) >= 50) ^ odd
    spectra = np.array([np.linspace(0.2, 0.3, 10), np.linspace(0.8, 0.5, 10)])
    return np.random.default_rng(0).normal(spectra[is_bright * 1], 0.01), odd


def scores_of(cube, **settings):
    model = hsi.AnomalyDetector(**settings).fit(hsi.to_pixels(cube))
    return hsi.predict_map(model, cube, method="score_samples")


def test_area_contrast_equals_scikit_images_top_hats():
    image = np.random.default_rng(0).integers(0, 9, (20, 17)).astype(float)
    found = area_contrast(image, np.ones(image.shape, bool), np.array([1, 12]))
    for contrast, area in zip(found, (1, 12), strict=True):
        opened, closed = (f(image, area + 1, 2) for f in (area_opening, area_closing))
        assert_allclose(contrast, 2 * image - opened - closed)


def test_a_table_gets_plain_rx():
    cube = two_fields()[0]
    X = cube.reshape(-1, 10)
    model = hsi.AnomalyDetector(0.05).fit(X)
    assert_allclose(model.score_samples(X), -spectral.rx(cube).ravel())
    assert_allclose(scores_of(cube, spatial=False), -spectral.rx(cube))
    assert (model.predict(X) == -1).sum() == 450


def test_bright_and_dark_patches_of_a_common_material_are_found():
    cube, odd = two_fields()
    scores = scores_of(cube)
    assert scores[odd].max() < np.quantile(scores[~odd], 0.02)
    assert roc_auc_score(odd.ravel(), -scores_of(cube, spatial=False).ravel()) < 0.7


def test_an_anomaly_outside_the_leading_components_is_found():
    rng = np.random.default_rng(0)
    cube = rng.normal(size=(40, 40, 12)) * np.repeat([1, 0.01], 6)
    cube[7, 9, -1] = 0.4
    assert scores_of(cube).argmin() == 7 * 40 + 9


def test_a_scene_without_noise():
    cube = np.ones((20, 20, 4))
    cube[3, 4, 0] = 2
    assert scores_of(cube).argmin() == 3 * 20 + 4


def test_no_data_is_no_anomaly_and_makes_none():
    cube, odd = two_fields()
    cube[20:24, 20:24] = cube[:, 90:] = np.nan
    scores = scores_of(cube)
    assert_array_equal(np.isnan(scores), np.isnan(cube[..., 0]))
    assert scores[odd].max() < np.nanmin(scores[15:29, 15:29])


def test_strips_and_other_rows_change_nothing_and_tiles_leave_no_seam(monkeypatch):
    cube = two_fields()[0]
    X = hsi.to_pixels(cube)
    model = hsi.AnomalyDetector(max_area=20).fit(X)
    whole = model.score_samples(X)
    assert_allclose(model.score_samples(X[::7]), whole[::7])
    assert np.mean(model.predict(X) == -1) == pytest.approx(0.01, abs=1e-3)
    monkeypatch.setattr(_runner, "STRIP_VALUES", 7000)
    assert_allclose(hsi.predict_map(model, cube, method="score_samples").ravel(), whole)
    monkeypatch.setattr(_anomaly, "TILE", 32)
    tiled = hsi.predict_map(model, cube, method="score_samples")
    # A long, thin patch of noise may run past a tile's margin.
    assert_allclose(tiled.ravel(), whole, atol=0.05 * np.ptp(whole))


def test_a_spatial_model_refuses_a_table():
    X = hsi.to_pixels(two_fields()[0])
    with pytest.raises(ValueError, match=r"Pass Pixels .* spatial=False"):
        hsi.AnomalyDetector().fit(X).score_samples(np.asarray(X))


def test_a_cube_with_no_data_gets_an_empty_map():
    cube = np.random.default_rng(0).normal(size=(12, 12, 6))
    model = hsi.AnomalyDetector().fit(hsi.to_pixels(cube))
    assert np.isnan(hsi.predict_map(model, cube * np.nan, method="score_samples")).all()
    assert hsi.predict_map(model, cube * np.nan).shape == (12, 12)
