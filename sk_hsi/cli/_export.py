"""``sk-hsi export``: write a model as an ONNX graph."""

from pathlib import Path
from typing import Annotated

import typer

import sk_hsi as hsi

from ._models import ModelArgument, TrustOption, open_model
from ._output import JsonOption, print_json, say

COUNTS = "Units: the camera's counts, which the graph calibrates"
AS_TRAINED = (
    "Units: those of training, which for captures is reflectance. To give such a graph counts, "
    "export with --capture, or --white and --dark."
)


def export(
    model_file: ModelArgument,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The file to write. By default, MODEL with .onnx."),
    ] = None,
    white: Annotated[
        Path | None, typer.Option(help="A white reference, for a graph that takes counts.")
    ] = None,
    dark: Annotated[Path | None, typer.Option(help="A dark reference.")] = None,
    capture: Annotated[
        Path | None, typer.Option(help="A capture whose white and dark references to use.")
    ] = None,
    trust: TrustOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a model as one ONNX graph, from spectra to labels or values."""
    from ..export._onnx import write_graph
    from ..export._references import read_references

    model = open_model(model_file, trust)
    output = output or model_file.with_suffix(".onnx")
    white_cube, dark_cube = (hsi.read_cube(file) if file else None for file in (white, dark))
    references = read_references(model, white_cube, dark_cube, capture)
    metadata = write_graph(model, output, references, inputs=[model_file])
    if as_json:
        print_json({"output": str(output), **metadata})
        return
    say(
        f"Wrote {output}",
        f"Input: spectra of {metadata['n_bands']} bands in float32, {metadata['layout']}",
        COUNTS if metadata["calibrates"] else AS_TRAINED,
        f"Outputs: {', '.join(metadata['outputs'])}",
    )
    if "class_names" in metadata:
        say(f"Classes: {', '.join(metadata['class_names'])}")
    if "quantity" in metadata:
        say(f"Quantity: {metadata['quantity']}")
    say(*(f"Left to the caller: {task}" for task in metadata["left_to_caller"]))
