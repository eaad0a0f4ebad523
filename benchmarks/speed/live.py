"""Lines a second, and latency, of LineScanSorter on a simulated belt of 320 x 224 counts.

Run it with ``python -m benchmarks.speed.live``.
"""

import time

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

import sk_hsi as hsi

# About 100 nuts of 22 pixels across in 400 lines, which cover 30% of the belt.
BELT = {"n_objects": 100, "shape": (400, 320), "radius": 11, "n_bands": 224, "mixed": True}
PASSES = 10


def models():
    yield (
        "BackgroundRemover, SNV, PLS-DA, vote",
        make_pipeline(
            hsi.BackgroundRemover(min_size=10), hsi.SNV(), hsi.ObjectVote(hsi.PLSDAClassifier())
        ),
    )
    for pooler in (hsi.ObjectVote, hsi.ObjectMean):
        inner = make_pipeline(hsi.SNV(), pooler(hsi.PLSDAClassifier()))
        name = f"ObjectFinder, unknown, SNV, PLS-DA, {pooler.__name__}"
        yield name, make_pipeline(hsi.ObjectFinder(), hsi.OpenSetClassifier(inner))


def sort(sorter, raw, height, passes):
    """Return the seconds of each call, and how many lines after its end each object came."""
    seconds, tables = [], []
    for _ in range(passes):
        for top in range(0, len(raw), height):
            lines = raw[top] if height == 1 else raw[top : top + height]
            start = time.perf_counter()
            table = sorter.push(lines)
            seconds.append(time.perf_counter() - start)
            if len(table):
                tables.append((sorter.n_lines, table))
    sorter.flush()
    delays = pd.concat([n_lines - table["bottom"] for n_lines, table in tables])
    return np.array(seconds), delays


def main():
    trays = hsi.make_trays(2, touching=0.1, random_state=0, **BELT)
    X, y, _ = hsi.labelled_pixels(trays.cubes[0], trays.labels[0])
    raw = np.ascontiguousarray(trays.raw[1].data)
    print(f"Objects cover {np.mean(trays.objects[1] > 0):.0%} of the belt.\n")
    print(
        "| Model | Block | Lines a second | Call, 99% | Lines after an object's end, 50% and 99% |"
    )
    print("|---|---|---|---|---|")
    for name, model in models():
        sorter = hsi.LineScanSorter(model.fit(X, y), white=trays.white[1], dark=trays.dark[1])
        for height in (1, 16):
            sort(sorter, raw, height, 1)
            seconds, delays = sort(sorter, raw, height, PASSES)
            speed, slow = PASSES * len(raw) / seconds.sum(), np.quantile(seconds, 0.99)
            late = f"{delays.median():.0f} and {delays.quantile(0.99):.0f}"
            print(
                f"| {name} | {height} | {speed:,.0f} | {slow * 1e3:.2f} ms | {late} |", flush=True
            )


if __name__ == "__main__":
    main()
