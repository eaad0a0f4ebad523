import json
import pickle
import shlex
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.io import savemat
from sklearn.decomposition import PCA
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from typer.testing import CliRunner

import sk_hsi as hsi
from sk_hsi.cli import app
from sk_hsi.cli._output import one_line
from sk_hsi.core import _runner
from sk_hsi.inference._model import without_classifier

WAVELENGTHS = np.arange(500.0, 900, 50)
PLACE = {"crs": "EPSG:32633", "transform": (2, 0, 1000, 0, -2, 5000)}
NAMES = {1: "[red]sound", 2: "=rot\x1b[2J"}
# Two squares on a background of no data.
TRUTH = np.zeros((8, 12), int)
TRUTH[2:6, 1:5], TRUTH[3:6, 8:11] = 1, 2


def scene(seed=0, wavelengths=WAVELENGTHS):
    spectra = np.array([np.full(8, np.nan), np.linspace(1, 2, 8), np.linspace(2, 1, 8)])
    data = spectra[TRUTH] + np.random.default_rng(seed).normal(0, 0.01, (*TRUTH.shape, 8))
    return hsi.Cube(data.astype("f4"), wavelengths, widths=np.arange(1, 9), bad_bands=[3], **PLACE)


def train(*steps, text=False):
    X, y, _ = hsi.labelled_pixels(scene(9), TRUTH)
    return make_pipeline(*steps, GaussianNB()).fit(X, np.array(["", "b", "a"])[y] if text else y)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "m.skhsi"
    hsi.save_model(train(hsi.SNV()), path, class_names=NAMES, colours={1: (1, 200, 3)})
    return path


@pytest.fixture(autouse=True)
def _files(saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.skhsi").write_bytes(saved.read_bytes())
    for seed, name in enumerate("ac"):
        hsi.write_cube(f"in/{name}.hdr", scene(seed))
        hsi.write_labels(f"truth/{name.upper()}_gt.hdr", TRUTH)


def run(line, code=0):
    result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == code, result.output
    assert "\x1b" not in result.output
    return result


def as_json(line, code=0):
    return json.loads(run(f"{line} --json", code).stdout, parse_constant=pytest.fail)


def refusal(line):
    result = run(line, 1)
    assert result.stderr.startswith("Error: ")
    assert result.stderr.count("\n") == 1
    return result.stderr


def test_help_loads_no_library():
    script = (
        "import sys, sk_hsi.cli as c; c.app(['--help'], standalone_mode=False); print(*sys.modules)"
    )
    words = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"info", "predict", "evaluate", "preprocess"} <= set(words)
    assert not {"numpy", "sklearn", "pandas", "matplotlib"} & set(words)


def test_version_and_usage():
    assert run("--version").stdout == f"sk-hsi {hsi.__version__}\n"
    run("predict", 2)


def test_info():
    printed = run("info in/a.img").stdout
    for words in ("8 rows x 12 columns x 8 bands", "500 to 850 nm", "pixels of 2 x 2", "noise"):
        assert words in printed
    assert Image.open("a_info.png").width > 1000
    facts = as_json("info in/a.hdr --no-preview")
    assert (facts["bad_bands"], facts["preview"]) == ([3], None)
    assert facts["diagnosis"] == hsi.diagnose(hsi.read_cube("in/a.hdr")).to_dict()


def test_a_picture_to_draw_on():
    hsi.write_cube("in/wide.hdr", scene().with_data(np.tile(scene().data, (1, 100, 1))))
    assert as_json("info in/wide.hdr --picture --no-preview -o in")["picture"].endswith("png")
    colours = np.array(Image.open("in/wide_picture.png"))
    assert_array_equal(colours.any(axis=2), np.tile(TRUTH > 0, (1, 100)))
    run("info in/a.hdr --picture -o a_picture.png", 2)


def test_outputs_mirror_the_subfolders():
    hsi.write_cube("in/may/a.hdr", scene().with_data(scene().data[::-1]))
    for _ in range(2):  # The second run meets the first one's outputs.
        assert (
            "3 maps in in/out"
            in run("predict m.skhsi in -o in/out --objects class --no-preview").stdout
        )
    assert_array_equal(hsi.read_labels("in/out/a_map.tif"), TRUTH)
    assert_array_equal(hsi.read_labels("in/out/may/a_map.tif"), TRUTH[::-1])
    assert pd.read_csv("in/out/objects.csv")["image"].nunique() == 3
    run("predict m.skhsi in -o in/out --no-preview")
    assert not Path("in/out/objects.csv").exists()
    run("preprocess in -m m.skhsi")
    assert names_in("preprocessed/may") == {"a_preprocessed.tif"}


