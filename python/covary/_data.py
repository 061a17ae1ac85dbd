"""Turns what users hold into arrays of doubles. A date becomes the days since 1970 began in UTC, and a duration its days."""

import datetime
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[np.float64]
Duration: TypeAlias = datetime.timedelta | np.timedelta64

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


def days(column: Any) -> Array | None:
    """None unless the column holds dates or durations."""
    column = getattr(column, "array", column)
    if str(getattr(column, "dtype", "")).startswith("period"):
        column = column.to_timestamp()
    if getattr(column, "tz", None):
        column = column.tz_convert(None)
    array = np.asarray(column)
    first = array.flat[0] if array.size else None
    if array.dtype == object and isinstance(first, datetime.date | np.datetime64):
        utc = (own.astimezone(datetime.UTC).replace(tzinfo=None) if getattr(own, "tzinfo", None) else own for own in array)
        array = np.array([own if own == own else None for own in utc], "datetime64[us]")  # noqa: PLR0124 (NaT)
    elif array.dtype == object and isinstance(first, Duration):
        array = array.astype("timedelta64[us]")
    if array.dtype.kind == "M":
        array = array.astype("datetime64[us]") - EPOCH
    return np.asarray(array / DAY, np.float64) if array.dtype.kind == "m" else None


def dates(times: ArrayLike) -> NDArray[np.datetime64]:
    """To the millisecond, which rounding leaves alone."""
    return np.asarray(np.round(np.asarray(times) * 86_400_000).astype(np.int64), "datetime64[ms]")


def with_days(X: Any, is_series: bool) -> tuple[Any, list[int]]:
    """The table with numbers in place of dates, and the columns that had those.

    A flat sequence is one column if it holds dates or `is_series`. Otherwise scikit-learn refuses it, since it might be one row.
    """
    if hasattr(X, "iloc") and X.ndim == 2:
        X = X.copy(deep=False)
        dated: list[int] = []
        for j, dtype in enumerate(X.dtypes):
            if dtype.kind not in "biufc":
                X.isetitem(j, _numbers(X.iloc[:, j], j, dated))
        return X, dated
    array = np.asarray(X := unmasked(X))
    if array.ndim == 1 and (column := days(X)) is not None:
        return column[:, None], [0]
    if array.ndim == 1 and is_series:
        return array[:, None], []
    if array.ndim == 2 and array.dtype.kind in "mMO":
        found = {j: own for j, column in enumerate(array.T) if (own := days(column)) is not None}
        if found:
            return np.column_stack([found.get(j, column) for j, column in enumerate(array.T)]), list(found)
    return X, []


def _numbers(column: Any, index: int, dated: list[int]) -> Array:
    if (found := days(column)) is not None:
        dated.append(index)
        return found
    try:
        return vector(column, f"column {column.name!r}")
    except ValueError as error:
        advice = "encode categories with OneHotEncoder, parse dates with pandas.to_datetime, or drop it"
        raise ValueError(f"column {column.name!r} does not hold numbers ({error}); {advice}") from None
