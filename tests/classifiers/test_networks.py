import multiprocessing
from contextlib import nullcontext
from unittest import mock

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from threadpoolctl import threadpool_limits

import sk_hsi as hsi
from sk_hsi.classifiers._networks._devices import prediction_device, seeded, training_device
from sk_hsi.classifiers._networks._training_choices import FocalLoss

from ..saved_models import FOLDER

# Over a million weights.
LARGE = (1024, 1024)
TABLE = np.random.default_rng(0).normal(size=(64, 40))
LABELS = TABLE[:, 0] > 0


def small(**settings):
    return hsi.SpectralMLPClassifier((16,), **{"max_epochs": 4, "learning_rate": 0.01, **settings})


def test_seeding_repeats_and_leaves_torch_alone(potato_pixels):
    X, y, _ = potato_pixels
    state = torch.get_rng_state()
    first, again, other = (small(random_state=s).fit(X, y).predict_proba(X) for s in (0, 0, 1))
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("dtype", ["uint16", "float16", "float64"])
def test_it_scales_its_own_input(dtype):
    X = np.random.default_rng(0).normal(1000, 20, (400, 3)).astype(dtype)
    y = np.where(X[:, 0] > 1000, "high", "low")
    assert small().fit(X, y).score(X, y) > 0.9


def test_validation_holds_out_whole_groups_or_nothing(potato_pixels):
    X, y, groups = potato_pixels
    mlp = small().fit(X, y)
    held = np.isin(groups, mlp.validation_groups_)
    assert 0.1 < held.mean() <= 0.3
    assert set(y[~held]) == set(y)
    assert "valid_loss" in mlp.history_[0]
    assert "valid_loss" not in small().fit(np.asarray(X), y).history_[0]


def test_one_image_holds_out_fields_only_on_request():
    fields = np.arange(40).reshape(1, 40) // 4 + 1
    X, y, _ = hsi.labelled_pixels(np.ones((1, 40, 2)), fields % 2 + 1, groups=fields)
    assert not len(small().fit(X, y).validation_groups_)
    assert len(small(validation_fraction=0.15).fit(X, y).validation_groups_)


def test_early_stopping_keeps_the_best_epoch(potato_pixels):
    X, y, groups = potato_pixels
    mlp = small(max_epochs=60, patience=2).fit(X, y)
    losses = [epoch["valid_loss"] for epoch in mlp.history_]
    held = np.isin(groups, mlp.validation_groups_)
    chances = mlp.predict_proba(X[held])[np.arange(held.sum()), y[held] - 1]
    assert len(losses) < 60
    assert -np.log(chances).mean() == pytest.approx(min(losses), rel=1e-3)


def test_class_weights_find_a_rare_class():
    y = np.arange(1000) < 30
    X = np.random.default_rng(0).normal(size=(1000, 2)) + y[:, None]
    plain, balanced = (small(class_weight=w).fit(X, y).predict(X[y]) for w in (None, "balanced"))
    assert plain.mean() < 0.3 < 0.6 < balanced.mean()


def test_the_papers_network():
    mlp = hsi.SpectralMLPClassifier((2048,) * 4, dropout=0.5, batch_size=100, max_epochs=1)
    shapes = [w.shape for w in mlp.fit(np.eye(4), [0, 1, 2, 3]).weights_.values() if w.ndim == 2]
    assert shapes == [(2048, 4), *[(2048, 2048)] * 3, (4, 2048)]


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a CUDA device")
def test_a_missing_device_is_named():
    with pytest.raises(ValueError, match="no CUDA device"):
        small(device="cuda").fit(np.eye(2), [0, 1])


