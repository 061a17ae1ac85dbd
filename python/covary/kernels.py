"""Kernels, which compose with `+` and `*`. docs/kernels.md has their formulas.

Each value is where a fit begins, and is learned unless it is a `Param` that is fixed. None is the library's default.
Along a column of dates, a value may be a date or a duration, and a number is in days. A grid search
reaches the values as it does scikit-learn's: `kernel__nu`, or `kernel__k1__period`.
"""

import datetime
import math
from collections.abc import Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass, fields
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, TypeAlias, dataclass_transform

import numpy as np
from sklearn.base import BaseEstimator

from ._data import Array, Duration
from ._forms import Form

__all__ = [
    "RBF",
    "Brownian",
    "Categorical",
    "Constant",
    "Cosine",
    "Gate",
    "IntegratedBrownian",
    "Kernel",
    "Linear",
    "Matern",
    "Param",
    "Periodic",
    "Polynomial",
    "Product",
    "RationalQuadratic",
    "Rotation",
    "Seasonal",
    "Sho",
    "Spherical",
    "Sum",
    "Wendland",
]

Quantity: TypeAlias = float | Duration | datetime.date | np.datetime64

PRIORS = {"normal": ("mean", "std_dev"), "log_normal": ("mu", "sigma"), "gamma": ("shape", "rate")}


@dataclass(frozen=True)
class Param:
    """A value that is fixed, bounded, under a prior, or one with all others that are `shared` under the same name.

    A prior is `("normal", mean, std_dev)`, `("log_normal", mu, sigma)` or `("gamma", shape, rate)`.
    """

    value: Quantity
    _: KW_ONLY
    fixed: bool = False
    bounds: tuple[Quantity | None, Quantity | None] = (None, None)
    prior: tuple[Literal["normal", "log_normal", "gamma"], float, float] | None = None
    shared: str | None = None

    def __repr__(self) -> str:
        given = [f"{key.name}={getattr(self, key.name)!r}" for key in fields(self)[1:] if getattr(self, key.name) != key.default]
        return f"Param({', '.join([repr(self.value), *given])})"

    def _form(self) -> Form:
        if isinstance(self.bounds, str) or len(self.bounds) != 2:
            raise ValueError(f"the bounds are {self.bounds!r}; give a pair, or `fixed=True`")
        if self.prior and (self.prior[0] not in PRIORS or len(self.prior) != 3):
            raise ValueError(f"the prior is {self.prior!r}; give one of {list(PRIORS)} and its two numbers")
        lower, upper = self.bounds
        prior = self.prior and {self.prior[0]: dict(zip(PRIORS[self.prior[0]], self.prior[1:], strict=True))}
        ends = {"lower": None if lower == -math.inf else lower, "upper": None if upper == math.inf else upper}
        return {"value": self.value, "fixed": self.fixed, **ends, "prior": prior, "shared": self.shared}


Value: TypeAlias = Quantity | Param | None
Values: TypeAlias = Value | Sequence[Quantity | Param] | Array

_TYPES: dict[str, type["Kernel"]] = {}


@dataclass_transform()
@dataclass(repr=False)
class Kernel(BaseEstimator):  # type: ignore[misc]
    """What every kernel has: the columns that it is `on`, by name or index, a `name` for its parameters in
    reports, and the radius of a sphere if its two columns are latitude and longitude."""

    _type: ClassVar[str]
    _: KW_ONLY
    on: str | int | Sequence[str | int] | None = None
    name: str | None = None
    on_sphere: float | None = None

    def __init_subclass__(cls, tag: str | None = None) -> None:
        dataclass(repr=False)(cls)
        if tag:
            cls._type, _TYPES[tag] = tag, cls

    def __add__(self, other: "Kernel | float") -> "Sum":
        return Sum(self, copy(_as_kernel(other)))  # so that the terms of `k + k` can be set apart

    def __radd__(self, other: float) -> "Kernel":
        return self if other == 0 else Sum(_as_kernel(other), self)  # `sum` begins with 0

    def __mul__(self, other: "Kernel | float") -> "Product":
        return Product(self, copy(_as_kernel(other)))

    def __rmul__(self, other: float) -> "Product":
        return Product(_as_kernel(other), self)

    def _own_form(self, columns: Sequence[str]) -> Form:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _form_on(self, columns: Sequence[str]) -> Form:
        """Its saved form, for a table with these names of columns."""
        if self.on is None:
            return {"type": self._type, **self._own_form(columns)}
        on: list[Any] = [self.on] if isinstance(self.on, str | Integral) else list(self.on)  # type: ignore[arg-type]
        if unknown := [own for own in on if isinstance(own, str) and own not in columns]:
            raise ValueError(f"the kernel is on {unknown}, but the columns that it sees are named {list(columns)}")
        on = [columns.index(own) if isinstance(own, str) else own for own in on]
        return {"type": self._type, **self._own_form([columns[j] for j in on if 0 <= j < len(columns)]), "on": on}


