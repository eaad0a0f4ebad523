import errno
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import sk_hsi as hsi
from sk_hsi.cli import app

SPACE = """
[[pipeline]]
scatter = ["none", "SNV"]
classifier = "LinearDiscriminantAnalysis"
"""


def run(*words, code=0):
    result = CliRunner().invoke(app, list(map(str, words)))
    assert result.exit_code == code, result.output
    return result


@pytest.fixture
def oils(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sample = np.arange(48) // 3
    values = np.random.default_rng(0).normal(size=(48, 14)) + np.outer(sample % 2, np.arange(14))
    table = pd.DataFrame(values, columns=range(1100, 1240, 10))
    table.assign(oil=np.array(["<b>soy", "=olive"])[sample % 2], jar=sample).to_csv(
        "oils.csv", index=False
    )
    (tmp_path / "space.toml").write_text(SPACE)
    return ["search", "oils.csv", "--label", "oil", "--group", "jar"]


def test_from_envi_files_to_a_map(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = hsi.make_potatoes(17, shape=(12, 12), n_bands=16, random_state=0)
    for n in range(16):
        hsi.write_cube(f"cubes/potato{n}.hdr", made.cubes[n])
        hsi.write_labels(f"labels/potato{n}.hdr", made.labels[n], class_names=made.class_names)
    hsi.write_cube("new.hdr", made.cubes[16])

    result = json.loads(run("search", "cubes", "labels", "-o", "out", "--json").stdout)
    held_out = result["held_out"]
    assert held_out["overall_accuracy"] > held_out["majority"]["overall_accuracy"] + 0.2
    board = pd.read_csv("out/leaderboard.csv")
    assert set(board["error"].dropna()) <= {"pruned"}
    assert board["classifier"][0] == result["winner"]["classifier"]
    assert board["classifier"].str.startswith("Object").all()
    assert "trained again on all groups" in (tmp_path / "out/report.html").read_text()

    run("predict", "out/model.skhsi", "new.hdr", "-o", "map.tif", "--no-preview")
    found, truth = hsi.read_labels("map.tif"), np.asarray(made.labels[16])
    assert np.mean(np.asarray(found)[truth > 0] == truth[truth > 0]) > 0.7
    assert found.class_names[1] == made.class_names[1]


def test_black_and_white_masks(oils):
    mask = np.tile(np.array([0, 255], "u1"), (4, 3))
    for n in range(8):
        np.save(f"{n}.npy", np.random.default_rng(n).normal(mask[..., None], size=(4, 6, 5)) ** 2)
        np.save(f"{n}_mask.npy", mask)
    words = ["search", ".", "--space", "space.toml", "--json"]
    assert "--unlabelled -1" in run(*words, code=1).stderr
    assert json.loads(run(*words, "--unlabelled", -1).stdout)["held_out"]["overall_accuracy"] == 1


def test_a_full_disk_leaves_the_earlier_results_whole(oils, monkeypatch):
    def full(*args, **kwargs):
        raise OSError(errno.ENOSPC, "No space left on device")

    def contents():
        return {file.name: file.read_bytes() for file in Path("sk-hsi-search").iterdir()}

    run(*oils, "--space", "space.toml")
    before = contents()
    monkeypatch.setattr(Path, "write_text", full)  # The report is written last.
    assert "No space" in run(*oils, "--space", "space.toml", "--seed", 1, code=1).stderr
    assert contents() == before


@pytest.mark.parametrize("demo", [False, True])
def test_an_unwritable_folder_is_found_first(oils, monkeypatch, demo):
    Path("closed").mkdir()
    mkdir = os.mkdir

    def refuse(path, *args):
        if Path(path).parent.name == "closed":
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        mkdir(path, *args)

    monkeypatch.setattr(os, "mkdir", refuse)
    monkeypatch.setattr(hsi.PipelineSearchCV, "fit", lambda *_, **__: pytest.fail("It searched."))
    error = run(*(["demo"] if demo else oils), "--output", "closed", code=1).stderr
    assert error == "Error: Cannot write in the folder (Permission denied): closed\n"


def test_a_table(oils, tmp_path):
    printed = run(*oils).stdout
    assert "Majority class" in printed
    assert "of 16 groups" in printed
    model = hsi.load_model("sk-hsi-search/model.skhsi")
    X, y, _ = hsi.read_spectra("oils.csv", "oil")
    assert model.predict(X).tolist() == y.tolist()
    assert pd.read_csv("sk-hsi-search/leaderboard.csv")["error"].isna().all()
    assert "<b>soy" not in (tmp_path / "sk-hsi-search/report.html").read_text()


def test_an_empty_cell_is_named(oils):
    table = pd.read_csv("oils.csv")
    table.loc[4, "1120"] = None
    table.to_csv("oils.csv", index=False)
    assert "Spectrum 5 of oils.csv has no value for the band 1120" in run(*oils, code=1).stderr


def test_a_table_from_excel_in_wavenumbers(oils):
    table = pd.read_csv("oils.csv").replace("=olive", "Olivenöl")
    table = table.rename(columns=lambda name: 4 * int(name) if name.isdigit() else name)
    table.to_csv("oils.csv", index=False, encoding="cp1252")
    settings = ["--table", "encoding=cp1252", "--table", "unit=cm-1"]
    assert "--table encoding='cp1252'" in run(*oils, code=1).stderr
    assert "--table unit=" in run(*oils, *settings[:2], code=1).stderr
    assert "KEY=VALUE" in run(*oils, "--table", "cp1252", code=2).stderr
    run(*oils, *settings, "--space", "space.toml", "-o", ".")
    assert "Olivenöl" in run("evaluate", "model.skhsi", *oils[1:], *settings).stdout
    assert "Olivenöl" in run("predict", "model.skhsi", "oils.csv", *settings).stdout


@pytest.mark.parametrize("options", [[], ["--trials", 2]])
def test_a_checkpoint_resumes_and_belongs_to_its_seed(oils, options):
    words = [*oils, "--space", "space.toml", "--checkpoint", "work", "--json", *options]
    first, second = (json.loads(run(*words).stdout) for _ in range(2))
    # Even the times are the same, so nothing was fitted again.
    assert first["leaderboard"] == second["leaderboard"]
    assert len(first["leaderboard"]) == 2
    assert "work" in run(*words, "--seed", 1, code=1).stderr


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        (["--label", "oil"], 1, "--groups row"),
        (["--label", "oil", "--groups", "block"], 2, "a table takes"),
        (["--label", "oil", "--group", "oil"], 1, "too few can be held out"),
        (["--label", "oil", "--group", "jar", "--space", "oils.csv"], 1, "Cannot use the space"),
        (["--label", "oil", "--group", "jar", "-o", "space.toml"], 1, "is a file"),
        (["--label=oil", "--group=jar", "-o", "o", "--checkpoint=o/model.skhsi"], 1, "an output"),
    ],
)
def test_refusals(oils, tmp_path, options, code, message):
    assert message in run("search", "oils.csv", *options, code=code).stderr
    assert not list(tmp_path.glob("*/*"))


def test_an_input_is_never_replaced(oils, tmp_path):
    table = (tmp_path / "oils.csv").rename("leaderboard.csv")
    before = table.read_bytes()
    assert "is an input" in run("search", table, *oils[2:], "-o", ".", code=1).stderr
    assert table.read_bytes() == before


def test_a_table_of_values(oils):
    table = pd.read_csv("oils.csv")
    table["fat"] = 3 * table["jar"]
    table["1100"] += table["fat"]
    table.to_csv("oils.csv", index=False)
    Path("space.toml").write_text('[[pipeline]]\nregressor = "PLSRegressor"')
    words = ["search", "oils.csv", "--label", "fat", "--group", "jar", "--space", "space.toml"]
    assert "--target values" in run(*words, code=1).stderr
    printed = run(*words, "--target", "values").stdout
    assert "Fold RMSE" in printed
    assert "RMSEP" in printed
    model = hsi.load_model("sk-hsi-search/model.skhsi")
    assert model.quantity_ == "fat"
    errors = model.predict(hsi.read_spectra("oils.csv")[0]) - table["fat"]
    assert abs(errors).mean() < 2
