"""Compares optimisers under constraints, with several objectives, and in many dimensions. See docs/accuracy.md.

A task is named `KIND/[SEED,DIMENSIONS,CONSTRAINTS,REFERENCE,STEPS]`. A `search` makes N evaluations, and is judged
by those. `running` is told the first N − 9 results of `history.json`, makes one more evaluation, and times the next eight
suggestions, among which are any refits that a library makes only now and then.
"""

import json
import math
from pathlib import Path

import numpy as np

from problems import PROBLEMS, Problem, Values
from race import entries, field, race
from versions import version
from workers import HERE, Worker, milliseconds, on_threads, print_table

OPTIMISERS = ["covary", "BoTorch", "Optuna"]
SEEDS = 20

History = list[tuple[Values, Values]]


def hypervolume(points: list[Values], reference: Values) -> float:
    """By slices along the last objective."""
    points = sorted((point for point in points if all(np.less(point, reference))), key=lambda point: point[-1])
    if not points or not reference[1:]:
        return reference[0] - points[0][0] if points else 0.0
    ends = [point[-1] for point in points[1:]] + [reference[-1]]
    return sum((end - points[i][-1]) * hypervolume([point[:-1] for point in points[: i + 1]], reference[:-1]) for i, end in enumerate(ends))


def score(problem: Problem, history: History) -> float:
    """The hypervolume of the feasible results, or the regret of the best."""
    count = max(len(problem.reference), 1)
    feasible = [values[:count] for _, values in history if all(excess <= 0 for excess in values[count:])]
    if problem.reference:
        return hypervolume(feasible, list(problem.reference))
    return min((values[0] - problem.least for values in feasible), default=math.inf)


def task(kind: str, problem: Problem, seed: int) -> str:
    return f"{kind}/" + json.dumps([seed, problem.dimensions, problem.constraints, problem.reference, problem.steps], separators=(",", ":"))


def search(worker: Worker, problem: Problem, seed: int) -> History:
    history: History = []

    def evaluate(point: Values) -> Values:
        history.append((point, problem.function(point)))
        return history[-1][1]

    worker.objective = evaluate
    worker.ask(task("search", problem, seed), problem.budget)
    assert len(history) == problem.budget
    return history


def scores(name: str, title: str, seeds: int = SEEDS, worker: Worker | None = None) -> Values:
    """The peers take hours between them, so each result is kept, for that version of the peer."""
    kept = None if name == "covary" else HERE / "target" / f"{title} by {name} {version(name)}.json"
    found: Values = json.loads(kept.read_text()) if kept and kept.exists() else []
    while len(found) < seeds:
        worker = worker or Worker(name, "experimenters.py", environment=on_threads(1))
        found.append(score(PROBLEMS[title], search(worker, PROBLEMS[title], len(found))))
        if kept:
            kept.write_text(json.dumps(found))
    return found


def result_table() -> None:
    def cell(name: str, title: str) -> str:
        if name == "Optuna" and PROBLEMS[title].dimensions == 50:
            return ""
        found, digits = scores(name, title), 4 if PROBLEMS[title].reference else 2
        lower, upper = np.quantile(found, [0.25, 0.75], method="nearest")
        return f"{np.median(found):.{digits}g} ({lower:.{digits}g} to {upper:.{digits}g})"

    rows = [[title, str(problem.budget), *(cell(name, title) for name in OPTIMISERS)] for title, problem in PROBLEMS.items()]
    print_table(["Median regret or hypervolume (quartiles)", "Budget", *OPTIMISERS], rows)


def suggestion_table(folder: str, rounds: int) -> None:
    """Each goes on from the same history, which is a search by covary."""
    workers = [worker for one_thread in (False, True) for worker in field(OPTIMISERS, "experimenters.py", folder, one_thread=one_thread)]
    rows = []
    for title, problem in PROBLEMS.items():
        if not (problem.constraints or problem.reference):
            continue
        Path(folder, "history.json").write_text(json.dumps(search(workers[0], problem, 0)))
        for worker in workers:
            worker.objective = problem.function
        # Each run has an untimed suggestion of its own, so the warm-up can be short.
        best = race(entries(workers, task("running", problem, 0), problem.budget), rounds, warm_up_n=9)
        ours, *theirs = (best[name] for name in OPTIMISERS)
        rows.append([title, *map(milliseconds, [ours, *theirs]), f"{min(theirs) / ours:.1f}"])
    print_table(["One suggestion, ms", *OPTIMISERS, "Best peer / covary"], rows)
