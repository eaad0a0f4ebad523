import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_predict, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

import sk_hsi as hsi
from sk_hsi.core import _runner


@pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")
@pytest.mark.parametrize("labels", [np.array([-3, 0, 2, 7, 90]), np.array(list("abcde"))])
def test_scores_equal_scikit_learns(labels):
    rng = np.random.default_rng(0)
    # The first class is never predicted, and the last is never true.
    true = rng.integers(0, 4, 300)
    said = np.where((rng.random(300) < 0.6) & (true > 0), true, rng.integers(1, 5, 300))
    true, said, folds = labels[true], labels[said], rng.integers(0, 3, 300)
    report = hsi.accuracy_report(pd.Series(true), said.tolist(), folds=folds)
    oracles = (metrics.accuracy_score, metrics.balanced_accuracy_score, metrics.cohen_kappa_score)
    np.testing.assert_allclose(list(report.scores.values()), [f(true, said) for f in oracles])
    by_fold = [[f(true[folds == i], said[folds == i]) for f in oracles] for i in range(3)]
    np.testing.assert_allclose(report.fold_scores, by_fold)
    np.testing.assert_allclose(list(report.spread.values()), np.std(by_fold, axis=0))
    np.testing.assert_array_equal(report.confusion, metrics.confusion_matrix(true, said))
    expected = metrics.precision_recall_fscore_support(true, said, zero_division=np.nan)
    np.testing.assert_allclose([report.precision, report.recall], expected[:2])
    plain = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    assert plain == report.to_dict()
    assert [row["label"] for row in plain["classes"]] == labels.tolist()
    assert plain["classes"][0]["precision"] is None


def test_masked_pixels_are_errors_whatever_was_predicted():
    report = hsi.accuracy_report([1, 1, 2, 2], [1, 1, 2, 0], masked=[False, True, False, True])
    assert (report.classes.tolist(), report.masked.tolist()) == ([1, 2], [1, 1])
    assert (report.overall_accuracy, report.precision.tolist()) == (0.5, [1, 1])
    assert report.kappa == pytest.approx(metrics.cohen_kappa_score([1, 1, 2, 2], [1, 0, 2, 0]))
    assert "2 test pixel(s) were masked" in str(report)
    assert hsi.accuracy_report(["a", "b"], ["", ""], masked=[True, True]).overall_accuracy == 0


def test_objects_vote_once_for_each_class_on_them():
    report = hsi.accuracy_report(
        [1, 1, 1, 2, 2, 2, 2, 2, 2, 2],
        [1, 1, 2, 2, 1, 1, 2, 2, 2, 2],
        groups=list("aaaabbbccc"),
        masked=np.arange(10) >= 8,
    )
    assert report.by_object.confusion.tolist() == [[1, 0], [1, 1]]
    assert report.by_object.masked.tolist() == [0, 1]
    twice = hsi.accuracy_report([1, 1, 1], [1, 1, 2], groups=[5, 5, 5], folds=[0, 0, 1])
    assert twice.by_object.fold_scores["overall_accuracy"].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("true", "said", "message"),
    [
        ([], [], "one value for each"),
        ([[1, 2]], [[1, 2]], "labelled pixels"),
        ([1, 2], [1], "inconsistent"),
        ([1, 2], ["1", "2"], "Mix of label"),
        ([1, 2], [0.3, 0.9], "Mix type"),
    ],
)
def test_bad_labels_are_refused(true, said, message):
    with pytest.raises(ValueError, match=message):
        hsi.accuracy_report(true, said)


def test_cross_validation_equals_scikit_learns(potato_pixels):
    X, y, groups = potato_pixels
    model, folds = make_pipeline(hsi.SNV(), GaussianNB()), {"cv": GroupKFold(3), "groups": groups}
    report = hsi.cross_val_report(model, X, y, **folds)
    expected = metrics.confusion_matrix(y, cross_val_predict(model, X, y, **folds))
    np.testing.assert_array_equal(report.confusion, expected)
    constant = DummyClassifier(strategy="constant", constant=int(np.bincount(y).argmax()))
    for one, oracle in ((report, model), (report.majority, constant)):
        scores = cross_val_score(oracle, X, y, **folds)
        np.testing.assert_allclose(one.fold_scores["overall_accuracy"], scores)
    assert report.by_object.support.sum() == len(set(zip(groups, y, strict=True)))
    assert not hasattr(model, "classes_")
    table = hsi.cross_val_report(model, pd.DataFrame(np.asarray(X)), y, **folds)
    np.testing.assert_array_equal(table.confusion, expected)
    assert (table.coordinates, table.overlap) == (None, None)
    json.dumps(report.to_dict(), allow_nan=False)


