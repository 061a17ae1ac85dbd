"""A predictive distribution."""

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._data import Array, Known, vector


class Distribution:
    """What a model expects at each of some points. It need not be Gaussian, so take intervals from it, and not from `std`.

    Attributes
    ----------
    mean, std : ndarray of shape (n_points,)
    """

    def __init__(self, model: _native.Model, X: Array, noise: bool, known: Known) -> None:
        self._source, self._native = (model, X.copy(), noise, known), model.predict(X, noise, known)
        mean, variance = self._native.moments()
        self.mean: Array = mean
        self.std: Array = np.sqrt(variance)

    def __reduce__(self) -> tuple[type["Distribution"], tuple[object, ...]]:
        return Distribution, self._source

    def __repr__(self) -> str:
        return f"Distribution(mean={self.mean!r}, std={self.std!r})"

    def quantile(self, probability: float) -> Array:
        """The value at each point that has this probability below it."""
        return self._native.quantile(probability)

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """The lower and upper ends of the central interval at each point."""
        return self._native.interval(level)

    def log_density(self, y: ArrayLike) -> Array:
        """The log density of each target, or for counts its log probability."""
        return self._native.log_density(vector(y, "y"))

    def coverage(self, y: ArrayLike, level: float = 0.95) -> float:
        """The share of the targets that lie in their intervals."""
        return self._native.coverage(vector(y, "y"), level)

    def crps(self, y: ArrayLike) -> float:
        """The mean continuous ranked probability score, in the targets' unit. Lower is better."""
        return self._native.crps(vector(y, "y"))
