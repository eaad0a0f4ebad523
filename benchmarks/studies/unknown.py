"""Print, as Markdown, the false alarms and catches of OpenSetClassifier on simulated trays.

Run as ``python -m benchmarks.studies.unknown``. Each row is the mean of 20 draws of training trays.
"""

import numpy as np
from sklearn.dummy import DummyClassifier

import sk_hsi as hsi

N_TRAYS, N_VARIETIES, N_DRAWS = 90, 3, 20


def mean_spectra(batch_effect):
    """Return each object's mean spectrum, class and tray."""
    options = {"n_bands": 112, "shape": (64, 64), "radius": 4, "random_state": 0}
    made = hsi.make_trays(N_TRAYS, n_foreign=1, batch_effect=batch_effect, **options)
    rows = [
        (np.asarray(cube)[ids == n].mean(axis=0), labels[ids == n][0], tray)
        for tray, (cube, ids, labels) in enumerate(
            zip(made.cubes, made.objects, made.labels, strict=True)
        )
        for n in range(1, ids.max() + 1)
    ]
    return map(np.array, zip(*rows, strict=True))


def main():
    """Print a row for each size of batch effect and of training set."""
    print("| Batch effect | Trays x nuts | Alarms at 1% | Worst draw | Alarms at 5% | Caught |")
    print("|---" * 6 + "|")
    rng = np.random.default_rng(0)
    for batch_effect in (1, 3):
        X, y, tray = mean_spectra(batch_effect)
        good = y <= N_VARIETIES
        for n_trays, n_nuts in ((6, 6), (12, 3), (12, 12)):
            found = []
            for _ in range(N_DRAWS):
                # The varieties take turns, so consecutive trays hold all of them.
                chosen = (rng.integers(N_TRAYS) + np.arange(n_trays)) % N_TRAYS
                rows = np.concatenate([np.flatnonzero(good & (tray == t))[:n_nuts] for t in chosen])
                models = (
                    hsi.OpenSetClassifier(DummyClassifier(), false_alarm_rate=rate)
                    for rate in (0.01, 0.05)
                )
                strict, lax = (m.fit(X[rows], y[rows], tray[rows]).predict(X) < 0 for m in models)
                new = good & ~np.isin(tray, chosen)
                found.append([strict[new].mean(), lax[new].mean(), strict[~good].mean()])
            at_1, at_5, caught = np.transpose(found)
            cells = [f"{v:.1%}" for v in (at_1.mean(), at_1.max(), at_5.mean(), caught.mean())]
            print(f"| {batch_effect} | {n_trays} x {n_nuts} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
