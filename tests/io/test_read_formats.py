import os
import pickle

import h5py
import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.io import loadmat, savemat
from spectral.io import envi

import sk_hsi as hsi
from sk_hsi.io import _lazy
from sk_hsi.io._header import Header
from sk_hsi.io._library import read_library

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

VALUES = np.random.default_rng(0).integers(1, 999, (40, 35, 3), "i2")
LABELS = np.array([[0, 1, 2], [2, 2, 1]], "u1")
RED, BLUE = 0x1FF0000, 0x10000FF


def tiff(path, values=VALUES, **profile):
    values = np.atleast_3d(values)
    rows, cols, bands = values.shape
    file = rasterio.open(path, "w", "GTiff", cols, rows, bands, dtype=values.dtype, **profile)
    file.write(values.transpose(2, 0, 1))
    return file


def matlab_73(path, **arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=np.transpose(array), compression="gzip")


def matlab_5(path, **arrays):
    savemat(path, arrays)


def test_geotiff_metadata(tmp_path):
    place = rasterio.Affine(30, 1, 1000, 2, -30, 5000)
    with tiff(tmp_path / "x.TIF", crs="EPSG:32633", transform=place, nodata=VALUES[0, 0, 0]) as f:
        f.scales, f.offsets = (1, 2, 3), (0, 0, 5)
        for band, centre in enumerate([0.6, 0.4, 0.5], 1):
            f.update_tags(band, wavelength=centre, wavelength_units="Micrometers", fwhm=0.01)
        f.update_tags(2, bbl=0)
    cube = hsi.read_cube(tmp_path / "x.TIF")
    assert_array_equal(
        cube, np.where(VALUES[0, 0, 0] == VALUES, np.nan, VALUES * [1, 2, 3] + [0, 0, 5])
    )
    assert (cube.wavelengths.tolist(), cube.widths.tolist()) == ([600, 400, 500], [10] * 3)
    assert (cube.bad_bands.tolist(), cube.transform) == ([1], place[:6])
    assert rasterio.CRS.from_wkt(cube.crs).to_epsg() == 32633


def test_geotiff_imagery_domain_and_mask(tmp_path):
    inside = VALUES[..., 0] > 100
    with tiff(tmp_path / "x.tif") as file:
        file.write_mask(inside)
        for band in file.indexes:
            file.update_tags(band, ns="IMAGERY", CENTRAL_WAVELENGTH_UM=band / 2, FWHM_UM=0.02)
    cube = hsi.read_cube(tmp_path / "x.tif")
    assert (cube.wavelengths.tolist(), cube.widths.tolist()) == ([500, 1000, 1500], [20] * 3)
    assert (cube.crs, cube.transform) == (None, None)
    assert_array_equal(cube, np.where(inside[..., None], VALUES, np.nan))


def test_tiff_with_an_envi_header(tmp_path):
    tiff(tmp_path / "x.tif").close()
    (tmp_path / "x.hdr").write_text("ENVI\nfile type = TIFF\nwavelength = {400, 500, 600}")
    assert hsi.read_cube(tmp_path / "x.tif").wavelengths.tolist() == [400, 500, 600]
    (tmp_path / "x.hdr").write_text("ENVI\nfile type = ENVI Standard\nwavelength = {400, 500}")
    assert hsi.read_cube(tmp_path / "x.tif").wavelengths is None


@pytest.mark.parametrize("name", ["x.tif", "x.mat", "x.npy"])
def test_strips_of_a_pickled_cube(tmp_path, monkeypatch, name):
    monkeypatch.setattr(_lazy, "SLAB_BYTES", (1, 16 * VALUES[0].nbytes))
    tiff(tmp_path / "x.tif", tiled=True, blockxsize=16, blockysize=16, compress="lzw").close()
    matlab_73(tmp_path / "x.mat", cube=VALUES)
    np.save(tmp_path / "x.npy", VALUES.astype(">i2"))
    pickled = pickle.dumps(hsi.read_cube(tmp_path / name))
    assert len(pickled) < 2000
    cube = pickle.loads(pickled)
    for step in (1, 7, 40):
        assert_array_equal(np.vstack([cube.read(i, i + step) for i in range(0, 40, step)]), VALUES)
    os.truncate(tmp_path / name, (tmp_path / name).stat().st_size - 500)
    with pytest.raises(ValueError, match="changed since"):
        cube.read(39, 40)
    with pytest.raises(ValueError, match=r"cut short|shorter|damaged"):
        hsi.read_cube(tmp_path / name)


