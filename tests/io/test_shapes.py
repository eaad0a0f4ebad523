import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pyogrio.raw
import pytest
import shapely
from rasterio import Affine, features, warp
from rasterio.crs import CRS

import sk_hsi as hsi

from ..fuzz_shapes import CUBE, GEOJSON, UTM, write_vectors


def read(paths, cubes=CUBE, **options):
    return hsi.read_labels(paths, like=cubes, **options)


def cells(left, top, right, bottom):
    """Return a box on the map, given in CUBE's pixels."""
    return shapely.box(4e5 + left, 58e5 - bottom, 4e5 + right, 58e5 - top)


def with_rasterio(shapes, classes, cube, names):
    """Draw each class alone, and keep the pixels that only one has."""
    masks = np.zeros((len(names), *cube.shape[:2]), "uint8")
    for mask, name in zip(masks, names.values(), strict=True):
        own = [shape for shape, its in zip(shapes, classes, strict=True) if its == name]
        features.rasterize(own, out=mask, transform=Affine(*cube.transform))
    return np.where(masks.sum(axis=0) == 1, masks.argmax(axis=0) + 1, 0)


@pytest.fixture
def three(tmp_path):
    """Return a function that writes three boxes, in the columns 0-1, 2-3 and 4-5."""
    boxes = [cells(n, 0, n + 2, 2) for n in (0, 2, 4)]
    return lambda name="a.gpkg", **columns: write_vectors(tmp_path / name, boxes, **columns)


@pytest.mark.filterwarnings("ignore:Left out", "ignore::RuntimeWarning")
@pytest.mark.parametrize("suffix", ["gpkg", "shp", "geojson"])
@pytest.mark.parametrize("crs", ["EPSG:32633", "EPSG:4326", "EPSG:3035"])
def test_polygons_equal_rasterios_on_any_grid(tmp_path, suffix, crs):
    random = np.random.default_rng(0)
    corners = random.random((40, 1, 2)) * (30, -20) + random.normal(0, 2, (40, 5, 2))
    # Most of these cross themselves.
    shapes = [*shapely.polygons(corners + np.array([4e5, 58e5]))]
    shapes += [cells(1, 1, 9, 9) - cells(3, 3, 6, 6), cells(20, 1, 23, 4) | cells(25, 1, 33, 4)]
    # More lie on one spot than there are batches.
    shapes += [cells(12.2, 15.2, 14.2 + n / 20, 17.2) for n in range(36)]
    shapes = [shapely.geometry.shape(s) for s in warp.transform_geom(UTM, crs, shapes)]
    classes = [*random.choice(["oats", "rye", "soy"], 42), *["rye"] * 36]
    path = write_vectors(tmp_path / f"a.{suffix}", shapes, crs, crop=classes)
    (x,), (y,) = warp.transform(UTM, "EPSG:32632", [4e5], [58e5])
    places = [
        (UTM, CUBE.transform),
        (UTM, (0.5, 0, 4e5 + 9, 0, 0.5, 58e5 - 19)),
        (UTM, (0.8, 0.6, 4e5, 0.6, -0.8, 58e5 - 5)),
        (CRS.from_epsg(32632).to_wkt(), (1, 0, x, 0, -1, y)),
    ]
    cubes = [hsi.Cube(CUBE.data, crs=own, transform=grid) for own, grid in places]
    for cube, labels in zip(cubes, read(path, cubes), strict=True):
        moved = warp.transform_geom(crs, cube.crs, shapes)
        assert len(np.unique(labels)) == 4
        assert np.array_equal(labels, with_rasterio(moved, classes, cube, labels.class_names))
        assert np.array_equal(labels.groups > 0, labels > 0)
        assert (labels.crs, labels.transform) == (cube.crs, cube.transform)


def test_a_polygon_is_one_group_in_every_cube(tmp_path):
    shapes = [cells(26, 0, 34, 2), cells(34, 0, 36, 2) | cells(0, 0, 2, 2)]
    path = write_vectors(tmp_path / "a.gpkg", shapes, crop=["rye", "rye"])
    moved = (hsi.Cube(CUBE.data, crs=UTM, transform=(1, 0, 4e5 + x, 0, -1, 58e5)) for x in (30, 99))
    west, east, far = read(path, [CUBE, *moved])
    assert west.groups[0, [0, 2, 26, 29]].tolist() == [2, 0, 1, 1]
    assert east.groups[0, :7].tolist() == [1, 1, 1, 1, 2, 2, 0]
    assert not far.any()
    assert far.class_names == {1: "rye"}


