import sqlite3
from contextlib import closing
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sk_hsi as hsi
from sk_hsi.auto import _quick_search, _windows
from sk_hsi.auto._quick_search import QuickSearchCV

single_split = partial(hsi.holdout_search, nested=False)


def rings(n_groups=12, size=150):
    """Classes that no linear model tells apart."""
    X = np.random.default_rng(0).normal(size=(n_groups * size, 12))
    X[:, 2:] = X[:, :1] + 0.01 * X[:, 2:]
    return X, np.hypot(X[:, 0], X[:, 1]) > 1.2, np.arange(len(X)) // size


def test_hopeless_candidates_are_pruned_and_the_winner_stays(tmp_path):
    X, y, groups = rings()
    quick = single_split(X, y, groups=groups, checkpoint=tmp_path / "scores")
    board = quick.leaderboard()
    linear = board["classifier"].str.startswith("PLSDA")
    assert (board["error"][linear] == "pruned").all()
    assert board["score"][linear].isna().all()
    assert not any("failed" in note for note in quick.notes)
    # Without its format the space is no longer the default one, so it is tried in full.
    space = {"pipeline": hsi.default_space(images=False)["pipeline"]}
    full = single_split(X, y, groups=groups, space=space).leaderboard()
    assert full["score"].notna().all()
    assert full.index[0] == board.index[0]
    assert_array_equal(board["score"].dropna(), full["score"][board["score"].dropna().index])
    again = single_split(X, y, groups=groups, checkpoint=tmp_path / "scores")
    assert again.leaderboard().equals(board)
    page = hsi.write_report(tmp_path / "report.html", quick.search, X, y).read_text()
    assert "pruned after a poor start" in page


def test_those_that_a_failing_leader_put_out_come_back():
    splits = [(np.arange(5), np.arange(10_000))] * 3
    results = {(0, 0): {"test_scores": 0.9}, (1, 0): {"test_scores": 0.5}}
    search = QuickSearchCV(hsi.PLSDAClassifier(), {})
    assert search._next_round([0, 1], splits, results) == {1: [0]}
    results[0, 1] = {"test_scores": np.nan}
    assert search._next_round([0, 1], splits, results) == {1: [1]}


def test_ranking_is_on_a_sample_and_the_headline_on_every_row(monkeypatch):
    monkeypatch.setattr(_quick_search, "MAX_TEST_ROWS", 40)
    X, y, groups = rings(size=60)
    outcome = single_split(X, y, groups=groups)
    hits = 40 * outcome.search.cv_results_["split0_test_score"]
    np.testing.assert_allclose(hits, np.rint(hits))
    assert outcome.accuracy.support.sum() == len(outcome.test) > 40
    assert "Each fold tested at most 40 spectra." in outcome.notes


def test_a_checkpoint_never_mixes_sampled_and_exact_scores(monkeypatch, tmp_path):
    monkeypatch.setattr(_quick_search, "MAX_TEST_ROWS", 40)
    X, y, groups = rings(size=60)
    path, space = tmp_path / "scores", {"pipeline": hsi.default_space(images=False)["pipeline"]}
    run = partial(hsi.holdout_search, X, y, groups=groups, checkpoint=path)
    run()
    assert run().search.n_resumed_ > 0
    exact = run(space=space).search
    assert exact.n_resumed_ == 0
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("DELETE FROM results WHERE candidate > 0")
    resumed = run().search
    assert resumed.n_resumed_ == exact.n_splits_
    assert_array_equal(*(one.cv_results_["split0_test_score"] for one in (resumed, exact)))


@pytest.fixture
def scene(monkeypatch):
    """Fields of 6 x 6 pixels, of which only four hold the class 3."""
    for name, value in {"SIDE": 16, "LEAST_VALUES": 16 * 16 * 12 * 3, "LEAST_ROWS": 300}.items():
        monkeypatch.setattr(_windows, name, value)
    random = np.random.default_rng(0)
    classes = random.integers(1, 3, (18, 15))
    classes[[1, 6, 11, 16], [13, 2, 9, 4]] = 3
    labels = np.kron(classes, np.pad(np.ones((6, 6), int), (0, 1)))
    cube = random.normal(size=(*labels.shape, 12)) + np.sin(labels[..., None] * np.arange(12))
    return hsi.labelled_pixels(cube.astype(np.float32), labels)


def test_windows_hold_the_same_spectra_and_every_class(scene):
    X, y, groups = scene
    sample, rows = _windows.sample_windows(X, y, groups)
    assert len(rows) < len(X) / 4
    assert_array_equal(np.asarray(sample), np.asarray(X)[rows])
    assert len(set(groups[rows][y[rows] == 3])) >= 2
    # Every group is a cell of its own, so no window can be spared.
    assert _windows.sample_windows(X, groups, groups) is None


def test_a_large_scene_is_ranked_in_windows_and_tested_whole(scene, monkeypatch):
    X, y, _ = scene
    compared = []
    sample = QuickSearchCV._sample
    monkeypatch.setattr(
        QuickSearchCV, "_sample", lambda *a: compared.append(sample(*a)) or compared[0]
    )
    outcome = hsi.holdout_search(X, y)
    job, splits = compared[0]
    assert 1 < len(job.X.images) < 20
    assert not set(job.X.groups) & set(X.groups[outcome.test])
    for train, test in splits:
        assert not set(job.X.groups[train]) & set(job.X.groups[test])
    assert outcome.accuracy.support.sum() == len(outcome.test)
    assert outcome.accuracy.overall_accuracy > 0.9