def test_advice_names_the_option():
    savemat("two.mat", {"one": np.ones((4, 4, 3)), "other": np.ones((4, 4, 5))})
    assert refusal("info two.mat").endswith("Choose with --variable.\n")
    assert as_json("info two.mat --variable other --no-preview")["bands"] == 5


def test_a_name_that_looks_like_advice_stays_as_it_is():
    savemat("a variable=1.mat", {"one": np.ones((4, 4, 3)), "other": np.ones((4, 4, 5))})
    assert "a variable=1.mat" in refusal("info 'a variable=1.mat'")


def test_advice_survives_the_way_back_from_a_worker():
    savemat("two.mat", {"one": np.ones((4, 4, 3)), "other": np.ones((4, 4, 5))})
    with pytest.raises(ValueError, match=r"Choose with variable=\.$") as caught:
        hsi.read_cube("two.mat")
    assert one_line(pickle.loads(pickle.dumps(caught.value))).endswith("with --variable.")


def test_predict():
    printed = run("predict m.skhsi in --objects touching --probabilities").stdout
    assert "[red]sound" in printed
    assert r"=rot\x1b[2J" in printed
    labels = hsi.read_labels("maps/c_map.tif")
    assert_array_equal(labels, TRUTH)
    assert labels.transform == PLACE["transform"]
    shares = np.asarray(hsi.read_cube("maps/c_probabilities.tif"))
    assert_array_equal(shares[TRUTH > 0].argmax(axis=1) + 1, TRUTH[TRUTH > 0])
    assert (np.array(Image.open("maps/a_map.png"))[..., :3] == (1, 200, 3)).all(axis=2).sum() > 5000
    table = pd.read_csv("maps/objects.csv")
    assert (
        table[["pixels", "x", "y"]].to_numpy().tolist() == [[16, 1006, 4992], [9, 1019, 4991]] * 2
    )
    assert [name[:5] for name in table["name"]] == ["[red]", "'=rot"] * 2


def names_in(folder):
    return {file.name for file in Path(folder).iterdir() if not file.name.endswith(".aux.xml")}


@pytest.mark.parametrize("file_format", ["tif", "envi"])
def test_a_new_map_removes_what_described_the_old_one(file_format):
    run(f"predict m.skhsi in --probabilities --objects class --format {file_format}")
    of_c = {name for name in names_in("maps") if name.startswith("c_")}
    assert "Removed" in run("predict m.skhsi in/a.hdr --no-preview --no-confidence").stdout
    left = {name for name in names_in("maps") if name not in ("a_map.hdr", "a_map.img")}
    assert left == {"a_map.tif", *of_c}


def test_the_objects_of_other_maps_stay():
    run("predict m.skhsi in/a.hdr --objects class --no-preview")
    run("predict m.skhsi in/c.hdr --no-preview")
    assert Path("maps/objects.csv").exists()


def test_a_new_map_removes_no_input_and_no_file_of_the_users():
    run("predict m.skhsi in/a.hdr --probabilities --objects class --no-preview")
    run("predict m.skhsi in/a.hdr maps/a_probabilities.tif --no-preview --objects class", 1)
    assert Path("maps/a_probabilities.tif").exists()
    pd.read_csv("maps/objects.csv").assign(checked="yes").to_csv("maps/objects.csv", index=False)
    hsi.write_cube("maps/a_probabilities.tif", np.ones((8, 12, 2), "f4"))
    Path("maps/a_probabilities.hdr").write_text("notes")
    Image.new("RGB", (4, 4)).save("maps/a_map.png")
    before = names_in("maps")
    assert run("predict m.skhsi in/a.hdr --no-preview").stderr.count("is left as it is") == 4
    assert names_in("maps") == before


