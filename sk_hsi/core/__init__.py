"""Cubes, the pixel table that remembers them, and what every step is built from."""

from ._convert import labelled_pixels, to_cube, to_pixels
from ._cube import Cube
from ._drop_rows import DropRows
from ._pixels import Pixels
from ._pixelwise import Pixelwise

__all__ = ["Cube", "DropRows", "Pixels", "Pixelwise", "labelled_pixels", "to_cube", "to_pixels"]
