"""Every kind of label, through `search` and `evaluate`."""

import json
import shlex
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely
from PIL import Image
from scipy.io import savemat
from sklearn.naive_bayes import GaussianNB
from typer.testing import CliRunner

import sk_hsi as hsi
from sk_hsi.cli import app

CRS = "EPSG:32633"
# In each simulated tile, 16 pixels of oak and 9 of birch.
TRUTH = np.zeros((8, 12), int)
TRUTH[2:6, 1:5], TRUTH[3:6, 8:11] = 1, 2
BOXES = {"oak": (1, 2, 5, 6), "björk": (8, 3, 11, 6)}
COLOURS = np.array([(0, 0, 0), (0, 255, 0), (255, 0, 0)], "u1")


def tile(n):
    """Return the nth of a row of tiles, whose pixels are a metre wide."""
    spectra = np.array([np.ones(6), np.linspace(1, 2, 6), np.linspace(2, 1, 6)])
    data = spectra[TRUTH] + np.random.default_rng(n).normal(0, 0.01, (*TRUTH.shape, 6))
    return hsi.Cube(data.astype("f4"), crs=CRS, transform=(1, 0, 12 * n, 0, -1, 8))


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("space.toml").write_text('[[pipeline]]\nclassifier = "PLSDAClassifier"\n')
    X, y, _ = hsi.labelled_pixels(tile(9), TRUTH)
    legend = {"class_names": dict(enumerate(BOXES, 1)), "colours": {1: COLOURS[1], 2: COLOURS[2]}}
    hsi.save_model(GaussianNB().fit(X, y), "m.skhsi", **legend)
    for n in range(2):
        hsi.write_cube(f"in/t{n}.tif", tile(n))


def run(line, code=0):
    result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def confusion(line):
    return json.loads(run(f"evaluate m.skhsi {line} --json").stdout)["confusion"]


def write_crowns(path, n_tiles=2, **options):
    """Write a polygon for each tree, and return their table."""
    trees = [(n, name, *box) for n in range(n_tiles) for name, box in BOXES.items()]
    boxes = [shapely.box(12 * n + a, 8 - b, 12 * n + c, 8 - d) for n, _, a, b, c, d in trees]
    table = pd.DataFrame({"tag": [f"T{n}" for n in range(len(trees))]})
    table["species"] = [tree[1] for tree in trees]
    Path(path).parent.mkdir(exist_ok=True)
    columns = [table[name].to_numpy(object) for name in table]
    options |= {"geometry_type": "Polygon", "crs": CRS}
    pyogrio.raw.write(path, shapely.to_wkb(boxes), columns, [*table], **options)
    return table


def test_one_file_of_polygons_for_many_cubes():
    write_crowns("c.gpkg", layer="crowns")
    write_crowns("c.gpkg", 1, layer="first")
    assert "--layer" in run("evaluate m.skhsi in -l c.gpkg", 1).stderr
    assert "with --label from" in run("evaluate m.skhsi in -l c.gpkg --layer first", 1).stderr
    words = "in -l c.gpkg --label species --layer"
    assert confusion(f"{words} crowns") == [[32, 0], [0, 18]]
    assert confusion(f"{words} crowns --erode 1") == [[8, 0], [0, 2]]
    assert "1 cube(s) with no labels: in/t1.tif" in run(f"evaluate m.skhsi {words} first").stderr


def test_the_ground_between_shapes_is_never_a_class():
    write_crowns("c.gpkg")
    assert confusion("in -l c.gpkg --label species --unlabelled -1") == [[32, 0], [0, 18]]


def test_classes_from_a_sheet():
    table = write_crowns("v/c.shp", encoding="UTF-8")
    table.assign(kind=table["species"])[::-1].to_csv("s.csv", index=False, encoding="cp1252")
    words = "in -l v --sheet s.csv --label kind"
    assert "--encoding cp1252" in run(f"evaluate m.skhsi {words}", 1).stderr
    assert "--on" in run(f"evaluate m.skhsi {words} --encoding cp1252", 1).stderr
    assert confusion(f"{words} --encoding cp1252 --on tag") == [[32, 0], [0, 18]]


@pytest.mark.parametrize("read", ["leaderboard.csv", "v/c.dbf", "v/c.prj"])
def test_no_file_that_was_read_is_replaced(read):
    write_crowns("v/c.shp").to_csv("leaderboard.csv", index=False)
    Path("out").mkdir()
    Path("out/report.html").hardlink_to(read)
    words = "search in v --sheet leaderboard.csv --on tag --label species -o out"
    assert "is an input" in run(words, 1).stderr


def test_labelme_files_beside_cubes_of_one_name():
    for month, names in {"may": ["oak"], "june": [*BOXES]}.items():
        hsi.write_cube(f"d/{month}/a.tif", tile(len(names)))
        shapes = [
            {"label": n, "shape_type": "rectangle", "points": [BOXES[n][:2], BOXES[n][2:]]}
            for n in names
        ]
        picture = {"imagePath": "a_picture.png", "imageHeight": 8, "imageWidth": 12}
        Path(f"d/{month}/a_picture.json").write_text(json.dumps({"shapes": shapes, **picture}))
        Path(f"d/{month}/a.json").write_text('{"exposure": 12}')
    assert confusion("d") == [[32, 0], [0, 9]]


