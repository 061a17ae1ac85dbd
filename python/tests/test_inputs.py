"""Data as people hold it gives the same result as a clean array, or says what is wrong."""

import datetime

import numpy as np
import pandas as pd
import pytest

from covary import GPRegressor
from covary.kernels import RBF

X = np.array([[0, 1], [1, 0], [2, 1], [4, 1], [5, 0], [7, 0]], float)
Y = np.array([1, 3, 4, 2, 0, 1], float)
DAYS = pd.to_datetime(X[:, 0] + 19_800, unit="D")


def model():
    return GPRegressor(RBF(2), noise_variance=0.1, optimizer=None)


def unaligned(array):
    return np.frombuffer(b"_" + array.tobytes(), offset=1).reshape(array.shape)


@pytest.mark.parametrize(
    "held",
    [
        np.asfortranarray,
        unaligned,
        np.ndarray.tolist,
        np.ma.array,
        pd.DataFrame,
        lambda own: own[::-1].copy()[::-1],
        lambda own: np.repeat(own, 2, axis=0)[::2],
        lambda own: pd.DataFrame(own).convert_dtypes(),
        lambda own: pd.DataFrame(own).astype("category"),
        *(lambda own, kind=kind: own.astype(kind) for kind in (">f8", "f2", "f4", "g", "u1", "i8", "O")),
    ],
)
def test_numbers(held):
    np.testing.assert_array_equal(model().fit(held(X), held(Y)).predict(held(X)), model().fit(X, Y).predict(X))


@pytest.mark.parametrize(
    "held",
    [
        DAYS,
        DAYS.as_unit("ns"),
        DAYS.to_series(),
        DAYS.to_frame(),
        DAYS.to_period("D"),
        DAYS.tz_localize("UTC").tz_convert("Asia/Tokyo").to_frame(),
        list(DAYS.tz_localize("UTC").tz_convert("Asia/Tokyo").to_pydatetime()),
        DAYS.to_numpy().astype("datetime64[D]")[:, None],
        list(DAYS.date),
        [[own] for own in DAYS],
        pd.DataFrame(DAYS.date),
        DAYS - pd.Timestamp(0),
        [datetime.timedelta(own + 19_800) for own in X[:, 0]],
    ],
)
def test_dates_are_days_since_1970(held):
    numbers = X[:, :1] + 19_800
    fitted = model().fit(held, Y)
    np.testing.assert_array_equal(fitted.predict(held), model().fit(numbers, Y).predict(numbers))


def test_the_users_frame_keeps_its_dates_and_a_number_is_not_taken_for_one():
    frame = pd.DataFrame({"when": DAYS, "open": X[:, 1] > 0})
    fitted = model().fit(frame, Y)
    assert frame["when"].dtype.kind == "M"
    with pytest.raises(ValueError, match="dates"):
        fitted.predict(frame.assign(when=2024))
    for other in DAYS.tz_localize("Asia/Tokyo"), DAYS - DAYS[0]:
        with pytest.raises(ValueError, match="same types"):
            fitted.predict(frame.assign(when=other))


@pytest.mark.parametrize("week", [pd.Timedelta(weeks=1), np.timedelta64(1, "W"), np.array([7], "m8[D]").astype("m8[ns]")])
def test_a_duration_is_in_days_and_needs_dates(week):
    assert list(model().set_params(kernel=RBF(week)).fit(DAYS, Y).params_.values())[1] == 7
    with pytest.raises(ValueError, match="no dates"):
        model().set_params(kernel=RBF(week)).fit(X[:, :1], Y)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.DataFrame({"a": X[:, 0], "b": pd.array([1, 2, None, 4, 5, 6])}), "NaN at row 2, column 'b'"),
        (pd.DataFrame({"when": DAYS.where(X[:, 0] != 4)}), "NaN at row 3, column 'when'"),
        (np.ma.masked_equal(X, 5), "NaN at row 4, column 0"),
        (pd.DataFrame({"a": X[:, 0], "town": list("abcabc")}), "'town'.*OneHotEncoder"),
        (X[:, 0], "Reshape"),
        ([None, *DAYS.date[1:]], "NaN at row 0"),
        (pd.date_range("2024", periods=6, freq="100ns"), "durations"),
    ],
)
def test_a_fault_is_named(table, message):
    with pytest.raises(ValueError, match=message):
        model().fit(table, Y)
