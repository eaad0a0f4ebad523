"""Every reader and writer, on files that the system has cached.

Readers of cubes return float32, or float64 for float64. Ours also puts each spectrum together in
memory, which a peer that returns the file's order leaves to the first step.
"""

import os
import tempfile
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import rasterio
import skops.io
from PIL import Image
from scipy.io import loadmat, savemat
from sklearn.ensemble import RandomForestClassifier
from spectral.io import envi

import sk_hsi as hsi

from .harness import Case, large_cube

FORMATS = {
    "BIL": ".bil",
    "BSQ": ".bsq",
    "BIP": ".bip",
    "GeoTIFF": ".tif",
    "NumPy": ".npy",
    "MATLAB 5": ".mat",
    "MATLAB 7.3": ".73.mat",
}
# The number of cubes, their shape and their type. All formats meet the first.
INPUTS = [
    (1, (512, 400, 200), "uint16"),
    (1, (1, 1, 200), "uint16"),
    (500, (12, 12, 200), "uint16"),
    (1, (1024, 1000, 16), "uint16"),
    (1, (64, 160, 2000), "uint16"),
    (1, (256, 400, 200), "float32"),
    (1, (256, 200, 200), "float64"),
]
PLACE = {"transform": rasterio.Affine(1, 0, 10, 0, -1, 10)}


def counts(shape, dtype):
    return np.resize((large_cube(145, 145).clip(0) * 10_000).astype(dtype), shape)


def write_envi(path, cube):
    header, kind = str(path.with_suffix(".hdr")), path.suffix
    envi.save_image(header, cube, interleave=kind[1:], ext=kind, force=True)


def write_tiff(path, cube, **options):
    rows, cols, bands = cube.shape
    with rasterio.open(
        path, "w", "GTiff", cols, rows, bands, dtype=cube.dtype, **PLACE, **options
    ) as file:
        file.write(cube.transpose(2, 0, 1))


def write_hdf5(path, cube):
    with h5py.File(path, "w") as file:
        file["cube"] = cube.T


def read_tiff(path, dtype=None):
    with rasterio.open(path) as source:
        return source.read(out_dtype=dtype).transpose(1, 2, 0)


def read_hdf5(path, dtype):
    with h5py.File(path) as file:
        return np.ascontiguousarray(file["cube"][:].T, dtype)


def open_envi(path):
    return envi.open(path.with_suffix(".hdr"), path)


def read_mapped(path, dtype, order="C"):
    return np.array(open_envi(path).open_memmap(), dtype, order=order)


ENVI_READERS = {
    "Spectral Python, load": lambda path, dtype: open_envi(path).load(dtype=dtype),
    "Spectral Python, memory map": read_mapped,
}
PEERS = {
    **dict.fromkeys(("BIL", "BSQ", "BIP"), (ENVI_READERS, {"Spectral Python": write_envi})),
    "GeoTIFF": ({"rasterio": read_tiff}, {"rasterio": write_tiff}),
    "NumPy": ({"NumPy": lambda path, dtype: np.array(np.load(path, "r"), dtype)}, {"": np.save}),
    "MATLAB 5": (
        {"SciPy": lambda path, dtype: np.ascontiguousarray(loadmat(path)["cube"], dtype)},
        {"": lambda path, cube: savemat(path, {"cube": cube})},
    ),
    "MATLAB 7.3": ({"h5py": read_hdf5}, {"": write_hdf5}),
}


def each(function, paths, *arguments):
    return lambda: [function(path, *arguments) for path in paths]


def cubes(folder, name, n_cubes, shape, dtype):
    cube, (readers, writers) = counts(shape, dtype), PEERS[name]
    paths = [folder / f"{number:03}{FORMATS[name]}" for number in range(n_cubes)]
    each(*writers.values(), paths, cube)()
    # The files were recorded a while ago.
    os.utime(folder, (0, 0))
    size = f"{n_cubes} of {' x '.join(f'{n:,}' for n in shape)} {dtype}"
    floats = np.result_type(dtype, "float32")
    ours = each(lambda path: np.asarray(hsi.read_cube(path)), paths)
    peers = {peer: each(read, paths, floats) for peer, read in readers.items()}
    once = {"slow": n_cubes > 1, "warm_up": n_cubes > 1}
    yield Case(f"Read {name}, {size}", ours, peers, 1, **once)
    if name == "BIL" and (n_cubes, shape, dtype) == INPUTS[0]:
        peers = {"A copy in file order": each(read_mapped, paths, floats, "K")}
        yield Case(f"Read {name}, {size}, against a copy", ours, peers)
    if "" not in writers:
        peers = {peer: each(write, paths, cube) for peer, write in writers.items()}
        yield Case(f"Write {name}, {size}", each(hsi.write_cube, paths, cube), peers, 1, **once)


