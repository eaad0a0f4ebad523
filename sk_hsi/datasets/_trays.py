"""Simulated trays of nuts, as a line-scan camera records them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn.utils import Bunch, check_random_state

from .._utils._files import PathLike, atomic_write
from ..core._cube import Cube
from ._tray_files import LAYOUTS, write_capture
from ._tray_scene import FOREIGN_BODIES, TRAY_LEVELS, VARIETIES, lay_out, record, reflectance_of


def make_trays(
    n_trays: int = 12,
    *,
    n_objects: int | Sequence[int] = 12,
    n_foreign: int | Sequence[int] = 0,
    n_varieties: int = 3,
    mixed: bool = False,
    touching: float = 0.0,
    long: float = 0.0,
    tray: str = "dark",
    shape: tuple[int, int] = (96, 80),
    radius: float = 5.0,
    n_bands: int = 56,
    batch_effect: float = 1.0,
    uneven_light: float = 0.1,
    noise: float = 0.004,
    folder: PathLike | None = None,
    camera: str = "specim",
    random_state: int | np.random.RandomState | None = 0,
) -> Bunch:
    """Simulate captures of trays of nuts, from 900 to 1700 nm.

    Each capture has its own lamp, dark level and references. Nuts are shaded and differ from one
    another, and those of a tray have a little in common. The varieties are the same in every call,
    so another ``random_state`` gives new trays for the same model.

    Parameters
    ----------
    n_trays : int, default=12
    n_objects : int, or one for each tray, default=12
        The nuts on a tray. With 0, it is empty.
    n_foreign : int, or one for each tray, default=0
        The foreign bodies that lie among the nuts. Plastic, stone and wood take turns.
    n_varieties : int, default=3
        From 1 to 5. The varieties take turns, tray by tray.
    mixed : bool, default=False
        Whether every tray holds all the varieties.
    touching : float, default=0.0
        The share of the objects that are laid against another.
    long : float, default=0.0
        The share of the objects that are about 3.5 times as long as wide.
    tray : {"dark", "bright"}, default="dark"
    shape : (int, int), default=(96, 80)
        The lines and columns of each capture.
    radius : float, default=5.0
        A nut's mean radius in pixels, at least 2.
    n_bands : int, default=56
    batch_effect : float, default=1.0
        Scales the differences between the spectra of trays.
    uneven_light : float, default=0.1
        By what share the light changes from side to side, beyond what the white reference shows.
    noise : float, default=0.004
        About the standard deviation of the reflectance in the well-lit bands.
    folder : str or path, optional
        Where to write the captures, as ``tray_000`` and so on, and ``sheet.csv``. The sheet has
        the columns ``file`` and ``variety``, and a row for each tray with nuts. If trays are mixed
        or hold foreign bodies, it is ``table``, with a row for each object.
    camera : {"specim", "headwall"}, default="specim"
        Whose layout of files to write.
    random_state : int, RandomState or None, default=0

    Returns
    -------
    Bunch
        These are lists with an item for each tray: ``raw``, ``white`` and ``dark``, cubes of
        counts; ``cubes``, the reflectance that they give; ``objects``, images of the objects'
        numbers, from 1 in the order of their first pixels; ``labels``, images of their classes,
        with 0 for the tray; and ``folders``, if any were written. ``class_names`` is a dict from
        label to name. ``table`` is a DataFrame with each object's ``file``, ``object`` and
        ``variety`` (or foreign material), and the ``row`` and ``col`` of its centre.

    References
    ----------
    The counts follow the camera model of Geladi, Burger and Lestander, "Hyperspectral imaging:
    calibration problems and solutions", Chemometrics and Intelligent Laboratory Systems, 2004. The
    spectra are invented, and say nothing about the real varieties of these names.

    Examples
    --------
    >>> from sk_hsi import make_trays
    >>> trays = make_trays(2, n_objects=[5, 0], n_foreign=[1, 0], random_state=0)
    >>> trays.table["variety"].value_counts().to_dict()
    {'carmel': 5, 'plastic': 1}
    >>> trays.raw[0]
    <Cube of 96 x 80 pixels, 56 bands, 900-1700 nm>
    """
    import pandas as pd

    if n_trays < 1 or n_bands < 1 or radius < 2 or not 1 <= n_varieties <= len(VARIETIES):
        raise ValueError(
            "make_trays needs a tray, a band, a radius of 2 or more, and 1 to 5 varieties."
        )
    if tray not in TRAY_LEVELS or camera not in LAYOUTS:
        raise ValueError(f"tray is one of {list(TRAY_LEVELS)}, and camera one of {list(LAYOUTS)}.")
    nuts, foreign = _per_tray(n_objects, n_trays), _per_tray(n_foreign, n_trays)
    rng, wavelengths = check_random_state(random_state), np.linspace(900, 1700, n_bands)
    varieties, bodies = list(VARIETIES)[:n_varieties], list(FOREIGN_BODIES)
    classes = varieties + bodies if any(foreign) else varieties
    made = Bunch(raw=[], white=[], dark=[], cubes=[], objects=[], labels=[], folders=[])
    rows = []
    for i in range(n_trays):
        name = f"tray_{i:03}"
        materials = [varieties[(i + k if mixed else i) % n_varieties] for k in range(nuts[i])]
        materials += [bodies[(sum(foreign[:i]) + k) % len(bodies)] for k in range(foreign[i])]
        rng.shuffle(materials)
        objects, heights = lay_out(rng, shape, len(materials), radius, touching, long)
        image = reflectance_of(rng, objects, heights, materials, wavelengths, tray, batch_effect)
        raw, white, dark = record(rng, image, wavelengths, uneven_light, noise)
        panel, level = (lines.mean(axis=0, dtype=np.float32) for lines in (white, dark))
        reflectance = (raw - level) / (panel - level)
        for key, values in {"raw": raw, "white": white, "dark": dark, "cubes": reflectance}.items():
            made[key].append(Cube(values, wavelengths, name=name))
        made.objects.append(objects)
        made.labels.append(np.array([0, *(classes.index(m) + 1 for m in materials)], "u1")[objects])
        for number, material in enumerate(materials, start=1):
            rows.append((name, number, material, *np.argwhere(objects == number).mean(axis=0)))
    made.class_names = dict(enumerate(classes, start=1))
    made.table = pd.DataFrame(rows, columns=["file", "object", "variety", "row", "col"]).round(1)
    if folder is not None:
        made.folders = [Path(folder, raw.name).expanduser() for raw in made.raw]
        for place, *cubes in zip(made.folders, made.raw, made.white, made.dark, strict=True):
            write_capture(place, camera, *cubes)
        by_tray = made.table[["file", "variety"]].drop_duplicates()
        with atomic_write(Path(folder, "sheet.csv")) as file:
            (made.table if mixed or any(foreign) else by_tray).to_csv(file, index=False)
    return made


def _per_tray(counts: int | Sequence[int], n_trays: int) -> list[int]:
    if np.shape(counts) not in ((), (n_trays,)) or np.min(counts) < 0:
        raise ValueError(
            f"n_objects and n_foreign are each a count of 0 or more, or {n_trays} such counts."
        )
    return np.broadcast_to(counts, n_trays).tolist()
