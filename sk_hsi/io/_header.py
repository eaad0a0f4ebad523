"""The text headers of raw data files: finding the pair, and parsing the text."""

import os
import re
import sys
import time
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

from .._utils._advice import AdviceError, Keyword
from ..core._blocks import Array
from ..core._units import unit_of
from ._raster import numbers

MAX_HEADER_BYTES = 2**22
# FAT counts time in steps of two seconds.
SETTLED_NS = 2 * 10**9
# Programs leave these beside a header, under the same name.
NOT_DATA = frozenset(
    [
        ".aux",
        ".bak",
        ".blw",
        ".bmp",
        ".bpw",
        ".bqw",
        ".clr",
        ".cpg",
        ".csv",
        ".dbf",
        ".enp",
        ".gif",
        ".h5",
        ".hdr",
        ".jpeg",
        ".jpg",
        ".json",
        ".log",
        ".mat",
        ".md",
        ".nav",
        ".nc",
        ".npy",
        ".npz",
        ".ovr",
        ".pdf",
        ".png",
        ".prj",
        ".qml",
        ".roi",
        ".sta",
        ".stx",
        ".tif",
        ".tiff",
        ".times",
        ".txt",
        ".vrt",
        ".wld",
        ".xlsx",
        ".xml",
        ".zip",
    ]
)
PICTURES = {
    b"#?RADIANCE": "a Radiance HDR",
    b"#?RGBE": "a Radiance HDR",
    b"\x89PNG": "a PNG",
    b"\xff\xd8\xff": "a JPEG",
    b"II*\0": "a TIFF",
    b"MM\0*": "a TIFF",
    b"GIF8": "a GIF",
}
# Two different values for one of these would leave the meaning of the data to chance.
LAYOUT_KEYS = ("samples", "lines", "bands", "data type", "interleave", "byte order")

ENVI_FIELD = re.compile(r"^([^=\n]+)=(?:\s*\{([^}]*)(\}?)|([^;\n]*))", re.MULTILINE)


class Header:
    """The fields of an ENVI or ESRI header. Keys are in lower case; empty values are left out.

    ``text`` stands for the content of the file, where a header is kept inside another.
    """

    def __init__(self, path: Path, encoding: str | None = None, text: str | None = None) -> None:
        self.path = path
        self.fields: dict[str, str] = {}
        text = decode(read_header_bytes(path), encoding) if text is None else text
        lines = [line.strip() for line in text.splitlines()]
        lines = [line for line in lines if line and not line.startswith(";")]
        self.is_envi = bool(lines) and lines[0].upper().startswith("ENVI")
        if self.is_envi:
            self._parse_envi("\n".join(lines))
            return
        self._parse_esri(lines)
        if "nrows" not in self.fields and "ncols" not in self.fields:
            raise ValueError(
                f"{path.name} is not a header: an ENVI header starts with 'ENVI', and an ESRI "
                "header has NROWS and NCOLS."
            )

    def _parse_envi(self, text: str) -> None:
        for match in ENVI_FIELD.finditer(text):
            key, braced, closed, plain = match.groups()
            key = " ".join(key.lower().replace("_", " ").split())
            if braced is not None and not closed:
                raise ValueError(f"The header is cut short: the brace of {key!r} never closes.")
            value = (braced or plain or "").strip()
            if not value:
                continue
            if key in LAYOUT_KEYS and self.fields.get(key, value).lower() != value.lower():
                raise ValueError(f"The header gives {key!r} twice: {self.fields[key]} and {value}.")
            self.fields[key] = value
        title = self.fields.get("z plot titles", "").partition(",")[0]
        if unit := unit_of(self.fields.get("wavelength units"), title):
            self.fields["wavelength units"] = unit

    def _parse_esri(self, lines: list[str]) -> None:
        for line in lines:
            key, *values = line.lower().split()
            if values:
                # ArcGIS writes numbers with the decimal mark of its locale.
                self.fields[key] = values[0].replace(",", ".")
        block = "\n".join(lines).lower().partition("wavelengths\n")[2]
        self.fields["wavelengths"] = block.partition("wavelengths_end")[0]

    def text(self, key: str, default: str = "") -> str:
        """Return a value in lower case."""
        return self.fields.get(key, default).lower()

    def choice(self, key: str, choices: Any, default: str = "") -> str:
        """Return a value that must be one of a few."""
        value = self.text(key, default)
        if value not in choices:
            problem = f"Its {key} {value!r} is unknown" if value else f"The header has no {key!r}"
            raise ValueError(f"{problem}: it must be one of {', '.join(choices)}.")
        return value

    def numbers(self, key: str) -> Array | None:
        """Return a list of numbers, if the header has it."""
        return numbers(self.fields.get(key), key)

    def number(self, key: str) -> float | None:
        """Return one number, if the header has it."""
        values = self.numbers(key)
        if values is not None and len(values) > 1:
            raise ValueError(f"Its {key!r} must be one number, not {len(values)}.")
        return None if values is None else float(values[0])

    def count(self, key: str, default: int | None = None) -> int:
        """Return a whole number, which is required unless it has a default."""
        value = self.number(key)
        if value is None:
            if default is None:
                raise ValueError(f"The header has no {key!r}.")
            return default
        if value < 0 or not value.is_integer():
            raise ValueError(f"Its {key!r} must be a whole number, 0 or more, not {value:g}.")
        return int(value)

    def names(self, key: str, expected: int) -> list[str]:
        """Return a list of names. An empty one at either end is a stray comma, unless it fits."""
        text = " ".join(self.fields.get(key, "").split("\n"))
        if text.count(",") + 1 != expected:
            text = text.strip(", ")
        return [name.strip() for name in text.split(",")] if text else []


