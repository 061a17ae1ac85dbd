"""Time series."""

import re
from collections.abc import Sequence
from numbers import Real
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from . import _native
from ._base import Estimator, Seed
from ._data import Array, Duration, Effort, Known, dates, vector
from ._distribution import Distribution


class Components(NamedTuple):
    """The parts of a series at some times. There is a season for each of `periods_`."""

    trend: Array
    seasons: list[Array]
    covariates: Array
    remainder: Array


class Forecaster(RegressorMixin, Estimator):  # type: ignore[misc]
    """Forecasts a series, and finds its trend, seasons, outliers and level shifts by itself.

    Times are numbers or dates, in any order and with gaps. In a table they are the first column, or a frame's
    index if only that holds dates, and the rest are covariates.

    Parameters
    ----------
    periods : list of numbers or durations, optional
        In the times' unit, which for dates is the day. By default they are found.
    scale : "linear", "square_root", "log" or "counts", optional
        By default the data chooses.
    memory_limit : int, optional
        In bytes.

    Examples
    --------
    >>> days = np.arange("2024-01-01", "2024-03-25", dtype="datetime64[D]")
    >>> orders = [300 + i + 25 * (i % 7) + 9 * np.sin(i * i) for i in range(len(days))]
    >>> model = Forecaster().fit(days, orders)
    >>> model.periods_
    [7.0]
    >>> lower, upper = model.predict_distribution(days[-7:] + 7).interval(0.95)
    """

    _kinds = ("ForecastPosterior",)

    def __init__(
        self,
        periods: Sequence[float | Duration] | None = None,
        *,
        scale: Literal["linear", "square_root", "log", "counts"] | None = None,
        memory_limit: int | None = None,
    ) -> None:
        self.periods = periods
        self.scale = scale
        self.memory_limit = memory_limit

    @staticmethod
    def _series(X: Any, y: ArrayLike | None) -> tuple[Any, Array]:
        if y is None and not (hasattr(X, "iloc") and X.ndim == 1):
            raise ValueError("y is missing; give times and values, or a pandas Series whose index holds the times")
        return (X.index, vector(X, "y")) if y is None else (X, vector(y, "y"))

    def fit(self, X: Any, y: ArrayLike | None = None) -> Self:
        """Fits times `X` and values `y`, or a pandas Series by itself. A value that is NaN is missing."""
        X, values = self._series(X, y)
        with self._fitting(X) as table:
            if self._times and 0 not in self._times:
                raise ValueError("the first column is taken for the time, but the dates are in another; put them first")
            periods = [self.periods] if isinstance(self.periods, Real | Duration) else self.periods
            prior = self._text_of({**self.get_params(), "periods": periods})
            self._models = [_native.fit("Forecaster", prior, (table, values, Known()), Effort())]
            if self._times and min(self.periods_, default=np.inf) < np.diff(np.unique(table[:, 0])).min():
                advice = 'a number is in days, so give a duration, such as np.timedelta64(1, "Y")'
                raise ValueError(f"a period of {min(self.periods_):g} days is shorter than any gap between the dates; {advice}")
        return self

    def update(self, X: Any, y: ArrayLike | None = None) -> Self:
        """Takes in more of the series. It fits afresh only when that has grown by half, or keeps surprising it."""
        X, values = self._series(X, y)
        with self._query(X) as table:
            self._models = [self._models[0].updated(table, values)]
        return self

    def predict_distribution(self, X: Any, *, noise: bool = True) -> Distribution:
        """The forecast at each time, with its intervals. With `noise=False` it is of the series without its noise."""
        with self._query(X) as table:
            return Distribution(self._models[0], table, noise, Known())

    def predict(self, X: Any, return_std: bool = False, *, noise: bool = True) -> Any:
        """Its mean, and if asked its standard deviation."""
        forecast = self.predict_distribution(X, noise=noise)
        return (forecast.mean, forecast.std) if return_std else forecast.mean

    def sample_y(self, X: Any, n_samples: int = 1, random_state: Seed = 0, *, noise: bool = True) -> Array:
        """Paths of shape (n_times, n_samples), from which to find a total, or the chance of ever passing a limit."""
        return self._draws(X, n_samples, random_state, noise)[0]

    def components(self, X: Any) -> Components:
        """The trend, the seasons and the rest, at each time."""
        with self._query(X) as table:
            trend, covariates, remainder, *seasons = self._models[0].components(table)
        return Components(trend, seasons, covariates, remainder)

    def _is_dated(self) -> bool:
        return (self._times or {}).get(0, "durations") != "durations"

    def _findings(self) -> tuple[list[float], list[float], list[int]]:
        check_is_fitted(self)
        return self._models[0].findings()

    @property
    def periods_(self) -> list[float]:
        """The period of each season."""
        return self._findings()[0]

    @property
    def level_shifts_(self) -> NDArray[Any]:
        """The times at which the level shifts."""
        times = self._findings()[1]
        return dates(times) if self._is_dated() else np.array(times)

    @property
    def outliers_(self) -> list[int]:
        """The rows that are set aside, by their places among all those given."""
        return self._findings()[2]

    def report(self) -> str:
        """What it found, in plain words."""
        text = super().report()
        if not self._is_dated():
            return text

        def dated(match: re.Match[str]) -> str:
            return f"{match[1]} {np.datetime_as_string(dates(float(match[2])), 'auto')}"

        text = text.replace("in each unit of time", "a day")
        return re.sub(r"\b(at|since) time (-?\d+(?:\.\d+)?)", dated, re.sub(r"(a period of [^,]+),", r"\1 days,", text)).replace(
            " 1 days", " 1 day"
        )
