"""A convolutional network on single spectra."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

from ...core._sklearn import Interval
from ._base import NetworkClassifier, check_sizes


class SpectralCNNClassifier(NetworkClassifier):
    """A 1-D convolutional network along the spectrum, trained like `SpectralMLPClassifier`.

    Each convolution has stride 2, batch normalisation and a ReLU; a dense layer of 128 follows.
    Give it bands in order, not components.

    Parameters
    ----------
    channels : sequence of int, default=(16, 16)
        The number of filters in each convolution.
    kernel_size : int, default=7
        In bands.
    dropout : float, default=0.1
    optimizer : str or type, default="adam"
    optimizer_params : dict, optional
    loss : str or type, default="cross_entropy"
    loss_params : dict, optional
    learning_rate : float, default=0.001
    batch_size : int or "auto", default="auto"
    max_epochs : int, default=40
    validation_fraction : float or "auto", default=0.0
    patience : int, default=10
    class_weight : dict, "balanced" or None, default=None
    device : str, default="cpu"
    random_state : int, RandomState or None, default=0
        These, and the fitted attributes, are those of `SpectralMLPClassifier`.

    References
    ----------
    Hu, Huang, Wei, Zhang and Li, Journal of Sensors 2015, doi:10.1155/2015/258619.

    Examples
    --------
    >>> import numpy as np
    >>> from sk_hsi import SpectralCNNClassifier
    >>> X = np.random.default_rng(0).normal(size=(200, 12))
    >>> X[:100, 4:8] -= 3
    >>> cnn = SpectralCNNClassifier(max_epochs=3).fit(X, np.repeat(["rot", "sound"], 100))
    >>> cnn.predict(X[[0, -1]]).tolist()
    ['rot', 'sound']
    """

    _parameter_constraints = {
        **NetworkClassifier._parameter_constraints,
        "channels": ["array-like"],
        "kernel_size": [Interval(Integral, 1, None, closed="left")],
    }
    _min_rows = 2
    _prediction_batch = 512

    def __init__(
        self,
        channels: Sequence[int] = (16, 16),
        *,
        kernel_size: int = 7,
        dropout: float = 0.1,
        optimizer: str | type = "adam",
        optimizer_params: dict[str, Any] | None = None,
        loss: str | type = "cross_entropy",
        loss_params: dict[str, Any] | None = None,
        learning_rate: float = 1e-3,
        batch_size: int | str = "auto",
        max_epochs: int = 40,
        validation_fraction: float | str = 0.0,
        patience: int = 10,
        class_weight: Any = None,
        device: str = "cpu",
        random_state: Any = 0,
    ) -> None:
        self.channels = channels
        self.kernel_size = kernel_size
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

    def _module(self) -> Any:
        from ._modules import spectral_cnn

        channels = check_sizes(self.channels, "channels")
        if not channels:
            raise ValueError("channels is empty, but the network needs a convolution.")
        n_bands, n_classes = self.n_features_in_, len(self.classes_)
        return spectral_cnn(n_bands, channels, self.kernel_size, n_classes, self.dropout)
