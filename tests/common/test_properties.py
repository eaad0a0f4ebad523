"""How values are stored, and in what unit, changes no estimator's result."""

import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numba.core.dispatcher import Dispatcher
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

import sk_hsi as hsi

from ..estimators import ESTIMATORS, name_of, result, seeded


def well_posed(estimator):
    """Take out of the common settings what rightly depends on the unit, or on rounding."""
    if isinstance(estimator, hsi.ICA):
        # Components of pure noise have no best rotation, and wander as long as they may.
        return hsi.ICA(max_iter=3)
    # The penalty of a logistic regression has a unit.
    inner = estimator.get_params().get("estimator")
    if isinstance(inner, LogisticRegression):
        return clone(estimator).set_params(estimator=hsi.PLSDAClassifier())
    if inner is not None:
        space = next(name for name in ("space", "param_grid") if name in estimator.get_params())
        changes = {"estimator": hsi.PLSDAClassifier(), space: {"scale": [False, True]}}
        return clone(estimator).set_params(**changes)
    return estimator


pytestmark = [
    pytest.mark.parametrize("estimator", [*map(well_posed, ESTIMATORS)], ids=name_of),
    pytest.mark.filterwarnings("ignore", "error::RuntimeWarning:sk_hsi"),
]


def examples(strategy, n):
    """Draw ``n`` examples, after the simplest, with which Hypothesis always begins."""
    return lambda test: settings(max_examples=n + 1)(given(drawn=strategy)(test))


@cache
def potatoes():
    made = hsi.make_potatoes(2, shape=(12, 10), n_bands=12, random_state=0)
    cubes = hsi.contaminate(made.cubes, "medium", random_state=0)
    return np.array(cubes, float), np.ravel(made.labels)


def fit_and_apply(estimator, cubes, y):
    X = hsi.to_pixels(list(cubes))
    return result(seeded(estimator).fit(X, y), X)


@cache
def plain_result(estimator):
    return fit_and_apply(estimator, *potatoes())


def assert_close(actual, expected, tolerance, rounding=0.0):
    """Compare against the spread of the result. Rounding may tip a decision in a few rows."""
    assert actual.shape == expected.shape
    errors = abs(actual - expected).max(axis=1)
    assert np.quantile(errors, 0.95) <= tolerance * expected.std(axis=0).max() + rounding


def n_compiled():
    """Count the versions of each of our kernels that this process holds."""
    modules = [module for name, module in sys.modules.items() if name.startswith("sk_hsi.")]
    kernels = (k for module in modules for k in vars(module).values() if isinstance(k, Dispatcher))
    return {kernel.__name__: len(kernel.signatures) for kernel in kernels if kernel.signatures}


def stored(values, dtype, order, storage, folder):
    """Return the same values with another type, order of axes in memory, and owner."""
    order = [axis for axis in order if axis < values.ndim]
    out = np.array(values.transpose(order), dtype, order="C")
    if storage == "mapped":
        np.save(Path(folder, "values.npy"), out)
        out = np.load(Path(folder, "values.npy"), mmap_mode="r")
    elif storage == "strided":
        out = np.repeat(out[::-1], 2, axis=-1)[::-1, ..., ::2]
    out.flags.writeable = storage in ("plain", "strided")
    return out.transpose(np.argsort(order))


FORMS = st.tuples(
    st.tuples(st.integers(2, 9), st.integers(4, 9), st.sampled_from([9, 1, 2, 3, 16, 37])),
    st.sampled_from(["u2", "u1", "i2", ">u2", "i4", "i8", "f2", "f4", ">f4", "f8", ">f8"]),
    st.permutations([2, 1, 0]),
    st.sampled_from(["mapped", "read-only", "strided", "plain"]),
    st.booleans(),
)


@example(drawn=((5, 6, 9), "f4", [2, 1, 0], "mapped", False))
@example(drawn=((5, 6, 9), "f8", [0, 2, 1], "strided", True))
@examples(FORMS, 4)
def test_type_order_and_owner_change_nothing_and_compile_nothing(estimator, drawn):
    shape, dtype, order, storage, as_cube = drawn
    y = np.arange(shape[0] * shape[1]) % shape[1] * 2 // shape[1]
    counts = np.random.default_rng(shape).integers(20, 200, (len(y), shape[2])) + 50 * y[:, None]
    counts = counts.reshape(shape) if as_cube else counts

    def run(values):
        X = hsi.to_pixels(values) if as_cube else values
        return result(seeded(estimator, shape[:2]).fit(X, y), X)

    expected = run(counts.astype("f8" if dtype.endswith("f8") else "f4"))
    # Each further version of a kernel would cost a user seconds.
    compiled = n_compiled()
    with tempfile.TemporaryDirectory() as folder:
        values = stored(counts, dtype, order, storage, folder)
        actual = run(values)
        assert_array_equal(values, counts)
    assert_allclose(actual, expected, rtol=1e-5, atol=1e-6, equal_nan=False, strict=True)
    assert n_compiled() == compiled


def tolerance_of(estimator):
    # Training a convolutional network magnifies the last digit of its input.
    return 0.5 if "CNN" in type(estimator).__name__ else 1e-2


@example(drawn=(1e6, "f4"))
@example(drawn=(1e-6, "f4"))
@examples(st.tuples(st.floats(-12, 0).map(lambda p: 1e6 * 10**p), st.sampled_from(["f8", "f4"])), 1)
def test_scale(estimator, drawn):
    if isinstance(estimator, hsi.Absorbance):
        pytest.skip("Absorbance is defined on reflectance, whose unit is fixed.")
    (cubes, y), (scale, dtype) = potatoes(), drawn
    expected = plain_result(estimator)
    actual = fit_and_apply(estimator, (scale * cubes).astype(dtype), y)
    # A result either has the unit of the input, or has none.
    unit = min(1, scale, key=lambda unit: abs(actual.std() / unit - expected.std()))
    assert_close(actual / unit, expected, tolerance_of(estimator))


def test_a_large_offset_in_float32(estimator):
    cubes, y = potatoes()
    cubes = (cubes + 1000).astype("f4")
    actual, expected = (fit_and_apply(estimator, cubes.astype(t), y) for t in ("f4", "f8"))
    rounding = 4 * np.spacing(np.float32(abs(expected).max()))
    assert_close(actual, expected, tolerance_of(estimator), rounding)
