"""Print, as Markdown, the RMSEP of corn models on two other instruments, before and after transfer.

Run as ``python -m benchmarks.studies.transfer [SAMPLES]``. Each draw holds out 20 of the 80
samples. PLS is fitted on the other 60 as m5 measured them, and the transfer on some of those 60.
"""

import sys
from collections import defaultdict

import numpy as np

import sk_hsi as hsi

from ..data import _arrays

N_DRAWS, N_TEST = 20, 20


def draw(corn, seed, n_samples):
    """Yield the name of each way to predict, and its RMSEP for each target."""
    test, train = np.split(np.random.default_rng(seed).permutation(len(corn["y"])), [N_TEST])
    home, both = corn["m5"], train[:n_samples]
    models = [hsi.PLSRegressor().fit(home[train], y) for y in corn["y"][train].T]

    def rmsep(X):
        predicted = np.column_stack([model.predict(X) for model in models])
        return np.sqrt(np.mean((predicted - corn["y"][test]) ** 2, axis=0))

    yield "m5, at home", rmsep(home[test])
    for name in ("mp5", "mp6"):
        new = corn[name]
        yield f"{name}, as it is", rmsep(new[test])
        offset = (home[both] - new[both]).mean(axis=0)
        yield f"{name}, mean difference added", rmsep(new[test] + offset)
        transfer = hsi.CalibrationTransfer().fit(new[both], home[both])
        yield f"{name}, `CalibrationTransfer`", rmsep(transfer.transform(new[test]))


def main(n_samples=20):
    if (corn := _arrays("nir_regression/derived_corn_three_instruments.npz")) is None:
        sys.exit("The corn spectra are not in SK_HSI_DATA.")
    errors = defaultdict(list)
    for seed in range(N_DRAWS):
        for name, error in draw(corn, seed, n_samples):
            errors[name].append(error)
    print("| Instrument |", " | ".join(corn["targets"]), "|\n|---|---|---|---|---|")
    for name, rows in errors.items():
        cells = map("{:.3f} ± {:.3f}".format, np.mean(rows, axis=0), np.std(rows, axis=0))
        print(f"| {name} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
