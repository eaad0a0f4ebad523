import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import cross_val_score

import sk_hsi as hsi


def scene(shape=(30, 30)):
    labels = np.random.default_rng(0).integers(1, 4, shape)
    return hsi.labelled_pixels(np.ones((*shape, 2)), labels)


def distances(X, first, second):
    places = np.c_[X.row, X.col, 1000 * X.image]
    return cdist(places[first], places[second], "chebyshev")


@pytest.mark.parametrize(
    ("cv", "expected"),
    [
        (hsi.PerClassSplit(50, 3, n_if_small=15), [50, 50, 15, 15, 5, 1]),
        (hsi.PerClassSplit(10, 3), [10, 10, 10, 10, 5, 1]),
        (hsi.PerClassSplit(50, 3), [50, 50, 25, 10, 5, 1]),
    ],
)
def test_per_class_counts(cv, expected):
    y = np.random.default_rng(0).permutation(np.repeat(list("abcdef"), [200, 51, 50, 20, 9, 1]))
    draws = list(cv.split(np.ones((len(y), 1)), y))
    for train, test in draws:
        assert np.unique(y[train], return_counts=True)[1].tolist() == expected
        assert sorted([*train, *test]) == list(range(len(y)))
    assert len({tuple(train) for train, _ in draws}) == 3


def test_block_draws_test_whole_blocks_and_drop_exactly_the_buffer():
    X, y, _ = scene()
    blocks = X.row // 6 * 5 + X.col // 6
    for train, test in hsi.SpatialShuffleSplit(3, train_size=0.4, block_size=6, buffer=2).split(X):
        assert np.bincount(np.bincount(blocks[test], minlength=25))[[0, 36]].tolist() == [10, 15]
        far = distances(X, np.arange(len(y)), test).min(axis=1) > 2
        assert train.tolist() == np.flatnonzero(far).tolist()


@pytest.mark.parametrize("cv", [hsi.PerClassSplit(5, 2), hsi.SpatialShuffleSplit(2, buffer=1)])
def test_draws_repeat_and_serve_scikit_learn(cv):
    X, y, _ = scene()
    np.testing.assert_equal(list(cv.split(X, y)), list(cv.split(X, y)))
    assert len(cross_val_score(DummyClassifier(), X, y, cv=cv)) == cv.get_n_splits() == 2


def test_draws_refuse_what_they_cannot_split():
    X, y, _ = scene()
    with pytest.raises(ValueError, match="plain table"):
        next(hsi.SpatialShuffleSplit().split(np.asarray(X)))
    with pytest.raises(ValueError, match="one block"):
        next(hsi.SpatialShuffleSplit(block_size=30).split(X))
    with pytest.raises(ValueError, match="class of each row"):
        next(hsi.PerClassSplit(5).split(X, y + 0.5))
