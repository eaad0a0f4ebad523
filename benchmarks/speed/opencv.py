"""The jobs that OpenCV can do. It is a peer only where it is installed."""

from contextlib import suppress
from importlib.util import find_spec

import numpy as np
import pandas as pd
from scipy.signal import savgol_coeffs

with suppress(ModuleNotFoundError):
    import cv2


def peer(call, name="OpenCV"):
    """Return the call as an entry for a case's peers, or no entry without OpenCV."""
    return {name: call} if find_spec("cv2") else {}


def savgol(X):
    """Smooth as SavitzkyGolay does, but mirror the ends of a spectrum and check no value."""
    return cv2.filter2D(X, -1, savgol_coeffs(11, 2).astype(X.dtype)[None])


def erode(image, footprint):
    return cv2.erode(image, footprint)


def dilate(image, footprint):
    return cv2.dilate(image, footprint)


def enlarge(band, side, place, out):
    """Interpolate a band whose filter lies at this row and column of each cell of a mosaic."""
    to_band = np.array([[1, 0, -place[1]], [0, 1, -place[0]]]) / side
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    cv2.warpAffine(band, to_band, out.shape[::-1], out, flags, cv2.BORDER_REPLICATE)


def object_table(labels):
    """List objects with their box, area, centre and commonest class."""
    n, ids, boxes, centres = cv2.connectedComponentsWithStats((labels > 0).view(np.uint8))
    n_classes = labels.max() + 1
    counts = np.bincount((ids * n_classes + labels).ravel(), minlength=n * n_classes)
    return pd.DataFrame(np.c_[boxes, centres, counts.reshape(n, -1).argmax(axis=1)][1:])
