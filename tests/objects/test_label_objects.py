import numpy as np
import pandas as pd
import pytest

import sk_hsi as hsi
from sk_hsi.objects._labels import find_labelled

CORNERS = [(4, 4), (8, 24), (20, 10)]


def tray(path, n_objects=2, name=None):
    values = np.random.default_rng(list(path.encode())).normal(0.05, 0.002, (34, 40, 8))
    for row, col in CORNERS[:n_objects]:
        values[row : row + 8, col : col + 8] += np.linspace(0.3, 0.6, 8)
    return hsi.Cube(values, name=name or path.split("/")[-1], files=[f"/lab/{path}"])


def classes(images):
    """Read the class at the middle of each place where an object may lie."""
    return [
        [one.class_names.get(one[row + 4, col + 4], "") for row, col in CORNERS[:2]]
        for one in images
    ]


@pytest.fixture
def sheet(tmp_path):
    def write(text):
        (tmp_path / "sheet.csv").write_text(text)
        return tmp_path / "sheet.csv"

    return write


PAIR = [tray("raw/may/a.hdr"), tray("raw/may/b.hdr")]


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("raw/{}/t1.hdr", None),
        ("raw/{}/t1/t1.hdr", None),
        ("raw/{}/t1/capture/t1.hdr", "t1"),
        ("raw/{}/t1/raw.hdr", "t1"),
    ],
)
def test_the_folder_gives_the_class(path, name):
    images = hsi.label_objects([tray(path.format(kind), name=name) for kind in ("soft", "hard")])
    assert classes(images) == [["soft", "soft"], ["hard", "hard"]]
    assert images[0][0, 0] == 0


@pytest.mark.parametrize("camera", ["specim", "headwall"])
def test_captures_take_their_class_from_folders_or_a_sheet(tmp_path, sheet, camera):
    cubes = []
    for seed, kind in enumerate("xy"):
        made = hsi.make_trays(
            1, n_objects=3, n_bands=8, folder=tmp_path / kind, camera=camera, random_state=seed
        )
        cubes.append(hsi.read_capture(made.folders[0]))
    by_folder = hsi.label_objects(cubes)
    by_sheet = hsi.label_objects(cubes, sheet("file,class\ny/tray_000,y\nx/TRAY_000/,x\n"))
    assert [one.class_names[one.max()] for one in (*by_folder, *by_sheet)] == list("xyxy")


def test_a_cube_beside_the_class_folders_and_an_empty_tray_are_left_out():
    cubes = [tray("raw/x/a.hdr"), tray("raw/stray.hdr"), tray("raw/empty/c.hdr", 0)]
    with pytest.warns(UserWarning, match="Left out 1 cube") as caught:
        images = hsi.label_objects(cubes)
    assert [str(one.message).split(": ")[1] for one in caught] == ["stray", "c"]
    assert images[0].class_names == {1: "x"}
    assert not np.any(images[1:])


@pytest.mark.parametrize(
    "form", ["{}", "{}.hdr", "{}.RAW", "may/{}", "raw\\MAY\\{}.hdr", "D:\\scans\\{}.raw", "./{} "]
)
def test_the_column_of_files_is_found_by_its_contents(sheet, form):
    rows = f"1;Soft;{form.format('B')}\n\n2;hard;{form.format('a')}\n"
    images = hsi.label_objects(PAIR, sheet(f"Trial 7\n\nno;Variety;what\n{rows}"), "variety")
    assert classes(images) == [["hard", "hard"], ["Soft", "Soft"]]


def test_a_workbook_may_have_dropped_the_zeros_of_a_name(tmp_path):
    pd.DataFrame({"scan": [8, 7], "kind": ["x", "y"]}).to_excel(tmp_path / "s.xlsx", index=False)
    images = hsi.label_objects([tray("007.hdr"), tray("008.hdr")], tmp_path / "s.xlsx")
    assert classes(images) == [["y", "y"], ["x", "x"]]


def test_folders_tell_files_of_one_name_apart(sheet):
    cubes = [tray(f"raw/{day}/t/capture/t.hdr", name="t") for day in ("may", "june")]
    rows = sheet("file,class\njune/t,x\nmay/t/capture/t.raw,y\n")
    assert classes(hsi.label_objects(cubes, rows)) == [["y", "y"], ["x", "x"]]
    with pytest.raises(ValueError, match=r"could be .* Write its folder too, as in may/t"):
        hsi.label_objects(cubes, sheet("file,class\nt,x\n"))


def test_a_renamed_capture_answers_to_both_its_names(sheet):
    cubes = [tray(f"raw/{new}/capture/{old}.hdr", name=new) for new, old in ("ap", "bq")]
    images = hsi.label_objects(cubes, sheet("file,class\np.raw,x\nb,y\n"))
    assert classes(images) == [["x", "x"], ["y", "y"]]


def test_a_row_for_another_folder_does_not_label_a_cube(sheet):
    with pytest.warns(UserWarning, match="not among the cubes: june/b|no row in the sheet: b"):
        images = hsi.label_objects(PAIR, sheet("file,class\nmay/a,x\njune/b,y\n"))
    assert classes(images) == [["x", "x"], ["", ""]]


