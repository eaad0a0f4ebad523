import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.covariance import shrunk_covariance
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from typer.testing import CliRunner

import sk_hsi as hsi
from sk_hsi import OpenSetClassifier
from sk_hsi._linalg._mahalanobis import upper_limit
from sk_hsi.cli import app

SMALL = {"shape": (64, 64), "radius": 4, "n_bands": 24}


def blobs(labels=(1, 2), n=40):
    X = np.random.default_rng(0).normal(0, 0.1, (2 * n, 3)) + np.repeat(np.eye(3)[:2], n, axis=0)
    return X, np.repeat(labels, n)


@pytest.fixture(scope="module")
def nuts():
    trays = hsi.make_trays(6, random_state=0, **SMALL)
    return hsi.labelled_pixels(trays.cubes, trays.labels)[:2]


@pytest.fixture(scope="module")
def tray():
    """A new tray, and where its product and its foreign bodies lie."""
    made = hsi.make_trays(1, n_foreign=3, mixed=True, random_state=1, **SMALL)
    labels = made.labels[0]
    return made.cubes[0], (labels > 0) & (labels < 4), labels > 3


@pytest.fixture(scope="module")
def sorter(nuts):
    inner = make_pipeline(hsi.BackgroundRemover(), hsi.SNV(), hsi.ObjectMean(LDA()))
    return OpenSetClassifier(inner).fit(*nuts)


def test_the_distance_is_scipys_on_the_shrunk_covariance():
    X, y = blobs()
    X = X @ np.random.default_rng(1).normal(size=(3, 3))
    means = np.array([X[y == label].mean(axis=0) for label in (1, 2)])
    within = (np.cov(X[y == 1].T) + np.cov(X[y == 2].T)) / 2
    inverse = np.linalg.inv(shrunk_covariance(within, 0.2))
    expected = cdist(2 * X, means, "mahalanobis", VI=inverse).min(axis=1)
    model = OpenSetClassifier(LDA(), shrinkage=0.2).fit(X, y)
    assert_allclose(model.distance(2 * X), expected)
    assert_allclose(model.score_samples(2 * X), -expected)


@pytest.mark.parametrize(
    ("labels", "unknown"),
    [
        (np.array(["a", "b"]), "unknown"),
        (np.array(["a", "unknown"], object), "unknown"),
        (np.array([0, 255], "u1"), -1),
        (np.array([1, 2], "u8"), -1),
        (np.array([False, True]), -1),
        (np.array([-1, 1]), -2),
        (np.array([1.0, 2.0]), -1),
    ],
)
def test_labels_of_any_type(labels, unknown):
    model = OpenSetClassifier(LDA()).fit(*blobs(labels))
    expected = [*labels.tolist(), unknown]
    assert model.predict(np.eye(3)).tolist() == expected
    shares = model.predict_proba(np.eye(3))
    assert model.classes_[shares.argmax(axis=1)].tolist() == expected
    assert_allclose(shares.sum(axis=1), 1)
    assert hsi.predict_map(model, [np.r_[np.eye(3), [[np.nan] * 3]][None]])[0][0, 3] not in expected


def test_what_is_known_gets_the_estimators_own_results():
    X, y = blobs()
    model = OpenSetClassifier(LDA(), false_alarm_rate=0.2).fit(X, y)
    known = model.predict(X) != -1
    assert 0.7 < known.mean() < 0.95
    assert_allclose(model.predict_proba(X)[known, :2], LDA().fit(X, y).predict_proba(X)[known])
    assert not hasattr(OpenSetClassifier(LinearSVC()).fit(X, y), "predict_proba")


@pytest.mark.parametrize(("n", "rate"), [(30, 0.01), (30, 0.1), (400, 0.05)])
def test_the_limit_is_exceeded_at_its_rate(n, rate):
    draws = np.random.default_rng(0).exponential(size=(1500, n))
    limits = np.array([upper_limit(one, rate) for one in draws])
    assert np.exp(-limits).mean() == pytest.approx(rate, rel=0.15)


