"""Print, as Markdown, how often the 95% intervals of reports hold the true score.

Run as ``python -m benchmarks.studies.intervals``. Each cell is from 1,000 simulated tests, and
gives the coverage of a plain percentile bootstrap over the groups in brackets.
"""

import numpy as np

import sk_hsi as hsi
from sk_hsi.metrics._intervals import rms_interval, share_interval

N_TESTS, N_GROUPS = 1000, (3, 5, 10, 30, 100)
# The true score, and how to draw each group's chance of being right.
ACCURACIES = {
    "OA 70%, groups differ a little": (0.7, lambda rng, n: rng.beta(14, 6, n)),
    "OA 70%, groups differ widely": (0.7, lambda rng, n: rng.beta(1.4, 0.6, n)),
    "OA 95%, a few poor groups": (0.95, lambda rng, n: rng.beta(3.8, 0.2, n)),
    "OA 90%, groups fail as a whole": (0.9, lambda rng, n: 1.0 * (rng.random(n) < 0.9)),
}
# How to draw each group's offset. With noise of 1 in each row, the true RMSEP is the root of 2.
OFFSETS = {
    "RMSEP, normal offsets": lambda rng, n: rng.normal(size=n),
    "RMSEP, heavy-tailed offsets": lambda rng, n: rng.laplace(0, 0.5**0.5, n),
}


def unequal_groups(rng, n_groups):
    """Return each row's group. Of ten groups, the largest is some 20 times the smallest."""
    return np.repeat(range(n_groups), np.ceil(rng.lognormal(3, 1, n_groups)).astype(int))


def bootstrap(rng, values, groups):
    """Return the plain percentile interval of the mean."""
    sums, sizes = np.bincount(groups, values), np.bincount(groups)
    drawn = rng.integers(len(sizes), size=(400, len(sizes)))
    return np.quantile(sums[drawn].sum(axis=1) / sizes[drawn].sum(axis=1), [0.025, 0.975])


def one_test(rng, name, n_groups):
    """Return the true score, our interval and the bootstrap's."""
    groups = unequal_groups(rng, n_groups)
    if name in ACCURACIES:
        true, chances = ACCURACIES[name]
        right = rng.random(len(groups)) < chances(rng, n_groups)[groups]
        return true, share_interval(right, groups), bootstrap(rng, right, groups)
    if name in OFFSETS:
        errors = OFFSETS[name](rng, n_groups)[groups] + rng.normal(size=len(groups))
        return 2**0.5, rms_interval(errors, groups), bootstrap(rng, errors**2, groups) ** 0.5
    first, second = rng.random((2, len(groups))) < rng.beta(7, 3, (2, n_groups))[:, groups]
    labels = np.ones(len(groups), int)
    reports = (hsi.accuracy_report(labels, 1 * one, groups=groups) for one in (first, second))
    return 0, hsi.compare_reports(*reports).interval, bootstrap(rng, 1.0 * first - second, groups)


def main():
    """Print a row for each kind of test."""
    print("| Groups | " + " | ".join(map(str, N_GROUPS)) + " |")
    print("|---" * (len(N_GROUPS) + 1) + "|")
    for name in [*ACCURACIES, *OFFSETS, "Difference of two equal classifiers"]:
        rng, cells = np.random.default_rng(0), []
        for n_groups in N_GROUPS:
            tests = (one_test(rng, name, n_groups) for _ in range(N_TESTS))
            held = [[one[0] <= true <= one[1] for one in both] for true, *both in tests]
            ours, plain = np.mean(held, axis=0)
            cells.append(f"{ours:.0%} ({plain:.0%})")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
