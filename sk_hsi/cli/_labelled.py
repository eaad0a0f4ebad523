"""The options that say where the labels of cubes are, and the reading of both."""

import warnings
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, cast

import typer

import sk_hsi as hsi

from .._utils._advice import Keyword
from .._utils._text import first_few
from ..io._finding import name_of, variable_suffixes
from ..io._pairing import Pairing, is_shapes, pair_files
from ._inputs import asking, open_cube, question_in
from ._output import advice_as, as_option, one_line, say
from ._trays import has_class_folders, labelled_objects

if TYPE_CHECKING:
    from ..core import Cube, Pixels
    from ..core._blocks import Array
    from ..core._classes import Kind, Target
    from ..io import LabelImage

Found = dict[Path, tuple["Cube", "LabelImage"]]

LabelsOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--labels",
        "-l",
        metavar="PATH",
        help="A label image, a file of polygons, points or annotations, or a folder of either; may "
        "be repeated. By default they lie among the cubes.",
    ),
]
SheetOption = Annotated[
    Path | None,
    typer.Option(help="A CSV file or workbook with the label of each file, object or shape."),
]
OnOption = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="The column of --sheet that names the files or shapes."),
]
GoodOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="CLASS",
        help="A class that is product; may be repeated. Gives product lost and defects passed.",
    ),
]
LayerOption = Annotated[str | None, typer.Option(help="Which layer of a GeoPackage to take.")]
ErodeOption = Annotated[
    int, typer.Option(min=0, help="Leave out this many pixels at the edge of each labelled area.")
]
UnlabelledOption = Annotated[
    list[int] | None,
    typer.Option(
        metavar="N", help="The value of unlabelled pixels, if it is not 0; may be repeated."
    ),
]
LabelVariableOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="The array of labels in a MATLAB, .npz or HDF5 file, even the cube's."
    ),
]


def _as_label_option(keyword: Keyword) -> str:
    name = "label_variable" if keyword.name == "variable" else keyword.name
    return as_option(Keyword(name, keyword.value))


@dataclass
class LabelOptions:
    """Where the labels are, and the arguments of `read_labels`."""

    paths: Sequence[Path]
    variable: str | None
    column: str | None
    sheet: Path | None
    on: str | None
    layer: str | None
    erode: int
    unlabelled: Sequence[int]
    encoding: str | None
    target: "Target" = "auto"

    @property
    def for_shapes(self) -> bool:
        return any((self.column, self.sheet, self.on, self.layer))

    def refuse_for_table(self) -> None:
        """Refuse the options that a table of spectra has no use for."""
        of_images = (self.paths, self.variable, self.erode, self.unlabelled)
        if any((*of_images, self.sheet, self.on, self.layer)):
            raise typer.BadParameter(
                "a table takes its labels from --label, and no other option for labels. To choose "
                "a sheet of a workbook, say --table sheet=NAME."
            )

    def read(self, files: Sequence[Path], cubes: list["Cube"]) -> list["LabelImage"]:
        """Return a label image for each cube."""
        with advice_as(_as_label_option):
            return hsi.read_labels(
                files[0] if [*files] == [*self.paths[:1]] else files,
                self.variable,
                like=cubes,
                column=self.column,
                sheet=self.sheet,
                on=self.on,
                layer=self.layer,
                erode=self.erode,
                unlabelled=self.unlabelled[0] if self.unlabelled else None,
                target=self.target,
                encoding=self.encoding,
            )


class Labelled(NamedTuple):
    """The result of `labelled_pixels`, every file that was read for it, and the kind of labels.

    With ``from_objects`` there were no masks: objects were found, and a folder or sheet named them.
    ``quantity`` is the name of the values, if their column or band has one.
    """

    X: "Pixels"
    y: "Array"
    groups: "Array"
    files: list[Path]
    from_shapes: bool
    from_objects: bool
    target: "Kind"
    quantity: str | None


def _no_labels(cube: Path, options: LabelOptions) -> str:
    if options.for_shapes:
        return (
            "Found no file of polygons, points or annotations. Give label files with --labels or, "
            "for objects on trays, a --sheet with a row for each file."
        )
    return (
        f"No cube has a label image. For {cube.name}, give --labels a file, or a folder with one "
        f"named like {name_of(cube)}_gt.png or {name_of(cube)}_labels.tif. For objects on trays, "
        "give --sheet, or put the cubes in a folder for each class."
    )


def _read_pairs(
    pairings: list[Pairing], options: LabelOptions, opener: Callable[[Path], "Cube"]
) -> Found:
    """Read each file of labels for its cubes. If one holds values, all of them do."""
    found: Found = {}
    errors = []
    for pairing in pairings:
        cubes = list(map(opener, pairing.cubes))
        try:
            images = options.read(pairing.files, cubes)
        except ValueError as error:
            errors.append(error)
            continue
        if options.target == "auto" and images[0].target == "values":
            return _read_pairs(pairings, replace(options, target="values"), opener)
        found.update(zip(pairing.cubes, zip(cubes, images, strict=True), strict=True))
    if errors:
        raise errors[0]
    return found


