"""Pictures of data and results."""

from ._classes import SeparabilityDisplay, SignatureDisplay
from ._component_sheet import ComponentDisplay
from ._diagnosis import DiagnosisDisplay
from ._maps import MapDisplay
from ._page import write_report
from ._selection import SelectionDisplay

__all__ = [
    "ComponentDisplay",
    "DiagnosisDisplay",
    "MapDisplay",
    "SelectionDisplay",
    "SeparabilityDisplay",
    "SignatureDisplay",
    "write_report",
]
