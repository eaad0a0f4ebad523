import sys

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline

import sk_hsi as hsi
from sk_hsi.classifiers._networks import _patches, _torch
from sk_hsi.classifiers._networks._patches import Patches, out_of_reach
from sk_hsi.core._image import MASKED, CubeImage
from sk_hsi.core._pixels import pixels_at
from sk_hsi.core._workspace import Workspace


class Linear(torch.nn.Module):
    def __init__(self, n_bands, patch_size, n_classes, bias=True):
        super().__init__()
        self.dense = torch.nn.Linear(n_bands * patch_size**2, n_classes, bias)

    def forward(self, patches):
        return self.dense(patches.view(len(patches), -1))


class Unflattened(Linear):
    def forward(self, patches):
        return patches


def small(network="3d", **settings):
    return hsi.PatchCNNClassifier(network, **{"patch_size": 3, "max_epochs": 2, **settings})


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype("float32")


def literal_patch(cube, row, col, size):
    patch = np.zeros((cube.shape[2], size, size), "float32")
    for i, j in np.ndindex(size, size):
        r, c = row + i - size // 2, col + j - size // 2
        if 0 <= r < cube.shape[0] and 0 <= c < cube.shape[1] and np.isfinite(cube[r, c]).all():
            patch[:, i, j] = cube[r, c]
    return patch


def in_strips(cubes, lines):
    n_bands = cubes[0].shape[2]
    images = [
        CubeImage(hsi.Cube(c), np.arange(n_bands), Workspace(lines * c[0].size, 1)) for c in cubes
    ]
    return pixels_at(images, [np.isfinite(cube[..., 0]).nonzero() for cube in cubes])


@pytest.mark.parametrize("size", [1, 4, 5, 13])
@pytest.mark.parametrize("lines", [2, 100])
def test_patches_equal_a_literal_cut(size, lines, monkeypatch):
    monkeypatch.setattr(_patches, "TILE", 4)
    cubes = [noise(9, 7, 3), noise(5, 11, 3, seed=1)]
    cubes[0][3:5, 2] = np.nan
    X = in_strips(cubes, lines)
    X = X[np.random.default_rng(0).integers(len(X), size=40)]
    places = zip(X.image, X.row, X.col, strict=True)
    expected = [literal_patch(cubes[n], row, col, size) for n, row, col in places]
    assert_array_equal(Patches(X, size, np.copy)(np.arange(40)), expected)


def test_masked_pixels_are_blank():
    cube = noise(3, 3, 2)
    X = hsi.to_pixels(cube.copy())
    X.images[0].strip(0).state[0, 1] = MASKED
    cube[0, 1] = 0
    assert_array_equal(Patches(X, 3, np.copy)(np.array([4]))[0], cube.transpose(2, 0, 1))


def test_flips_are_the_eight_symmetries_of_a_square():
    cube = noise(5, 7, 1)
    cut = Patches(hsi.to_pixels(cube), 3, np.copy, np.random.RandomState(0))
    plain = cube[1:4, 2:5, 0]
    expected = {np.rot90(side, k).tobytes() for side in (plain, plain.T) for k in range(4)}
    assert {patch.tobytes() for patch in cut(np.full(200, 17))} == expected


@pytest.mark.parametrize(("network", "size"), [("3d", 2), ("3d", 9), ("3d", 6), ("s-cnn", 64)])
def test_sliding_equals_patch_by_patch(network, size, monkeypatch):
    monkeypatch.setattr(_patches, "TILE", 6)
    cube = noise(10, 7, 3)
    cube[4, 4] = np.nan
    X = in_strips([cube], 7)
    cnn = small(network, patch_size=size, max_epochs=1, learning_rate=1e-4)
    cnn.fit(X[::9], X.row[::9] % 3)
    scaled = (cube - cnn.mean_) / cnn.scale_
    patches = [literal_patch(scaled, r, c, size) for r, c in zip(X.row, X.col, strict=True)]
    with torch.no_grad():
        expected = _torch.restore(cnn)[0](torch.tensor(np.array(patches))).softmax(1).numpy()
    assert np.ptp(expected, axis=0).min() > 1e-4
    assert_allclose(cnn.predict_proba(X), expected, atol=1e-6)
    assert_allclose(cnn.predict_proba(X[::20]), expected[::20], atol=1e-6)


def test_the_s_cnn_has_the_papers_layers():
    cnn = hsi.PatchCNNClassifier("s-cnn", max_epochs=1).fit(hsi.to_pixels(noise(1, 2, 3)), [0, 1])
    shapes = [w.shape[:3] for w in cnn.weights_.values() if w.ndim == 4]
    assert shapes == [(96, 3, 6), (256, 96, 3), (512, 256, 3), (1024, 512, 1), (2, 1024, 1)]


