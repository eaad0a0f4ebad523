from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from typer.testing import CliRunner

import sk_hsi as hsi
from sk_hsi.cli import app


def run(line, code=0):
    result = CliRunner().invoke(app, line.split())
    assert result.exit_code == code, result.output
    return result


@pytest.fixture(autouse=True)
def trays(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = hsi.make_trays(4, n_objects=[6, 6, 6, 0], n_bands=16, random_state=0, folder="in")
    X, y, _ = hsi.labelled_pixels(made.cubes[:3], made.labels[:3])
    model = make_pipeline(hsi.ObjectFinder(), hsi.ObjectVote(GaussianNB())).fit(X, y)
    hsi.save_model(model, "m.skhsi")
    return made


def test_a_model_that_finds_objects_lists_them_unasked(trays):
    assert "Found 18 object(s) in 4 image(s)" in run("predict m.skhsi in --spectra").stdout
    table = pd.read_csv("maps/objects.csv")
    assert table["object"].tolist() == [1, 2, 3, 4, 5, 6] * 3
    assert table["file"].nunique() == 3
    mean = np.asarray(trays.cubes[0])[trays.objects[0] == 1].mean(axis=0)
    assert_allclose(table.loc[0, "900":].to_numpy(float), mean, rtol=0.02)
    with_numbers = np.array(Image.open("maps/tray_000_map.png"))
    run("predict m.skhsi in/tray_000 --objects none")
    assert not Path("maps/objects.csv").exists()
    assert (with_numbers != np.array(Image.open("maps/tray_000_map.png"))).any()


def test_an_empty_tray_gives_a_header():
    run("predict m.skhsi in/tray_003")
    table = pd.read_csv("maps/objects.csv")
    assert table.empty
    assert {"file", "object", "name", "length"} <= set(table)


@pytest.mark.parametrize(
    ("line", "path"),
    [
        ("predict m.skhsi in/tray_000 --no-preview", "maps/objects.csv"),
        ("info in/tray_000 --objects --no-preview", "tray_000_objects.csv"),
    ],
)
def test_a_table_that_was_filled_in_is_not_replaced(line, path):
    run(line)
    run(line)
    pd.read_csv(path).assign(variety="almond").to_csv(path, index=False)
    assert "would be replaced" in run(line, 1).stderr
    assert pd.read_csv(path)["variety"].tolist() == ["almond"] * 6
