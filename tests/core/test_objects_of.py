from dataclasses import replace

import numpy as np

import sk_hsi as hsi
from sk_hsi.core._image import MASKED
from sk_hsi.core._positions import objects_of


def pixels(*labels):
    rng = np.random.default_rng(0)
    cubes = [rng.uniform(1, 2, (*np.shape(one), 3)) for one in labels]
    return hsi.labelled_pixels(cubes, labels)[0]


def test_objects_are_the_labelled_regions_of_each_image():
    X = pixels(np.array([[1, 2, 0, 1], [0, 0, 0, 0]]), np.array([[1, 0, 0, 2], [0, 1, 0, 0]]))
    assert objects_of(X).tolist() == [0, 0, 1, 2, 3, 2]


def test_a_sample_of_rows_keeps_its_objects():
    X = pixels(np.array([[1, 1, 1, 1, 1, 0, 1, 1, 1]]))
    assert objects_of(X[[7, 0, 2, 4, 5]]).tolist() == [1, 0, 0, 0, 1]


def test_shapes_that_touch_stay_apart():
    labels = hsi.LabelImage([[1, 1, 1, 1, 0]], groups=[[1, 1, 2, 2, 0]])
    assert objects_of(pixels(labels)).tolist() == [0, 0, 1, 1]


def test_a_belt_that_has_a_class_does_not_join_the_objects():
    assert objects_of(pixels(np.array([[2, 2, 1, 2, 2]]))).tolist() == [0, 0, 1, 2, 2]


def test_masked_rows_part_objects_and_join_the_nearest():
    X = hsi.to_pixels(np.ones((1, 7, 3)))
    state = np.array([0, 0, MASKED, MASKED, 0, 0, MASKED], np.uint8)
    assert objects_of(replace(X, state=state)).tolist() == [0, 0, 0, 1, 1, 1, 1]
