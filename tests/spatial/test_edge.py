import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA

import sk_hsi as hsi
from sk_hsi.core._workspace import SHARED


def by_the_paper(image, guide, sigma_s, sigma_r):
    """Gastal and Oliveira's equations 11, 14 and 21, a pixel at a time."""
    out = image.copy()
    for n in (1, 2, 3):
        sigma = sigma_s * np.sqrt(3) * 2 ** (3 - n) / np.sqrt(4**3 - 1)
        a = np.exp(-np.sqrt(2) / sigma)
        for values, edges in [(out, guide), (out.swapaxes(0, 1), guide.swapaxes(0, 1))]:
            for line, edge in zip(values, edges, strict=True):
                pairs = [(i, i - 1) for i in range(1, len(line))]
                for i, j in pairs + [pair[::-1] for pair in pairs[::-1]]:
                    share = a ** (1 + sigma_s / sigma_r * np.linalg.norm(edge[i] - edge[j]))
                    line[i] = (1 - share) * line[i] + share * line[j]
    return out


def two_fields(n_bands=4):
    cube = np.random.default_rng(0).normal(size=(12, 14, n_bands))
    cube[:, 7:] += 100
    return cube


def test_it_equals_the_papers_recursion():
    cube = np.random.default_rng(0).normal(size=(7, 9, 35)).cumsum(axis=1)
    X = hsi.to_pixels(cube)
    guide = PCA(5, svd_solver="full").fit_transform(np.asarray(X)).reshape(7, 9, 5)
    steps = [np.linalg.norm(np.diff(guide, axis=axis), axis=2).ravel() for axis in (0, 1)]
    unit = 1.8 * np.median(np.concatenate(steps))
    expected = [by_the_paper(cube, guide, scale, unit * np.sqrt(scale)) for scale in (2, 8)]
    step = hsi.EdgePreservingFilter((0, 2, 8))
    assert_allclose(hsi.to_cube(step.fit_transform(X)), np.dstack([cube, *expected]), atol=1e-9)
    assert step.get_feature_names_out()[[0, 35, 104]].tolist() == [
        "x0",
        "x0_smooth2",
        "x34_smooth8",
    ]


@pytest.mark.parametrize("units", [1e-6, 1, 1e6])
def test_noise_goes_and_edges_stay_in_any_units(units):
    X = hsi.to_pixels(two_fields() * units)
    out = np.asarray(hsi.to_cube(hsi.EdgePreservingFilter(10).fit_transform(X))) / units
    errors = out - np.where(np.arange(14) < 7, 0, 100)[:, None]
    assert errors.std() < 0.25  # the noise was 1, and the edge 100


def test_nothing_crosses_a_line_without_data():
    cube = two_fields()
    cube[5] = np.nan
    step = hsi.EdgePreservingFilter(10).fit(hsi.to_pixels(cube))
    whole, top = (np.asarray(step.transform(hsi.to_pixels(part))) for part in (cube, cube[:5]))
    assert_allclose(whole[: len(top)], top)


def test_one_scale_keeps_the_wavelengths():
    X = hsi.to_pixels(hsi.Cube(two_fields(), [400, 500, 600, 700]))
    assert_allclose(hsi.EdgePreservingFilter(3).fit_transform(X).wavelengths, X.wavelengths)
    assert hsi.EdgePreservingFilter().fit_transform(X).wavelengths is None


@pytest.mark.parametrize("scales", [[], [-1], [np.nan], [[1, 2]]])
def test_bad_scales_are_named(scales):
    with pytest.raises(ValueError, match="scales must be"):
        hsi.EdgePreservingFilter(scales).fit(hsi.to_pixels(two_fields()))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_scattered_rows_of_a_tall_image_are_smoothed_as_in_one_piece(dtype, monkeypatch):
    rng = np.random.default_rng(0)
    cube = rng.normal(size=(200, 6, 19)).astype(dtype)
    cube[40:43, 2] = np.nan
    X = hsi.to_pixels(cube)
    step, rows = hsi.EdgePreservingFilter((0, 0.5, 2)).fit(X), rng.permutation(len(X))[:300]
    expected = np.asarray(step.transform(X))[rows]
    monkeypatch.setattr(SHARED, "strip_values", 7 * 6 * 19)
    assert_allclose(step.transform(hsi.to_pixels(cube)[rows]), expected, atol=1e-5)
