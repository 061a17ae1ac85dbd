"""Classification."""

import json
import re
from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import assert_all_finite, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from . import _native
from ._base import KernelEstimator
from ._data import Array, Known
from ._forms import Form
from .kernels import Kernel

Inference = Literal["expectation_propagation", "laplace", "variational", "least_squares"]
ByClass = Mapping[Any, float]

# Expectation propagation factors a matrix many times for each class. It is the default up to this many rows of two classes.
MOST_PROPAGATED = 1000


class GPClassifier(ClassifierMixin, KernelEstimator):  # type: ignore[misc]
    """Gaussian process classification of two classes or many, on raw data.

    Parameters
    ----------
    kernel : Kernel, optional
        From `covary.kernels`. The default is a Matérn 5/2 with a length scale for each column.
    inference : str, optional
        "expectation_propagation", "laplace", "variational" or "least_squares". The default is the first, unless it would
        cost more than on 1,000 rows of two classes. Then it is the last, whose one factorisation serves every class.
    neighbors : int, optional
        Vecchia's approximation, for more rows than some thousands.
    optimizer, max_starts, memory_limit
        As for `GPRegressor`.

    Examples
    --------
    >>> model = GPClassifier().fit([[0], [1], [2], [3], [4], [5]], ["ill", "ill", "ill", "well", "well", "well"])
    >>> model.predict([[4.5]]).tolist()
    ['well']
    """

    _kinds = ("ClassPosterior",)
    # The labels, in the library's order. That of a Rust enum need not be sorted.
    _labels: list[Any]
    classes_: NDArray[Any]

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        inference: Inference | None = None,
        neighbors: int | None = None,
        optimizer: Literal["global", "local"] | None = "global",
        max_starts: int | None = None,
        memory_limit: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.inference = inference
        self.neighbors = neighbors
        self.optimizer = optimizer
        self.max_starts = max_starts
        self.memory_limit = memory_limit

    def _inference(self, X: Array) -> str:
        factors = len(self.classes_) if len(self.classes_) > 2 else 1
        is_linear = self.neighbors is not None or (self.kernel is None and X.shape[1] == 1)
        return "expectation_propagation" if is_linear or factors * len(X) ** 3 <= MOST_PROPAGATED**3 else "least_squares"

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Learns the parameters and conditions on the rows. A fit that fails or is interrupted leaves the estimator as it was."""
        if y is None:
            raise ValueError("GPClassifier requires y to be passed, but the target y is None")
        if np.ma.is_masked(y) or (hasattr(y, "isna") and y.isna().any(axis=None)):
            raise ValueError("y has labels that are NaN, missing or masked; drop their rows")
        with self._fitting(X) as table:
            labels = column_or_1d(y, warn=True)
            check_consistent_length(table, labels)
            assert_all_finite(labels, input_name="y")
            check_classification_targets(labels)
            self.classes_, indices = np.unique(labels, return_inverse=True)
            self._labels = [label.item() if isinstance(label, np.generic) else label for label in self.classes_]
            if len(self._labels) < 2:
                raise ValueError(f"y has only one class, {self._labels[0]!r}; give rows of two or more")
            prior = {"kernel": self._kernel_form(table), "inference": self.inference or self._inference(table)}
            text = self._text_of({**prior, "neighbors": self.neighbors, "memory_limit": self.memory_limit})
            self._models = [_native.fit("Classifier", text, (table, indices.astype(np.float64), Known()), self._effort(table))]
        return self

    def _indexed(self, name: str, numbers: ByClass) -> list[tuple[int, float]]:
        if not isinstance(numbers, Mapping) or not all(
            label in self._labels and 0 < own < np.inf for label, own in numbers.items()
        ):
            raise ValueError(f"{name} is {numbers!r}; give a dict of positive numbers, with keys among {self._labels}")
        return [(self._labels.index(label), own) for label, own in numbers.items()]

    def predict_proba(self, X: Any, *, class_shares: ByClass | None = None, class_weights: ByClass | None = None) -> Array:
        """A row of probabilities for each point, in the order of `classes_`.

        With `class_shares`, they are for a population in which the classes have those shares, and not the training rows'.
        `class_weights` then multiply them: if those are the costs of missing each class, `predict` has the least expected cost.
        """
        with self._query(X) as table:
            shares = None if class_shares is None else self._indexed("class_shares", class_shares)
            if shares is not None and len(shares) < len(self._labels):
                raise ValueError(f"class_shares is {class_shares!r}; give a share for each of {self._labels}")
            weights = self._indexed("class_weights", class_weights or {})
            return self._models[0].probabilities(table, shares, weights)[:, np.argsort(self._labels)]

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithms of `predict_proba`."""
        return np.log(self.predict_proba(X))

    def predict(self, X: Any, *, class_shares: ByClass | None = None, class_weights: ByClass | None = None) -> NDArray[Any]:
        """The likeliest label at each point, by `predict_proba`."""
        likeliest = self.predict_proba(X, class_shares=class_shares, class_weights=class_weights).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def report(self) -> str:
        """What the fit found: a table of the parameters, and any warnings."""
        return re.sub(r"(?m)^classes: .*", lambda _: f"classes: {self._labels}", super().report(), count=1)

    def _json_of(self, model: _native.Model) -> str:
        return json.dumps({**json.loads(model.json()), "classes": self._labels})

    def _model_from(self, form: Form) -> _native.Model:
        labels = form.get("classes")
        kinds = {type(own) for own in labels} if isinstance(labels, list) else set()
        if not isinstance(labels, list) or kinds not in [{str}, {bool}, {int}, {float}] or len(set(labels)) < len(labels):
            raise ValueError("the file has no `classes` that are distinct, and all strings, all numbers or all booleans")
        self._labels, self.classes_ = labels, np.unique(labels)
        return super()._model_from({**form, "classes": list(range(len(labels)))})
