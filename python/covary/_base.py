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
from ._data import Array, Effort, with_days
from ._forms import Form, PathLike

Seed = int | np.random.RandomState | np.random.Generator | None


def seed_of(random_state: Seed) -> int:
    rng = random_state if isinstance(random_state, np.random.Generator) else check_random_state(random_state)
    return int.from_bytes(rng.bytes(8))


class Estimator(BaseEstimator):  # type: ignore[misc]
    # The library's types that it may hold, and one of those for each output.
    _kinds: ClassVar[tuple[str, ...]]
    _models: list[_native.Model]
    # The columns that held dates. A file does not say.
    _dated: list[int] | None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_models")

    @property
    def _columns(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", ()))

    def _table(self, X: Any, reset: bool = False) -> Array:
        """The library checks that it is finite, since it can say where it is not."""
        if not reset:
            check_is_fitted(self)
        X, dated = with_days(X, is_series="ForecastPosterior" in self._kinds)
        X = validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite=False)
        if reset:
            self._dated = dated
        elif self._dated not in (None, dated):
            raise ValueError(f"X has dates in the columns {dated}, but the fit had them in {self._dated}; give the same types")
        return np.require(X, np.float64, "A")

    @contextmanager
    def _fitting(self) -> Iterator[None]:
        """Leaves the estimator as it was unless the fit ends well, and then gives its warnings."""
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise
        for output, model in enumerate(self._models):
            about = f"output {output}: " if len(self._models) > 1 else ""
            for warning in model.warnings():
                warnings.warn(about + _text.remark(warning, model, self._columns), _text.FitWarning, stacklevel=4)

    def _each(self, values: Sequence[Any]) -> Any:
        return values[0] if len(values) == 1 else list(values)

    @property
    def params_(self) -> Any:
        """A dict of the fitted values by name, in the data's own units. Several outputs have a list of them."""
        check_is_fitted(self)
        named = [zip(_text.param_names(own, self._columns).values(), own.params(), strict=True) for own in self._models]
        return self._each([{name: value for name, (_, value, _) in own} for own in named])

    def report(self) -> str:
        """What the fit found: a table of the parameters, and any warnings."""
        check_is_fitted(self)
        return "\n\n".join(_text.report(own, self._columns) for own in self._models)

    def save(self, path: PathLike) -> None:
        """Writes the fitted model as JSON, which every later release opens, in Python or Rust. It holds the training rows."""
        check_is_fitted(self)
        texts = [self._saved(own) for own in self._models]
        _forms.write(path, texts[0] if len(texts) == 1 else f"[{','.join(texts)}]")

    def _saved(self, model: _native.Model) -> str:
        return model.json()

    def _loaded(self, form: Form) -> _native.Model:
        return _native.Model(form.get("covary_type", self._kinds[0]), json.dumps(form))

    @classmethod
    def load(cls, path: PathLike, feature_names: Sequence[str] | None = None) -> Self:
        """Opens a fitted model from `save`, or from Rust's serde_json.

        A file knows its columns only by their order. Give their names to have frames checked against them.
        The estimator's own settings are the defaults, and matter only if it is fitted again.
        """
        own, forms = cls(), _forms.read(path, cls._kinds, may_be_list="Posterior" in cls._kinds)
        with _text.translating():
            own._models, own._dated = [own._loaded(form) for form in forms], None
        if rows := forms[0].get("inputs"):
            own.n_features_in_ = len(rows[0])
        if feature_names is not None:
            if rows and len(feature_names) != len(rows[0]):
                raise ValueError(f"there are {len(feature_names)} feature names, but the model has {len(rows[0])} columns")
            own.feature_names_in_ = np.array(feature_names, object)
        return own


class KernelEstimator(Estimator):
    kernel: kernels.Kernel | None
    optimizer: str | None
    max_starts: int | None

    def _kernel_form(self, X: Array) -> Form:
        if self.kernel is None:
            return dict(json.loads(_native.default_kernel(X)))
        return kernels._as_kernel(self.kernel)._saved(self._columns)

    def _effort(self, X: Array) -> Effort:
        if self.optimizer not in ("global", "local", None):
            raise ValueError(f'optimizer is {self.optimizer!r}; give "global", "local", or None to keep the values as written')
        if self.max_starts is not None and not (isinstance(self.max_starts, Integral) and 0 < self.max_starts < 2**32):
            raise ValueError(f"max_starts is {self.max_starts!r}; give a whole number from 1, or None")
        # As `Gp::auto`: the default kernel's priors leave a wide table few optima.
        usual = 3 if self.kernel is None and X.shape[1] > 4 else None
        return Effort(self.optimizer == "local", 0 if self.optimizer is None else self.max_starts or usual)

    @property
    def kernel_(self) -> Any:
        """The kernel with its fitted values. Several outputs have a list of them."""
        check_is_fitted(self)
        return self._each([kernels._restored(json.loads(own.kernel()[0])) for own in self._models])

    @property
    def log_marginal_likelihood_value_(self) -> float:
        """The log marginal likelihood at the fitted values, summed over any outputs."""
        check_is_fitted(self)
        return sum(own.kernel()[1] for own in self._models)
