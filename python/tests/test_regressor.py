import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as theirs

from covary import FitWarning, GPRegressor
from covary import kernels as k
from covary.kernels import RBF, Matern, Param, Periodic


def test_as_written_it_is_scikit_learns_model(rng):
    X, y, queries = rng.uniform(0, 3, (30, 1)), rng.normal(size=30), rng.uniform(0, 3, (7, 1))
    ours = 2 * Matern(0.7, nu=1.5) + Periodic(period=1.3, length_scale=2) * RBF(4)
    kernel = 2 * theirs.Matern(0.7, nu=1.5) + theirs.ExpSineSquared(2, 1.3) * theirs.RBF(4)
    model = GPRegressor(ours, noise_variance=0.1, optimizer=None).fit(X, y)
    for noise, peer in [(True, (kernel + theirs.WhiteKernel(0.1), 0)), (False, (kernel, 0.1))]:
        peer = GaussianProcessRegressor(peer[0], alpha=peer[1], optimizer=None).fit(X, y)
        for asked in {"return_std": True}, {"return_cov": True}:
            for own, other in zip(model.predict(queries, **asked, noise=noise), peer.predict(queries, **asked), strict=True):
                np.testing.assert_allclose(own, other, atol=1e-10)
        assert model.log_marginal_likelihood_value_ == pytest.approx(peer.log_marginal_likelihood_value_)


def test_raw_data_needs_no_arguments(table, fresh):
    model, (X, y) = GPRegressor().fit(*table), fresh
    assert np.std(model.predict(X) - y) < 7
    assert 0.9 < model.predict_distribution(X).coverage(y) < 0.99


@pytest.mark.parametrize("noise", [True, False])
def test_draws_have_the_predicted_covariance(table, fresh, noise):
    model, X = GPRegressor().fit(*table), fresh[0][:4]
    mean, covariance = model.predict(X, return_cov=True, noise=noise)
    draws = model.sample_y(X, 20_000, noise=noise)
    np.testing.assert_allclose(draws.mean(1), mean, atol=0.2)
    np.testing.assert_allclose(np.cov(draws), covariance, atol=0.06 * covariance.max())
    np.testing.assert_array_equal(model.sample_y(X, 2, 5), model.sample_y(X, 2, np.random.RandomState(5)))
    assert (model.sample_y(X, 2, 5) != model.sample_y(X, 2, 6)).all()


def test_several_outputs_have_scikit_learns_shapes(table):
    X, y = table[0], np.column_stack([table[1], -1e-6 * table[1]])
    model, peer = GPRegressor().fit(X, y), GaussianProcessRegressor(optimizer=None).fit(X, y)
    for asked in {"return_std": True}, {"return_cov": True}:
        assert [own.shape for own in model.predict(X[:5], **asked)] == [own.shape for own in peer.predict(X[:5], **asked)]
    assert model.sample_y(X[:5], 3).shape == peer.sample_y(X[:5], 3).shape
    np.testing.assert_allclose(model.predict(X)[:, 1], -1e-6 * model.predict(X)[:, 0], rtol=1e-4)


def test_counts_have_exposures(rng):
    X, exposures = rng.uniform(0, 6, (100, 1)), rng.uniform(10, 1000, 100)
    model = GPRegressor(family="poisson").fit(X, rng.poisson(exposures * np.exp(np.sin(X[:, 0]) - 2)), exposures=exposures)
    assert model.predict([[1.5]], noise=False)[0] == pytest.approx(np.exp(np.sin(1.5) - 2), rel=0.05)
    lower, upper = model.predict_distribution([[1.5]], exposures=100).interval()
    assert 22 <= lower[0] <= 28 and 46 <= upper[0] <= 53 and lower[0] % 1 == 0
    with pytest.raises(ValueError, match="sample_y"):
        model.predict(X, return_cov=True)


def test_known_noise_discounts_its_row():
    X, y = np.arange(20.0)[:, None], np.sin(np.arange(20) / 3) + 5 * (np.arange(20) == 10)
    model = GPRegressor().fit(X, y, noise_std=0.01 + 50 * (np.arange(20) == 10))
    assert model.predict([[10]])[0] == pytest.approx(np.sin(10 / 3), abs=0.05)


def test_neighbours_fit_what_an_exact_model_has_no_room_for(rng):
    X = rng.uniform(0, 10, (20_000, 2))
    y = np.sin(X[:, 0]) * X[:, 1] + 0.1 * rng.normal(size=len(X))
    with pytest.raises(MemoryError, match="neighbors"):
        GPRegressor(memory_limit=2e8).fit(X, y)
    assert GPRegressor(neighbors=15, memory_limit=2e8).fit(X, y).predict([[2, 5]])[0] == pytest.approx(5 * np.sin(2), abs=0.1)


