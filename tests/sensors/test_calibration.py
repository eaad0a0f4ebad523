"""Reflectance calibration and the exposure filter."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import sk_hsi as hsi
from sk_hsi import ExposureFilter, ReflectanceCalibrator
from sk_hsi.core._image import CubeImage
from sk_hsi.core._pixels import pixels_at
from sk_hsi.core._workspace import Workspace

ROWS, COLS, BANDS = SHAPE = 7, 5, 6
WAVELENGTHS = np.array([400.0, 450, 600, 550, 700, 900])


def uniform(low, high, shape):
    return np.random.default_rng(low).uniform(low, high, shape)


RAW = uniform(500, 2500, SHAPE)


@pytest.mark.parametrize(
    ("shape", "layout", "axes"),
    [
        ((BANDS,), "auto", ()),
        ((COLS, BANDS), "auto", ()),
        ((1, COLS, BANDS), "auto", ()),
        ((11, COLS, BANDS), "auto", 0),
        (SHAPE, "lines", 0),
        (SHAPE, "frame", ()),
        ((3, 2, BANDS), "spectrum", (0, 1)),
    ],
)
def test_every_form_of_reference_gives_the_formula(shape, layout, axes):
    white, dark, white_dark = (uniform(low, low + 90, shape) for low in (3000, 100, 50))
    panel = uniform(0, 1, BANDS)
    signal = white.mean(axes) - white_dark.mean(axes)
    expected = (RAW - dark.mean(axes)) / signal * panel * 0.5
    table = expected.reshape(-1, BANDS)
    step = ReflectanceCalibrator(
        white, dark, white_dark=white_dark, panel=panel, exposure_ratio=0.5, layout=layout
    )
    assert_allclose(step.calibrate(RAW), expected)
    assert_allclose(step.fit_transform(hsi.to_pixels(RAW)[::-3]), table[::-3])
    assert_allclose(step.calibrate(RAW), expected)

    in_strips = CubeImage(hsi.Cube(RAW), np.arange(BANDS), Workspace(2 * COLS * BANDS, 1))
    out = step.transform(pixels_at([in_strips], [np.ones((ROWS, COLS)).nonzero()]))
    assert_allclose(out.look_up()[0], table)
    step.set_params(image_shape=(ROWS, COLS))
    assert_allclose(step.fit_transform(RAW.reshape(-1, BANDS)), table)


def test_unsigned_counts_below_the_dark_level_do_not_wrap():
    step = ReflectanceCalibrator(np.uint16([110, 110]), np.uint16([10, 10]))
    out = step.fit_transform(np.uint16([[5, 60]]))
    assert out.dtype == np.float32
    assert_allclose(out, [[-0.05, 0.5]], rtol=1e-6)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"white": np.ones(SHAPE).cumsum(0) + 100}, "7 lines, as the image has"),
        ({"white": 2 + np.indices(SHAPE).sum(0) % 2}, "7 lines, as the image has"),
        ({"white": 9, "dark": np.ones(SHAPE).cumsum(0)}, "dark reference has 7 lines"),
        ({"white": np.ones((9, COLS, BANDS)).cumsum(0)}, "apart in brightness"),
        ({"white": np.ones((9, COLS, BANDS)), "layout": "frame"}, "7 rows, but a reference has 9"),
        ({"white": np.ones((4, BANDS))}, "5 columns, but a reference has 4"),
        ({"white": np.ones(4)}, "6 bands, but the references have 4"),
        ({"white": np.ones(BANDS), "panel": [1, 1]}, "number of bands"),
        ({"white": np.ones((COLS, BANDS)), "dark": np.zeros((2, BANDS))}, "number of columns"),
        ({"white": hsi.Cube(np.ones((1, 1, BANDS)), WAVELENGTHS + 99)}, "wavelengths of the white"),
        ({"white": 10, "dark": 3000}, "swapped"),
        ({"white": 10, "panel": np.zeros(BANDS)}, "positive"),
        ({"panel": 0.5}, "need a white"),
    ],
)
def test_doubtful_references_are_refused(settings, message):
    step, cube = ReflectanceCalibrator(**settings), hsi.Cube(RAW, WAVELENGTHS)
    with pytest.raises(ValueError, match=message):
        step.calibrate(cube)
    with pytest.raises(ValueError, match=message):
        step.fit(hsi.to_pixels(cube))


def test_a_line_needs_positions_in_an_image_of_its_width():
    step = ReflectanceCalibrator(np.ones((COLS, BANDS)))
    with pytest.raises(ValueError, match="Pass Pixels"):
        step.fit(RAW[0])
    with pytest.raises(ValueError, match="4 columns"):
        step.fit(hsi.to_pixels(RAW)).transform(hsi.to_pixels(RAW[:, :4]))


def test_references_line_up_with_the_bands_that_are_left():
    white = hsi.Cube(uniform(3000, 4000, (1, COLS, BANDS)), WAVELENGTHS)
    X = hsi.to_pixels(hsi.Cube(RAW, WAVELENGTHS, bad_bands=[1]))
    out = make_pipeline(hsi.BandSelector((None, 800)), ReflectanceCalibrator(white)).fit_transform(
        X
    )
    assert_allclose(out, (RAW / white.data).reshape(-1, BANDS)[:, [0, 2, 3, 4]])


def test_bad_elements_are_treated_as_missing_values_are():
    white = np.full((COLS, BANDS), 3000.0)
    white[:, 4], white[1, 3], white[2], white[0, 0] = 101, 99, 100, np.nan
    step, cube = ReflectanceCalibrator(white, 100), hsi.Cube(RAW, WAVELENGTHS)
    calibrated = step.calibrate(cube)
    assert_array_equal(np.isnan(calibrated)[3], white != 3000)
    assert calibrated.bad_bands.tolist() == [4]

    X = hsi.to_pixels(cube)
    out = step.fit_transform(X)
    assert out.bands.tolist() == [0, 1, 2, 3, 5]
    assert_array_equal(out.masked, X.col == 2)
    assert_allclose(out[~out.masked], hsi.to_pixels(calibrated))
    model = make_pipeline(step, GaussianNB()).fit(X, X.row % 2 + 1)
    assert_array_equal(hsi.predict_map(model, cube) == 0, X.col.reshape(ROWS, COLS) == 2)


def test_a_cube_on_disk_is_calibrated_as_it_is_read(tmp_path):
    stored = np.lib.format.open_memmap(tmp_path / "raw.npy", "w+", "uint16", (400, 100, 50))
    stored[:], stored[5, 6] = 60, 0
    cube, step = hsi.Cube(stored, nodata=0), ReflectanceCalibrator(np.full((100, 50), 110), 10)
    step.calibrate(cube).read(0, 1)
    tracemalloc.start()
    lines = step.calibrate(cube).read(4, 6)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < stored.nbytes / 4
    assert_allclose(lines, np.where(stored[4:6], 0.5, np.nan))
    assert_allclose(step.calibrate(cube).data[5, 5:7, 0], [0.5, np.nan])


def test_real_references(data_folder):
    folder = data_folder / "headwall_mvx_references"
    white, dark = (hsi.read_cube(folder / f"{name}Reference.hdr") for name in ("white", "dark"))
    # A simulated scene: the panel itself, then a target half as bright.
    scene = np.concatenate([white, (np.asarray(white) + np.asarray(dark)) / 2])
    step = clone(ReflectanceCalibrator(white, dark, panel=0.99))
    out = np.asarray(step.calibrate(scene))
    signal, bad = (np.asarray(white) - np.asarray(dark))[0], np.isnan(out[0])
    assert bad[signal < 10].all()
    assert not bad[signal > 30].any()
    assert_allclose(out[:, ~bad] / [[0.99], [0.495]], 1, rtol=1e-4)
    assert np.abs(step.fit_transform(hsi.to_pixels(scene))).max() < 1


@pytest.mark.parametrize("scale", [1e-6, 1, 1e4])
def test_exposure_defaults_find_clipped_and_black_pixels_at_any_scale(scale):
    X = uniform(0, 1, (200, 30))
    X[3, 5:15], X[4], X[5], X[6, 7] = 1, 1e-3, 0, 1
    X[100:] *= 0.02
    out = ExposureFilter().fit_transform(hsi.to_pixels(scale * X[None]), np.arange(200) // 100)
    assert np.flatnonzero(out.masked).tolist() == [3, 5]
    out = ExposureFilter().fit_transform(hsi.to_pixels(scale * X[None, :110]))
    assert np.flatnonzero(out.masked).tolist() == [3, 4, 5]
    assert_array_equal(out, scale * X[:110] * ~out.masked[:, None])
    assert_array_equal(out.look_up()[1], out.state)


def test_exposure_defaults_leave_good_pixels(pines, potato_pixels):
    counts = np.asarray(pines.cube).reshape(-1, 200)
    for X in (counts, np.rint(counts[:, :80:5] / 50), hsi.SNV().fit_transform(counts)):
        assert not ExposureFilter().fit(X[::50]).is_outlier(X).any()
    assert not ExposureFilter().fit_transform(potato_pixels[0]).masked.any()


def test_exposure_defaults_spare_a_whole_class():
    X, y = uniform(20, 200, (90, 16)).round(), np.repeat(["coal", "sky", "soil"], [10, 10, 70])
    X[y == "coal"], X[y == "sky"] = 0.1, 255
    assert_array_equal(ExposureFilter().fit(X).is_outlier(X), y != "soil")
    assert not ExposureFilter().fit(X, y).is_outlier(X).any()


def test_exposure_limits_are_fixed_at_fit():
    X = uniform(20, 200, (50, 16)).round()
    step = ExposureFilter().fit(X)
    assert not step.is_outlier(3 * X + uniform(0, 1, X.shape)).any()
    assert step.is_outlier(np.minimum(9 * X, 255)).all()
    assert step.is_outlier(X / 1000).all()


def test_given_exposure_limits_reach_training_and_the_map():
    cube = np.array([[[5, 9], [5, 10], [50, 99], [50, 100]]] * 2)
    step, X = ExposureFilter(10, 100), hsi.to_pixels(cube)
    model = make_pipeline(step, GaussianNB()).fit(X, np.ones(8, int))
    assert hsi.predict_map(model, cube)[0].tolist() == [0, 1, 1, 0]
    assert hsi.DropRows(step).fit(cube[0], [1, 1, 2, 2]).sample_indices_.tolist() == [1, 2]
    with pytest.raises(ValueError, match="must be under"):
        ExposureFilter(100, 10).fit(X)


@pytest.mark.parametrize("height", [1, 3, 16, 40])
def test_blocks_of_any_height_give_the_reflectance_of_the_whole_scan(height):
    rng = np.random.default_rng(0)
    flicker = rng.uniform(0.98, 1.02, (16, 1, 1))
    white, dark = rng.normal(3000, 30, (16, 5, 6)) * flicker, rng.normal(100, 10, (16, 5, 6))
    raw = rng.integers(0, 3000, (40, 5, 6), np.uint16)
    expected = (raw - dark.mean(0)) / (white.mean(0) - dark.mean(0))
    step = ReflectanceCalibrator(white, dark)
    blocks = [raw[top : top + height] for top in range(0, 40, height)]
    for calibrate in (step.calibrate, step._for_lines((5, 6))):
        assert_allclose(np.concatenate([*map(calibrate, blocks)]), expected, atol=1e-6)


def test_references_are_reduced_again_only_when_they_change(monkeypatch):
    from sk_hsi.sensors import _references

    calls, mean_line = [], _references.mean_line
    monkeypatch.setattr(
        _references, "mean_line", lambda *a, **k: calls.append(1) or mean_line(*a, **k)
    )
    white, raw = np.full((4, 2, 3), 100.0), np.full((1, 2, 3), 50.0)
    step = ReflectanceCalibrator(white)
    state = dict(vars(step))
    for _ in range(3):
        assert_allclose(step.calibrate(raw), 0.5)
    assert len(calls) == 1
    assert vars(step).keys() == state.keys()
    white[:, 1, 2] = 200
    assert_allclose(step.calibrate(raw).read()[0, 1], [0.5, 0.5, 0.25])
    assert_allclose(step.set_params(white=500, panel=0.5).calibrate(raw), 0.05)
