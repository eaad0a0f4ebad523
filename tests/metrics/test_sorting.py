import json

import numpy as np
import pytest
from sklearn import metrics
from sklearn.naive_bayes import GaussianNB

import sk_hsi as hsi

# For each object: its class, and what its three pixels were called; "-" is masked.
OBJECTS = [
    ("nut", "nut nut shell"),
    ("nut", "shell shell nut"),
    ("nut", "unknown unknown unknown"),
    ("nut", "- - shell"),
    ("nut", "- nut nut"),
    ("shell", "shell shell shell"),
    ("shell", "nut nut nut"),
    ("shell", "- - -"),
    ("stone", "unknown unknown unknown"),
    ("stone", "shell shell shell"),
]


@pytest.fixture
def report():
    true = np.repeat([kind for kind, _ in OBJECTS], 3)
    said = np.array(" ".join(calls for _, calls in OBJECTS).split())
    return hsi.accuracy_report(
        true, said, objects=np.arange(30) // 3, masked=said == "-", unlearned=true == "stone"
    )


def test_product_lost_and_defects_passed_count_objects(report):
    assert report.sorting is None
    assert json.loads(json.dumps(report.with_good("NUT").to_dict()))["sorting"] == {
        "good": ["nut"],
        "unit": "object",
        "n_product": 5,
        "n_lost": 2,
        "n_defects": 5,
        "n_passed": 2,
        "product_lost": 0.4,
        "defects_passed": 0.4,
    }
    both = report.with_good(["nut", "shell"]).sorting
    assert (both.n_lost, both.n_product, both.n_passed, both.n_defects) == (1, 8, 1, 2)
    assert "Product lost 2 of 5 40.0%" in " ".join(str(report.with_good("nut")).split())


@pytest.mark.parametrize("name", ["pea", "unknown"])
def test_a_good_class_must_exist(report, name):
    with pytest.raises(ValueError, match="not one of: nut, shell, stone"):
        report.with_good(name)


def test_an_unlearned_class_called_unknown_is_right(report):
    objects = report.by_object
    assert objects.caught.tolist() == [0, 0, 1, 0]
    true = [kind for kind, _ in OBJECTS]
    said = ["nut", "shell", "unknown", "-", "nut", "shell", "nut", "-", "stone", "shell"]
    assert objects.overall_accuracy == metrics.accuracy_score(true, said)
    assert objects.kappa == pytest.approx(metrics.cohen_kappa_score(true, said))
    assert (objects.recall[2], objects.precision[3]) == (0.5, 0.5)


def test_masked_edges_do_not_outvote_a_class():
    masked = [False] * 4 + [True] * 3
    report = hsi.accuracy_report([1] * 7, [1, 1, 2, 3, 0, 0, 0], objects=[0] * 7, masked=masked)
    assert report.by_object.overall_accuracy == 1


def test_an_object_of_two_classes_is_noted():
    report = hsi.accuracy_report([1, 2, 2], [1, 1, 2], objects=[0, 0, 1])
    assert "1 object(s) hold several classes" in str(report)


def test_the_groups_of_a_table_are_not_called_objects():
    X, y = np.array([[0.0], [1], [8], [9]]), [1, 1, 2, 2]
    report = hsi.holdout_report(GaussianNB().fit(X, y), X, y, groups=list("aabb")).with_good(1)
    assert (report.by_object.unit, report.by_object.support.sum()) == ("group", 2)
    assert "By group" in str(report)
    assert "object" not in str(report).lower()


def test_a_good_class_need_not_be_among_the_tested():
    model = GaussianNB().fit([[0], [1], [8], [9]], [1, 1, 2, 2])
    sorting = hsi.holdout_report(model, [[9]], [2]).with_good(1).sorting
    assert (sorting.n_product, sorting.n_defects, sorting.defects_passed) == (0, 1, 0)


def test_reports_count_the_objects_and_not_the_trays():
    trays = hsi.make_trays(4, n_objects=5, n_varieties=2, n_bands=8, random_state=0)
    X, y, _ = hsi.labelled_pixels(trays.cubes, trays.labels)
    report = hsi.cross_val_report(GaussianNB(), X[::3], y[::3], cv=2)
    assert (report.by_object.unit, report.by_object.support.sum()) == ("object", 20)
    assert report.headline is report
    assert hsi.holdout_report(GaussianNB().fit(X, y), X, y).by_object.support.sum() == 20
