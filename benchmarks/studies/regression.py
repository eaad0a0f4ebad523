"""Print, as Markdown, the errors of SpectralRegressor and of tuned PLS on real spectra.

Run as ``python -m benchmarks.studies.regression``, with the tables in SK_HSI_DATA/nir_regression.
The tuned PLS takes the pretreatment and the number of components with the least error on folds of
the training rows. Add the word ``corn`` for the twelve small corn tables instead.
"""

import sys

import numpy as np
from sklearn.pipeline import make_pipeline

import sk_hsi as hsi

from ..data import FOLDER

TABLES = ["wheat_kernels", "tecator_fat", "soil_Nt", "soil_Ciso", "soil_CEC", "soil_moisture"]


def published_tables():
    """Yield each table's name, spectra, values, test folds (-1 only trains) and groups."""
    for name in TABLES:
        with np.load(FOLDER / "nir_regression" / f"derived_{name}.npz") as table:
            groups = table["fold"] if name == "soil_moisture" else None
            yield name, table["X"], table["y"], table["fold"], groups


def corn_tables():
    """Yield the same for each instrument and quantity, with four random folds."""
    with np.load(FOLDER / "nir_regression" / "derived_corn_three_instruments.npz") as table:
        folds = np.random.default_rng(1).permutation(80) % 4
        for instrument in ("m5", "mp5", "mp6"):
            for name, y in zip(table["targets"], table["y"].T, strict=True):
                yield f"{instrument} {name}", table[instrument], y, folds, None


def tuned_pls(X, y, groups):
    """Return the best of PLS on the spectra or a derivative of them, followed by SNV or not."""
    models = []
    for scatter in ([], [hsi.SNV()]):
        for deriv in range(3):
            steps = [*([hsi.SavitzkyGolay(deriv=deriv)] if deriv else []), *scatter]
            model = make_pipeline(*steps, hsi.PLSRegressor())
            models.append(model.fit(X, y, plsregressor__groups=groups))
    return min(models, key=lambda model: model[-1].rmsecv_.min())


def main():
    """Print a row for each table."""
    print("| Table | Tuned PLS | SpectralRegressor | Ratio | Within the 90% interval |")
    print("|---" * 5 + "|")
    ratios = []
    for name, X, y, folds, groups in corn_tables() if "corn" in sys.argv else published_tables():
        errors, covered = [], []
        for fold in np.unique(folds[folds >= 0]):
            test = folds == fold
            training = X[~test], y[~test], None if groups is None else groups[~test]
            ours = hsi.SpectralRegressor().fit(*training)
            errors.append([one.predict(X[test]) - y[test] for one in (tuned_pls(*training), ours)])
            low, high = ours.predict_interval(X[test]).T
            covered.extend((low <= y[test]) & (y[test] <= high))
        pls, own = np.sqrt((np.hstack(errors) ** 2).mean(axis=1))
        ratios.append(own / pls)
        print(f"| {name} | {pls:.3g} | {own:.3g} | {own / pls:.2f} | {np.mean(covered):.0%} |")
    print(f"| Geometric mean | | | {np.exp(np.log(ratios).mean()):.2f} | |")


if __name__ == "__main__":
    main()
