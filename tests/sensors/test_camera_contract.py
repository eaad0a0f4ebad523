"""scikit-learn's checks use tables of any width, with no wavelengths and no second instrument.

These subclasses supply what is missing, and change nothing else.
"""

import numpy as np
from sklearn.utils.estimator_checks import parametrize_with_checks

import sk_hsi as hsi
from sk_hsi.core._resample import known_bands
from sk_hsi.core._validation import check_table


class ResamplerOfAnyTable(hsi.SpectralResampler):
    def _source(self, own, n_bands):
        return known_bands(500 + 10.0 * np.arange(n_bands), np.full(n_bands, 10.0))


class TransferToTwice(hsi.CalibrationTransfer):
    def fit(self, X, y=None):
        return super().fit(X, y)

    def _learn(self, X, y):
        return super()._learn(X, 2.0 * np.asarray(check_table(self, X, reset=True)))

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        return tags


@parametrize_with_checks([ResamplerOfAnyTable([502], widths=10), TransferToTwice()])
def test_check_estimator(estimator, check):
    check(estimator)
