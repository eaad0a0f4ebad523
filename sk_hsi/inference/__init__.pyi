from ._live import LineScanSorter as LineScanSorter
from ._map_report import map_report as map_report
from ._predict import predict_map as predict_map
from ._store import load_model as load_model
from ._store import save_model as save_model