def test_a_failed_preview_leaves_the_earlier_map_and_its_companions(monkeypatch):
    def full(*args, **kwargs):
        raise OSError("disk full")

    run("predict m.skhsi in/a.hdr --probabilities --objects class")
    before = {file: file.read_bytes() for file in Path("maps").iterdir()}
    hsi.write_cube("in/a.hdr", np.asarray(scene())[::-1])
    monkeypatch.setattr("PIL.Image.Image.save", full)
    assert "disk full" in refusal("predict m.skhsi in/a.hdr")
    assert {file: file.read_bytes() for file in Path("maps").iterdir()} == before


@pytest.mark.parametrize("options", ["--no-confidence", "--probabilities --format envi"])
@pytest.mark.parametrize("classes", [(0, 7), ("b, c ", "a")])
def test_objects_get_the_models_confidence(classes, options):
    X, y, _ = hsi.labelled_pixels(scene(), TRUTH)
    model = GaussianNB(var_smoothing=8).fit(X, np.array(classes)[y - 1])
    hsi.save_model(model, "m.skhsi")
    run(f"predict m.skhsi in/a.hdr --objects touching --no-preview {options}")
    best = model.predict_proba(X).max(axis=1)
    assert best.max() < 0.9
    expected = [best[y == label].mean() for label in (1, 2)]
    assert_allclose(pd.read_csv("maps/objects.csv")["confidence"], expected, atol=1e-5)
    assert "envi" in options or names_in("maps") == {"a_map.tif", "objects.csv"}


def test_objects_get_a_votes_own_confidence():
    X, y, _ = hsi.labelled_pixels(scene(), TRUTH)
    hsi.save_model(hsi.ObjectVote(GaussianNB(), objects="regions").fit(X, y), "m.skhsi")
    cube = scene()
    cube.data[2, 1:5] = cube.data[3, 8]  # 4 of the first object's 16 pixels dissent
    hsi.write_cube("in/a.hdr", cube)
    run("predict m.skhsi in/a.hdr --objects touching --no-preview")
    assert_allclose(pd.read_csv("maps/objects.csv")["confidence"], [0.75, 1])


def halve(X):
    return np.asarray(X) / 2


@pytest.mark.parametrize(
    "line",
    ["predict m.skhsi in --no-preview", "evaluate m.skhsi in -l truth", "preprocess in -m m.skhsi"],
)
def test_the_options_that_a_refusal_names_let_the_model_load(line):
    hsi.save_model(train(FunctionTransformer(halve)), "m.skhsi", trusted=[halve])
    options = refusal(line).partition(", add ")[2].strip()
    assert options == f"--trust {__name__}.halve"
    run(f"{line} --trust another.name {options}")


def test_bad_files_cost_only_their_own_maps():
    hsi.write_cube("in/b.hdr", scene(wavelengths=WAVELENGTHS + 100))
    Path("in/[bold]\x1b.hdr").write_text("broken")
    result = as_json("predict m.skhsi gone.hdr in --no-preview --format envi", 1)
    assert [one["output"] for one in result["done"]] == ["maps/a_map.hdr", "maps/c_map.hdr"]
    assert list(result["done"][0]["counts"].values()) == [16, 9]
    assert result["done"][0]["unclassified"] == 96 - 25
    assert len(result["failed"]) == 3
    assert "wavelengths" in result["failed"][2]["error"]
    assert len(list(Path("maps").iterdir())) == 8


@pytest.mark.parametrize(
    ("classes", "counts"), [((0, 1), {"0": 16, "1": 9}), ("ba", {"b": 16, "a": 9})]
)
def test_classes_may_be_zero_or_text(classes, counts):
    X, y, _ = hsi.labelled_pixels(scene(), TRUTH)
    hsi.save_model(GaussianNB().fit(X, np.array([*classes])[y - 1]), "m.skhsi")
    result = as_json("predict m.skhsi in/a.hdr -o one.tif --no-preview --objects touching")
    assert result["done"][0]["counts"] == counts
    assert pd.read_csv("objects.csv", dtype=str)["name"].tolist() == list(counts)