def test_false_alarms_on_new_batches_with_fewer_rows_than_bands():
    rng = np.random.default_rng(0)

    def batches(count):
        groups = np.repeat(np.arange(count), 6)
        X = rng.normal(size=(len(groups), 60)) + rng.normal(size=(count, 60))[groups]
        return X, groups % 2, groups

    new, grouped, ungrouped = batches(200)[0], [], []
    for _ in range(10):
        X, y, groups = batches(8)
        model = OpenSetClassifier(DummyClassifier(), false_alarm_rate=0.1)
        grouped.append(np.mean(model.fit(X, y, groups).predict(new) == -1))
        ungrouped.append(np.mean(model.fit(X, y).predict(new) == -1))
    assert 0.02 < np.mean(grouped) < 0.2
    assert np.mean(ungrouped) > 0.5


def test_one_tray_of_each_class_leaves_room_for_other_trays():
    options = {"batch_effect": 2, **SMALL, "n_bands": 56}
    made = hsi.make_trays(12, n_foreign=[0] * 3 + [1] * 9, random_state=0, **options)
    X, y, _ = hsi.labelled_pixels(made.cubes[:3], made.labels[:3])
    model = make_pipeline(hsi.ObjectFinder(), OpenSetClassifier(hsi.ObjectVote(LDA()))).fit(X, y)
    X, y, _ = hsi.labelled_pixels(made.cubes[3:], made.labels[3:])
    unknown = model.predict(X) == -1
    assert unknown[y < 4].mean() < 0.05
    assert unknown[y > 3].mean() > 0.9


def test_one_row_of_each_class_sets_no_threshold():
    with pytest.warns(UserWarning, match="only one row"):
        model = OpenSetClassifier(DummyClassifier()).fit(np.eye(2), [1, 2])
    assert model.predict([[9, 9]]) != -1


def test_groups_reach_a_search():
    search = GridSearchCV(LDA(), {"tol": [1e-4]}, cv=GroupKFold(2))
    model = OpenSetClassifier(search).fit(*blobs(), groups=np.arange(80) % 4)
    assert model.predict(np.eye(3)).tolist() == [1, 2, -1]


@pytest.mark.parametrize("decider", [hsi.ObjectVote, hsi.ObjectMean])
@pytest.mark.parametrize("place", ["before", "inside", "innermost"])
def test_whole_objects_are_judged_before_repair(nuts, tray, decider, place):
    mask, repair = hsi.BackgroundRemover(), hsi.RXDOutlierRemover()
    model = {
        "before": make_pipeline(mask, OpenSetClassifier(make_pipeline(repair, decider(LDA())))),
        "inside": OpenSetClassifier(make_pipeline(mask, repair, decider(LDA()))),
        "innermost": OpenSetClassifier(decider(make_pipeline(mask, repair, LDA()))),
    }[place]
    cube, product, foreign = tray
    plane = hsi.predict_map(model.fit(*nuts), cube)
    assert set(plane[product]) - {0} == {1, 2, 3}
    assert set(plane[foreign]) - {0} == {-1}
    assert not plane[~product & ~foreign].any()


def test_the_table_has_the_distance_of_each_mean_spectrum(sorter, tray):
    cube = tray[0]
    table, plane = sorter.object_table([cube, 0 * np.asarray(cube)]), hsi.predict_map(sorter, cube)
    assert_array_equal(table["label"], hsi.object_table(plane)["label"])
    ids = sorter.estimator_[0].object_ids(cube)
    means = np.array([np.asarray(cube)[ids == n].mean(axis=0) for n in table["object"]])
    expected = cdist((means - sorter.origin_) @ sorter.whitening_, sorter.centres_).min(axis=1)
    assert_allclose(table["distance"], expected, rtol=1e-3)
    assert sorter.object_table(0 * np.asarray(cube)).empty


