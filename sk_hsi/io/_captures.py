"""Recognise a camera's captures, each a scene with its references, by the names of their files.

Specim writes ``NAME/capture/NAME.hdr`` beside ``WHITEREF_NAME.hdr`` and ``DARKREF_NAME.hdr``, with
previews and results elsewhere in ``NAME``. Headwall writes ``raw.hdr``, or ``raw_0.hdr`` and so on
for the parts of a long scan, beside ``whiteReference.hdr`` and ``darkReference.hdr``.
"""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

SPECIM = {"white": "WHITEREF_{}", "dark": "DARKREF_{}", "white_dark": "WHITEDARKREF_{}"}
HEADWALL = {"white": "whiteReference", "dark": "darkReference"}
REFERENCE = re.compile(r"(white|dark|whitedark)ref_|(white|dark)reference(\.|$)", re.I)
HEADWALL_SCENE = re.compile(r"raw(_\d+)?", re.I)
DATA_SUFFIX = re.compile(r"(\.(raw|img|dat|bin|bil|bip|bsq))?(\.hdr)?$", re.I)
SPECIM_FOLDERS = ("capture", "metadata", "results")


class Capture(NamedTuple):
    """The files of one scene."""

    name: str
    # What stands for it in a list of cubes: its own folder if it has one, or else its header.
    path: Path
    scene: Path
    # The headers that are there, and the names of those that should be, by their role.
    references: dict[str, Path]
    missing: dict[str, str]


def stem_of(file: Path) -> str:
    """Return the name that an ENVI header and its data file share."""
    return DATA_SUFFIX.sub("", file.name, count=1)


def is_reference(file: Path) -> bool:
    """Tell whether a file has the name of a white or dark reference."""
    return bool(REFERENCE.match(file.name)) and not file.is_dir()


def _with_name(folder: Path) -> Path:
    """Spell out a folder such as ``.``, whose name is needed."""
    return folder.resolve() if folder.name in ("", "..") else folder


def _capture(
    name: str, path: Path, scene: Path, headers: dict[str, Path], camera: dict[str, str]
) -> Capture:
    stems = {role: pattern.format(stem_of(scene)) for role, pattern in camera.items()}
    found = {role: headers[stem.lower()] for role, stem in stems.items() if stem.lower() in headers}
    missing = {role: f"{stems[role]}.hdr" for role in ("white", "dark") if role not in found}
    return Capture(name, path, scene, found, missing)


def _specim_home(folder: Path) -> Path:
    """Return the folder that would be named after a capture whose scene lies in this one."""
    folder = _with_name(folder)
    return _with_name(folder.parent) if folder.name.lower() == "capture" else folder


def _specim_captures(folder: Path, headers: dict[str, Path]) -> list[Capture]:
    home, is_inner = _specim_home(folder), _with_name(folder).name.lower() == "capture"
    scenes = [
        file
        for stem, file in headers.items()
        if any(pattern.format(stem).lower() in headers for pattern in SPECIM.values())
        or (is_inner and stem == home.name.lower())
    ]
    if len(scenes) == 1 and (is_inner or stem_of(scenes[0]).lower() == home.name.lower()):
        return [_capture(home.name, home, scenes[0], headers, SPECIM)]
    return [_capture(stem_of(scene), scene, scene, headers, SPECIM) for scene in scenes]


def _headwall_captures(folder: Path, headers: dict[str, Path]) -> list[Capture]:
    if not any(stem.lower() in headers for stem in HEADWALL.values()):
        return []
    home = _with_name(folder)
    scenes = [file for stem, file in headers.items() if HEADWALL_SCENE.fullmatch(stem)]
    if len(scenes) == 1:
        return [_capture(home.name, home, scenes[0], headers, HEADWALL)]
    return [_capture(f"{home.name}_{stem_of(one)}", one, one, headers, HEADWALL) for one in scenes]


def _headers(folder: Path, prefixes: Iterable[str]) -> dict[str, Path]:
    """Return the headers whose names start with one of these, by their lower-case stems."""
    from ._header import names_in

    names = sorted(name for prefix in prefixes for name in names_in(folder, prefix.lower()))
    files = [folder / name for name in names if name.lower().endswith(".hdr")]
    return {stem_of(file).lower(): file for file in files}


def captures_in(folder: Path) -> list[Capture]:
    """List the captures whose scenes lie in this very folder. Each has at least one reference."""
    if not any(map(is_reference, _headers(folder, ("white", "dark")).values())):
        return []
    headers = _headers(folder, [""])
    return _headwall_captures(folder, headers) + _specim_captures(folder, headers)


def captures_of(folder: Path) -> list[Capture]:
    """List the captures in a folder, or else in its subfolder ``capture``."""
    from ._header import names_in

    inner = [folder / name for name in names_in(folder, "capture") if name.lower() == "capture"]
    return captures_in(folder) or [capture for one in inner for capture in captures_in(one)]


def capture_at(path: Path) -> Capture | None:
    """Return the capture that a path stands for: its folder, or its scene's header or data."""
    if path.is_dir():
        return next((one for one in captures_of(path) if one.path != one.scene), None)
    if not path.exists():
        return None
    stem, folder = stem_of(path).lower(), path.parent
    if HEADWALL_SCENE.fullmatch(stem) or _with_name(folder).name.lower() in ("capture", stem):
        found = captures_in(folder)
    else:
        # The folder may hold thousands of files, so only this scene's are looked up.
        stems = [stem, *(pattern.format(stem) for pattern in SPECIM.values())]
        found = _specim_captures(folder, _headers(folder, stems))
    return next((one for one in found if stem_of(one.scene).lower() == stem), None)


def own_places(captures: Iterable[Capture]) -> set[Path]:
    """Return the folders that hold nothing but captures and what the camera made of them."""
    places = set()
    for capture in captures:
        if capture.path != capture.scene or HEADWALL_SCENE.fullmatch(stem_of(capture.scene)):
            home = capture.path if capture.path != capture.scene else capture.scene.parent
            inner = [one for one in home.iterdir() if one.name.lower() in SPECIM_FOLDERS]
            places |= {place.resolve() for place in (home, *inner)}
    return places
