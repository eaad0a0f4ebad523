import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sk_hsi as hsi


@pytest.fixture(scope="module")
def trays():
    """Trays whose background is no data, with the mean of each nut after SNV, worked by hand."""
    made = hsi.make_trays(4, n_objects=6, mixed=True, n_bands=12, random_state=0)
    cubes, means, classes = [], [], []
    for cube, labels in zip(made.cubes, made.labels, strict=True):
        values = np.asarray(cube)
        cubes.append(np.where(labels[..., None] > 0, values, np.nan))
        scaled = np.asarray(hsi.SNV().fit_transform(values.reshape(-1, 12))).reshape(values.shape)
        ids, count = ndimage.label(labels > 0, np.ones((3, 3)))
        means += [scaled[ids == n].mean(axis=0) for n in range(1, count + 1)]
        classes += [labels[ids == n][0] for n in range(1, count + 1)]
    return cubes, made.labels, np.array(means), np.array(classes)


def test_it_is_the_estimator_on_one_mean_for_each_object(trays):
    cubes, labels, means, classes = trays
    X, y, _ = hsi.labelled_pixels(cubes, labels)
    inner = make_pipeline(hsi.SNV(), StandardScaler(), GaussianNB(var_smoothing=1))
    # Few of the rows are given, and yet the means are those of whole objects.
    model = hsi.ObjectMean(inner, objects="regions").fit(X[::9], y[::9])
    assert_allclose(model.estimator_[1].mean_, means.mean(axis=0), atol=1e-5)
    expected = inner[1:].fit(means, classes)
    table = model.object_table(cubes)
    assert_array_equal(table["label"], expected.predict(means))
    assert_allclose(table["confidence"], expected.predict_proba(means).max(axis=1), atol=1e-3)


def test_an_object_of_two_classes_trains_both():
    cube = np.array([[[1.0, 0], [3, 0], [8, 1], [np.nan] * 2, [10, 3], [12, 3]]])
    X, y, _ = hsi.labelled_pixels(cube, np.array([[1, 1, 2, 0, 2, 0]]))
    model = hsi.ObjectMean(GaussianNB(), objects="regions").fit(X, y)
    assert_allclose(model.estimator_.theta_, [[2, 0], [(8 + 11) / 2, 2]])


def test_it_needs_a_step_that_finds_objects(trays):
    X, y, _ = hsi.labelled_pixels(*trays[:2])
    with pytest.raises(ValueError, match="ObjectMean finds no objects"):
        hsi.ObjectMean(LinearDiscriminantAnalysis()).fit(X, y)
