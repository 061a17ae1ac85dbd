"""Time series."""

import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from . import _native
from ._base import Estimator, Seed, seed_of
from ._data import Array, Duration, Effort, Known, dates, vector
from ._distribution import Distribution
from ._forms import text_of
from ._text import translating


class Components(NamedTuple):
    """The parts of a series at some times. There is a season for each of `periods_`."""

    trend: Array
    seasons: list[Array]
    covariates: Array
    remainder: Array


class Forecaster(RegressorMixin, Estimator):  # type: ignore[misc]
    """Forecasts a series, and finds its trend, seasons, outliers and level shifts by itself.

    Times are numbers or dates, in any order and with gaps. In a table they are the first column, and the rest are covariates.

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

    def _series(self, X: Any, y: ArrayLike | None, reset: bool) -> tuple[Array, Array]:
        if y is None and not (hasattr(X, "iloc") and X.ndim == 1):
            raise ValueError("y is missing; give times and values, or a pandas Series whose index holds the times")
        times, values = (X.index, X) if y is None else (X, y)
        return self._table(times, reset), vector(values, "y")

    def fit(self, X: Any, y: ArrayLike | None = None) -> Self:
        """Fits times `X` and values `y`, or a pandas Series by itself. A value that is NaN is missing."""
        with self._fitting():
            data = (*self._series(X, y, reset=True), Known())
            with translating(self._columns):
                self._models = [_native.fit("Forecaster", text_of(self.get_params()), data, Effort())]
        return self

    def update(self, X: Any, y: ArrayLike | None = None) -> Self:
        """Takes in more of the series. It fits afresh only when that has grown by half, or keeps surprising it."""
        times, values = self._series(X, y, reset=False)
        with translating(self._columns):
            self._models = [self._models[0].updated(times, values)]
        return self

    def predict_distribution(self, X: Any, *, noise: bool = True) -> Distribution:
        """The forecast at each time, with its intervals. With `noise=False` it is of the series without its noise."""
        X = self._table(X)
        with translating(self._columns):
            return Distribution(self._models[0].predict(X, noise, Known()))

    def predict(self, X: Any, return_std: bool = False, *, noise: bool = True) -> Any:
        """Its mean, and if asked its standard deviation."""
        forecast = self.predict_distribution(X, noise=noise)
        return (forecast.mean, forecast.std) if return_std else forecast.mean

    def sample_y(self, X: Any, n_samples: int = 1, random_state: Seed = 0, *, noise: bool = True) -> Array:
        """Paths of shape (n_times, n_samples), from which to find a total, or the chance of ever passing a limit."""
        X = self._table(X)
        if n_samples < 0:
            raise ValueError(f"n_samples is {n_samples}; give a count")
        with translating(self._columns):
            return self._models[0].sample(X, n_samples, seed_of(random_state), noise)

    def components(self, X: Any) -> Components:
        """The trend, the seasons and the rest, at each time."""
        X = self._table(X)
        with translating(self._columns):
            trend, covariates, remainder, *seasons = self._models[0].components(X)
        return Components(trend, seasons, covariates, remainder)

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
        return dates(times) if 0 in (self._dated or ()) else np.array(times)

    @property
    def outliers_(self) -> list[int]:
        """The rows that are set aside, by their places among all those given."""
        return self._findings()[2]

    def report(self) -> str:
        """What it found, in plain words."""
        text = super().report()
        if 0 not in (self._dated or ()):
            return text

        def dated(match: re.Match[str]) -> str:
            return f"{match[1]} {np.datetime_as_string(dates(float(match[2])), 'auto')}"

        text = text.replace("in each unit of time", "a day")
        return re.sub(r"\b(at|since) time (-?\d+(?:\.\d+)?)", dated, re.sub(r"(a period of [^,]+),", r"\1 days,", text))
