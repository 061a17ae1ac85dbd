import pickle

import numpy as np
import pandas as pd
import pytest

from covary import Forecaster


@pytest.fixture
def orders(rng):
    days = pd.date_range("2024-01-01", periods=210)
    return pd.Series(300 + 25 * days.day_of_week + 90 * (days >= "2024-04-10") + 4 * rng.normal(size=len(days)), days)


def test_a_series_by_itself_is_described_in_dates(orders):
    past, future = orders[:-28].copy(), orders[-28:]
    past.iloc[[20, 40]] = [np.nan, 2000]
    model = Forecaster().fit(past)
    assert (model.periods_, model.outliers_, list(model.level_shifts_)) == ([7], [40], [np.datetime64("2024-04-10")])
    assert "at 2024-04-10" in model.report() and "7 days" in model.report()
    assert np.std(model.predict(future.index) - future) < 6
    assert model.predict_distribution(future.index).coverage(future) > 0.8
    assert np.ptp(model.components(future.index).seasons[0]) == pytest.approx(150, rel=0.1)
    np.testing.assert_allclose(model.sample_y(future.index, 2000).mean(1), model.predict(future.index), atol=1)


@pytest.mark.parametrize("months", [pd.date_range("2010", periods=132, freq=own) for own in ("MS", "ME")])
def test_months_of_unequal_lengths_make_a_year(months, rng):
    sales = pd.Series(500 + np.arange(132) + rng.normal(0, 40, 12)[months.month - 1] + 3 * rng.normal(size=132), months)
    model = Forecaster().fit(sales[:-12])
    assert model.periods_ == [pytest.approx(365.25, abs=0.5)]
    assert np.sqrt(np.mean((model.predict(months[-12:]) - sales[-12:]) ** 2)) < 6
    assert Forecaster(np.timedelta64(1, "Y")).fit(sales).periods_ == [pytest.approx(365.2425)]
    with pytest.raises(ValueError, match="12 days"):
        Forecaster([12]).fit(sales)


def test_a_covariate_is_named_and_an_update_is_taken_in(orders, rng):
    X = pd.DataFrame({"day": orders.index, "price": rng.uniform(1, 2, len(orders))})
    y = orders.to_numpy() - 50 * X["price"]
    model = Forecaster([pd.Timedelta(weeks=1)]).fit(X[:95], y[:95])
    assert "column 'price': adds -" in model.report()
    assert Forecaster([7]).fit(X.set_index("day")[:95], y[:95]).report() == model.report()
    with pytest.raises(ValueError, match="put them first"):
        model.fit(X[["price", "day"]], y)
    model = pickle.loads(pickle.dumps(model)).update(X[95:180], y[95:180])
    assert np.abs(model.predict(X[180:]) - y[180:]).mean() < 6
