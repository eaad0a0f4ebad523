import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import nnls

import sk_hsi as hsi


def mixtures(count, n_bands=12, noise=0.0):
    rng = np.random.default_rng(count)
    endmembers = rng.random((count, n_bands))
    fractions = np.r_[np.eye(count), rng.dirichlet(np.full(count, 0.5), 200 - count)]
    return rng.normal(fractions @ endmembers, noise), endmembers, fractions


@pytest.mark.parametrize("count", [1, 2, 5, 12, 40])
@pytest.mark.parametrize("noise", [0.01, 1])
def test_equals_scipy(count, noise):
    X, endmembers, _ = mixtures(count, noise=noise)
    system = np.vstack([endmembers.T, np.full(count, 1e5)])
    expected = np.array([nnls(system, [*row, 1e5], maxiter=1000)[0] for row in X])
    model = hsi.LinearUnmixer(endmembers).fit(X)
    found = model.transform(X)
    assert found.min() >= 0
    assert_allclose(found.sum(axis=1), 1)
    assert_allclose(model.residual(X), ((expected @ endmembers - X) ** 2).mean(1) ** 0.5, atol=1e-6)
    # With more endmembers than bands, many mixtures are equally good.
    if count <= 12:
        assert_allclose(found, expected, atol=1e-6)


def test_the_spectra_of_one_material_are_added_up_even_if_repeated():
    X, endmembers, fractions = mixtures(3)
    library, names = endmembers[[0, 1, 2, 1]], ["soil", "grass", "soil", "grass"]
    for model in (
        hsi.LinearUnmixer(library, materials=names),
        hsi.LinearUnmixer(pd.DataFrame(library, names)),
    ):
        assert_allclose(model.fit_transform(X), fractions @ [[1, 0], [0, 1], [1, 0]], atol=1e-9)
        assert list(model.get_feature_names_out()) == ["soil", "grass"]


def test_a_model_with_a_library_from_a_file_is_saved_and_can_be_fitted_again(tmp_path):
    X, endmembers, fractions = mixtures(3)
    nm, names = np.arange(500, 1100, 50), pd.Series(["soil", "grass", "sand"], name="cover")
    pd.DataFrame(endmembers, names, nm).to_csv(tmp_path / "library.csv")
    library = hsi.read_spectra(tmp_path / "library.csv", label="cover")
    table = pd.DataFrame(X, columns=nm).iloc[:, ::2]
    for model in (hsi.LinearUnmixer(library), hsi.LinearUnmixer(library[0], materials=names)):
        hsi.save_model(model.fit(table), tmp_path / "model.skhsi")
        loaded = hsi.load_model(tmp_path / "model.skhsi")
        assert_allclose(loaded.transform(table), fractions, atol=1e-9)
        assert_allclose(loaded.fit_transform(table), fractions, atol=1e-9)
        assert list(loaded.materials_) == list(names)


def test_endmembers_from_labels_and_maps():
    X, endmembers, fractions = mixtures(3)
    model = hsi.LinearUnmixer().fit(np.r_[endmembers + 0.1, endmembers - 0.1], list("abcabc"))
    cube = X.reshape(10, 20, -1)
    found = hsi.predict_map(model, cube, method="transform")
    assert_allclose(found, fractions.reshape(10, 20, 3), atol=1e-9)
    assert_allclose(hsi.predict_map(model, cube, method="score_samples"), 0, atol=1e-9)


@pytest.mark.parametrize("count", [2, 5])
def test_a_count_finds_the_pure_rows(count):
    X, endmembers, _ = mixtures(count)
    assert_allclose(hsi.LinearUnmixer(count).fit(X).endmembers_, endmembers)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"endmembers": 14}, "Ask for fewer"),
        ({"endmembers": np.ones((12, 3))}, "Each row must be a spectrum"),
        ({"endmembers": np.ones((3, 12)), "materials": ["a"]}, "each of the 3"),
        ({"endmembers": 3, "materials": list("abc")}, "of a library"),
    ],
)
def test_refusals(settings, cause):
    with pytest.raises(ValueError, match=cause):
        hsi.LinearUnmixer(**settings).fit(mixtures(3)[0])