def test_strips_change_nothing(sorter, tray, monkeypatch):
    whole = hsi.predict_map(sorter, tray[0], method="score_samples")
    monkeypatch.setattr("sk_hsi.core._runner.STRIP_VALUES", 3 * 64 * 24)
    assert_allclose(hsi.predict_map(sorter, tray[0], method="score_samples"), whole, rtol=1e-3)


@pytest.mark.parametrize("between", ["passthrough", PCA(5)])
@pytest.mark.parametrize("kind", [np.asarray, lambda X: X], ids=["table", "pixels"])
def test_a_repair_before_it_is_refused(nuts, kind, between):
    model = make_pipeline(hsi.RXDOutlierRemover(), between, OpenSetClassifier(LDA()))
    with pytest.raises(ValueError, match=r"RXDOutlierRemover would mend.* Move it inside"):
        model.fit(kind(nuts[0]), nuts[1])


@pytest.mark.parametrize("suffix", ["tif", "hdr"])
@pytest.mark.parametrize("labels", [(0, 1), (1, 2), (-1, 1), ("a", "b")])
def test_files_name_the_unknown(tmp_path, labels, suffix):
    hsi.save_model(OpenSetClassifier(LDA()).fit(*blobs(labels)), tmp_path / "model.skhsi")
    cube, path = np.r_[np.eye(3), [[np.nan] * 3]][None], tmp_path / f"map.{suffix}"
    if labels[0] == -1 and suffix == "hdr":
        pytest.skip("ENVI cannot hold a negative class")
    hsi.predict_map(tmp_path / "model.skhsi", cube, path)
    read = hsi.read_labels(path)
    assert len(np.unique(read)) == 4
    assert read.class_names[read[0, 2]] == "unknown"
    assert read[0, 3] == read.unlabelled


def test_the_fill_may_not_be_the_unknown_label():
    with pytest.raises(ValueError, match="label for unknown"):
        hsi.predict_map(OpenSetClassifier(LDA()).fit(*blobs()), np.eye(3)[None], fill=-1)


def test_a_report_takes_unknown_as_right_for_a_class_that_the_model_lacks():
    model = OpenSetClassifier(LDA()).fit(*blobs())
    report = hsi.holdout_report(model, np.eye(3)[[0, 1, 2, 2]], [1, 2, 7, 2])
    assert report.overall_accuracy == 0.75
    assert report.class_names == ["unknown", "1", "2", "7"]


def test_the_command_lists_unknown_objects(sorter, tray, tmp_path):
    hsi.save_model(sorter, model := tmp_path / "model.skhsi", class_names={1: "a", 2: "b", 3: "c"})
    hsi.write_cube(cube := tmp_path / "tray.hdr", tray[0])
    words = ["predict", model, cube, "-o", tmp_path / "maps", "--objects", "touching"]
    assert CliRunner().invoke(app, list(map(str, words))).exit_code == 0
    table = pd.read_csv(tmp_path / "maps" / "objects.csv")
    assert table.query("name == 'unknown'")["label"].tolist() == [-1] * 3


def test_the_eraser_in_real_rice(data_folder):
    scan = np.load(data_folder / "food_scans" / "derived_rice.npz")
    cube, labels = hsi.Cube(scan["cube"], scan["wavelengths"]), scan["labels"]
    rice, even = (labels > 0) & (labels < 4), (np.arange(256) // 16 % 2 == 0)[:, None]
    X, y, _ = hsi.labelled_pixels(cube, labels * (rice & even))
    inner = make_pipeline(hsi.RXDOutlierRemover(), hsi.SNV(), hsi.PLSDAClassifier())
    unknown = hsi.predict_map(OpenSetClassifier(inner).fit(X, y), cube) == -1
    assert unknown[labels == 4].all()
    assert unknown[rice & ~even].mean() < 0.03
