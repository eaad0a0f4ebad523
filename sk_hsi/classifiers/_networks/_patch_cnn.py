"""A convolutional network on the square of pixels around each one."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np

from ...core._blocks import Array
from ...core._sklearn import Interval, StrOptions
from ...core._tags import SPATIAL
from ._base import NetworkClassifier
from ._patches import Patches, out_of_reach, windows

S_CNN_SIZE = 64
# The values in one batch of patches at prediction.
BATCH_VALUES = 2**20


class PatchCNNClassifier(NetworkClassifier):
    """A network that classifies a pixel from the patch around it.

    Patches are cut a batch at a time from the images behind `Pixels`. Beyond an image's border,
    and at no-data and masked pixels, they hold the mean training spectrum. It is trained like
    `SpectralMLPClassifier`, and is faster after a reduction such as ``MNF(20)``.

    Parameters
    ----------
    network : {"3d", "s-cnn"} or a subclass of torch.nn.Module, default="3d"
        A small 3-D network, Sharma's S-CNN, or your own. That is built as ``network(n_bands=,
        patch_size=, n_classes=)``, and maps ``(n, n_bands, patch_size, patch_size)`` to logits.
    network_params : dict, optional
        Further arguments for your own network.
    patch_size : int or "auto", default="auto"
        The side of a patch. ``"auto"`` is 9, or 64 for the S-CNN, which takes no other.
    flips : bool, default=True
        Turn and mirror training patches at random.
    image_shape : (rows, cols), optional
        For a plain table of whole images. `Pixels` need none.
    dropout : float or "auto", default="auto"
        Before the last layer of our networks. ``"auto"`` is 0.2, or 0.5 for the S-CNN.
    optimizer : str or type, default="adam"
    optimizer_params : dict, optional
    loss : str or type, default="cross_entropy"
    loss_params : dict, optional
    learning_rate : float, default=0.003
    batch_size : int or "auto", default="auto"
    max_epochs : int, default=20
    validation_fraction : float or "auto", default=0.0
        Held out in whole groups. Of those, pixels inside a training patch are not scored.
    patience : int, default=10
    class_weight : dict, "balanced" or None, default=None
    device : str, default="cpu"
    random_state : int, RandomState or None, default=0
        These, and the fitted attributes, are those of `SpectralMLPClassifier`.

    References
    ----------
    Li, Zhang and Shen, Remote Sensing 9(1), 2017, doi:10.3390/rs9010067.
    Sharma, Diba, Tuytelaars and Van Gool, KU Leuven report KUL/ESAT/PSI/1604, 2016.

    Examples
    --------
    >>> import sk_hsi as hsi
    >>> potatoes = hsi.make_potatoes(3, shape=(16, 16), n_bands=12, random_state=0)
    >>> X, y, _ = hsi.labelled_pixels(potatoes.cubes[:2], potatoes.labels[:2])
    >>> cnn = hsi.PatchCNNClassifier(patch_size=5, max_epochs=2).fit(X, y)
    >>> hsi.predict_map(cnn, potatoes.cubes[2]).shape
    (16, 16)
    """

    _parameter_constraints = {
        **NetworkClassifier._parameter_constraints,
        "network": [StrOptions({"3d", "s-cnn"}), type],
        "network_params": [dict, None],
        "patch_size": [Interval(Integral, 1, 255, closed="both"), StrOptions({"auto"})],
        "flips": ["boolean"],
        "image_shape": [tuple, list, None],
        "dropout": [*NetworkClassifier._parameter_constraints["dropout"], StrOptions({"auto"})],
    }
    _min_rows = 2
    image_tags = SPATIAL

    def __init__(
        self,
        network: str | type = "3d",
        *,
        network_params: dict[str, Any] | None = None,
        patch_size: int | str = "auto",
        flips: bool = True,
        image_shape: tuple[int, int] | None = None,
        dropout: float | str = "auto",
        optimizer: str | type = "adam",
        optimizer_params: dict[str, Any] | None = None,
        loss: str | type = "cross_entropy",
        loss_params: dict[str, Any] | None = None,
        learning_rate: float = 3e-3,
        batch_size: int | str = "auto",
        max_epochs: int = 20,
        validation_fraction: float | str = 0.0,
        patience: int = 10,
        class_weight: Any = None,
        device: str = "cpu",
        random_state: Any = 0,
    ) -> None:
        self.network = network
        self.network_params = network_params
        self.patch_size = patch_size
        self.flips = flips
        self.image_shape = image_shape
        self.dropout = dropout
        self.optimizer = optimizer
        self.optimizer_params = optimizer_params
        self.loss = loss
        self.loss_params = loss_params
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_epochs = max_epochs
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.class_weight = class_weight
        self.device = device
        self.random_state = random_state

    def _size(self) -> int:
        if self.network != "s-cnn":
            return 9 if self.patch_size == "auto" else int(self.patch_size)
        if self.patch_size not in ("auto", S_CNN_SIZE):
            raise ValueError(f"The S-CNN takes patch_size={S_CNN_SIZE}, not {self.patch_size}.")
        return S_CNN_SIZE

    def _module(self) -> Any:
        from ._modules import own_network, s_cnn, small_3d

        n_bands, n_classes = self.n_features_in_, len(self.classes_)
        if not isinstance(self.network, str):
            params = self.network_params or {}
            return own_network(self.network, n_bands, self._size(), n_classes, params)
        if self.network_params:
            raise ValueError(f"network_params is for your own network; {self.network!r} has none.")
        usual = 0.5 if self.network == "s-cnn" else 0.2
        dropout = usual if self.dropout == "auto" else float(self.dropout)
        if self.network == "s-cnn":
            return s_cnn(n_bands, n_classes, dropout)
        return small_3d(n_bands, self._size(), n_classes, dropout)

    def _inputs(self, X: Any, rng: np.random.RandomState | None) -> Callable[[Array], Array]:
        return Patches(X, self._size(), self._scaled, rng if self.flips else None)

    def _scorable(self, X: Any, held: Array) -> Array:
        return out_of_reach(X, held, self._size() // 2)

    def _probabilities(self, X: Any) -> Array:
        from . import _torch

        size = self._size()
        # A user's network may pad, and a few rows of an image have little work to share.
        if isinstance(self.network, str) and len(X) > 8 * len(X.touched_images()):
            return _torch.slid_probabilities(self, windows(X, size, self._scaled), len(X))
        batch_size = max(BATCH_VALUES // (size**2 * X.n_bands), 16)
        return _torch.probabilities(self, self._inputs(X, None), len(X), batch_size)
