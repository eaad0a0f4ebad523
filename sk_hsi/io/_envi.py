"""ENVI and ESRI files: raw values, described by a text header.

GDAL reads their coordinates. The values are read here, because GDAL fills a short file with zeros,
takes an unknown interleave for BSQ, and does not notice a wrong data type.
"""

import gzip
import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from ._gdal import header_coordinates
from ._header import Header, data_file, header_of, read_header_bytes, sidecar
from ._lazy import INTERLEAVES, RawArray
from ._raster import Raster, check_shape, decoding

ENVI_TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}
ENVI_MAP_KEYS = ("map info", "projection info", "coordinate system string")
ESRI_KINDS = {"unsignedint": "u", "signedint": "i", "float": "f", "floatingpoint": "f"}
ESRI_ORDERS = {"i": "<", "intel": "<", "lsbfirst": "<", "m": ">", "motorola": ">", "msbfirst": ">"}
ESRI_CORNERS = ("xllcorner", "yllcorner", "xllcenter", "yllcenter")
ESRI_MAP_KEYS = ("ulxmap", "ulymap", "xdim", "ydim", "cellsize", *ESRI_CORNERS)
AXIS_NAMES = ("lines", "samples", "bands")


def open_raw(path: Path) -> Raster:
    """Open an image, given its header or its data file."""
    header = header_of(path)
    if is_library(header):
        raise ValueError("It is a spectral library, not an image: use read_spectra.")
    return _open_envi(header, path) if header.is_envi else _open_esri(header, path)


def is_library(header: Header) -> bool:
    """Tell whether a header describes a list of spectra."""
    return "spectral library" in header.text("file type")


def _choice(header: Header, key: str, choices: Any, default: str = "") -> str:
    value = header.text(key, default)
    if value not in choices:
        problem = f"Its {key} {value!r} is unknown" if value else f"The header has no {key!r}"
        raise ValueError(f"{problem}: it must be one of {', '.join(choices)}.")
    return value


def _locate(header: Header, path: Path, size: int) -> Path:
    if path != header.path:
        return path
    return data_file(path, lambda file: file.stat().st_size == size)


