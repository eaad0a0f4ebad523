import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer
from PIL import Image

import sk_hsi as hsi
from sk_hsi._utils._advice import Keyword
from sk_hsi.cli import app
from sk_hsi.cli._output import as_option, print_json, write_csv
from sk_hsi.io._finding import MAX_DEPTH, find_cubes
from sk_hsi.io._pairing import pair_files


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def touch(names):
    files = [Path(name) for name in names.split()]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("ENVI\n")
    return files


def paired(cubes, labels=None):
    pairings = pair_files([Path(cubes)], [Path(labels)] if labels else [])[1]
    return {one.cubes[0].as_posix(): one.files[0].as_posix() for one in pairings}


def test_an_image_counts_once():
    files = touch("a.hdr a.raw a.png a_picture.png a.sta b.img b.img.hdr c.tif c.hdr c.tif.aux.xml")
    Path("c.hdr").write_text("ENVI\nfile type = TIFF\n")
    expected = [Path("a.hdr"), Path("b.img.hdr"), Path("c.tif")]
    assert [*find_cubes(files)] == expected
    touch("notes.txt ._a.hdr a_gt.tif a_map.tif")
    assert [*find_cubes([Path()])] == expected
    assert len(find_cubes([Path("a.raw"), Path("a_map.tif")])) == 2


def test_a_cube_may_have_a_label_word_in_its_name():
    files = touch("class_1.hdr class_1_gt.tif sea_roi.mat sea_roi_mask.tif")
    assert [*find_cubes([Path()])] == files[::2]
    assert paired(".") == {"class_1.hdr": "class_1_gt.tif", "sea_roi.mat": "sea_roi_mask.tif"}
    assert pair_files(files)[0] == files[::2]


def test_a_folder_without_cubes():
    touch("notes.txt")
    with pytest.raises(ValueError, match="no cube in"):
        find_cubes([Path()])


def test_pairs_by_name():
    touch("c/A.hdr c/a1.tif c/a10.tif c/x_corrected.mat")
    touch("l/a_GT.png l/A1.tif l/a10-labels.hdr l/a10-labels.img l/x_gt.mat l/spare.png")
    assert paired("c", "l") == {
        "c/A.hdr": "l/a_GT.png",
        "c/a1.tif": "l/A1.tif",
        "c/a10.tif": "l/a10-labels.hdr",
        "c/x_corrected.mat": "l/x_gt.mat",
    }
    assert paired("c/A.hdr", "l/spare.png") == {"c/A.hdr": "l/spare.png"}


def test_a_preview_is_no_label_image():
    touch("a.hdr a.png a_mask.png b.hdr b.png b.jpg previews/b.png labels/b_picture.png")
    assert paired(".") == {"a.hdr": "a_mask.png"}


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("c/a.hdr l/a_gt.png l/a_labels.png", "several label images"),
        ("c/a.hdr c/a_cube.tif l/a.png", "could label either"),
        ("c/may/a.hdr c/june/a.hdr l/a.png", "could label either"),
    ],
)
def test_unclear_pairs(names, message):
    touch(names)
    with pytest.raises(ValueError, match=message):
        paired("c", "l")


def test_cubes_are_found_at_any_depth():
    touch("d/a.hdr d/may/a.hdr d/may/x/b.h5 d/june/c.npz d/june/e.nc d/june/mineral_map.tif")
    touch("d/.git/f.tif d/labels/g.tif d/may/masks/a.tif d/out/may/a_map.tif d/maps/z_map.tif")
    Path("d/may/up").symlink_to("..")
    Path("d/may/above").symlink_to("../..")
    Path("d/may/again").symlink_to("../june")
    found = find_cubes([Path("d")])
    assert [str(folder / file.name) for file, folder in found.items()] == [
        *("a.hdr", "june/c.npz", "june/e.nc", "june/mineral_map.tif", "may/a.hdr", "may/x/b.h5")
    ]


def test_folders_have_a_limit_of_depth():
    touch("/".join(["d"] * (MAX_DEPTH + 1)) + "/a.hdr")
    assert len(find_cubes([Path("d")])) == 1
    with pytest.raises(ValueError, match="more than 16 folders below"):
        find_cubes([Path()])


def test_a_folder_of_bands_is_one_cube():
    Path("d/leaf").mkdir(parents=True)
    for nm in (450, 550, 650):
        Image.new("L", (2, 2)).save(f"d/leaf/{nm}nm.png")
    touch("d/leaf_gt.png")
    assert paired("d") == paired("d/leaf") == {"d/leaf": "d/leaf_gt.png"}
    assert len(find_cubes([Path("d")], frames=True)) == 3
    touch("d/leaf/whole.hdr")
    assert [*find_cubes([Path("d")])] == [Path("d/leaf/whole.hdr")]


