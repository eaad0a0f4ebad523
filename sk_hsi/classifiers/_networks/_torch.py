"""Training and running a network. The estimators import this, and so torch, only when needed."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from ...core._blocks import Array
from ._patches import Window

try:
    import torch
    from skorch import NeuralNet
    from skorch.callbacks import EarlyStopping, LRScheduler
    from skorch.helper import predefined_split
except ImportError as error:
    raise ImportError(
        "Networks need torch and skorch. Install sk-hsi with the extra 'deep', as in: "
        'pip install ".[deep]"'
    ) from error

from ._devices import (
    predict_batches,
    prediction_device,
    seeded,
    torch_threads,
    training_device,
    useful_threads,
)
from ._training_choices import loss_function, optimizer_settings

# Gives the float32 inputs for an array of row numbers.
Inputs = Callable[[Array], Array]


class Rows(torch.utils.data.Dataset):
    """Some training rows, indexed a batch at a time."""

    def __init__(self, inputs: Inputs, classes: Array, rows: Array) -> None:
        self.inputs, self.classes, self.rows = inputs, classes.astype(np.int64), rows

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, batch: Array) -> tuple[torch.Tensor, torch.Tensor]:
        rows = self.rows[batch]
        return torch.from_numpy(self.inputs(rows)), torch.from_numpy(self.classes[rows])


class WholeBatches:
    """A loader that slices each batch at once, where torch's own collates it row by row."""

    def __init__(self, dataset: Rows, batch_size: int, shuffle: bool = False) -> None:
        self.dataset, self.batch_size, self.shuffle = dataset, batch_size, shuffle

    def __iter__(self) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        n = len(self.dataset)
        order = torch.randperm(n).numpy() if self.shuffle else np.arange(n)
        # Batches of even size: a last one of a single row would break batch normalisation.
        n_batches = max(min(-(-n // self.batch_size), n // 2), 1)
        return (self.dataset[batch] for batch in np.array_split(order, n_batches))


class _Stop(Exception):
    """The validation loss has stopped falling."""


class _EarlyStopping(EarlyStopping):
    """Stops with its own exception, where skorch's raises ``KeyboardInterrupt``."""

    def on_epoch_end(self, net: NeuralNet, **kwargs: Any) -> None:
        try:
            super().on_epoch_end(net, **kwargs)
        except KeyboardInterrupt:
            raise _Stop from None


class _Net(NeuralNet):
    """skorch's net without its bookkeeping for each batch, which outweighs a small network."""

    def run_single_epoch(self, iterator: Any, training: bool, prefix: str, **_: Any) -> None:
        if iterator is None:
            return
        self.module_.train(training)
        total = torch.zeros((), device=self.device)
        with torch.set_grad_enabled(training):
            for inputs, classes in iterator:
                classes = classes.to(self.device)
                loss = self.criterion_(self.module_(inputs.to(self.device)), classes)
                if training:
                    self.optimizer_.zero_grad()
                    loss.backward()
                    self.optimizer_.step()
                total.add_(loss.detach(), alpha=len(classes))
        self.history.record(f"{prefix}_loss", float(total) / len(iterator.dataset))


def train(
    estimator: Any, training: Rows, validation: Rows | None, weights: Array, seed: int
) -> tuple[dict[str, Array], list[dict[str, float]]]:
    """Train the estimator's module; return its weights as arrays, and the losses by epoch."""
    device = training_device(estimator.device)
    loss = "train_loss" if validation is None else "valid_loss"
    plateau = LRScheduler(
        "ReduceLROnPlateau", monitor=loss, factor=0.3, patience=max(estimator.patience // 3, 1)
    )
    stopping = _EarlyStopping(patience=estimator.patience, load_best=True)
    batch_size = estimator.batch_size
    if batch_size == "auto":
        batch_size = int(np.clip(len(training) // 16, 16, 256))
    optimizer, settings = optimizer_settings(estimator.optimizer, estimator.optimizer_params)
    weight = None if estimator.class_weight is None else torch.tensor(weights, dtype=torch.float32)
    with seeded(seed, device):
        with torch_threads(1):
            module = estimator._module()
        net = _Net(
            module,
            loss_function(estimator.loss, estimator.loss_params, weight),
            optimizer=optimizer,
            **{f"optimizer__{name}": value for name, value in settings.items()},
            lr=estimator.learning_rate,
            max_epochs=estimator.max_epochs,
            batch_size=batch_size,
            iterator_train=WholeBatches,
            iterator_train__shuffle=True,
            iterator_valid=WholeBatches,
            train_split=None if validation is None else predefined_split(validation),
            callbacks=[plateau] if validation is None else [plateau, stopping],
            device=device,
            verbose=0,
        )
        with torch_threads(useful_threads(module)):
            # Unlike ``fit``, the loop lets Ctrl-C through, so no half-trained network is returned.
            net.initialize().notify("on_train_begin")
            with suppress(_Stop):
                net.fit_loop(training)
            net.notify("on_train_end")
    if not np.isfinite(net.history[-1, "train_loss"]):
        raise ValueError("Training diverged: the loss is not finite. Lower learning_rate.")
    state = {name: value.cpu().numpy().copy() for name, value in net.module_.state_dict().items()}
    history = [{key: float(row[key]) for key in {"train_loss", loss}} for row in net.history]
    return state, history


def restore(estimator: Any) -> tuple[Any, torch.device]:
    """Rebuild a fitted estimator's module from its arrays, ready to predict."""
    device = prediction_device(estimator.device)
    with torch.random.fork_rng([]), torch_threads(1):
        module = estimator._module()
        module.load_state_dict({k: torch.tensor(v) for k, v in estimator.weights_.items()})
        return module.to(device).eval(), device


def probabilities(estimator: Any, inputs: Inputs, n_rows: int, batch_size: int) -> Array:
    """Return the class probabilities of the rows."""
    module, device = restore(estimator)
    out = np.empty((n_rows, len(estimator.classes_)), np.float32)

    def predict(start: int) -> None:
        rows = np.arange(start, min(start + batch_size, n_rows))
        logits = module(torch.from_numpy(inputs(rows)).to(device))
        out[rows] = logits.softmax(dim=1).cpu().numpy()

    predict_batches(predict, range(0, n_rows, batch_size), module, device)
    return out


def slid_probabilities(estimator: Any, windows: Iterable[Window], n_rows: int) -> Array:
    """Return the class probabilities of the rows, sliding a patch network over their windows."""
    module, device = restore(estimator)
    out = np.empty((n_rows, len(estimator.classes_)), np.float32)

    def predict(window: Window) -> None:
        logits = module.slide(torch.from_numpy(window.image()).to(device)).permute(1, 2, 0)
        out[window.rows] = logits[window.top, window.left].softmax(dim=1).cpu().numpy()

    predict_batches(predict, windows, module, device)
    return out
