import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import sk_hsi as hsi
from sk_hsi.inference import _predict


@pytest.mark.parametrize(
    ("classes", "fill"), [([1, 2, 3, 4], 0), (np.uint8([0, 1, 2, 3]), -1), (list("abcd"), "")]
)
def test_only_masked_and_no_data_pixels_are_filled(potatoes, potato_pixels, classes, fill):
    X, y, _ = potato_pixels
    model = make_pipeline(hsi.BackgroundRemover(), hsi.SNV(), GaussianNB())
    model.fit(X, np.asarray(classes)[y - 1])
    data, known = np.asarray(potatoes.cubes[0]).copy(), potatoes.labels[0] > 0
    data[8, 7], known[8, 7] = np.nan, False
    labels = hsi.predict_map(model, data)
    assert_array_equal(labels != fill, known)
    assert set(labels[known]) <= set(classes)


def test_strips_give_the_labels_of_the_whole_image(potatoes, potato_pixels, monkeypatch):
    X, y, _ = potato_pixels
    steps = [hsi.DeadPixelRepair(), hsi.BackgroundRemover(), hsi.RXDOutlierRemover(0.2), hsi.SNV()]
    steps += [hsi.WaveletDenoiser("db2", axis="spatial"), hsi.SSSWBinner(theta=0.5), hsi.MNF(5)]
    model = make_pipeline(*steps, GaussianNB()).fit(X, y)
    cube = hsi.contaminate(np.vstack(potatoes.cubes[:4]), random_state=0)
    pixels = hsi.to_pixels(cube)
    expected = np.where(model[:2].transform(pixels).masked, 0, model.predict(pixels))
    surveys = []
    survey = hsi.SSSWBinner._survey
    monkeypatch.setattr(hsi.SSSWBinner, "_survey", lambda *a: surveys.append(1) or survey(*a))
    monkeypatch.setattr(_predict, "STRIP_VALUES", 5 * 14 * 32)
    monkeypatch.setattr(_predict, "CACHE_BYTES", 200_000)
    assert_array_equal(hsi.predict_map(model, cube).ravel(), expected)
    assert len(surveys) == 1


def test_a_search_over_stock_steps_remembers_its_bands(potatoes):
    cubes = [hsi.Cube(cube.data, cube.wavelengths, bad_bands=[3, 9]) for cube in potatoes.cubes]
    X, y, _ = hsi.labelled_pixels(cubes, potatoes.labels)
    search = hsi.PipelineSearchCV(GaussianNB(), {}, cv=3).fit(X, y)
    expected = search.best_estimator_.predict(hsi.to_pixels(cubes[0]))
    assert_array_equal(hsi.predict_map(search, potatoes.cubes[0]).ravel(), expected)
    assert_array_equal(search.predict(hsi.to_pixels(potatoes.cubes[0])), expected)
    with pytest.raises(ValueError, match="has 20 bands, but the model was fitted on 32"):
        hsi.predict_map(search, cubes[0].data[..., :20])
    with pytest.raises(ValueError, match=r"wavelengths .* differ"):
        hsi.predict_map(search, hsi.Cube(cubes[0].data, cubes[0].wavelengths / 2))