def _read(
    files: list[Path],
    pairings: list[Pairing],
    options: LabelOptions,
    opener: Callable[[Path], "Cube"],
) -> tuple[Found, str]:
    """Open the cubes that have labels, in other files or else in their own; or say why not."""
    found = _read_pairs(pairings, options, opener)
    reason, n_paired = "", len(found)
    for path in () if options.paths or options.for_shapes else files:
        if path not in found and path.suffix.lower() in variable_suffixes():
            try:
                cube = opener(path)
                image = options.read([path], [cube])[0]
            except ValueError as error:
                if question_in(error):
                    raise
                reason = reason or f" {one_line(error)}"
                continue
            # Fractions beside a cube may as well be a dark frame or a map of heights.
            if image.target == "values" and options.target == "auto" and not options.variable:
                reason = reason or f" If {path.name} holds the values itself, say --target values."
            else:
                found[path] = cube, image
    if len(found) > n_paired and options.variable is None:
        say(f"The labels of {len(found) - n_paired} cube(s) are in their own files.", stderr=True)
    return found, reason


def count_labelled(
    images: dict[Path, "LabelImage"], ignore: Any, target: "Target"
) -> dict[Path, int]:
    """Count the pixels that `labelled_pixels` will take as labelled."""
    from ..core._measured import as_values, kind_of_planes
    from ..core._planes import Plane
    from ..core._unlabelled import ignored_values

    planes = [Plane.of(image, path.name) for path, image in images.items()]
    if kind_of_planes(planes, target, ignore) == "values":
        planes, ignore = [as_values(plane, ignore) for plane in planes], None
    masks = map(Plane.labelled, planes, ignored_values(planes, ignore))
    return {path: int(mask.sum()) for path, mask in zip(images, masks, strict=True)}


def load_labelled(paths: Sequence[Path], options: LabelOptions, **settings: Any) -> Labelled:
    """Return the labelled pixels, asking if need be what the labels are. See `_load`."""
    return asking(
        lambda target: _load(paths, replace(options, target=target), **settings), options.target
    )


def _load(
    paths: Sequence[Path],
    options: LabelOptions,
    *,
    variable: str | None,
    check_input: bool,
    groups: str = "auto",
    group_column: str | None = None,
    model: Any = None,
    resample: bool = False,
    known_classes: Collection[str] = (),
) -> Labelled:
    """Open cubes, which stay on disk, read their labels and return the labelled pixels.

    If no label file is given or found, the objects take their labels from a sheet or the folders.
    """
    sensor = getattr(model, "sensor_", None)
    files, pairings = pair_files(
        paths,
        options.paths,
        frames=sensor is not None,
        shapes=options.for_shapes,
        variable=options.variable is not None,
    )
    opener = partial(
        open_cube, variable=variable, sensor=sensor, encoding=options.encoding, model=model
    )
    found, reason = _read(files, pairings, options, opener)
    from_objects, given_groups = not found, None
    if from_objects:
        refusal = ValueError(_no_labels(files[0], options) + reason)
        if options.paths or options.layer or options.variable:
            raise refusal
        opened = {path: opener(path) for path in files}
        if not options.sheet and not has_class_folders([*opened.values()], known_classes):
            raise refusal
        found, given_groups = labelled_objects(opened, options, group_column)
    elif group_column:
        raise typer.BadParameter(
            "--group is for a table of spectra, or a --sheet with a row for each file or object."
        )
    from_shapes = bool(pairings) and is_shapes(pairings[0].files[0])
    ignore = [*options.unlabelled] or "auto"
    counts = count_labelled({path: pair[1] for path, pair in found.items()}, ignore, options.target)
    used = [path for path in found if counts[path] or from_objects] or list(found)
    if not from_objects and (left_out := sorted(set(files) - set(used))):
        listed = first_few(map(str, left_out))
        warnings.warn(f"Left out {len(left_out)} cube(s) with no labels: {listed}", stacklevel=1)
    cubes, images = zip(*(found[path] for path in used), strict=True)
    if resample:
        from ..core._resample import resample_for

        cubes = tuple(resample_for(model, cube) for cube in cubes)
    X, y, ids = hsi.labelled_pixels(
        cubes,
        images,
        given_groups or groups,
        ignore,
        target=options.target,
        check_input=check_input,
    )
    if lost := sum(counts.values()) - len(y):
        warnings.warn(f"{lost:,} labelled pixel(s) have no data, and are left out.", stacklevel=1)
    # The images of one reading share a list, which may have a file for each of them.
    lists = {id(one.files): one.files for pair in found.values() for one in pair}
    files += chain(*lists.values())
    kind = cast("Kind", X.target)
    quantity = images[0].quantity if kind == "values" else None
    return Labelled(X, y, ids, files, from_shapes, from_objects, kind, quantity)
