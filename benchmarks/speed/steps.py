"""Cleaning and preprocessing, on a 512 x 400 x 200 float32 cube."""

import numpy as np
import spectral
from chemotools.scatter import MultiplicativeScatterCorrection, StandardNormalVariate
from pyod.models.copod import COPOD
from pyod.models.sos import SOS
from scipy.signal import savgol_filter
from skimage.restoration import denoise_wavelet

import sk_hsi as hsi

from ..harness import Case, large_cube
from . import opencv, peers


def cases():
    cube = large_cube()
    X, shape = cube.reshape(-1, 200), cube.shape[:2]
    yield Case("A plain copy", X.copy)
    yield Case(
        "SNV",
        lambda: hsi.SNV().fit_transform(X),
        {
            "NumPy": lambda: peers.snv(X),
            "chemotools": lambda: StandardNormalVariate().fit_transform(X),
        },
    )
    yield Case(
        "MSC",
        lambda: hsi.MSC().fit_transform(X),
        {
            "NumPy": lambda: peers.msc(X),
            "chemotools": lambda: MultiplicativeScatterCorrection().fit_transform(X),
        },
    )
    yield Case(
        "Savitzky-Golay",
        lambda: hsi.SavitzkyGolay().fit_transform(X),
        {"SciPy": lambda: savgol_filter(X, 11, 2), **opencv.peer(lambda: opencv.savgol(X))},
    )
    bands = np.linspace(400, 1000, 200)
    for name, wanted in [("shifted", bands[1:-1] + 1), ("20", bands[10:-10:9])]:
        yield Case(
            f"Resampling to {name} bands",
            lambda wanted=wanted: hsi.SpectralResampler(
                wanted, source_wavelengths=bands
            ).fit_transform(X),
            {
                "Spectral Python": lambda wanted=wanted: (
                    X @ spectral.BandResampler(bands, wanted).matrix.T.astype(X.dtype)
                )
            },
        )
    yield Case(
        "Wavelet, spectral",
        lambda: hsi.WaveletDenoiser().fit_transform(X),
        {"PyWavelets": lambda: peers.wavelet(X)},
    )
    yield Case(
        "Wavelet, spatial",
        lambda: hsi.WaveletDenoiser(axis="spatial", image_shape=shape).fit_transform(X),
        {"scikit-image": lambda: denoise_wavelet(cube, wavelet="db12", channel_axis=2)},
    )
    yield Case(
        "Spikes",
        lambda: hsi.SpikeRemover().fit_transform(X),
        {"SciPy median filter": lambda: peers.despike(X)},
    )
    damaged = np.asarray(hsi.contaminate(cube, random_state=0))
    yield Case(
        "Dead elements",
        lambda: hsi.DeadPixelRepair().fit_transform(hsi.to_pixels(damaged)),
        {"NumPy": lambda: peers.repair_dead(damaged)},
    )
    yield Case(
        "MNF, 10 components",
        lambda: hsi.MNF(10).fit_transform(hsi.to_pixels(cube)),
        {"Spectral Python": lambda: peers.mnf(cube).reduce(cube, num=10)},
    )
    yield Case(
        "RXD, fit and score",
        lambda: hsi.RXDOutlierRemover().fit(X).outlier_scores(X),
        {"Spectral Python": lambda: spectral.rx(cube)},
    )
    yield Case(
        "COPOD, 50,000 rows",
        lambda: hsi.COPODOutlierRemover().fit(X[:50_000]).outlier_scores(X[:50_000]),
        {"PyOD": lambda: COPOD().fit(X[:50_000])},
    )
    yield Case(
        "SOS, 3,000 rows",
        lambda: hsi.SOSOutlierRemover().fit(X[:3000]).outlier_scores(X[:3000]),
        {"PyOD": lambda: SOS(perplexity=30).fit(X[:3000])},
    )
    million = large_cube(2500, 400).reshape(-1, 200)
    yield Case(
        "SOS, a million rows",
        lambda: hsi.SOSOutlierRemover().fit(million).outlier_scores(million),
        slow=True,
    )
