import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from typer.testing import CliRunner

import sk_hsi as hsi
from sk_hsi.cli import app
from sk_hsi.io._finding import find_cubes, name_of
from sk_hsi.io._pairing import pair_files

from .test_cli_inputs import paired, touch

SMALL = {"n_objects": 3, "shape": (40, 36), "radius": 3, "n_bands": 12, "random_state": 0}


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line):
    result = CliRunner().invoke(app, [*line.split(), "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def specim(folder):
    name = Path(folder).name
    roles = ("", "WHITEREF_", "DARKREF_", "WHITEDARKREF_")
    files = [f"capture/{role}{name}.{suffix}" for role in roles for suffix in ("hdr", "raw")]
    files += [f"results/REFLECTANCE_{name}.{suffix}" for suffix in ("hdr", "dat", "png")]
    files += [f"{name}.png", "manifest.xml", f"metadata/{name}.xml"]
    touch(" ".join(f"{folder}/{file}" for file in files))


def headwall(folder, scenes="raw"):
    stems = f"{scenes} whiteReference darkReference raw_0_rd_rf".split()
    touch(" ".join(f"{folder}/{stem}{suffix}" for stem in stems for suffix in ("", ".hdr")))


def listed(*paths):
    found = find_cubes([*map(Path, paths)])
    return {path.as_posix(): (folder / name_of(path)).as_posix() for path, folder in found.items()}


def test_a_capture_counts_once_and_has_a_name_of_its_own():
    specim("raw/sweet/a")
    headwall("raw/bitter/b", "raw_0")
    headwall("raw/c", "raw_0 raw_900")
    touch("raw/plain.hdr raw/flat/d.hdr raw/flat/WHITEREF_d.hdr raw/flat/e.hdr")
    touch("raw/f/f.hdr raw/f/DARKREF_f.hdr raw/f/results/REFLECTANCE_f.hdr")
    assert listed("raw") == {
        "raw/sweet/a": "sweet/a",
        "raw/bitter/b": "bitter/b",
        "raw/c/raw_0.hdr": "c/c_raw_0",
        "raw/c/raw_900.hdr": "c/c_raw_900",
        "raw/plain.hdr": "plain",
        "raw/f": "f",
        "raw/flat/d.hdr": "flat/d",
        "raw/flat/e.hdr": "flat/e",
    }


@pytest.mark.parametrize("pattern", ["a", "a/*", "a/capture", "a/capture/*", "a/*/*", "a/*/a.raw"])
def test_every_way_to_name_a_capture(pattern):
    specim("a")
    assert [*listed(*Path().glob(pattern)).values()] == ["a"]
    assert [*listed("a", *Path().glob(pattern)).values()] == ["a"]


def test_results_are_taken_by_name_and_references_never():
    specim("a")
    assert [*listed("a/results/REFLECTANCE_a.hdr")] == ["a/results/REFLECTANCE_a.hdr"]
    with pytest.raises(ValueError, match="reference, and no scene"):
        listed("a/capture/WHITEREF_a.hdr")


@pytest.mark.parametrize("labels", [None, "raw"])
def test_previews_and_results_are_no_labels(labels):
    specim("raw/a")
    specim("raw/class_1")
    touch("raw/a/results/a.png")
    assert paired("raw", labels) == {}


@pytest.mark.parametrize(
    ("make", "file", "labels"),
    [
        (specim, "raw/a_gt.png", None),
        (specim, "raw/a/a_gt.png", None),
        (specim, "raw/a/capture/a_gt.tif", None),
        (specim, "masks/a.png", "masks"),
        (headwall, "raw/a/raw_gt.hdr", None),
        (headwall, "masks/a.png", "masks"),
        (headwall, "masks/a/raw.png", "masks"),
    ],
)
def test_labels_are_named_after_the_capture_or_its_scene(make, file, labels):
    make("raw/a")
    make("raw/b")
    touch(file)
    assert paired("raw", labels) == {"raw/a": file}
    assert pair_files([Path("raw/a")], [Path(labels)] if labels else [])[1][0].files == [Path(file)]


def trained(cubes, trays, *steps):
    X, y, _ = hsi.labelled_pixels(cubes, trays.labels)
    model = make_pipeline(*steps, hsi.SNV(), LinearDiscriminantAnalysis()).fit(X, y)
    hsi.save_model(model, "model.skhsi")
    return model


@pytest.mark.parametrize("camera", ["specim", "headwall"])
def test_commands_calibrate(camera):
    trays = hsi.make_trays(2, folder="raw", camera=camera, **SMALL)
    model = trained(trays.cubes, trays)
    for cube, labels in zip(trays.cubes, trays.labels, strict=True):
        hsi.write_labels(f"truth/{cube.name}.tif", labels)
    facts = run("info raw/tray_001 --no-preview --picture")
    assert (facts["capture"], facts["picture"]) == ("tray_001", "tray_001_picture.png")
    run("predict model.skhsi raw --no-preview")
    expected = hsi.predict_map(model, trays.cubes[1])
    assert_array_equal(hsi.read_labels("maps/tray_001_map.tif"), expected)
    assert_array_equal(hsi.predict_map(model, "raw/tray_001"), expected)
    run("preprocess raw --model model.skhsi")
    spectra = hsi.predict_map(model[:-1], trays.cubes[1], method="transform")
    assert_allclose(hsi.read_cube("preprocessed/tray_001_preprocessed.tif"), spectra, atol=1e-3)
    X, y, _ = hsi.labelled_pixels(trays.cubes, trays.labels)
    scores = run("evaluate model.skhsi raw --labels truth")
    assert scores["overall_accuracy"] == pytest.approx(model.score(X, y))


@pytest.mark.filterwarnings("ignore:The model was not trained on reflectance")
@pytest.mark.parametrize("calibrates", [False, True])
def test_a_model_of_counts_is_given_counts(calibrates):
    trays = hsi.make_trays(2, folder="raw", **SMALL)
    steps = [hsi.ReflectanceCalibrator(trays.white[0], trays.dark[0])] if calibrates else []
    model = trained(trays.raw, trays, *steps)
    run("predict model.skhsi raw/tray_001/capture/tray_001.hdr --no-preview")
    expected = hsi.predict_map(model, trays.raw[1])
    assert len(np.unique(expected)) == 2
    assert_array_equal(hsi.read_labels("maps/tray_001_map.tif"), expected)
    run("preprocess raw --model model.skhsi")
    spectra = hsi.predict_map(model[:-1], trays.raw[1], method="transform")
    assert_allclose(hsi.read_cube("preprocessed/tray_001_preprocessed.tif"), spectra, atol=1e-4)


def test_a_model_with_no_record_of_its_values_is_given_what_is_named():
    trays = hsi.make_trays(1, folder="raw", **SMALL)
    model = StandardScaler(with_mean=False, with_std=False).fit(np.ones((2, 12)))
    for path, cubes in {
        "raw/tray_000": "cubes",
        "raw/tray_000/capture/tray_000.hdr": "raw",
    }.items():
        with pytest.warns(UserWarning, match="no record of whether"):
            values = hsi.predict_map(model, *find_cubes([Path(path)]), method="transform")
        assert_allclose(values, trays[cubes][0], atol=1e-5)


def test_a_capture_without_its_white_gives_counts_only_by_its_header():
    hsi.make_trays(1, folder="raw", **SMALL)
    Path("raw/tray_000/capture/WHITEREF_tray_000.hdr").unlink()
    refused = CliRunner().invoke(app, ["info", "raw/tray_000", "--no-preview"])
    assert refused.exit_code == 1
    assert "no white reference" in refused.stderr
    shown = CliRunner().invoke(app, ["info", "raw/tray_000/capture/tray_000.hdr", "--no-preview"])
    assert "uint16" in shown.stdout
    assert "counts are used" in shown.stderr
