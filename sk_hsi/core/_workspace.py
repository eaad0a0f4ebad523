"""Where computed strips of images wait, within a budget of memory."""

import math
import threading
import weakref
from collections import OrderedDict
from typing import Any, Self

# Charged on top of each strip, so that tiny ones cannot grow the accounts without bound.
ENTRY_BYTES = 2**14


class Workspace:
    """Decides how large a strip is, and evicts the least recently used ones.

    Strips are stored on their image, so they are freed with it. The workspace keeps the accounts.
    While it is open as a context it also holds on to derived images, so that successive calls of
    one fitted pipeline find the statistics that the first call measured.

    Parameters
    ----------
    strip_values : int
        How many values of the original cube make a strip.
    max_bytes : int
        The budget for all strips.
    """

    def __init__(self, strip_values: int, max_bytes: int) -> None:
        self.strip_values = strip_values
        self.max_bytes = max_bytes
        self._held: list[object] | None = None
        self._sizes: OrderedDict[tuple[weakref.ref[Any], int], int] = OrderedDict()
        self._total = 0
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        self._held = []
        return self

    def __exit__(self, *error: object) -> None:
        self._held = None

    def hold(self, image: object) -> None:
        """Keep an image alive for as long as the workspace is open."""
        if self._held is not None:
            self._held.append(image)

    def use(self, image: Any, number: int, n_bytes: int) -> None:
        """Note that an image's strip was just used, and make room for it."""
        key = (weakref.ref(image), number)
        n_bytes += ENTRY_BYTES
        with self._lock:
            self._total += n_bytes - self._sizes.pop(key, 0)
            self._sizes[key] = n_bytes
            while self._total > self.max_bytes and len(self._sizes) > 1:
                (reference, oldest), size = self._sizes.popitem(last=False)
                self._total -= size
                if (owner := reference()) is not None:
                    owner.forget(oldest)


SHARED = Workspace(strip_values=2**26, max_bytes=2**31)
# The stages of a larger cube would push each other out of any cache, so it gets a small one.
LARGE_CUBE = 2**27
STREAMED = Workspace(strip_values=2**22, max_bytes=2**27)


def default_workspace(shape: tuple[int, ...]) -> Workspace:
    """Return the workspace for a cube of this shape."""
    return SHARED if math.prod(shape) <= LARGE_CUBE else STREAMED
