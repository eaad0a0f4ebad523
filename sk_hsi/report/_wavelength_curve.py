"""The score against the number of wavelengths."""

from typing import Any, Self

import pandas as pd

from ._figures import new_figure


class WavelengthCurveDisplay:
    """The result of `wavelength_curve`, with the band that each count adds.

    Parameters
    ----------
    curve : DataFrame

    Attributes
    ----------
    figure_ : matplotlib Figure
    ax_ : matplotlib Axes

    Examples
    --------
    >>> import sk_hsi as hsi
    >>> data = hsi.make_potatoes(12, shape=(12, 12), n_bands=20, random_state=0)
    >>> X, y, _ = hsi.labelled_pixels(data.cubes, data.labels)
    >>> curve = hsi.wavelength_curve(hsi.WavelengthSelector(4), X, y)
    >>> hsi.WavelengthCurveDisplay(curve).plot().ax_.get_xlabel()
    'Number of bands'
    """

    def __init__(self, curve: pd.DataFrame) -> None:
        self.curve = curve

    def plot(self, figure: Any = None) -> Self:
        """Draw on a new figure, or on the one given. Shading is one deviation over the folds."""
        curve, counts = self.curve, self.curve.index.to_numpy()
        self.figure_ = new_figure(figure, (6.4, 4))
        self.ax_ = axes = self.figure_.add_subplot()
        score, spread = curve["score"], curve["std"]
        axes.plot(counts, score, "o-")
        axes.fill_between(counts, score - spread, score + spread, alpha=0.2, linewidth=0)
        axes.set(xlabel="Number of bands", ylabel="Score on held-out folds")
        axes.locator_params(axis="x", integer=True)
        known = "wavelength" in curve
        added = [f"{band:.0f}" for band in curve["wavelength" if known else "column"]]
        top = axes.secondary_xaxis("top")
        top.set_xticks(counts, added, rotation=90 if len(counts) > 10 else 0, fontsize="small")
        top.set_xlabel("Wavelength added (nm)" if known else "Column added")
        return self
