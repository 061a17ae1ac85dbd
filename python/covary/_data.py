"""Turns what users hold into arrays of doubles. A date becomes the days since 1970 began in UTC, and a duration its days."""

import datetime
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[np.float64]
Duration: TypeAlias = datetime.timedelta | np.timedelta64
Times: TypeAlias = Literal["dates with a zone", "dates with no zone", "durations"]

EPOCH, DAY = np.datetime64(0, "us"), np.timedelta64(86_400_000_000, "us")


class Known(NamedTuple):
    """What is known of each row beside its target."""

    noise_std: Array | None = None
    exposures: Array | None = None
    trials: Array | None = None

    @classmethod
    def of(cls, rows: int, *given: ArrayLike | None) -> "Known":
        """One number stands for every row."""
        spread = (np.full(rows, own) if own is not None and np.ndim(own) == 0 else own for own in given)
        return cls(*(None if own is None else vector(own, name) for own, name in zip(spread, cls._fields, strict=True)))


class Effort(NamedTuple):
    searches: bool = True
    is_local: bool = False
    max_starts: int | None = None


def unmasked(values: Any) -> Any:
    """NumPy's conversions drop a mask, and keep whatever lay under it."""
    return values.astype(float).filled(np.nan) if np.ma.is_masked(values) else values


def vector(values: Any, name: str) -> Array:
    """Missing values become NaN."""
    if hasattr(values, "iloc"):
        values = values.astype(object).where(values.notna(), np.nan) if values.isna().any(axis=None) else values
    array = np.asarray(unmasked(values))
    if array.dtype.kind in "cmM" or not array.shape or array.shape[1:] not in [(), (1,)]:
        raise ValueError(f"{name} has the shape {array.shape} and the type {array.dtype}; give one real number for each row")
    return np.require(array.reshape(-1), np.float64, "A")


def _is_missing(item: object) -> bool:
    """By its text, since pandas' NaT passes for a datetime and its NA cannot be compared."""
    return item is None or str(item) in ("NaT", "nan", "<NA>")


def days(column: Any) -> tuple[Array, Times] | None:
    """None unless the column holds dates or durations."""
    column = getattr(column, "array", column)
    if str(getattr(column, "dtype", "")).startswith("period"):
        column = column.to_timestamp()
    is_zoned = bool(getattr(column, "tz", None))
    array = np.asarray(column.tz_convert(None) if is_zoned else column)
    if array.dtype == object:
        first = next((item for item in array if not _is_missing(item)), None)
        if not isinstance(first, datetime.date | np.datetime64 | Duration):
            return None
        items = [None if _is_missing(item) else item for item in array]
        if isinstance(first, datetime.date | np.datetime64):
            is_zoned = bool(getattr(first, "tzinfo", None))
            if any(item is not None and bool(getattr(item, "tzinfo", None)) != is_zoned for item in items):
                raise ValueError("some dates have a time zone and some have none; give all of them one")
            utc = [item.astimezone(datetime.UTC).replace(tzinfo=None) if item and is_zoned else item for item in items]
            array = np.array(utc, "datetime64[us]")
        else:
            array = np.array(
                [np.timedelta64(item, "us") if isinstance(item, datetime.timedelta) else item for item in items], "m8"
            )
    if array.dtype.kind == "M":
        return (array - EPOCH) / DAY, "dates with a zone" if is_zoned else "dates with no zone"
    if array.dtype.kind == "m":
        # Months and years become average ones.
        return (array.astype("m8[s]") if np.datetime_data(array.dtype)[0] in "YM" else array) / DAY, "durations"
    return None


def dates(times: ArrayLike) -> NDArray[np.datetime64]:
    """To the millisecond, which rounding leaves alone."""
    return np.asarray(np.round(np.asarray(times) * 86_400_000).astype(np.int64), "datetime64[ms]")


def with_days(X: Any, is_series: bool) -> tuple[Any, dict[int, Times]]:
    """The table with numbers in place of times, and what each such column held.

    A flat sequence is one column if it holds times or `is_series`. Otherwise scikit-learn refuses it, since it might be one row.
    """
    times: dict[int, Times] = {}

    def numbers(column: Any, index: int, name: str) -> Array:
        if found := days(column):
            times[index] = found[1]
            return found[0]
        try:
            return vector(column, name)
        except ValueError as error:
            advice = "parse dates with pandas.to_datetime, encode categories with OneHotEncoder, or drop it"
            raise ValueError(f"{name} does not hold numbers ({error}); {advice}") from None

    if hasattr(X, "iloc") and X.ndim == 2:
        X = X.copy(deep=False)
        if is_series and days(X.index) and not any(days(column) for _, column in X.items()):
            X = X.reset_index()
        for j, dtype in enumerate(X.dtypes):
            if dtype.kind not in "biufc":
                X.isetitem(j, numbers(X.iloc[:, j], j, f"column {X.columns[j]!r}"))
        return X, times
    X = [X] if isinstance(X, datetime.date | np.datetime64) else unmasked(X)
    array = np.asarray(X)
    if array.ndim == 1 and (is_series or days(X)):
        return numbers(X, 0, "X")[:, None], times
    if array.ndim == 2 and array.dtype.kind in "mMO" and any(days(column) for column in array.T):
        return np.column_stack([numbers(column, j, f"column {j}") for j, column in enumerate(array.T)]), times
    return X, times
