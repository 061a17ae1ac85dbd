"""egobox or BoTorch, with its defaults, as a worker for optimise.py: optimisers.py NAME."""

import json
import sys
import time
import warnings
from importlib.metadata import version

import numpy as np


def say(message):
    print(json.dumps(message), flush=True)


def evaluate(points):
    return np.array([[say(["point", point.tolist()]) or float(input())] for point in points])


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


class Egobox:
    def __init__(self):
        import egobox

        self.new = lambda d, **options: egobox.Egor([[0.0, 1.0]] * d, **options)

    def search(self, seed, budget, d):
        first = 2 * d + 2
        return self.new(d, n_doe=first).minimize(evaluate, max_iters=budget - first, seed=seed).result.x_opt

    def suggest(self, x, y):
        """Its call for one suggestion keeps nothing from the last."""
        return [seconds(lambda: self.new(x.shape[1]).suggest(x, y, seed=0))] * 2


class BoTorch:
    def __init__(self):
        global botorch, gpytorch, torch
        import botorch
        import gpytorch
        import torch

        torch.set_default_dtype(torch.float64)

    def fit(self, x, y, last=None):
        model = botorch.models.SingleTaskGP(torch.tensor(x), -torch.tensor(y))
        for new, old in zip(model.parameters(), last.parameters() if last else []):
            new.data.copy_(old)
        botorch.fit_gpytorch_mll(gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model))
        return model

    def step(self, x, y, last=None):
        model = self.fit(x, y, last)
        best = model.posterior(torch.tensor(x)).mean.max().item()
        cube = torch.tensor([[0.0], [1.0]]).repeat(1, x.shape[1])
        rule = botorch.acquisition.LogExpectedImprovement(model, best)
        return model, botorch.optim.optimize_acqf(rule, cube, q=1, num_restarts=10, raw_samples=512)[0].numpy()

    def search(self, seed, budget, d):
        torch.manual_seed(seed)
        x = torch.quasirandom.SobolEngine(d, scramble=True, seed=seed).draw(2 * d + 2).numpy()
        y = evaluate(x)
        while len(x) < budget:
            point = self.step(x, y)[1]
            x, y = np.vstack([x, point]), np.vstack([y, evaluate(point)])
        return x[self.fit(x, y).posterior(torch.tensor(x)).mean.argmax()]

    def suggest(self, x, y):
        last = self.step(x[:-1], y[:-1])[0]
        return [seconds(lambda: self.step(x, y)), seconds(lambda: self.step(x, y, last))]


peer = {"egobox": Egobox, "BoTorch": BoTorch}[sys.argv[1]]()
warnings.simplefilter("ignore")
say(version(sys.argv[1]))
while line := sys.stdin.readline():
    task, *numbers = line.split()
    if task == "search":
        say(["answer", peer.search(*map(int, numbers)).tolist()])
    else:
        rows = np.array([input().split() for _ in range(int(numbers[0]))], float)
        say(peer.suggest(rows[:, :-1].copy(), rows[:, -1:].copy()))
