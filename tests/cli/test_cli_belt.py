"""The lab's whole path, from a camera's files of simulated trays."""

import json

import numpy as np
import pandas as pd
import pytest

import sk_hsi as hsi

from .test_cli_search import run


@pytest.mark.parametrize(("camera", "tray"), [("specim", "dark"), ("headwall", "bright")])
def test_from_raw_captures_to_a_decision_for_each_object(camera, tray, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    looks = {"camera": camera, "tray": tray, "touching": 0.3, "n_bands": 32}
    hsi.make_trays(12, folder="raw", random_state=0, **looks)
    contents = {"n_objects": [9, 9, 0], "n_foreign": [3, 3, 0], "mixed": True}
    new = hsi.make_trays(3, folder="new", random_state=1, **contents, **looks)

    words = "search raw --sheet raw/sheet.csv --label variety -o almonds --json"
    held_out = json.loads(run(*words.split()).stdout)["held_out"]["by_object"]
    assert held_out["n_tested"] >= 36
    assert held_out["overall_accuracy"] > 0.85

    run("predict", "almonds/model.skhsi", "new")
    found = pd.read_csv("maps/objects.csv")
    assert not found["image"].str.contains("tray_002").any()
    assert len(found) == len(new.table)
    names = []
    for truth in new.table.itertuples():
        own = found[found["image"].str.contains(truth.file)]
        names.append(own["name"][np.hypot(own["row"] - truth.row, own["col"] - truth.col).idxmin()])
    foreign = new.table["variety"].isin(["plastic", "stone", "wood"])
    assert set(np.array(names)[foreign]) == {"unknown"}
    assert np.mean((names == new.table["variety"])[~foreign]) > 0.8
