"""The rules that every step keeps on Pixels."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import sk_hsi as hsi

from ..estimators import STEPS, name_of

pytestmark = pytest.mark.parametrize("step", STEPS, ids=name_of)


def scene(seed=0, n=3):
    made = hsi.make_potatoes(n, shape=(14, 12), n_bands=16, random_state=seed)
    cubes = hsi.contaminate(made.cubes, "medium", random_state=seed)
    return [hsi.Cube(np.asarray(cube).astype(float), cube.wavelengths) for cube in cubes]


def labels_for(X):
    return (X.row // 3 + X.image) % 3


def fitted(step, X):
    return clone(step).fit(X, labels_for(X))


def assert_same(first, second):
    assert_allclose(np.asarray(first), np.asarray(second), rtol=1e-6, atol=1e-7)
    assert_array_equal(first.flagged, second.flagged)
    assert_array_equal(first.masked, second.masked)


def test_check_step(step):
    hsi.check_step(step)


def test_the_image_behind_the_rows_agrees_with_them(step):
    X = hsi.to_pixels(scene())
    out = fitted(step, X).transform(X)
    assert_allclose(out.look_up()[0], np.asarray(out), rtol=1e-6, atol=1e-7)


def test_fit_never_reads_a_held_out_image(step):
    class Unreadable:
        shape, dtype = (14, 12, 16), np.dtype("uint16")

        def __getitem__(self, lines):
            raise AssertionError("a held-out image was read")

    cubes = scene()
    X = hsi.to_pixels([*cubes, hsi.Cube(Unreadable())])
    X, alone = X[X.image < 3], hsi.to_pixels(cubes)
    assert_same(fitted(step, X).transform(X), fitted(step, alone).transform(alone))


def test_no_values_come_from_no_data_pixels(step):
    step, data = fitted(step, hsi.to_pixels(scene())), np.asarray(scene()[0]).copy()
    outputs = []
    for marker in (-9999.0, 7777.0):
        data[5:7, 4:6] = data[0, 0] = marker
        outputs.append(step.transform(hsi.to_pixels(hsi.Cube(data, nodata=marker))))
    assert len(outputs[0]) == 14 * 12 - 5
    assert np.isfinite(outputs[0]).all()
    assert_same(*outputs)


def test_the_placeholder_for_no_data_is_never_read(step):
    step, data = fitted(step, hsi.to_pixels(scene())), np.asarray(scene()[0]).copy()
    data[5:7, 4:6] = np.nan
    plain, poisoned = hsi.to_pixels(data), hsi.to_pixels(data)
    strip = poisoned.images[0].strip(0)
    poisoned.images[0]._strips[0] = strip._replace(
        values=np.where(strip.usable[..., None], strip.values, 1e3)
    )
    assert_same(step.transform(poisoned), step.transform(plain))


def test_integers_give_what_float32_gives(step):
    counts = [(np.asarray(cube) * 65535).astype("uint16") for cube in scene()]
    X, floats = hsi.to_pixels(counts), hsi.to_pixels([c.astype("float32") for c in counts])
    out = fitted(step, X).transform(X)
    assert out.dtype == np.asarray(out).dtype == np.float32
    assert_same(out, fitted(step, floats).transform(floats))


def test_a_table_with_its_shape_gives_what_pixels_give(step):
    X = hsi.to_pixels([np.asarray(cube) for cube in scene()])
    table, shaped = np.array(X), clone(step)
    if "image_shape" in step.get_params():
        shaped.set_params(image_shape=(14, 12))
    out = shaped.fit_transform(table, labels_for(X))
    assert type(out) is np.ndarray
    assert out.flags.writeable
    assert not np.shares_memory(out, table)
    assert_allclose(out, fitted(step, X).transform(X), rtol=1e-6, atol=1e-7)


def test_a_bare_table_works_or_names_both_remedies(step):
    X = hsi.to_pixels(scene())
    if step.image_tags.needs_image:
        with pytest.raises(ValueError, match=r"Pass Pixels .* or set image_shape"):
            clone(step).fit(np.asarray(X), labels_for(X))
    else:
        assert len(clone(step).fit_transform(np.asarray(X), labels_for(X))) == len(X)


def test_awkward_spectra_give_finite_results(step):
    data = np.asarray(scene()[0]).astype("float32")
    data[2, 3], data[4, 4], data[..., 5], data[..., 7] = 0.5, 0, 0, data[..., 8]
    for X in (hsi.to_pixels(data), hsi.to_pixels(data[5:7, 3:8])):
        assert np.isfinite(clone(step).fit_transform(X, np.arange(len(X)) % 2)).all()


def test_other_bands_are_refused(step):
    cube = scene()[0]
    step = fitted(step, hsi.to_pixels(scene()))
    with pytest.raises(ValueError, match=r"has 15 bands.* 16 bands"):
        step.transform(hsi.to_pixels(np.asarray(cube)[..., :15]))
    # A cube that is shifted by about two bands may still have the few that a selector needs.
    shift = 1000 if isinstance(step, hsi.WavelengthSelector) else 100
    with pytest.raises(ValueError, match=r"wavelengths .* differ"):
        step.transform(hsi.to_pixels(hsi.Cube(cube.data, cube.wavelengths + shift)))


def test_set_output_gives_a_frame_of_pixels(step):
    X = hsi.to_pixels(scene())
    step = fitted(step, X)
    expected = np.asarray(step.transform(X))
    frame = step.set_output(transform="pandas").transform(X)
    assert isinstance(frame, pd.DataFrame)
    assert_allclose(frame, expected, rtol=1e-6, atol=1e-7)
