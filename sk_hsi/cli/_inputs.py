"""From the paths on a command line to cubes, their label images, or a table of spectra."""

import math
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import sk_hsi as hsi

if TYPE_CHECKING:
    from ..core import Cube
    from ..io import LabelImage

LabelsOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--labels",
        "-l",
        help="A label image, or a folder of them named like the cubes; may be repeated. "
        "By default they lie beside the cubes.",
    ),
]
LabelColumnOption = Annotated[
    str | None, typer.Option("--label-column", help="The column of a table that holds the class.")
]
GroupColumnOption = Annotated[
    str | None,
    typer.Option("--group-column", help="The column of a table that names the sample measured."),
]
UnlabelledOption = Annotated[
    int | None, typer.Option(help="The value of unlabelled pixels, if it is not 0.")
]
VariableOption = Annotated[
    str | None, typer.Option(help="Which array to take from a MATLAB file with several cubes.")
]

TIFF_SUFFIXES = (".tif", ".tiff", ".gtif", ".gtiff")
CUBE_SUFFIXES = (".hdr", ".mat", ".npy", *TIFF_SUFFIXES)
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".sli", ".lib", ".esl")
EXTENSION = re.compile(r"(\.(raw|img|dat|bin|bil|bip|bsq|g?tiff?|mat|npy|png))?(\.hdr)?$", re.I)
SURE_WORDS = r"gt|(ground[-_ ]?)?truth|labels?"
# These also occur in the names of cubes, as in field_roi.mat.
LABEL_WORDS = rf"{SURE_WORDS}|masks?|class(es)?|annotations?|rois?"
SURELY_LABELS = re.compile(rf"(^|[-_. ])({SURE_WORDS})$", re.I)
LABEL_MARKS = (
    re.compile(rf"[-_. ]({LABEL_WORDS})$", re.I),
    re.compile(rf"^({LABEL_WORDS})[-_. ]", re.I),
)
OUTPUT_MARK = re.compile(r"_(map|probabilities|preprocessed|info)$")
CUBE_MARK = re.compile(r"[-_. ](corrected|cube|image|img|hsi|refl|reflectance)$", re.I)


def name_of(path: Path) -> str:
    """Return a file's name without the suffixes of its format.

    >>> name_of(Path("belt.2.img.hdr"))
    'belt.2'
    """
    return EXTENSION.sub("", path.name, count=1)


def _is_image_header(path: Path) -> bool:
    """Tell whether a header stands for an image, not for a spectral library or a TIFF beside it."""
    from ..io._envi import is_library
    from ..io._header import Header

    try:
        header = Header(path)
    except (ValueError, OSError):
        return True  # Reading it will say what is wrong.
    return not is_library(header) and "tiff" not in header.text("file type")


def _images_in(folder: Path, suffixes: Sequence[str]) -> list[Path]:
    return [
        file
        for file in sorted(folder.iterdir())
        if file.suffix.lower() in suffixes
        and not file.name.startswith(".")
        and not file.is_dir()
        and (file.suffix.lower() != ".hdr" or _is_image_header(file))
    ]


def _once(files: Iterable[Path], suffixes: Sequence[str]) -> list[Path]:
    """Drop repeats, and the files that belong to another: its raw data, statistics or preview."""
    files = list({file.absolute(): file for file in files}.values())

    def leads(file: Path) -> bool:
        suffix = file.suffix.lower()
        return suffix in suffixes and (suffix != ".hdr" or _is_image_header(file))

    leaders = set(filter(leads, files))
    owned = {(file.parent.absolute(), name_of(file).casefold()) for file in leaders}

    def belongs(file: Path) -> bool:
        # x.raw, x.sta and x.tif.aux.xml all go with x.
        names = (name_of(file), name_of(Path(re.sub(r"(\.aux)?\.[a-z]+$", "", file.name))))
        return any((file.parent.absolute(), name.casefold()) in owned for name in names)

    return [file for file in files if file in leaders or not belongs(file)]


