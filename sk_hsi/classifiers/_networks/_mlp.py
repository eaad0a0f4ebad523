"""A multilayer perceptron on single spectra."""

from collections.abc import Sequence
from typing import Any

from ._base import NetworkClassifier, check_sizes


class SpectralMLPClassifier(NetworkClassifier):
    """A multilayer perceptron, trained by skorch.

    It scales its own input, and cuts the learning rate when the loss stalls. The potato study's
    network is ``SpectralMLPClassifier((2048,) * 4, dropout=0.5, batch_size=100, max_epochs=12)``.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int, default=(128, 64)
    dropout : float, default=0.0
    optimizer : {"adam", "adamw", "sgd", "rmsprop"} or a torch optimiser's class, default="adam"
        ``"sgd"`` has a momentum of 0.9.
    optimizer_params : dict, optional
        Its arguments, such as ``{"weight_decay": 0.01}``.
    loss : {"cross_entropy", "focal"} or a subclass of torch.nn.Module, default="cross_entropy"
        Your own maps logits and class numbers to the mean loss. With ``class_weight``, it is built
        with ``weight=``.
    loss_params : dict, optional
        Its arguments, such as ``{"label_smoothing": 0.1}``, or ``{"gamma": 2}`` for ``"focal"``.
    learning_rate : float, default=0.001
    batch_size : int or "auto", default="auto"
        ``"auto"`` is a sixteenth of the rows, from 16 to 256.
    max_epochs : int, default=40
    validation_fraction : float or "auto", default="auto"
        About this share of the rows is held out, in whole groups of `Pixels`, to choose the best
        epoch. Without groups nothing is held out, since a random split would leak. ``"auto"`` is
        0.15 for several images, and 0 for one, whose few fields are too unlike to tell the epoch.
    patience : int, default=10
        Training stops after this many epochs without a better validation loss.
    class_weight : dict, "balanced" or None, default=None
    device : str, default="cpu"
        A torch device such as ``"cuda"``, or ``"auto"`` for CUDA where there is one.
    random_state : int, RandomState or None, default=0

    Attributes
    ----------
    classes_ : ndarray
    weights_ : dict of ndarray
    history_ : list of dict
        The losses of each epoch.
    validation_groups_ : ndarray
        The groups that were held out.

    References
    ----------
    Schliebitz, Tapken and Atzmueller, LWDA 2023.

    Examples
    --------
    >>> import numpy as np
    >>> from sk_hsi import SpectralMLPClassifier
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> mlp = SpectralMLPClassifier(max_epochs=5).fit(X, np.where(X[:, 0] > 0, "sound", "rot"))
    >>> mlp.predict([[2, 0], [-2, 0]]).tolist()
    ['sound', 'rot']
    """

    _parameter_constraints = {
        **NetworkClassifier._parameter_constraints,
        "hidden_layer_sizes": ["array-like"],
    }

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] = (128, 64),
        *,
        dropout: float = 0.0,
        optimizer: str | type = "adam",
        optimizer_params: dict[str, Any] | None = None,
        loss: str | type = "cross_entropy",
        loss_params: dict[str, Any] | None = None,
        learning_rate: float = 1e-3,
        batch_size: int | str = "auto",
        max_epochs: int = 40,
        validation_fraction: float | str = "auto",
        patience: int = 10,
        class_weight: Any = None,
        device: str = "cpu",
        random_state: Any = 0,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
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
        from ._modules import mlp

        sizes = check_sizes(self.hidden_layer_sizes, "hidden_layer_sizes")
        return mlp(self.n_features_in_, sizes, len(self.classes_), self.dropout)
