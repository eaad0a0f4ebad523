import numpy as np
import pandas as pd
import pytest
import spectral
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectFromModel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import sk_hsi as hsi
from sk_hsi.core._walk import check_image_is_kept

CASI = np.linspace(368, 1053, 144)
PAPER = {"visible": (0, 69), "red_edge": (70, 79), "nir1": (80, 110), "nir2": (111, 143)}


def table(n_bands, n_rows=80):
    return np.random.default_rng(0).normal(size=(n_rows, n_bands))


def columns(step):
    return {name: part.tolist() for name, part in step.regions_.items()}


def test_the_papers_division_of_casi(data_folder):
    X = np.load(data_folder / "houston2013_train" / "derived_houston_train.npz")["X"]
    by_wavelength = hsi.SpectralDivision(n_components=[5, 3, 3, 2], wavelengths=CASI).fit(X)
    by_band = hsi.SpectralDivision(None, PAPER, [5, 3, 3, 2], unit="band").fit(X)
    parts = [X[:, low : high + 1] for low, high in PAPER.values()]
    expected = [hsi.MNF(n).fit_transform(p) for n, p in zip([5, 3, 3, 2], parts, strict=True)]
    for step in (by_wavelength, by_band):
        assert_allclose(step.transform(X), np.hstack(expected))
        assert step.get_feature_names_out()[[4, 5]].tolist() == ["visible_mnf4", "red_edge_mnf0"]


def test_the_default_regions_on_casi_are_the_papers():
    step = hsi.SpectralDivision(wavelengths=CASI).fit(table(144))
    assert columns(step) == {name: list(range(a, b + 1)) for name, (a, b) in PAPER.items()}


def test_each_region_matches_spectral_python_with_neighbour_noise(pines):
    cube = np.asarray(pines.cube, float)[:60, :60]
    X = hsi.to_pixels(hsi.Cube(cube, pines.cube.wavelengths))
    step = hsi.SpectralDivision(n_components=2).fit(X)
    expected = []
    for part in step.regions_.values():
        data = cube[..., part]
        mnf = spectral.mnf(spectral.calc_stats(data), spectral.noise_from_diffs(data))
        expected.append(mnf.reduce(data, num=2).reshape(-1, 2))
    assert_allclose(np.abs(step.transform(X)), np.abs(np.hstack(expected)), atol=1e-5)


def test_the_order_of_the_bands_does_not_matter():
    X, wavelengths = table(40), np.linspace(400, 1700, 40)
    order = np.random.default_rng(1).permutation(40)
    for regions in (None, 3, [(None, 900), (800, None)]):
        first = hsi.SpectralDivision(PCA(2), regions, wavelengths=wavelengths).fit_transform(X)
        frame = pd.DataFrame(X[:, order], columns=wavelengths[order].astype(str))
        assert_allclose(hsi.SpectralDivision(PCA(2), regions).fit_transform(frame), first)


def test_a_sliver_joins_its_neighbour():
    step = hsi.SpectralDivision(wavelengths=[895, 950, 1000, 1050, 1200, 1300, 1400]).fit(table(7))
    assert columns(step) == {"nir2": [0, 1, 2, 3], "swir": [4, 5, 6]}


def test_equal_parts_without_wavelengths():
    step = hsi.SpectralDivision(n_components=3).fit(table(10))
    assert step.n_components_ == {"bands0-2": 3, "bands3-5": 3, "bands6-7": 2, "bands8-9": 2}


def test_band_numbers_are_the_cubes():
    cube = table(8).reshape(8, 10, 8)
    cube[..., 1] = np.nan
    for unit, expected in {"band": [1, 2, 3], "column": [2, 3, 4]}.items():
        step = hsi.SpectralDivision(regions={"a": (2, 4)}, unit=unit).fit(hsi.to_pixels(cube))
        assert columns(step) == {"a": expected}


