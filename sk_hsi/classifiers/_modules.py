"""The layers of our networks."""

from collections.abc import Sequence
from itertools import pairwise

from torch import nn


def mlp(n_bands: int, hidden: Sequence[int], n_classes: int, dropout: float) -> nn.Module:
    """Return dense layers, each followed by a ReLU and dropout."""
    sizes, layers = [n_bands, *hidden], nn.Sequential()
    for n_in, n_out in pairwise(sizes):
        layers.extend([nn.Linear(n_in, n_out), nn.ReLU(inplace=True)])
        if dropout:
            layers.append(nn.Dropout(dropout))
    return layers.append(nn.Linear(sizes[-1], n_classes))
