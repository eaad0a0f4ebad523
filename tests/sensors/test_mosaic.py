import re
from functools import partial
from xml.etree import ElementTree

import numpy as np
import pytest
import rasterio
import skops.io
from imblearn.under_sampling import RandomUnderSampler
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from sklearn.metrics import precision_score, recall_score
from sklearn.naive_bayes import GaussianNB

import sk_hsi as hsi
from sk_hsi import MosaicSensor

V0 = "imec_calibration/CMV2K-SSM5x5-600_875-5.5.9.2.xml"
V1 = "imec_calibration/CMV2K-SSM5x5-600_1000-5.6.6.11.xml"
V3 = "imec_calibration/CMV2K-SSM4x4-460_600-15.7.20.6.xml"
VIS = "mosaic_frames/CMV2K-SSM4x4-470_620-9.4.10.10_HS03-VIS.xml"
NIR = "mosaic_frames/CMV2K-SSM5x5-665_975-13.8.15.1_HS02-NIR.xml"


def band_xml(index, *peaks, selected="true"):
    peak = "<peak><wavelength_nm>{}</wavelength_nm><fwhm_nm>10</fwhm_nm></peak>"
    inner = "".join(map(peak.format, peaks))
    return f'<band index="{index}" selected="{selected}"><peaks>{inner}</peaks></band>'


def matrix_xml(name, coefficients):
    return (
        f"<correction_matrix><name>{name}</name><virtual_bands><virtual_band><wavelength_nm>650"
        f"</wavelength_nm><coefficients>{coefficients}</coefficients></virtual_band>"
        "</virtual_bands></correction_matrix>"
    )


XML = f"""<sensor_calibration version="1">
<sensor_info><width>7</width><height>3</height></sensor_info>
<filter_info><filter_zones><filter_zone layout="MOSAIC">
<filter_area><offset_x>1</offset_x><offset_y>2</offset_y><width>6</width><height>1</height>
</filter_area>
<pattern_width>3</pattern_width><pattern_height>1</pattern_height>
<filter_width>1</filter_width><filter_height>1</filter_height>
<spectral_range_start_nm>600</spectral_range_start_nm>
<spectral_range_end_nm>900</spectral_range_end_nm>
<bands>{band_xml(1, 500, 620)}{band_xml(0, 800, selected="false")}{band_xml(2, 700)}</bands>
</filter_zone></filter_zones></filter_info>
<system_info><spectral_correction_info><correction_matrices>
{matrix_xml("mean", "0, 0.5, 0.5")}{matrix_xml("last", "0, 0, 1")}
</correction_matrices></spectral_correction_info></system_info>
</sensor_calibration>"""


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def xml(tmp_path):
    def write(text=XML, encoding="utf-8"):
        (tmp_path / "sensor.xml").write_text(text, encoding)
        return tmp_path / "sensor.xml"

    return write


def sliced(frame, height, width):
    places = np.ndindex(height, width)
    return np.dstack([frame[y::height, x::width] for y, x in places]).astype(float)


def vignetted(shape):
    y, x = np.ogrid[-1 : 1 : shape[0] * 1j, -1 : 1 : shape[1] * 1j]
    return 1 - 0.3 * y**2 - 0.2 * x**2


@pytest.mark.parametrize("dtype", ["uint8", ">u2", "float16", "float64"])
def test_every_step_matches_the_literal_formula(rng, dtype):
    shape, active = (404, 607), np.s_[3:403, 5:605]
    frame = np.asfortranarray(rng.integers(0, 250, shape).astype(dtype))
    darks, white = rng.uniform(5, 9, (3, *shape)), rng.uniform(150, 200, shape)
    wavelengths, matrix = [700, 500, 900, 600, 400, 800], rng.normal(size=(6, 6))
    panel = np.linspace(0.9, 1, 6)
    sensor = MosaicSensor(
        (2, 3),
        wavelengths,
        shape=shape,
        area=(3, 5, 400, 601),
        dark=darks,
        white=white,
        white_dark=4,
        panel=panel,
        exposure_ratio=0.5,
        matrix=matrix,
    )
    raw, dark, white = (sliced(a[active], 2, 3) for a in (frame, darks.mean(axis=0), white))
    expected = ((raw - dark) / (white - 4) * panel * 0.5) @ matrix.T
    cube = sensor.demosaic(frame)
    assert_allclose(cube, expected[..., [4, 1, 3, 0, 5, 2]], atol=1e-5)
    assert cube.wavelengths.tolist() == sorted(wavelengths)
    assert cube.dtype == ("float64" if dtype == "float64" else "float32")
    assert_array_equal(sensor.demosaic(frame[3:403, 5:606]), cube)