def test_a_file_dissolved_by_class_has_a_group_for_each_part(tmp_path):
    shapes = [cells(0, 0, 2, 2) | cells(4, 0, 6, 2), cells(2, 0, 4, 2) | cells(6, 0, 8, 2)]
    labels = read(write_vectors(tmp_path / "a.gpkg", shapes, crop=["oat", "rye"]))
    assert labels[0, :8:2].tolist() == [1, 2, 1, 2]
    assert sorted(labels.groups[0, :8:2]) == [1, 2, 3, 4]


def test_a_cube_across_the_180th_meridian_gets_both_sides(tmp_path):
    points = shapely.points([(179.999, 0.001), (-179.999, 0.001)])
    path = write_vectors(tmp_path / "a.gpkg", points, "EPSG:4326", crop=["west", "east"])
    cube = hsi.Cube(CUBE.data, crs="EPSG:32660", transform=(100, 0, 832_500, 0, -100, 1000))
    labels = read(path, cube)
    assert labels[labels > 0].tolist() == [2, 1]


def test_erosion_parts_neighbours_but_spares_the_border(tmp_path):
    shapes = [cells(0, 0, 5, 5), cells(5, 0, 10, 5), cells(8, 0, 15, 5), cells(20, 9, 22, 18)]
    path = write_vectors(tmp_path / "a.gpkg", shapes, crop=["rye", "rye", "soy", "soy"])
    with pytest.warns(UserWarning, match="1 shape.* too narrow"):
        labels = read(path, erode=1)
    expected = np.zeros((20, 30))
    expected[:4, :4], expected[:4, 6:8], expected[:4, 10:14] = 1, 2, 3
    assert np.array_equal(labels.groups, expected)
    assert np.array_equal(labels, np.array([0, 1, 1, 2])[labels.groups])


def test_points_label_their_pixel(tmp_path):
    places = np.array([(0, 0), (3.9, 1.1), (7.2, 7.2), (7.8, 7.8), (30, 5)])
    points = shapely.points(places * (1, -1) + (4e5, 58e5))
    labels = read(write_vectors(tmp_path / "a.gpkg", points, crop=[*"ababa"]), erode=1)
    assert np.argwhere(labels).tolist() == [[0, 0], [1, 3]]


def test_points_on_overlapping_cubes_stay_on_one_side(tmp_path):
    points = shapely.points([(4e5 + x, 58e5 - 0.5) for x in (1.5, 15.5, 25.5, 35.5)])
    path = write_vectors(tmp_path / "a.gpkg", points, crop=[*"abab"])
    data = np.random.default_rng(0).random((2, *CUBE.shape))
    cubes = [
        hsi.Cube(own, crs=UTM, transform=(1, 0, 4e5 + x, 0, -1, 58e5))
        for own, x in zip(data, (0, 10), strict=True)
    ]
    X, _, groups = hsi.labelled_pixels(cubes, read(path, cubes))
    assert (X.col + 10 * X.image).tolist() == [1, 15, 25, 15, 25, 35]
    assert groups.tolist() == [0, 0, 0, 0, 0, 1]


def test_the_ground_between_shapes_is_no_class_whatever_else_is_ignored(three):
    for classes, ignore in (([0, 1, 9], [0, 9]), ([1, 1, 9], 9)):
        labels = read(three(crop=classes))
        assert set(hsi.labelled_pixels(CUBE, labels, ignore=ignore)[1]) == {1}


def test_what_labels_nothing_is_counted(tmp_path):
    shapes = [cells(0, 0, 2, 2), cells(5, 5, 5.4, 9), cells(7, 7, 9, 9).exterior, None]
    shapes += [cells(10, 0, 12, 2), cells(50, 0, 50.1, 2), cells(0, 0, 1, 1)]
    path = write_vectors(tmp_path / "a.gpkg", shapes, crop=[*"aaaa", None, *"aa"])
    with pytest.warns(UserWarning, match="Left out") as caught:
        assert read(path).sum() == 4
    assert [str(warning.message) for warning in caught] == [
        "Left out 1 shape(s) with no class.",
        "Left out 2 shape(s) that are lines, empty or broken.",
        "Left out 1 shape(s) that cover no pixel's centre.",
    ]


