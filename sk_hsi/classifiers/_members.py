"""The members that `SpectralSpatialClassifier` blends, and which of them the folds admit."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from ..core._blocks import Array
from ._discriminant import discriminant_scores
from ._kernel_ridge import EVEN, NARROW, WIDE, Kernel, Ridge, blend_weights, ridge_scores

DISCRIMINANT = "discriminant"
# A view, and a kernel, None for a linear ridge, or DISCRIMINANT.
Member = tuple[str, Kernel | str | None]
# A view, its weight, and a ridge or a discriminant.
Fitted = tuple[str, float, Ridge]

SPECTRAL_VIEWS = ("bands", "components", "shape")
KINDS: dict[str, list[Kernel | str | None]] = {
    "bands": [WIDE, None, NARROW],
    "components": [WIDE, DISCRIMINANT],
    "shape": [DISCRIMINANT],
    "texture": [EVEN, DISCRIMINANT],
}
FALLBACK = [("bands", WIDE), ("bands", NARROW)]
# The member that a change of light or of the day disturbs least.
STEADIEST = ("shape", DISCRIMINANT)
# Below this error, folds within an image rank the members by a handful of pixels.
SOLVED = 0.02
# Errors that differ by less than this count as equal.
TIE = 0.005


def members_of(views: Collection[str]) -> list[Member]:
    """Return the members that are tried on these views. A smoothed view gets the wide kernel."""
    return [(view, kind) for view in views for kind in KINDS.get(view, [WIDE])]


def blended_scores(views: Mapping[str, Array], members: Sequence[Fitted]) -> Array:
    """Return the weighted sum of the members' scores."""
    return np.sum(
        [
            weight
            * (discriminant_scores if "slopes" in model else ridge_scores)(views[name], model)
            for name, weight, model in members
        ],
        axis=0,
    )


def member_weights(
    members: Sequence[Member], scores: Array, classes: Array, *, across_images: bool, spatial: bool
) -> Array:
    """Weigh the members by their scores on the held-out rows.

    ``across_images`` says that the folds held out whole images, and ``spatial`` that the spatial
    views may be used.
    """
    if len(np.unique(classes)) < 2:
        # The folds cannot show that smoothing is safe, and it would erase small structures.
        return np.array([member in FALLBACK for member in members], float)
    wrong = scores.argmax(axis=2) != classes
    errors = dict(zip(members, wrong.mean(axis=1), strict=True))
    # These extrapolate badly, so each is used only if it beats the wide kernel.
    admitted = [m for m in members if m[1] not in (None, NARROW) or errors[m] < errors[m[0], WIDE]]
    spectral = [m for m in admitted if m[0] in SPECTRAL_VIEWS]
    least = min(errors[m] for m in spectral)
    if not spatial:
        admitted = spectral
    if not across_images and least < SOLVED:
        # Such folds say nothing about a new image, where the simplest member is the safest.
        admitted = spectral
        if errors.get(STEADIEST, 1) <= least + TIE:
            missed = np.bincount(classes, wrong[members.index(STEADIEST)])
            # A rare class hardly shows in the overall error.
            if (missed <= 5 * SOLVED * np.bincount(classes)).all():
                admitted = [STEADIEST]
    weights, chosen = np.zeros(len(members)), [members.index(m) for m in admitted]
    weights[chosen] = blend_weights(scores[chosen], classes)
    return weights
