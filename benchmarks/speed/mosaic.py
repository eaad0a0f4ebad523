"""Snapshot mosaic frames of 2048 x 1088. Frames a second are 1000 over the time in ms.

The frame is simulated: Indian Pines under a 4 x 4 pattern, with vignetting and noise, in 10 bits.
"""

import numpy as np
from scipy import ndimage
from sklearn.ensemble import RandomForestClassifier

import sk_hsi as hsi

from ..harness import Case, large_cube
from . import opencv

ROWS, COLS, SIDE = 272, 512, 4


def simulate():
    """Return a sensor, a raw frame, and four classes of ground for its cells."""
    rng = np.random.default_rng(0)
    pines = hsi.load_indian_pines()
    scene = large_cube(ROWS, COLS)[..., 5:53:3]
    labels = np.pad(pines.labels, ((0, ROWS - 145), (0, COLS - 145)), mode="symmetric")
    labels = np.array([0, 1, 2, 2, 2, 1, 1, 1, 1, 1, 3, 3, 3, 1, 4, 4, 4])[labels]
    wavelengths = rng.permutation(pines.cube.wavelengths[5:53:3])
    y, x = np.ogrid[-1 : 1 : ROWS * SIDE * 1j, -1 : 1 : COLS * SIDE * 1j]
    light = 900 * (1 - 0.2 * (x**2 + y**2))
    dark = rng.normal(20, 1, light.shape)
    frame = dark + light * hsi.MosaicSensor(SIDE, wavelengths).mosaic(scene)
    sensor = hsi.MosaicSensor(
        SIDE,
        wavelengths,
        dark=dark,
        white=dark + light,
        saturated=1023,
        matrix=np.eye(SIDE**2) + rng.normal(0, 0.02, (SIDE**2, SIDE**2)),
    )
    return sensor, frame.round().clip(0, 1023).astype(np.uint16), labels


def scipy_enlarge(band, side, place, out):
    ndimage.affine_transform(
        band, [1 / side] * 2, -np.array(place) / side, out.shape, out, 1, "nearest"
    )


def numpy_demosaic(sensor):
    """Return the same job in NumPy, with all that does not depend on the frame done ahead."""

    def cells(frame):
        return frame.reshape(ROWS, SIDE, COLS, SIDE).swapaxes(1, 2).reshape(ROWS * COLS, -1)

    dark, gain = cells(sensor.dark), 1 / cells(sensor.white - sensor.dark)
    matrix = sensor.matrix[np.argsort(sensor.wavelengths)].T.astype(np.float32)

    def split(frame):
        raw = cells(frame)
        values = raw - dark
        values *= gain
        values[np.flatnonzero(raw >= sensor.saturated) // SIDE**2] = np.nan
        return values

    def interpolate(frame, enlarge):
        values = split(frame).reshape(ROWS, COLS, -1)
        planes = np.empty((SIDE**2, *frame.shape), np.float32)
        for k, plane in enumerate(planes):
            enlarge(values[..., k], SIDE, divmod(k, SIDE), plane)
        return planes.reshape(SIDE**2, -1).T @ matrix

    return lambda frame: split(frame) @ matrix, interpolate


def cases():
    sensor, frame, labels = simulate()
    split, interpolate = numpy_demosaic(sensor)
    cube = sensor.demosaic(frame)
    np.testing.assert_allclose(split(frame).reshape(cube.shape), cube, atol=1e-5)
    yield Case("Demosaic a frame", lambda: sensor.demosaic(frame), {"NumPy": lambda: split(frame)})
    full_size = sensor.replace(method="interpolate")
    yield Case(
        "Demosaic a frame, interpolated",
        lambda: full_size.demosaic(frame),
        {
            "SciPy": lambda: interpolate(frame, scipy_enlarge),
            **opencv.peer(lambda: interpolate(frame, opencv.enlarge)),
        },
    )

    # The study's forest: 10 trees, grown in full. Both sides get the same trees.
    X, y, _ = hsi.labelled_pixels(np.asarray(cube)[:145, :145], labels[:145, :145])
    ours = hsi.ForestClassifier(10, random_state=0).fit(np.asarray(X), y)
    stock = RandomForestClassifier(10, random_state=0, n_jobs=2).fit(np.asarray(X), y)

    def stock_map():
        values = split(frame)
        return np.where(np.isnan(values[:, 0]), 0, stock.predict(values)).reshape(ROWS, COLS)

    yield Case(
        "Raw frame to label map",
        lambda: hsi.predict_map(ours, sensor.demosaic(frame)),
        {"NumPy and scikit-learn": stock_map},
    )
