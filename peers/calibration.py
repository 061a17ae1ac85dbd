#!/usr/bin/env python3
"""Runs scikit-learn on the problems that the accuracy benchmark's group `calibration` leaves in a file."""

import json
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.preprocessing import StandardScaler

Problem = dict[str, Any]


def standardised(problem: Problem) -> tuple[Any, Any]:
    scaler = StandardScaler().fit(problem["x"])
    return scaler.transform(problem["x"]), scaler.transform(problem["queries"])


def coverage(kernel: str, trial: Problem) -> float:
    """With standardised data, wide bounds, learned noise and, on few rows, two restarts."""
    x, queries = standardised(trial)
    lengths = np.full(x.shape[1], np.sqrt(x.shape[1]))
    shape = RBF(lengths) if kernel == "RBF" else Matern(lengths, nu=2.5)
    whole = ConstantKernel(1.0, (1e-5, 1e8)) * shape + WhiteKernel(1e-2, (1e-10, 10.0))
    restarts = 2 if len(x) <= 100 else 0
    model = GaussianProcessRegressor(whole, normalize_y=True, n_restarts_optimizer=restarts, random_state=0)
    mean, deviation = model.fit(x, trial["y"]).predict(queries, return_std=True)
    return float(np.mean(np.abs(trial["observed"] - mean) < 1.96 * deviation))


def main() -> None:
    warnings.simplefilter("ignore")
    problems = json.loads(Path(sys.argv[1]).read_text())
    for cell in problems["regression"]:
        print(f"{cell['name']:40} {np.mean([coverage(cell['kernel'], trial) for trial in cell['trials']]):.3f}")
    digits = problems["digits"]
    x, queries = standardised(digits)
    model = LogisticRegressionCV(scoring="neg_log_loss", max_iter=5000).fit(x, digits["y"])
    print(f"{'logistic regression: log loss':40} {log_loss(digits['observed'], model.predict_proba(queries)):.3f}")


if __name__ == "__main__":
    main()
