"""The command evaluate with a regressor."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import sk_hsi as hsi

from .test_cli_predict_values import WAVELENGTHS, run, spectra, tray


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fitted = LinearRegression().fit(spectra([0, 9]), [0, 9])
    hsi.save_model(fitted, "m.skhsi", wavelengths=WAVELENGTHS, quantity="fat")


def test_whole_numbers_in_a_table_are_values_of_the_saved_quantity():
    table = pd.DataFrame(spectra([1, 1, 4, 5]), columns=WAVELENGTHS).assign(fat=[0, 1, 2, None])
    table.to_csv("t.csv", index=False)
    scores = json.loads(run("evaluate m.skhsi t.csv --json").stdout)
    assert (scores["quantity"], scores["measured"]) == ("fat", [0, 1, 2])
    assert (scores["rmsep"], scores["bias"]) == pytest.approx(((5 / 3) ** 0.5, 1), abs=1e-4)
    assert "By spectrum       3   1.29  1.00" in run("evaluate m.skhsi t.csv --label fat").stdout
    assert "predicts values" in run("evaluate m.skhsi t.csv --good 1", code=2).output


def test_images_and_sheets_give_scores_by_object():
    Path("trays").mkdir()
    for name, value in (("a", 0), ("b", 6)):
        cube, plane = tray([value, value])
        hsi.write_cube(f"trays/{name}.hdr", cube)
    np.save("truth.npy", plane - 0.5)
    Path("sheet.csv").write_text("file,fat\na,0\nb,4\n")
    scores = json.loads(run("evaluate m.skhsi trays/b.hdr --labels truth.npy --json").stdout)
    assert (scores["n_tested"], scores["bias"]) == pytest.approx((18, 0.5), abs=1e-4)
    scores = json.loads(run("evaluate m.skhsi trays --sheet sheet.csv --json").stdout)
    assert scores["by_object"]["measured"] == [0, 0, 4, 4]
    assert scores["by_object"]["predicted"] == pytest.approx([0, 0, 6, 6], abs=1e-4)
