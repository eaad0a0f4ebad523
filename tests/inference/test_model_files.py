import json
import os
import pickle
import warnings
from dataclasses import replace
from zipfile import ZipFile

import numpy as np
import pytest
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import RandomUnderSampler
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

import sk_hsi as hsi
from sk_hsi.inference._trust import UntrustedTypes

from ..estimators import ESTIMATORS, name_of
from ..fuzz_files import repack
from ..saved_models import FOLDER, KEPT, output, pixels

pytestmark = pytest.mark.filterwarnings("ignore")

STOCK = [
    RandomForestClassifier(3),
    make_pipeline(StandardScaler(), RandomUnderSampler(), SVC()),
    make_pipeline(make_union(hsi.MNF(2), hsi.SNV()), LinearDiscriminantAnalysis()),
    make_pipeline(hsi.MNF(3), KNeighborsClassifier()),
    CalibratedClassifierCV(GaussianNB(), cv=2),
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.skhsi"


@pytest.fixture
def small():
    return GaussianNB().fit([[0], [1], [8], [9]], [1, 1, 2, 2])


@pytest.mark.parametrize("estimator", [*ESTIMATORS, *STOCK], ids=name_of)
def test_a_loaded_model_makes_the_same_map(estimator, potatoes, potato_pixels, path, monkeypatch):
    X, y, _ = potato_pixels
    is_detector = isinstance(estimator, hsi.AnomalyDetector | hsi.TargetDetector)
    is_last = is_detector or is_classifier(estimator) or is_regressor(estimator)
    model = clone(estimator if is_last else make_pipeline(estimator, GaussianNB()))
    target = y / 2 if is_regressor(estimator) else np.array(list("_abcd"))[y]
    hsi.save_model(model.fit(X, target), path)
    monkeypatch.setattr(pickle, "load", None)
    monkeypatch.setattr(pickle, "loads", None)
    loaded, cube = hsi.load_model(path), potatoes.cubes[1]
    monkeypatch.undo()
    method = "decision_function" if is_detector else "predict"
    assert_array_equal(*(hsi.predict_map(m, cube, method=method) for m in (loaded, model)))


@pytest.mark.parametrize("name", ["KNN", "LOF", "HBOS", "PCA", "MCD", "OCSVM", "COPOD", "SOS"])
def test_pyod_detectors_are_saved(name, potato_pixels, path):
    detector = getattr(pytest.importorskip(f"pyod.models.{name.lower()}"), name)()
    X = np.asarray(potato_pixels[0])[::4, :8]
    step = hsi.OutlierRemover(detector).fit(X)
    hsi.save_model(step, path)
    assert_array_equal(hsi.load_model(path).outlier_scores(X), step.outlier_scores(X))


def test_a_search_is_saved_as_its_winner_with_its_bands(potatoes, path):
    cubes = [hsi.Cube(cube.data, cube.wavelengths, bad_bands=[3]) for cube in potatoes.cubes]
    X, y, _ = hsi.labelled_pixels(cubes, potatoes.labels)
    search = hsi.PipelineSearchCV(GaussianNB(), {}, cv=3).fit(X, y)
    hsi.save_model(search, path, class_names=potatoes.class_names)
    hsi.save_model(hsi.load_model(path), path)
    loaded, cube = hsi.load_model(path), potatoes.cubes[0]
    assert isinstance(loaded, GaussianNB)
    assert loaded.class_names_ == potatoes.class_names
    assert_array_equal(loaded.saved_wavelengths_, np.delete(cube.wavelengths, 3))
    assert_array_equal(hsi.predict_map(loaded, cube), hsi.predict_map(search, cube))


def test_given_wavelengths_guard_a_stock_model(small, path):
    hsi.save_model(small, path, wavelengths=[500])
    with pytest.raises(ValueError, match="differ"):
        hsi.predict_map(hsi.load_model(path), hsi.Cube(np.ones((1, 1, 1)), [600]))


def test_a_model_that_recorded_micrometres_takes_the_same_cube(potatoes, potato_pixels, path):
    (X, y, _), cube = potato_pixels, potatoes.cubes[0]
    steps = make_pipeline(hsi.BandSelector(bad_bands=[0]), hsi.PLSDAClassifier(2))
    expected = hsi.predict_map(clone(steps).fit(X, y), cube)
    hsi.save_model(steps.fit(replace(X, wavelengths=X.wavelengths / 1000), y), path)
    assert_array_equal(
        hsi.predict_map(path, hsi.Cube(cube.data, cube.wavelengths / 1000)), expected
    )


def test_a_selector_keeps_its_own_wavelengths(potato_pixels, path):
    X = potato_pixels[0]
    hsi.save_model(hsi.BandSelector(bad_bands=[0, 1]).fit(X), path)
    loaded = hsi.load_model(path)
    assert_array_equal(loaded.wavelengths_, X.wavelengths[2:])
    assert_array_equal(loaded.transform(X).wavelengths, X.wavelengths[2:])


@pytest.mark.parametrize("as_array", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        GaussianNB(),
        hsi.PLSDAClassifier(2),
        make_pipeline(StandardScaler(), GaussianNB()),
        make_pipeline(hsi.SNV(), GaussianNB()),
    ],
    ids=name_of,
)
def test_a_new_fit_outdates_the_saved_bands(model, as_array, potatoes, path):
    def camera(bad, shift):
        cubes = [hsi.Cube(c.data, c.wavelengths + shift, bad_bands=bad) for c in potatoes.cubes]
        return cubes[0], *hsi.labelled_pixels(cubes, potatoes.labels)[:2]

    _, X, y = camera([3], 0)
    hsi.save_model(hsi.PipelineSearchCV(model, {}, cv=2).fit(X, y), path)
    cube, X, y = camera([20], 300)
    X, loaded = np.asarray(X) if as_array else X, hsi.load_model(path)
    with pytest.raises(ValueError, match="differ"):
        hsi.predict_map(pickle.loads(pickle.dumps(loaded)), cube)
    expected = hsi.predict_map(clone(model).fit(X, y), cube)
    assert_array_equal(hsi.predict_map(loaded.fit(X, y), cube), expected)
    hsi.save_model(loaded, path)
    assert_array_equal(hsi.predict_map(path, cube), expected)


