from functools import partial

import numpy as np
import pytest

import sk_hsi as hsi
from sk_hsi.auto._objects import objects_under

BAYES = {"pipeline": [{"classifier": "GaussianNB"}]}
SMALL = {"n_objects": 6, "shape": (64, 56), "n_bands": 24}

single_split = partial(hsi.holdout_search, nested=False)


@pytest.fixture(scope="module")
def nuts():
    made = hsi.make_trays(12, random_state=0, **SMALL)
    return hsi.labelled_pixels(made.cubes, made.labels)


@pytest.fixture(scope="module")
def outcome(nuts):
    return single_split(*nuts[:2])


def test_means_and_votes_are_compared_by_object_on_whole_trays(nuts, outcome):
    X, _, trays = nuts
    pooling = outcome.leaderboard()["classifier"].str.partition("(")[0]
    assert set(pooling) == {"ObjectMean", "ObjectVote"}
    assert not set(trays[outcome.train]) & set(trays[outcome.test])
    assert sum(len(test) for _, test in outcome.search.cv) == 6 * len(set(trays[outcome.train]))
    assert outcome.accuracy.by_object.support.sum() == 6 * len(set(X.image[outcome.test]))


def test_the_report_names_the_score_plainly(nuts, outcome, tmp_path):
    page = hsi.write_report(tmp_path / "report.html", outcome.search, nuts[0][:9], nuts[1][:9])
    assert "ranked by accuracy on the same" in page.read_text("utf-8")


def test_objects_that_touch_in_a_mask_are_counted_one_by_one():
    made = hsi.make_trays(9, touching=0.8, random_state=0, **SMALL)
    X, y, _ = hsi.labelled_pixels(made.cubes, [np.array(mask) for mask in made.labels])
    outcome = single_split(X, y, space=BAYES)
    n_nuts = 6 * len(set(X.image[outcome.test]))
    assert len(set(X.objects[outcome.test])) < n_nuts
    assert outcome.accuracy.by_object.support.sum() == n_nuts


@pytest.mark.parametrize("space", [None, BAYES])
def test_the_belt_and_foreign_bodies_get_no_variety(nuts, outcome, space):
    model = (hsi.holdout_search(*nuts[:2], space=space) if space else outcome).model
    new = hsi.make_trays(2, **SMALL | {"n_objects": [0, 3]}, n_foreign=[0, 3], random_state=1)
    assert not hsi.predict_map(model, new.cubes[0]).any()
    found, truth = hsi.predict_map(model, new.cubes[1]), new.labels[1]
    assert np.mean(found[truth == 0] != 0) < 0.02
    assert not np.isin(found[truth > 3], [1, 2, 3]).any()


def test_objects_with_parts_keep_their_pixels_and_lose_the_belt():
    made = hsi.make_trays(8, n_varieties=1, random_state=0, **SMALL)
    bruised = (np.arange(56) % 4 == 0) & (np.array(made.labels) > 0)
    cubes = np.array(made.cubes) + 0.1 * bruised[..., None] * np.sin(np.arange(24))
    X, y, _ = hsi.labelled_pixels(list(cubes), list(np.array(made.labels) + bruised))
    model = hsi.holdout_search(X, y, space=BAYES).model
    found = hsi.predict_map(model, cubes[0])
    assert np.mean(found[bruised[0]] == 2) > 0.8
    assert np.mean(found[made.labels[0] == 0] != 0) < 0.02
    assert len(hsi.holdout_search(X, y, space=BAYES, objects=False).model) == 1


def test_fields_and_a_labelled_belt_are_no_objects(pines):
    made = hsi.make_trays(3, random_state=0, **SMALL)
    some_belt = [np.where(np.arange(56) < 2, 9, labels) for labels in made.labels]
    for cubes, labels in [(pines.cube.data[..., ::8], pines.labels), (made.cubes, some_belt)]:
        assert objects_under(*hsi.labelled_pixels(cubes, labels), "auto") is None
    with pytest.raises(ValueError, match="looks like the belt"):
        objects_under(*hsi.labelled_pixels(made.cubes, some_belt), True)


def test_a_stored_search_of_pixel_models_goes_on(nuts, tmp_path):
    X, y = nuts[0][::5], nuts[1][::5]
    first = single_split(X, y, objects=False, checkpoint=tmp_path / "scores")
    second = single_split(X, y, checkpoint=tmp_path / "scores")
    assert second.search.n_resumed_ > 0
    assert second.leaderboard().equals(first.leaderboard())
    assert isinstance(second.model[0], hsi.ObjectFinder)