@pytest.mark.parametrize("name", ["x.tif", "x.mat", "x.npy", "x.png"])
def test_a_file_that_is_not_what_its_name_says(tmp_path, name):
    (tmp_path / name).write_text('<VRTDataset rasterXSize="1" rasterYSize="1"/>' * 9)
    with pytest.raises(ValueError, match=f"{name}. It is damaged, or is not"):
        hsi.read_labels(tmp_path / name)


def test_pages_of_a_tiff_are_not_dropped(tmp_path):
    page = Image.fromarray(LABELS)
    page.save(tmp_path / "x.tif", save_all=True, append_images=[page, page])
    assert_array_equal(hsi.read_cube(tmp_path / "x.tif"), np.dstack([LABELS] * 3))


@pytest.mark.parametrize("save", [matlab_5, matlab_73])
def test_matlab_variables(tmp_path, save):
    path = tmp_path / "x.mat"
    save(path, scene=VALUES, gt=LABELS * 1.0, wl=[[0.4, 0.5, 0.6]], bbl=[[1, 1, 0]])
    cube = hsi.read_cube(path)
    assert_array_equal(cube, VALUES)
    assert (cube.wavelengths.tolist(), cube.bad_bands.tolist()) == ([400, 500, 600], [2])
    assert_array_equal(hsi.read_labels(path), LABELS.astype("i4"), strict=True)
    with pytest.raises(ValueError, match="3 axes, unlike 'gt'"):
        hsi.read_cube(path, "gt")
    save(path, a=VALUES, b=VALUES[:2])
    with pytest.raises(ValueError, match=r"several cubes: 'a' \(40 x 35 x 3\), 'b' \(2 x 35 x 3\)"):
        hsi.read_cube(path)
    with pytest.raises(ValueError, match=r"no array 'c'.*'a'.*'b'"):
        hsi.read_cube(path, "c")
    assert_array_equal(hsi.read_cube(path, "b"), VALUES[:2])


def test_matlab_struct(tmp_path):
    savemat(tmp_path / "x.mat", {"hsi": {"Data": VALUES, "Wavelength": [4e2, 5e2, 6e2], "n": "a"}})
    cube = hsi.read_cube(tmp_path / "x.mat", "hsi.Data")
    assert_array_equal(cube, VALUES)
    assert cube.wavelengths.tolist() == [400, 500, 600]


