import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from skimage.measure import regionprops_table

import sk_hsi as hsi
from sk_hsi.core._image import Strip

ROW, COL = np.mgrid[:60, :90]
BANDS = np.linspace(0, 1, 12)
NUT = 0.4 + 0.15 * np.sin(7 * BANDS)
BELTS = pytest.mark.parametrize("belt", [0.06, 0.85])


def oval(row, col, down=7, across=7):
    return np.hypot((ROW - row) / down, (COL - col) / across) <= 1


def tray(*shapes, belt=0.06, light=1, seed=0):
    cube = np.full((*ROW.shape, len(BANDS)), belt) * (1 + 0.1 * BANDS)
    for shape in shapes:
        cube[shape] = NUT
    return cube * np.atleast_3d(light) + np.random.default_rng(seed).normal(0, 0.004, cube.shape)


def assert_finds(ids, shapes):
    assert len(np.unique(ids[ids > 0])) == len(shapes)
    for shape in shapes:
        found = ids == np.bincount(ids[shape]).argmax()
        assert (found & shape).sum() > 0.75 * (found | shape).sum()


def uneven():
    stripes = np.random.default_rng(0).normal(1, 0.03, ROW.shape[1])
    return (1 - 0.6 * (COL / 45 - 1) ** 2) * (0.6 + ROW / 75) * stripes


@BELTS
def test_uneven_light_hides_no_object_and_makes_none(belt):
    shapes = [oval(0, 30), oval(20, 85), oval(30, 45), oval(52, 3)]
    ids = hsi.find_objects(tray(*shapes, belt=belt, light=uneven()))
    assert_array_equal(ids, sum(number * shape for number, shape in enumerate(shapes, 1)))
    assert not hsi.find_objects(tray(belt=belt, light=uneven())).any()


@pytest.mark.parametrize("value", [0, 1, np.nan])
def test_a_blank_image_has_no_objects(value):
    cube = np.full((9, 9, 3), value, float)
    cube[0, 0] = np.nan_to_num(value)
    assert not hsi.find_objects(cube).any()


@BELTS
def test_objects_that_touch_are_split_and_long_ones_stay_whole(belt):
    heap = [oval(10, 10), oval(10, 23), oval(21, 16), oval(10, 34, 4, 4)]
    rod = (abs(ROW - 55) <= 2) & (abs(COL - 30) <= 25)
    bent = np.hypot((COL - 62) / 22, (ROW - 8 - (COL - 62) ** 2 / 50) / 4) <= 1
    waisted = np.hypot((COL - 62) / 20, (ROW - 35) / (8 - 2 * np.exp(-((COL - 62) ** 2) / 40))) <= 1
    shapes = [*heap, rod, bent, waisted, oval(40, 20, 3, 17)]
    ids = hsi.find_objects(tray(*shapes, belt=belt))
    assert_finds(ids, shapes)
    assert ndimage.label(ids, np.ones((3, 3)))[1] == len(shapes)


@BELTS
def test_a_tray_that_is_mostly_covered(belt):
    shapes = [oval(row, col) for row in range(8, 54, 14) for col in range(8, 84, 14)]
    assert np.any(shapes, axis=0).mean() > 0.6
    assert_finds(hsi.find_objects(tray(*shapes, belt=belt)), shapes)


def test_holes_are_filled_and_specks_dropped():
    nut, speck = oval(30, 30, 10, 14), oval(10, 70, 1, 1)
    cube = tray(nut & ~oval(30, 33, 2, 2), speck)
    assert_array_equal(hsi.find_objects(cube), nut)
    assert hsi.find_objects(cube, min_size=1).max() == 2
    with pytest.raises(ValueError, match="min_size"):
        hsi.find_objects(cube, min_size=0)


def test_no_data_is_background():
    shapes = [oval(20, 20), oval(20, 34), oval(40, 60)]
    framed, cut_out = tray(*shapes), tray(*shapes)
    framed[:5] = framed[:, 80:] = cut_out[~np.any(shapes, axis=0)] = np.nan
    for ids in hsi.find_objects([framed, cut_out]):
        assert_finds(ids, shapes)


