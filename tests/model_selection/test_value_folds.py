"""Whole numbers that are values are not folded, capped or selected as classes."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GroupKFold, LeaveOneGroupOut
from sklearn.pipeline import make_pipeline

import sk_hsi as hsi

CUBE = np.random.default_rng(0).uniform(0.2, 0.8, (24, 24, 6))
# One pixel in each row of the image is 3.
LEVELS = np.tile([1] * 12 + [2] * 11 + [3], (24, 1))


def test_a_regressor_makes_whole_numbers_values():
    X, groups = CUBE.reshape(-1, 6), np.arange(24).repeat(24)
    search = hsi.PipelineSearchCV(Ridge(), {"alpha": [1]}, max_per_group=3)
    search.fit(X, groups // 2 + LEVELS.ravel(), groups=groups)
    assert type(search.cv_) is GroupKFold
    assert not len(search.untestable_classes_)
    # Classes would take turns, and so keep the 3 of every group.
    assert (LEVELS.ravel()[search.capped_rows_] == 3).sum() < 12


def test_pixels_tell_splitters_and_steps_that_they_have_values():
    X, y, _ = hsi.labelled_pixels(CUBE, LEVELS, target="values")
    folds = hsi.SpatialKFold(3, buffer=0)
    with_y, without = ([test.tolist() for _, test in folds.split(X, one)] for one in (y, None))
    assert with_y == without
    assert hsi.WavelengthSelector(2).fit(X, y).target_ == "values"
    assert hsi.WavelengthSelector(2).fit(np.asarray(X), y).target_ == "classes"


class MaskDark(hsi.PixelwiseStep):
    image_tags = hsi.ImageTags(masks=True)

    def _map(self, X):
        return X, X.mean(axis=1) < 0.5


def test_a_masked_sample_that_is_a_whole_fold_counts_as_an_error():
    y = np.repeat([0.0, 2.0, 3.0, 7.0], 2)
    X = hsi.to_pixels(np.repeat(y, 3).reshape(4, 2, 3))
    model = make_pipeline(MaskDark(), LinearRegression())
    search = hsi.PipelineSearchCV(
        model, {}, cv=LeaveOneGroupOut(), scoring="neg_mean_absolute_error"
    )
    search.fit(X, y, groups=y)
    scores = [search.cv_results_[f"split{fold}_test_score"][0] for fold in range(4)]
    assert scores == pytest.approx([-3, 0, 0, 0], abs=1e-5)