def _check_size(
    name: str, size: int, offset: int, shape: tuple[int, ...], dtype: np.dtype[Any], interleave: str
) -> None:
    """Refuse a file whose size shows that the header is wrong. Allow some trailing bytes."""
    expected = math.prod(shape) * dtype.itemsize
    extra = size - offset - expected
    # GDAL never writes a file of less than two bytes.
    if extra == 0 or (size, expected) == (2, 1):
        return
    sizes = (
        f"{name} has {size} bytes, but its header describes {offset + expected} ({shape[0]} lines "
        f"x {shape[1]} samples x {shape[2]} bands of {dtype.name}, at an offset of {offset})"
    )
    if extra < 0:
        raise ValueError(f"The data file is shorter than its header says: {sizes}.")
    if extra % expected == 0:
        raise ValueError(
            f"The data type is probably wrong: {sizes}, so there are {extra // expected + 1} "
            "times as many."
        )
    slowest, *faster = INTERLEAVES[interleave]
    for axis in faster:
        more, rest = divmod(extra, expected // shape[axis])
        if not rest:
            raise ValueError(
                f"The header's size is probably wrong: {sizes}. It would fit "
                f"{shape[axis] + more} {AXIS_NAMES[axis]}."
            )
    if extra >= expected // shape[slowest]:
        warnings.warn(f"{sizes}. The rest is not read.", stacklevel=2)


def envi_values(header: Header, path: Path) -> tuple[Any, Path]:
    """Return the stored values of an ENVI file, and the file that holds them."""
    kind = header.text("file type")
    if any(word in kind for word in ("tiff", "meta", "hdf")):
        raise ValueError(f"Its file type is {kind!r}, not raw data: open the image file itself.")
    shape = tuple(header.count(key) for key in AXIS_NAMES)
    check_shape(shape)
    code = header.count("data type")
    if code not in ENVI_TYPES:
        what = "complex numbers" if code in (6, 9) else "unknown"
        raise ValueError(f"Its data type {code} is {what}: it must be one of {list(ENVI_TYPES)}.")
    order = header.count("byte order", 0)
    if order > 1:
        raise ValueError(f"Its byte order must be 0 or 1, not {order}.")
    dtype = np.dtype("<>"[order] + ENVI_TYPES[code])
    interleave = _choice(header, "interleave", INTERLEAVES, "bsq" if shape[2] == 1 else "")
    for key in ("major frame offsets", "minor frame offsets"):
        if np.any(header.numbers(key)):
            raise ValueError(f"It has {key}, which are not supported.")
    offset, compressed = header.count("header offset", 0), bool(header.count("file compression", 0))
    expected = offset + math.prod(shape) * dtype.itemsize
    file = _locate(header, path, expected)
    size = file.stat().st_size
    if compressed:
        # Seeking stops at the end. No data type is more than 8 times another.
        with decoding("gzip data"), gzip.open(file) as stream:
            size = stream.seek(16 * expected)
    _check_size(file.name, size, offset, shape, dtype, interleave)
    values = RawArray(file, shape, dtype, interleave, offset, compressed=compressed)
    # A gzip stream can only be read from its start.
    return values[:] if compressed else values, file


def envi_scaling(header: Header) -> tuple[Any, Any]:
    """Return the gain and offset that give physical values; None where they change nothing."""
    gain, offset = header.numbers("data gain values"), header.numbers("data offset values")
    factor = header.number("reflectance scale factor")
    if factor is None or factor == 1:
        return gain, offset
    if not 0 < factor < np.inf:
        raise ValueError(f"Its reflectance scale factor must be above 0, not {factor:g}.")
    return (1 if gain is None else gain) / factor, None if offset is None else offset / factor


def _describe_bands(header: Header, raster: Raster) -> None:
    key = "wavelength" if "wavelength" in header.fields else "wavelengths"
    raster.wavelengths, raster.unit = header.numbers(key), header.fields.get("wavelength units")
    raster.widths, raster.good_bands = header.numbers("fwhm"), header.numbers("bbl")
    raster.band_names = header.names("band names", raster.data.shape[2])


def add_tiff_header(path: Path, raster: Raster) -> Raster:
    """Add the band lists that ENVI keeps in a header beside a TIFF, if the TIFF has none."""
    found = sidecar(path, ".hdr") if raster.wavelengths is None else None
    try:
        header = Header(found) if found else None
    except ValueError:
        # The name may belong to a picture, or to another program's file.
        return raster
    if header and "tiff" in header.text("file type"):
        _describe_bands(header, raster)
        raster.files.append(header.path)
    return raster


def _open_envi(header: Header, path: Path) -> Raster:
    data, file = envi_values(header, path)
    gain, offset = envi_scaling(header)
    names = header.names("class names", header.count("classes", 0))
    lookup = header.numbers("class lookup")
    levels = [] if lookup is None else np.nan_to_num(lookup).clip(0, 255).astype(int).tolist()
    nodata = header.number("data ignore value")
    raster = Raster(
        data,
        [header.path, file],
        nodata=nodata,
        gain=gain,
        offset=offset,
        # ENVI lists a name for every value up to the largest, whether it is a class or not.
        class_names={
            n: name for n, name in enumerate(names) if name not in ("", str(n)) and n != nodata
        },
        colours=dict(enumerate(zip(levels[::3], levels[1::3], levels[2::3], strict=False))),
        label_table=header.numbers("label table"),
    )
    _describe_bands(header, raster)
    fields = {key: header.fields[key] for key in ENVI_MAP_KEYS if key in header.fields}
    if fields:
        text = "ENVI\nsamples = 1\nlines = 1\nbands = 1\ndata type = 1\ninterleave = bsq\n"
        text += "".join(f"{key} = {{{value}}}\n" for key, value in fields.items())
        raster.crs, raster.transform = header_coordinates("ENVI", {".hdr": text.encode()})
    return raster


def _esri_type(header: Header, path: Path) -> np.dtype[Any]:
    # ESRI's float grids state no type: the suffix does.
    grid = path.suffix.lower() == ".flt" or sidecar(header.path, ".flt") is not None
    nodata = header.number("nodata") or 0
    usual = "float" if grid else "signedint" if nodata < 0 else "unsignedint"
    kind = ESRI_KINDS[_choice(header, "pixeltype", ESRI_KINDS, usual)]
    bits = header.count("nbits", 32 if kind == "f" else 8)
    if bits not in ((32, 64) if kind == "f" else (8, 16, 32, 64)):
        raise ValueError(f"Its NBITS of {bits} is not supported for this pixel type.")
    order = ESRI_ORDERS[_choice(header, "byteorder", ESRI_ORDERS, "i")]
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


def _open_esri(header: Header, path: Path) -> Raster:
    shape = header.count("nrows"), header.count("ncols"), header.count("nbands", 1)
    check_shape(shape)
    dtype, offset = _esri_type(header, path), header.count("skipbytes", 0)
    key = "interleaving" if "interleaving" in header.fields else "layout"
    interleave = _choice(header, key, INTERLEAVES, "bil")
    steps = _esri_steps(header, shape, dtype.itemsize, interleave)
    expected = offset + shape[INTERLEAVES[interleave][0]] * steps[0]
    if interleave == "bsq":
        expected -= header.count("bandgapbytes", 0)
    file = _locate(header, path, expected)
    padding = expected - math.prod(shape) * dtype.itemsize
    _check_size(file.name, file.stat().st_size, padding, shape, dtype, interleave)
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
