import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from scipy.stats import norm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline

import sk_hsi as hsi
from sk_hsi import WavelengthSelector

NM = np.arange(1000, 1200, 10.0)


def spectra(n=90):
    """Return smooth spectra, their classes, and values."""
    rng, classes = np.random.default_rng(0), np.arange(n) % 3
    X = rng.normal(size=(n, 20)).cumsum(axis=1) + rng.normal(0, 0.5, (3, 20))[classes]
    return X, classes, X @ rng.normal(size=20) + rng.normal(size=n)


@pytest.mark.parametrize("count", [1, 4])
def test_values_get_scikit_learns_forward_selection(count):
    X, _, y = spectra()
    rows = np.arange(len(X))
    peer = SequentialFeatureSelector(
        LinearRegression(), n_features_to_select=count, cv=[(rows, rows)]
    )
    assert_array_equal(WavelengthSelector(count).fit(X, y).support_, peer.fit(X, y).support_)


def test_classes_get_the_forward_selection_of_a_discriminants_error():
    def score(model, X, y):
        inverse = np.linalg.inv(model.covariance_ * len(X) / (len(X) - 3))
        return -norm.cdf(-pdist(model.means_, "mahalanobis", VI=inverse) / 2).sum()

    X, y, _ = spectra()
    rows = np.arange(len(X))
    peer = SequentialFeatureSelector(
        LDA(store_covariance=True), n_features_to_select=5, scoring=score, cv=[(rows, rows)]
    )
    assert_array_equal(WavelengthSelector(5).fit(X, y).support_, peer.fit(X, y).support_)


def test_a_band_that_only_cancels_shading_beats_copies_and_constants():
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    shade = rng.normal(size=200)
    X = np.c_[np.ones(200), y + shade, y + shade, rng.normal(size=200), shade]
    X[:, 4] += rng.normal(0, 0.05, 200)
    assert WavelengthSelector(2).fit(X, y).order_.tolist() == [1, 4]


def test_more_bands_than_rows_or_columns():
    X, y, values = spectra(6)
    for target in (y, values):
        assert len(set(WavelengthSelector(10).fit(X, target).order_)) == 10
    assert WavelengthSelector(30).fit(X, y).support_.all()


def test_the_kind_of_target():
    X, y, values = spectra()
    targets = [y, y * 1.0, y.astype(str), values, (values * 10).astype(int), np.c_[values, y]]
    kinds = [WavelengthSelector(2).fit(X, target).target_ for target in targets]
    assert kinds == ["classes"] * 3 + ["values"] * 3
    assert WavelengthSelector(2, target="values").fit(X, y).target_ == "values"


def test_filters_average_their_bands_and_do_not_overlap():
    X, y, _ = spectra()
    step = WavelengthSelector(3, width=30).fit(pd.DataFrame(X, columns=NM), y)
    assert np.diff(step.wavelengths_).min() >= 30
    assert step.wavelengths_.min() >= 1010
    expected = [X[:, abs(NM - centre) <= 15].mean(axis=1) for centre in step.wavelengths_]
    assert_allclose(step.transform(X), np.transpose(expected))
    for width in (90, 500):
        with pytest.raises(ValueError, match="no room"):
            WavelengthSelector(3, width=width, wavelengths=NM).fit(X, y)
    with pytest.raises(ValueError, match="needs wavelengths"):
        WavelengthSelector(3, width=30).fit(X, y)


@pytest.mark.parametrize("width", [None, 30])
def test_a_saved_model_needs_only_the_chosen_bands(width, tmp_path):
    X, y, _ = spectra()
    cube = hsi.Cube(X.reshape(9, 10, 20) + 50, NM)
    model = make_pipeline(WavelengthSelector(3, width=width), LDA()).fit(hsi.to_pixels(cube), y + 1)
    hsi.save_model(model, path := tmp_path / "model.skhsi")
    needed = abs(NM[:, None] - model[0].wavelengths_).min(axis=1) <= (width or 0) / 2
    few = hsi.Cube(cube.data[..., needed], NM[needed])
    assert_array_equal(hsi.predict_map(path, few), hsi.predict_map(model, cube))
    with pytest.raises(ValueError, match="lacks"):
        hsi.predict_map(path, hsi.Cube(few.data[..., 1:], few.wavelengths[1:]))


@pytest.mark.parametrize("width", [None, 30])
@pytest.mark.parametrize(("target", "model"), [(1, LDA()), (2, LinearRegression())])
def test_the_curve_is_a_cross_validation_of_each_count(target, model, width):
    X, y, groups = spectra()[0], spectra()[target], np.arange(90) // 10
    step, cv = WavelengthSelector(3, width=width, wavelengths=NM), GroupKFold(3)
    curve = hsi.wavelength_curve(step, X, y, groups=groups, cv=cv)
    assert_array_equal(curve["wavelength"], NM[step.fit(X, y).order_])
    for count in (1, 2, 3):
        pipeline = make_pipeline(step.set_params(n_bands=count), model)
        expected = cross_val_score(pipeline, X, y, groups=groups, cv=cv).mean()
        assert curve.loc[count, "score"] == pytest.approx(expected)
    line = hsi.WavelengthCurveDisplay(curve).plot(Figure()).ax_.lines[0]
    assert_array_equal(line.get_ydata(), curve["score"])