def test_raw_frames():
    sensor = hsi.MosaicSensor((2, 4), WAVELENGTHS)
    frame = sensor.mosaic(np.nan_to_num(scene()) * 100).astype("u1")
    Path("raw").mkdir()
    Image.fromarray(frame).save("raw/f.png")
    X, y, _ = hsi.labelled_pixels(sensor.demosaic(frame), TRUTH)
    hsi.save_model(GaussianNB().fit(X, y), "m.skhsi", sensor=sensor)
    run("predict m.skhsi raw --no-preview")
    assert_array_equal(hsi.read_labels("maps/f_map.tif")[TRUTH > 0], y)
    assert as_json("evaluate m.skhsi raw/f.png -l truth/A_gt.hdr")["overall_accuracy"] == 1
    run("preprocess raw -m m.skhsi")
    assert_array_equal(hsi.read_cube("preprocessed/f_preprocessed.tif"), sensor.demosaic(frame))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict m.skhsi in/a.hdr -o in/a.img", "name of the input"),
        ("predict m.skhsi in -o one.tif", "must be a folder"),
        ("predict m.skhsi in -o m.skhsi", "is a file"),
        ("predict in/a.hdr in", "not written by save_model"),
        ("preprocess in/a.img -o in/a.hdr", "name of the input"),
        ("preprocess in --save-steps in/c.img", "is an input"),
        ("info in/a.hdr -o in/a.img", "is an input"),
        ("info gone.hdr", "No such file"),
        ("evaluate m.skhsi in", "No cube has a label image"),
    ],
)
def test_refusals_change_nothing(line, message):
    def contents():
        return {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}

    before = contents()
    assert message in refusal(line)
    assert contents() == before


def test_outputs_never_replace_each_other_or_another_input():
    hsi.write_cube("more/A.tif", scene())
    assert "both be written" in refusal("predict m.skhsi in more")
    hsi.write_cube("in/a_map.tif", scene())
    assert "name of the input" in refusal("predict m.skhsi in/a.hdr in/a_map.tif -o in")


def test_ctrl_c_keeps_the_finished_maps(monkeypatch):
    calls, original = [], GaussianNB.predict

    def predict(self, X):
        if calls:
            raise KeyboardInterrupt
        calls.append(X)
        return original(self, X)

    monkeypatch.setattr(GaussianNB, "predict", predict)
    assert run("predict m.skhsi in --no-preview", 130).stderr == "Interrupted.\n"
    assert names_in("maps") == {"a_map.tif", "a_confidence.tif"}


def test_evaluate():
    wrong = TRUTH.copy()
    wrong[2, 1:5], wrong[0, 0] = 2, 1
    hsi.write_labels("truth/A_gt.hdr", wrong)
    report = as_json("evaluate m.skhsi in -l truth")
    assert report["confusion"] == [[28, 0], [4, 18]]
    result = run("evaluate m.skhsi in -l truth")
    assert "92.0%" in result.stdout
    assert "[red]sound" in result.stdout
    assert result.stderr == "Warning: 1 labelled pixel(s) have no data, and are left out.\n"


def test_evaluate_checks_the_bands_of_a_stock_model():
    hsi.save_model(train(), "m.skhsi", wavelengths=np.delete(WAVELENGTHS, 3))
    hsi.write_cube("in/a.hdr", hsi.Cube(scene().data, WAVELENGTHS))  # no bad band this time
    assert as_json("evaluate m.skhsi in/a.hdr -l truth")["overall_accuracy"] == 1
    hsi.write_cube("in/a.hdr", scene(wavelengths=WAVELENGTHS + 100))
    assert "wavelengths" in refusal("evaluate m.skhsi in/a.hdr -l truth")


def test_evaluate_goes_by_class_names():
    hsi.save_model(train(), "m.skhsi", class_names={1: "b", 2: "a"})
    hsi.write_labels("named.tif", (3 - TRUTH) % 3, class_names={1: "A", 2: "B"})
    assert as_json("evaluate m.skhsi in/a.hdr -l named.tif")["overall_accuracy"] == 1
    hsi.save_model(train(text=True), "m.skhsi")
    assert as_json("evaluate m.skhsi in/a.hdr -l named.tif")["overall_accuracy"] == 1
    assert "No label is one of the model's" in refusal("evaluate m.skhsi in -l truth")


def test_tables():
    table = pd.DataFrame(scene().data[TRUTH > 0], columns=WAVELENGTHS).assign(kind=TRUTH[TRUTH > 0])
    table.to_csv("t.csv", index=False)
    assert as_json("evaluate m.skhsi t.csv --label-column kind")["confusion"] == [[16, 0], [0, 9]]
    assert "with --label" in refusal("evaluate m.skhsi t.csv")
    run("predict m.skhsi t.csv")
    assert_array_equal(pd.read_csv("maps/t_classes.csv")["label"], table["kind"])
    table.drop(columns=[500.0, 550.0]).to_csv("t.csv", index=False)
    assert "the table (6 bands" in refusal("evaluate m.skhsi t.csv --label-column kind")


