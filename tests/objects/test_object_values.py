"""Objects that get a value from a regressor."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier, is_regressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sk_hsi as hsi
from sk_hsi.core._runner import predict_rows


def tray(seed):
    """Return a cube of twelve squares, their ids, and a map of values that vary within each."""
    rng = np.random.default_rng(seed)
    ids = np.zeros((19, 25), int)
    for number in range(12):
        top, left = 1 + 6 * (number // 4), 1 + 6 * (number % 4)
        ids[top : top + 4, left : left + 4] = number + 1
    values = np.where(ids, rng.uniform(0, 9, 13)[ids] + rng.normal(0, 0.3, ids.shape), np.nan)
    cube = np.linspace(0.5, 0.8, 5) + values[..., None] * [0, 0.01, 0.02, 0, -0.01]
    cube = np.nan_to_num(cube, nan=0.03) + rng.normal(0, 0.004, cube.shape)
    return cube.astype(np.float32), ids, values


def training(seed=0):
    cube, ids, values = tray(seed)
    return hsi.to_pixels(cube)[np.flatnonzero(ids)], values[ids > 0]


def means(plane, ids):
    return np.array([plane[ids == number].mean(axis=0) for number in range(1, 13)])


@pytest.mark.parametrize("inside", [False, True])
def test_object_mean_is_the_regressor_of_mean_spectra_and_mean_values(inside):
    (cube, ids, values), (new, _, _) = tray(0), tray(1)
    plain = make_pipeline(StandardScaler(), Ridge()).fit(means(cube, ids), means(values, ids))
    expected = plain.predict(means(new, ids))
    finder, steps = hsi.BackgroundRemover(), (StandardScaler(), Ridge())
    if inside:
        model = hsi.ObjectMean(make_pipeline(finder, *steps))
    else:
        model = make_pipeline(finder, hsi.ObjectMean(make_pipeline(*steps)))
    model.fit(*training())
    assert is_regressor(model)
    assert not is_classifier(model)
    assert not hasattr(model, "predict_proba")
    assert not hasattr(model, "classes_")
    plane = np.append(np.nan, expected)[ids]
    np.testing.assert_allclose(hsi.predict_map(model, new), plane, atol=1e-4)
    np.testing.assert_allclose(model.predict(hsi.to_pixels(new)), plane.ravel(), atol=1e-4)
    score = model.score(hsi.to_pixels(new), np.nan_to_num(values).ravel())
    assert score == pytest.approx(r2_score(values[ids > 0], plane[ids > 0]), abs=1e-4)


def test_object_vote_averages_the_values_of_pixels():
    (X, y), (new, ids, _) = training(), tray(1)
    pixels = KNeighborsRegressor().fit(np.asarray(X), y).predict(new.reshape(-1, 5))
    model = hsi.ObjectVote(make_pipeline(hsi.BackgroundRemover(), KNeighborsRegressor()))
    table = model.fit(X, y).object_table(new)
    assert list(table)[:4] == ["image", "object", "value", "pixels"]
    np.testing.assert_allclose(table["value"], means(pixels.reshape(ids.shape), ids), atol=1e-4)


class Grouped(LinearRegression):
    takes_groups = True

    def fit(self, X, y, groups=None):
        self.groups_ = groups
        return super().fit(X, y)


def test_a_regressor_gets_the_groups_of_the_objects():
    X, y = training()
    X.groups = X.row // 6
    model = hsi.ObjectMean(make_pipeline(hsi.BackgroundRemover(), Grouped())).fit(X, y)
    assert model.estimator_[-1].groups_.tolist() == [0] * 4 + [1] * 4 + [2] * 4


def test_masked_rows_get_no_value():
    (X, y), (new, ids, _) = training(), tray(1)
    model = make_pipeline(hsi.BackgroundRemover(), Ridge()).fit(X, y)
    values, masked = predict_rows(model, hsi.to_pixels(new))
    np.testing.assert_array_equal(np.isnan(values), ids.ravel() == 0)
    np.testing.assert_array_equal(masked, ids.ravel() == 0)
    assert np.isnan(predict_rows(model, hsi.to_pixels(new)[:3])[0]).all()


def test_the_quantity_is_saved_and_names_the_band_of_a_map(tmp_path):
    model = make_pipeline(hsi.BackgroundRemover(), hsi.ObjectMean(Ridge())).fit(*training())
    hsi.save_model(model, tmp_path / "a.skhsi", quantity="fat")
    hsi.save_model(hsi.load_model(tmp_path / "a.skhsi"), tmp_path / "b.skhsi")
    assert hsi.load_model(tmp_path / "b.skhsi").quantity_ == "fat"
    hsi.predict_map(tmp_path / "b.skhsi", tray(1)[0], tmp_path / "map.hdr")
    assert "fat" in (tmp_path / "map.hdr").read_text()


def test_object_table_averages_a_map_of_values():
    plane = np.array([[0, 1.5, np.nan, 0], [0, 0, np.nan, 0]])
    for table in (hsi.object_table(plane), hsi.object_table(values=plane)):
        assert table[["value", "pixels"]].to_numpy().tolist() == [[0.375, 4], [0, 2]]
    ids = [[0, 7, 7, 0], [0, 0, 3, 0]]
    np.testing.assert_array_equal(hsi.object_table(plane, objects=ids)["value"], [np.nan, 1.5])
    with pytest.raises(ValueError, match="For a map of values"):
        hsi.object_table(plane, objects="class")


def object_models():
    def ridge():
        return make_pipeline(hsi.SNV(), Ridge(0.01))

    # SNV is not linear, so it matters on which side of it the mean is taken.
    return [
        make_pipeline(hsi.BackgroundRemover(), hsi.ObjectMean(ridge())),
        hsi.ObjectMean(make_pipeline(hsi.BackgroundRemover(), StandardScaler(), ridge())),
        hsi.ObjectVote(make_pipeline(hsi.BackgroundRemover(), ridge())),
        make_pipeline(hsi.BackgroundRemover(), hsi.ObjectVote(KNeighborsRegressor())),
    ]


@pytest.mark.parametrize("model", [*object_models(), make_pipeline(hsi.ObjectFinder(), Ridge())])
def test_a_sorter_gives_the_values_of_the_whole_scan(model):
    scan = tray(1)[0][:-3]
    sorter = hsi.LineScanSorter(model.fit(*training()))
    live = pd.concat([*map(sorter.push, np.array_split(scan, 7)), sorter.flush()])
    whole = hsi.object_table(values=hsi.predict_map(model, scan))
    assert len(whole) == 12
    assert list(live) == list(whole) == list(sorter.flush())
    np.testing.assert_allclose(live.to_numpy(float), whole.to_numpy(float), atol=1e-4)


@pytest.mark.parametrize("model", object_models())
def test_a_graph_gives_a_value_for_each_object(model, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    pytest.importorskip("skl2onnx")
    cube, ids, _ = tray(1)
    model.fit(*training()).quantity_ = "fat"
    with pytest.warns(UserWarning, match="which pixels form each object"):
        assert hsi.export_onnx(model, tmp_path / "m.onnx")["quantity"] == "fat"
    inputs = {"spectra": cube.reshape(-1, 5), "objects": ids.ravel().astype("i4")}
    (values,) = runtime.InferenceSession(tmp_path / "m.onnx").run(None, inputs)
    np.testing.assert_allclose(values[:, 0], means(hsi.predict_map(model, cube), ids), atol=1e-3)


@pytest.mark.parametrize("wrapper", [hsi.ObjectMean, hsi.ObjectVote])
def test_rows_without_a_value_train_nothing(wrapper):
    X, y = training()
    known = X.row < 12
    model = wrapper(make_pipeline(hsi.BackgroundRemover(), Ridge()))
    expected = model.fit(X[known], y[known]).predict(X)
    np.testing.assert_allclose(model.fit(X, np.where(known, y, np.nan)).predict(X), expected)
    with pytest.raises(ValueError, match="no value to learn from"):
        model.fit(X, y * np.nan)


class Bounded(Ridge):
    def predict_interval(self, X, coverage=0.9):
        return self.predict(X)[:, None] * [1 - coverage, 1 + coverage]


def test_object_mean_passes_on_the_interval_of_its_regressor():
    model = hsi.ObjectMean(make_pipeline(hsi.BackgroundRemover(), StandardScaler(), Bounded()))
    X = hsi.to_pixels([tray(1)[0], tray(2)[0]])[::-7]
    expected = model.fit(*training()).predict(X)[:, None] * [0.5, 1.5]
    np.testing.assert_allclose(model.predict_interval(X, coverage=0.5), expected, atol=1e-4)
    assert not hasattr(hsi.ObjectMean(Ridge()), "predict_interval")
