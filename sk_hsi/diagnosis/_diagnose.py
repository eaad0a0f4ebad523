"""Examine images for defects, and treat those that they have."""

import math
import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from .._utils._text import number_ranges, plain_data
from ..cleaning import DeadPixelRepair, SpikeRemover
from ..cleaning._dead_search import MIN_LINES
from ..core import to_pixels
from ..core._blocks import Array
from ..core._convert import check_same_bands
from ..core._cube import Cube, as_cubes
from ..core._image import Strip
from ..preprocessing import SNV, BandSelector
from ..reduction import MNF
from ..spatial import EdgePreservingFilter
from . import _defects
from ._sample import sample_images

# The share above which each measure is a defect, and what it is a share of.
LIMITS = {
    "bad_bands": (0.0, "bands"),
    "dead_elements": (0.0, "elements"),
    "spikes": (0.001, "values"),
    "saturation": (0.01, "pixels"),
    "scatter": (0.02, "signal"),
    "shading": (0.05, "signal"),
    "stripes": (0.01, "signal"),
    "noise": (0.04, "signal"),
}


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """What `diagnose` measured. Print it, or plot it with `DiagnosisDisplay`.

    Attributes
    ----------
    measures : dict
        Each measure as a share, or NaN if the images have too few bands or pixels for it.
    limits : dict
        The share above which each is a defect. Change one to change the pipeline.
    bands : DataFrame
        A row for each band: its ``wavelength``; the ``mean``, ``noise`` and ``stripes`` in the
        data's units; and the shares of ``dead_elements`` and ``spikes``.
    bad_bands : ndarray of int
        The bands that are constant, or hold nothing but loud noise.
    missing_bands : ndarray of int
        Those that have no data or are marked bad, which `Pixels` leaves out by itself.
    n_images, n_pixels : int
        How many were given, and ``n_examined`` how many of the pixels were examined.

    Examples
    --------
    >>> import sk_hsi as hsi
    >>> hsi.diagnose(hsi.make_potatoes(2, random_state=0).cubes).defects
    ['shading']
    """

    measures: dict[str, float]
    limits: dict[str, float]
    bands: pd.DataFrame
    bad_bands: Array
    missing_bands: Array
    n_images: int
    n_pixels: int
    n_examined: int

    @property
    def defects(self) -> list[str]:
        """The names of the measures that are over their limits."""
        return [name for name, value in self.measures.items() if value > self.limits[name]]

    def _treatments(self) -> list[tuple[str, Any, set[str]]]:
        """Return each step that is needed, after its name and before the defects it treats."""
        steps = [
            ("bands", BandSelector(bad_bands=self.bad_bands.tolist()), {"bad_bands"}),
            ("dead", DeadPixelRepair(), {"dead_elements"}),
            ("spikes", SpikeRemover(), {"spikes"}),
            ("scatter", SNV(), {"scatter", "shading"}),
            ("reduce", MNF(_defects.SCENE_RANK, noise="regression"), {"stripes", "noise"}),
            # Without labels the size of the regions is unknown, so smooth at three scales.
            ("smooth", EdgePreservingFilter((0, 3, 10)), {"stripes", "noise"}),
        ]
        return [step for step in steps if step[2] & set(self.defects)]

    def make_pipeline(self, classifier: Any = None) -> Pipeline:
        """Return the shortest pipeline that treats the defects, unfitted. It takes `Pixels`.

        Parameters
        ----------
        classifier : estimator, optional
            The last step. With no defect and no classifier, the pipeline changes nothing.

        Returns
        -------
        Pipeline
            With some of the steps ``bands``, ``dead``, ``spikes``, ``scatter``, ``reduce``,
            ``smooth`` and ``classifier``.
        """
        steps = [(name, step) for name, step, _ in self._treatments()]
        if classifier is not None:
            steps.append(("classifier", classifier))
        return Pipeline(steps or [("bands", BandSelector())])

    def to_dict(self) -> dict[str, Any]:
        """Return the diagnosis as plain values for JSON, with None for what was not measured."""
        return {
            "n_images": self.n_images,
            "n_pixels": self.n_pixels,
            "n_examined": self.n_examined,
            "defects": self.defects,
            "steps": [type(step).__name__ for _, step, _ in self._treatments()],
            "measures": plain_data(self.measures),
            "limits": plain_data(self.limits),
            "bad_bands": self.bad_bands.tolist(),
            "missing_bands": self.missing_bands.tolist(),
            "bands": plain_data(self.bands.to_dict("list")),
        }

    def __repr__(self) -> str:
        images = f"{self.n_images} image{'s' * (self.n_images > 1)}"
        lines = [f"Examined {self.n_examined:,} of {self.n_pixels:,} pixels in {images}"]
        lines.append(f"{'':15}{'measured':>8}{'':13}{'limit':>6}")
        for name, value in self.measures.items():
            steps = [type(step).__name__ for _, step, cures in self._treatments() if name in cures]
            verdict = ", ".join(steps) or "cannot be repaired" if name in self.defects else "ok"
            share = f"{value:8.2%}" if value == 0 or value >= 1e-4 else f"{'<0.01%':>8}"
            row = f"{share} of {LIMITS[name][1]:9}{self.limits[name]:6.1%}  {verdict}"
            lines.append(
                f"{name.replace('_', ' '):15}{'too little data' if math.isnan(value) else row}"
            )
        for title, bands in ("Bad", self.bad_bands), ("Missing", self.missing_bands):
            if len(bands):
                lines.append(textwrap.fill(f"{title} bands, from 0: {number_ranges(bands)}", 78))
        return "\n".join(lines)