def test_default_folds_are_safe(potato_pixels):
    X, y, _ = potato_pixels
    assert hsi.cross_val_report(GaussianNB(), X, y, cv=2).overlap == 0
    with pytest.raises(ValueError, match="random split"):
        hsi.cross_val_report(GaussianNB(), np.asarray(X), y)
    with pytest.raises(ValueError, match="not a cube"):
        hsi.cross_val_report(GaussianNB(), np.ones((4, 4, 2)), np.ones((4, 4)))


def test_a_search_inside_gets_the_groups(potato_pixels):
    X, y, _ = potato_pixels
    search = GridSearchCV(GaussianNB(), {"var_smoothing": [1e-9]}, cv=GroupKFold(2))
    nested, plain = (hsi.cross_val_report(one, X, y, cv=2) for one in (search, GaussianNB()))
    np.testing.assert_array_equal(nested.confusion, plain.confusion)


def test_one_split_by_hand():
    X, y, _ = hsi.labelled_pixels(np.ones((1, 8, 2)), np.array([[1, 1, 1, 1, 2, 2, 2, 3]]))
    train = np.isin(np.arange(8), [0, 1, 4])
    report = hsi.cross_val_report(
        DummyClassifier(), X, y, cv=[(train, ~train)], radius=1, class_names={3: "oats"}
    )
    assert report.coordinates.confusion.tolist() == [[1, 1, 0], [0, 2, 0], [0, 1, 0]]
    assert (report.majority.overall_accuracy, report.overlap) == (0.4, 0.6)
    assert report.untestable_classes == [3]
    assert "their class: oats." in str(report)


def test_coordinates_stay_in_their_image_and_are_pooled_for_a_new_one():
    labels = [np.array([row]) for row in ([1, 1, 1, 2], [2, 2, 2, 1], [2, 2, 2, 1], [2, 2, 2, 1])]
    X, y, _ = hsi.labelled_pixels([np.ones((1, 4, 2))] * 4, labels)
    test = (X.image == 3) | ((X.image == 0) & (X.col < 2))
    report = hsi.cross_val_report(DummyClassifier(), X, y, cv=[(~test, test)])
    assert report.coordinates.overall_accuracy == 1


@pytest.mark.parametrize(
    "build",
    [
        lambda mask: make_pipeline(mask, GaussianNB()),
        lambda mask: make_pipeline(mask, StandardScaler(), GaussianNB()),
        lambda mask: make_pipeline(make_union(mask), GaussianNB()),
    ],
)
def test_a_masked_label_is_an_error_wherever_the_mask_is_set(build):
    rng = np.random.default_rng(0)
    cubes, labels = rng.normal(0.05, 0.002, (4, 10, 10, 3)), np.zeros((4, 10, 10), int)
    cubes[:, 2:8, 2:8] += 0.7
    labels[:, 2:8, 2:8] = 1
    labels[:, 0, :3] = 2
    X, y, _ = hsi.labelled_pixels(list(cubes), labels)
    model = build(hsi.BackgroundRemover())
    report = hsi.cross_val_report(model, X, y, cv=2)
    assert (report.masked.tolist(), report.recall.tolist()) == ([0, 12], [1, 0])
    model.fit(X, y)
    assert model.score(X, y) == 1
    for fitted in (model, FrozenEstimator(model)):
        assert hsi.holdout_report(fitted, X, y).masked.tolist() == [0, 12]
    assert hsi.holdout_report(model, X[y == 2], y[y == 2]).overall_accuracy == 0


def test_a_saved_model_brings_its_class_names(potato_pixels, tmp_path):
    X, y, _ = potato_pixels
    with pytest.raises(NotFittedError):
        hsi.holdout_report(GaussianNB(), X, y)
    model, new = GaussianNB().fit(X[X.image < 8], y[X.image < 8]), X.image >= 8
    hsi.save_model(model, tmp_path / "model.skops", class_names={k: f"grade {k}" for k in range(9)})
    report = hsi.holdout_report(hsi.load_model(tmp_path / "model.skops"), X[new], y[new])
    assert report.overall_accuracy == model.score(X[new], y[new])
    assert report.class_names == [f"grade {k}" for k in report.classes]


def test_many_rows_are_predicted_in_parts_with_the_same_result(potato_pixels, monkeypatch):
    X, y, _ = potato_pixels
    steps = hsi.ExposureFilter(), hsi.BackgroundRemover(), hsi.MNF(3), hsi.MorphologicalProfile()
    model = make_pipeline(*steps, hsi.PLSDAClassifier(4)).fit(X, y)
    everywhere = hsi.to_pixels([image.cube for image in X.images.values()])
    shuffled = everywhere[np.random.default_rng(0).permutation(len(everywhere))]
    labels, masked = _runner.predict_rows(model, shuffled)
    assert 0 < masked.mean() < 1
    monkeypatch.setattr(_runner, "STRIP_VALUES", 2_000)
    np.testing.assert_array_equal(_runner.predict_rows(model, shuffled), (labels, masked))
