"""Bayesian optimisation, by ask and tell."""

import json
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np

from . import _forms, _native
from ._forms import Form, PathLike
from ._text import translating

Goal = Literal["minimize", "maximize"]
Point = dict[str, Any]


@dataclass(frozen=True)
class Real:
    """Numbers from `low` to `high`. Use `log` where their ratios matter."""

    low: float
    high: float
    log: bool = False

    def _form(self) -> Form:
        return {"log" if self.log else "linear": [self.low, self.high]}


@dataclass(frozen=True)
class Integer:
    """Whole numbers from `low` to `high`, both included."""

    low: int
    high: int
    log: bool = False

    def _form(self) -> Form:
        return {"log_integer" if self.log else "integer": [self.low, self.high]}


@dataclass(frozen=True)
class Choice:
    """Options of any type, in no order."""

    options: Sequence[Any]

    def __post_init__(self) -> None:
        options = tuple(self.options)
        if isinstance(self.options, str | set) or any(options.index(option) != i for i, option in enumerate(options)):
            raise ValueError(f"the options are {self.options!r}; give a list with no repeats")
        object.__setattr__(self, "options", options)

    def _form(self) -> Form:
        return {"categorical": len(self.options)}


Dimension = Real | Integer | Choice


@dataclass(frozen=True)
class Result:
    """A point, each objective's value there, and each constraint's excess. A trial that failed has no values.

    In an answer they are without their noise, and have standard deviations.
    """

    point: Point
    values: list[float]
    excesses: list[float]
    stds: list[float] = field(default_factory=list)

    @property
    def value(self) -> float | None:
        """The first of the `values`."""
        return self.values[0] if self.values else None


