"""Let steps that a search fits on the same rows share work, such as a kernel or a table's bins."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass
class SharedWork:
    """What steps of one class keep for each other while they are fitted, in turn, on the same data.

    Each step must come out as it would have if fitted alone.

    Attributes
    ----------
    steps : sequence of estimators
        All of the steps, unfitted.
    """

    steps: Sequence[Any]
    _kept: dict[Hashable, Any] = field(default_factory=dict)

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return ``compute()``, or the value of the last call if that had the same key.

        The key holds the parameters that the value depends on. Only one value is kept, so memory
        does not grow with the number of steps.
        """
        if key not in self._kept:
            self._kept.clear()
            self._kept[key] = compute()
        return self._kept[key]


_offer: ContextVar[tuple[object, SharedWork] | None] = ContextVar("shared_work", default=None)


@contextmanager
def offering(step: object, work: SharedWork) -> Iterator[None]:
    """Offer the work to this very step. An estimator inside it may be fitted on other rows."""
    token = _offer.set((step, work))
    try:
        yield
    finally:
        _offer.reset(token)


def shared_work(step: object) -> SharedWork:
    """Return the work that a step shares in ``fit``; outside a search, it shares with no other.

    Examples
    --------
    >>> first, second = object(), object()
    >>> work = SharedWork([first, second])
    >>> with offering(first, work):
    ...     shared_work(first).get("bins", lambda: 256)
    256
    >>> with offering(second, work):
    ...     shared_work(second).get("bins", lambda: 0), shared_work(first).get("bins", lambda: 0)
    (256, 0)
    """
    offer = _offer.get()
    return offer[1] if offer is not None and offer[0] is step else SharedWork([step])