def label_images(folder):
    labels = np.tile(np.asarray(hsi.load_indian_pines().labels, "uint8"), (14, 14))
    tiff, header, png = (folder / f"labels.{suffix}" for suffix in ("tif", "hdr", "png"))
    Image.fromarray(labels).save(png)
    writers = {
        tiff: {"rasterio": partial(write_tiff, tiff, labels[..., None], compress="deflate")},
        header: {
            "Spectral Python": partial(envi.save_classification, str(header), labels, force=True)
        },
    }
    readers = {
        tiff: {"rasterio": partial(read_tiff, tiff)},
        header: {"Spectral Python": lambda: envi.open(header).read_band(0)},
        png: {"Pillow": lambda: np.array(Image.open(png))},
    }
    for path, peers in readers.items():
        size = f"2,030 x 2,030 labels, {path.suffix}"
        if path in writers:
            yield Case(f"Write {size}", partial(hsi.write_labels, path, labels), writers[path], 1)
            hsi.write_labels(path, labels)
        yield Case(f"Read {size}", partial(hsi.read_labels, path), peers, 1)


def tables(folder):
    for shape, suffix in [
        ((1, 200), "csv"),
        ((5000, 200), "csv"),
        ((20_000, 16), "csv"),
        ((500, 2000), "csv"),
        ((100, 200), "xlsx"),
    ]:
        table = pd.DataFrame(
            counts(shape, "float64").round() / 10_000, columns=400 + np.arange(shape[1])
        )
        path, kind = folder / f"spectra.{suffix}", suffix.replace("xlsx", "excel")
        getattr(table.assign(kind="rot"), f"to_{kind}")(path, index=False)
        yield Case(
            f"Read a table of {shape[0]:,} x {shape[1]:,}, .{suffix}",
            partial(hsi.read_spectra, path, "kind"),
            {"pandas": partial(getattr(pd, f"read_{kind}"), path)},
            1,
        )
    bands = {"wavelength": list(range(400, 600)), "wavelength units": "nm"}
    envi.SpectralLibrary(counts((5000, 200), "float32"), bands).save(str(folder / "library"))
    path = folder / "library.hdr"
    peers = {"Spectral Python": partial(envi.open, path)}
    yield Case("Read a table of 5,000 x 200, .sli", partial(hsi.read_spectra, path), peers, 1)


def models(folder):
    X, y = large_cube(145, 145)[::3, ::3], hsi.load_indian_pines().labels[::3, ::3]
    X, y = X.reshape(-1, 200)[:, ::10], np.ravel(y)
    ours, stock = hsi.ForestClassifier().fit(X, y), RandomForestClassifier().fit(X, y)
    save = partial(hsi.save_model, ours, folder / "ours")
    dump = partial(skops.io.dump, stock, folder / "stock")
    yield Case("Save a model of 100 trees", save, {"skops": dump}, 1)
    save(), dump()
    load = partial(skops.io.load, folder / "stock", ["sklearn.tree._tree.Tree"])
    yield Case(
        "Load a model of 100 trees", partial(hsi.load_model, folder / "ours"), {"skops": load}, 1
    )


def cases():
    groups = [
        partial(cubes, name=name, n_cubes=n_cubes, shape=shape, dtype=dtype)
        for n_cubes, shape, dtype in INPUTS
        for name in (FORMATS if (n_cubes, shape, dtype) == INPUTS[0] else ("BIL", "GeoTIFF"))
    ]
    for rows in (*groups, label_images, tables, models):
        with tempfile.TemporaryDirectory() as folder:
            yield from rows(Path(folder))
