"""What the estimators share: reading tables, fitting, reporting and saving."""

import json
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from . import _forms, _native, _text, kernels
from ._data import Array, Effort, Times, with_days
from ._forms import Form, PathLike

Seed = int | np.random.RandomState | np.random.Generator | None


class Estimator(BaseEstimator):  # type: ignore[misc]
    # The library's types that it may hold, and one of those for each output.
    _kinds: ClassVar[tuple[str, ...]]
    _models: list[_native.Model]
    # The columns that held times. A file does not say.
    _times: dict[int, Times] | None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_models")

    @property
    def _columns(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", ()))

    def _table(self, X: Any, reset: bool) -> Array:
        """The library checks that it is finite, since it can say where it is not."""
        X, times = with_days(X, is_series="ForecastPosterior" in self._kinds)
        table: Array = np.require(validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite=False), np.float64, "A")
        if reset:
            self._times = times
            # Days since 1970 are rounded to a third of a microsecond.
            if any(kind != "durations" and 0 < np.ptp(table[:, j]) < 1e-10 * len(table) for j, kind in times.items()):
                raise ValueError("the dates are under 10 µs apart; subtract the first, and give the durations")
        elif self._times not in (None, times):
            raise ValueError(f"the columns of X that hold times are {times}, but in the fit {self._times}; give the same types")
        return table

    @contextmanager
    def _query(self, X: Any) -> Iterator[Array]:
        """Gives the points for a call on the fitted model, and translates that call's errors."""
        check_is_fitted(self)
        table = self._table(X, reset=False)
        with _text.translating(self._columns):
            yield table

    @contextmanager
    def _fitting(self, X: Any) -> Iterator[Array]:
        """Likewise for a fit, whose warnings it gives. Unless that ends well, it leaves the estimator as it was."""
        before = dict(vars(self))
        try:
            table = self._table(X, reset=True)
            with _text.translating(self._columns):
                yield table
            for output, model in enumerate(self._models):
                about = f"output {output}: " if len(self._models) > 1 else ""
                for warning in model.warnings():
                    names = _text.param_names(model, self._columns)
                    warnings.warn(about + _text.remark(warning, names, self._columns), _text.FitWarning, stacklevel=4)
        except BaseException:
            self.__dict__ = before
            raise

    def _text_of(self, prior: Form) -> str:
        return _forms.text_of(prior, bool(self._times))

    def _draws(self, X: Any, count: int, random_state: Seed, noise: bool) -> list[Array]:
        if count < 0:
            raise ValueError(f"n_samples is {count}; give a count")
        rng = random_state if isinstance(random_state, np.random.Generator) else check_random_state(random_state)
        with self._query(X) as table:
            return [model.sample(table, count, int.from_bytes(rng.bytes(8)), noise) for model in self._models]

    def _one_or_list(self, values: Sequence[Any]) -> Any:
        return values[0] if len(values) == 1 else list(values)

    @property
    def params_(self) -> Any:
        """A dict of the fitted values by name, in the data's own units. Several outputs have a list of them."""
        check_is_fitted(self)
        named = [zip(_text.param_names(own, self._columns).values(), own.params(), strict=True) for own in self._models]
        return self._one_or_list([{name: value for name, (_, value, _) in own} for own in named])

    def report(self) -> str:
        """What the fit found: a table of the parameters, and any warnings."""
        check_is_fitted(self)
        return "\n\n".join(_text.report(own, self._columns) for own in self._models)

    def save(self, path: PathLike) -> None:
        """Writes the fitted model as JSON, which every later release opens, in Python or Rust. It holds the training rows."""
        check_is_fitted(self)
        texts = [self._json_of(own) for own in self._models]
        _forms.write(path, texts[0] if len(texts) == 1 else f"[{','.join(texts)}]")

    def _json_of(self, model: _native.Model) -> str:
        return model.json()

    def _model_from(self, form: Form) -> _native.Model:
        return _native.Model(form.get("covary_type", self._kinds[0]), json.dumps(form))

    @classmethod
    def load(cls, path: PathLike, feature_names: Sequence[str] | None = None) -> Self:
        """Opens a fitted model from `save`, or from Rust's serde_json.

        A file knows its columns only by their order. Give their names to have frames checked against them.
        """
        loaded, forms = cls(), _forms.read(path, cls._kinds, may_be_list="Posterior" in cls._kinds)
        with _text.translating():
            loaded._models, loaded._times = [loaded._model_from(form) for form in forms], None
        keys = forms[0] | forms[0].get("data", {})
        while "prior" in keys:
            keys |= keys.pop("prior")
        if keys.get("inputs"):
            loaded.n_features_in_ = len(keys["inputs"][0])
        if feature_names is not None:
            if len(feature_names) != getattr(loaded, "n_features_in_", len(feature_names)):
                raise ValueError(f"there are {len(feature_names)} feature names, but {loaded.n_features_in_} columns")
            loaded.feature_names_in_ = np.array(feature_names, object)
        # So that a clone is the same kind of model.
        keys["trend"] = keys.get("mean_degree")
        if "kernel" in keys:
            keys["kernel"] = kernels._restored(keys["kernel"], loaded._columns)
        loaded.set_params(**{name: kernels._restored_value(keys[name]) for name in loaded.get_params() if name in keys})
        return loaded


class KernelEstimator(Estimator):
    kernel: kernels.Kernel | None
    optimizer: str | None
    max_starts: int | None

    def _kernel_form(self, X: Array) -> Form:
        if self.kernel is None:
            return dict(json.loads(_native.default_kernel(X)))
        return kernels._as_kernel(self.kernel)._form_on(self._columns)

    def _effort(self, X: Array) -> Effort:
        if self.optimizer not in ("global", "local", None):
            raise ValueError(f'optimizer is {self.optimizer!r}; give "global", "local", or None to keep the values as written')
        if self.max_starts is not None and not (isinstance(self.max_starts, Integral) and 0 < self.max_starts < 2**32):
            raise ValueError(f"max_starts is {self.max_starts!r}; give a whole number from 1, or None")
        # As `Gp::auto`: the default kernel's priors leave a wide table few optima.
        usual = 3 if self.kernel is None and X.shape[1] > 4 else None
        return Effort(self.optimizer is not None, self.optimizer == "local", self.max_starts or usual)

    @property
    def kernel_(self) -> Any:
        """The kernel with its fitted values. Several outputs have a list of them."""
        check_is_fitted(self)
        return self._one_or_list([kernels._restored(json.loads(own.kernel()[0]), self._columns) for own in self._models])

    @property
    def log_marginal_likelihood_value_(self) -> float:
        """The log marginal likelihood at the fitted values, summed over any outputs."""
        check_is_fitted(self)
        return sum(own.kernel()[1] for own in self._models)