def _key(name: str) -> str:
    return CUBE_MARK.sub("", name).casefold()


def _stems(file: Path, marks: Iterable[re.Pattern[str]] = LABEL_MARKS) -> set[str]:
    """Return the keys of the cubes that a file may belong to, given the marks in its name."""
    name = name_of(file)
    return {_key(mark.sub("", name)) for mark in marks if mark.search(name)}


def _only_cubes(files: Sequence[Path], marks: Sequence[re.Pattern[str]]) -> list[Path]:
    """Drop label images, and the files that are named as another one with a mark."""
    keys = {_key(name_of(file)) for file in files}
    return [f for f in files if not (SURELY_LABELS.search(name_of(f)) or _stems(f, marks) & keys)]


def suffixes_for(sensor: Any) -> tuple[str, ...]:
    """Return the suffixes of a model's inputs. With a sensor, a picture is a raw frame."""
    return CUBE_SUFFIXES if sensor is None else (*CUBE_SUFFIXES, ".png")


def open_cube(path: Path, variable: str | None = None, sensor: Any = None) -> "Cube":
    """Open a cube or, given a sensor, demosaic a raw frame."""
    from ..inference._predict import _cube_for, _open

    if sensor is None or variable is not None:
        return hsi.read_cube(path, variable)
    source, files = _open(path, sensor)
    cube = _cube_for(source, sensor)
    cube.name, cube.files = path.name, tuple(files)
    return cube


def find_cubes(paths: Sequence[Path], suffixes: Sequence[str] = CUBE_SUFFIXES) -> list[Path]:
    """List the cubes among files and directly in folders, one path for each.

    In a folder, files named like labels (``belt_gt.tif``) are passed over, and so are our own
    outputs beside their input (``belt_map.tif``).
    """
    found = []
    for path in paths:
        files = [path]
        if path.is_dir():
            files = _only_cubes(_images_in(path, suffixes), (*LABEL_MARKS, OUTPUT_MARK))
        if not files:
            raise ValueError(f"There is no cube in {path}: looked for {', '.join(suffixes)} files.")
        found += files
    return _once(found, suffixes)


def pair_files(paths: Sequence[Path], labels: Sequence[Path] | None) -> list[tuple[Path, Path]]:
    """Pair cubes with label images by name. One cube and one label file pair whatever their names.

    Without ``labels``, the label images are the files beside the cubes that are named like labels.
    """
    cubes, suffixes = find_cubes(paths), (*CUBE_SUFFIXES, ".png")
    if missing := [path for path in (*cubes, *(labels or ())) if not path.exists()]:
        raise ValueError(f"No such file or directory: {missing[0]}")
    if labels and len(cubes) == len(labels) == 1 and not labels[0].is_dir():
        return [(cubes[0], labels[0])]
    # A wildcard may have swept in the label images.
    cubes = _only_cubes(cubes, LABEL_MARKS) or cubes
    homes = dict.fromkeys(cube.parent.resolve() for cube in cubes)
    offered = []
    for place in labels or homes:
        files = _images_in(place, suffixes) if place.is_dir() else [place]
        # Beside a cube, a picture of the same name is its preview.
        beside = place.resolve() in homes
        offered += [file for file in files if not beside or _stems(file)]
    by_key, taken = defaultdict(list), {cube.resolve() for cube in cubes}
    for file in _once(offered, suffixes):
        if file.resolve() not in taken:
            for key in _stems(file) | {_key(name_of(file))}:
                by_key[key].append(file)
    cube_of: dict[Path, Path] = {}
    alone = []
    for cube in cubes:
        found = by_key[_key(name_of(cube))]
        if len(found) > 1:
            found = [f for f in found if f.parent.resolve() == cube.parent.resolve()] or found
        if len(found) > 1:
            raise ValueError(f"{cube} has several label images: {', '.join(map(str, found))}.")
        if not found:
            alone.append(cube.name)
        elif cube_of.setdefault(found[0], cube) != cube:
            raise ValueError(f"{found[0]} could label either {cube_of[found[0]]} or {cube}.")
    if not cube_of:
        raise ValueError(
            f"No cube has a label image. For {cubes[0].name}, give --labels a file, or a folder "
            f"with one named like {name_of(cubes[0])}_gt.png or {name_of(cubes[0])}_labels.tif."
        )
    if alone:
        listed = ", ".join(alone[:5]) + ", ..." * (len(alone) > 5)
        warnings.warn(f"Left out {len(alone)} cube(s) with no label image: {listed}", stacklevel=1)
    return [(cube, file) for file, cube in cube_of.items()]