def test_one_raster_for_many_cubes():
    finer = np.tile(TRUTH, (1, 3)).repeat(2, 0).repeat(2, 1)
    hsi.write_labels(
        "town.tif", hsi.LabelImage(finer, crs=CRS, transform=(0.5, 0, -12, 0, -0.5, 8))
    )
    assert confusion("in -l town.tif") == [[32, 0], [0, 18]]
    np.save("nowhere.npy", TRUTH)
    assert "2 cube(s) but 1 label" in run("evaluate m.skhsi in -l nowhere.npy", 1).stderr


def test_pictures_are_joined_by_colour():
    Image.fromarray(COLOURS[TRUTH]).save("in/t0_gt.bmp")
    swapped = Image.fromarray(((3 - TRUTH) % 3).astype("u1"))
    swapped.putpalette(COLOURS[[0, 2, 1]].ravel().tolist())
    swapped.save("in/t1_gt.png")
    assert confusion("in") == [[32, 0], [0, 18]]


def test_two_values_for_unlabelled():
    labels = TRUTH.copy()
    labels[0] = 255
    np.save("l.npy", labels)
    assert "--unlabelled 255" in run("evaluate m.skhsi in/t0.tif -l l.npy", 1).stderr
    assert confusion("in/t0.tif -l l.npy --unlabelled 255 --unlabelled 0") == [[16, 0], [0, 9]]


def test_eroded_pixels_stay_unlabelled_on_a_white_ground():
    Image.fromarray(np.where(TRUTH[..., None], COLOURS[TRUTH], np.uint8(255))).save("l.png")
    assert confusion("in/t0.tif -l l.png --unlabelled 255 --erode 1") == [[4, 0], [0, 1]]


def save_arrays(path, **arrays):
    if path.endswith(".mat"):
        savemat(path, arrays)
    elif path.endswith(".npz"):
        np.savez(path, **arrays)
    else:
        with h5py.File(path, "w") as file:
            file.update(arrays)


@pytest.mark.parametrize("path", ["a.mat", "a.npz", "a.h5"])
def test_labels_in_a_variable(path):
    save_arrays(path, cube=tile(0).data)
    assert "No cube has a label image" in run(f"evaluate m.skhsi {path}", 1).stderr
    save_arrays(path, cube=tile(0).data, gt=TRUTH)
    assert confusion(path) == [[16, 0], [0, 9]]
    save_arrays(path, cube=tile(0).data, gt=TRUTH, wrong=(3 - TRUTH) % 3)
    assert "--label-variable" in run(f"evaluate m.skhsi {path}", 1).stderr
    assert confusion(f"{path} --label-variable wrong") == [[0, 9], [16, 0]]
    assert confusion(f"in/t0.tif -l {path} --label-variable gt") == [[16, 0], [0, 9]]
    np.save("a_gt.npy", TRUTH)
    assert confusion(path) == [[16, 0], [0, 9]]


def test_a_table_refuses_the_options_of_shapes():
    Path("t.csv").touch()
    assert "--table sheet=" in run("search t.csv --label a --sheet t.csv", 2).stderr


def search_and_map(cubes, options, monkeypatch):
    """Run both commands, check that whole images are held out, and return the result."""
    searched, fit = [], hsi.PipelineSearchCV.fit

    def note_images(self, X, y, **more):
        searched.append(set(X.image.tolist()))
        return fit(self, X, y, **more)

    pixels, labelled_pixels = [], hsi.labelled_pixels

    def note_pixels(*args, **kwargs):
        pixels.extend(labelled_pixels(*args, **kwargs))
        return pixels

    monkeypatch.setattr(hsi.PipelineSearchCV, "fit", note_images)
    monkeypatch.setattr(hsi, "labelled_pixels", note_pixels)
    printed = run(f"search '{cubes}' {options} --space space.toml --no-nested -o out --json").stdout
    held_out = json.loads(printed)["held_out"]
    assert held_out["n_tested"] == np.isin(pixels[0].image, [*searched[0]], invert=True).sum()
    run(f"predict out/model.skhsi '{cubes}' --no-preview")
    files = sorted(cubes.glob("*.tif"))
    assert len([*Path("maps").glob("*_map.tif")]) == len(files)
    found, cube = hsi.read_labels(f"maps/{files[0].stem}_map.tif"), hsi.read_cube(files[0])
    assert (found.crs, found.transform) == (cube.crs, cube.transform)
    return held_out, set(found.class_names.values())


def test_tree_crowns(data_folder, monkeypatch):
    root = data_folder / "tree_crowns"
    options = f"'{root}/ITC' --sheet '{root}/train_data.csv' --label taxonID"
    held_out, names = search_and_map(root / "HSI", options, monkeypatch)
    assert held_out["overall_accuracy"] > held_out["majority"]["overall_accuracy"] + 0.1
    assert {"PIPA2", "QURU", "ACRU"} <= names


def test_enmap_tiles_with_points(data_folder, monkeypatch):
    points = data_folder / "formats_2/gpkg_points/landcover_potsdam_point.gpkg"
    images = data_folder / "enmap_potsdam/images"
    options = f"'{points}' --label level_1"
    # One split tests only 20 of the points, and nested folds test them all.
    printed = run(f"search '{images}' {options} --space space.toml -o nested --json").stdout
    held_out, names = (
        json.loads(printed)["held_out"],
        search_and_map(images, options, monkeypatch)[1],
    )
    assert held_out["overall_accuracy"] > held_out["majority"]["overall_accuracy"]
    assert {"impervious", "vegetation", "water"} <= {name.lower() for name in names}
