"""Print, as Markdown, the score of eight bands from each selector, on held-out groups.

Run as ``python -m benchmarks.studies.wavelengths``. Add ``sequential`` to include scikit-learn's
SequentialFeatureSelector, which takes minutes, and name data sets to run only those.
"""

import sys
import time

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupKFold
from sklearn.preprocessing import FunctionTransformer

import sk_hsi as hsi

from ..data import _arrays, available, choose, enmap_tiles, houston_spectra, pines_pixels

N_BANDS = 8


def _enmap():
    return (tiles := enmap_tiles()) and hsi.labelled_pixels(*tiles)


def _values(name):
    stored = _arrays(f"nir_regression/derived_{name}.npz")
    return stored and (stored["X"], stored["y"], stored["fold"])


LOADERS = {
    "pines": pines_pixels,
    "houston": houston_spectra,
    "enmap": _enmap,
    "tecator": lambda: _values("tecator_fat"),
    "wheat": lambda: _values("wheat_kernels"),
    "soil": lambda: _values("soil_moisture"),
}


def measure(selector, model, X, y, groups):
    """Return the mean score over up to five folds, and the selector's CPU time for one."""
    scores, seconds = [], []
    for train, test in GroupKFold(min(len(np.unique(groups)), 5)).split(X, y, groups):
        start = time.process_time()
        kept = selector.fit(X[train], y[train]).transform(X)
        seconds.append(time.process_time() - start)
        scores.append(model.fit(kept[train], y[train]).score(kept[test], y[test]))
    return f"{np.mean(scores):.3f} ({np.median(seconds):.3f} s)"


def main(words):
    """Print a row for each data set: accuracy for classes, and R squared for values."""
    (names,) = choose([word for word in words if word != "sequential"], LOADERS)
    print("| Data | All bands | WavelengthSelector | ImportanceSelector | Sequential |")
    print("|---" * 5 + "|")
    for name, (X, y, groups) in available(LOADERS, names):
        by_class = y.dtype.kind != "f"
        model = LinearDiscriminantAnalysis() if by_class else LinearRegression()
        peer = SequentialFeatureSelector(model, n_features_to_select=N_BANDS, cv=3)
        selectors = [
            FunctionTransformer(),
            hsi.WavelengthSelector(N_BANDS),
            hsi.ImportanceSelector(N_BANDS, max_samples=2000) if by_class else None,
            peer if "sequential" in words else None,
        ]
        X = np.asarray(X, float)
        cells = [measure(one, model, X, y, groups) if one else "-" for one in selectors]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
