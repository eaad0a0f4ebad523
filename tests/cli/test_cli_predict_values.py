"""The command predict with a regressor."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import colormaps
from numpy.testing import assert_allclose
from PIL import Image
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from typer.testing import CliRunner

import sk_hsi as hsi
from sk_hsi.cli import app
from sk_hsi.io._read import open_raster

WAVELENGTHS = [900, 1000, 1100]
QUANTITY = "fat, % {dry}"


def run(line, code=0):
    result = CliRunner().invoke(app, line.split())
    assert result.exit_code == code, result.output
    return result


def spectra(values):
    return np.array([0.5, 0.6, 0.7]) + np.multiply.outer(values, [0, 0.02, 0])


def tray(values):
    """Return a cube with a square of 9 pixels for each value, and its true map."""
    plane = np.full((7, 24), np.nan)
    for number, value in enumerate(values):
        plane[2:5, 1 + 6 * number : 4 + 6 * number] = value
    cube = np.nan_to_num(spectra(plane), nan=0.03).astype("f4")
    return hsi.Cube(cube, WAVELENGTHS, transform=(2, 0, 100, 0, -2, 50)), plane


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cube, plane = tray([0, 2, 5, 9])
    X, y = hsi.to_pixels(cube)[np.flatnonzero(plane >= 0)], plane[plane >= 0]
    model = make_pipeline(hsi.BackgroundRemover(), hsi.ObjectMean(LinearRegression()))
    hsi.save_model(model.fit(X, y), "objects.skhsi", quantity=QUANTITY)
    hsi.save_model(LinearRegression().fit(X, y), "rows.skhsi", wavelengths=WAVELENGTHS)
    hsi.save_model(LinearRegression().fit(X, np.c_[y, y]), "two.skhsi", wavelengths=WAVELENGTHS)
    Path("in").mkdir()
    for name, values in {"a": [0, 1.5, 3], "b": [7.5], "c": []}.items():
        hsi.write_cube(f"in/{name}.tif", tray(values)[0])
    pd.DataFrame(spectra([0, 4.5]), columns=WAVELENGTHS).to_csv("new.csv", index=False)


def test_maps_objects_and_summaries_hold_the_values():
    result = json.loads(run("predict objects.skhsi in --json").stdout)
    raster = open_raster(Path("maps/a_map.tif"), None, ndim=3)
    assert list(raster.band_names) == [QUANTITY] == [result["quantity"]]
    assert_allclose(raster.data[:][..., 0], tray([0, 1.5, 3])[1], atol=1e-3)
    table, values = pd.read_csv("maps/objects.csv"), [0, 1.5, 3, 7.5]
    assert_allclose(table["value"], values, atol=1e-3)
    assert table.loc[0, ["x", "y"]].tolist() == [105, 43]
    expected = {"count": 4, "mean": 3, "sd": np.std(values), "min": 0, "max": 7.5}
    assert result["object_values"] == pytest.approx(expected, abs=1e-3)
    assert result["values"] == pytest.approx(expected | {"count": 36}, abs=1e-3)
    assert result["done"][2]["values"]["mean"] is None
    assert result["done"][2]["unclassified"] == 7 * 24
    # The table is known as ours, so a second run replaces it.
    printed = run("predict objects.skhsi in --format envi").stdout
    assert f"Predicted {QUANTITY}:" in printed
    assert "Found 4 object(s) in 3 image(s)" in printed


def test_the_preview_colours_the_values_from_one_end_of_the_bar_to_the_other():
    run("predict objects.skhsi in/a.tif --objects none")
    picture = np.array(Image.open("maps/a_map.png"))
    ends = colormaps["viridis"]([0.0, 1.0], bytes=True)[:, :3]
    for part in (picture[:150, 440:], picture[170:]):  # The map, and the bar.
        lowest, highest = ((part == end).all(axis=2).nonzero()[1] for end in ends)
        assert lowest.max() < highest.min()


def test_a_table_gets_a_column_of_values():
    assert "Spectra" in run("predict rows.skhsi new.csv").stdout
    assert_allclose(pd.read_csv("maps/new_values.csv"), [[1, 0], [2, 4.5]], atol=1e-3)


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("objects.skhsi in --probabilities", 2, "is for classes"),
        ("objects.skhsi in --objects class", 2, "is for classes"),
        ("two.skhsi in/a.tif", 1, "gives 2 values"),
        ("two.skhsi new.csv", 1, "gives 2 values"),
    ],
)
def test_what_has_no_meaning_for_one_value_is_refused(line, code, message):
    assert message in run(f"predict {line}", code).stderr
    assert not list(Path().glob("maps/*"))


class Bounded(LinearRegression):
    def predict_interval(self, X):
        return np.add.outer(self.predict(X), [-1, 2])


def test_tables_of_objects_and_of_spectra_get_the_bounds_of_an_interval():
    cube, plane = tray([0, 2, 5, 9])
    X, y = hsi.to_pixels(cube)[np.flatnonzero(plane >= 0)], plane[plane >= 0]
    objects = make_pipeline(hsi.BackgroundRemover(), hsi.ObjectMean(Bounded()))
    cases = [(objects, "in", "objects", 4), (Bounded(), "new.csv", "new_values", 2)]
    for model, source, name, count in cases:
        hsi.save_model(model.fit(X, y), "m.skhsi", wavelengths=WAVELENGTHS, trusted=[Bounded])
        for _ in range(2):
            run(f"predict m.skhsi {source} --no-preview --trust {__name__}.Bounded")
        table = pd.read_csv(f"maps/{name}.csv")
        assert len(table) == count
        assert_allclose(
            table[["lower", "upper"]], np.add(table[["value"]].values, [-1, 2]), atol=1e-3
        )
