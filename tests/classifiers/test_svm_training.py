"""The SVM's solver: its optimum, threads, memory, shared work and interruption."""

import _thread
import signal
import threading
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import linear_kernel, pairwise_kernels, rbf_kernel
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import sk_hsi as hsi
from sk_hsi._utils._shared_work import SharedWork, offering


def blobs(n_rows, n_classes, spread=7):
    X, y = make_blobs(n_rows, 6, centers=n_classes, cluster_std=spread, random_state=0)
    return X / 8, y


def assert_identical(first, second):
    for name in ("support_", "dual_coef_", "intercept_", "n_iter_"):
        assert_array_equal(getattr(first, name), getattr(second, name))


@pytest.mark.parametrize("solver", [{}, {"shrinking": False}, {"cache_size": 0.001}], ids=str)
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_the_optimum_is_reached(kernel, solver):
    X, y = blobs(900, 2, spread=12)
    weights = np.random.default_rng(0).uniform(0.2, 2, len(y))
    settings = {"kernel": kernel, "C": 5, "gamma": 0.2, "coef0": 1}
    ours = hsi.SVMClassifier(**settings, **solver).fit(X, y, weights)
    stock = SVC(**settings).fit(X, y, weights)

    def objective(svm):
        K = pairwise_kernels(X[svm.support_], metric=kernel, filter_params=True, gamma=0.2, coef0=1)
        coefs = svm.dual_coef_[0]
        return np.abs(coefs).sum() - coefs @ K @ coefs / 2

    assert objective(ours) == pytest.approx(objective(stock), rel=1e-5)
    # The conditions of Karush, Kuhn and Tucker hold to within tol.
    alphas = np.zeros(len(y))
    alphas[ours.support_] = np.abs(ours.dual_coef_[0])
    margins = (2 * y - 1) * ours.decision_function(X)
    assert (alphas <= 5 * weights).all()
    assert ours.dual_coef_.sum() == pytest.approx(0, abs=1e-9)
    assert margins[alphas > 0].max() < 1.0011
    assert margins[alphas < 5 * weights].min() > 0.9989


@pytest.mark.parametrize(("n_rows", "n_classes", "spread"), [(1200, 50, 3), (3000, 3, 1)])
def test_many_small_classes_and_large_separate_ones(n_rows, n_classes, spread):
    X, y = blobs(n_rows, n_classes, spread)
    ours, stock = (
        kind(C=10, decision_function_shape="ovo").fit(X, y) for kind in (hsi.SVMClassifier, SVC)
    )
    assert_allclose(ours.decision_function(X[:200]), stock.decision_function(X[:200]), atol=5e-3)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_an_offset_changes_nothing(kernel):
    X, y = blobs(300, 3)
    ours = hsi.SVMClassifier(kernel=kernel, decision_function_shape="ovo").fit(X + 1e5, y)
    stock = SVC(kernel=kernel, decision_function_shape="ovo").fit(X, y)
    assert_allclose(ours.decision_function(X + 1e5), stock.decision_function(X), atol=1e-2)


def test_a_narrow_kernel_far_from_the_mean():
    X, y = blobs(300, 2)
    X[::2] += 1000
    ours, stock = (kind(gamma=1).fit(X, y) for kind in (hsi.SVMClassifier, SVC))
    assert_allclose(ours.decision_function(X), stock.decision_function(X), atol=5e-3)


@pytest.mark.parametrize(("n_classes", "cache_size"), [(2, 200), (2, 1), (7, 200), (7, 0.5)])
def test_the_number_of_threads_changes_nothing(n_classes, cache_size):
    X, y = blobs(1800, n_classes)
    models = []
    for n_threads in (1, 3):
        with threadpool_limits(n_threads):
            models.append(hsi.SVMClassifier(cache_size=cache_size).fit(X, y))
    assert_identical(*models)


def test_memory_follows_the_cache_size():
    X, y = blobs(5000, 2, spread=10)
    svm = hsi.SVMClassifier(cache_size=1).fit(X[:50], y[:50])
    tracemalloc.start()
    with threadpool_limits(1):
        svm.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # The whole kernel would take 100 MB.
    assert peak < 10e6


def fit_together(steps, X, y):
    work = SharedWork([clone(step) for step in steps])
    for step in steps:
        with offering(step, work):
            step.fit(X, y)


def test_neighbours_in_a_search_come_out_as_if_alone():
    X, y = blobs(700, 4)
    changes = [{"C": 10}, {"C": 0.1}, {"C": 3000}, {"gamma": 2}, {"class_weight": {0: 3}}, {}]
    steps = [hsi.SVMClassifier(**change) for change in changes]
    fit_together(steps, X, y)
    for step in steps:
        assert_identical(step, clone(step).fit(X, y))


def test_neighbours_compute_the_kernel_once():
    X, y = blobs(200, 3)
    calls = []

    def counted(A, B):
        calls.append(len(A))
        return rbf_kernel(A, B)

    fit_together([hsi.SVMClassifier(kernel=counted, C=C) for C in (1, 10, 100)], X, y)
    assert calls == [200]


@pytest.mark.parametrize("cache_size", [200, 0.001])
def test_max_iter_holds_for_each_pair(cache_size):
    with pytest.warns(ConvergenceWarning, match="max_iter=90"):
        svm = hsi.SVMClassifier(max_iter=90, cache_size=cache_size).fit(*blobs(1500, 3, 12))
    assert svm.n_iter_.tolist() == [90] * 3


@pytest.mark.parametrize("n_classes", [2, 4])
def test_ctrl_c_ends_a_fit_that_would_run_for_hours(n_classes, request):
    # A process that was started in the background ignores Ctrl-C.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    rng = np.random.default_rng(0)
    X, y = rng.uniform(0, 60_000, (1200, 5)), np.arange(1200) % n_classes
    timers = []

    def interrupting(A, B):
        if not timers:
            timers.append(threading.Timer(0.2, _thread.interrupt_main))
            timers[0].start()
        return linear_kernel(A, B)

    hsi.SVMClassifier().fit(X[:20], y[:20])
    with threadpool_limits(2), pytest.raises(KeyboardInterrupt):
        hsi.SVMClassifier(kernel=interrupting).fit(X, y)


def test_bad_kernels():
    X, y = blobs(1500, 4)
    with pytest.raises(ValueError, match="overflows"):
        hsi.SVMClassifier(kernel="linear").fit(X * 1e30, y)
    with pytest.raises(ValueError, match="shape"):
        hsi.SVMClassifier(kernel=lambda A, B: A).fit(X, y)