def test_it_learns_what_only_the_neighbours_tell():
    cubes = [noise(30, 30, 2, seed=seed) for seed in (0, 1)]
    train, test = (np.roll(cube[..., 0], 1, axis=1).ravel() > 0 for cube in cubes)
    cnn = small(flips=False, max_epochs=6).fit(hsi.to_pixels(cubes[0]), train)
    assert (hsi.predict_map(cnn, cubes[1]).ravel() == test).mean() > 0.85


def test_the_spectral_network_finds_a_dip_wherever_it_lies():
    X, y = 0.2 * noise(400, 32), np.arange(400) % 2
    X[np.arange(400), np.random.default_rng(0).integers(32, size=400)] -= 3 * y
    cnn = hsi.SpectralCNNClassifier(max_epochs=8).fit(X[:300], y[:300])
    assert cnn.score(X[300:], y[300:]) > 0.9


def test_validation_pixels_lie_in_no_training_patch():
    X = hsi.to_pixels([noise(1, 8, 2), noise(1, 8, 2)])
    held = (X.image == 1) | (X.col > 2)
    assert_array_equal(out_of_reach(X, held, 2), (X.image == 1) | (X.col > 4))


def test_only_clear_pixels_of_held_out_groups_are_scored():
    ids = np.repeat(np.arange(1, 9), 4) * np.ones((6, 1), int)
    X, y, groups = hsi.labelled_pixels(noise(6, 32, 2), ids % 2 + 1, groups=ids)
    cnn = small(validation_fraction=0.15).fit(X, y)
    held = np.isin(groups, cnn.validation_groups_)
    clear = np.abs(X.col[:, None] - X.col[~held]).min(axis=1) > 1
    assert 0 < clear.sum() < held.sum()
    chances = cnn.predict_proba(X[clear])[np.arange(clear.sum()), y[clear] - 1]
    best = min(epoch["valid_loss"] for epoch in cnn.history_)
    assert -np.log(chances).mean() == pytest.approx(best, rel=1e-3)
    assert not len(cnn.set_params(patch_size=33, max_epochs=1).fit(X, y).validation_groups_)


def test_a_table_needs_its_shape():
    cube, y = noise(6, 5, 3), np.arange(30) % 2
    X, table = hsi.to_pixels(cube), cube.reshape(30, 3)
    shaped = small(image_shape=(6, 5)).fit(table, y)
    assert_array_equal(shaped.predict_proba(table), small().fit(X, y).predict_proba(X))
    with pytest.raises(ValueError, match=r"Pass Pixels .* or set image_shape"):
        small().fit(table, y)


def test_searches(potato_pixels):
    X, y, groups = (values[::8] for values in potato_pixels)
    pipeline, grid = make_pipeline(hsi.MNF(4), small()), {"patchcnnclassifier__patch_size": [1, 3]}
    search = GridSearchCV(pipeline, grid, cv=GroupKFold(2), error_score="raise")
    assert len(set(search.fit(X, y, groups=groups).cv_results_["mean_test_score"])) == 2
    with pytest.raises(ValueError, match="PCA returns a plain table"):
        hsi.PipelineSearchCV(make_pipeline(PCA(4), small()), grid).fit(X, y)


def test_a_users_network_is_saved_and_loaded_only_if_trusted(tmp_path):
    cube, path = noise(6, 5, 3), tmp_path / "own.skhsi"
    cnn = small(Linear, network_params={"bias": False})
    assert list(cnn.fit(hsi.to_pixels(cube), np.arange(30) % 2 + 1).weights_) == ["dense.weight"]
    hsi.save_model(cnn, path, trusted=[Linear])
    with pytest.raises(ValueError, match="Linear, which could run code"):
        hsi.load_model(path)
    loaded = hsi.load_model(path, trusted=[Linear])
    assert_array_equal(*(hsi.predict_map(m, cube, probabilities=True)[1] for m in (cnn, loaded)))


@pytest.mark.parametrize(
    ("cnn", "message"),
    [
        (small("s-cnn"), "patch_size=64"),
        (small(network_params={"bias": False}), "for your own network"),
        (small(dict), "subclass of torch.nn.Module"),
        (small(Linear(2, 3, 2)), "instance of 'type'"),
        (small(Unflattened), "one score for each patch and class"),
        (hsi.SpectralCNNClassifier(()), "channels"),
        (hsi.SpectralCNNClassifier((0,)), "channels"),
    ],
)
def test_a_bad_setting_is_named(cnn, message):
    with pytest.raises(ValueError, match=message):
        cnn.fit(hsi.to_pixels(noise(2, 2, 2)), [0, 1, 0, 1])


def test_without_torch_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, _torch.__name__)
    monkeypatch.delattr(sys.modules["sk_hsi.classifiers._networks"], "_torch")
    with pytest.raises(ImportError, match="extra 'deep'"):
        small(image_shape=(1, 2)).fit([[0], [1]], [0, 1])
