"""A picture of what `diagnose` measured."""

from typing import Any, Self

from ..recipes import Diagnosis
from ._figures import new_figure


class DiagnosisDisplay:
    """The mean spectrum and the noise of each band.

    Parameters
    ----------
    diagnosis : Diagnosis

    Attributes
    ----------
    figure_ : matplotlib Figure

    Examples
    --------
    >>> import sk_hsi as hsi
    >>> diagnosis = hsi.diagnose(hsi.load_indian_pines().cube)
    >>> display = hsi.DiagnosisDisplay(diagnosis).plot()
    """

    def __init__(self, diagnosis: Diagnosis) -> None:
        self.diagnosis = diagnosis

    def plot(self, figure: Any = None) -> Self:
        """Draw on a new figure, or on the one given."""
        d = self.diagnosis
        self.figure_ = new_figure(figure, (10, 4))
        axes = self.figure_.add_subplot()
        axes.plot(d.bands, d.mean, label="Mean")
        axes.plot(d.bands, d.noise, label="Noise")
        axes.legend()
        return self