@pytest.mark.parametrize(
    "setting", [{"device": "gpu"}, {"hidden_layer_sizes": (0,)}, {"hidden_layer_sizes": (1.5,)}]
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        hsi.SpectralMLPClassifier(**setting).fit(np.eye(2), [0, 1])


@pytest.mark.parametrize("device", ["cuda", "cuda:99", "xpu"])
def test_a_stored_network_predicts_without_its_device(device, tmp_path):
    model = small().fit(TABLE, LABELS)
    expected = model.predict_proba(TABLE)
    hsi.save_model(model.set_params(device=device), tmp_path / "model.skhsi")
    loaded = hsi.load_model(tmp_path / "model.skhsi")
    assert_allclose(loaded.predict_proba(TABLE), expected, atol=1e-4)


def test_a_second_gpu_that_is_missing(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert prediction_device("cuda:1") == torch.device("cuda")
    assert prediction_device("cpu") == torch.device("cpu")
    with pytest.raises(ValueError, match="no CUDA device of that name"):
        training_device("cuda:1")


@pytest.fixture
def cuda_generators(monkeypatch):
    """Record the calls that would reach the random generators of CUDA."""
    calls = mock.Mock()
    for name in ("manual_seed", "manual_seed_all", "get_rng_state", "set_rng_state"):
        monkeypatch.setattr(torch.cuda, name, getattr(calls, name))
    calls.device_index.return_value = nullcontext()
    monkeypatch.setattr(torch.accelerator, "device_index", calls.device_index)
    return calls


def test_training_on_the_cpu_leaves_cuda_generators_alone(cuda_generators):
    small().fit(TABLE, LABELS).predict(TABLE)
    assert cuda_generators.mock_calls == []


def test_one_gpu_is_seeded_and_restored(cuda_generators):
    device = torch.device("cuda:1")
    cuda_generators.get_rng_state.return_value = "before"
    with seeded(7, device):
        pass
    assert cuda_generators.mock_calls == [
        mock.call.get_rng_state(device),
        mock.call.device_index(1),
        mock.call.manual_seed(7),
        mock.call.set_rng_state("before", device),
    ]


@pytest.fixture
def two_torch_threads(four_threads):
    # The first question sets torch's default, which must not come after the limit.
    torch.get_num_threads()
    with threadpool_limits(2):
        yield


@pytest.mark.parametrize(
    ("layers", "budget", "policy", "expected"),
    [((16,), 2, "", {1}), (LARGE, 1, "", {1}), (LARGE, 2, "", {2}), ((16,), 2, "passive", {1, 2})],
)
def test_threads_of_torch(layers, budget, policy, expected, two_torch_threads, monkeypatch):
    monkeypatch.setenv("OMP_WAIT_POLICY", policy)
    seen = set()
    hook = torch.nn.modules.module.register_module_forward_hook(
        lambda *_: seen.add(torch.get_num_threads())
    )
    with hook, threadpool_limits(budget, user_api="blas"):
        model = hsi.SpectralMLPClassifier(layers, max_epochs=1, batch_size=64)
        model.fit(TABLE, LABELS).predict(TABLE)
    assert seen == expected
    assert torch.get_num_threads() == 2


def test_batches_side_by_side_give_the_same_result(four_threads):
    model, X = small().fit(TABLE, LABELS), np.random.default_rng(1).normal(size=(22_000, 40))
    with threadpool_limits(1):
        expected = model.predict_proba(X)
    assert_array_equal(model.predict_proba(X), expected)


def train_and_predict():
    model = hsi.SpectralMLPClassifier(LARGE, max_epochs=1, batch_size=64, random_state=0)
    return model.fit(TABLE, LABELS).predict_proba(TABLE)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_worker_trains_and_predicts(two_torch_threads):
    expected = train_and_predict()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_allclose(pool.apply_async(train_and_predict).get(60), expected, atol=1e-2)


def test_each_optimiser_and_loss_learns_in_its_own_way():
    choices = [
        {},
        {"optimizer": "adamw", "optimizer_params": {"weight_decay": 0.5}},
        {"optimizer": "sgd"},
        {"optimizer": "sgd", "optimizer_params": {"momentum": 0.5}},
        {"optimizer": "rmsprop"},
        {"optimizer": torch.optim.Adagrad},
        {"loss": "focal"},
        {"loss_params": {"label_smoothing": 0.1}},
        {"loss": torch.nn.MultiMarginLoss, "class_weight": "balanced"},
    ]
    models = [small(learning_rate=0.05, max_epochs=8, **one).fit(TABLE, LABELS) for one in choices]
    assert min(model.score(TABLE, LABELS) for model in models) > 0.85
    assert len({model.history_[-1]["train_loss"] for model in models}) == len(choices)


def test_focal_loss_by_hand():
    logits = torch.tensor([[0.8, 0.2], [0.5, 0.5]]).log()
    loss = FocalLoss(torch.tensor([1.0, 3.0]))(logits, torch.tensor([0, 1]))
    assert_allclose(loss, -(0.2**2 * np.log(0.8) + 3 * 0.5**2 * np.log(0.5)) / 4, rtol=1e-5)
    certain = torch.tensor([[200.0, 0.0]], requires_grad=True)
    FocalLoss(gamma=0.5)(certain, torch.tensor([0])).backward()
    assert certain.grad.isfinite().all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"optimizer": "torch.optim.Adam"}, "'optimizer' parameter"),
        ({"optimizer": dict}, "subclass of torch.optim.Optimizer"),
        ({"loss": dict}, "subclass of torch.nn.Module"),
        ({"optimizer_params": {"lr": 1}}, "Set learning_rate"),
        ({"loss_params": {"weight": [1, 2]}}, "Set class_weight"),
        ({"loss": "focal", "loss_params": {"gamma": -1}}, "gamma"),
    ],
)
def test_a_bad_optimiser_or_loss_is_named(settings, message):
    with pytest.raises(ValueError, match=message):
        small(**settings).fit(TABLE, LABELS)


def test_a_model_file_needs_trust_for_a_class_but_not_for_a_name(tmp_path):
    path = tmp_path / "mlp.skhsi"
    hsi.save_model(small(optimizer="sgd", loss="focal").fit(TABLE, LABELS), path)
    assert hsi.load_model(path).loss == "focal"
    model = small(optimizer=torch.optim.Adagrad).fit(TABLE, LABELS)
    hsi.save_model(model, path, trusted=[torch.optim.Adagrad])
    with pytest.raises(ValueError, match="Adagrad, which could run code"):
        hsi.load_model(path)


@pytest.mark.parametrize("name", ["SpectralMLP", "SpectralCNN", "PatchCNN"])
def test_a_network_stored_without_these_parameters_can_be_cloned(name):
    stored = clone(hsi.load_model(FOLDER / f"{name}Classifier.skhsi"))
    assert (stored.optimizer, stored.loss, stored.loss_params) == ("adam", "cross_entropy", None)