def test_a_reference_file_travels_with_the_model(potatoes, potato_pixels, path):
    X, y, _ = potato_pixels
    hsi.write_cube(path.with_name("white.hdr"), np.full((3, 14, 32), 2, "f4"))
    calibrator = hsi.ReflectanceCalibrator(hsi.read_cube(path.with_name("white.hdr")))
    model = make_pipeline(calibrator, GaussianNB()).fit(X, y)
    expected = hsi.predict_map(model, potatoes.cubes[0])
    hsi.save_model(model, path)
    path.with_name("white.img").unlink()
    loaded = hsi.load_model(path)
    assert_array_equal(hsi.predict_map(clone(loaded).fit(X, y), potatoes.cubes[0]), expected)


def test_a_model_with_its_sensor_takes_raw_frames(path):
    sensor, frame = hsi.MosaicSensor(2), np.random.default_rng(0).integers(1, 200, (8, 12), "u1")
    X = hsi.to_pixels(sensor.demosaic(frame))
    model = GaussianNB().fit(X, 1 + (np.asarray(X)[:, 0] > 100))
    with pytest.raises(ValueError, match="with its sensor"):
        hsi.predict_map(model, frame)
    hsi.save_model(model, path, sensor=sensor)
    assert_array_equal(hsi.predict_map(hsi.load_model(path), frame).ravel(), model.predict(X))
    files = [path.with_name(f"frame.{suffix}") for suffix in ("npy", "png", "tif")]
    np.save(files[0], frame)
    for file in files[1:]:
        Image.fromarray(frame).save(file)
    for labels in hsi.predict_map(path, [*files, hsi.read_cube(files[2])]):
        assert_array_equal(labels.ravel(), model.predict(X))
    with pytest.raises(ValueError, match="is an input"):
        hsi.predict_map(path, files[2], files[2])
    assert not np.asarray(sensor.replace(dark=hsi.read_cube(files[2])).demosaic(frame)).any()


def test_a_search_inside_a_pipeline_is_saved_as_its_winner(potato_pixels, path):
    X, y, _ = potato_pixels
    search = GridSearchCV(GaussianNB(), {"var_smoothing": [1e-9, 1]}, cv=2)
    model = make_pipeline(hsi.SNV(), search).fit(X, y)
    hsi.save_model(model, path)
    assert_array_equal(hsi.load_model(path).predict(X), model.predict(X))
    assert model[-1] is search
    with pytest.raises(ValueError, match=r"given wavelengths .* differ"):
        hsi.save_model(model, path, wavelengths=X.wavelengths + 100)


def test_code_is_refused_unless_trusted(path):
    model = FunctionTransformer(os.path.basename).fit([[1]])
    with pytest.raises(ValueError, match=r"path\.basename, which could run code"):
        hsi.save_model(model, path)
    assert not path.exists()
    hsi.save_model(model, path, trusted=[os.path.basename])
    with pytest.raises(UntrustedTypes, match=r"model\.skhsi .* could run code") as refusal:
        hsi.load_model(path)
    names = pickle.loads(pickle.dumps(refusal.value)).names
    assert names == [f"{os.path.__name__}.basename"]
    assert hsi.load_model(path, trusted=names).func is os.path.basename
    assert hsi.load_model(path, trusted=[os.path.basename]).func is os.path.basename


