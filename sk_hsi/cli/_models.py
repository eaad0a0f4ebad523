"""Open the saved model that a command was given."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

import sk_hsi as hsi

ModelArgument = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A file from `sk-hsi search` or save_model.")
]

TrustOption = Annotated[
    list[str] | None,
    typer.Option(
        "--trust",
        metavar="NAME",
        help="A further type or function that the model may hold, and so run; may be repeated.",
    ),
]


def open_model(path: Path, trust: list[str] | None) -> Any:
    """Open a saved model, or say which options would let it load."""
    from ..inference._trust import UntrustedTypes

    if path.is_dir():
        raise ValueError(f"{path} is a folder, not a model file such as DIR/model.skhsi.")
    try:
        return hsi.load_model(path, trusted=trust or ())
    except UntrustedTypes as error:
        options = shlex.join(word for name in error.names for word in ("--trust", name))
        raise ValueError(
            f"{path} holds {', '.join(error.names)}, which could run code. If you trust the "
            f"source, add {options}"
        ) from None


def load_predictor(path: Path, trust: list[str] | None) -> Any:
    """Open a saved model that gives classes or values."""
    from sklearn.base import is_regressor

    model = open_model(path, trust)
    if not hasattr(model, "classes_") and not is_regressor(model):
        raise ValueError(
            f"{path} holds no classifier or regressor. For steps alone, use `sk-hsi preprocess`."
        )
    return model


def gives_values(model: Any) -> bool:
    """Tell a regressor from a classifier, among the models of `load_predictor`."""
    return not hasattr(model, "classes_")
