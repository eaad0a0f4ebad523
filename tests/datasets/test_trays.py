import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import sk_hsi as hsi


def regions(objects):
    return ndimage.label(objects > 0, np.ones((3, 3)))


def test_objects_are_numbered_by_first_pixel_and_listed():
    trays = hsi.make_trays(3, n_objects=[9, 9, 0], n_foreign=[0, 3, 0], long=0.2, random_state=0)
    for objects in trays.objects:
        assert_array_equal(regions(objects)[0], objects)
    assert [objects.max() for objects in trays.objects] == [9, 12, 0]
    for one in trays.table.itertuples():
        tray, place = int(one.file[-3:]), (round(one.row), round(one.col))
        assert trays.objects[tray][place] == one.object
        assert trays.class_names[trays.labels[tray][place]] == one.variety


def test_touching_objects_join():
    objects = hsi.make_trays(1, touching=0.5, random_state=0).objects[0]
    assert objects.max() == 12
    assert regions(objects)[1] <= 6


@pytest.mark.parametrize(("tray", "level"), [("dark", 0.055), ("bright", 0.855)])
def test_the_references_undo_the_lamp(tray, level):
    trays = hsi.make_trays(1, n_objects=0, tray=tray, uneven_light=0, random_state=0)
    assert_allclose(np.asarray(trays.cubes[0]).mean(axis=0), level, atol=0.02, rtol=0.05)
    assert trays.raw[0].data.dtype == np.uint16


def test_varieties_hold_from_one_call_to_the_next():
    def spectra(seed):
        trays = hsi.make_trays(6, mixed=True, n_bands=24, random_state=seed)
        X, y, _ = hsi.labelled_pixels(trays.cubes, trays.labels)
        return hsi.SNV().fit_transform(np.asarray(X)), y

    assert LinearDiscriminantAnalysis().fit(*spectra(0)).score(*spectra(1)) > 0.8


@pytest.mark.parametrize(
    ("camera", "white"),
    [("specim", "capture/WHITEREF_tray_001.raw"), ("headwall", "whiteReference")],
)
def test_trays_are_written_in_a_cameras_layout(tmp_path, camera, white):
    trays = hsi.make_trays(2, n_bands=8, folder=tmp_path, camera=camera, random_state=0)
    assert_array_equal(hsi.read_cube(tmp_path / "tray_001" / white), trays.white[1])
    sheet = pd.read_csv(tmp_path / "sheet.csv").to_dict("list")
    assert sheet == {"file": ["tray_000", "tray_001"], "variety": ["carmel", "mission"]}


def test_a_crowded_tray_is_refused():
    with pytest.raises(ValueError, match="larger shape"):
        hsi.make_trays(1, n_objects=30, shape=(40, 40))