def test_other_files_are_named_as_such(small, path):
    hsi.save_model(small, path)
    whole = path.read_bytes()
    for content in (pickle.dumps(small), b"", whole[: len(whole) // 2]):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not written by save_model"):
            hsi.load_model(path)
    path.write_bytes(whole.replace(b"format 2", b"format 9"))
    with pytest.raises(ValueError, match="needs a later sk_hsi"):
        hsi.load_model(path)


def test_a_tree_that_points_outside_itself_is_refused(path):
    forest = RandomForestClassifier(1, bootstrap=False).fit([[0], [1]], [0, 1])
    forest.estimators_[0].tree_.children_left[0] = 10**6
    with pytest.raises(ValueError, match="points outside"):
        hsi.save_model(forest, path)


@pytest.mark.parametrize("name", sorted({*KEPT, *(path.stem for path in FOLDER.glob("*.skhsi"))}))
def test_released_files_give_what_they_gave(name):
    model = hsi.load_model(FOLDER / f"{name}.skhsi")
    scale = np.abs(model.expected_).max()
    assert_allclose(output(model, pixels()[0]), model.expected_, atol=1e-3 * scale)


def test_a_released_file_keeps_its_notes():
    model = hsi.load_model(FOLDER / "belt.skhsi")
    assert model.class_names_ == {1: "sound"}
    assert_array_equal(model.saved_wavelengths_, pixels()[0].wavelengths)
    assert hsi.predict_map(model, np.arange(96.0).reshape(8, 12)).shape == (2, 3)


def edit_schema(path, old, new):
    def change(members):
        assert old.encode() in members["schema.json"]
        members["schema.json"] = members["schema.json"].replace(old.encode(), new.encode())

    path.write_bytes(repack(path.read_bytes(), change))


def test_a_file_names_no_private_module_of_ours(potato_pixels, path):
    X, y, _ = potato_pixels
    model = make_pipeline(hsi.SNV(), hsi.PLSDAClassifier(2)).fit(X, y)
    hsi.save_model(model, path, sensor=hsi.MosaicSensor(2))
    for file in (path, FOLDER / "format_2.skhsi"):
        with ZipFile(file) as archive:
            assert archive.comment == b"sk_hsi model, format 2"
            schema = archive.read("schema.json")
        assert b'"__module__": "sk_hsi"' in schema
        assert b"sk_hsi." not in schema


def test_a_public_name_is_found_wherever_its_module_was(path):
    model = FunctionTransformer(hsi.to_pixels, hsi.SNV().transform, check_inverse=False).fit([[1]])
    hsi.save_model(model, path, trusted=[hsi.to_pixels, "sk_hsi.SNV.transform"])
    edit_schema(path, '"__module__": "sk_hsi"', '"__module__": "sk_hsi.gone._away"')
    with pytest.raises(UntrustedTypes) as refusal:
        hsi.load_model(path)
    assert refusal.value.names == ["sk_hsi.SNV.transform", "sk_hsi.to_pixels"]
    old_names = ["sk_hsi.gone._away.to_pixels", "sk_hsi.gone._away.SNV.transform"]
    for trusted in (old_names, refusal.value.names):
        assert hsi.load_model(path, trusted=trusted).func is hsi.to_pixels


@pytest.mark.parametrize("module", ["numpy", "numpy._core._multiarray_umath"])
def test_a_ufunc_loads_under_the_name_that_any_numpy_gave_it(module, path):
    hsi.save_model(FunctionTransformer(np.log1p).fit([[1]]), path)
    edit_schema(path, json.dumps(pickle.whichmodule(np.log1p, "log1p")), json.dumps(module))
    assert hsi.load_model(path).func is np.log1p
    edit_schema(path, '"log1p"', '"fromfile"')
    with pytest.raises(UntrustedTypes, match="fromfile"):
        hsi.load_model(path)


@pytest.mark.parametrize("module", ["sk_hsi.report", "sk_hsi_other._steps", "this"])
def test_a_file_cannot_choose_a_module(module, path):
    hsi.save_model(hsi.SNV().fit(np.eye(3)), path)
    edit_schema(path, '"__module__": "sk_hsi"', f'"__module__": {json.dumps(module)}')
    with pytest.raises(UntrustedTypes) as refusal:
        hsi.load_model(path)
    assert refusal.value.names == [f"{module}.SNV"]


@pytest.mark.parametrize(
    ("last", "warned"), [(hsi.PLSDAClassifier(2), []), (GaussianNB(), ["GaussianNB"])]
)
def test_only_stock_estimators_that_learn_warn_of_another_version(last, warned, path, monkeypatch):
    X, y = pixels()
    union = make_union(FrozenEstimator(hsi.SNV().fit(X)), make_pipeline(hsi.MNF(2)))
    model = Pipeline([("features", union), ("last", last)]).fit(X, y)
    expected = model.predict(X)
    del model.transform_input
    with monkeypatch.context() as patch:
        patch.setattr("sklearn.base.__version__", "1.5.0")
        hsi.save_model(model, path)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", InconsistentVersionWarning)
        loaded = hsi.load_model(path)
    assert [warning.message.estimator_name for warning in caught] == warned
    assert_array_equal(loaded.predict(X), expected)
    assert loaded.get_params()["transform_input"] is None


def test_a_model_that_holds_itself_is_refused(small, path):
    small.whole_ = small
    with pytest.raises(ValueError, match="refers back to itself"):
        hsi.save_model(small, path)