def test_interpolation_is_bilinear(rng):
    frame, matrix = rng.random((200, 300)), rng.normal(size=(6, 6))
    planes = [
        ndimage.affine_transform(
            frame[y::2, x::3], [1 / 2, 1 / 3], (-y / 2, -x / 3), frame.shape, None, 1, "nearest"
        )
        for y, x in np.ndindex(2, 3)
    ]
    cube = MosaicSensor((2, 3), method="interpolate", matrix=matrix).demosaic(frame)
    assert_allclose(cube, np.dstack(planes) @ matrix.T, atol=1e-12)


@pytest.mark.parametrize(("method", "scale"), [("split", 1), ("interpolate", 2)])
def test_badly_exposed_cells_alone_become_no_data(method, scale):
    frame = np.full((4, 6), 100, np.uint8)
    frame[1, 1], frame[2:, 4:], frame[0, 2] = 255, 12, 0
    sensor = MosaicSensor(2, method=method, dark=10, white=200, underexposed=12, saturated=255)
    missing = np.kron([[1, 0, 0], [0, 0, 1]], np.ones((scale, scale))) > 0
    cube = sensor.demosaic(frame)
    assert_array_equal(np.isnan(cube), np.dstack([missing] * 4))
    model = GaussianNB().fit(np.eye(4), [1, 1, 2, 2])
    assert_array_equal(hsi.predict_map(model, cube) == 0, missing)


def test_elements_with_a_dark_or_saturated_white_have_no_data():
    white = np.full((2, 4), 200)
    white[0, 0], white[1, 3] = 10, 255
    cube = MosaicSensor(2, dark=10, white=white, saturated=255).demosaic(np.full((2, 4), 105))
    assert_allclose(cube, [[[np.nan, 0.5, 0.5, 0.5], [0.5, 0.5, 0.5, np.nan]]], rtol=1e-6)


def test_vignetting_is_removed_and_a_model_leaves_out_noise(rng):
    fall = vignetted((120, 160)) * np.tile([[1, 2], [3, 4]], (60, 80))
    frame, noisy = 10 + 50 * fall, 10 + 100 * fall * rng.normal(1, 0.05, fall.shape)
    sensor = MosaicSensor(2, dark=10, flat=10 + 100 * fall, white=[110, 210, 310, 410])

    def error(**settings):
        return np.abs(np.asarray(sensor.replace(**settings).demosaic(frame)) - 0.5).max()

    assert error(flat=None) > 0.2
    assert error() < 0.002
    assert error(flat=noisy) > 0.05
    assert error(flat=noisy, flat_degree=2) < 0.005
    assert error(white=sensor.flat) < 1e-6  # and not corrected twice


def test_mosaic_is_the_inverse_of_demosaic(rng):
    scene, wavelengths = rng.random((6, 8, 4)), [700, 500, 600, 800]
    sensor = MosaicSensor(2, wavelengths)
    assert_array_equal(sensor.mosaic(scene)[:2, :2].ravel(), scene[0, 0, [2, 0, 1, 3]])
    assert_array_equal(sensor.demosaic(sensor.mosaic(scene)), scene)
    assert_array_equal(sensor.replace(method="interpolate").mosaic(scene)[1, 2], scene[1, 2, 1])
    backwards = hsi.Cube(scene, [805, 690, 610, 495])
    assert_array_equal(sensor.demosaic(sensor.mosaic(backwards)), scene[..., ::-1])
    with pytest.raises(ValueError, match="no band near the filter at 700"):
        sensor.mosaic(hsi.Cube(scene, [500, 510, 520, 530]))


