import json
import shlex
from pathlib import Path

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.naive_bayes import GaussianNB
from typer.testing import CliRunner

import sk_hsi as hsi
from sk_hsi.cli import app
from sk_hsi.io._finding import find_cubes

PLACE = {"crs": "EPSG:32633", "transform": (10, 0, 1000, 0, -10, 5000)}
NAMES = {1: "water", 2: "forest"}
TRUTH = np.zeros((4, 10), int)
TRUTH[:, :3], TRUTH[:, 3:4] = 1, 2


def scene(seed):
    data = np.array([np.nan, 1, 2])[TRUTH, None] + np.random.default_rng(seed).random((4, 10, 3))
    return hsi.Cube(data.astype("f4"), **PLACE)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def model():
    X, y, _ = hsi.labelled_pixels(scene(0), TRUTH)
    model = GaussianNB(var_smoothing=2).fit(X, y)
    hsi.save_model(model, "m.skhsi", class_names=NAMES)
    for seed, name in enumerate("ab", 1):
        hsi.write_cube(f"in/{name}.tif", scene(seed))
        hsi.write_labels(f"truth/{name}_gt.tif", TRUTH, class_names=NAMES)
    return model


def run(line, code=0):
    result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def scores(line):
    return json.loads(run(f"evaluate {line} --json").stdout)


def write_raster(path, values, nodata=None):
    values, transform = np.asarray(values), rasterio.Affine(*PLACE["transform"])
    shape = {"height": len(values), "width": values.shape[1], "count": 1, "dtype": values.dtype}
    with rasterio.open(
        path, "w", crs=PLACE["crs"], transform=transform, nodata=nodata, **shape
    ) as f:
        f.write(values, 1)


def write_points(path, points):
    features = [
        {
            "type": "Feature",
            "properties": {"cover": cover},
            "geometry": {"type": "Point", "coordinates": [1005 + 10 * col, 4995 - 10 * row]},
        }
        for row, col, cover in points
    ]
    crs = {"type": "name", "properties": {"name": PLACE["crs"]}}
    Path(path).write_text(
        json.dumps({"type": "FeatureCollection", "crs": crs, "features": features})
    )


def test_shares_leave_out_no_data(model):
    printed = run("predict m.skhsi in/a.tif --no-preview").stdout
    share = np.mean(model.predict(np.asarray(scene(1))[TRUTH > 0]) == 1)
    assert f"{share:.1%}" in printed
    assert f"{1 - share:.1%}" in printed
    assert "24 pixel(s) have no data" in printed


def test_the_confidence_layer(model):
    run("predict m.skhsi in -o in --no-preview")
    with rasterio.open("in/a_confidence.tif") as file:
        (layer,), transform, nodata = file.read(), file.transform, file.nodata
    assert (transform[:6], np.isnan(nodata)) == (PLACE["transform"], True)
    assert_array_equal(np.isnan(layer), TRUTH == 0)
    expected = model.predict_proba(np.asarray(scene(1))[TRUTH > 0]).max(axis=1)
    assert_allclose(layer[TRUTH > 0], expected, rtol=1e-6)
    assert [*find_cubes([Path("in")])] == [Path("in/a.tif"), Path("in/b.tif")]
    hsi.write_cube("in/b_confidence.tif", np.ones((4, 10, 1), "f4"))  # the user's own
    result = run("predict m.skhsi in -o in --no-preview --no-confidence")
    assert "b_confidence.tif is left as it is" in result.stderr
    assert [*Path("in").glob("*_confidence.tif")] == [Path("in/b_confidence.tif")]


def test_confidence_is_that_of_the_given_class_and_not_the_highest():
    class Contrary(GaussianNB):
        def predict(self, X):
            return self.classes_[self.predict_proba(X).argmin(axis=1)]

    X, y, _ = hsi.labelled_pixels(scene(0), TRUTH)
    model = Contrary(var_smoothing=2).fit(X, np.array(["", "b", "a"])[y])
    _, shares, layer = hsi.predict_map(model, scene(1), probabilities=True, confidence=True)
    assert_array_equal(layer, shares.min(axis=2))
    _, layer = hsi.predict_map(model, np.full((2, 2, 3), np.nan), confidence=True)
    assert np.isnan(layer).all()


@pytest.mark.parametrize("file_format", ["tif", "envi"])
def test_maps_score_as_their_model_does(model, file_format):
    run(f"predict m.skhsi in --probabilities --no-preview --format {file_format}")
    Path("maps/a_map.png").touch()
    expected = scores("m.skhsi in -l truth")
    assert scores("maps -l truth") == expected
    everything = " ".join(map(str, sorted(Path("maps").glob("*.tif"), reverse=True)))
    assert scores(f"{everything or 'maps'} -l truth")["confusion"] == expected["confusion"]


