"""Finding objects. ``python -m benchmarks.speed.objects`` counts those that are found."""

import numpy as np
from scipy import ndimage
from skimage.feature import peak_local_max
from skimage.filters import threshold_otsu
from skimage.segmentation import watershed

import sk_hsi as hsi

from ..harness import Case

TRAYS = {
    "Apart": {},
    "Touching": {"touching": 1, "n_objects": 24},
    "Touching, half of them long": {"touching": 0.5, "long": 0.5},
    "Touching, 3 pixels in radius": {"touching": 0.5, "radius": 3},
    "Bright tray, uneven light": {"touching": 0.5, "tray": "bright", "uneven_light": 0.4},
    "Empty": {"n_objects": 0},
}


def by_hand(cube):
    """Follow scikit-image's recipe: Otsu's threshold and a watershed of the distance map."""
    grey = np.asarray(cube).mean(axis=2)
    mask = grey > threshold_otsu(grey)
    mask = ~mask if mask.mean() > 0.5 else mask
    distance, markers = ndimage.distance_transform_edt(mask), np.zeros(mask.shape, int)
    peaks = peak_local_max(distance, min_distance=4, exclude_border=False)
    markers[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
    return watershed(-distance, markers, mask=mask)


def n_right(truth, ids):
    """Count the objects that overlap a true one by more than 60% of their union."""
    both = np.zeros((truth.max() + 1, ids.max() + 1))
    np.add.at(both, (truth, ids), 1)
    union = both.sum(axis=0) + both.sum(axis=1, keepdims=True) - both
    return (both > 0.6 * union)[1:, 1:].sum()


def main():
    print("| Simulated trays | Objects | `find_objects`: found, right | scikit-image |")
    print("|---|---|---|---|")
    for name, settings in TRAYS.items():
        made = hsi.make_trays(8, random_state=1, **settings)
        cells = [name, sum(truth.max() for truth in made.objects)]
        for find in (hsi.find_objects, by_hand):
            found = [find(cube) for cube in made.cubes]
            right = sum(map(n_right, made.objects, found))
            cells.append(f"{sum(ids.max() for ids in found)}, {right}")
        print("|", " | ".join(map(str, cells)), "|")


def cases():
    settings = {"shape": (400, 320), "n_bands": 224, "radius": 8, "touching": 0.3}
    cube = np.asarray(hsi.make_trays(1, n_objects=100, random_state=0, **settings).cubes[0])
    finder = hsi.ObjectFinder().fit(hsi.to_pixels(cube))
    peers = {"scikit-image": lambda: by_hand(cube)}
    yield Case("Find 100 objects in 400 x 320 x 224", lambda: hsi.find_objects(cube), peers)
    yield Case("The same with a fitted ObjectFinder", lambda: finder.object_ids(cube), peers)


if __name__ == "__main__":
    main()
