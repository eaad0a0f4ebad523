"""The 27 pipelines of the potato study."""

from collections.abc import Mapping
from typing import Any

from imblearn.pipeline import Pipeline
from sklearn.decomposition import PCA

from ..cleaning import (
    BackgroundRemover,
    COPODOutlierRemover,
    DeadPixelRepair,
    DropRows,
    RXDOutlierRemover,
    SOSOutlierRemover,
    SpikeRemover,
)
from ..core import Pixelwise
from ..preprocessing import SNV, SavitzkyGolay, WaveletDenoiser
from ..reduction import MNFDenoiser, SRDBinner, SSSWBinner


def preprocessing_grid(
    classifier: Any, *, background: bool = False
) -> tuple[Pipeline, dict[str, list[Any]]]:
    """Return the potato study's pipeline, and its grid of 27 candidates.

    Dead elements and spikes are always repaired, and SNV always applied. The grid chooses among
    three outlier steps, three denoisers and three reductions. It takes `Pixels`.

    Parameters
    ----------
    classifier : classifier
        The last step.
    background : bool, default=False
        Mask the background, for objects on a belt.

    Returns
    -------
    pipeline : imblearn.pipeline.Pipeline
    grid : dict

    References
    ----------
    Schliebitz, Tapken and Atzmueller, LWDA 2023. Outliers are repaired as well as dropped from
    training, so that every test pixel is scored.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sk_hsi import preprocessing_grid
    >>> pipeline, grid = preprocessing_grid(GaussianNB())
    >>> {step: len(choices) for step, choices in grid.items()}
    {'outliers': 3, 'denoise': 3, 'reduce': 3}
    """
    pipeline = Pipeline(
        [
            ("dead", DeadPixelRepair()),
            ("spikes", SpikeRemover("sdf")),
            ("background", BackgroundRemover() if background else "passthrough"),
            ("outliers", RXDOutlierRemover()),
            ("denoise", MNFDenoiser()),
            ("scatter", SNV()),
            ("reduce", SRDBinner()),
            ("drop", DropRows()),
            ("classifier", classifier),
        ]
    )
    grid: dict[str, list[Any]] = {
        "outliers": [RXDOutlierRemover(), SOSOutlierRemover(), COPODOutlierRemover()],
        "denoise": [MNFDenoiser(), WaveletDenoiser(axis="spatial"), SavitzkyGolay()],
        "reduce": [SRDBinner(), Pixelwise(PCA(0.998)), SSSWBinner()],
    }
    return pipeline, grid


def preprocessing_space(
    classifier: str | Mapping[str, Any], *, background: bool = False
) -> dict[str, Any]:
    """Return the 27 pipelines of `preprocessing_grid` as a space of plain data.

    Parameters
    ----------
    classifier : str or dict
        The last step, as a space names it: a name, or a dict of ``step`` and parameters.
    background : bool, default=False
        Mask the background, for objects on a belt.

    Returns
    -------
    dict
        As from `read_space`, for `holdout_search`.

    References
    ----------
    Schliebitz, Tapken and Atzmueller, LWDA 2023.

    Examples
    --------
    >>> from sk_hsi import preprocessing_space
    >>> preprocessing_space("GaussianNB")["pipeline"][0]["outliers"]
    ['RXDOutlierRemover', 'SOSOutlierRemover', 'COPODOutlierRemover']
    """
    stages = {
        "dead": "DeadPixelRepair",
        "spikes": {"step": "SpikeRemover", "method": "sdf"},
        **({"background": "BackgroundRemover"} if background else {}),
        "outliers": ["RXDOutlierRemover", "SOSOutlierRemover", "COPODOutlierRemover"],
        "denoise": ["MNFDenoiser", {"step": "WaveletDenoiser", "axis": "spatial"}, "SavitzkyGolay"],
        "scatter": "SNV",
        "reduce": ["SRDBinner", {"step": "PCA", "n_components": 0.998}, "SSSWBinner"],
        "drop": "DropRows",
        "classifier": classifier,
    }
    return {"format": 1, "pipeline": [stages]}