class Optimizer:
    """Finds the best settings of something slow, in few tries. Threads may share one.

    Parameters
    ----------
    space : dict
        A `Real`, an `Integer` or a `Choice` for each name.
    goal : "minimize", "maximize", or a list of up to four of those
    constraints : int
        The number of excesses that each experiment measures. A point is feasible where all are at most 0.
    reference_point : list of float, optional
        With several goals, the worst values that are of any use.
    noise_free : bool
        Saves the repeat by which it tells noise from roughness.
    seed : int

    Examples
    --------
    >>> search = Optimizer({"celsius": Real(20, 120), "solvent": Choice(["water", "ethanol"])}, "maximize")
    >>> for _ in range(20):
    ...     point = search.ask()
    ...     search.tell(point, -((point["celsius"] - 70) ** 2) + 500 * (point["solvent"] == "ethanol"))
    >>> search.best().point["solvent"]
    'ethanol'
    """

    def __init__(
        self,
        space: Mapping[str, Dimension],
        goal: Goal | Sequence[Goal] = "minimize",
        *,
        constraints: int = 0,
        reference_point: Sequence[float] | None = None,
        noise_free: bool = False,
        seed: int = 0,
    ) -> None:
        if not isinstance(space, Mapping) or not all(isinstance(own, Dimension) for own in space.values()):
            raise ValueError(f"the space is {space!r}; give a dict with a Real, an Integer or a Choice for each name")
        if not (isinstance(seed, int | np.integer) and 0 <= seed < 2**64):
            raise ValueError(f"the seed is {seed!r}; give a whole number from 0 to 2**64 - 1")
        goals = [goal] if isinstance(goal, str) else list(goal)
        if not goals:
            raise ValueError('there is no goal; give "minimize", "maximize" or a list of those')
        choices = {i: own.options for i, own in enumerate(space.values()) if isinstance(own, Choice)}
        labels = [{"dimension": i, "labels": own} for i, own in choices.items() if all(isinstance(text, str) for text in own)]
        form = {
            "covary_format": 2,
            "goal": goals[0],
            "other_goals": goals[1:],
            "reference_point": reference_point,
            "space": {"dimensions": list(space.values())},
            "names": list(space),
            "labels": labels,
            "constraints": constraints,
            "noise_free": noise_free,
            "seed": str(seed),
            "acquisition": "expected_improvement",
            "asked": 0,
            "trials": [],
            "pending": [],
        }
        with translating(list(space)):
            self.__setstate__((dict(space), _native.Search(_forms.text_of(form))))

    def __getstate__(self) -> tuple[dict[str, Dimension], _native.Search]:
        return self._space, self._search

    def __setstate__(self, state: tuple[dict[str, Dimension], _native.Search]) -> None:
        (self._space, self._search), self._lock = state, threading.Lock()

    def __repr__(self) -> str:
        return f"<Optimizer of {list(self._space)}: {len(self.trials)} tried, {len(self.pending)} pending>"

    def _named(self, coordinates: list[float]) -> Point:
        def value(dimension: Dimension, x: float) -> Any:
            if isinstance(dimension, Choice):
                return dimension.options[int(x)]
            return int(x) if isinstance(dimension, Integer) else x

        return {name: value(own, x) for (name, own), x in zip(self._space.items(), coordinates, strict=True)}

    def _coordinates(self, point: Mapping[str, Any]) -> list[float]:
        def coordinate(name: str, dimension: Dimension) -> float:
            if not isinstance(dimension, Choice):
                return float(point[name])
            if point[name] not in dimension.options:
                raise ValueError(f"{name!r} is {point[name]!r}; give one of {dimension.options!r}")
            return dimension.options.index(point[name])

        if not hasattr(point, "keys") or set(point.keys()) != set(self._space):
            raise ValueError(f"the point is {point!r}; give a dict with the keys {list(self._space)}")
        return [coordinate(name, own) for name, own in self._space.items()]

    def ask(self) -> Point:
        """The next point to try. It is pending until it is told, so asking again gives another."""
        with self._lock, translating(list(self._space)):
            self._search, coordinates = self._search.asked()
        return self._named(coordinates)

    def tell(self, point: Mapping[str, Any], value: float | Sequence[float] | None, excesses: Sequence[float] = ()) -> None:
        """Records a result, whether or not it was asked for: a value for each goal, or None or NaN for a failure."""
        values = None if value is None else np.asarray(value, float).ravel().tolist()
        with self._lock, translating(list(self._space)):
            self._search = self._search.told(self._coordinates(point), values, np.asarray(excesses, float).ravel().tolist())

    def withdraw(self, point: Mapping[str, Any]) -> None:
        """Gives up a pending point that will not be tried."""
        with self._lock, translating(list(self._space)):
            self._search = self._search.withdrawn(self._coordinates(point))

    @property
    def pending(self) -> list[Point]:
        """The points that wait for a result."""
        return [self._named(own) for own in self._search.pending()]

    @property
    def trials(self) -> list[Result]:
        """Every result, in the order told."""
        return [Result(self._named(point), values, excesses) for point, values, excesses in self._search.trials()]

    def _result(self, answer: list[list[float]]) -> Result:
        point, values, stds, excesses = answer
        return Result(self._named(point), values, excesses, stds)

    def best(self) -> Result:
        """The best feasible point that has been tried. If there is none, that is a ValueError."""
        with translating():
            return self._result(self._search.best())

    def front(self) -> list[Result]:
        """The Pareto front of several goals."""
        with translating():
            return [self._result(own) for own in self._search.front()]

    def save(self, path: PathLike) -> None:
        """Writes the search as JSON, from which it goes on as if it had never stopped, in Python or Rust."""
        for name, own in self._space.items():
            if isinstance(own, Choice) and not all(isinstance(option, str) for option in own.options):
                raise ValueError(f"the options of {name!r} are not all strings, so a file cannot keep them; use pickle")
        _forms.write(path, self._search.json())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Opens a search from `save`, or from Rust's serde_json. Dimensions with no names are "x0", "x1" and so on."""
        (form,), own = _forms.read(path, ("Optimizer",)), cls.__new__(cls)
        with translating():
            search = _native.Search(json.dumps(form))
        if "dimensions" not in form["space"] or form.get("known_constraints"):
            raise ValueError("this search has a list of candidates or constraints in code, which only Rust can go on with")
        labels = {each["dimension"]: each["labels"] for each in form.get("labels", [])}

        def dimension(index: int, kind: str, size: Any) -> Dimension:
            if kind == "categorical":
                return Choice(labels.get(index, range(size)))
            return (Integer if kind.endswith("integer") else Real)(size[0], size[1], kind.startswith("log"))

        space = [dimension(i, *next(iter(each.items()))) for i, each in enumerate(form["space"]["dimensions"])]
        own.__setstate__((dict(zip(form.get("names") or [f"x{i}" for i in range(len(space))], space, strict=True)), search))
        return own
