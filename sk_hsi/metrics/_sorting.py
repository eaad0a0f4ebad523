"""What a sorter loses and what it lets through, once some classes are named as good."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from .._utils._text import first_few, plain_data, plural
from ..core._classes import UNKNOWN
from ._text import aligned, cell


def good_labels(good: Iterable[object], names: Mapping[Any, str]) -> list[Any]:
    """Return the labels of classes that are given by name, in any case, or else by label."""
    known = {label: name for label, name in names.items() if name != UNKNOWN}
    labels = []
    for one in good:
        by_label = [label for label in known if str(label) == str(one)]
        by_name = [k for k, name in known.items() if name.casefold() == str(one).strip().casefold()]
        if not (found := (by_name if isinstance(one, str) else []) or by_label):
            raise ValueError(
                f"The good class {one!r} is not one of: {first_few(known.values(), 20)}."
            )
        labels += found
    return list(dict.fromkeys(labels))


@dataclass(frozen=True)
class Sorting:
    """The two errors of a sorter that ejects all that it does not call good.

    What the model masks is not seen, so it passes.
    """

    good: list[str]
    unit: str
    n_product: int
    n_lost: int
    n_defects: int
    n_passed: int

    @property
    def product_lost(self) -> float:
        """The share of the good that was ejected, as a defect or as unknown."""
        return self.n_lost / self.n_product if self.n_product else np.nan

    @property
    def defects_passed(self) -> float:
        """The share of all else that was called good, or missed."""
        return self.n_passed / self.n_defects if self.n_defects else np.nan

    def to_dict(self) -> dict[str, Any]:
        """Return the counts and the shares, with None for NaN."""
        shares = {"product_lost": self.product_lost, "defects_passed": self.defects_passed}
        return plain_data(asdict(self) | shares)


def sorting_table(sorting: Sorting) -> str:
    """Return the two errors as text."""
    errors = [
        ("Product lost", sorting.n_lost, sorting.n_product, sorting.product_lost),
        ("Defects passed", sorting.n_passed, sorting.n_defects, sorting.defects_passed),
    ]
    rows = [[name, f"{n:,} of {of:,}", cell(share, ".1%")] for name, n, of, share in errors]
    return aligned(
        [[f"Good: {'; '.join(sorting.good)}", plural(sorting.unit).title(), "Share"], *rows]
    )
