"""Colours for classes, shared by pictures and label files."""

import numpy as np

from ..core._blocks import Array

# matplotlib's "tab20": the ten strong colours, then their pale partners. Importing it would take
# longer than mapping a small image.
TAB20 = bytes.fromhex(
    "1f77b4 ff7f0e 2ca02c d62728 9467bd 8c564b e377c2 7f7f7f bcbd22 17becf"
    "aec7e8 ffbb78 98df8a ff9896 c5b0d5 c49c94 f7b6d2 c7c7c7 dbdb8d 9edae5"
)


def class_colours(n_classes: int) -> Array:
    """Return a distinct 8-bit RGB colour for each class."""
    if n_classes <= 20:
        return np.frombuffer(TAB20, np.uint8).reshape(-1, 3)[:n_classes].copy()
    from matplotlib import colormaps

    return colormaps["turbo"](np.arange(n_classes) * 0.618 % 1, bytes=True)[:, :3]