def test_any_reducer(potato_pixels):
    X, y, _ = potato_pixels
    step = hsi.SpectralDivision(make_pipeline(hsi.SNV(), hsi.MNF()), 2, [2, 1]).fit(X)
    assert [reducer[-1].noise_ for reducer in step.reducers_.values()] == ["neighbours"] * 2
    assert step.transform(X).shape == (len(X), 3)
    step = hsi.SpectralDivision(hsi.ImportanceSelector(1, 3), {"a": (None, None)}).fit(X, y)
    (kept,) = step.reducers_["a"].get_support(indices=True)
    assert step.get_feature_names_out().tolist() == [f"a_x{kept}"]
    step = hsi.SpectralDivision(FunctionTransformer(np.diff), {"a": (0, 2)}, unit="band").fit(X)
    assert step.get_feature_names_out().tolist() == ["a_0", "a_1"]


def test_a_strategy_finds_each_regions_rank():
    rng = np.random.default_rng(0)
    bases = [np.linalg.qr(rng.normal(size=(30, rank)))[0] for rank in (2, 5)]
    X = np.hstack([rng.normal(size=(2000, basis.shape[1])) @ basis.T for basis in bases])
    step = hsi.SpectralDivision(PCA(), 2, "eigenvalues").fit(X + rng.normal(0, 0.01, X.shape))
    assert list(step.n_components_.values()) == [2, 5]


def test_searches_know_when_it_needs_the_image():
    check_image_is_kept(make_pipeline(StandardScaler(), hsi.SpectralDivision(PCA(2))))
    with pytest.raises(ValueError, match="SpectralDivision after it uses the image"):
        check_image_is_kept(make_pipeline(StandardScaler(), hsi.SpectralDivision()))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"regions": [(400, 700)]}, "no wavelengths"),
        ({"regions": [(20, 30)], "unit": "band"}, "must hold a band"),
        ({"regions": [(0, 3), (0, 3)], "unit": "band"}, "same range"),
        ({"regions": [1, 2, 3], "unit": "band"}, "must be .low, high."),
        ({"regions": 9}, "n_features=8"),
        ({"n_components": [1, 1]}, "must give each region"),
        ({"n_components": [1, 1, 1, 3]}, "must give each region"),
        ({"reducer": StandardScaler(), "n_components": 1}, "no single n_components"),
        ({"reducer": hsi.DeadPixelRepair()}, "Put it before"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        hsi.SpectralDivision(**arguments).fit(table(8))


@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("k", [None, 4])
def test_importance_selects_what_scikit_learn_would_from_our_forest(potato_pixels, splitter, k):
    X, y, _ = potato_pixels
    limits = {"threshold": -np.inf, "max_features": k} if k else {}
    forest = hsi.ForestClassifier(5, splitter=splitter, random_state=0)
    stock = SelectFromModel(forest, **limits).fit(np.asarray(X), y)
    step = hsi.ImportanceSelector(k, 5, splitter=splitter)
    out = step.fit_transform(X, y)
    assert_array_equal(step.get_support(), stock.get_support())
    assert_array_equal(out, stock.transform(np.asarray(X)))
    assert_array_equal(out.wavelengths, X.wavelengths[stock.get_support()])
    assert_array_equal(out.bands, stock.get_support(indices=True))


def test_importance_from_a_sample_finds_the_planted_features():
    X = table(12, 3000)
    step = hsi.ImportanceSelector(2, 20, max_samples=200).fit(X, X[:, 3] > X[:, 9])
    assert step.get_support(indices=True).tolist() == [3, 9]


def test_importance_refuses_too_many_features_and_one_class():
    with pytest.raises(ValueError, match="k=4, but X has n_features=3"):
        hsi.ImportanceSelector(4).fit(table(3), np.arange(80) % 2)
    with pytest.raises(ValueError, match="one class"):
        hsi.ImportanceSelector(1, 2).fit(table(3), np.ones(80))


def test_micrometres_are_not_taken_for_one_visible_region():
    X = np.random.default_rng(0).normal(size=(50, 20))
    with pytest.raises(ValueError, match="nanometres"):
        hsi.SpectralDivision(wavelengths=np.linspace(0.4, 2.5, 20)).fit(X)