def test_npy(tmp_path):
    path = tmp_path / "x.npy"
    np.save(path, np.asfortranarray(VALUES))
    assert_array_equal(hsi.read_cube(path), VALUES)
    np.save(path, LABELS > 1)
    assert_array_equal(hsi.read_labels(path), LABELS // 2, strict=True)
    with pytest.raises(ValueError, match=r"shape \(2, 3\)"):
        hsi.read_cube(path)
    np.save(path, VALUES.astype(object))
    with pytest.raises(ValueError, match="type object"):
        hsi.read_cube(path)


def test_label_image_behaves_as_its_array(tmp_path):
    np.save(tmp_path / "x.npy", LABELS)
    labels = pickle.loads(pickle.dumps(hsi.read_labels(tmp_path / "x.npy")))
    assert (labels.shape, labels.ndim, len(labels), labels.max()) == ((2, 3), 2, 2, 2)
    assert type(labels == 2) is np.ndarray
    assert_array_equal(10 - labels.T, 10 - LABELS.T)
    assert_array_equal(np.unique(labels), [0, 1, 2])
    assert_array_equal(np.array([5, 6, 7])[labels], LABELS + 5)
    assert hsi.labelled_pixels(np.ones((2, 3, 4)), labels)[1].tolist() == [1, 2, 2, 2, 1]
    assert len(hsi.labelled_pixels([np.ones((2, 3, 4))] * 2, [labels] * 2)[1]) == 10
    labels[labels == 2] = 7
    labels += 1
    assert labels.tolist() == [[1, 2, 8], [8, 8, 2]]
    assert labels.files == (tmp_path / "x.npy",)


def test_palette_and_grey_png(tmp_path):
    picture = Image.fromarray(LABELS)
    picture.putpalette([0, 0, 0, 9, 8, 7, 1, 2, 3, 4, 4, 4])
    picture.save(tmp_path / "x.png")
    labels = hsi.read_labels(tmp_path / "x.png")
    assert_array_equal(labels, LABELS)
    assert labels.colours == {0: (0, 0, 0), 1: (9, 8, 7), 2: (1, 2, 3)}
    for mode in ("L", "LA", "RGB", "RGBA", "I;16"):
        Image.fromarray(LABELS).convert(mode).save(tmp_path / "x.png")
        assert_array_equal(hsi.read_labels(tmp_path / "x.png"), LABELS)


def test_a_colour_has_the_same_label_in_every_file(tmp_path):
    Image.fromarray(np.uint8([[[255, 0, 0], [0, 0, 255], [0, 0, 0]]])).save(tmp_path / "a.png")
    Image.fromarray(np.uint8([[[0, 0, 255, 255], [255, 0, 0, 0]]])).save(tmp_path / "b.png")
    a, b = (hsi.read_labels(tmp_path / name) for name in ("a.png", "b.png"))
    assert (a.tolist(), b.tolist()) == ([[RED, BLUE, 0]], [[BLUE, 0]])
    assert (a.class_names[RED], a.colours[BLUE]) == ("#ff0000", (0, 0, 255))
    Image.fromarray(VALUES.astype("u1")).save(tmp_path / "photo.png")
    with pytest.raises(ValueError, match="colours, and labels have at most 256"):
        hsi.read_labels(tmp_path / "photo.png")


def test_class_names_and_colours(tmp_path):
    names, colours = ["Unclassified", "peel", "scab"], [(0, 0, 0), (9, 8, 7), (1, 2, 3)]
    envi.save_classification(
        str(tmp_path / "x.hdr"), LABELS, class_names=names, class_colors=colours
    )
    with tiff(tmp_path / "x.tif", LABELS) as file:
        file.write_colormap(1, dict(enumerate(colours)))
        file.update_tags(1, CLASS_NAMES='{"0": "Unclassified", "1": "peel", "2": "scab"}')
    with tiff(tmp_path / "y.tif", LABELS) as file:
        file.write_colormap(1, dict(enumerate(colours)))
    (tmp_path / "y.tif.aux.xml").write_text(
        '<PAMDataset><PAMRasterBand band="1"><CategoryNames>'
        + "".join(f"<Category>{name}</Category>" for name in names)
        + "</CategoryNames></PAMRasterBand></PAMDataset>"
    )
    for name in ("x.hdr", "x.tif", "y.tif"):
        labels = hsi.read_labels(tmp_path / name)
        assert_array_equal(labels, LABELS)
        assert labels.class_names == dict(enumerate(names))
        assert labels.colours == dict(enumerate(colours))


def test_no_data_in_labels(tmp_path):
    path = tmp_path / "x.tif"
    tiff(path, np.uint8([[255, 1, 2]]), nodata=255).close()
    assert hsi.read_labels(path).tolist() == [[0, 1, 2]]
    tiff(path, np.uint8([[255, 0, 2]]), nodata=255).close()
    with pytest.raises(ValueError, match="uses the label 0, and marks no data with 255"):
        hsi.read_labels(path)
    assert hsi.read_labels(path, unlabelled=0).tolist() == [[0, 0, 2]]
    assert hsi.read_labels(path, unlabelled=-1).tolist() == [[-1, 0, 2]]
    with rasterio.open(path, "r+") as file:
        file.update_tags(1, CLASS_NAMES='{"0": "Unclassified"}')
    assert hsi.read_labels(path).tolist() == [[0, 0, 2]]


@pytest.mark.parametrize(
    ("values", "message"),
    [([[1, 1.5]], "holds 1.5"), ([[1, np.inf]], "holds inf"), (VALUES, "3 bands of int16")],
)
def test_what_is_not_labels(tmp_path, values, message):
    np.save(tmp_path / "x.npy", values)
    with pytest.raises(ValueError, match=message):
        hsi.read_labels(tmp_path / "x.npy", target="classes")


def test_every_real_file_reads_as_in_gdal_or_says_why(data_folder):
    causes = "no data file|spectral library|contradicts|holds no cube|several cubes|sta file"
    folders = ("formats/*", "corn_kernel", "headwall_mvx_references")
    files = [f for folder in folders for f in data_folder.glob(f"{folder}/*") if f.suffix != ".txt"]
    compared = 0
    for path in files:
        try:
            cube = hsi.read_cube(path)
        except (ValueError, FileNotFoundError) as error:
            with pytest.raises(type(error), match=causes):
                raise
            continue
        if path.suffix not in (".hdr", ".mat"):
            with rasterio.open(path) as source:
                assert_array_equal(cube.data[:], source.read().transpose(1, 2, 0))
                assert (cube.transform or (1, 0, 0, 0, 1, 0)) == source.transform[:6]
                assert cube.crs == (source.crs.to_wkt() if source.crs else None)
            compared += 1
    assert compared >= 18


def test_real_headers_list_a_wavelength_for_each_band(data_folder):
    headers = [Header(path) for path in data_folder.glob("formats/*/*.hdr")]
    listing = [header for header in headers if "wavelength" in header.fields]
    assert len(listing) >= 12
    for header in listing:
        bands = "samples" if "library" in header.text("file type") else "bands"
        assert len(header.numbers("wavelength")) == header.count(bands)


def test_real_enmap_tile(data_folder):
    name = "enmap_potsdam_tile_128_0.tif"
    cube = hsi.read_cube(data_folder / "enmap_potsdam/images" / name)
    labels = hsi.read_labels(data_folder / "enmap_potsdam/labels" / name)
    assert (cube.wavelengths[0], cube.widths[0]) == (418.24, 6.99561)
    assert_allclose(cube.read()[..., 0], cube.data[:][..., 0] / 1e4, rtol=1e-6)
    assert np.isnan(cube.read()[..., cube.bad_bands]).all()
    assert labels.transform == cube.transform
    assert hsi.labelled_pixels(cube, labels)[0].shape == (np.count_nonzero(labels), 218)


def test_real_matlab_files_and_library(data_folder):
    path = data_folder / "formats/mat/salton_sea_roi.mat"
    cube, content = hsi.read_cube(path, "I"), loadmat(path)
    assert_array_equal(cube, content["I"])
    assert_array_equal(cube.bad_bands, np.flatnonzero(content["bbl"] == 0))
    assert hsi.read_cube(path.with_name("Curtain_v73_video.mat")).shape == (128, 160, 90)
    assert hsi.read_labels(data_folder / "pavia_university/paviaU_gt.mat").shape == (610, 340)
    path = data_folder / "formats/enmapbox/library_berlin.sli"
    spectra, wavelengths, names = read_library(path, None)
    peer = envi.open(path.with_suffix(".hdr"), path)
    assert_array_equal(spectra, peer.spectra)
    assert_allclose(wavelengths, np.multiply(peer.bands.centers, 1000))
    assert names == peer.names


@pytest.mark.parametrize("transparency", [3, bytes([255, 255, 128, 0])])
def test_a_transparent_index_is_no_class(tmp_path, transparency):
    picture = Image.fromarray(np.uint8([[1, 2, 3]]))
    picture.putpalette(range(12))
    picture.save(tmp_path / "x.png", transparency=transparency)
    assert hsi.read_labels(tmp_path / "x.png").tolist() == [[1, 2, 0]]


@pytest.mark.parametrize(("unit", "listed"), [("nm", "0.4, 0.5, 0.6"), ("um", "400, 500, 600")])
def test_an_impossible_unit_is_refused(tmp_path, unit, listed):
    with tiff(tmp_path / "x.tif") as file:
        file.update_tags(wavelength=listed, wavelength_units=unit)
    with pytest.raises(ValueError, match=f"cannot be in {unit}"):
        hsi.read_cube(tmp_path / "x.tif")
    assert hsi.read_cube(tmp_path / "x.tif", wavelengths=[400, 500, 600]).shape == VALUES.shape


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize("interleave", ["pixel", "band"])
@pytest.mark.parametrize(
    "options",
    [
        {"endianness": "big"},
        {"nbits": 12},
        {"sparse_ok": True, "blockysize": 4},
        {"sparse_ok": True, "blockysize": 4, "nodata": 7},
        {"tiled": True, "blockxsize": 16, "blockysize": 16},
    ],
    ids=str,
)
def test_uncompressed_tiffs_of_any_layout_are_read_exactly(interleave, options, tmp_path):
    values = np.random.default_rng(0).integers(4096, size=(3, 37, 21), dtype="uint16")
    values[:, 8:16] = options.get("nodata", 0)
    path, profile = tmp_path / "cube.tif", {"dtype": "uint16", "interleave": interleave, **options}
    with rasterio.open(path, "w", "GTiff", 21, 37, 3, **profile) as file:
        file.write(values)
    assert_array_equal(hsi.read_cube(path).data[:], values.transpose(1, 2, 0))
