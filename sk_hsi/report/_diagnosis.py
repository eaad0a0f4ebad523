"""A picture of what `diagnose` measured."""

from typing import Any, Self

import numpy as np

from ..core._spectrum import unbroken_runs
from ..diagnosis import Diagnosis
from ._figures import new_figure


class DiagnosisDisplay:
    """Each measure beside its limit, and the signal, noise and faults of each band.

    Parameters
    ----------
    diagnosis : Diagnosis

    Attributes
    ----------
    figure_ : matplotlib Figure

    Examples
    --------
    >>> import sk_hsi as hsi
    >>> diagnosis = hsi.diagnose(hsi.make_potatoes(2, random_state=0).cubes)
    >>> hsi.DiagnosisDisplay(diagnosis).plot().figure_.axes[0].get_title()
    'Found: shading'
    """

    def __init__(self, diagnosis: Diagnosis) -> None:
        self.diagnosis = diagnosis

    def plot(self, figure: Any = None) -> Self:
        """Draw on a new figure, or on the one given."""
        self.figure_ = new_figure(figure, (11, 5))
        panels = self.figure_.subplot_mosaic("ab;ac", width_ratios=(2, 3), height_ratios=(2, 1))
        self._measures(panels["a"])
        levels, faults = panels["b"], panels["c"]
        faults.sharex(levels)
        self._by_band(
            levels, {"mean": "0.2", "noise": "C0", "stripes": "C1"}, 1, name_lost_bands=True
        )
        self._by_band(faults, {"dead_elements": "C4", "spikes": "C2"}, 100)
        if (self.diagnosis.bands["mean"].abs() > 0).any():
            levels.set_yscale("log", nonpositive="mask")
            # Powers of ten would start matplotlib's slow parser of mathematics.
            levels.yaxis.set_major_formatter("{x:g}")
            top = self.diagnosis.bands[["mean", "noise", "stripes"]].abs().max(axis=None)
            levels.set_ylim(top / 1e4, 2 * top)
        levels.set_ylabel("Size, in the data's units")
        levels.tick_params(labelbottom=False)
        numbered = self.diagnosis.bands["wavelength"].isna().any()
        faults.set(xlabel="Band" if numbered else "Wavelength (nm)", ylabel="% of the band")
        faults.set_ylim(0, max(faults.get_ylim()[1], 1))
        return self

    def _measures(self, axes: Any) -> None:
        diagnosis = self.diagnosis
        names, values = list(diagnosis.measures), 100 * np.array([*diagnosis.measures.values()])
        labels = [name.replace("_", " ") for name in names]
        colours = ["C3" if name in diagnosis.defects else "0.7" for name in names]
        axes.barh(labels, np.nan_to_num(values), color=colours, height=0.6)
        limits = [100 * diagnosis.limits[name] for name in names]
        axes.plot(limits, labels, "k|", markersize=24, clip_on=False)
        figures = axes.secondary_yaxis("right")
        figures.set_ticks(range(len(names)), ["n/a" if np.isnan(v) else f"{v:.2f}" for v in values])
        figures.tick_params(length=0)
        axes.set_xscale("symlog", linthresh=0.1, linscale=0.5)
        axes.set_xticks([0, 0.1, 1, 10, 100], ["0", "0.1", "1", "10", "100"])
        axes.set(xlim=(0, 100), xlabel="% (a black line is the limit)")
        axes.invert_yaxis()
        found = [name.replace("_", " ") for name in diagnosis.defects]
        title = ", ".join(found) if len(found) < 3 else f"{len(found)} defects"
        axes.set_title(f"Found: {title or 'nothing'}")

    def _by_band(
        self, axes: Any, colours: dict[str, str], factor: float, name_lost_bands: bool = False
    ) -> None:
        diagnosis, bands = self.diagnosis, self.diagnosis.bands
        x = bands["wavelength"].fillna(bands.index.to_series()).to_numpy()
        # A line is not drawn across a gap in the wavelengths.
        gaps = [start for start, _ in unbroken_runs(x, len(x))[1:]]
        for name, colour in colours.items():
            y = np.insert(factor * bands[name].abs().to_numpy(), gaps, np.nan)
            label = name.replace("_", " ")
            axes.plot(np.insert(x, gaps, np.nan), y, color=colour, linewidth=1, label=label)
        lost = ("bad", diagnosis.bad_bands, "C3"), ("missing", diagnosis.missing_bands, "0.6")
        for name, numbers, colour in lost:
            if len(numbers):
                style = {"transform": axes.get_xaxis_transform(), "color": colour, "alpha": 0.4}
                label = f"{name} bands" if name_lost_bands else ""
                axes.vlines(x[numbers], 0, 1, label=label, **style)
        compact = {"borderpad": 0, "handlelength": 1, "handletextpad": 0.4, "columnspacing": 0.9}
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=5, frameon=False, **compact)