def decode(content: bytes, encoding: str | None) -> str:
    """Return text. With no encoding, bytes that are not UTF-8 are marked for `check_names`."""
    try:
        text = content.decode(encoding or "utf-8", "strict" if encoding else "replace")
    except (LookupError, UnicodeError):
        raise AdviceError(
            f"Its text cannot be read as {encoding!r}. Give another ", Keyword("encoding"), "."
        ) from None
    return text.removeprefix("\ufeff")


def check_names(names: Iterable[str]) -> None:
    """Refuse names that lost letters in `decode`."""
    if name := next((name for name in names if "\ufffd" in name), None):
        raise AdviceError(
            f"The name {name[:60]!r} is not UTF-8. Give its encoding, such as ",
            Keyword("encoding", "cp1252"),
            " for a file from Windows in western Europe or the Americas.",
        )


def read_header_bytes(path: Path) -> bytes:
    """Return the content of a header, or of a file of coordinates beside it."""
    with path.open("rb") as file:
        content = file.read(MAX_HEADER_BYTES + 1)
    for signature, kind in PICTURES.items():
        if content.startswith(signature):
            raise ValueError(f"{path.name} is {kind} picture, not an ENVI or ESRI header.")
    if b"\0" in content.rstrip(b"\0")[:1024]:
        raise ValueError(f"{path.name} is not a header: it is binary, or text in UTF-16.")
    if len(content) > MAX_HEADER_BYTES:
        raise ValueError(f"{path.name} is larger than 4 MiB, the limit for a header.")
    return content


@lru_cache(maxsize=4)
def _listing(folder: Path, version: Hashable) -> list[str]:
    # A folder may hold thousands of files, and plain names are far cheaper than paths.
    return sorted(os.listdir(folder), key=str.lower)  # noqa: PTH208


def names_in(folder: Path, stem: str) -> list[str]:
    """Return the names that start with a lower-case stem, without listing a folder each time."""
    changed, now = folder.stat().st_mtime_ns, time.time_ns()
    # Some file systems note changes late or never, so a list is kept for a second at most, and not
    # at all for a folder that is being written to.
    if now - changed < SETTLED_NS:
        return [name for name in os.listdir(folder) if name.lower().startswith(stem)]  # noqa: PTH208
    names = _listing(folder, (changed, now // 10**9))
    ends = (bisect_left(names, end, key=str.lower) for end in (stem, stem + chr(sys.maxunicode)))
    return names[slice(*ends)]


def _namesakes(path: Path) -> list[Path]:
    """Return the files beside this one whose names start with its stem, in any case."""
    names = names_in(path.parent, path.stem.lower())
    files = [path.with_name(name) for name in sorted(names) if name != path.name]
    files = [file for file in files if file.is_file()]
    return sorted(files, key=lambda file: not file.name.startswith(path.stem))


def sidecar(path: Path, suffix: str) -> Path | None:
    """Find ``x.dat<suffix>`` or else ``x<suffix>`` beside ``x.dat``, in any case."""
    files = _namesakes(path)
    for name in (path.name + suffix, path.stem + suffix):
        for file in files:
            if file.name.lower() == name.lower():
                return file
    return None


def header_of(path: Path, encoding: str | None = None) -> Header:
    """Read the header, given either it or its data file."""
    suffix = path.suffix.lower()
    if suffix == ".hdr":
        return Header(path, encoding)
    formats = "ENVI, ESRI BIL, TIFF, VRT, HDF5, NetCDF, MATLAB and NumPy, and pictures for labels"
    if suffix in NOT_DATA:
        raise ValueError(f"A {suffix} file is none of the formats, which are {formats}.")
    found = sidecar(path, ".hdr")
    if found is None:
        raise ValueError(
            f"There is no header {path.stem}.hdr beside it. The formats are {formats}."
        )
    return Header(found, encoding)


def data_file(header: Path, fits: Callable[[Path], bool]) -> Path:
    """Find the data file of a header. Among several, take the one whose size ``fits``."""
    stem, beside = header.stem.lower(), _namesakes(header)
    names = {file.name.lower() for file in beside}
    files = [
        file
        for file in beside
        if stem in (file.name.lower(), file.stem.lower())
        and file.suffix.lower() not in NOT_DATA
        # x.img belongs to x.img.hdr, if that exists, and not to x.hdr.
        and (file.name.lower() == stem or f"{file.name.lower()}.hdr" not in names)
    ]
    if not files:
        raise FileNotFoundError(
            f"The header {header} has no data file beside it, named {header.stem} with or without "
            "a suffix such as .raw, .img or .dat."
        )
    files = [file for file in files if file.name.startswith(header.stem)] or files
    files = [file for file in files if file.name.lower() == stem] or files
    files = [file for file in files if fits(file)] or files
    if len(files) > 1:
        listed = ", ".join(file.name for file in files)
        raise ValueError(f"Several files could hold its data: {listed}. Open the one you mean.")
    return files[0]