@pytest.mark.parametrize(
    ("classes", "expected", "names"),
    [
        ([7, 0, 255], [7, 0, 255, -1], {}),
        ([7.0, 3.0, 3.0], [7, 3, 3, 0], {}),
        (["7", " 3", "3.0"], [7, 3, 3, 0], {}),
        (["Soy ", "oats", "SOY"], [2, 1, 2, 0], {1: "oats", 2: "Soy"}),
        (["01", "1", "NA"], [1, 2, 3, 0], {1: "01", 2: "1", 3: "NA"}),
    ],
)
def test_numbers_are_kept_and_names_are_numbered(three, classes, expected, names):
    labels = read(three(crop=classes))
    assert labels[0, :8:2].tolist() == expected
    assert (labels.class_names, labels.unlabelled) == (names, expected[-1])


def test_the_column_is_named_unless_it_is_obvious(three):
    assert read(three(area=[1.5, 2, 3], Class=[*"abc"])).class_names[3] == "c"
    assert read(three(id=[4, 5, 6], crop=[*"abc"])).class_names[3] == "c"
    path = three(area=[1.5, 2, 3], Crop=[*"aab"])
    assert read(path, column="CROP").class_names == {1: "a", 2: "b"}
    for column in (None, "kind"):
        with pytest.raises(ValueError, match=r"column= from: area \(1.5, 2, 3\); Crop \(a, b\)"):
            read(path, column=column)
    with pytest.raises(ValueError, match=r"whole numbers.* 1\.5"):
        read(path, column="area", target="classes")


def test_files_are_pooled(three, tmp_path):
    other = write_vectors(tmp_path / "b.shp", [cells(6, 0, 8, 2)], CROP=["Barley"])
    labels = read([three(crop=["soy", "rye", "barley"]), other], column="crop")
    assert labels[0, :8:2].tolist() == [3, 2, 1, 1]
    assert labels.groups[0, :8:2].tolist() == [1, 2, 3, 4]
    assert {"a.gpkg", "b.shp", "b.dbf", "b.prj"} <= {file.name for file in labels.files}


def test_a_sheet_is_joined_on_the_shared_column(three, tmp_path):
    (sheet := tmp_path / "s.csv").write_text("PLOT,crop\n8.0,rye\n7,soy\n7,Soy\n1,a\n1,b\n")
    with pytest.warns(UserWarning, match="1 shape.* no row") as caught:
        labels = read(three(plot=[7.0, 8.0, 9.0], area=[1, 2, 3]), sheet=sheet)
    assert len(caught) == 1
    assert labels[0, :6:2].tolist() == [2, 1, 0]
    assert labels.class_names == {1: "rye", 2: "soy"}
    assert sheet in labels.files


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("plot,crop\n7,rye\n7,soy\n", {}, "'7' two classes, 'rye' and 'soy'"),
        ("plot,area,crop\n7,1,rye\n", {}, r"on= from: plot \(7, 8, 9\); area"),
        ("field,crop\n7,rye\n", {}, "share no column.*plot, area"),
        ("plot,crop\nP7,rye\n", {}, "shapes have 7, 8, 9, and the sheet has P7"),
        ("plot,area,crop\n7,1,rye\n", {"on": "plot"}, r"column= from: .*crop \(rye\)"),
    ],
)
def test_a_doubtful_join_is_refused(three, tmp_path, text, options, words):
    (sheet := tmp_path / "s.csv").write_text(text)
    with pytest.raises(ValueError, match=words):
        read(three(plot=[7, 8, 9], area=[1, 2, 3]), sheet=sheet, **options)


def test_one_of_several_layers_is_chosen(three):
    three(layer="spring", crop=[*"aaa"])
    path = three(layer="autumn", crop=[*"bbb"])
    assert read(path, layer="Autumn").class_names == {1: "b"}
    with pytest.raises(ValueError, match=r"'spring'.*layer="):
        read(path)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1250"])
def test_a_shapefiles_text_is_never_mangled(three, encoding):
    path = three("a.shp", encoding=encoding, crop=["žito"] * 3)
    assert read(path).class_names == {1: "žito"}
    path.with_suffix(".cpg").unlink()
    if encoding == "utf-8":
        assert read(path).class_names == {1: "žito"}
    else:
        with pytest.raises(ValueError, match="encoding="):
            read(path)
    assert read(path, encoding=encoding).class_names == {1: "žito"}


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
@pytest.mark.parametrize("name", ["a.shp", "a.gpkg", "a.geojson"])
def test_a_file_without_a_crs_is_refused(three, name):
    with pytest.raises(ValueError, match=f"{name}.*coordinate reference system.*Assign"):
        read(three(name, crs=None, crop=[*"abc"]))


