"""The Indian Pines scene."""

from importlib.resources import files

import numpy as np
from sklearn.utils import Bunch

from ..core import Cube

CLASS_NAMES = (
    "alfalfa",
    "corn, no till",
    "corn, minimum till",
    "corn",
    "grass, pasture",
    "grass, trees",
    "grass, mown pasture",
    "hay, windrowed",
    "oats",
    "soybean, no till",
    "soybean, minimum till",
    "soybean, clean",
    "wheat",
    "woods",
    "buildings, grass, trees, drives",
    "stone and steel towers",
)


def load_indian_pines() -> Bunch:
    """Load Indian Pines: 145 x 145 pixels of farmland in 200 bands, with 16 classes.

    Returns
    -------
    Bunch
        ``cube``, in the sensor's counts, with wavelengths that step back where its detectors
        meet; ``labels``, with 0 for unlabelled; ``class_names``, a dict from label to name; and
        ``DESCR``, the credit and licence.

    References
    ----------
    Baumgardner, Biehl and Landgrebe, Purdue University, 2015, doi:10.4231/R7RX991C. CC BY 3.0.

    Examples
    --------
    >>> from sk_hsi import load_indian_pines
    >>> load_indian_pines().cube
    <Cube of 145 x 145 pixels, 200 bands, 400-2499 nm>
    """
    folder = files(__package__) / "data"
    with (folder / "indian_pines.npz").open("rb") as file, np.load(file) as stored:
        data = np.ascontiguousarray(np.moveaxis(stored["cube"], 0, 2))
        return Bunch(
            cube=Cube(data, stored["wavelengths"], name="Indian Pines"),
            labels=stored["labels"],
            class_names=dict(enumerate(CLASS_NAMES, start=1)),
            DESCR=(folder / "indian_pines.txt").read_text("utf-8"),
        )