def merge_class_names(legends: Iterable[tuple[Any, Mapping[Any, str]]]) -> dict[Any, str]:
    """Pool the class names of several sources, given as ``(source, names)``, if they agree."""
    from ..io._labels import NOT_A_CLASS

    named: dict[Any, tuple[str, Any]] = {}
    numbered: dict[str, tuple[Any, Any]] = {}
    for source, names in legends:
        for label, name in names.items():
            if label == 0 and name.lower() in NOT_A_CLASS:
                continue
            known, where = named.setdefault(label, (name, source))
            if known.casefold() != name.casefold():
                raise ValueError(f"Class {label} is {known!r} in {where} but {name!r} in {source}.")
            number, where = numbered.setdefault(name.casefold(), (label, source))
            if number != label and where != source and names.get(number) != name:
                raise ValueError(f"{name!r} is class {number} in {where} but {label} in {source}.")
    return {label: name for label, (name, _) in sorted(named.items())}


@dataclass
class Labelled:
    """Cubes, a label image for each, the names of the classes, and every file that they use."""

    cubes: list["Cube"]
    labels: list["LabelImage"]
    class_names: dict[Any, str]
    files: list[Path]


def _check_aligned(cube: "Cube", labels: "LabelImage", file: Path) -> None:
    if labels.shape != cube.shape[:2]:
        raise ValueError(
            f"{file} has {labels.shape[0]} x {labels.shape[1]} pixels, but its cube {cube.name} "
            f"has {cube.shape[0]} x {cube.shape[1]}."
        )
    if cube.crs and labels.crs and cube.transform and labels.transform:
        a, _, x, d, _, y = cube.transform
        # Half a pixel allows for programs that disagree on corners and centres.
        if math.dist((x, y), labels.transform[2::3]) > 0.75 * math.hypot(a, d):
            raise ValueError(f"{file} and its cube {cube.name} lie at different map coordinates.")


def load_labelled(
    paths: Sequence[Path],
    labels: Sequence[Path] | None,
    unlabelled: int | None = None,
    variable: str | None = None,
    sensor: Any = None,
) -> Labelled:
    """Open cubes, which stay on disk, and read their label images."""
    pairs = pair_files(paths, labels)
    cubes = [open_cube(cube, variable, sensor) for cube, _ in pairs]
    images = [hsi.read_labels(file, unlabelled=unlabelled) for _, file in pairs]
    legends = []
    for cube, image, (_, file) in zip(cubes, images, pairs, strict=True):
        _check_aligned(cube, image, file)
        if unlabelled is not None:
            image.unlabelled = unlabelled
        legends.append(
            (file, {n: s for n, s in image.class_names.items() if n != image.unlabelled})
        )
    files = [
        file
        for cube, image in zip(cubes, images, strict=True)
        for file in (*cube.files, *image.files)
    ]
    return Labelled(cubes, images, merge_class_names(legends), files)


def is_table(paths: Sequence[Path]) -> bool:
    """Tell whether the input is one table of spectra."""
    return len(paths) == 1 and paths[0].suffix.lower() in TABLE_SUFFIXES


def load_table(path: Path, label: str | None, group: str | None = None) -> tuple[Any, Any, Any]:
    """Return the spectra, classes and groups (or None) of a labelled table."""
    X, y, groups = hsi.read_spectra(path, label=label, group=group)
    if y is None:
        raise ValueError(f"Name the column of {path} that holds the classes, with --label-column.")
    return X, y, groups
