"""The picture that goes with a map file. Pillow draws it in a fraction of matplotlib's time."""

import math
from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

from ..core._blocks import Array
from ..core._cube import Cube
from ..io import LabelImage
from ._maps import MAX_SIDE, colours_of, false_colour, paint

if TYPE_CHECKING:
    import pandas as pd

# All in pixels.
PANEL_WIDTH, PANEL_HEIGHT, MARGIN = 428, 660, 8
TITLE_SIZE, TITLE_HEIGHT = 18, 36
ENTRY_SIZE, ENTRY_HEIGHT, PATCH_WIDTH, PATCH_HEIGHT = 15, 24, 30, 12
WIDTH = 2 * PANEL_WIDTH + 3 * MARGIN
MAX_COLUMNS = 4
# No more letters than this fit on a line.
MAX_LETTERS = 200
# More numbers than this would hide a map.
MAX_NUMBERS = 1000


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Return the font of our other pictures, without the cost of importing matplotlib."""
    spec = find_spec("matplotlib")
    folder = Path(spec.origin or "").parent if spec else Path()
    # If the file is not there, Pillow looks for its name among the system's fonts.
    return ImageFont.truetype(folder / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)


def _fitted(rgb: Array) -> Image.Image:
    """Scale an image to its panel, without mixing colours."""
    rows, cols = rgb.shape[:2]
    scale = min(PANEL_WIDTH / cols, PANEL_HEIGHT / rows)
    size = max(round(cols * scale), 1), max(round(rows * scale), 1)
    return Image.fromarray(rgb).resize(size, Image.Resampling.NEAREST)


def _draw_numbers(panel: Image.Image, objects: "pd.DataFrame", shape: tuple[int, ...]) -> None:
    """Write each object's number at its centre, on a panel that shows an image of this shape."""
    draw, down, across = ImageDraw.Draw(panel), panel.height / shape[0], panel.width / shape[1]
    for number, row, col, width in objects[["object", "row", "col", "width"]].to_numpy(float):
        font = _font(int(np.clip(0.7 * width * across, 9, ENTRY_SIZE)))
        centre = (col + 0.5) * across, (row + 0.5) * down
        draw.text(centre, f"{number:.0f}", "white", font, "mm", stroke_width=2, stroke_fill="black")


def objects_preview(cube: Cube, ids: Array, objects: "pd.DataFrame") -> Image.Image:
    """Draw a scene in false colour, with the outline and the number of each object."""
    from skimage.segmentation import find_boundaries

    # Every pixel is kept, so that the numbers on a long scan stay apart.
    zoom = max(min(WIDTH // ids.shape[1], 4 * WIDTH // ids.shape[0]), 1)
    rgb = (255 * false_colour(cube, 1)).round().astype(np.uint8).repeat(zoom, 0).repeat(zoom, 1)
    rgb[find_boundaries(ids.repeat(zoom, 0).repeat(zoom, 1), mode="inner")] = (255, 220, 0)
    picture = Image.fromarray(rgb)
    _draw_numbers(picture, objects, ids.shape)
    return picture


def _legend(names: list[str], colours: list[Array]) -> Image.Image:
    """List the classes beside their colours, down each column in turn."""
    font, names = _font(ENTRY_SIZE), [name[:MAX_LETTERS] for name in names]
    width = PATCH_WIDTH + 4 * MARGIN + math.ceil(max(map(font.getlength, names), default=0))
    down = math.ceil(len(names) / np.clip(WIDTH // width, 1, MAX_COLUMNS)) or 1
    left = max((WIDTH - width * math.ceil(len(names) / down)) // 2, 0) + MARGIN
    legend = Image.new("RGB", (WIDTH, down * ENTRY_HEIGHT + 2 * MARGIN), "white")
    draw = ImageDraw.Draw(legend)
    for number, (name, colour) in enumerate(zip(names, colours, strict=True)):
        x = left + number // down * width
        y = MARGIN + number % down * ENTRY_HEIGHT + ENTRY_HEIGHT // 2
        patch = x, y - PATCH_HEIGHT // 2, x + PATCH_WIDTH, y + PATCH_HEIGHT // 2
        draw.rectangle(patch, tuple(map(int, colour)))
        draw.text((x + PATCH_WIDTH + MARGIN, y), name, "black", font, anchor="lm")
    return legend


def map_preview(
    cube: Cube,
    labels: LabelImage,
    names: Mapping[int, str],
    colours: Mapping[int, ArrayLike],
    objects: "pd.DataFrame | None" = None,
) -> Image.Image:
    """Draw a scene in false colour beside its map, with the objects numbered, above a legend."""
    step = math.ceil(max(labels.shape) / MAX_SIDE)
    palette = colours_of(names, colours)
    panels = {
        "Scene": _fitted((255 * false_colour(cube, step)).round().astype(np.uint8)),
        "Map": _fitted(paint(np.asarray(labels[::step, ::step]), palette)),
    }
    if objects is not None and len(objects) <= MAX_NUMBERS:
        _draw_numbers(panels["Map"], objects, labels.shape)
    legend = _legend(list(names.values()), list(palette.values()))
    top = TITLE_HEIGHT + panels["Map"].height + MARGIN
    picture = Image.new("RGB", (WIDTH, top + legend.height), "white")
    draw = ImageDraw.Draw(picture)
    for place, (title, panel) in enumerate(panels.items()):
        centre = MARGIN + place * (PANEL_WIDTH + MARGIN) + PANEL_WIDTH // 2
        draw.text((centre, TITLE_HEIGHT - MARGIN), title, "black", _font(TITLE_SIZE), anchor="ms")
        picture.paste(panel, (centre - panel.width // 2, TITLE_HEIGHT))
    picture.paste(legend, (0, top))
    return picture
