#!/usr/bin/env python3
"""Runs the accuracy benchmark's group `m3`, and then statsforecast on the same series with the same scores.

Usage: COVARY_DATA=folder python peers/forecast.py [covary] [AutoETS] [AutoTheta] [AutoARIMA]
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from statsforecast import StatsForecast, models

# The ends of these central intervals are the quantiles 0.025, 0.075, ... 0.975, over which CRPS is averaged.
LEVELS = list(range(5, 100, 10))


def forecasts(name: str, train: Any, period: int, horizon: int) -> tuple[Any, float]:
    """On every core, after a warm-up."""
    engine = StatsForecast([getattr(models, name)(season_length=period)], freq=1, n_jobs=-1)
    engine.forecast(df=train[train.unique_id.isin(train.unique_id.unique()[:4])], h=horizon, level=[80])
    began = time.perf_counter()
    table = engine.forecast(df=train, h=horizon, level=[*LEVELS, 80])
    return table, time.perf_counter() - began


def report(name: str, collection: str, period: int) -> None:
    path = Path(os.environ["COVARY_DATA"]) / "forecasting" / f"m3_{collection}.csv"
    rows = pd.read_csv(path).rename(columns={"series": "unique_id", "t": "ds", "value": "y"})
    train, test = (rows[rows.test == flag].drop(columns="test") for flag in (0, 1))
    table, seconds = forecasts(name, train, period, len(test) // test.unique_id.nunique())
    table = table.merge(test)
    scale = table.unique_id.map(train.groupby("unique_id").y.apply(lambda y: y.diff(period).abs().mean()))

    def pinball(level: int, side: str) -> Any:
        error, share = table.y - table[f"{name}-{side}-{level}"], 0.5 + (level if side == "hi" else -level) / 200
        return np.maximum(share * error, (share - 1) * error)

    def coverage(level: int) -> float:
        return float(table.y.between(table[f"{name}-lo-{level}"], table[f"{name}-hi-{level}"]).mean())

    crps = sum(pinball(level, side) for level in LEVELS for side in ("lo", "hi")) / len(LEVELS)
    print(
        f"{name:10} {collection:10} MASE {((table.y - table[name]).abs() / scale).mean():.4f}",
        f"CRPS {(crps / scale).mean():.4f} cover {coverage(95):.3f} {coverage(80):.3f} seconds {seconds:.1f}",
        flush=True,
    )


def main() -> None:
    for name in sys.argv[1:] or ["covary", "AutoETS", "AutoTheta", "AutoARIMA"]:
        if name == "covary":
            subprocess.run(["cargo", "bench", "--bench", "accuracy", "--", "m3"], check=False)
        else:
            report(name, "monthly", 12)
            report(name, "quarterly", 4)


if __name__ == "__main__":
    # Where these are set they keep OpenBLAS from its best kernels.
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        if os.environ.pop(variable, None):
            os.execv(sys.executable, [sys.executable, *sys.argv])
    main()
