"""Reading a 512 x 400 x 200 cube from a file that the system has cached."""

import tempfile
from pathlib import Path

import numpy as np
import rasterio
from spectral.io import envi

import sk_hsi as hsi

from .harness import Case, large_cube


def with_rasterio(path):
    with rasterio.open(path) as source:
        return source.read(out_dtype="float32").transpose(1, 2, 0)


def with_memory_map(header, order):
    return np.array(envi.open(header).open_memmap(), "float32", order=order)


def whole_cube(header, name, target):
    """Every reader returns float32. Ours also puts each spectrum together in memory."""

    def ours():
        return np.asarray(hsi.read_cube(header))

    peers = {
        "Spectral Python, load": lambda: envi.open(header).load(),
        "Spectral Python, memory map": lambda: with_memory_map(header, "C"),
        "rasterio": lambda: with_rasterio(header.with_suffix(".img")),
    }
    yield Case(f"Read a whole {name} cube", ours, peers, target)
    if "BIL" in name:
        # This leaves the reordering to whichever step first needs spectra.
        peers = {"Spectral Python, memory map": lambda: with_memory_map(header, "K")}
        yield Case(f"Read a whole {name} cube, against a copy in file order", ours, peers)


def cases():
    counts = (large_cube().clip(0) * 10_000).astype("uint16")
    with tempfile.TemporaryDirectory() as folder:
        for interleave, dtype, target in [
            ("bil", "uint16", 1),
            ("bil", "float32", 1),
            ("bsq", "uint16", None),
            ("bip", "uint16", None),
        ]:
            header = Path(folder, f"{interleave}_{dtype}.hdr")
            envi.save_image(str(header), counts, dtype=dtype, interleave=interleave)
            yield from whole_cube(header, f"{dtype} {interleave.upper()}", target)
