"""The real scenes that the benchmarks share. Those from SK_HSI_DATA are None if it lacks them."""

import os
import sys
from pathlib import Path

import numpy as np
from sklearn.model_selection import GroupKFold

import sk_hsi as hsi

FOLDER = Path(os.environ.get("SK_HSI_DATA", ""))


def _arrays(name):
    if not (FOLDER / name).is_file():
        return None
    with np.load(FOLDER / name) as stored:
        return dict(stored)


def pines_pixels(groups="auto"):
    """Return the labelled pixels of Indian Pines, their classes and their groups."""
    scene = hsi.load_indian_pines()
    return hsi.labelled_pixels(scene.cube, scene.labels, groups)


def disjoint_masks():
    """Return the training and the test ground of the published split of Indian Pines."""
    maps = _arrays("indian_pines_splits/derived_disjoint_split.npz")
    return maps and [maps[side] > 0 for side in ("train", "test")]


def houston_spectra():
    """Return the training spectra of Houston 2013, their classes and their regions."""
    stored = _arrays("houston2013_train/derived_houston_train.npz")
    return stored and (stored["X"], stored["y"], stored["group"])


def enmap_tiles():
    """Return the cubes of EnMAP Potsdam, and their label images."""
    if not (paths := sorted(FOLDER.glob("enmap_potsdam/images/*.tif"))):
        return None
    labels = [hsi.read_labels(path.parents[1] / "labels" / path.name) for path in paths]
    return [hsi.read_cube(path) for path in paths], labels


def enmap_folds():
    """Return the labelled pixels of EnMAP Potsdam, their classes, and folds of whole tiles."""
    if (tiles := enmap_tiles()) is None:
        return None
    X, y, groups = hsi.labelled_pixels(*tiles)
    return X, y, list(GroupKFold(5).split(X, y, groups))


def choose(words, *menus):
    """Return the entries of each menu that the words name, or all of it if they name none."""
    known = [name for menu in menus for name in menu]
    if unknown := set(words) - set(known):
        sys.exit(f"{sorted(unknown)} are not among {known}.")
    return [[word for word in words if word in menu] or list(menu) for menu in menus]


def available(loaders, names):
    """Yield each name with its data, and say which are missing."""
    for name in names:
        if (data := loaders[name]()) is None:
            print(f"Skipped {name}: it is not in SK_HSI_DATA.", file=sys.stderr)
        else:
            yield name, data
