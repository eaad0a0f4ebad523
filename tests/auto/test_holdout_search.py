from functools import partial

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.naive_bayes import GaussianNB

import sk_hsi as hsi
from sk_hsi.auto import _comparison
from sk_hsi.auto._holdout_split import held_out_rows
from sk_hsi.model_selection import _cap

BAYES = {"pipeline": [{"scatter": ["none", "SNV"], "classifier": "GaussianNB"}]}
DIAGNOSED = {"pipeline": [{"diagnosis": [False, True], "classifier": "GaussianNB"}]}

single_split = partial(hsi.holdout_search, nested=False)


def table(classes_of_groups, size=10):
    groups = np.repeat(np.arange(len(classes_of_groups)), size)
    y = np.array(classes_of_groups)[groups]
    return np.random.default_rng(0).normal(size=(len(y), 6)) + y[:, None], y, groups


@pytest.fixture(scope="module")
def fields(pines):
    return hsi.labelled_pixels(pines.cube.data[:, :, ::25], pines.labels)


def test_held_out_groups_have_no_say_in_the_search():
    X, y, groups = table([0, 1] * 6)
    first = single_split(X, y, groups=groups, space=BAYES)
    train, test = first.train, first.test
    assert not set(groups[train]) & set(groups[test])
    expected = GaussianNB().fit(X[train], y[train]).score(X[test], y[test])
    assert first.accuracy.overall_accuracy == pytest.approx(expected)
    assert first.model[-1].class_count_.sum() == len(y)
    X[test] = 1 - X[test]
    second = single_split(X, y, groups=groups, space=BAYES)
    assert second.leaderboard()["score"].equals(first.leaderboard()["score"])
    assert second.accuracy.overall_accuracy < 0.5 < expected


@pytest.mark.parametrize("seed", range(5))
def test_every_class_keeps_a_third_and_is_tested_if_it_can_be(fields, seed):
    _, y, groups = fields
    held = held_out_rows(y, groups, seed)
    assert not set(groups[held]) & set(groups[~held])
    assert 0.15 < held.mean() < 0.45
    for label in np.unique(y):
        assert held[y == label].mean() <= 2 / 3
    assert len(np.unique(y[held])) >= 8


def test_one_image_is_split_with_a_buffer_and_diagnosed_without_the_test(
    fields, pines, monkeypatch
):
    X, y, _ = fields
    seen = []
    monkeypatch.setattr(_comparison, "diagnose", lambda c: seen.extend(c) or hsi.diagnose(c))
    outcome = hsi.holdout_search(X, y, space=DIAGNOSED, buffer=4, class_names=pines.class_names)
    places = np.c_[X.row, X.col]
    assert cdist(places[outcome.train], places[outcome.test], "chebyshev").min() == 5
    for train, test in outcome.search.cv:
        assert hsi.neighbour_overlap(X[outcome.train], train, test, 4) == 0
    hidden = np.argwhere(np.isnan(np.asarray(seen[0])).all(axis=2))
    np.testing.assert_array_equal(hidden, places[outcome.test])
    assert any("says nothing" in note and "oats" in note for note in outcome.notes)
    assert outcome.model.classes_.tolist() == list(range(1, 17))


def test_damage_in_held_out_images_alone_is_not_diagnosed(potatoes, potato_pixels):
    X, y, _ = potato_pixels
    held = set(X.image[held_out_rows(y, X.groups, 0)])
    damaged = hsi.contaminate(potatoes.cubes, "high", random_state=0)
    cubes = [(damaged if n in held else potatoes.cubes)[n] for n in range(len(damaged))]
    assert "spikes" in hsi.diagnose(cubes).defects
    outcome = hsi.holdout_search(*hsi.labelled_pixels(cubes, potatoes.labels)[:2], space=DIAGNOSED)
    assert "spikes" not in outcome.diagnosis.defects


def test_a_pipeline_that_masks_a_class_does_not_win():
    rng = np.random.default_rng(0)
    labels = [np.repeat([[1] * 4 + [2] * 4], 8, axis=0)] * 8
    cubes = [rng.normal(plane[..., None], 0.02, (8, 8, 5)) for plane in labels]
    X, y, _ = hsi.labelled_pixels(cubes, labels)
    mask = {"step": "BackgroundRemover", "band": 0, "threshold": 1.5, "background": "dark"}
    space = {"pipeline": [{"mask": [mask, "none"], "classifier": "KNeighborsClassifier"}]}
    outcome = hsi.holdout_search(X, y, space=space)
    assert outcome.search.cv_results_["mean_test_score"].tolist() == [0.5, 1]
    assert outcome.search.set_params(scoring=None, cv=2).fit(X, y).best_index_ == 1


