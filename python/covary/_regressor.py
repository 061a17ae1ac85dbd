"""Regression."""

import warnings
from typing import Any, Literal, Self, overload

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length

from . import _native
from ._base import KernelEstimator, Seed
from ._data import Array, Known, unmasked
from ._distribution import Distribution
from ._forms import Form
from ._text import FitWarning
from .kernels import Kernel, Param

Family = Literal["student_t", "poisson", "negative_binomial", "binomial", "beta", "log_normal", "warped", "varying_noise"]


class GPRegressor(MultiOutputMixin, RegressorMixin, KernelEstimator):  # type: ignore[misc]
    """Gaussian process regression, on raw data: nothing needs to be scaled, and the mean and the noise are learned.

    Parameters
    ----------
    kernel : Kernel, optional
        From `covary.kernels`. The default is a Matérn 5/2 with a length scale for each column.
    family : str, optional
        For targets that are not Gaussian: "student_t" (outliers), "poisson", "negative_binomial", "binomial", "beta",
        "log_normal", "warped" (skew) or "varying_noise".
    neighbors : int, optional
        Vecchia's approximation, for more rows than some thousands. 30 suits a map.
    noise_variance : float or Param, optional
        Where its search begins. `Param(0, fixed=True)` interpolates.
    mean : float or Param, optional
        Likewise for the constant to which the function returns far from the data.
    trend : int, optional
        The degree of a polynomial mean, in place of that.
    optimizer : "global", "local" or None
        "local" climbs from the values as written, and None keeps them.
    max_starts : int, optional
        A limit on the global search.
    memory_limit : int, optional
        In bytes. Work that would pass it, or what is free, is a MemoryError before it begins.

    Examples
    --------
    >>> model = GPRegressor().fit([[0], [1], [2], [3], [4], [5]], [0.1, 0.8, 0.9, 0.1, -0.8, -1.0])
    >>> mean, std = model.predict([[2.5]], return_std=True)
    """

    _kinds = ("Posterior", "GeneralizedPosterior")

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        family: Family | None = None,
        neighbors: int | None = None,
        noise_variance: float | Param | None = None,
        mean: float | Param | None = None,
        trend: int | None = None,
        optimizer: Literal["global", "local"] | None = "global",
        max_starts: int | None = None,
        memory_limit: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.family = family
        self.neighbors = neighbors
        self.noise_variance = noise_variance
        self.mean = mean
        self.trend = trend
        self.optimizer = optimizer
        self.max_starts = max_starts
        self.memory_limit = memory_limit

    def _prior(self, X: Array) -> tuple[str, Form]:
        gp: Form = {
            "noise_variance": self.noise_variance,
            "mean": self.mean,
            "mean_degree": self.trend,
            "memory_limit": self.memory_limit,
        }
        if self.optimizer and all(own is None for own in [self.kernel, self.family, self.neighbors, *gp.values()]):
            return "auto", {}
        gp["kernel"] = self._kernel_form(X)
        if self.family is not None:
            return "GeneralizedGp", {"prior": gp, "family": self.family, "neighbors": self.neighbors}
        return ("Gp", gp) if self.neighbors is None else ("VecchiaGp", {"prior": gp, "neighbors": self.neighbors})

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        *,
        noise_std: ArrayLike | None = None,
        exposures: ArrayLike | None = None,
        trials: ArrayLike | None = None,
    ) -> Self:
        """Learns the parameters and conditions on the rows. Each column of a 2-D `y` gets a model of its own.

        `noise_std` is each target's known error bar, beside which more noise is learned. Counts may have `exposures`, and
        a binomial's successes `trials`. A fit that fails or is interrupted leaves the estimator as it was.
        """
        if y is None:
            raise ValueError("GPRegressor requires y to be passed, but the target y is None")
        if np.asarray(y).dtype.kind in "mM":
            raise ValueError("y holds dates or durations; give numbers, in the unit that you want back")
        if self.optimizer is None and all(given is None for given in (self.noise_variance, self.family, noise_std)):
            advice = "set `noise_variance`, to 0 if that is meant; to reuse a fit, take it and `mean` from its `params_`"
            warnings.warn(f"with no optimizer and no noise, the model passes through every target; {advice}", FitWarning, 2)
        with self._fitting(X) as table:
            targets = check_array(unmasked(y), ensure_2d=False, dtype=np.float64, ensure_all_finite=False, input_name="y")
            check_consistent_length(table, targets)
            outputs, known = np.array(targets.reshape(len(table), -1).T), Known.of(len(table), noise_std, exposures, trials)
            for output, row in np.argwhere(~np.isfinite(outputs))[:1]:
                raise ValueError(f"y has NaN or infinity at row {row}, output {output}; drop the row")
            (kind, prior), effort = self._prior(table), self._effort(table)
            self._models = [_native.fit(kind, self._text_of(prior), (table, output, known), effort) for output in outputs]
        return self

    def _stacked(self, each: list[Array], axis: int = -1) -> Array:
        return each[0] if len(each) == 1 else np.stack(each, axis)

    @overload
    def predict(
        self, X: Any, return_std: Literal[False] = False, return_cov: Literal[False] = False, *, noise: bool = True
    ) -> Array: ...
    @overload
    def predict(self, X: Any, return_std: bool = False, return_cov: bool = False, *, noise: bool = True) -> Any: ...
    def predict(self, X: Any, return_std: bool = False, return_cov: bool = False, *, noise: bool = True) -> Any:
        """The mean at each point, and if asked the standard deviations or the covariance.

        Those are of new targets, as with scikit-learn's `WhiteKernel`. With `noise=False` they are of the function itself.
        """
        if return_std and return_cov:
            raise ValueError("ask for at most one of return_std and return_cov")
        with self._query(X) as table:
            if not (return_std or return_cov) and self._models[0].kind() == "Posterior":
                return self._stacked([model.mean(table) for model in self._models])
            covariances = [model.covariance(table) for model in self._models if return_cov]
            each = [Distribution(model, table, noise, Known()) for model in self._models]
        mean = self._stacked([own.mean for own in each])
        if return_cov:
            for covariance, own in zip(covariances, each, strict=True):
                np.fill_diagonal(covariance, own.std**2)
            return mean, self._stacked(covariances)
        return (mean, self._stacked([own.std for own in each])) if return_std else mean

    def predict_distribution(
        self,
        X: Any,
        *,
        noise: bool = True,
        noise_std: ArrayLike | None = None,
        exposures: ArrayLike | None = None,
        trials: ArrayLike | None = None,
    ) -> Any:
        """A `Distribution`, with intervals, quantiles and scores. Several outputs have a list of them.

        New rows have the training rows' typical `noise_std`, `exposures` or `trials`, here and in `predict`, unless given their own.
        """
        with self._query(X) as table:
            known = Known.of(len(table), noise_std, exposures, trials)
            return self._one_or_list([Distribution(model, table, noise, known) for model in self._models])

    def sample_y(self, X: Any, n_samples: int = 1, random_state: Seed = 0, *, noise: bool = True) -> Array:
        """Joint draws of what `predict` describes, of shape (n_points, n_samples) or (n_points, n_outputs, n_samples)."""
        return self._stacked(self._draws(X, n_samples, random_state, noise), axis=1)
