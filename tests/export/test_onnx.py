import json
import subprocess
import sys

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, PowerTransformer, StandardScaler
from sklearn.svm import SVC, LinearSVC
from typer.testing import CliRunner

import sk_hsi as hsi
from sk_hsi.cli import app

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

WAVELENGTHS = np.linspace(500, 960, 24)
NAMES = np.array(["almond", "noix à coque", "shell"])


def scene(seed, offset=0.0):
    """Return a simulated cube of three overlapping classes, and its labels."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(1, 4, (20, 10))
    spectra = 0.5 + 0.1 * np.sin(np.arange(4)[:, None] + WAVELENGTHS / 60)
    values = spectra[labels] + rng.normal(0, 0.1, (20, 10, 24)) + offset
    return hsi.Cube(values.astype(np.float32), WAVELENGTHS), labels


def fitted(*steps, offset=0.0, n_classes=3):
    X, y, _ = hsi.labelled_pixels(*scene(0, offset))
    return make_pipeline(*steps).fit(X, NAMES[y % n_classes])


def table(cube):
    return np.asarray(cube, np.float32).reshape(-1, cube.shape[2])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


def run(path, spectra, **more):
    onnx.checker.check_model(path, full_check=True)
    return onnxruntime.InferenceSession(path).run(None, {"spectra": spectra, **more})


def assert_same(model, path, X):
    hsi.export_onnx(model, path)
    labels, second = run(path, X)
    assert labels.tolist() == model.predict(X).tolist()
    assert len(set(labels)) > 1
    if hasattr(model, "predict_proba"):
        np.testing.assert_allclose(second, model.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize(
    "step",
    [
        hsi.SNV(),
        hsi.MSC(),
        hsi.EMSC(),
        hsi.Absorbance(0.3),
        hsi.SavitzkyGolay(7, deriv=1),
        hsi.BandSelector(exclude=(600, 700)),
        hsi.SpectralIndex(["ndvi", "sr", "gndvi"]),
        hsi.MNF(4),
        hsi.MNFDenoiser(4),
        hsi.ICA(3),
        hsi.NWFE(3),
        hsi.SRDBinner(),
        hsi.ImportanceSelector(5),
        hsi.WavelengthSelector(4),
        hsi.WavelengthSelector(3, width=50),
        hsi.ComponentSelector(PCA()),
        hsi.SpectralDivision(PCA(2), 2),
        hsi.Pixelwise(PCA(4, whiten=True)),
        hsi.Pixelwise(LinearDiscriminantAnalysis()),
        PowerTransformer(),
        make_union(hsi.SNV(), PCA(2)),
    ],
    ids=lambda step: type(step).__name__,
)
def test_steps(step, path):
    X = table(scene(1)[0])
    X[0], X[1] = 0, 0.3
    assert_same(fitted(step, LogisticRegression()), path, X)


@pytest.mark.parametrize(("n_classes", "offset"), [(2, 0), (3, 3000)])
@pytest.mark.parametrize(
    "steps",
    [
        [hsi.PLSDAClassifier()],
        [hsi.ForestClassifier(6, random_state=0)],
        [hsi.ForestClassifier(5, max_depth=3, random_state=0)],
        [RandomForestClassifier(6, random_state=0)],
        [hsi.SVMClassifier()],
        [hsi.SVMClassifier(kernel="linear")],
        [hsi.SNV(), hsi.SVMClassifier(kernel="poly", coef0=1, break_ties=True)],
        [hsi.SNV(), SVC(kernel="sigmoid")],
        [SVC()],
        [CalibratedClassifierCV(hsi.SVMClassifier(), cv=2)],
        [hsi.SNV(), hsi.SpectralAngleClassifier("all", max_angle=0.9)],
        [LinearDiscriminantAnalysis()],
        [hsi.SNV(), RidgeClassifier()],
        [hsi.SNV(), LinearSVC()],
    ],
    ids=lambda steps: type(steps[-1]).__name__,
)
def test_classifiers(steps, n_classes, offset, path):
    model = fitted(*steps, offset=offset, n_classes=n_classes)
    X = table(scene(1, offset)[0]).astype(float)
    hsi.export_onnx(model, path)
    labels, second = run(path, X.astype(np.float32))
    assert labels.tolist() == model.predict(X).tolist()
    assert len(set(labels)) > 1
    if hasattr(model, "predict_proba"):
        np.testing.assert_allclose(second, model.predict_proba(X), atol=1e-4)
    elif isinstance(model[-1], hsi.SpectralAngleClassifier):
        np.testing.assert_allclose(
            second, np.cos(model[-1].angles(hsi.SNV().fit_transform(X))), atol=1e-4
        )
    else:
        expected = model.decision_function(X)
        np.testing.assert_allclose(second[:, 1] if n_classes == 2 else second, expected, atol=1e-4)


def test_network(path):
    pytest.importorskip("skorch")
    model = fitted(hsi.SpectralMLPClassifier((8, 8), dropout=0.1, max_epochs=5, learning_rate=0.02))
    assert_same(model, path, table(scene(1)[0]))


def test_the_default_regressor_with_two_targets(path):
    X, new = table(scene(0)[0])[:80], table(scene(1)[0])
    model = hsi.SpectralRegressor().fit(X, np.c_[X[:, 3] ** 2, np.sin(9 * X[:, 7])])
    assert set(model.members_["kind"]) == {"pls", "ridge", "kernel"}
    hsi.export_onnx(model, path)
    np.testing.assert_allclose(run(path, new)[0], model.predict(new), atol=1e-5)


@pytest.mark.parametrize("regressor", [Ridge(), PLSRegression(3), hsi.PLSRegressor()])
def test_regressors(regressor, path):
    X = table(scene(0)[0])
    model = make_pipeline(hsi.SNV(), regressor).fit(X, X[:, 3] * 2.0)
    hsi.export_onnx(model, path)
    np.testing.assert_allclose(run(path, X)[0][:, 0], model.predict(X), atol=1e-5)


def test_a_search_takes_all_of_the_cameras_bands_and_describes_them(path):
    cube, labels = scene(0)
    cube = hsi.Cube(np.asarray(cube), WAVELENGTHS, bad_bands=[0, 5])
    X, y, _ = hsi.labelled_pixels(cube, labels)
    steps = make_pipeline(hsi.Pixelwise(StandardScaler()), LogisticRegression())
    model = GridSearchCV(steps, {"logisticregression__C": [1, 2]}, cv=2).fit(X, y)
    returned = hsi.export_onnx(model, path, class_names={1: "nut", 2: "shell"})
    spectra = table(cube).copy()
    spectra[:, [0, 5]] = np.nan
    assert run(path, spectra)[0].tolist() == hsi.predict_map(model, cube).ravel().tolist()
    stored = {one.key: json.loads(one.value) for one in onnx.load(path).metadata_props}
    assert stored == returned
    assert stored["class_names"] == ["nut", "shell", "3"]
    assert stored["wavelengths"][4:7] == [580, None, 620]


def counts_and_references():
    rng = np.random.default_rng(2)
    dark, signal = rng.uniform(900, 1100, (10, 24)), rng.uniform(2000, 4000, (10, 24))
    signal[3, [0, 7, 8]] = signal[6, 23] = 0
    cube, labels = scene(1)
    return (
        hsi.Cube(np.rint(dark + signal * np.asarray(cube)), WAVELENGTHS),
        labels,
        dark + signal,
        dark,
    )


@pytest.mark.parametrize("inside", [False, True])
def test_calibration_by_column_with_dead_elements(inside, path):
    counts, labels, white, dark = counts_and_references()
    calibrator = hsi.ReflectanceCalibrator(white, dark)
    cube = counts if inside else calibrator.calibrate(counts)
    model = make_pipeline(*([calibrator] if inside else []), hsi.SNV(), hsi.PLSDAClassifier())
    model.fit(*hsi.labelled_pixels(cube, labels)[:2])
    metadata = hsi.export_onnx(model, path, **({} if inside else {"white": white, "dark": dark}))
    assert "lines of 10" in metadata["layout"]
    expected = model.predict_proba(hsi.to_pixels(cube))
    np.testing.assert_allclose(run(path, table(counts))[1], expected, atol=1e-4)
    with pytest.raises(Exception, match="Reshape"):
        run(path, table(counts)[:15])


def test_references_that_do_not_fit_are_refused(path):
    *_, white, dark = counts_and_references()
    model = fitted(hsi.PLSDAClassifier())
    with pytest.raises(ValueError, match="20 bands"):
        hsi.export_onnx(model, path, white=white[:, :20])
    with pytest.raises(ValueError, match="wavelengths"):
        hsi.export_onnx(model, path, white=hsi.Cube(white[None], WAVELENGTHS + 500))
    white[:, 4:16] = dark[:, 4:16]
    with pytest.raises(ValueError, match="bad or empty"):
        hsi.export_onnx(model, path, white=white, dark=dark)
    with pytest.raises(ValueError, match="not trained on reflectance"):
        hsi.export_onnx(fitted(hsi.PLSDAClassifier(), offset=3000), path, white=4000)
    with pytest.raises(ValueError, match="references of its own"):
        hsi.export_onnx(fitted(hsi.ReflectanceCalibrator(2), LinearSVC()), path, white=2)


def test_the_references_of_a_capture(tmp_path, path):
    hsi.make_trays(1, folder=tmp_path, random_state=0)
    cube = hsi.read_capture(tmp_path / "tray_000")
    X = hsi.to_pixels(cube)
    model = hsi.PLSDAClassifier(2).fit(X, X.row < 40)
    assert hsi.export_onnx(model, path, capture=tmp_path / "tray_000")["calibrates"]
    counts = table(hsi.read_cube(tmp_path / "tray_000/capture/tray_000.hdr"))
    np.testing.assert_allclose(run(path, counts)[1], model.predict_proba(X), atol=1e-4)
    with pytest.raises(ValueError, match="not both"):
        hsi.export_onnx(model, path, capture=tmp_path / "tray_000", white=1)


def tray(seed, foreign=False):
    """Return a simulated dark tray of 25 square objects, their classes and their numbers."""
    rng = np.random.default_rng(seed)
    numbers = np.kron(np.arange(1, 26).reshape(5, 5), np.pad(np.ones((4, 4), int), 2))
    classes = np.append(0, rng.integers(1, 4, 25))
    spectra = 0.6 + 0.03 * np.sin(classes[:, None] + WAVELENGTHS / 60)
    spectra[0] = 0.02
    if foreign:
        spectra[[3, 11]] = np.linspace(0.3, 0.9, 24)
    values = spectra[numbers] * rng.normal(1, 0.05, (40, 40, 24))
    return (
        hsi.Cube(values.astype(np.float32), WAVELENGTHS),
        classes[numbers],
        numbers.astype(np.int32),
    )


@pytest.mark.parametrize("pool", [hsi.ObjectVote, hsi.ObjectMean])
@pytest.mark.parametrize("classifier", [hsi.PLSDAClassifier(3), hsi.SVMClassifier()])
def test_objects(pool, classifier, path):
    X, y, _ = hsi.labelled_pixels(*tray(0)[:2])
    inner = make_pipeline(hsi.SNV(), StandardScaler(), classifier)
    model = make_pipeline(hsi.BackgroundRemover(), pool(inner)).fit(X, y)
    with pytest.warns(UserWarning, match=f"BackgroundRemover.*{pool.__name__}"):
        hsi.export_onnx(model, path)
    cube, _, numbers = tray(1)
    numbers, spectra = numbers.ravel(), table(cube)
    labels, shares = run(path, spectra, objects=numbers)
    rows = np.unique(numbers, return_index=True)[1][1:]
    assert labels.tolist() == model.predict(hsi.to_pixels(cube))[rows].tolist()
    np.testing.assert_allclose(shares, model.predict_proba(hsi.to_pixels(cube))[rows], atol=1e-4)
    assert run(path, spectra)[0].tolist() == model[-1].estimator_.predict(spectra).tolist()
    assert run(path, spectra, objects=0 * numbers)[0].shape == (0,)


@pytest.mark.parametrize("pool", [hsi.ObjectVote, hsi.ObjectMean])
def test_unknown_objects(pool, path):
    cubes, labels, _ = zip(*map(tray, range(4)), strict=True)
    X, y, _ = hsi.labelled_pixels(list(cubes), list(labels))
    inner = make_pipeline(hsi.SNV(), pool(hsi.PLSDAClassifier(3)))
    model = make_pipeline(hsi.ObjectFinder(), hsi.OpenSetClassifier(inner)).fit(X, NAMES[y - 1])
    with pytest.warns(UserWarning, match="ObjectFinder"):
        hsi.export_onnx(model, path)
    cube, _, numbers = tray(9, foreign=True)
    labels, shares = run(path, table(cube), objects=numbers.ravel())
    rows = np.unique(numbers, return_index=True)[1][1:]
    assert labels[2] == labels[10] == "unknown"
    assert labels.tolist() == model.predict(hsi.to_pixels(cube))[rows].tolist()
    np.testing.assert_allclose(shares, model.predict_proba(hsi.to_pixels(cube))[rows], atol=1e-4)


@pytest.mark.parametrize("classifier", [hsi.PLSDAClassifier(), hsi.SVMClassifier()])
def test_unknown_pixels(classifier, path):
    model = hsi.OpenSetClassifier(classifier, false_alarm_rate=0.3)
    model.fit(*hsi.labelled_pixels(*scene(0))[:2])
    X = table(scene(1)[0])
    assert -1 in model.predict(X)
    assert_same(model, path, X)


class OtherSNV(hsi.SNV):
    def _map(self, X):
        return -super()._map(X)


@pytest.mark.parametrize(
    ("steps", "name"),
    [
        ([hsi.EdgePreservingFilter(), hsi.PLSDAClassifier()], "EdgePreservingFilter"),
        ([hsi.ExposureFilter(), hsi.PLSDAClassifier()], "ExposureFilter"),
        ([OtherSNV(), hsi.PLSDAClassifier()], "OtherSNV"),
        ([FunctionTransformer(np.tanh), hsi.PLSDAClassifier()], "FunctionTransformer"),
        ([hsi.SpatialSmoother(hsi.PLSDAClassifier())], "SpatialSmoother"),
        ([hsi.SNV()], "not in SNV"),
    ],
)
def test_a_step_that_cannot_go_is_named(steps, name, path):
    with pytest.raises(ValueError, match=name):
        hsi.export_onnx(fitted(*steps), path)
    assert not path.exists()


def test_a_missing_extra_is_named(path):
    code = (
        "import sys; sys.modules['skl2onnx'] = None; import sk_hsi as hsi; "
        f"hsi.export_onnx(hsi.PLSDAClassifier(), {str(path)!r})"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "sk-hsi[onnx]" in result.stderr


def test_command(tmp_path, path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    counts, _, white, dark = counts_and_references()
    model = fitted(hsi.SNV(), hsi.PLSDAClassifier())
    hsi.save_model(model, "model.skhsi")
    hsi.write_cube("white.hdr", hsi.Cube(white[None], WAVELENGTHS))
    hsi.write_cube("dark.hdr", hsi.Cube(dark[None], WAVELENGTHS))
    command = ["export", "model.skhsi", "--white", "white.hdr", "--dark", "dark.hdr"]
    result = CliRunner().invoke(app, command)
    assert "lines of 10" in result.output
    expected = hsi.predict_map(model, hsi.ReflectanceCalibrator(white, dark).calibrate(counts))
    assert run(path, table(counts))[0].tolist() == expected.ravel().tolist()
    for name in ("model.skhsi", "white.hdr"):
        assert "is an input" in CliRunner().invoke(app, [*command, "-o", name]).output
