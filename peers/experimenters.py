"""BoTorch or Optuna, as a worker for experiments.py: experimenters.py NAME [FOLDER].

Each is told that there is no noise. Optuna has its defaults otherwise. BoTorch follows its closed-loop and constrained multi-objective
tutorials: the default model, 10 restarts from 512 samples, and fits that start from the last in the first and afresh in the second.
"""

import json
import sys
import time
from typing import Any, NamedTuple

import botorch
import gpytorch
import optuna
import torch
from botorch.acquisition import analytic, multi_objective

from workers import Answer, Task, say, serve

TIMED_SUGGESTIONS = 8

Values = list[float]


class Setting(NamedTuple):
    seed: int
    dimensions: int
    constraints: int
    reference: Values
    steps: list[int]

    @property
    def objectives(self) -> int:
        return max(len(self.reference), 1)


class BoTorch:
    def __init__(self, setting: Setting) -> None:
        torch.manual_seed(setting.seed)
        self.setting = setting
        self.model: Any = None
        self.is_warm = setting.constraints > 0 and setting.objectives == 1
        self.x: list[Values] = []
        self.y: list[Values] = []
        self.design = torch.quasirandom.SobolEngine(setting.dimensions, scramble=True, seed=setting.seed)

    def fit(self) -> Any:
        """One model for each output. It maximises, so all are negated."""
        x, y = torch.tensor(self.x), -torch.tensor(self.y)
        model = botorch.models.SingleTaskGP(x, y, train_Yvar=(1e-6 * y.var(0)).expand_as(y))
        for new, old in zip(model.parameters(), self.model.parameters() if self.model else [], strict=False):
            new.data.copy_(old)
        botorch.fit_gpytorch_mll(gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model))
        self.model = model if self.is_warm else None
        return model

    def acquisition(self) -> Any:
        model, count = self.fit(), self.setting.objectives
        limited = range(count, count + self.setting.constraints)
        if count > 1:
            return multi_objective.qLogNoisyExpectedHypervolumeImprovement(
                model,
                [-value for value in self.setting.reference],
                torch.tensor(self.x),
                objective=multi_objective.IdentityMCMultiOutputObjective(list(range(count))),
                constraints=[lambda draws, i=i: -draws[..., i] for i in limited] or None,
                prune_baseline=True,
            )
        bounds = {i: (0.0, None) for i in limited}
        gains = [-row[0] for row in self.y if all(excess <= 0 for excess in row[1:])]
        if not gains:
            return analytic.LogProbabilityOfFeasibility(model, bounds)
        return analytic.LogConstrainedExpectedImprovement(model, max(gains), 0, bounds) if bounds else analytic.LogExpectedImprovement(model, max(gains))

    def ask(self) -> Values:
        d, steps = self.setting.dimensions, self.setting.steps
        cube = torch.tensor([[0.0], [1.0]]).repeat(1, d)
        if len(self.x) < min(2 * d + 2, 30):
            point = self.design.draw()[0]
        elif steps:
            levels = {i: [step / count for step in range(count + 1)] for i, count in enumerate(steps)}
            point = botorch.optim.optimize_acqf_mixed_alternating(self.acquisition(), cube, levels, num_restarts=10, raw_samples=512)[0][0]
        else:
            point = botorch.optim.optimize_acqf(self.acquisition(), cube, q=1, num_restarts=10, raw_samples=512, options={"maxiter": 200})[0][0]
        return [round(x * steps[i]) / steps[i] if i < len(steps) else x for i, x in enumerate(point.tolist())]

    def tell(self, point: Values, values: Values) -> None:
        self.x.append(point)
        self.y.append(values)


class Optuna:
    def __init__(self, setting: Setting) -> None:
        sampler = optuna.samplers.GPSampler(seed=setting.seed, deterministic_objective=True)
        self.setting, self.study = setting, optuna.create_study(sampler=sampler, directions=["minimize"] * setting.objectives)

    def ask(self) -> Values:
        self.trial, steps = self.study.ask(), self.setting.steps
        whole = [self.trial.suggest_int(str(i), 0, count) / count for i, count in enumerate(steps)]
        return whole + [self.trial.suggest_float(str(i), 0, 1) for i in range(len(steps), self.setting.dimensions)]

    def tell(self, point: Values, values: Values) -> None:
        for i, excess in enumerate(values[self.setting.objectives :]):
            self.trial.set_constraint(str(i), excess)
        self.study.tell(self.trial, values[: self.setting.objectives])


def replay(peer: BoTorch | Optuna, point: Values, values: Values) -> None:
    if isinstance(peer, Optuna):
        steps = peer.setting.steps
        peer.study.enqueue_trial({str(i): round(x * steps[i]) if i < len(steps) else x for i, x in enumerate(point)})
        peer.ask()
    peer.tell(point, values)


def step(peer: BoTorch | Optuna) -> float:
    """Returns the seconds that the suggestion took."""
    began = time.perf_counter()
    point = peer.ask()
    seconds = time.perf_counter() - began
    say({"point": point})
    peer.tell(point, json.loads(input()))
    return seconds


def prepare(task: str, n: int) -> Task:
    kind, description = task.split("/")
    setting = Setting(*json.loads(description))
    new = BoTorch if sys.argv[1] == "BoTorch" else Optuna

    def search() -> Values:
        peer = new(setting)
        return [step(peer) for _ in range(n)]

    def running() -> Answer:
        peer = new(setting)
        if isinstance(peer, BoTorch):
            peer.is_warm = True  # as covary's fits are
        with open(f"{sys.argv[2]}/history.json") as file:
            for point, values in json.load(file)[: n - TIMED_SUGGESTIONS - 1]:
                replay(peer, point, values)
        step(peer)
        return Answer(sum(step(peer) for _ in range(TIMED_SUGGESTIONS)) / TIMED_SUGGESTIONS, [])

    return search if kind == "search" else running


torch.set_default_dtype(torch.float64)
optuna.logging.set_verbosity(optuna.logging.ERROR)
serve(prepare)