class _Pair(Kernel):
    k1: Kernel
    k2: Kernel

    def _is_bare(self) -> bool:
        return self.on is None and self.name is None and self.on_sphere is None

    def _own_form(self, columns: Sequence[str]) -> Form:
        # A chain of `+` is one list, since the saved form nests only so deep.
        terms, waiting = [], [self.k2, self.k1]
        while waiting:
            own = _as_kernel(waiting.pop())
            if isinstance(own, type(self)) and own._is_bare():
                waiting += [own.k2, own.k1]
            else:
                terms.append(own._form_on(columns))
        return {"terms": terms, "name": self.name, "on_sphere": self.on_sphere}

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        if not self._is_bare():
            return str(super().__repr__(N_CHAR_MAX))
        if isinstance(self, Sum):
            return f"{self.k1!r} + {self.k2!r}"
        return " * ".join(f"({own!r})" if isinstance(own, Sum) else repr(own) for own in (self.k1, self.k2))


class Sum(_Pair, tag="sum"):
    """Independent functions, added."""


class Product(_Pair, tag="product"):
    """One function that modulates another."""


class _Radial(Kernel):
    length_scale: Values = None
    _: KW_ONLY
    variance: Value = None
    angle: Value = None


class RBF(_Radial, tag="rbf"):
    """Very smooth functions. A list gives each column its own length scale."""


class Matern(_Radial, tag="matern"):
    """Rough functions. `nu` is 2.5 by default, and `learned_nu` in its place is fitted."""

    nu: float | None = None
    learned_nu: Value = None


class RationalQuadratic(_Radial, tag="rational_quadratic"):
    """Smooth functions, on several scales."""

    alpha: Value = None


class Wendland(_Radial, tag="wendland"):
    """Functions that are unrelated beyond the length scale."""

    smoothness: int | None = None


class Spherical(_Radial, tag="spherical"):
    """Rough functions of up to three columns, unrelated beyond the length scale."""


class _Cyclic(Kernel):
    # By name only, since scikit-learn's periodic kernel has its period second.
    _: KW_ONLY
    period: Value = None
    variance: Value = None


class Cosine(_Cyclic, tag="cosine"):
    """Sinusoids."""


class Periodic(_Cyclic, tag="periodic"):
    """Functions that repeat, in any shape. The length scale is a pure number."""

    _: KW_ONLY
    length_scale: Value = None


class Seasonal(_Cyclic, tag="seasonal"):
    """Functions of one column that repeat about 0, with so many harmonics."""

    _: KW_ONLY
    harmonics: int | None = None
    falloff: Value = None


class Sho(_Cyclic, tag="sho"):
    """A damped oscillator: smooth cycles that last about `quality` / π periods."""

    _: KW_ONLY
    quality: Value = None


class Rotation(_Cyclic, tag="rotation"):
    """Rough cycles that lose their phase."""

    _: KW_ONLY
    length_scale: Value = None
    baseline: Value = None


class _Framed(Kernel):
    _: KW_ONLY
    variance: Value = None
    offset: Value = None
    origin: Values = None
    unit: Values = None


class Linear(_Framed, tag="linear"):
    """Planes."""


class Polynomial(_Framed, tag="polynomial"):
    """Polynomials."""

    degree: int = 2


class Brownian(_Framed, tag="brownian"):
    """Random walks along one column."""


class IntegratedBrownian(_Framed, tag="integrated_brownian"):
    """Trends whose slope is a random walk."""


class Constant(Kernel, tag="constant"):
    """Constant functions. A number in a sum or a product stands for one."""

    variance: Value = None


class Categorical(Kernel, tag="categorical"):
    """For one column of unordered categories, written as 0, 1, 2 and so on. It learns which are alike."""

    categories: int
    _: KW_ONLY
    rank: int | None = None
    variance: Value = None
    distance: Value = None
    position: Values = None


class Gate(Kernel, tag="gate"):
    """A factor that turns another kernel on, off or both, along one column."""

    _: KW_ONLY
    opens: Value = None
    closes: Value = None
    width: Value = None


def _as_kernel(value: object) -> Kernel:
    if isinstance(value, Real):
        return Constant(float(value))
    if not isinstance(value, Kernel):
        raise ValueError(f"{value!r} is not one of covary's kernels; make one from `covary.kernels`, such as `Matern()`")  # noqa: TRY004
    return value


def _restored_value(saved: Any) -> Any:
    if isinstance(saved, list):
        return [_restored_value(own) for own in saved]
    if not isinstance(saved, dict):
        return saved
    prior = next(((name, *(own[key] for key in PRIORS[name])) for name, own in saved.get("prior", {}).items()), None)
    bounds = saved.get("lower"), saved.get("upper")
    return Param(saved["value"], fixed=saved.get("fixed", False), bounds=bounds, prior=prior, shared=saved.get("shared"))


def _restored(form: Form, columns: Sequence[str]) -> Kernel:
    """The kernel that has this saved form, on a table with these names of columns."""
    kind: Any = _TYPES[form["type"]]
    keys = {
        key: _restored_value(own) for key, own in form.items() if key not in ("covary_format", "covary_type", "type", "terms")
    }
    if columns and "on" in form:
        columns = keys["on"] = [columns[j] for j in form["on"]]
    if "terms" not in form:
        return _as_kernel(kind(**keys))
    first, *rest = (_restored(term, columns) for term in form["terms"])
    if not rest:
        # One term is a wrapper, which gives it columns or a name. A factor of 1 keeps it apart from the term's own.
        kind, rest = Product, [Constant(Param(1.0, fixed=True))]
    for term in rest[:-1]:
        first = kind(first, term)
    return _as_kernel(kind(first, rest[-1], **keys))