def test_a_link_to_a_crs_is_not_followed(tmp_path):
    (tmp_path / "a.prj").write_text(UTM)
    link = {"type": "link", "properties": {"href": "a.prj", "type": "ogcwkt"}}
    (path := tmp_path / "a.geojson").write_text(json.dumps(GEOJSON | {"crs": link}))
    with pytest.raises(ValueError, match="EPSG code"):
        read(path)


def test_a_cube_that_is_elsewhere_or_nowhere_is_refused(three):
    path = three(crop=[*"abc"])
    with pytest.raises(ValueError, match=r"belt\.hdr has no place on the map"):
        read(path, hsi.Cube(CUBE.data, name="belt.hdr"))
    with pytest.raises(ValueError, match=r"x 400000 to 400006.*EPSG:32633.*EPSG:32632"):
        read(path, hsi.Cube(CUBE.data, crs="EPSG:32632", transform=CUBE.transform))


def test_a_missing_extra_is_named():
    code = "import sys; sys.modules['shapely'] = None; import sk_hsi; "
    code += "sk_hsi.read_labels('a.shp', like=sk_hsi.Cube([[[0.0]]]))"
    assert b"extra 'vectors'" in subprocess.run([sys.executable, "-c", code], stderr=-1).stderr


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize(
    ("shapes", "cubes", "column", "sheet"),
    [
        ("tree_crowns/ITC/*.shp", "tree_crowns/HSI/*.tif", "indvdID", "tree_crowns/train_data.csv"),
        ("berlin_fractions/*.shp", "berlin_fractions/EnMAP*.hdr", "Level_2", None),
        ("formats_2/gpkg_points/landcover*.gpkg", "enmap_potsdam/images/*.tif", "level_2", None),
    ],
)
def test_real_files_equal_rasterios(data_folder, shapes, cubes, column, sheet):
    paths = sorted(data_folder.glob(shapes))
    cubes = [hsi.read_cube(path) for path in sorted(data_folder.glob(cubes))]
    tables = [pyogrio.raw.read(path, layer=0, columns=[column]) for path in paths]
    shapes = [s.__geo_interface__ for table in tables for s in shapely.from_wkb(table[2])]
    classes = [value for table in tables for value in table[3][0]]
    options = {"column": column}
    if sheet:
        options = {"column": "taxonID", "sheet": data_folder / sheet}
        species = dict(pd.read_csv(options["sheet"])[[column, "taxonID"]].to_numpy())
        classes = [species.get(tree) for tree in classes]
    images = read(paths, cubes, **options)
    assert sum(np.count_nonzero(labels) for labels in images) > 50
    for cube, labels in list(zip(cubes, images, strict=True))[:: 4 if sheet else 1]:
        assert np.array_equal(labels, with_rasterio(shapes, classes, cube, labels.class_names))


def test_annotations_found_in_a_folder_go_to_their_namesakes_alone(tmp_path):
    rows, cols = CUBE.shape[:2]
    shapes = [{"label": "rot", "shape_type": "rectangle", "points": [[0, 0], [2, 2]]}]
    size = {"imageHeight": rows, "imageWidth": cols}
    path = tmp_path / "monday" / "apple.json"
    path.parent.mkdir()
    path.write_text(json.dumps({"imagePath": "apple.png", "shapes": shapes, **size}))
    apple, pear = (hsi.Cube(CUBE.data, name=name) for name in ("apple", "pear"))
    assert read(tmp_path, apple).sum() == read(path, pear).sum() == 4
    with pytest.raises(ValueError, match="matched to cubes by name"):
        read(tmp_path, pear)


def test_regions_in_pixels_are_refused_on_a_crop(tmp_path):
    ring = (
        "<Exterior><LinearRing><Coordinates>2 2 4 2 4 4 2 4</Coordinates></LinearRing></Exterior>"
    )
    geometry = (
        f"<GeometryDef><CoordSysStr>none</CoordSysStr><Polygon>{ring}</Polygon></GeometryDef>"
    )
    path = tmp_path / "a.xml"
    path.write_text(f'<RegionsOfInterest><Region name="a">{geometry}</Region></RegionsOfInterest>')
    assert read(path, CUBE[:, :, :1]).sum() == 4
    with pytest.raises(ValueError, match="is cropped"):
        read(path, CUBE[1:])
