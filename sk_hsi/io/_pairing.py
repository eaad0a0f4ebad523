"""Pair cubes with their label files, by name and by the folders that they lie in."""

import mmap
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ._captures import SPECIM_FOLDERS, capture_at, is_reference, stem_of
from ._finding import (
    JPEG_SUFFIXES,
    LABEL_FOLDER,
    PICTURE_SUFFIXES,
    cube_suffixes,
    find_cubes,
    has_suffix,
    key_of,
    marked_keys,
    name_of,
    once,
    variable_suffixes,
    walk,
    without_labels,
)

SIGN_OF_SHAPES = re.compile(
    rb'"(shapes|annotations|features)"\s*:\s*\[|<(annotations|RegionsOfInterest)\b'
)


class Pairing(NamedTuple):
    """Cubes, and the files that label them: one image, or any number of files of shapes."""

    cubes: list[Path]
    files: list[Path]


def _is_within(some: Sequence[str], folders: Iterable[str]) -> bool:
    """Tell whether some names occur among the folders, in their order."""
    remaining = iter(folders)
    return all(name in remaining for name in some)


def _folders(file: Path, root: Path) -> list[str]:
    """Name the folders on the way from ``root`` to a file, less those that only say "labels"."""
    parts = Path(os.path.relpath(file.parent, root)).parts
    return [part.casefold() for part in parts if part != ".." and not LABEL_FOLDER.search(part)]


def _offered(places: Iterable[Path], deep: bool) -> dict[Path, Path]:
    """List the files at some places, each with the folder that it was found under."""
    files: dict[Path, Path] = {}
    for place in places:
        if place.is_dir():
            files |= {file: place for file in walk(place, lambda _: deep) if not file.is_dir()}
        else:
            files[place] = place.parent
    return files


def _scene_of(cube: Path) -> Path:
    """Return the header of a capture that is listed as its folder, and any other cube as it is."""
    capture = capture_at(cube) if cube.is_dir() else None
    return capture.scene if capture else cube


def _capture_names(folder: Path) -> set[str]:
    """Name the capture, if any, whose previews and results a camera leaves in this folder."""
    capture = capture_at(folder.parent if folder.name.lower() in SPECIM_FOLDERS else folder)
    return {capture.name.casefold(), stem_of(capture.scene).casefold()} if capture else set()


def _by_name(cubes: Sequence[Path], roots: dict[Path, Path]) -> dict[Path, Path]:
    """Give each cube the file of its name whose subfolders are the cube's too, if there is one.

    So ``labels/may/a.png`` labels ``images/may/a.hdr``, and not ``images/june/a.hdr``.
    """
    # Files by key, and then by the root and the first subfolder, since a name may repeat often.
    by_key: dict[str, dict[Path, dict[str, list[Path]]]] = defaultdict(dict)
    subfolders = {file: _folders(file, root) for file, root in roots.items()}
    for file, root in roots.items():
        name, top = name_of(file), "".join(subfolders[file][:1])
        for key in marked_keys(name) | {key_of(name)}:
            by_key[key].setdefault(root, defaultdict(list))[top].append(file)
    claims = defaultdict(list)
    for cube in cubes:
        fitting, scene = [], _scene_of(cube)
        # A capture's labels may be named after it or after its scene, as in raw_gt.png.
        keys = {key_of(name_of(cube)), key_of(stem_of(scene))}
        for root, by_top in (item for key in sorted(keys) for item in by_key[key].items()):
            own = _folders(scene, root)
            near = (file for top in ("", *own) for file in by_top[top])
            fitting += [file for file in near if _is_within(subfolders[file], own)]
        # A file beside the cube is best. A JPEG is worst, as it is most likely a photograph.
        ranks = {
            file: (
                file.parent.resolve() == scene.parent.resolve(),
                len(subfolders[file]),
                file.suffix.lower() not in JPEG_SUFFIXES,
            )
            for file in fitting
        }
        best = [file for file in ranks if ranks[file] == max(ranks.values())]
        if len(best) > 1:
            raise ValueError(f"{cube} has several label images: {', '.join(map(str, best))}.")
        if best:
            claims[best[0]].append(cube)
    pairs = {}
    for file, claimants in claims.items():
        first, *others = sorted(claimants, key=lambda cube: len(cube.absolute().parts))
        for other in others:
            # A cube in a subfolder yields to one above it.
            if first.parent.absolute() not in other.parent.absolute().parents:
                raise ValueError(f"{file} could label either {first} or {other}.")
        pairs[first] = file
    return pairs