def test_preprocess_with_a_model(monkeypatch):
    monkeypatch.setattr(_runner, "STRIP_VALUES", 1)  # a line at a time; the first two are empty
    assert as_json("preprocess in -m m.skhsi")["steps"] == ["SNV()"]
    cube = hsi.read_cube("preprocessed/a_preprocessed.tif")
    assert_allclose(cube, hsi.to_cube(hsi.SNV().fit_transform(hsi.to_pixels(scene()))), atol=1e-6)
    assert_array_equal(cube.wavelengths, np.delete(WAVELENGTHS, 3))
    assert cube.widths.tolist() == [1, 2, 3, 5, 6, 7, 8]
    assert cube.transform == PLACE["transform"]


def test_preprocess_with_stock_steps():
    hsi.save_model(model := train(PCA(2)), "m.skhsi")
    run("preprocess in/a.hdr -m m.skhsi -o small.hdr")
    cube = hsi.read_cube("small.hdr")
    expected = model[0].transform(hsi.to_pixels(scene()))
    assert_allclose(np.asarray(cube)[TRUTH > 0], expected, atol=1e-6)
    assert cube.wavelengths is None
    hsi.save_model(train(), "m.skhsi")
    assert "leave out --model" in refusal("preprocess in -m m.skhsi")


def test_preprocess_repairs_what_the_diagnosis_finds(pines):
    clean = np.asarray(pines.cube)[:40, :40]
    damaged = clean.copy()
    spikes = np.random.default_rng(0).random(clean.shape) < 0.005
    damaged[spikes] += 20_000
    np.save("d.npy", damaged)
    steps = as_json("preprocess d.npy -o first.tif --save-steps s.skhsi")["steps"]
    assert any("Spike" in step for step in steps)
    run("preprocess d.npy -o again.tif -m s.skhsi")
    assert_array_equal(hsi.read_cube("again.tif"), hsi.read_cube("first.tif"))
    assert "holds no classifier" in refusal("predict s.skhsi d.npy")


def test_preprocess_holds_only_strips(monkeypatch):
    monkeypatch.setattr(_runner, "STRIP_VALUES", 2**14)
    monkeypatch.setattr(_runner, "CACHE_BYTES", 2**18)
    data = np.tile(scene().data, (500, 20, 1))
    hsi.write_cube("big.hdr", scene().with_data(data))
    steps = without_classifier(hsi.load_model("m.skhsi"))
    hsi.predict_map(steps, scene(), "warm.hdr", method="transform")
    tracemalloc.start()
    try:
        hsi.predict_map(steps, hsi.read_cube("big.hdr"), "out.hdr", method="transform")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < data.nbytes / 4


def test_enmap_tiles(data_folder):
    images, labels = (data_folder / "enmap_potsdam" / name for name in ("images", "labels"))
    tile = "enmap_potsdam_tile_96_96"
    cube = hsi.read_cube(images / f"{tile}.tif")
    X, y, _ = hsi.labelled_pixels(cube, hsi.read_labels(labels / f"{tile}.tif"))
    hsi.save_model(make_pipeline(hsi.SNV(), GaussianNB()).fit(X, y), "m.skhsi")
    assert len(as_json(f"predict m.skhsi '{images}' --no-preview")["done"]) == 18
    assert hsi.read_labels(f"maps/{tile}_map.tif").transform == cube.transform
    assert as_json(f"evaluate m.skhsi '{images}' -l '{labels}'")["n_tested"] == 5672


def test_slips_of_a_new_user():
    assert "model.skhsi" in refusal("predict in m.skhsi")
    assert "files with --labels" in refusal("evaluate m.skhsi in --label truth")
    hsi.write_labels("other.tif", 50 * TRUTH)
    assert "[50, 100] against" in refusal("evaluate m.skhsi in/a.hdr -l other.tif")
    assert Path(as_json("info in/a.hdr -o pictures")["preview"]) == Path("pictures/a_info.png")
