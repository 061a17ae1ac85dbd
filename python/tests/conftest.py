import os

os.environ["SCIPY_ARRAY_API"] = "1"  # or scikit-learn skips a check

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def rents(rng, rows):
    """Columns in very unequal units, of which one is irrelevant."""
    X = pd.DataFrame(
        {"area": rng.uniform(2e5, 2e6, rows), "slope": rng.uniform(0, 1e-3, rows), "floor": rng.integers(0, 9, rows)}
    )
    return X, 900 + 200 * np.sin(X["area"] / 4e5) + 1e5 * X["slope"] + 5 * rng.normal(size=rows)


@pytest.fixture
def table(rng):
    return rents(rng, 80)


@pytest.fixture
def fresh(rng):
    return rents(rng, 1000)
