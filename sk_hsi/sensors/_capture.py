"""Open a camera's capture in reflectance."""

import math
import re
import warnings
from pathlib import Path

from .._utils._files import PathLike
from ..core._cube import Cube
from ..io._captures import Capture, capture_at, captures_of
from ..io._header import decode, read_header_bytes
from ..io._read import read_cube
from ._references import LINE_SPREAD, is_uneven, mean_line
from ._reflectance import ReflectanceCalibrator

# Specim's field, and Headwall's comment. Both are in milliseconds.
EXPOSURE = re.compile(r"^[; \t]*(?:tint|exposure ?\(ms\))[ \t]*=[ \t]*(\d+(?:\.\d+)?)", re.I | re.M)
# Cameras report the time that they achieved, which differs a little from one file to the next.
SAME_EXPOSURE = 0.01


def read_capture(folder: PathLike, *, encoding: str | None = None) -> Cube:
    """Open a Specim or Headwall capture as reflectance, from its own references.

    The references are read now, and averaged over their lines. The scene stays on disk, and is
    calibrated as it is read. If the headers state different exposure times for the scene and the
    white reference, the result is corrected for that.

    Parameters
    ----------
    folder : str or path
        For Specim, the folder ``NAME``, whose subfolder ``capture`` holds ``NAME.hdr``,
        ``WHITEREF_NAME.hdr``, ``DARKREF_NAME.hdr`` and perhaps ``WHITEDARKREF_NAME.hdr``. For
        Headwall, the folder with ``raw.hdr`` or ``raw_0.hdr``, ``whiteReference.hdr`` and
        ``darkReference.hdr``. It may also be that subfolder, or the scene's header or data file.
        Letter case does not matter.
    encoding : str, optional
        How the text of the headers is encoded, if not as UTF-8.

    Returns
    -------
    Cube
        Named after the capture, with NaN for the elements at which white is close to dark. Its
        ``files`` include the references.

    Raises
    ------
    ValueError
        If this is not one capture, or a reference is missing or does not fit the scene.

    References
    ----------
    Geladi, Burger and Lestander, "Hyperspectral imaging: calibration problems and solutions",
    Chemometrics and Intelligent Laboratory Systems, 2004.

    Examples
    --------
    >>> import tempfile
    >>> from sk_hsi import make_trays, read_capture
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     trays = make_trays(1, folder=folder, random_state=0)
    ...     cube = read_capture(f"{folder}/tray_000")
    ...     cube.name, bool(cube.read().max() < 1)
    ('tray_000', True)
    """
    return open_capture(_find_capture(Path(folder).expanduser()), encoding)


def _find_capture(path: Path) -> Capture:
    if not path.exists():
        raise FileNotFoundError(f"No such file or directory: {path}")
    if capture := capture_at(path):
        return capture
    found = captures_of(path) if path.is_dir() else []
    if len(found) > 1:
        raise ValueError(
            f"{path} holds {len(found)} scenes. Give the header of one, such as {found[0].scene}."
        )
    if not found:
        raise ValueError(
            f"{path} is not a capture: a scene with a white and a dark reference beside it. Specim "
            "writes capture/NAME.hdr, WHITEREF_NAME.hdr and DARKREF_NAME.hdr; Headwall writes "
            "raw.hdr, whiteReference.hdr and darkReference.hdr. Open any other cube with read_cube."
        )
    return found[0]


def describe_missing(capture: Capture) -> str:
    """Say which references a capture lacks."""
    return (
        f"The capture {capture.name} has no {' or '.join(capture.missing)} reference: there is no "
        f"{' or '.join(capture.missing.values())} in {capture.scene.parent}."
    )


def open_capture(capture: Capture, encoding: str | None = None) -> Cube:
    """Return a capture's scene in reflectance."""
    if capture.missing:
        raise ValueError(
            f"{describe_missing(capture)} Put one of the same camera settings there, under that "
            "name and with its data file."
        )
    scene = read_cube(capture.scene, encoding=encoding)
    lines = {
        role: _reference_line(role, header, scene, encoding)
        for role, header in capture.references.items()
    }
    ratio = _exposure_ratio(capture, encoding)
    try:
        calibrator = ReflectanceCalibrator(
            lines["white"], lines["dark"], white_dark=lines.get("white_dark"), exposure_ratio=ratio
        )
        cube: Cube = calibrator.calibrate(scene)
    except ValueError as error:
        raise ValueError(f"Cannot calibrate {capture.path}. {error}") from None
    cube.name = capture.name
    return cube


def _reference_line(role: str, header: Path, scene: Cube, encoding: str | None) -> Cube:
    """Read a reference, check it against the scene, and average its lines."""
    reference = read_cube(header, encoding=encoding)
    (_, cols, n_bands), (_, scene_cols, scene_bands) = reference.shape, scene.shape
    if cols not in (1, scene_cols) or n_bands != scene_bands:
        raise ValueError(
            f"The reference {header} has {cols} columns and {n_bands} bands, but its scene has "
            f"{scene_cols} and {scene_bands}. Replace it with one of the same camera settings."
        )
    line, brightness = mean_line(reference)
    if role == "white" and is_uneven(brightness):
        raise ValueError(
            f"The lines of the white reference {header} are over {LINE_SPREAD:.0%} apart in "
            "brightness, so they do not all show the panel. Replace it with those that do."
        )
    return reference.with_data(line)


def _exposure(header: Path, encoding: str | None) -> float | None:
    stated = EXPOSURE.search(decode(read_header_bytes(header), encoding))
    return float(stated[1]) if stated else None


def _differ(first: float | None, second: float | None) -> bool:
    return bool(first and second and not math.isclose(first, second, rel_tol=SAME_EXPOSURE))


def _exposure_ratio(capture: Capture, encoding: str | None) -> float:
    """Return the white's exposure time over the scene's, or 1 if either is not stated."""
    scene = _exposure(capture.scene, encoding)
    white, dark = (_exposure(capture.references[role], encoding) for role in ("white", "dark"))
    if _differ(dark, scene):
        warnings.warn(
            f"The dark reference of {capture.name} was exposed for {dark:g} ms, and the scene for "
            f"{scene:g} ms. It is subtracted as it is, so dark areas may be a little off.",
            stacklevel=2,
        )
    return white / scene if white and scene else 1.0