@BELTS
def test_the_step_bears_other_light_and_shadows_and_finds_foreign_bodies(belt):
    finder = hsi.ObjectFinder().fit(hsi.to_pixels(tray(oval(30, 30), belt=belt)))
    for gain in (0.8, 1.2):
        assert not finder.object_ids(tray(belt=belt, seed=1) * gain * (1 + 0.04 * BANDS)).any()
    cube = tray(oval(15, 15), belt=belt, light=1 - 0.35 * (oval(18, 19) & ~oval(15, 15)), seed=2)
    bodies = [oval(45, 15), oval(45, 45), oval(45, 75)]
    as_bright = belt * (1.05 + 0.4 * np.cos(4 * np.pi * BANDS))
    for body, spectrum in zip(bodies, (0.005, 1.6, as_bright), strict=True):
        cube[body] = spectrum
    assert_finds(finder.object_ids(cube), [oval(15, 15), *bodies])
    assert_finds(
        finder.object_ids(cube[:, :60]), [oval(15, 15)[:, :60], *np.array(bodies)[:2, :, :60]]
    )


def test_a_tray_covered_by_product_is_not_learnt_as_the_belt():
    trays = [tray(oval(30, 30), seed=seed) for seed in range(3)]
    finder = hsi.ObjectFinder().fit(hsi.to_pixels([*trays, tray(ROW >= 0)]))
    assert_array_equal(finder.object_ids(trays[0]), oval(30, 30))
    assert finder.object_ids(tray(ROW >= 0)).all()


def test_the_step_numbers_as_the_function_does_line_by_line_and_after_saving(tmp_path):
    cubes = hsi.make_trays(3, touching=0.6, n_bands=20, random_state=0).cubes
    finder = hsi.ObjectFinder().fit(hsi.to_pixels(cubes[:2]))
    ids = finder.object_ids(cubes[2])
    assert np.mean(ids == hsi.find_objects(cubes[2])) > 0.99
    values = np.asarray(cubes[2])
    whole = Strip(values, np.zeros(ids.shape, "u1"), 0)
    plane = np.concatenate([finder._foreground(whole.crop(n, n + 1)) for n in range(len(ids))])
    assert_array_equal(plane, finder._foreground(whole))
    regions = ndimage.label(ndimage.binary_fill_holes(plane > 0), np.ones((3, 3)))[0]
    for number, box in enumerate(ndimage.find_objects(regions), 1):
        own = regions[box] == number
        assert_array_equal(finder._separate(plane[box] * own), own & (ids[box] > 0))
    hsi.save_model(finder, tmp_path / "finder.skhsi")
    loaded = hsi.load_model(tmp_path / "finder.skhsi")
    assert_array_equal(loaded.transform(hsi.to_pixels(cubes[2])).masked, ids.ravel() == 0)


def test_land_cover_is_not_masked():
    X = hsi.to_pixels(hsi.load_indian_pines().cube)
    with pytest.warns(UserWarning, match="show no belt"):
        assert not hsi.ObjectFinder().fit_transform(X).masked.any()


def test_classes_that_look_like_the_belt_get_a_warning():
    X, y, _ = hsi.labelled_pixels(tray(), oval(20, 20) + 2 * oval(40, 60))
    with pytest.warns(UserWarning, match="2 classes for the belt"):
        hsi.ObjectFinder().fit(X, y)


def test_the_table_measures_shapes():
    ids = np.zeros((40, 60), int)
    ids[2:6, 3:15], ids[10:25, 50:53] = 1, 2
    ids[np.arange(35, 15, -1), np.arange(10, 30)] = 5
    table = hsi.object_table(objects=ids)
    assert "label" not in table
    assert table["object"].tolist() == [1, 2, 5]
    expected = [[12, 4, 0], [15, 3, 90], [19 * np.sqrt(2) + 1, 1, 45]]
    assert_allclose(table[["length", "width", "angle"]], expected)
    peer = regionprops_table(ids, properties=["eccentricity"])
    assert_allclose(table["eccentricity"], peer["eccentricity"], atol=1e-6)


def test_the_table_gives_mean_spectra_and_the_name():
    values, shapes = tray(), [oval(10, 10), oval(40, 50)]
    values[10, 10, 3] = np.nan
    cube = hsi.Cube(values, 900 + 10 * np.arange(12), name="tray.hdr")
    table = hsi.object_table(shapes[0] + 2 * shapes[1], cube, spectra=True)
    assert table["file"].tolist() == ["tray.hdr"] * 2
    assert_allclose(table.loc[:, "900":"1010"], [np.nanmean(values[s], axis=0) for s in shapes])
    empty = hsi.object_table(0 * ROW, cube, spectra=True)
    assert empty.empty
    assert list(empty) == list(table)
    with pytest.raises(ValueError, match="needs the cube"):
        hsi.object_table(ROW, spectra=True)