def test_a_map_is_joined_by_coordinates_and_names():
    mapped = hsi.LabelImage([[1, 1, 2, 0], [1, 2, 2, 2]], class_names=NAMES, **PLACE)
    hsi.write_labels("cover.tif", mapped)
    # It starts one column to the east, and numbers the classes the other way round.
    shifted = PLACE | {"transform": (10, 0, 1010, 0, -10, 5000)}
    truth = hsi.LabelImage([[2, 2, 1, 1], [1, 1, 3, 1]], **shifted)
    hsi.write_labels("truth.tif", truth, class_names={1: "Forest", 2: "Water", 3: "town"})
    report = hsi.map_report("cover.tif", "truth.tif")
    assert report.class_names == ["water", "forest", "town"]
    assert report.confusion.tolist() == [[1, 1, 0], [0, 2, 0], [0, 1, 0]]
    assert report.masked.tolist() == [0, 1, 0]
    write_points("field.geojson", [(0, 0, "water"), (1, 1, "water"), (1, 3, "forest")])
    assert scores("cover.tif -l field.geojson --label cover")["confusion"] == [[1, 1], [0, 1]]


@pytest.mark.parametrize("nodata", [None, 255])
def test_zero_may_be_a_class_of_a_map(nodata):
    write_raster("cover.tif", np.array([[0, 0, 1, nodata or 1]], "u1"), nodata)
    write_raster("truth.tif", np.array([[0, 1, 1, 9]], "u1"))
    assert scores("cover.tif -l truth.tif --unlabelled 9")["confusion"] == [[1, 0], [1, 1]]


def test_a_map_of_values():
    write_raster("moisture.tif", [[1.5, 2.5, 7.25]])
    write_points("field.geojson", [(0, 0, 4.5), (0, 1, 6.5)])
    found = scores("moisture.tif -l field.geojson --label cover")
    assert (found["rmsep"], found["bias"]) == pytest.approx((12.5**0.5, -3.5))


def test_what_evaluate_refuses(model):
    run("predict m.skhsi in --no-preview")
    assert "No map has labels" in run("evaluate maps", 1).stderr
    assert "no map" in run("evaluate maps/a_confidence.tif -l truth", 1).stderr
    assert "name the cubes" in run("evaluate m.skhsi -l truth", 2).stderr
    write_points("other.geojson", [(0, 0, "rock")])
    assert "the map's classes" in run("evaluate maps -l other.geojson --label cover", 1).stderr
    run("predict m.skhsi in --no-preview --format envi")
    assert "maps of one scene" in run("evaluate maps -l truth", 1).stderr


def test_the_confidence_takes_no_second_prediction(monkeypatch):
    X, y, _ = hsi.labelled_pixels(scene(0), TRUTH)
    model = hsi.SpatialSmoother(GaussianNB()).fit(X, y)
    expected = hsi.predict_map(model, scene(1))
    calls, original = [], GaussianNB.predict_proba
    monkeypatch.setattr(GaussianNB, "predict_proba", lambda *a: calls.append(1) or original(*a))
    assert_array_equal(hsi.predict_map(model, scene(1), confidence=True)[0], expected)
    assert len(calls) == 1


def test_areas_from_a_probability_sample():
    # Pixels of 0.01 ha: 30 of water and 10 of forest, and a tile of 60 of water with no point.
    mapped = np.repeat([[1], [1], [1], [2], [0]], 10, axis=1)
    hsi.write_labels("maps/a_map.tif", hsi.LabelImage(mapped, class_names=NAMES, **PLACE))
    east = PLACE | {"transform": (10, 0, 1100, 0, -10, 5000)}
    tile = hsi.LabelImage(np.full((6, 10), 7), class_names={7: "water"}, **east)
    hsi.write_labels("maps/b_map.tif", tile)
    in_water = [(0, 0, "water"), (0, 2, "water"), (1, 4, "water"), (1, 6, "forest")]
    write_points("s.geojson", [*in_water, (3, 0, "forest"), (3, 5, "forest"), (4, 8, "water")])
    line = "maps -l s.geojson --label cover --probability-sample"
    found = scores(line)
    assert found["overall_accuracy"] == pytest.approx(0.9 * 3 / 4 + 0.1)
    hectares = {one["name"]: one["hectares"] for one in found["classes"]}
    assert hectares == pytest.approx({"water": 0.675, "forest": 0.325})
    assert "Area-adjusted OA: 77.5%" in run(f"evaluate {line}").stdout


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        (None, None),
        ("EPSG:4326", (1e-4, 0, 13, 0, -1e-4, 52)),
        ("EPSG:3857", (9, 0, 0, 0, -9, 7e6)),
    ],
)
def test_areas_need_a_projection_that_keeps_them(crs, transform):
    mapped = hsi.LabelImage([[1, 1, 2, 2]], crs=crs, transform=transform)
    with pytest.raises(ValueError, match="UTM"):
        hsi.map_report(mapped, np.array([[1, 1, 2, 2]]), probability_sample=True)
