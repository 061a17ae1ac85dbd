#!/usr/bin/env python3
"""Runs the accuracy benchmark's group `map_times`, and then times GPBoost on the same satellite data and model.

Usage: COVARY_DATA=folder python peers/maps.py
"""

import os
import subprocess
import time
from pathlib import Path
from typing import Any

import gpboost
import numpy as np
import pandas as pd

# Its default optimiser, stopped about a nat from the optimum, and its one that uses curvature.
SETTINGS: list[dict[str, Any]] = [{"delta_rel_conv": 1e-5}, {"optimizer_cov": "fisher_scoring", "delta_rel_conv": 1e-5}]


def fitted(rows: Any, with_trend: bool, params: dict[str, Any]) -> tuple[Any, float]:
    began = time.perf_counter()
    places = rows[["lon", "lat"]].to_numpy()
    model = gpboost.GPModel(gp_coords=places, cov_function="exponential", gp_approx="vecchia", num_neighbors=30)
    trend = np.c_[np.ones(len(places)), places - places.mean(axis=0)] if with_trend else None
    model.fit(y=(rows.temp - rows.temp.mean()).to_numpy(), X=trend, params=params)
    return model, time.perf_counter() - began


def main() -> None:
    subprocess.run(["cargo", "bench", "--bench", "accuracy", "--", "map_times"], check=False)
    rows = pd.read_csv(Path(os.environ["COVARY_DATA"]) / "spatial/heaton_satellite.csv.gz").query("test == 0")
    fitted(rows[:2000], True, {})

    # It has no call for a gradient. A step of descent that is too short to be halved is one likelihood and one gradient.
    descent = {"optimizer_cov": "gradient_descent", "use_nesterov_acc": False, "lr_cov": 1e-7, "delta_rel_conv": 1e-30}
    one, four = (fitted(rows, False, {**descent, "maxit": steps})[1] for steps in (1, 4))
    print(f"GPBoost {gpboost.__version__}: a likelihood with its gradient, {(four - one) / 3:.2f} s", flush=True)
    for params in SETTINGS:
        model, seconds = fitted(rows, True, params)
        print(f"GPBoost, {params}: {seconds:.1f} s, to {-model.get_current_neg_log_likelihood():.1f}", flush=True)


if __name__ == "__main__":
    main()
