"""Apply a fitted model to cubes."""

from ._predict import predict_map
from ._store import load_model, save_model

__all__ = ["load_model", "predict_map", "save_model"]
