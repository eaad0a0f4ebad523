"""Print the tables of docs/diagnosis.md: how much accuracy the diagnosed pipeline wins back.

Run as ``python -m benchmarks.diagnosis [scene ...] [damage ...]``; by default all. ``pines`` and
``enmap`` are skipped unless SK_HSI_DATA names their folder.
"""

import sys

import numpy as np

import sk_hsi as hsi

from .accuracy import DATA
from .damage import KINDS, damage
from .harness import Case

# A loss of fewer points is within the forest's own spread, and no share of it means anything.
LEAST_LOSS = 2


def pines():
    """Return the cubes, and the label images of the training and the test pixels."""
    if not (path := DATA / "indian_pines_splits/derived_disjoint_split.npz").is_file():
        return None
    scene = hsi.load_indian_pines()
    with np.load(path) as maps:
        return [scene.cube], *([scene.labels * (maps[side] > 0)] for side in ("train", "test"))


def potatoes():
    """Train on a ninth of the pixels of 48 simulated potatoes, and test on 48 others."""
    made = hsi.make_potatoes(96, shape=(24, 20), n_bands=112, random_state=0)
    labels, first = np.array(made.labels), (np.arange(96) < 48)[:, None, None]
    ninth = (np.indices(labels.shape[1:]) % 3 == 0).all(axis=0)
    return made.cubes, labels * first * ninth, labels * ~first


def enmap():
    """Train on every other tile, and test on the rest."""
    if not (paths := sorted((DATA / "enmap_potsdam/images").glob("*.tif"))):
        return None
    labels = np.array([hsi.read_labels(path.parents[1] / "labels" / path.name) for path in paths])
    even = (np.arange(len(paths)) % 2 == 0)[:, None, None]
    return [hsi.read_cube(path) for path in paths], labels * even, labels * ~even


SCENES = {"pines": pines, "potatoes": potatoes, "enmap": enmap}


def row(cubes, train, test, kind):
    """Return the defects found, and the accuracy without and with their treatment."""
    damaged = damage(cubes, kind, seed=0)
    diagnosis = hsi.diagnose([c for c, labels in zip(damaged, train, strict=True) if labels.any()])
    fit, held_out = (hsi.labelled_pixels(damaged, list(side))[:2] for side in (train, test))
    forest = hsi.ForestClassifier(random_state=0)
    models = forest, diagnosis.make_pipeline(forest)
    scores = [100 * model.fit(*fit).score(*held_out) for model in models]
    return ", ".join(diagnosis.defects).replace("_", " ") or "nothing", *scores


def cases():
    scene = np.asarray(hsi.load_indian_pines().cube)
    small = hsi.make_potatoes(24, random_state=0).cubes
    yield Case("diagnose: Indian Pines", lambda: hsi.diagnose(scene))
    for n in 72, 720:
        yield Case(f"diagnose: {n} potatoes", lambda n=n: hsi.diagnose(small * (n // 24)))
    line = np.tile(scene[:1], (1, 7, 1))
    for n in 10_000, 100_000:
        cube = np.broadcast_to(line, (n, *line.shape[1:]))
        yield Case(f"diagnose: {n:,} lines of 1015 x 200", lambda cube=cube: hsi.diagnose(cube))


def main(words):
    if unknown := set(words) - {*SCENES, *KINDS}:
        sys.exit(f"{sorted(unknown)} are not among {[*SCENES, *KINDS]}.")
    print("| Scene | Damage | Found | Untreated | Treated | Won back |\n|---|---|---|---|---|---|")
    for name in [word for word in words if word in SCENES] or SCENES:
        if (scene := SCENES[name]()) is None:
            print(f"Skipped {name}: it is not in SK_HSI_DATA.", file=sys.stderr)
            continue
        for kind in ["clean", *([word for word in words if word in KINDS[1:]] or KINDS[1:])]:
            found, untreated, treated = row(*scene, kind)
            if kind == "clean":
                clean = untreated
            loss = clean - untreated
            share = f"{(treated - untreated) / loss:.0%}" if loss >= LEAST_LOSS else ""
            cells = name, kind.replace("_", " "), found, f"{untreated:.1f}", f"{treated:.1f}", share
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