@pytest.mark.parametrize(("n_bands", "expected"), [(1, ["all.vrt"]), (2, ["a.tif", "b.tif"])])
def test_a_vrt_and_its_sources_count_once(n_bands, expected):
    bands = ""
    for n, name in enumerate("ab", 1):
        hsi.write_cube(f"{name}.tif", np.ones((2, 2, n_bands), "f4"))
        bands += (
            f'<VRTRasterBand dataType="Float32" band="{n}"><SimpleSource><SourceFilename '
            f'relativeToVRT="1">{name}.tif</SourceFilename><SourceBand>1</SourceBand>'
            "</SimpleSource></VRTRasterBand>"
        )
    Path("all.vrt").write_text(f'<VRTDataset rasterXSize="2" rasterYSize="2">{bands}</VRTDataset>')
    assert [file.name for file in find_cubes([Path()])] == expected


@pytest.mark.parametrize(
    ("cube", "label", "places"),
    [
        ("images/{}/a.hdr", "drawn/{}/a.png", ("images", "drawn")),
        ("images/{}/a.hdr", "drawn/{}/a.png", (".", "drawn")),
        ("images/{}/a.hdr", "labels/{}/a.tif", (".",)),
        ("{}/images/a.hdr", "{}/masks/a.jpg", (".",)),
        ("{}/a.hdr", "{}/a_gt.bmp", (".",)),
        ("{}/a.hdr", "{}/a_picture_gt.png", (".",)),
    ],
)
def test_one_name_in_two_subfolders(cube, label, places):
    expected = {cube.format(month): label.format(month) for month in ("may", "june")}
    touch(" ".join([*expected, *expected.values(), cube.format("july"), label.format("april")]))
    assert paired(*places) == expected


def test_a_subfolder_finds_its_labels_in_the_whole_tree():
    touch("c/a.hdr c/may/a.hdr c/may/b.hdr l/a.png l/may/a.png l/june/a.png l/b.png l/b.jpg")
    assert paired("c/may", "l") == {"c/may/a.hdr": "l/may/a.png", "c/may/b.hdr": "l/b.png"}
    assert paired("c", "l")["c/a.hdr"] == "l/a.png"


def test_shapes_label_every_cube_and_metadata_none():
    touch("a.hdr b.hdr a.xml b.json v/x.shp v/x.dbf v/x.shp.xml v/y.gpkg")
    Path("a.json").write_text('{"shapes": []}')
    cubes, pairings = pair_files([Path()])
    assert pairings == [(cubes, [Path("a.json"), Path("v/x.shp"), Path("v/y.gpkg")])]
    touch("a_gt.png")
    assert paired(".") == {"a.hdr": "a_gt.png"}
    assert pair_files([Path()], shapes=True)[1] == pairings
    with pytest.raises(ValueError, match="not both"):
        pair_files([Path()], [Path("a_gt.png"), Path("v/x.shp")])


def test_every_keyword_in_advice_has_an_option():
    commands = typer.main.get_command(app).commands
    sources = "".join(file.read_text("utf-8") for file in Path(hsi.__file__).parent.rglob("*.py"))
    # The commands pass `like` themselves, and a table's keywords go through --table.
    names = set(re.findall(r'Keyword\(\s*"(\w+)"', sources)) - {"like", "decimal", "unit", "bands"}
    assert {"ignore", "column", "encoding"} <= names
    for command in ("search", "evaluate"):
        options = {word for parameter in commands[command].params for word in parameter.opts}
        # A search has no model whose bands a cube could lack.
        options |= {"--resample"} if command == "search" else set()
        assert {as_option(Keyword(name)) for name in names} <= options


def test_json_is_strict(capsys):
    print_json({np.int64(1): np.array([np.nan, 1.5, np.inf]), "file": Path("a"), "ok": np.True_})
    assert json.loads(capsys.readouterr().out) == {"1": [None, 1.5, None], "file": "a", "ok": True}


def test_csv_holds_no_formulas():
    write_csv(
        Path("t.csv"), pd.DataFrame({"=a": ["=1+1", " @x", "\t-2", "ok"], "n": [-1, 2, 3, 4]})
    )
    expected = ["'=a,n", "'=1+1,-1", "' @x,2", r"'\t-2,3", "ok,4"]
    assert Path("t.csv").read_text().splitlines() == expected
