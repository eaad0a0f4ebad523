"""The grid of the potato study, and its network."""

import warnings
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import skorch
import spectral
import torch
from pyod.models.copod import COPOD
from scipy.signal import savgol_filter
from skimage.restoration import denoise_wavelet
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

import sk_hsi as hsi
from sk_hsi.classifiers._networks._modules import mlp

from ..harness import Case
from . import peers

SHAPE = (40, 32)


def images(X):
    """View a table of whole potatoes as their images."""
    return X.reshape(-1, *SHAPE, X.shape[1])


def each_image(X, function):
    return np.stack([function(image) for image in images(X)]).reshape(X.shape)


def sdf(X):
    far = np.abs(X - X.mean(axis=1, keepdims=True)) > 2 * X.std(axis=1, keepdims=True)
    padded = np.pad(X, ((0, 0), (1, 1)), mode="reflect")
    return np.where(far, (padded[:, :-2] + padded[:, 2:]) / 2, X)


def sssw(image):
    rows, cols, bands = image.shape
    positive = image - image.min() + 0.01
    p = positive / positive.sum(axis=2, keepdims=True)
    q = p.mean(axis=(0, 1))
    cosine = p @ q / np.linalg.norm(p, axis=2) / np.linalg.norm(q)
    scores = ((p - q) * np.log(p / q)).sum(axis=2) * np.tan(np.arccos(cosine.clip(-1, 1)))
    out = image.copy()
    windows = out[: rows // 3 * 3, : cols // 3 * 3].reshape(rows // 3, 3, cols // 3, 3, bands)
    means = scores[: rows // 3 * 3, : cols // 3 * 3].reshape(windows.shape[:4]).mean(axis=(1, 3))
    r, c = np.nonzero(means <= np.quantile(means, 0.1))
    windows[r, :, c] = windows[r, :, c].mean(axis=(1, 2), keepdims=True)
    return out


class PeerOutliers(TransformerMixin, BaseEstimator):
    def __init__(self, method="rxd"):
        self.method = method

    def fit(self, X, y=None):
        self.fit_transform(X)
        return self

    def fit_transform(self, X, y=None):
        self.mean_ = X.mean(axis=0)
        if self.method == "rxd":
            self.score_ = spectral.RX(spectral.calc_stats(X[None]))
            scores = self.score_(X[None]).ravel()
        else:
            detector = COPOD().fit(X)
            self.score_, scores = (
                lambda X: detector.decision_function(X[0]),
                detector.decision_scores_,
            )
        self.cut_ = np.quantile(scores, 0.98)
        return np.where((scores > self.cut_)[:, None], self.mean_, X)

    def transform(self, X):
        return np.where(self.score_(X[None]).reshape(-1, 1) > self.cut_, self.mean_, X)


class PeerMNF(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.mnf_ = peers.mnf(X.reshape(-1, SHAPE[1], X.shape[1]))
        return self

    def transform(self, X):
        return self.mnf_.denoise(X[None], num=10).reshape(X.shape).real.astype(X.dtype)


class PeerSRD(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.starts_ = hsi.SRDBinner().fit(X.mean(axis=0)[None]).bins_[:, 0]
        return self

    def transform(self, X):
        return np.add.reduceat(X, self.starts_, axis=1) / np.diff(self.starts_, append=X.shape[1])


def peer_grid(classifier):
    def per_image(function):
        return FunctionTransformer(each_image, kw_args={"function": function})

    pipeline = Pipeline(
        [
            ("dead", per_image(peers.repair_dead)),
            ("spikes", FunctionTransformer(sdf)),
            ("outliers", None),
            ("denoise", None),
            ("scatter", None),
            ("reduce", None),
            ("classifier", classifier),
        ]
    )
    return pipeline, {
        "outliers": [PeerOutliers("rxd"), PeerOutliers("copod")],
        "denoise": [
            PeerMNF(),
            per_image(lambda image: denoise_wavelet(image, wavelet="db12", channel_axis=2)),
            FunctionTransformer(lambda X: savgol_filter(X, 11, 2)),
        ],
        "scatter": [FunctionTransformer(peers.snv)],
        "reduce": [PeerSRD(), PCA(0.998), per_image(sssw)],
    }


def cases():
    warnings.filterwarnings("ignore", "Level value of")
    made = hsi.make_potatoes(12, shape=SHAPE, random_state=0)
    cubes = hsi.contaminate(made.cubes, random_state=0)
    # The peers can only take whole images, so here the belt is a class too.
    X, y, groups = hsi.labelled_pixels(cubes, made.labels, ignore=None)
    table, classes = np.array(X), y.astype(np.int64)

    def default_skorch():
        net = skorch.NeuralNetClassifier(
            mlp(224, (128, 64), 5, 0),
            criterion=torch.nn.CrossEntropyLoss,
            optimizer=torch.optim.Adam,
            optimizer__fused=True,
            batch_size=256,
            max_epochs=10,
            train_split=None,
            iterator_train__shuffle=True,
            verbose=0,
        )
        return net.fit((table - table.mean(axis=0)) / table.std(axis=0), classes)

    ours = hsi.SpectralMLPClassifier(max_epochs=10, batch_size=256)
    yield Case(
        "MLP, 15,360 rows, 10 epochs", lambda: ours.fit(table, y), {"skorch": default_skorch}
    )

    def search(kind, grid, X, **options):
        cv = GroupKFold(3)
        return lambda: kind(*grid, cv=cv, refit=False, error_score="raise", **options).fit(
            X, y, groups=groups
        )

    grid = pipeline, full = hsi.preprocessing_grid(GaussianNB())
    # Loads the compiled kernels.
    hsi.PipelineSearchCV(*grid, cv=2, refit=False).fit(X[::50], y[::50])
    yield Case(
        "The grid, 12 potatoes, 3 folds",
        search(hsi.PipelineSearchCV, grid, X),
        {"GridSearchCV over our steps": search(GridSearchCV, grid, X, n_jobs=2)},
        slow=True,
    )
    less_sos = (pipeline, {**full, "outliers": full["outliers"][::2]})
    yield Case(
        "The grid less SOS",
        search(hsi.PipelineSearchCV, less_sos, X),
        {
            "GridSearchCV over the peers": search(
                GridSearchCV, peer_grid(GaussianNB()), table, n_jobs=2
            )
        },
        slow=True,
    )
    forests = {"scikit-learn's": RandomForestClassifier}
    if find_spec("sklearnex"):
        forests["intelex's"] = import_module("sklearnex.ensemble").RandomForestClassifier
    pipeline, _ = hsi.preprocessing_grid(hsi.ForestClassifier(100, random_state=0))
    ours = search(hsi.PipelineSearchCV, (pipeline, less_sos[1]), X)
    for name, forest in forests.items():
        theirs = search(GridSearchCV, peer_grid(forest(100, random_state=0)), table, n_jobs=2)
        yield Case(
            "The grid less SOS, with 100 trees",
            ours,
            {f"GridSearchCV over the peers, {name} forest": theirs},
            slow=True,
            warm_up=lambda: hsi.ForestClassifier(2).fit(table[::50], y[::50]),
        )
