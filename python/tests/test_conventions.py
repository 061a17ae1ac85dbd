"""What scikit-learn's users count on."""

import copy
import doctest
import importlib
import pickle
import pkgutil
import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

import covary
from covary import GPClassifier, GPRegressor
from covary.kernels import RBF, Linear, Matern

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("estimator", [GPRegressor(), GPClassifier()], ids=repr)
def test_every_check_passes(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert len(results) > 40
    assert [(own["check_name"], own["exception"]) for own in results if own["status"] != "passed"] == []
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_a_grid_search_reaches_into_a_kernel_in_a_pipeline(rng):
    X = rng.uniform(0, 6, (60, 1))
    pipeline = make_pipeline(StandardScaler(), GPRegressor(Matern() + Linear()))
    search = GridSearchCV(pipeline, {"gpregressor__kernel__k1__nu": [0.5, 2.5]}, cv=3).fit(X, np.sin(2 * X[:, 0]))
    assert search.best_params_ == {"gpregressor__kernel__k1__nu": 2.5}
    assert pipeline[-1].kernel == Matern() + Linear()


def test_workers_in_other_processes_score_alike(table):
    scores = [cross_val_score(GPRegressor(), *table, cv=2, n_jobs=jobs) for jobs in (1, 2)]
    np.testing.assert_array_equal(*scores)


def test_copies_predict_the_same_and_clones_are_unfitted(table):
    X, y = table
    model = GPRegressor(RBF([1, 1], on=["area", "slope"])).fit(X, y)
    for other in pickle.loads(pickle.dumps(model)), copy.deepcopy(model), clone(model).fit(X, y):
        np.testing.assert_array_equal(other.predict(X, return_std=True), model.predict(X, return_std=True))
        assert other.report() == model.report()
    expected = model.predict_distribution(X)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(expected)).interval(), expected.interval())
    assert not hasattr(clone(model), "kernel_")


@pytest.mark.parametrize("module", [own.name for own in pkgutil.iter_modules(covary.__path__)])
def test_docstrings(module):
    assert not doctest.testmod(importlib.import_module(f"covary.{module}")).failed


@pytest.mark.parametrize("page", ["python.md", "../README.md"])
def test_the_manual(page, tmp_path, monkeypatch):
    snippets = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)
    assert snippets
    monkeypatch.chdir(tmp_path)
    exec("\n".join(snippets), {})  # noqa: S102