def test_few_groups(potatoes):
    labels = np.repeat([[1] * 12 + [2] * 12], 24, axis=0)
    cubes = list(np.random.default_rng(0).normal(labels[..., None], 1, (2, 24, 24, 4)))
    X, y, _ = hsi.labelled_pixels(cubes, [labels] * 2)
    two = hsi.holdout_search(X, y, space=BAYES)
    assert {*X.image[two.train]} | {*X.image[two.test]} == {0, 1}
    assert len(two.test) == labels.size
    assert "square blocks" in " ".join(two.notes)
    one = hsi.holdout_search(*hsi.labelled_pixels(cubes[0], labels)[:2], space=BAYES)
    assert one.accuracy.overlap == 0
    labels[:, 10:14] = 0
    with pytest.raises(ValueError, match=r"too few can be held out.*'block'"):
        hsi.holdout_search(*hsi.labelled_pixels(cubes[0], labels)[:2], space=BAYES)


@pytest.mark.parametrize(
    ("classes", "space", "message"),
    [
        ([0, 1, 2], BAYES, "too few can be held out"),
        ([0, 1, 0, 1], BAYES, "Too few groups are left"),
        ([1] * 6, BAYES, "hold 1 class"),
        ([0, 1] * 6, DIAGNOSED, "diagnosis needs images"),
        ([0, 1] * 6, {"pipeline": {"classifier": "PatchCNNClassifier"}}, "^Every candidate"),
    ],
)
def test_a_table_that_cannot_be_searched(classes, space, message):
    X, y, groups = table(classes)
    with pytest.raises(ValueError, match=message):
        hsi.holdout_search(X, y, groups=groups, space=space)


def test_training_is_capped_and_the_test_is_not(monkeypatch):
    X, y, groups = table([0, 1] * 6, size=50)
    keep = (groups > 1) | (np.arange(len(y)) % 10 == 0)
    monkeypatch.setattr(_cap, "MAX_TRAINING_ROWS", 215)
    outcome = single_split(X[keep], y[keep], groups=groups[keep], space=BAYES)
    assert outcome.max_per_group == 20
    assert outcome.model[-1].class_count_.sum() == 2 * 5 + 10 * 20
    assert outcome.accuracy.support.sum() == np.isin(groups[keep], groups[keep][outcome.test]).sum()
    assert "at most 20 spectra" in outcome.notes[-1]


def test_optuna_samples_ranges_and_the_leaderboard_shows_them():
    X, y, groups = table([0, 1] * 6)
    neighbours = {"step": "KNeighborsClassifier", "n_neighbors": {"low": 11, "high": 19}}
    space = {"pipeline": [{"classifier": neighbours}]}
    outcome = hsi.holdout_search(X, y, groups=groups, space=space, n_trials=4, max_per_group=9)
    board = outcome.leaderboard()
    assert board["classifier"].nunique() == 4
    assert board["classifier"].str.fullmatch(r"KNeighborsClassifier\(n_neighbors=1\d\)").all()
    assert board["classifier"].iloc[0] == repr(outcome.model[-1])


def test_few_groups_are_each_tested_once_by_a_search_that_never_saw_them(tmp_path):
    X, y, groups = table([0, 1] * 6)
    options = {"groups": groups, "space": {"pipeline": {"classifier": "GaussianNB"}}}
    outcome = hsi.holdout_search(X, y, checkpoint=tmp_path / "scores", **options)
    assert sorted(np.concatenate([test for _, test in outcome.folds])) == list(range(len(y)))
    hits = 0
    for train, test in outcome.folds:
        assert not set(groups[train]) & set(groups[test])
        hits += np.sum(GaussianNB().fit(X[train], y[train]).predict(X[test]) == y[test])
    assert outcome.accuracy.overall_accuracy == hits / len(y)
    assert len(list(tmp_path.iterdir())) == len(outcome.folds) == 4
    X, y, options["groups"] = table([0, 1] * 24)
    assert len(hsi.holdout_search(X, y, **options).folds) == 1
