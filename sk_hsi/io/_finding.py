"""Find the cubes among the paths on a command line, at any depth of folders."""

import os
import re
import warnings
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from ._captures import (
    HEADWALL_SCENE,
    Capture,
    capture_at,
    captures_in,
    is_reference,
    own_places,
    stem_of,
)

MAX_DEPTH = 16
TIFF_SUFFIXES = (".tif", ".tiff", ".gtif", ".gtiff")
EXTENSION = re.compile(
    r"(\.(raw|img|dat|bin|bil|bip|bsq|g?tiff?|mat|np[yz]|vrt|h5|he5|hdf5|nc4?|png|bmp|jpe?g))?"
    r"(\.hdr)?$",
    re.I,
)
JPEG_SUFFIXES = (".jpg", ".jpeg")
PICTURE_SUFFIXES = (".png", ".bmp", *JPEG_SUFFIXES)
SURE_WORDS = r"gt|(ground[-_ ]?)?truth|labels?"
# These also occur in the names of cubes, as in field_roi.mat.
LABEL_WORDS = rf"{SURE_WORDS}|masks?|class(es)?|annotations?|rois?"
SURELY_LABELS = re.compile(rf"(^|[-_. ])({SURE_WORDS})$", re.I)
LABEL_FOLDER = re.compile(rf"((^|[-_. ])({SURE_WORDS}|masks?|annotations?)|^rois?)$", re.I)
LABEL_MARKS = (
    re.compile(rf"(_picture)?[-_. ]({LABEL_WORDS})$", re.I),
    re.compile(rf"^({LABEL_WORDS})[-_. ]", re.I),
)
CUBE_MARK = re.compile(r"[-_. ](corrected|cube|image|img|hsi|refl|reflectance)$", re.I)
OUTPUT_MARK = re.compile(r"_(map|probabilities|confidence|preprocessed)$")
OUTPUT_FOLDERS = ("maps", "preprocessed")
# What `sk-hsi info` draws.
PICTURE_ENDINGS = ("_info.png", "_picture.png")


def name_of(path: Path) -> str:
    """Return a file's name without the suffixes of its format, or the name of its capture.

    >>> name_of(Path("belt.2.img.hdr"))
    'belt.2'
    """
    name = EXTENSION.sub("", path.name or path.resolve().name, count=1)
    capture = capture_at(path) if HEADWALL_SCENE.fullmatch(name) else None
    return capture.name if capture else name


def key_of(name: str) -> str:
    """Return the part of a name that a cube and its labels have in common."""
    return CUBE_MARK.sub("", name).casefold()


def marked_keys(name: str, marks: Iterable[re.Pattern[str]] = LABEL_MARKS) -> set[str]:
    """Return the keys of the cubes that a file may belong to, given the marks in its name."""
    return {key_of(mark.sub("", name)) for mark in marks if mark.search(name)}


def variable_suffixes() -> tuple[str, ...]:
    """Return the suffixes of the files that hold arrays by name."""
    from ._hdf5 import HDF5_SUFFIXES

    return (".mat", ".npz", *HDF5_SUFFIXES)


def cube_suffixes() -> tuple[str, ...]:
    """Return the suffixes by which a cube is known in a folder."""
    return (".hdr", ".npy", ".vrt", *TIFF_SUFFIXES, *variable_suffixes())


def has_suffix(file: Path, suffixes: Sequence[str]) -> bool:
    """Test a file's suffix. The header of a spectral library, or of a TIFF, does not count."""
    from ._envi import is_library
    from ._header import Header

    if file.suffix.lower() != ".hdr" or ".hdr" not in suffixes:
        return file.suffix.lower() in suffixes
    try:
        header = Header(file)
    except (ValueError, OSError):
        return True  # Reading it will say what is wrong.
    return not is_library(header) and "tiff" not in header.text("file type")