def _images(
    cubes: Sequence[Path], offered: dict[Path, Path], given: Sequence[Path], suffixes: Sequence[str]
) -> dict[Path, Path]:
    """Keep the offered files that may be label images."""
    taken, homes = {cube.resolve() for cube in cubes}, {cube.parent.resolve() for cube in cubes}
    named, capture_names = set(given), cache(_capture_names)

    def says_so(file: Path) -> bool:
        # A capture's own name may have a word for labels in it, as in class_1.png.
        is_preview = name_of(file).casefold() in capture_names(file.parent)
        if is_reference(file) or (is_preview and file not in named):
            return False
        if file in named or marked_keys(name_of(file)):
            return True
        # Beside a cube, a picture of the same name is its preview.
        if file.parent.resolve() in homes or capture_names(file.parent):
            return False
        return bool(given) or any(
            map(LABEL_FOLDER.search, file.relative_to(offered[file]).parts[:-1])
        )

    files = [f for f in offered if says_so(f) and (f in named or has_suffix(f, suffixes))]
    return {file: offered[file] for file in once(files, suffixes) if file.resolve() not in taken}


def is_shapes(file: Path) -> bool:
    """Tell whether a file has the suffix of polygons, points or annotations."""
    from ._shapes import SHAPE_SUFFIXES

    return file.suffix.lower() in SHAPE_SUFFIXES


def is_metadata(file: Path) -> bool:
    """Tell the JSON and XML files that come with cubes from those that hold shapes."""
    if file.suffix.lower() not in (".json", ".xml"):
        return False
    if not file.stat().st_size:
        return True
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as text:
        return not SIGN_OF_SHAPES.search(text)


def pair_files(
    paths: Sequence[Path],
    labels: Sequence[Path] = (),
    *,
    frames: bool = False,
    shapes: bool = False,
    variable: bool = False,
) -> tuple[list[Path], list[Pairing]]:
    """Return the cubes at ``paths``, and the label files of those that have some.

    Label images pair by name. Failing that, the files of shapes label all the cubes, or else a
    single file that was given does. Without ``labels``, the files are looked for among the cubes.
    ``shapes`` passes over label images, and ``variable`` over files that hold no named arrays.
    """
    if missing := [path for path in (*paths, *labels) if not path.exists()]:
        raise ValueError(f"No such file or directory: {missing[0]}")
    cubes = list(find_cubes(paths, frames=frames, labels=labels))
    # A wildcard may have matched the label files too.
    cubes = [c for c in without_labels(cubes) if not is_shapes(c)] or cubes
    return cubes, pair_labels(cubes, paths, labels, shapes=shapes, variable=variable)


def pair_labels(
    cubes: list[Path],
    paths: Sequence[Path],
    labels: Sequence[Path],
    *,
    shapes: bool,
    variable: bool,
) -> list[Pairing]:
    """Do as `pair_files`, for cubes that were already found at ``paths``."""
    single = len(labels) == 1 and not labels[0].is_dir()
    if single and (len(cubes) == 1 or is_shapes(labels[0])):
        return [Pairing(cubes, list(labels))]
    if labels:
        offered = _offered(labels, deep=True)
    else:
        folders = [path for path in paths if path.is_dir() and path not in cubes]
        beside = dict.fromkeys(cube.parent for cube in sorted(set(cubes) & set(paths)))
        # The labels of a capture may lie in its folder, beside it, or beside its scene.
        for cube in cubes:
            if (capture := capture_at(cube)) and capture.path != capture.scene:
                beside |= dict.fromkeys([capture.path.parent, capture.path, capture.scene.parent])
        offered = _offered(beside, deep=False) | _offered(folders, deep=True)
    suffixes = variable_suffixes() if variable else (*cube_suffixes(), *PICTURE_SUFFIXES)
    pairs = {} if shapes else _by_name(cubes, _images(cubes, offered, labels, suffixes))
    if pairs and (unused := [*filter(is_shapes, labels)]):
        raise ValueError(f"Give either label images or shapes, such as {unused[0]}, not both.")
    if pairs:
        return [Pairing([cube], [pairs[cube]]) for cube in cubes if cube in pairs]
    drawn = [f for f in offered if is_shapes(f) and (f in labels or not is_metadata(f))]
    if drawn and not variable:
        return [Pairing(cubes, drawn)]
    return [Pairing(cubes, list(labels))] if single else []
