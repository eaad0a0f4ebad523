"""Values as short text, and as plain data for JSON."""

import math
from collections.abc import Collection, Iterable, Mapping
from typing import Any


def short_name(value: Any) -> str:
    """Return a value, such as an estimator, as one line."""
    return " ".join(str(value).split())


def plural(noun: str, ending: str = "s") -> str:
    """Return the plural of what a report counts.

    >>> plural("pixel"), plural("test spectrum")
    ('pixels', 'test spectra')
    """
    return noun.removesuffix("um") + "a" if noun.endswith("spectrum") else noun + ending


def first_few(names: Iterable[str], most: int = 5) -> str:
    """List some names.

    >>> first_few("abc", 2)
    'a, b, ...'
    """
    names = list(names)
    return ", ".join(names if len(names) <= most else [*names[:most], "..."])


def plain_data(value: Any) -> Any:
    """Turn arrays into lists, NaN and infinity into None, and other objects into strings."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(plain_data(key)): plain_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain_data(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, int | None) else str(value)


def number_ranges(numbers: Collection[int]) -> str:
    """Shorten a sorted list.

    >>> number_ranges([0, 1, 2, 7])
    '0-2, 7'
    """
    known = set(numbers)
    starts, ends = ([n for n in numbers if n + step not in known] for step in (-1, 1))
    return ", ".join(f"{a}" if a == b else f"{a}-{b}" for a, b in zip(starts, ends, strict=True))
