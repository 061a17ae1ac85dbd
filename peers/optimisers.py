"""egobox or BoTorch, with its defaults, as a worker for optimise.py: optimisers.py NAME [FOLDER]."""

import sys
import time

import numpy as np

from workers import Answer, say, serve


def evaluate(points):
    return np.array([[say({"point": point.tolist()}) or float(input())] for point in points])


class Egobox:
    def __init__(self):
        import egobox

        self.new = lambda d, **options: egobox.Egor([[0.0, 1.0]] * d, **options)

    def search(self, seed, budget, d):
        first = 2 * d + 2
        return self.new(d, n_doe=first).minimize(evaluate, max_iters=budget - first, seed=seed).result.x_opt

    def cold(self, seed, x, y):
        return self.new(x.shape[1]).suggest(x, y, seed=seed)[0]

    def running(self, seed, x, y):
        """`suggest` keeps nothing from its last call, so this is the time between two evaluations of `minimize`."""
        moments = []

        def objective(points):
            moments.append(time.perf_counter())
            values = evaluate(points)
            moments.append(time.perf_counter())
            return values

        self.new(x.shape[1], x_doe=x, y_doe=y).minimize(objective, max_iters=2, seed=seed)
        return Answer(moments[2] - moments[1], [])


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

    def cold(self, seed, x, y):
        torch.manual_seed(seed)
        return self.step(x, y)[1][0]

    def running(self, seed, x, y):
        torch.manual_seed(seed)
        last, point = self.step(x, y)
        x, y = np.vstack([x, point]), np.vstack([y, evaluate(point)])
        began = time.perf_counter()
        self.step(x, y, last)
        return Answer(time.perf_counter() - began, [])


def prepare(task, n):
    name, *numbers = task.split("/")
    seed, d = map(int, numbers)
    if name == "search":
        return lambda: peer.search(seed, n, d)
    rows = np.fromfile(f"{sys.argv[2]}/results-{seed}", "<f8").reshape(-1, d + 1)[: n if name == "cold" else n - 1]
    return lambda: getattr(peer, name)(seed, rows[:, :-1].copy(), rows[:, -1:].copy())


peer = {"egobox": Egobox, "BoTorch": BoTorch}[sys.argv[1]]()
serve(prepare)
