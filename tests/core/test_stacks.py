"""Small images of one shape are taken at one go, with the results that each gets alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

import sk_hsi as hsi


@pytest.fixture
def cubes():
    cubes = np.random.default_rng(0).uniform(1, 2, (6, 11, 10, 7)).astype("float32")
    cubes[:4, 1:10, 2:9] += 5
    cubes[1, 4:6, 4:6] -= 5  # a hole
    cubes[4, 0, 0] += 5  # a speck
    cubes[2, :, 5, 3] = cubes[5, :, 0, 1] = 0.5  # dead elements
    return list(cubes)


@pytest.mark.parametrize(
    "steps",
    [
        [hsi.DeadPixelRepair()],
        [hsi.DeadPixelRepair(0.01)],
        [hsi.DeadPixelRepair(mask=np.eye(10, 7, dtype=bool))],
        [hsi.BackgroundRemover(0, threshold=4, background="dark", min_size=2)],
        [hsi.SSSWBinner((3, 4), 0.3)],
        [hsi.BackgroundRemover(), hsi.DeadPixelRepair(), hsi.SNV(), hsi.SSSWBinner(2, 0.4)],
    ],
)
def test_a_stack_gives_what_its_images_give_alone(cubes, steps):
    X = hsi.to_pixels(cubes)
    model = make_pipeline(*steps).fit(X)
    together = model.transform(X)
    alone = [model.transform(hsi.to_pixels(cube)) for cube in cubes]
    assert together.stack_shape == (6, 11, 10)
    assert not np.array_equal(together, X)
    assert_allclose(together, np.concatenate(alone), atol=1e-5)
    assert_array_equal(together.state, np.concatenate([one.state for one in alone]))
    assert_allclose(model.transform(X[::-1]), np.asarray(together)[::-1], atol=1e-5)


def test_images_summarised_together_have_their_own_summaries(cubes):
    for cube, image in zip(cubes, hsi.to_pixels(cubes).images.values(), strict=True):
        sample = cube[1::3, 1::2].reshape(-1, 7)
        levels = sample.sum(axis=1)
        expected = sample.mean(axis=0), sample[levels.argmin()], sample[levels.argmax()]
        assert_allclose(image.summary, expected, rtol=1e-5)


@pytest.mark.parametrize("block", [50, 2000, 2**18])
@pytest.mark.parametrize("missing", [np.nan, -3.4e38])
def test_a_missing_value_is_found_in_any_batch(cubes, block, missing, monkeypatch):
    monkeypatch.setattr("sk_hsi.core._convert.BLOCK_VALUES", block)
    expected = np.array(cubes)
    expected[3, -1, -1, 3] = expected[3, -1, -1, [2, 4]].mean()
    cubes[3][-1, -1, 3] = missing
    X = hsi.to_pixels(cubes)
    assert X.stack_shape is None
    assert_allclose(X, expected.reshape(-1, 7), rtol=1e-6)
