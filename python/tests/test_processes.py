"""Threads, signals and forks."""

import _thread
import multiprocessing
import threading
import time

import numpy as np
import pytest

from covary import GPClassifier, GPRegressor
from covary.kernels import RBF, Matern, Periodic


def is_idle():
    began = time.process_time()
    time.sleep(0.2)
    return time.process_time() - began < 0.01


@pytest.mark.parametrize("kind", [GPRegressor, GPClassifier])
def test_a_long_fit_lets_another_thread_interrupt_it_and_then_ends(kind, rng):
    """Left alone it would take many minutes."""
    X, model = rng.normal(size=(3000, 4)), kind().fit([[0], [1], [2], [3]], [0, 0, 1, 1])
    before = model.predict([[0.2]])
    threading.Timer(0.5, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        model.set_params(kernel=sum(Periodic() * RBF([1] * 4) for _ in range(20))).fit(X, rng.integers(0, 2, len(X)))
    assert model.predict([[0.2]]) == before
    assert any(is_idle() for _ in range(100))


def fitted_mean(seed):
    X = np.random.default_rng(seed).normal(size=(600, 2))
    return GPRegressor(Matern()).fit(X, np.sin(X).sum(1) + 0.1 * np.sin(1e4 * X[:, 0])).predict([[1, 1]])[0]


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this system does not fork")
def test_a_forked_child_fits_as_its_parent_did():
    expected = fitted_mean(0)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(fitted_mean, [0]).get(timeout=120) == expected
