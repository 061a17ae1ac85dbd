"""Gaussian processes: exact to rounding, fast, and at home on raw data."""

from importlib.metadata import version

from . import kernels
from ._classifier import GPClassifier
from ._distribution import Distribution
from ._forecaster import Components, Forecaster
from ._optimizer import Choice, Integer, Optimizer, Real, Result
from ._regressor import GPRegressor
from ._text import FitWarning

__version__ = version("covary")

__all__ = [
    "Choice",
    "Components",
    "Distribution",
    "FitWarning",
    "Forecaster",
    "GPClassifier",
    "GPRegressor",
    "Integer",
    "Optimizer",
    "Real",
    "Result",
    "kernels",
]
