"""A saved model, and whether it fits the data given to it."""

from pathlib import Path
from typing import Annotated, Any

import typer

import sk_hsi as hsi

ModelArgument = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A file from `sk-hsi search` or save_model.")
]


def load_classifier(path: Path) -> Any:
    """Open a saved model that can classify."""
    if path.is_dir():
        raise ValueError(
            f"{path} is a folder. The first argument is a model file, as DIR/model.skhsi."
        )
    model = hsi.load_model(path)
    if not hasattr(model, "classes_"):
        raise ValueError(f"{path} holds no classifier. For steps alone, use `sk-hsi preprocess`.")
    return model


def model_columns(model: Any, table: Any) -> Any:
    """Return the columns of a table that the model takes, or refuse a table with other bands."""
    from ..core._validation import wavelengths_of
    from ..inference._model import bands_for

    try:
        bands = bands_for(model, hsi.Cube(table.to_numpy()[:, None], wavelengths_of(table)))
    except ValueError as error:
        raise ValueError(str(error).replace("cube", "table")) from None
    return table.iloc[:, bands]


def model_pixels(model: Any, pixels: Any) -> Any:
    """Return raw `Pixels` in the bands that the model takes, or refuse cubes with other bands."""
    from ..inference._model import bands_for

    first, *others = (bands_for(model, image.cube) for image in pixels.touched_images().values())
    if any(bands.tolist() != first.tolist() for bands in others):
        raise ValueError(
            "The cubes differ in their bad bands, and the model does not name its own."
        )
    return pixels.with_bands(first)