def test_a_sensor_is_unchanging_plain_data(rng, xml):
    frame, white = rng.random((3, 7)), rng.uniform(1, 2, (3, 7))
    sensor = MosaicSensor.from_xml(xml(), "mean", white=white)
    expected = np.asarray(sensor.demosaic(frame))
    white[:] = 9
    with pytest.raises(AttributeError):
        sensor.dark = 3
    saved = skops.io.dumps(sensor)
    assert skops.io.get_untrusted_types(data=saved) == ["sk_hsi.sensors._mosaic.MosaicSensor"]
    assert_array_equal(skops.io.loads(saved, trusted=[MosaicSensor]).demosaic(frame), expected)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pattern": 2.5}, "pattern must be 2 integers"),
        ({"pattern": 1000}, "at most 32"),
        ({"wavelengths": [1, 2, 3]}, "wavelengths must be"),
        ({"bad_bands": [4]}, "bad_bands must be"),
        ({"method": "cubic"}, "method must be"),
        ({"area": (0, 0, 4, 4)}, "area needs shape"),
        ({"shape": (4, 4), "area": (1, 0, 4, 4)}, "does not fit"),
        ({"shape": (8, 8), "area": (1, 0, 6, 6)}, "neither the whole sensor"),
        ({"pattern": 5}, "smaller than one"),
        ({"dark": np.ones((6, 4))}, r"but the references \(6, 4\)"),
        ({"dark": np.ones((6, 4)), "white": np.ones((4, 4))}, "differ in size"),
        ({"dark": [1, 2]}, "dark must be a raw frame"),
        ({"dark": np.nan}, "dark has no finite"),
        ({"dark": 9, "white": 5}, "no brighter than the dark"),
        ({"white": [9, 9, 0, 9], "matrix": np.eye(4)}, r"needs filters \[2\]"),
        ({"panel": 0.5}, "need a white"),
        ({"flat_degree": 2}, "needs flat"),
        ({"flat": np.zeros((4, 4))}, "dark at the centre"),
        ({"flat": np.ones((4, 4)), "flat_degree": 4}, "too few"),
        ({"underexposed": 9, "saturated": 9}, "must be below"),
        ({"matrix": np.eye(3)}, "matrix must be"),
        ({"matrix": True}, "matrix must be"),
        ({"matrix": np.full((4, 4), np.nan)}, "must be finite"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        MosaicSensor(**{"pattern": 2} | settings).demosaic(np.ones((4, 4)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_calibration_file_worked_by_hand(xml, encoding):
    frame = np.arange(21).reshape(3, 7)
    sensor = MosaicSensor.from_xml(xml(encoding=encoding))
    cube = sensor.demosaic(frame)
    assert np.asarray(cube).tolist() == [[[16, 17, 15], [19, 20, 18]]]
    assert (cube.wavelengths.tolist(), cube.bad_bands.tolist()) == ([620, 700, 800], [2])
    with pytest.raises(ValueError, match=r"one of \['mean', 'last'\]"):
        sensor.replace(white=2).demosaic(frame)
    with pytest.raises(ValueError, match=r"Choose from \['mean', 'last'\]"):
        sensor.replace(matrix="other")
    frame[2, 1] = 255  # in a filter that the matrix ignores
    corrected = sensor.replace(white=2, matrix="mean", saturated=255).demosaic(frame)
    assert np.asarray(corrected).tolist() == [[[8.25], [9.75]]]
    assert corrected.wavelengths.tolist() == [650]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no element found"),
        ("<html/>", "has no <sensor_info>"),
        ('<!DOCTYPE a [<!ENTITY b "c">]>' + XML, "DTDForbidden"),
        (XML + " " * 2**24, "limit of 16 MiB"),
        ("<a>" * 10**4 + "</a>" * 10**4, "has no <sensor_info>"),
        (XML.replace("MOSAIC", "WEDGE"), "WEDGE"),
        (XML.replace("<filter_width>1", "<filter_width>2"), "several sensor elements"),
        (XML.replace('index="2"', 'index="1"'), "once each"),
        (XML.replace("<pattern_width>3", "<pattern_width>3000000000"), "3000000000"),
        (XML.replace("0, 0, 1", "0, 1"), "3 coefficients"),
        (XML.replace("last", "mean"), "named 'mean'"),
    ],
    ids=range(11),
)
def test_bad_files_are_refused_with_the_cause(xml, text, message):
    with pytest.raises(ValueError, match=rf"sensor\.xml.*{message}"):
        MosaicSensor.from_xml(xml(text))


@pytest.mark.parametrize(
    ("name", "shape", "top", "matrices"),
    [
        (V0, (216, 409, 25), 3, ["custom"]),
        (V1, (216, 409, 25), 3, ["hsi_600-875", "hsi_675-975"]),
        (V3, (272, 512, 16), 0, ["hsi_reflectance", "hsi_irradiance"]),
        (VIS, (256, 512, 16), 32, ["hsi"]),
    ],
)
def test_real_files_give_their_geometry(data_folder, name, shape, top, matrices):
    sensor = MosaicSensor.from_xml(data_folder / name)
    cube = sensor.demosaic(np.repeat(np.arange(1088, dtype=np.uint16)[:, None], 2048, axis=1))
    assert (cube.shape, np.min(cube), list(sensor.matrices)) == (shape, top, matrices)
    assert (np.diff(cube.wavelengths) > 0).all()


@pytest.mark.parametrize(
    ("name", "matrix", "optics"),
    [
        (V0, None, ".//rejection_filter//data"),
        (V1, "hsi_600-875", ".//correction_matrix[name='hsi_600-875']//response"),
        (V3, "hsi_reflectance", "system_info/optical_components//response"),
        (V3, "hsi_irradiance", "system_info/optical_components//response"),
    ],
)
def test_real_matrices_undo_the_measured_crosstalk(data_folder, name, matrix, optics):
    """Simulate counts from the file's response curves, which the sensor itself never reads."""
    root, grid = ElementTree.parse(data_folder / name), np.arange(400, 1001)

    def curves(*paths):
        texts = [e.get("values") or e.text for path in paths for e in root.findall(path)]
        return np.array([re.split("[, ]+", text.strip()) for text in texts], float)

    def spectrum(wavelengths):
        return 0.5 + 0.3 * np.sin(wavelengths / 30)

    passed = curves(optics).prod(axis=0)
    if name == V3:  # its filter is measured on a grid of its own
        passed = np.interp(grid, curves(optics.replace("response", "sample_points_nm"))[0], passed)
    responses = curves(".//band/response", ".//band/response_composition/data") * passed
    sensor = MosaicSensor.from_xml(
        data_folder / name, matrix, shape=None, area=None, white=responses.sum(axis=1)
    )
    frame = (responses @ spectrum(grid)).reshape(sensor.pattern)
    cubes = sensor.demosaic(frame), sensor.replace(matrix=False).demosaic(frame)
    after, before = (np.abs(np.asarray(c) - spectrum(c.wavelengths)).mean() for c in cubes)
    assert after < min(0.035, 0.75 * before)


@pytest.mark.filterwarnings("ignore:Dataset has no geotransform")
@pytest.mark.parametrize(("camera", "name"), [("vis", VIS), ("nir", NIR)])
def test_real_frames_split_as_their_owners_did(data_folder, camera, name):
    sensor = MosaicSensor.from_xml(data_folder / name)
    frame = np.load(data_folder / f"mosaic_frames/derived_{camera}_mosaic.npy")
    with rasterio.open(data_folder / f"mosaic_frames/frame_02245_{camera}.tif") as file:
        expected = np.moveaxis(file.read(), 0, -1)[..., np.argsort(sensor.wavelengths)]
    assert_array_equal(sensor.demosaic(frame), expected)
    saturated = np.isnan(sensor.replace(saturated=255).demosaic(frame)).all(axis=2)
    assert saturated.any()
    assert_array_equal(saturated, (expected == 255).any(axis=2))


def test_the_comparison_on_a_simulated_mosaic_matches_one_by_hand(pines):
    sensor = MosaicSensor(4, np.linspace(470, 900, 16))
    ground = np.select([np.isin(pines.labels, c) for c in ([2, 3, 11], [6], [14])], [1, 2, 3])
    parts = [np.s_[start::3, ::3] for start in (0, 1)]
    frames = [sensor.mosaic(pines.cube.with_data(np.asarray(pines.cube)[p])) for p in parts]
    labels = [ground[part] for part in parts]
    scores = hsi.compare_terrain_classifiers(frames, labels, sensor=sensor, balance=False)
    X = [sliced(f, 4, 4)[k > 0] for f, k in zip(frames, labels, strict=True)]
    y = [k[k > 0] for k in labels]
    guess = np.concatenate([GaussianNB().fit(X[1 - i], y[1 - i]).predict(X[i]) for i in (0, 1)])
    truth, bayes = np.concatenate(y), scores.loc["naive Bayes"].loc["bands"]
    assert_allclose(bayes["precision"], precision_score(truth, guess, average=None))
    assert_allclose(bayes["recall"], recall_score(truth, guess, average=None))
    assert bayes["pixels"].tolist() == np.bincount(truth)[1:].tolist()
    assert len(scores) == 12
    assert scores.loc["forest", "recall"].min() > 0.7


def test_wavelengths_may_be_laid_out_as_the_pattern():
    cube = MosaicSensor((2, 3), [[700, 500, 600], [450, 800, 650]]).demosaic([[1, 2, 3], [4, 5, 6]])
    assert np.asarray(cube).ravel().tolist() == [4, 2, 3, 6, 1, 5]


def test_labels_of_a_raw_frame_are_cropped_and_taken_at_the_middle_of_each_cell():
    drawn = np.arange(80).reshape(8, 10)
    sensor = MosaicSensor(3, shape=(8, 10), area=(1, 2, 7, 7))
    assert sensor.cube_labels(drawn.astype(str)).tolist() == [["23", "26"], ["53", "56"]]
    assert_array_equal(sensor.replace(method="interpolate").cube_labels(drawn), drawn[1:7, 2:8])
    named = sensor.cube_labels(hsi.LabelImage(drawn, class_names={23: "road"}, groups=drawn // 50))
    assert (named.class_names[named[0, 0]], named.groups.tolist()) == ("road", [[0, 0], [1, 1]])


def test_the_comparison_tests_whole_days_with_labels_drawn_on_the_frames(rng):
    # Each day has a class of its own, so it can be learned from a frame of that day alone.
    frames = [rng.normal(10 * k, 1, (12, 12)) for k in (1, 1, 2, 2)]
    labels = [np.full((12, 12), k) for k in (1, 1, 2, 2)]
    compare = partial(hsi.compare_terrain_classifiers, frames, labels, sensor=MosaicSensor(3))
    assert (compare()["recall"] > 0.8).all()
    by_day = compare(groups=["Monday", "Monday", "Friday", "Friday"], balance=False)
    assert (by_day["recall"] == 0).all()
    assert (by_day["pixels"] == 32).all()
    with pytest.raises(ValueError, match="each of the 4 frames"):
        compare(groups=[1, 2])


def test_no_frame_is_tested_on_its_own_pixels(rng):
    cubes = [rng.normal(10 * k, 1, (4, 4, 8)) for k in (1, 2, 3)]
    scores = hsi.compare_terrain_classifiers(cubes, [np.full((4, 4), k) for k in (1, 2, 3)])
    assert (scores["recall"] == 0).all()
    with pytest.raises(ValueError, match="at least two frames"):
        hsi.compare_terrain_classifiers(cubes[:1], [np.ones((4, 4))])
    with pytest.raises(ValueError, match="along with sensor"):
        hsi.compare_terrain_classifiers([np.ones((4, 4))] * 2, [np.ones((4, 4))] * 2)


@pytest.mark.parametrize("balance", [True, RandomUnderSampler(random_state=0)])
def test_balancing_finds_a_rare_class(rng, balance):
    labels = np.where(rng.random((2, 40, 40)) < 0.03, "sky", "road")
    cubes = rng.normal(0.5 * (labels == "sky")[..., None], 1, (2, 40, 40, 8))
    plain, balanced = (
        hsi.compare_terrain_classifiers(cubes, labels, balance=b) for b in (False, balance)
    )
    rare = ("naive Bayes", "bands", "sky")
    assert balanced.loc[rare, "recall"] > plain.loc[rare, "recall"] + 0.4
    assert_array_equal(balanced["pixels"], plain["pixels"])
