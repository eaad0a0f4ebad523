"""Apply a fitted model to cubes."""

from ._predict import predict_map

__all__ = ["predict_map"]
