"""The curves from which a number of components was chosen."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils.validation import check_is_fitted

from ..core._blocks import Array
from ..reduction import ComponentSelector, SpectralDivision
from ._figures import literal, new_figure

# The label and scale of each strategy's axis.
AXES = {
    "eigenvalues": ("Eigenvalue", "log"),
    "entropy": ("Deviation of local entropy", "linear"),
    "signatures": ("Share between classes", "linear"),
    "separability": ("-ln(1 - mean separability / 2)", "linear"),
}


def _selectors(model: Any, region: str = "") -> Iterator[tuple[str, ComponentSelector]]:
    """Yield each selector within a fitted model, after the name of its spectral region."""
    if isinstance(model, ComponentSelector):
        check_is_fitted(model, "curve_")
        yield region, model
    elif isinstance(model, SpectralDivision):
        check_is_fitted(model, "reducers_")
        for name, reducer in model.reducers_.items():
            yield from _selectors(reducer, f"{name} ")
    elif isinstance(model, list | tuple | Pipeline):
        for part in model:
            yield from _selectors(part, region)
    elif isinstance(model, FeatureUnion):
        yield from _selectors(model.transformer_list, region)
    else:
        for name in {"best_estimator_", "selector_", "estimator_"} & set(dir(model)):
            yield from _selectors(getattr(model, name), region)


class SelectionDisplay:
    """Each curve that a `ComponentSelector` decided from, with its cut.

    Parameters
    ----------
    curves : sequence of ndarray
    cuts : sequence of int
        How many components were kept.
    strategies : sequence of str
    names : sequence of str
        The reducers' names, for the titles.

    Attributes
    ----------
    figure_ : matplotlib Figure

    Examples
    --------
    >>> import sk_hsi as hsi
    >>> selector = hsi.ComponentSelector().fit(hsi.to_pixels(hsi.load_indian_pines().cube))
    >>> hsi.SelectionDisplay.from_estimator(selector).figure_.axes[0].get_ylabel()
    'Eigenvalue'
    """

    def __init__(
        self,
        curves: Sequence[Array],
        cuts: Sequence[int],
        strategies: Sequence[str],
        names: Sequence[str],
    ) -> None:
        self.curves = curves
        self.cuts = cuts
        self.strategies = strategies
        self.names = names

    @classmethod
    def from_estimator(cls, selector: Any, figure: Any = None) -> Self:
        """Draw a fitted `ComponentSelector`, a list of them, or those within a model.

        That may be a pipeline, a search, a `SpectralDivision` or a `ReduceAndClassify`.
        """
        found = list(_selectors(selector))
        if not found:
            raise ValueError(f"Found no ComponentSelector in this {type(selector).__name__}.")
        return cls(
            [step.curve_ for _, step in found],
            [step.n_components_ for _, step in found],
            [step.strategy_ for _, step in found],
            [region + type(step.reducer_).__name__ for region, step in found],
        ).plot(figure)

    def plot(self, figure: Any = None) -> Self:
        """Draw on a new figure, or on the one given."""
        cols = min(len(self.curves), 4)
        rows = -(-len(self.curves) // cols)
        self.figure_ = new_figure(figure, (max(3.6 * cols, 5), 3.2 * rows))
        panels = zip(self.curves, self.cuts, self.strategies, self.names, strict=True)
        for place, (curve, cut, strategy, name) in enumerate(panels, 1):
            axes = self.figure_.add_subplot(rows, cols, place)
            numbers, (label, scale) = np.arange(1, len(curve) + 1), AXES[strategy]
            axes.plot(numbers, curve, ".-", color="0.65")
            axes.plot(numbers[:cut], curve[:cut], ".-", color="C0")
            axes.axvline(cut + 0.5, color="C3", linestyle="--", linewidth=1)
            axes.set(xlabel="Component", ylabel=label, yscale=scale if curve.any() else "linear")
            axes.set_title(f"{literal(name)}, {strategy}: {cut} kept", fontsize="medium")
            axes.locator_params(axis="x", integer=True)
        return self
