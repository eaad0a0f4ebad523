"""Measured values are read from tables, shapes and rasters without loss."""

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_array_equal

import sk_hsi as hsi

from ..fuzz_shapes import CUBE, UTM, write_vectors
from .test_shapes import cells

NAN = np.nan


@pytest.fixture
def column(tmp_path):
    """Return a function that reads some cells as the labels of a table."""

    def read(*labels, **options):
        rows = "".join(f"{label};{n + 1};5\n" for n, label in enumerate(labels))
        (tmp_path / "t.csv").write_text(f"y;400 nm;410 nm\n{rows}")
        return hsi.read_spectra(tmp_path / "t.csv", "y", **options)[1]

    return read


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["0", "12,5", "", "n/a", "1,25"], [0, 12.5, NAN, NAN, 1.25]),
        (["0.1", "12.5", "12.50", "3", "4"], [0.1, 12.5, 12.5, 3, 4]),
        (["1.5 %", "2%"], [1.5, 2]),
        (["11", "", "14", "9", "20", "17"], [11, NAN, 14, 9, 20, 17]),
        (["11", "11.0", "14", "9", "20", "17"], [11, 11, 14, 9, 20, 17]),
    ],
)
def test_a_column_of_values(column, labels, expected):
    assert_array_equal(column(*labels), expected)


def test_the_target_decides_a_column(column):
    assert_array_equal(column("0", "", "1", target="values"), [0, NAN, 1])
    assert column("0.5", "1.5", target="classes").tolist() == ["0.5", "1.5"]
    assert column("1", "2", "3", "other").tolist() == ["1", "2", "3", "other"]


def test_text_among_values_is_refused_by_row(column):
    with pytest.raises(ValueError, match=r"Row 3 has '<0\.5' for 'y'"):
        column("1.5", "<0.5", "2")
    with pytest.raises(ValueError, match="decimals or thousands"):
        column("1,234", "2,345")


def test_each_shape_keeps_its_value_and_is_one_group(tmp_path):
    shapes = [cells(0, 0, 2, 2) | cells(6, 0, 8, 2), cells(2, 0, 4, 2), cells(4, 0, 6, 2)]
    path = write_vectors(tmp_path / "a.gpkg", shapes, plot=["a", "b", "c"], n=[0, 0.1, NAN])
    (tmp_path / "lab.csv").write_text("plot;n\nc;n/a\nb;0,1\na;0\n")
    for options in ({}, {"sheet": tmp_path / "lab.csv", "on": "plot"}):
        with pytest.warns(UserWarning, match=r"Left out 1 shape\(s\) with .*no value"):
            labels = hsi.read_labels(path, like=CUBE, column="n", **options)
        assert_array_equal(labels[0, :9], [0, 0, 0.1, 0.1, NAN, NAN, 0, 0, NAN])
        X, y, groups = hsi.labelled_pixels(CUBE, labels, check_input=False)
        assert (X.target, labels.quantity) == ("values", "n")
        assert set(zip(y, groups, strict=True)) == {(0, 0), (0.1, 1)}


def test_whole_numbers_of_shapes_are_codes_or_a_question(tmp_path):
    boxes, codes = [cells(n, 0, n + 1, 1) for n in range(16)], np.arange(1, 17)
    path = write_vectors(tmp_path / "a.gpkg", boxes, crop=codes, height=codes * 7)
    assert_array_equal(hsi.read_labels(path, like=CUBE, column="crop")[0, :17], [*codes, 0])
    with pytest.raises(ValueError, match="in 'height' are 16 different whole numbers"):
        hsi.read_labels(path, like=CUBE, column="height")
    labels = hsi.read_labels(path, like=CUBE, column="height", target="values")
    assert_array_equal(labels[0, :17], [*codes * 7, NAN])


def write_raster(path, values, nodata, scale=1.0):
    place = {"crs": UTM, "transform": rasterio.Affine(*CUBE.transform), "nodata": nodata}
    size = {"height": len(values), "width": values.shape[1], "count": 1, "dtype": values.dtype}
    with rasterio.open(path, "w", "GTiff", **size, **place) as file:
        file.write(values, 1)
        file.scales = [scale]
    return path


def test_a_raster_of_values_has_nan_for_no_data(tmp_path):
    floats = write_raster(tmp_path / "f.tif", np.array([[0, 0.25, -99.9]], "float32"), -99.9)
    scaled = write_raster(tmp_path / "s.tif", np.array([[0, 1, -1]], "int16"), -1, scale=0.25)
    for path in (floats, scaled):
        assert_array_equal(hsi.read_labels(path), [[0, 0.25, NAN]])
        assert hsi.labelled_pixels(CUBE, hsi.read_labels(path, like=CUBE))[1].tolist() == [0, 0.25]


@pytest.mark.parametrize(("nodata", "expected"), [(None, [0, 40, 90]), (0, [40, 90])])
def test_integers_that_were_read_as_classes_can_be_taken_as_values(tmp_path, nodata, expected):
    path = write_raster(tmp_path / "i.tif", np.array([[0, 40, 90]], "uint8"), nodata)
    for target in ("auto", "values"):
        labels = hsi.read_labels(path, like=CUBE, target=target)
        assert hsi.labelled_pixels(CUBE, labels, target="values")[1].tolist() == expected


def test_rasters_are_judged_together_and_eroded_only_at_nan(tmp_path):
    paths = [tmp_path / "a.npy", tmp_path / "b.npy"]
    np.save(paths[0], [[0.0, 0.0, 0.0, NAN]] * 2)
    np.save(paths[1], [[1.5, 2.5, 3.5, NAN]] * 2)
    first, second = hsi.read_labels(paths, erode=1)
    assert_array_equal([first[0], second[0]], [[0, 0, NAN, NAN], [1.5, 2.5, NAN, NAN]])


def test_a_reflectance_scale_factor_does_not_turn_classes_into_values(tmp_path):
    hsi.write_cube(tmp_path / "gt.hdr", np.array([[[1], [2]]], "float32"))
    with (tmp_path / "gt.hdr").open("a") as header:
        header.write("reflectance scale factor = 10000\n")
    assert hsi.read_labels(tmp_path / "gt.hdr").tolist() == [[1, 2]]
