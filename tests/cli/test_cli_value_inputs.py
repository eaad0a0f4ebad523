"""The commands load values, and ask about whole numbers."""

import io
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import sk_hsi as hsi
from sk_hsi.cli import app
from sk_hsi.cli._inputs import load_table
from sk_hsi.cli._labelled import LabelOptions, load_labelled


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"s{n},{n * 3 if n != 2 else ''},0.{n},0.5\n" for n in range(8))
    Path("t.csv").write_text(f"sample,dry,400,410\n{rows}")


def test_whole_numbers_are_an_error_that_names_the_option():
    result = CliRunner().invoke(app, ["search", "t.csv", "--label", "dry", "--group", "sample"])
    assert result.exit_code == 1
    assert "Say --target classes or --target values." in result.stderr


def test_a_terminal_is_asked(monkeypatch):
    monkeypatch.setattr("sys.stdin", Terminal("what\nvalues\n"))
    monkeypatch.setattr("sys.stderr", shown := Terminal())
    with pytest.warns(UserWarning, match=r"Left out 1 row\(s\) with no value"):
        table = load_table(Path("t.csv"), None, None, "dry", "sample")
    assert "classes or measured values?" in shown.getvalue()
    assert (table.target, table.quantity, len(table.X)) == ("values", "dry", 7)
    assert (table.y[:3].tolist(), table.groups[:3].tolist()) == ([0, 3, 9], ["s0", "s1", "s3"])


def load(column=None, sheet=None):
    options = LabelOptions((), None, column, sheet, None, None, 0, (), None)
    return load_labelled([Path("raw")], options, variable=None, check_input=True)


def test_one_image_of_fractions_makes_them_all_values():
    for n, value in enumerate([0.0, 7.0, 7.5]):
        hsi.write_cube(f"raw/c{n}.hdr", np.random.default_rng(n).uniform(0.2, 0.8, (2, 2, 5)))
        np.save(f"raw/c{n}_gt.npy", [[value, np.nan], [np.nan, np.nan]])
    found = load()
    assert (found.target, found.y.tolist()) == ("values", [0, 7, 7.5])


def test_a_sheet_names_the_quantity():
    hsi.make_trays(2, n_objects=3, n_bands=8, shape=(64, 56), folder="raw", random_state=0)
    Path("lab.csv").write_text("file,fat\ntray_000,0\ntray_001,3.5\n")
    found = load("fat", Path("lab.csv"))
    assert (found.target, found.quantity, set(found.y)) == ("values", "fat", {0, 3.5})
