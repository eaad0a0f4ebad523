"""The optimisers and losses that a network can be trained with."""

from numbers import Real
from typing import Any

import torch
from sklearn.utils import check_scalar
from torch import nn, optim


class FocalLoss(nn.Module):
    """Cross-entropy times ``(1 - p) ** gamma``, so that rows that are already right count less.

    Lin, Goyal, Girshick, He and Dollar, "Focal loss for dense object detection", ICCV 2017.
    """

    weight: torch.Tensor | None

    def __init__(self, weight: torch.Tensor | None = None, gamma: float = 2.0) -> None:
        super().__init__()
        self.register_buffer("weight", weight)
        self.gamma = check_scalar(gamma, "gamma", Real, min_val=0)

    def forward(self, logits: torch.Tensor, classes: torch.Tensor) -> torch.Tensor:
        log_p = logits.log_softmax(dim=1)
        # For gamma below 1, the slope at p = 1 is infinite.
        doubt = (1 - log_p.exp()).clamp(min=torch.finfo(log_p.dtype).eps)
        return nn.functional.nll_loss(doubt**self.gamma * log_p, classes, self.weight)


OPTIMIZERS: dict[str, tuple[type, dict[str, Any]]] = {
    "adam": (optim.Adam, {"fused": True}),
    "adamw": (optim.AdamW, {"fused": True}),
    "sgd": (optim.SGD, {"momentum": 0.9}),
    "rmsprop": (optim.RMSprop, {}),
}
LOSSES: dict[str, type] = {"cross_entropy": nn.CrossEntropyLoss, "focal": FocalLoss}


def optimizer_settings(
    choice: str | type, params: dict[str, Any] | None
) -> tuple[type, dict[str, Any]]:
    """Return the optimiser's class, and its arguments other than the learning rate."""
    kind, usual = OPTIMIZERS[choice] if isinstance(choice, str) else (choice, {})
    if not issubclass(kind, optim.Optimizer):
        raise ValueError(
            f"optimizer must be one of {list(OPTIMIZERS)} or a subclass of torch.optim.Optimizer, "
            f"not {kind}."
        )
    if "lr" in (params or {}):
        raise ValueError("Set learning_rate, not lr in optimizer_params.")
    return kind, usual | (params or {})


def loss_function(
    choice: str | type, params: dict[str, Any] | None, weight: torch.Tensor | None
) -> nn.Module:
    """Build the loss. ``weight`` has a value for each class, or is None if all count alike."""
    kind = LOSSES[choice] if isinstance(choice, str) else choice
    if not issubclass(kind, nn.Module):
        raise ValueError(
            f"loss must be one of {list(LOSSES)} or a subclass of torch.nn.Module, not {kind}."
        )
    if "weight" in (params or {}):
        raise ValueError("Set class_weight, not weight in loss_params.")
    return kind(**({} if weight is None else {"weight": weight}), **(params or {}))
