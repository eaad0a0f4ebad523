"""Awkward images give every estimator a sound result, or an error that names the cause."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier, is_regressor
from sklearn.exceptions import NotFittedError

import sk_hsi as hsi

from ..estimators import ESTIMATORS, name_of, result, seeded

pytestmark = [
    pytest.mark.parametrize("estimator", ESTIMATORS, ids=name_of),
    # Arithmetic that makes a NaN on the way is a fault too.
    pytest.mark.filterwarnings("ignore", "error::RuntimeWarning:sk_hsi"),
]


def scene():
    """Return two images of two materials side by side, and their labels."""
    rng, labels = np.random.default_rng(0), np.repeat([[1] * 4 + [2] * 4], 7, axis=0)
    spectra = 0.5 + 0.3 * np.sin(np.arange(12) / 3 + np.array([[0], [2]]))
    cubes = rng.normal(spectra[labels - 1], 0.02, (2, 7, 8, 12)).astype("float32")
    return cubes, np.array([labels, labels])


def pixels(change=lambda cubes, labels: (cubes, labels)):
    cubes, labels = change(*scene())
    return hsi.labelled_pixels(list(cubes), list(labels))[:2]


def put(value, *where):
    def change(cubes, labels):
        cubes[where] = value(cubes) if callable(value) else value
        return cubes, labels

    return change


def crop(*parts):
    return lambda *both: [[x[n][part] for n, part in enumerate(parts)] for x in both]


def one_pixel_class(cubes, labels):
    labels[0, 3, 3] = 3
    return cubes, labels


# The two materials can still be told apart.
SEPARABLE = {
    "a flat spectrum": put(0.5, 0, 2, 3),
    "a spectrum of zeros": put(0, 0, 2, 3),
    "a zero band": put(0, ..., 0),
    "duplicate bands": put(lambda cubes: cubes[..., :1], ..., slice(1, 4)),
    "negative reflectance": put(lambda cubes: cubes - 0.5, ...),
    "saturation": put(lambda cubes: cubes.clip(0, 0.6), ...),
    "lines with no data": put(np.nan, slice(None), slice(1, 7, 3)),
    "different sizes": crop(np.s_[:], np.s_[:5, 1:7]),
    "a class of one pixel": one_pixel_class,
}
DEGENERATE = {
    "only flat spectra": put(lambda cubes: cubes[..., :1], ...),
    "only negative values": put(np.negative, ...),
    "a constant image": put(0.3, ...),
    "a black image": put(0, ...),
    "a line": crop(np.s_[:1]),
    "a column": crop(np.s_[:, :1], np.s_[:, -1:]),
    "a pixel": crop(np.s_[:1, :1]),
    "a pixel of each class": crop(np.s_[:1, :1], np.s_[:1, -1:]),
    "one class": lambda cubes, labels: (cubes, labels * 0 + 1),
}
ONE_CLASS, WIDTH = "(one|1) class", "camera's (width|mask has 8)"
# The only refusals allowed, by the cause that they must name.
CAUSES = {
    "different sizes": WIDTH,
    "a column": WIDTH,
    "a pixel": f"1 sample|n_samples=1|{ONE_CLASS}|{WIDTH}",
    "a pixel of each class": f"{ONE_CLASS}|{WIDTH}",
    "one class": ONE_CLASS,
}


def check_case(name, X, y, model, fit):
    try:
        out = result(model.fit(X, y) if fit else model, X)
    except ValueError as error:
        if name in CAUSES and re.search(CAUSES[name], str(error)):
            return
        error.add_note(f"With {name}.")
        raise
    # Every value of the input is below 1, so a huge one comes of dividing by next to nothing.
    assert (abs(out) < 1e4).all(), name
    if hasattr(model, "predict_proba"):
        assert_allclose(out.sum(axis=1), 1, atol=1e-5, err_msg=name)
    # The two materials touch, which makes them one object.
    if fit and is_classifier(model) and name in SEPARABLE and not hasattr(model, "object_table"):
        assert model.score(X, y) > 0.9, name


def test_awkward_images(estimator):
    trained = seeded(estimator).fit(*pixels())
    # Three epochs are too few on images this small.
    model = seeded(estimator)
    if "max_epochs" in model.get_params():
        model.set_params(batch_size=16)
    for name, change in (SEPARABLE | DEGENERATE).items():
        check_case(name, *pixels(change), trained, fit=False)
        check_case(name, *pixels(change), model, fit=True)


def test_missing_values_are_interpolated_in_a_cube_and_refused_in_a_table(estimator):
    where = 0, [1, 2, 3, 4, 5], 3, 5
    holes = put([np.nan, np.inf, -np.inf, np.finfo("f4").min, 9.97e36], *where)
    X, y = pixels(holes)
    filled, _ = pixels(put(lambda c: (c[0, 1:6, 3, 4] + c[0, 1:6, 3, 6]) / 2, *where))
    model = seeded(estimator).fit(X, y)
    assert_allclose(result(model, X), result(model, filled), atol=1e-4, equal_nan=False)
    model = seeded(estimator, (7, 8)).fit(np.array(X), y)
    for value in (np.nan, np.inf):
        table = np.array(X)
        table[-1, 0] = value
        with pytest.raises(ValueError, match=r"NaN|infinity"):
            result(model, table)
        with pytest.raises(ValueError, match=r"NaN|infinity"):
            seeded(estimator, (7, 8)).fit(table, y)


def test_string_labels_give_what_numbers_give(estimator):
    X, y = pixels()
    names = np.array(["", "green", "rotten"])
    if is_regressor(estimator):
        with pytest.raises(ValueError, match="y holds text"):
            seeded(estimator).fit(X, names[y])
        return
    numbered, named = (seeded(estimator).fit(X, labels) for labels in (y, names[y].astype(object)))
    assert_array_equal(result(named, X), result(numbered, X))
    if is_classifier(estimator):
        assert_array_equal(named.predict(X), names[numbered.predict(X)])


def test_a_refit_that_fails_leaves_nothing_fitted(estimator):
    X, y = pixels()
    model, table = seeded(estimator, (7, 8)).fit(X, y), np.array(X)
    table[-1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        model.fit(table, y + 1)
    assert [name for name in vars(model) if name.endswith("_")] == []
    if not isinstance(model, hsi.DropRows):
        with pytest.raises(NotFittedError):
            result(model, X)
