"""Finds every public estimator, and says how to build it for the common tests."""

import inspect

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

import sk_hsi as hsi
from sk_hsi.core._base import Step


def settings():
    """Arguments for estimators that need some, or that have several modes or slow defaults."""
    from pyod.models.iforest import IForest

    pipeline = make_pipeline(hsi.SavitzkyGolay(1, 0), LogisticRegression())
    folds = KFold(2, shuffle=True, random_state=0)
    return {
        # These need wavelengths or paired spectra; see tests/sensors/test_camera_contract.py.
        "CalibrationTransfer": [],
        "SpectralResampler": [],
        "ComponentSelector": [
            {"strategy": name} for name in ("eigenvalues", "entropy", "signatures", "separability")
        ],
        "DeadPixelRepair": [{}, {"mask": "camera"}],
        "DropRows": [{"detector": hsi.RXDOutlierRemover()}],
        # Some of the checks' tables have two columns.
        "EMSC": [{"order": 0}],
        "ForestClassifier": [{"n_estimators": 5}],
        "ImportanceSelector": [{"n_estimators": 5}],
        "LandmarkIsomap": [{}, {"supervised": True}],
        "MNF": [{}, {"noise": "regression"}],
        "ObjectMean": [{"estimator": LogisticRegression(), "objects": "regions"}],
        "ObjectVote": [{"estimator": LogisticRegression(), "objects": "regions"}],
        "OpenSetClassifier": [{"estimator": LogisticRegression()}],
        "OptunaPipelineSearchCV": [
            {
                "estimator": pipeline,
                "space": {"logisticregression__C": [1, 2]},
                "cv": folds,
                "error_score": "raise",
                "random_state": 0,
            }
        ],
        "OutlierRemover": [{"detector": IForest(5, random_state=0)}],
        "PatchCNNClassifier": [{"patch_size": 3, "max_epochs": 3, "learning_rate": 0.01}],
        "PipelineSearchCV": [
            {
                "estimator": pipeline,
                "param_grid": {"logisticregression__C": [1, 2]},
                "cv": folds,
                "error_score": "raise",
            }
        ],
        "Pixelwise": [{"transformer": PCA(1)}],
        "SpectralCNNClassifier": [{"channels": (4,), "max_epochs": 3, "learning_rate": 0.01}],
        "SpatialSmoother": [{"estimator": LogisticRegression()}],
        # The default, NDVI, rightly refuses the checks' tables, which have no wavelengths.
        "SpectralIndex": [{"index": (0, -1), "unit": "column"}],
        "SpectralMLPClassifier": [
            {"hidden_layer_sizes": (16,), "max_epochs": 3, "learning_rate": 0.03}
        ],
        "SpikeRemover": [{}, {"method": "sdf"}],
        "WavelengthSelector": [{"n_bands": 2}],
        "WaveletDenoiser": [{}, {"axis": "spatial", "wavelet": "db2"}],
    }


def public_estimators():
    table, found = settings(), []
    for name in hsi.__all__:
        kind = getattr(hsi, name)
        if (
            inspect.isclass(kind)
            and issubclass(kind, BaseEstimator)
            and not inspect.isabstract(kind)
        ):
            found += [kind(**arguments) for arguments in table.get(name, [{}])]
    return found


def for_tables(estimator):
    """Make an estimator take any table, as images of one pixel."""
    shapes = {key: (1, 1) for key in estimator.get_params() if key.endswith("image_shape")}
    return clone(estimator).set_params(**shapes)


def seeded(estimator, image_shape=None):
    """Return a clone that repeats itself, and that takes tables of images of this shape."""
    fixed = {"random_state": 0, "image_shape": image_shape}
    last = {key: key.rpartition("__")[2] for key in estimator.get_params()}
    return clone(estimator).set_params(**{k: fixed[n] for k, n in last.items() if n in fixed})


def result(estimator, X):
    """Return what a fitted estimator gives, as a table of numbers."""
    if isinstance(estimator, hsi.DropRows):
        return estimator.detector_.is_outlier(X)[:, None].astype(float)
    methods = ("predict_proba", "decision_function", "transform", "predict")
    method = next(m for m in methods if hasattr(estimator, m))
    return np.array(getattr(estimator, method)(X)).reshape(len(X), -1)


def name_of(estimator):
    return "".join(repr(estimator).split())[:60]


ESTIMATORS = public_estimators()
STEPS = [estimator for estimator in ESTIMATORS if isinstance(estimator, Step)]
