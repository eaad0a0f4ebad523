"""The layers of our networks."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional


def mlp(n_bands: int, hidden: Sequence[int], n_classes: int, dropout: float) -> nn.Module:
    """Return dense layers, each followed by a ReLU and dropout."""
    sizes, layers = [n_bands, *hidden], nn.Sequential()
    for n_in, n_out in pairwise(sizes):
        layers.extend([nn.Linear(n_in, n_out), nn.ReLU(inplace=True)])
        if dropout:
            layers.append(nn.Dropout(dropout))
    return layers.append(nn.Linear(sizes[-1], n_classes))


def _channels_last(module: Any, layout: torch.memory_format = torch.channels_last) -> Any:
    """Give convolutions the layout in which a CPU trains them fastest."""
    return module.to(memory_format=layout)


def spectral_cnn(
    n_bands: int, channels: Sequence[int], kernel_size: int, n_classes: int, dropout: float
) -> nn.Module:
    """Return convolutions that each halve the spectrum, and then two dense layers."""
    layers, length, padding = (
        nn.Sequential(nn.Unflatten(1, (1, 1, n_bands))),
        n_bands,
        kernel_size // 2,
    )
    for n_in, n_out in pairwise([1, *channels]):
        # As images of one line, because only those have the faster channels-last layout.
        convolution = nn.Conv2d(n_in, n_out, (1, kernel_size), (1, 2), (0, padding))
        layers.extend([convolution, nn.BatchNorm2d(n_out), nn.ReLU(inplace=True)])
        length = (length + 2 * padding - kernel_size) // 2 + 1
    layers.extend([nn.Flatten(), mlp(length * channels[-1], [128], n_classes, dropout)])
    return _channels_last(layers)


class PatchNetwork(nn.Sequential):
    """Layers that never pad a patch, so that overlapping patches can share their work."""

    def forward(self, patches: Tensor) -> Tensor:
        """Return the scores of each patch."""
        return super().forward(patches).flatten(1)

    def slide(self, image: Tensor) -> Tensor:
        """Return ``(classes, lines, cols)``: the scores of the patch that starts at each pixel.

        Each stride becomes a dilation of the later layers (Giusti et al., ICIP 2013).
        """
        x, gap = image[None], 1
        for layer in self:
            if isinstance(layer, nn.Conv2d):
                x = functional.conv2d(x, layer.weight, layer.bias, 1, 0, gap, layer.groups)
                gap *= layer.stride[0]
            elif isinstance(layer, nn.MaxPool2d):
                x = functional.max_pool2d(x, layer.kernel_size, 1, 0, gap)
                gap *= cast(int, layer.stride)
            else:
                x = layer(x)
        return x[0]


def small_3d(n_bands: int, size: int, n_classes: int, dropout: float) -> PatchNetwork:
    """Return two 3-D convolutions, a mixing of their bands, and a weighted mean over the patch."""
    # At most eight steps along the spectrum, so more bands add to the first layer's work alone.
    stride = -(-n_bands // 8)
    depth = (n_bands - 1) // stride + 1
    first, second = (3 if size >= least else 1 for least in (3, 5))
    rest = size - first - second + 2
    mean = nn.Conv2d(64, 64, rest, groups=64, bias=False)
    nn.init.constant_(mean.weight, 1 / rest**2)
    volumes = nn.Sequential(
        nn.Unflatten(1, (1, n_bands)),
        nn.Conv3d(1, 8, (2 * stride + 1, first, first), (stride, 1, 1), (stride, 0, 0)),
        nn.BatchNorm3d(8),
        nn.ReLU(inplace=True),
        nn.Conv3d(8, 16, (3, second, second), (2, 1, 1), (1, 0, 0)),
        nn.BatchNorm3d(16),
        nn.ReLU(inplace=True),
        nn.Flatten(1, 2),
    )
    planes = nn.Sequential(
        nn.Conv2d(16 * ((depth + 1) // 2), 64, 1),
        nn.BatchNorm2d(64),
        nn.ReLU(inplace=True),
        mean,
        nn.Dropout(dropout),
        nn.Conv2d(64, n_classes, 1),
    )
    return PatchNetwork(_channels_last(volumes, torch.channels_last_3d), *_channels_last(planes))


def s_cnn(n_bands: int, n_classes: int, dropout: float) -> PatchNetwork:
    """Return Sharma's network for 64 x 64 patches, its dense layers as 1 x 1 convolutions."""
    return PatchNetwork(
        nn.Conv2d(n_bands, 96, 6, stride=2),
        nn.BatchNorm2d(96),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(2),
        nn.Conv2d(96, 256, 3, stride=2),
        nn.BatchNorm2d(256),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(2),
        nn.Conv2d(256, 512, 3),
        nn.ReLU(inplace=True),
        nn.Conv2d(512, 1024, 1),
        nn.ReLU(inplace=True),
        nn.Dropout(dropout),
        nn.Conv2d(1024, n_classes, 1),
    )


def own_network(
    kind: type, n_bands: int, size: int, n_classes: int, params: dict[str, object]
) -> nn.Module:
    """Build a user's network, and try it on two patches."""
    # Checked before the call, since a model file may name any type that it is allowed to hold.
    if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
        raise ValueError(f"network must be '3d', 's-cnn' or a subclass of torch.nn.Module: {kind}.")
    module = kind(n_bands=n_bands, patch_size=size, n_classes=n_classes, **params).eval()
    with torch.no_grad():
        shape = tuple(module(torch.zeros(2, n_bands, size, size)).shape)
    if shape != (2, n_classes):
        raise ValueError(
            f"{kind.__name__} must give one score for each patch and class: {(2, n_classes)} for "
            f"two patches, not {shape}."
        )
    return module