def test_rows_for_objects_override_the_row_for_their_tray(sheet):
    rows = sheet("file,Object,class\na,,nut\na,2,stone\nb,2,nut\n")
    with pytest.warns(UserWarning, match=r"no class in 1 cube\(s\): b \(1 of 2\)"):
        images = hsi.label_objects(PAIR, rows)
    assert classes(images) == [["nut", "stone"], ["", "nut"]]
    X, _, groups = hsi.labelled_pixels(PAIR, images)
    assert (len(set(X.objects)), len(set(groups))) == (3, 2)


def test_blank_and_doubled_rows_are_told(sheet):
    with pytest.warns(UserWarning, match="several rows.*: a|no class: b") as caught:
        images = hsi.label_objects(PAIR, sheet("file,class\na,x\nA.hdr,X\nb,\n"))
    assert len(caught) == 2
    assert classes(images) == [["x", "x"], ["", ""]]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("file,class\na,x\nb,y\na,z\n", {}, "Rows 2 and 4 .* give a the class 'x' and 'z'"),
        ("file,object,class\na,1,x\na,1,y\n", {}, "give object 1 of a"),
        ("file,object,class\na,3,x\n", {}, "object 3 of a, in which 2 object"),
        ("file,object,class\na,0,x\n", {}, "numbered from 1"),
        ("file,class\nc,x\nd,y\n", {}, r"No column .* names the cubes \(a, b\)"),
        ("file,class\na,x\nb,y\n", {"on": "class"}, "holds x, y, but the cubes are a, b"),
        ("before,after,class\na,b,x\nb,a,y\n", {}, "names the files. Choose with on="),
        ("file,kind,day\na,x,1\nb,y,2\n", {}, "holds the class. Choose with column="),
        ("file,class\na,\nb,\n", {}, "No cube has a class"),
        ("file,class\na,0.5\nb,1.5\n", {"target": "classes"}, "names or whole numbers"),
        ("file,fat\na,1.5\nb,<0.5\n", {}, "Row 3 of .* has .<0.5. for .fat."),
        ("file,fat\na,n/a\nb,\n", {"target": "values"}, "No cube has a value"),
        ("file,dry\na,11\nb,14\n,9\n,20\n,17\n", {}, "classes or measured values"),
    ],
)
def test_bad_sheets_are_refused(sheet, text, options, message):
    with pytest.raises(ValueError, match=message):
        hsi.label_objects(PAIR, sheet(text), **options)


def test_cubes_that_cannot_be_labelled_are_refused():
    with pytest.raises(ValueError, match="an array has none"):
        hsi.label_objects(np.asarray(PAIR[0]))
    with pytest.raises(ValueError, match="Found no object in c"):
        hsi.label_objects(tray("raw/x/c.hdr", 0))
    with pytest.raises(ValueError, match="column= needs a sheet"):
        hsi.label_objects(PAIR, column="variety")


def test_zero_may_be_a_class(sheet):
    images = hsi.label_objects(PAIR, sheet("file,class\na,0\nb,1\n"))
    _, y, _ = hsi.labelled_pixels(PAIR, images)
    assert np.bincount(y).tolist() == [(hsi.find_objects(cube) > 0).sum() for cube in PAIR]


def test_another_column_gives_groups(sheet):
    rows = sheet("file,object,class,lot\na,1,x,L1\na,2,y,\nb,,x,l1\n")
    groups = find_labelled(PAIR, rows, None, None, None, "lot").group_images("lot")
    assert len({image[row + 4, col + 4] for image in groups for row, col in CORNERS[:2]}) == 1
    rows = sheet("file,class,lot\na,x,L1\nb,y,\n")
    with pytest.raises(ValueError, match="gives no lot for b"):
        find_labelled(PAIR, rows, None, None, None, "lot").group_images("lot")


def test_a_sheet_gives_values_to_trays_and_objects(sheet):
    text = "file;object;fat\na;;0\nb;1;n/a\nb;2;12,25\n"
    with pytest.warns(UserWarning, match=r"no value in 1 cube\(s\): b \(1 of 2\)"):
        images = hsi.label_objects(PAIR, sheet(text))
    X, y, groups = hsi.labelled_pixels(PAIR, images)
    assert (X.target, images[0].quantity) == ("values", "fat")
    assert np.isnan(images[0][0, 0])
    assert set(zip(groups, y, strict=True)) == {(0, 0), (1, 12.25)}
    assert len(set(X.objects)) == 3


def test_whole_numbers_are_values_if_the_caller_says_so(sheet):
    images = hsi.label_objects(PAIR, sheet("file,days\na,0\nb,7\n"), target="values")
    assert set(hsi.labelled_pixels(PAIR, images)[1]) == {0, 7}
    images = hsi.label_objects(PAIR, sheet("file,days\na,0\nb,7\n"))
    assert set(hsi.labelled_pixels(PAIR, images, target="values")[1]) == {0, 7}
