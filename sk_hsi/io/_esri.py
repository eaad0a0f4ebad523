"""ESRI files: raw values, described by a header of NROWS and NCOLS."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from ._data_file import check_file_size, locate_data
from ._gdal import header_coordinates
from ._header import Header, read_header_bytes, sidecar
from ._lazy import INTERLEAVES, RawArray
from ._raster import Raster, check_shape

ESRI_KINDS = {"unsignedint": "u", "signedint": "i", "float": "f", "floatingpoint": "f"}
ESRI_ORDERS = {"i": "<", "intel": "<", "lsbfirst": "<", "m": ">", "motorola": ">", "msbfirst": ">"}
ESRI_CORNERS = ("xllcorner", "yllcorner", "xllcenter", "yllcenter")
ESRI_MAP_KEYS = ("ulxmap", "ulymap", "xdim", "ydim", "cellsize", *ESRI_CORNERS)


def _esri_type(header: Header, path: Path) -> np.dtype[Any]:
    # ESRI's float grids state no type: the suffix does.
    grid = path.suffix.lower() == ".flt" or sidecar(header.path, ".flt") is not None
    nodata = header.number("nodata") or 0
    usual = "float" if grid else "signedint" if nodata < 0 else "unsignedint"
    kind = ESRI_KINDS[header.choice("pixeltype", ESRI_KINDS, usual)]
    bits = header.count("nbits", 32 if kind == "f" else 8)
    if bits not in ((32, 64) if kind == "f" else (8, 16, 32, 64)):
        raise ValueError(f"Its NBITS of {bits} is not supported for this pixel type.")
    order = ESRI_ORDERS[header.choice("byteorder", ESRI_ORDERS, "i")]
    return np.dtype(f"{order}{kind}{bits // 8}")


def _esri_steps(
    header: Header, shape: tuple[int, ...], size: int, interleave: str
) -> tuple[int, int]:
    """Return the bytes between neighbours along the file's two slower axes."""

    def stated(key: str, needed: int) -> int:
        value = header.count(key, needed)
        if value < needed:
            raise ValueError(
                f"The header contradicts itself: {key.upper()} is {value}, but its NCOLS, NBANDS "
                f"and NBITS need {needed}."
            )
        return value

    rows, cols, bands = shape
    if interleave == "bip":
        return stated("totalrowbytes", cols * bands * size), bands * size
    row = stated("bandrowbytes", cols * size)
    if interleave == "bil":
        return stated("totalrowbytes", bands * row), row
    return rows * row + header.count("bandgapbytes", 0), row


def open_esri(header: Header, path: Path) -> Raster:
    """Open an image, given its header and the path that was opened."""
    shape = header.count("nrows"), header.count("ncols"), header.count("nbands", 1)
    check_shape(shape)
    dtype, offset = _esri_type(header, path), header.count("skipbytes", 0)
    key = "interleaving" if "interleaving" in header.fields else "layout"
    interleave = header.choice(key, INTERLEAVES, "bil")
    steps = _esri_steps(header, shape, dtype.itemsize, interleave)
    expected = offset + shape[INTERLEAVES[interleave][0]] * steps[0]
    if interleave == "bsq":
        expected -= header.count("bandgapbytes", 0)
    file = locate_data(header, path, expected)
    padding = expected - math.prod(shape) * dtype.itemsize
    check_file_size(file.name, file.stat().st_size, padding, shape, dtype, interleave)
    raster = Raster(
        RawArray(file, shape, dtype, interleave, offset, steps),
        [header.path, file],
        wavelengths=header.numbers("wavelengths"),
        unit=header.fields.get("wavelength_units"),
        nodata=header.number("nodata" if "nodata" in header.fields else "nodata_value"),
    )
    place = "".join(f"{k} {header.fields[k]}\n" for k in ESRI_MAP_KEYS if k in header.fields)
    texts = {".hdr": f"nrows {shape[0]}\nncols 1\nnbits 8\n{place}".encode()}
    for suffix in (".prj", ".blw", ".bpw", ".bqw", ".wld"):
        if found := sidecar(file, suffix):
            texts[".prj" if suffix == ".prj" else ".wld"] = read_header_bytes(found)
            raster.files.append(found)
    if place or len(texts) > 1:
        raster.crs, raster.transform = header_coordinates("EHdr", texts)
    return raster
