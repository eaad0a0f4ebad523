from ._onnx import export_onnx as export_onnx