def test_an_outlier_is_a_warning_whose_advice_works(table, fresh):
    X, y = table[0], table[1].mask(table[1].index == 7, 1500)
    with pytest.warns(FitWarning, match=r'rows \[7\].*use `family="student_t"`') as caught:
        GPRegressor().fit(X, y)
    assert caught[0].filename == __file__
    assert GPRegressor(family="student_t").fit(X, y).score(*fresh) > 0.995


def test_reports_name_the_columns(table):
    X, y = table[0].assign(**{"new\nline": 1}), table[1]
    with pytest.warns(FitWarning, match=r"column 'new\\nline' is constant, so \"rbf.length_scale\[new\\nline\]\""):
        model = GPRegressor(RBF([1, 1, 1], on=["slope", "new\nline", "area"])).fit(X, y)
    assert model.params_["rbf.length_scale[area]"] > 1e5 and model.params_["rbf.length_scale[slope]"] < 1
    rows = [line for line in model.report().split("\n") if line.startswith(("parameter", "rbf.length_scale[area]"))]
    assert rows[1][: rows[0].index("value") + 5].split()[1] == f"{model.params_['rbf.length_scale[area]']:.4e}".replace(
        "e+0", "e"
    )


@pytest.mark.parametrize(
    "kernel",
    [
        *(kind(on=0) for kind in k._TYPES.values() if kind not in (k.Sum, k.Product, k.Categorical, k.Gate)),
        k.Categorical(9, on="floor") * Matern([1, 1], learned_nu=1.5, on=[0, 1], name="place"),
        k.Gate(opens=1e6, on=0) * RBF(on=0) + k.Sum(RBF(), k.Linear(), on="slope"),
        sum(RBF(Param(1, shared="one", prior=("log_normal", 0, 9), bounds=(1e-9, np.inf)), on=j) for j in range(3)),
    ],
    ids=repr,
)
def test_the_fitted_kernel_is_a_kernel(kernel, table):
    model = GPRegressor(kernel, optimizer="local").fit(*table)
    others = {name: model.params_[name] for name in ("noise_variance", "mean")}
    again = GPRegressor(model.kernel_, **others, optimizer=None).fit(*table)
    assert (again.params_, again.log_marginal_likelihood_value_) == (
        model.params_,
        pytest.approx(model.log_marginal_likelihood_value_),
    )


def test_a_long_sum_is_flat(table):
    assert len(GPRegressor(sum(RBF(j + 1) for j in range(100)), noise_variance=1, optimizer=None).fit(*table).params_) == 202


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kernel": theirs.RBF()}, "covary.kernels"),
        ({"kernel": RBF(-1)}, "length_scale"),
        ({"kernel": RBF(np.nan)}, "length_scale"),
        ({"kernel": RBF(on="rooms")}, "rooms"),
        ({"kernel": RBF([1, 1])}, "column"),
        ({"family": "poison"}, "poisson"),
        ({"family": "poisson"}, "row 0"),
        ({"neighbors": 0}, "neighbo"),
        ({"neighbors": -1}, "`neighbors`"),
        ({"trend": "linear"}, "`trend`"),
        ({"kernel": RBF(Param(1, bounds="fixed"))}, "fixed=True"),
        ({"max_starts": -1}, "max_starts"),
        ({"optimizer": "fmin_l_bfgs_b"}, "global"),
    ],
)
def test_a_failed_fit_says_why_and_changes_nothing(settings, message, table):
    X, y = table
    model = GPRegressor().fit(X[["area"]], y)
    before = model.predict(X[["area"]])
    with pytest.raises(ValueError, match=message):
        model.set_params(**settings).fit(X, y)
    np.testing.assert_array_equal(model.predict(X[["area"]]), before)


def test_a_warning_that_is_an_error_changes_nothing(table):
    model = GPRegressor().fit(*table)
    with warnings.catch_warnings(action="error"):
        with pytest.raises(FitWarning, match="constant"):
            model.fit(table[0], np.ones(80))
        with pytest.raises(FitWarning, match="passes through"):
            GPRegressor(model.kernel_, optimizer=None).fit(*table)
    assert model.score(*table) > 0.99


def test_the_fitted_kernel_keeps_to_its_names(table):
    kernel = GPRegressor(k.Sum(RBF(on="area"), k.Linear(on="slope"), on=["slope", "area"])).fit(*table).kernel_
    assert (kernel.on, kernel.k1.on) == (["slope", "area"], ["area"])


def test_a_period_along_dates_is_a_duration(rng):
    X = pd.DataFrame({"when": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.uniform(0, 240, 100), "h")})
    model = GPRegressor(Periodic(period=pd.Timedelta(hours=25))).fit(X, np.cos((X["when"].dt.hour + 0.5) / 24 * 2 * np.pi))
    assert model.params_["periodic.period"] == pytest.approx(1, abs=0.01)
