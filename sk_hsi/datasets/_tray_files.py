"""Write simulated counts as a camera's software does."""

from pathlib import Path

import numpy as np

from .._utils._files import atomic_write
from ..core._cube import Cube

# For each camera: the scene, the white and the dark; their data's suffix; the exposure's line.
LAYOUTS = {
    "specim": (("capture/{}", "capture/WHITEREF_{}", "capture/DARKREF_{}"), ".raw", "tint = 10"),
    "headwall": (("raw", "whiteReference", "darkReference"), "", ";Exposure (ms) = 10"),
}


def write_capture(folder: Path, camera: str, raw: Cube, white: Cube, dark: Cube) -> None:
    """Write a scene and its references as ENVI files, interleaved by line."""
    stems, suffix, exposure = LAYOUTS[camera]
    for stem, cube in zip(stems, (raw, white, dark), strict=True):
        rows, cols, n_bands = cube.shape
        wavelengths = ", ".join(map(str, np.asarray(cube.wavelengths)))
        name = stem.format(folder.name)
        with atomic_write(folder / f"{name}{suffix}") as file:
            file.write_bytes(cube.data.astype("<u2").swapaxes(1, 2).tobytes())
        with atomic_write(folder / f"{name}.hdr") as file:
            file.write_text(
                f"ENVI\ndescription = {{Simulated}}\nfile type = ENVI Standard\nlines = {rows}\n"
                f"samples = {cols}\nbands = {n_bands}\nheader offset = 0\ndata type = 12\n"
                f"interleave = bil\nbyte order = 0\n{exposure}\nwavelength units = nm\n"
                f"wavelength = {{{wavelengths}}}\n",
                encoding="utf-8",
            )
