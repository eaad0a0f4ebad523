"""Examine images for defects, and treat those that they have."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.decomposition import PCA
from sklearn.pipeline import Pipeline

from ..cleaning import DeadPixelRepair, SpikeRemover
from ..core import Pixelwise, to_pixels
from ..core._blocks import Array
from ..core._convert import _check_same_bands
from ..core._cube import as_cubes
from ..preprocessing import SNV
from ..spatial import EdgePreservingFilter
from . import _defects


class Finding(NamedTuple):
    """One measure, and the value above which it is a defect."""

    value: float
    limit: float
    unit: str

    @property
    def found(self) -> bool:
        """Whether the value is over the limit."""
        return self.value > self.limit


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """What `diagnose` measured. Print it, or plot it with `DiagnosisDisplay`.

    Examples
    --------
    >>> import sk_hsi as hsi
    >>> hsi.diagnose(hsi.make_potatoes(2, random_state=0).cubes).n_images
    2
    """

    findings: dict[str, Finding]
    bands: Array
    wavelengths: Array | None
    mean: Array
    noise: Array
    n_images: int
    n_pixels: int

    @property
    def defects(self) -> list[str]:
        """The names of the measures that are over their limits."""
        return [name for name, finding in self.findings.items() if finding.found]

    def make_pipeline(self, classifier: Any = None) -> Pipeline:
        """Return the shortest pipeline that treats the defects, unfitted. It takes `Pixels`."""
        found, steps = self.defects, list[tuple[str, Any]]()
        if "dead_elements" in found:
            steps.append(("dead", DeadPixelRepair()))
        if "spikes" in found:
            steps.append(("spikes", SpikeRemover()))
        if "scatter" in found:
            steps.append(("scatter", SNV()))
        if "noise" in found:
            steps.append(("reduce", Pixelwise(PCA(min(10, len(self.bands)), random_state=0))))
            steps.append(("smooth", EdgePreservingFilter(3)))
        if classifier is not None:
            steps.append(("classifier", classifier))
        return Pipeline(steps or [("nothing", "passthrough")])

    def to_dict(self) -> dict[str, Any]:
        """Return the diagnosis as plain values, with no NaN, for JSON."""
        return {
            "n_images": self.n_images,
            "n_pixels": self.n_pixels,
            "defects": self.defects,
            "findings": {k: {**f._asdict(), "found": f.found} for k, f in self.findings.items()},
        }

    def __repr__(self) -> str:
        return "\n".join(
            f"{name:15}{f.value:7.2%} {f.unit:28}{'found' if f.found else 'ok'}"
            for name, f in self.findings.items()
        )


def diagnose(cubes: Any) -> Diagnosis:
    """Measure the defects of one image or several, without labels.

    Parameters
    ----------
    cubes : Cube, 3-D array, or a list of either

    Returns
    -------
    Diagnosis

    Examples
    --------
    >>> import sk_hsi as hsi
    >>> "spikes" in hsi.diagnose(hsi.contaminate(hsi.load_indian_pines().cube)).defects
    True
    """
    cubes = as_cubes(cubes)
    _check_same_bands(cubes)
    sample = _defects.sample_images(cubes)
    pixels = to_pixels(sample)
    bands = np.asarray(pixels.bands)
    strips = [_defects.as_strip(cube, bands) for cube in sample]
    strips, dead = _defects.without_dead(strips)
    clipped = _defects.saturation(_defects.table(strips))
    strips, spikes = _defects.without_spikes(strips)
    mean, deviation, noise = _defects.band_noise(_defects.table(strips))
    noisy = float(np.sum(noise**2) / (np.sum(deviation**2) or 1))
    findings = {
        "bad_bands": Finding(float(np.mean(deviation == 0)), 0.0, "of bands"),
        "dead_elements": Finding(float(dead.mean()), 0.0, "of elements"),
        "spikes": Finding(float(spikes.mean()), 1e-3, "of values"),
        "saturation": Finding(clipped, 0.01, "of pixels"),
        "scatter": Finding(_defects.scatter(strips), 0.1, "of pixels"),
        "noise": Finding(noisy, 0.05, "of variance"),
    }
    return Diagnosis(findings, bands, pixels.wavelengths, mean, noise, len(cubes), len(pixels))
