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
        (hsi.PerClassSplit(0.05, 3), [10, 3, 3, 1, 1, 1]),
        (hsi.PerClassSplit(0.98, 3), [196, 50, 49, 19, 8, 1]),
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
    for size in (0, 1.0, 2.5, -0.1, np.nan):
        with pytest.raises(ValueError, match="or a fraction"):
            hsi.PerClassSplit(size)
    with pytest.raises(ValueError, match="Omit it"):
        hsi.PerClassSplit(0.1, n_if_small=5)


def mosaic():
    """Return 25 objects of 3 x 2 pixels, staggered so that reading order is not their order."""
    labels = np.zeros((8, 75), int)
    for i in range(25):
        labels[i % 2 * 4 : i % 2 * 4 + 3, 3 * i : 3 * i + 2] = 1 + i % 3
    return labels


@pytest.mark.parametrize("axis", [0, 1])
def test_strips_of_a_mosaic(axis):
    labels = mosaic() if axis else mosaic().T
    X, _, _ = hsi.labelled_pixels(np.ones((*labels.shape, 2)), labels)
    objects = (X.col if axis else X.row) // 3
    strips = hsi.strip_split(X, axis=axis)
    assert [set(objects[rows]) for rows in strips] == [set(range(20)), {20}, set(range(21, 25))]
    assert sum(map(len, strips)) == len(X)


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ((0.8, 0.04, 0.16), [{0, 1}, {2}, {3}]),
        ((0.6, 0, 0.4), [{0}, set(), {1, 2, 3}]),
        ((0.01, 0.01, 0.98), [{0}, {1}, {2, 3}]),
    ],
)
def test_strips_of_many_images_count_pixels_and_leave_none_empty(sizes, expected):
    X = hsi.to_pixels([np.ones((1, width, 2)) for width in (6, 1, 2, 1)])
    assert [set(X.image[rows]) for rows in hsi.strip_split(X, sizes=sizes)] == expected


def test_strips_serve_scikit_learn_on_their_own_rows_only():
    X, y, _ = hsi.labelled_pixels(np.ones((8, 75, 2)), mosaic())
    strips = hsi.strip_split(X)
    # Class 1 is a commonest one among the first 20 objects, and is two of the last four.
    assert cross_val_score(DummyClassifier(), X, y, cv=strips).tolist() == [0.5]
    with pytest.raises(ValueError, match="cut from 150 rows"):
        next(strips.split(X[:100]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "need as many objects"),
        ({"sizes": (80, 4, 16)}, "sum to 1"),
        ({"sizes": (1, 0, 0)}, "Only the validation"),
        ({"axis": 2}, "axis"),
    ],
)
def test_strips_refuse(arguments, message):
    with pytest.raises(ValueError, match=message):
        hsi.strip_split(scene()[0], **arguments)


@pytest.mark.parametrize("radius", [0, 1, 3])
def test_overlap_equals_the_distances(radius):
    X = hsi.to_pixels([np.ones((20, 15, 1)), np.ones((9, 30, 1)), np.ones((5, 5, 1))])
    train, test = np.split(np.random.default_rng(0).permutation(len(X)), [12])
    expected = np.mean(distances(X, test, train).min(axis=1) <= radius)
    assert hsi.neighbour_overlap(X, train, test, radius) == expected