def _strips(sample: list[Cube]) -> tuple[list[Strip], Any, Array | None]:
    """Return each image that has data as one strip, and its bands' numbers and wavelengths."""
    pixels = to_pixels(sample, check_input=False)
    strips = [image.read(0, image.shape[0]) for image in pixels.touched_images().values()]
    return strips, pixels.bands, pixels.wavelengths


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))


def diagnose(cubes: Any) -> Diagnosis:
    """Measure the defects of one image or several from the same camera, without labels.

    At most 24 evenly spaced images are read, and only strips of large ones: about eight million
    values in all. Each defect is measured after those that would hide it have been repaired.

    Parameters
    ----------
    cubes : Cube, 3-D array, or a list of either
        The columns are taken for the elements of a line-scan detector.

    Returns
    -------
    Diagnosis

    References
    ----------
    Schliebitz, Tapken and Atzmueller, LWDA 2023, advise the shortest pipeline that treats the
    defects at hand. The measures and the choice of steps are ours.

    Examples
    --------
    >>> import sk_hsi as hsi
    >>> cube = hsi.contaminate(hsi.load_indian_pines().cube, random_state=0)
    >>> diagnosis = hsi.diagnose(cube)
    >>> diagnosis.defects
    ['dead_elements', 'spikes', 'scatter', 'noise']
    >>> list(diagnosis.make_pipeline().named_steps)
    ['dead', 'spikes', 'scatter', 'reduce', 'smooth']
    """
    cubes = as_cubes(cubes)
    check_same_bands(cubes)
    sample, n_bands = sample_images(cubes), cubes[0].shape[2]
    if sum(np.isfinite(cube.data).any(axis=2).sum() for cube in sample) < 2:
        raise ValueError("Fewer than two of the pixels that were sampled have data.")
    raw, bands, wavelengths = _strips(sample)
    missing = np.setdiff1d(np.arange(n_bands), bands)
    strips, dead, spikes = _defects.repair(raw, wavelengths)
    bad = bands[_defects.useless_bands(_defects.table(raw), _defects.table(strips))]
    if len(bad):
        for cube in sample:
            cube.bad_bands = np.union1d(cube.bad_bands, bad)
        raw, bands, wavelengths = _strips(sample)
        strips, dead, spikes = _defects.repair(raw, wavelengths)

    spectra = _defects.table(strips)
    mean, deviation, noise = _defects.band_statistics(spectra)
    signal, stripes = _rms(np.hypot(mean, deviation)) or 1.0, _defects.stripes(strips)
    long_enough = any(strip.usable.sum(axis=0).max() >= MIN_LINES for strip in strips)
    measures = {
        "bad_bands": len(bad) / n_bands,
        "dead_elements": float(dead.mean()) if long_enough else math.nan,
        "spikes": float(spikes.mean()),
        "saturation": _defects.saturation(_defects.table(raw), spectra),
        "scatter": _defects.scatter(strips, noise) / signal,
        "shading": float(
            pd.Series([_defects.shading(strip) for strip in strips]).dropna().median()
        ),
        "stripes": _rms(stripes) / signal,
        "noise": _rms(noise) / signal,
    }
    columns = {
        "mean": mean,
        "noise": noise,
        "stripes": stripes,
        "dead_elements": dead,
        "spikes": spikes,
    }
    by_band = pd.DataFrame(columns, bands).reindex(pd.RangeIndex(n_bands, name="band"))
    known = (cube.wavelengths for cube in cubes if cube.wavelengths is not None)
    by_band.insert(0, "wavelength", next(known, np.nan))
    return Diagnosis(
        measures,
        {name: limit for name, (limit, _) in LIMITS.items()},
        by_band,
        bad,
        missing,
        n_images=len(cubes),
        n_pixels=sum(cube.shape[0] * cube.shape[1] for cube in cubes),
        n_examined=len(spectra),
    )