def walk(root: Path, enter: Callable[[Path], bool]) -> Iterator[Path]:
    """Yield the files under a folder, and the folders that are not to be entered.

    Hidden entries and our own pictures are passed over. A folder that links lead to is seen once.
    """
    seen, waiting = {root.resolve()}, deque([(root, 0)])
    while waiting:
        folder, depth = waiting.popleft()
        if depth > MAX_DEPTH:
            raise ValueError(
                f"{folder} lies more than {MAX_DEPTH} folders below {root}. Name a folder that is "
                "nearer to the files."
            )
        for path in sorted(folder.iterdir()):
            if path.name.startswith((".", "__MACOSX")) or path.name.endswith(PICTURE_ENDINGS):
                continue
            if not path.is_dir():
                yield path
            elif not os.access(path, os.R_OK | os.X_OK):
                warnings.warn(f"Passed over {path}, which may not be read.", stacklevel=1)
            elif (real := path.resolve()) not in seen and not root.resolve().is_relative_to(real):
                seen.add(real)
                if enter(path):
                    waiting.append((path, depth + 1))
                else:
                    yield path


def once(files: Iterable[Path], suffixes: Sequence[str]) -> list[Path]:
    """Drop repeats, and the files that belong to another: its raw data, statistics or preview."""
    files = list({file.absolute(): file for file in files}.values())
    leaders = {file for file in files if file.is_dir() or has_suffix(file, suffixes)}
    owned = {(file.parent.absolute(), name_of(file).casefold()) for file in leaders}

    def belongs(file: Path) -> bool:
        # x.raw, x.sta and x.tif.aux.xml all go with x.
        names = (name_of(file), name_of(Path(re.sub(r"(\.aux)?\.[a-z]+$", "", file.name))))
        return any((file.parent.absolute(), name.casefold()) in owned for name in names)

    return [file for file in files if file in leaders or not belongs(file)]


def without_labels(files: Iterable[Path]) -> list[Path]:
    """Drop label images: those named so for sure, and those named as a neighbour with a mark."""
    names = {file: name_of(file) for file in files}
    keys = defaultdict(set)
    for file, name in names.items():
        keys[file.parent].add(key_of(name))
    return [
        file
        for file, name in names.items()
        if not SURELY_LABELS.search(name) and not marked_keys(name) & keys[file.parent]
    ]


def _without_outputs(files: list[Path], root: Path) -> list[Path]:
    """Drop our own outputs, if their input is here too or they lie in a subfolder of ours."""
    keys = {key_of(name_of(file)) for file in files}

    def is_output(file: Path) -> bool:
        sources = marked_keys(name_of(file), [OUTPUT_MARK])
        in_our_folder = set(file.relative_to(root).parent.parts) & set(OUTPUT_FOLDERS)
        if name_of(file).endswith("_confidence"):
            sources |= {f"{key}_map" for key in sources}  # The map may have a name of its own.
        return bool(sources and (in_our_folder or sources & keys))

    return [file for file in files if not is_output(file)]


def _without_doubles(files: list[Path]) -> list[Path]:
    """Keep a VRT in place of the files whose bands it stacks, but tiles in place of their VRT."""
    from ._read import read_cube

    real, doubles = {file.resolve(): file for file in files}, set()
    for file in files:
        if file.suffix.lower() != ".vrt":
            continue
        try:
            whole = read_cube(file)
            parts = {real.get(part.resolve(), file) for part in whole.files} - {file}
            stacks = parts and read_cube(min(parts)).shape[2] < whole.shape[2]
        except (ValueError, OSError):
            continue  # Reading it in its turn will say what is wrong.
        if parts:
            doubles |= parts if stacks else {file}
    return [file for file in files if file not in doubles]


def _cubes_in(root: Path, suffixes: Sequence[str], labels: Sequence[Path]) -> list[Path]:
    from ._band_folder import is_band_folder

    label_places = {path.resolve() for path in labels}

    def holds_labels(folder: Path) -> bool:
        return bool(LABEL_FOLDER.search(folder.name)) or folder.resolve() in label_places

    def is_cube(folder: Path) -> bool:
        # Beside a cube in one file, pictures of bands are just its previews.
        whole = set(suffixes) - set(TIFF_SUFFIXES)
        return is_band_folder(folder) and not any(
            file.suffix.lower() in whole for file in without_labels(folder.iterdir())
        )

    if is_cube(root):
        return [root]
    found = [
        path
        for path in walk(root, lambda folder: not holds_labels(folder) and not is_cube(folder))
        if (not holds_labels(path) if path.is_dir() else has_suffix(path, suffixes))
    ]
    return _without_doubles(without_labels(_without_outputs(found, root)))


