from ._classes import SeparabilityDisplay as SeparabilityDisplay
from ._classes import SignatureDisplay as SignatureDisplay
from ._component_sheet import ComponentDisplay as ComponentDisplay
from ._diagnosis import DiagnosisDisplay as DiagnosisDisplay
from ._maps import MapDisplay as MapDisplay
from ._page import write_report as write_report
from ._selection import SelectionDisplay as SelectionDisplay
from ._wavelength_curve import WavelengthCurveDisplay as WavelengthCurveDisplay
