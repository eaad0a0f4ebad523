"""Trays with no masks, through `search` and `evaluate`."""

import json
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

import sk_hsi as hsi
from sk_hsi.cli import app

SEARCH = "--no-nested --space space.toml -o out --json"
SMALL = {"n_objects": 4, "n_varieties": 2, "shape": (64, 56), "n_bands": 16}


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("space.toml").write_text('[[pipeline]]\nclassifier = "PLSDAClassifier"\n')
    trays = hsi.make_trays(8, **SMALL, random_state=0)
    for cube, labels in zip(trays.cubes, trays.labels, strict=True):
        hsi.write_cube(f"raw/{trays.class_names[labels.max()]}/{cube.name}.hdr", cube)
    rows = trays.table[["variety", "file"]].drop_duplicates()
    rows.assign(lot=list("aabbccdd"), site="here").to_csv("sheet.csv", index=False)


def run(line, code=0):
    result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def test_a_search_takes_classes_from_folders_and_holds_out_trays():
    result = run(f"search raw {SEARCH}")
    assert "32 labelled object(s) in 8 cube(s)" in result.stderr
    outcome = json.loads(result.stdout)
    assert "2 of 8 groups" in outcome["notes"][0]
    assert outcome["held_out"]["by_object"]["n_tested"] == 8
    one_folder = json.loads(run("evaluate out/model.skhsi raw/carmel --erode 1 --json").stdout)
    assert one_folder["by_object"]["n_tested"] == 16


def test_a_search_takes_classes_and_batches_from_a_sheet():
    line = f"search raw --sheet sheet.csv --label variety --group lot --good CARMEL {SEARCH}"
    outcome = json.loads(run(line).stdout)
    assert "1 of 4 groups" in outcome["notes"][0]
    sorting = outcome["held_out"]["sorting"]
    assert (sorting["unit"], sorting["n_product"], sorting["n_defects"]) == ("object", 4, 4)
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert f"product lost: {sorting['n_lost']} of 4 good objects" in page


def test_foreign_bodies_are_caught_and_the_headline_counts_objects():
    run("search raw --no-nested -o out")
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "of 8 test objects are right" in page
    assert '<span class="chip">OpenSetClassifier</span>' in page
    trays = hsi.make_trays(1, **SMALL, n_foreign=2, random_state=1)
    hsi.write_cube("new/tray_000.hdr", trays.cubes[0])
    trays.table.to_csv("new.csv", index=False)
    line = "evaluate out/model.skhsi new --sheet new.csv --label variety --good carmel"
    printed = " ".join(run(line).stdout.split())
    assert printed.index("By object 6") < printed.index("By pixel")
    assert "Defects passed 0 of 2" in printed
    assert "2 of their 2 object(s) were caught as unknown" in printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("raw/carmel", "give --sheet, or put the cubes in a folder for each class"),
        ("raw --good walnut", "'walnut' is not one of: carmel"),
        ("raw --group lot", "--group needs a sheet. Give --sheet"),
        ("raw --sheet sheet.csv", "holds the class? Choose with --label"),
        ("raw --sheet sheet.csv --label site", "only the class here. Add trays"),
        ("raw --sheet sheet.csv --label variety --group site", "in one group"),
        ("raw --sheet sheet.csv --label variety --group day", "no column named 'day'"),
    ],
)
def test_what_cannot_be_searched_is_refused(arguments, message):
    assert message in run(f"search {arguments} -o out", 1).stderr
    assert not Path("out/model.skhsi").exists()