def _as_captures(found: dict[Path, Path], named: Sequence[Path]) -> dict[Path, Path]:
    """Put each capture in the place of its scene, and drop all else that belongs to it."""
    folders = dict.fromkeys(file.parent for file in found)
    known = {(f, stem_of(one.scene).lower()): one for f in folders for one in captures_in(f)}
    scenes: dict[Path, Capture] = {
        file: known[key] for file in found if (key := (file.parent, stem_of(file).lower())) in known
    }
    places, cubes = own_places(scenes.values()), {}
    by_file = set(named)
    for file, subfolder in found.items():
        if (capture := scenes.get(file)) is None:
            if not is_reference(file) and not (places and file.parent.resolve() in places):
                cubes[file] = subfolder
        elif capture.path == capture.scene or file in by_file:
            cubes[file] = subfolder
        else:
            depth = 1 if file.parent.resolve() == capture.path.resolve() else 2
            cubes[capture.path] = Path(*subfolder.parts[:-depth])
    # A capture that is listed as its folder counts once, even if its scene was named as well.
    doubles = {file for file, one in scenes.items() if one.path != one.scene and one.path in cubes}
    return {path: subfolder for path, subfolder in cubes.items() if path not in doubles}


def find_cubes(
    paths: Sequence[Path], *, frames: bool = False, labels: Sequence[Path] = ()
) -> dict[Path, Path]:
    """List the cubes among files and under folders, each once and with the subfolder it lies in.

    Under a folder, these are passed over: files named like labels (``belt_gt.tif``), folders so
    named or among ``labels``, and our own outputs (``belt_map.tif``). With ``frames``, a PNG file
    is a sensor's raw frame. A capture that is found under a folder is listed as its own folder, if
    it has one. Its references, previews and results are passed over.
    """
    suffixes = (*cube_suffixes(), ".png") if frames else cube_suffixes()
    found: dict[Path, Path] = {}
    empty = []
    for path in paths:
        files = _cubes_in(path, suffixes, labels) if path.is_dir() else [path]
        if not files:
            empty.append(path)
        found |= {file: file.relative_to(path).parent for file in files}
    found = _as_captures(found, paths)
    # A wildcard may have matched the other folders of a capture.
    for path in empty:
        if path.parent not in found:
            raise ValueError(f"There is no cube in {path}: looked for {', '.join(suffixes)} files.")
    if paths and not found:
        raise ValueError(
            f"{paths[0]} has only a white or dark reference, and no scene. Give the folder of a "
            "whole capture."
        )
    # A wildcard may have matched our own pictures too.
    files = [file for file in found if not file.name.endswith(PICTURE_ENDINGS)] or list(found)
    return {file: found[file] for file in once(files, suffixes)}


def mapped_name(path: Path) -> Path:
    """Return a map's path with the name of its cube: ``belt.tif`` for ``belt_map.tif``."""
    return path.with_name(name_of(path).removesuffix("_map") + path.suffix)


def find_maps(paths: Sequence[Path], labels: Sequence[Path] = ()) -> list[Path]:
    """List the maps among files and under folders, without their previews and other layers.

    If some files under a folder are named like ``belt_map.tif``, only those are taken.
    """
    suffixes, label_places = cube_suffixes(), {path.resolve() for path in labels}

    def enter(folder: Path) -> bool:
        return not LABEL_FOLDER.search(folder.name) and folder.resolve() not in label_places

    found = []
    for path in paths:
        files = [path]
        if path.is_dir():
            files = [f for f in walk(path, enter) if has_suffix(f, (*suffixes, ".png"))]
            files = [f for f in without_labels(files) if f.resolve() not in label_places]
            files = [f for f in files if name_of(f).endswith("_map")] or files
        found += [f for f in files if not name_of(f).endswith(("_confidence", "_probabilities"))]
    if not (maps := once(found, suffixes)):
        raise ValueError(f"Found no map of classes or values in {paths[0]}.")
    seen: dict[Path, Path] = {}
    for file in maps:
        if (other := seen.setdefault(mapped_name(file).with_suffix(""), file)) != file:
            raise ValueError(f"{other} and {file} are maps of one scene. Name only one of them.")
    return maps
