import pickle
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sk_hsi as hsi

SMALL = {"n_objects": 2, "shape": (36, 30), "radius": 3, "n_bands": 12, "random_state": 0}


def by_hand(trays, white_dark=None):
    raw, white, dark = (np.asarray(trays[key][0], float) for key in ("raw", "white", "dark"))
    return (raw - dark.mean(0)) / (white.mean(0) - (white_dark or dark.mean(0)))


def edit(header, old, new):
    assert old in header.read_text()
    header.write_text(header.read_text().replace(old, new))


def overwrite(header, values):
    header.with_suffix(".raw").unlink(missing_ok=True)
    header.unlink(missing_ok=True)
    hsi.write_cube(header.with_suffix(".raw"), values)


@pytest.fixture
def specim(tmp_path):
    trays = hsi.make_trays(1, folder=tmp_path, **SMALL)
    trays.inner = trays.folders[0] / "capture"
    return trays


@pytest.mark.parametrize(
    ("camera", "within"),
    [
        *(("specim", p) for p in ("", "capture", "capture/tray_000.hdr", "capture/tray_000.raw")),
        *(("headwall", p) for p in ("", "raw", "raw.hdr")),
    ],
)
def test_a_capture_is_read_as_reflectance(tmp_path, camera, within):
    trays = hsi.make_trays(1, folder=tmp_path, camera=camera, **SMALL)
    cube = hsi.read_capture(trays.folders[0] / within)
    assert cube.name == "tray_000"
    assert set(cube.files) == {file for file in trays.folders[0].rglob("*") if file.is_file()}
    assert not isinstance(cube.data, np.ndarray)
    assert_allclose(cube.wavelengths, trays.raw[0].wavelengths)
    assert_allclose(pickle.loads(pickle.dumps(cube)), by_hand(trays), atol=1e-5)


def test_read_cube_still_gives_counts(specim):
    assert_array_equal(hsi.read_cube(specim.inner / "tray_000.hdr"), specim.raw[0])


def test_letter_case_and_the_current_folder_do_not_matter(specim, monkeypatch):
    for file in list(specim.inner.iterdir()):
        file.rename(file.with_name(file.name.swapcase()))
    monkeypatch.chdir(specim.inner.rename(specim.inner.with_name("Capture")))
    for path in (".", "..", "TRAY_000.HDR"):
        cube = hsi.read_capture(path)
        assert cube.name == "tray_000"
        assert_allclose(cube, by_hand(specim), atol=1e-5)


def test_the_parts_of_a_long_scan_share_their_references(tmp_path):
    trays = hsi.make_trays(1, folder=tmp_path, camera="headwall", **SMALL)
    (folder,) = trays.folders
    for suffix in ("", ".hdr"):
        (folder / f"raw{suffix}").rename(folder / f"raw_0{suffix}")
    assert hsi.read_capture(folder).name == "tray_000"
    for suffix in ("", ".hdr"):
        shutil.copy(folder / f"raw_0{suffix}", folder / f"raw_2000{suffix}")
    with pytest.raises(ValueError, match=r"2 scenes.*raw_0\.hdr"):
        hsi.read_capture(folder)
    assert hsi.read_capture(folder / "raw_2000.hdr").name == "tray_000_raw_2000"


@pytest.mark.parametrize(
    ("camera", "white", "scene"),
    [
        ("specim", "capture/WHITEREF_tray_000.hdr", "capture/tray_000.hdr"),
        ("headwall", "whiteReference.hdr", "raw.hdr"),
    ],
)
def test_exposure_times_are_allowed_for(tmp_path, camera, white, scene):
    trays = hsi.make_trays(1, folder=tmp_path, camera=camera, **SMALL)
    (folder,) = trays.folders
    edit(folder / white, "= 10\nwave", "= 2.5\nwave")
    assert_allclose(hsi.read_capture(folder), by_hand(trays) / 4, atol=1e-5)
    edit(folder / scene, "= 10\nwave", "= 5\nwave")
    with pytest.warns(UserWarning, match="exposed for 10 ms, and the scene for 5 ms"):
        assert_allclose(hsi.read_capture(folder), by_hand(trays) / 2, atol=1e-5)


def test_the_white_may_have_a_dark_of_its_own(specim):
    overwrite(specim.inner / "WHITEDARKREF_tray_000.hdr", np.full((1, 30, 12), 90, "u2"))
    assert_allclose(hsi.read_capture(specim.inner), by_hand(specim, 90), atol=1e-5)


def test_dead_elements_have_no_data_and_cost_no_pixel(specim):
    white = specim.white[0].data.copy()
    white[:, 7, 3] = 0
    overwrite(specim.inner / "WHITEREF_tray_000.hdr", white)
    cube = hsi.read_capture(specim.inner)
    assert_array_equal(np.argwhere(np.isnan(cube).any(axis=0)), [[7, 3]])
    assert hsi.to_pixels(cube).shape == (36 * 30, 12)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.white[0][:, :20], "WHITEREF_tray_000.hdr has 20 columns"),
        (lambda t: t.white[0][..., :5], "5 bands, but its scene has 30 and 12"),
        (
            lambda t: hsi.Cube(t.white[0].data, t.white[0].wavelengths - 400),
            "wavelengths of the wh",
        ),
        (lambda t: np.concatenate([t.white[0], t.dark[0]]), "do not all show the panel"),
    ],
)
def test_a_reference_that_does_not_fit_is_refused(specim, change, message):
    overwrite(specim.inner / "WHITEREF_tray_000.hdr", change(specim))
    with pytest.raises(ValueError, match=message):
        hsi.read_capture(specim.inner)


def test_swapped_references_are_refused(specim):
    overwrite(specim.inner / "WHITEREF_tray_000.hdr", specim.dark[0])
    overwrite(specim.inner / "DARKREF_tray_000.hdr", specim.white[0])
    with pytest.raises(ValueError, match=r"tray_000.*swapped"):
        hsi.read_capture(specim.inner)


def test_a_missing_reference_is_named(specim):
    with pytest.raises(ValueError, match="not a capture"):
        hsi.read_capture(specim.inner / "WHITEREF_tray_000.hdr")
    (specim.inner / "WHITEREF_tray_000.hdr").unlink()
    with pytest.raises(ValueError, match=r"no white reference: there is no WHITEREF_tray_000\.hdr"):
        hsi.read_capture(specim.folders[0])
    (specim.inner / "DARKREF_tray_000.hdr").unlink()
    with pytest.raises(ValueError, match=r"not a capture.*read_cube"):
        hsi.read_capture(specim.folders[0])


def test_real_headwall_references(data_folder, tmp_path):
    for file in (data_folder / "headwall_mvx_references").glob("*Reference.*"):
        shutil.copyfile(file, tmp_path / file.name)
    white = np.fromfile(tmp_path / "whiteReference.bin", "<f4").reshape(1020, 301)
    dark = np.fromfile(tmp_path / "darkReference.bin", "<u2").reshape(301, 1020).T
    hsi.write_cube(tmp_path / "raw_0.hdr", np.stack([dark + 0.3 * (white - dark)] * 2))
    values = hsi.read_capture(tmp_path).read()
    assert np.isnan(values).mean() < 0.2
    assert_allclose(values[np.isfinite(values)], 0.3, atol=1e-4)
