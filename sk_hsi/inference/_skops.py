"""Import skops quickly.

To list what it trusts, skops imports all of scikit-learn, and searches every loaded module for each
of SciPy's special functions. That takes far longer than loading and applying a small model.
"""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

import scipy.special
import sklearn.utils
from sklearn.pipeline import Pipeline

from ..core._record import SCALERS
from ._trust import type_name

# Most models hold no other estimator of scikit-learn's.
USUAL_ESTIMATORS = (Pipeline, *SCALERS)

_importing = threading.Lock()


def whole_skops() -> ModuleType:
    """Import skops without torch and Dask, which would take longer than all the rest.

    skops walks through scikit-learn's packages for estimators, and passes over those that fail to
    import. Two that hold none adapt those libraries, so they are hidden meanwhile.
    """
    adapters = {f"sklearn.externals.array_api_compat.{name}" for name in ("torch", "dask")}
    with _importing:
        hidden: dict[str, Any] = dict.fromkeys(adapters - sys.modules.keys())
        sys.modules.update(hidden)
        try:
            return import_module("skops.io")
        finally:
            for name in hidden:
                sys.modules.pop(name, None)


@contextmanager
def _replaced(module: ModuleType, name: str, value: object) -> Iterator[None]:
    namespace = vars(module)
    before = {name: namespace[name]} if name in namespace else {}
    namespace[name] = value
    try:
        yield
    finally:
        del namespace[name]
        namespace.update(before)


def _usual_estimators() -> list[tuple[str, type]]:
    return [(kind.__name__, kind) for kind in USUAL_ESTIMATORS]


@cache
def _strict_skops() -> ModuleType:
    """Import a private copy of skops that trusts only the usual estimators, and nothing of SciPy.

    It makes every check that the whole one makes. It is taken out of ``sys.modules`` again, so
    any other import of skops gives the whole one.
    """
    with _importing:
        if "skops.io" in sys.modules:
            return import_module("skops.io")
        try:
            with (
                _replaced(sklearn.utils, "all_estimators", _usual_estimators),
                _replaced(scipy.special, "__dir__", list),
            ):
                return import_module("skops.io")
        finally:
            for name in list(sys.modules):
                if name.partition(".")[0] == "skops":
                    del sys.modules[name]


def skops_for(names: set[str]) -> ModuleType:
    """Return a skops that knows whether it trusts each of these types."""
    stock = {name for name in names if name.startswith(("sklearn.", "scipy."))}
    return _strict_skops() if stock <= set(map(type_name, USUAL_ESTIMATORS)) else whole_skops()
