import re

import numpy as np
from numpy.testing import assert_array_equal
from sklearn.dummy import DummyClassifier, DummyRegressor

import sk_hsi as hsi
from sk_hsi.report._outcomes import BLUE, PALE_BLUE, UNTESTED, VERMILION

from .test_report import pictures

LABELS = np.array([[1, 1, 1, 0], [1, 2, 2, 0]])


def page_of(tmp_path, model, X, y, accuracy):
    folds = [(np.arange(6), np.arange(6, 12))]
    search = hsi.PipelineSearchCV(model, {"constant": [None]}, cv=folds).fit(X, y)
    return hsi.write_report(tmp_path / "r.html", search, X, y, accuracy=accuracy).read_text("utf-8")


def pixels(labels):
    cubes = np.random.default_rng(0).random((len(labels), 2, 4, 3))
    return hsi.labelled_pixels(list(cubes), labels)[:2]


def where(picture, colour):
    return (picture == colour).all(axis=2)


def test_the_test_pixels_and_errors_are_drawn(tmp_path):
    X, y = pixels([LABELS] * 8)
    split = np.flatnonzero(X.image < 7), np.flatnonzero(X.image == 7)
    accuracy = hsi.cross_val_report(DummyClassifier(), X, y, cv=[split])
    tested, *others = pictures(page_of(tmp_path, DummyClassifier(), X, y, accuracy), "Test")
    assert len(others) == 5
    assert_array_equal(where(tested, PALE_BLUE), LABELS == 1)
    assert_array_equal(where(tested, VERMILION), LABELS == 2)
    assert_array_equal(where(others[0], UNTESTED), LABELS > 0)
    # The same report says nothing about rows in another order.
    assert not pictures(page_of(tmp_path, DummyClassifier(), X[::-1], y[::-1], accuracy), "Test")


def test_values_that_are_far_off_are_drawn(tmp_path):
    tested = np.array([[0.5, 0.5, 0.5, np.nan], [0.5, 6.5, -5.5, np.nan]])
    X, y = pixels([tested * 0 + 0.5, tested])
    y[0] = np.nan
    accuracy = hsi.cross_val_report(DummyRegressor(), X, y, cv=[(np.arange(6), np.arange(6, 12))])
    search = hsi.PipelineSearchCV(DummyRegressor(), {"constant": [None]}, cv=2).fit(X[1:], y[1:])
    page = hsi.write_report(tmp_path / "r.html", search, X, y, accuracy=accuracy).read_text("utf-8")
    picture = pictures(page, "Test")[0]
    assert_array_equal(where(picture, VERMILION), tested == -5.5)
    assert_array_equal(where(picture, BLUE), tested == 6.5)


def test_a_table_has_no_pixels(tmp_path):
    X, y = np.random.default_rng(0).random((24, 5)), np.array([1, 1, 2] * 7 + [3] * 3)
    accuracy = hsi.cross_val_report(DummyClassifier(), X, y, groups=np.arange(24) // 3, cv=2)
    page = page_of(tmp_path, DummyClassifier(), X, y, accuracy)
    words = re.sub(r"<[^>]*>", " ", page[page.index("<body>") :])
    assert "24 test spectra" in words
    assert "By spectrum" in str(accuracy)
    assert "pixel" not in f"{words} {accuracy}".lower()
