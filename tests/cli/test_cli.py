import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB

import sk_hsi as hsi
from sk_hsi.cli import _demo

from .test_cli_search import run


@pytest.fixture
def searches(tmp_path, monkeypatch, pines):
    """Shrink the demo's data and classifiers, and keep what each search was given and found."""
    monkeypatch.chdir(tmp_path)
    small = {"cube": hsi.Cube(pines.cube.data[::3, ::3, ::16]), "labels": pines.labels[::3, ::3]}
    potatoes = hsi.make_potatoes(12, shape=(10, 10), n_bands=12, random_state=0)
    monkeypatch.setattr(hsi, "load_indian_pines", lambda: type(pines)(**{**pines, **small}))
    monkeypatch.setattr(hsi, "make_potatoes", lambda *_, **__: potatoes)
    monkeypatch.setattr(_demo, "FOREST", "GaussianNB")
    monkeypatch.setattr(_demo, "MLP", "GaussianNB")
    monkeypatch.setattr(_demo, "DEFAULT_CLASSIFIER", "LinearDiscriminantAnalysis")
    kept, search = [], hsi.holdout_search

    def keeping(X, y, **options):
        kept.append((X, y, search(X, y, **options)))
        return kept[-1][2]

    monkeypatch.setattr(hsi, "holdout_search", keeping)
    return kept


@pytest.mark.parametrize("options", [[], ["--potatoes", "--level", "medium"]])
def test_demo(options, searches):
    text = " ".join(run("demo", "--output", "out", *options).stdout.split())
    ((X, y, outcome),) = searches
    assert f"{'medium' if options else 'low'} simulated damage" in text
    assert ("square blocks" in text) == (not options)
    board = pd.read_csv("out/leaderboard.csv")
    assert (len(board), board["outliers"].count()) == (31, 27)
    assert board["error"].isna().all()

    headline = re.search(r"It gets (\S+) of the held-out", text)[1]
    assert headline == f"{outcome.accuracy.overall_accuracy:.1%}"
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert f"It gets {headline} of the held-out" in page
    assert ("alfalfa" in page) == (not options)
    winner = re.search(r"The winner is (.*?)\. It gets", text)[1]
    assert ("default" in winner) == board["classifier"][0].startswith("Linear")
    assert ("study" in winner) == board["outliers"].notna()[0]

    spectra, train, test = np.asarray(X), outcome.train, outcome.test
    alone = GaussianNB().fit(spectra[train], y[train]).score(spectra[test], y[test])
    sentence = re.search(r"a small \w+ gets (.*?points\))\.", text)[1]
    assert sentence.startswith(f"{alone:.1%} with no cleaning")
    gains = re.findall(r"([\d.]+)% after .*? \((\S+) points", sentence)
    assert len(gains) == 2
    for score, gain in gains:
        assert float(gain) == pytest.approx(float(score) - 100 * alone, abs=0.11)

    (scene,) = Path("out").glob("damaged_*.tif")
    expected = hsi.predict_map(hsi.load_model("out/model.skhsi"), hsi.read_cube(scene))
    np.testing.assert_array_equal(hsi.read_labels("out/map.tif"), expected)
    assert Path("out/map.png").exists()


def test_tray_demo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    search = hsi.holdout_search
    mean = {"step": "ObjectMean", "estimator": "PLSDAClassifier"}
    space = {"pipeline": {"objects": "ObjectFinder", "classifier": mean}}
    quick = {"space": space, "nested": False}
    monkeypatch.setattr(hsi, "holdout_search", lambda *data, **kw: search(*data, **kw | quick))
    assert "simulated" in run("demo", "--trays", "-o", "out").stdout
    assert Path("out/trays/report.html").exists()
    objects = pd.read_csv("out/trays/maps/objects.csv")
    assert objects.groupby("image").size().tolist() == [15, 15]
    assert (objects["name"] == "unknown").sum() >= 6
    assert Path("out/trays/maps/tray_002_map.png").exists()


def test_trays_take_no_damage():
    assert "neither" in run("demo", "--trays", "--level", "high", code=2).stderr
