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
from ._maps import MAX_SIDE, NO_DATA_GREY, colours_of, false_colour, paint

if TYPE_CHECKING:
    import pandas as pd

# All in pixels.
PANEL_WIDTH, PANEL_HEIGHT, MARGIN = 428, 660, 8
TITLE_SIZE, TITLE_HEIGHT = 18, 36
ENTRY_SIZE, ENTRY_HEIGHT, PATCH_WIDTH, PATCH_HEIGHT = 15, 24, 30, 12
WIDTH = 2 * PANEL_WIDTH + 3 * MARGIN
BAR_WIDTH, BAR_HEIGHT, TICK_LENGTH = 600, 18, 4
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
    rgb = paint(np.asarray(labels[::step, ::step]), palette)
    return _beside_scene(cube, rgb, objects, _legend(list(names.values()), list(palette.values())))


def _shades(shares: Array) -> Array:
    """Return the colours of numbers from 0 to 1, with near-white for NaN."""
    from matplotlib import colormaps

    rgb = colormaps["viridis"](shares, bytes=True)[..., :3]
    return np.where(np.isnan(shares)[..., None], np.uint8(NO_DATA_GREY), rgb)


def _colour_bar(low: float, high: float, title: str) -> Image.Image:
    """Draw the colours from ``low`` to ``high``, above round numbers and a title."""
    from matplotlib.ticker import MaxNLocator

    font, left, bottom = _font(ENTRY_SIZE), (WIDTH - BAR_WIDTH) // 2, MARGIN + BAR_HEIGHT
    bar = Image.new("RGB", (WIDTH, bottom + 2 * ENTRY_HEIGHT + MARGIN), "white")
    ramp = np.tile(np.linspace(0, 1, BAR_WIDTH), (BAR_HEIGHT, 1))
    bar.paste(Image.fromarray(_shades(ramp)), (left, MARGIN))
    draw = ImageDraw.Draw(bar)
    for tick in MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high):
        if low <= tick <= high:
            x = left + (tick - low) / (high - low) * (BAR_WIDTH - 1)
            draw.line((x, bottom, x, bottom + TICK_LENGTH), "black")
            draw.text((x, bottom + TICK_LENGTH + 2), f"{tick:.8g}", "black", font, anchor="ma")
    draw.text((WIDTH // 2, bottom + ENTRY_HEIGHT + 2), title[:MAX_LETTERS], "black", font, "ma")
    return bar


def value_preview(
    cube: Cube, values: Array, quantity: str, objects: "pd.DataFrame | None" = None
) -> Image.Image:
    """Draw a scene beside its map of values, above a bar from their 1st to their 99th centile."""
    step = math.ceil(max(values.shape) / MAX_SIDE)
    shown = values[::step, ::step].astype(float)
    known = shown[np.isfinite(shown)]
    if not len(known):
        return _beside_scene(cube, _shades(shown), objects, _legend([], []))
    low, high = np.percentile(known, [1, 99])
    if low == high:
        margin = abs(low) / 10 or 1
        low, high = low - margin, high + margin
    rgb = _shades((shown - low) / (high - low))
    return _beside_scene(cube, rgb, objects, _colour_bar(low, high, quantity))


def _beside_scene(
    cube: Cube, rgb: Array, objects: "pd.DataFrame | None", legend: Image.Image
) -> Image.Image:
    step = math.ceil(max(cube.shape[:2]) / MAX_SIDE)
    panels = {
        "Scene": _fitted((255 * false_colour(cube, step)).round().astype(np.uint8)),
        "Map": _fitted(rgb),
    }
    if objects is not None and len(objects) <= MAX_NUMBERS:
        _draw_numbers(panels["Map"], objects, cube.shape)
    top = TITLE_HEIGHT + panels["Map"].height + MARGIN
    picture = Image.new("RGB", (WIDTH, top + legend.height), "white")
    draw = ImageDraw.Draw(picture)
    for place, (title, panel) in enumerate(panels.items()):
        centre = MARGIN + place * (PANEL_WIDTH + MARGIN) + PANEL_WIDTH // 2
        draw.text((centre, TITLE_HEIGHT - MARGIN), title, "black", _font(TITLE_SIZE), anchor="ms")
        picture.paste(panel, (centre - panel.width // 2, TITLE_HEIGHT))
    picture.paste(legend, (0, top))
    return picture
