"""`sk-hsi search` with no options on a simulated scene of 2000 x 1000 x 100, in a new process.

Run it as ``python -m benchmarks.speed.large_search``, once Numba's cache is warm.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

import sk_hsi as hsi

from .commands import COMMAND

ROWS, COLS, BANDS = 2000, 1000, 100
N_FIELDS, N_CLASSES = 400, 8


def write_scene(folder):
    """Write fields whose spectra vary by class, by field and by pixel. Most pixels are labelled."""
    random = np.random.default_rng(1)

    def smooth_spectra(count):
        return gaussian_filter1d(random.standard_normal((count, BANDS), "f4"), 4)

    centres = KDTree(random.random((N_FIELDS, 2)) * [ROWS, COLS])
    distances, nearest = centres.query(np.indices((ROWS, COLS)).transpose(1, 2, 0), k=2)
    field, classes = nearest[..., 0], random.integers(1, N_CLASSES + 1, N_FIELDS)
    inside = distances[..., 1] - distances[..., 0] >= 4
    np.save(folder / "labels.npy", (classes[field] * inside).astype("uint8"))
    means, variation = 0.3 + 0.3 * smooth_spectra(1), smooth_spectra(8)
    means = means + 0.03 * smooth_spectra(N_CLASSES + 1)[classes]
    cube = (means + 0.004 * random.standard_normal((N_FIELDS, 8), "f4") @ variation)[field]
    for lines in np.split(cube, 20):
        lines += 0.02 * random.standard_normal((*lines.shape[:2], 8), "f4") @ variation
        lines += 0.008 * random.standard_normal(lines.shape, "f4")
    hsi.write_cube(folder / "scene.hdr", hsi.Cube(cube, np.linspace(400, 1000, BANDS)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        # In a process of its own, since a child's peak memory starts at that of its parent.
        writer = f"from {__spec__.name} import *; write_scene(Path({name!r}))"
        subprocess.run([sys.executable, "-c", writer], check=True)
        files = [Path(name, file) for file in ("scene.hdr", "labels.npy")]
        start = perf_counter()
        search = subprocess.Popen([sys.executable, "-c", COMMAND, "search", *files, "-o", name])
        usage = os.wait4(search.pid, 0)[2]
        print(
            f"{perf_counter() - start:.0f} s, {usage.ru_utime + usage.ru_stime:.0f} s of CPU, "
            f"{usage.ru_maxrss * 1024 / 1e9:.2f} GB resident"
        )
