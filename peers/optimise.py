"""Compares Bayesian optimisers on the same functions and budgets. See docs/accuracy.md.

Each minimises on the unit cube, and has three tasks, named `KIND/SEED/D`. A `search` has N evaluations
and returns its answer. `cold` makes a suggestion from the N results in the seed's file. `running` makes
one from all but the last, evaluates it, and times only the next.
"""

import json

import numpy as np

from problems import branin, hartmann_3, hartmann_6
from race import entries, field, race
from versions import version
from workers import HERE, Worker, milliseconds, on_threads, print_table

OPTIMISERS = ["covary", "egobox", "BoTorch"]
SEEDS = 20


def staircase(u):
    return np.floor(20 * np.abs(u - [0.21, 0.67, 0.43, 0.82])).sum() / 20


# The function, its dimensions, its least value, the noise's standard deviation, and the budget.
PROBLEMS = {
    "Branin": (branin, 2, 5 / (4 * np.pi), 0, 50),
    "Hartmann-3 with noise": (hartmann_3, 3, -3.86277979, 0.1, 50),
    "Staircase": (staircase, 4, 0, 0, 50),
    "Hartmann-6": (hartmann_6, 6, -3.32236801141552, 0, 100),
}


def regret(worker, problem, seed):
    """How far the function without its noise is above its least value, at the optimiser's answer."""
    function, dimensions, least, noise, budget = PROBLEMS[problem]
    rng = np.random.default_rng(seed)
    observe = lambda point: function(np.array(point)) + noise * rng.normal()
    if worker is None:
        return function(min(rng.random((budget, dimensions)), key=observe)) - least
    spent = []
    worker.objective = lambda point: spent.append(point) or observe(point)
    answer = worker.ask(f"search/{seed}/{dimensions}", budget).numbers
    if len(spent) > budget:
        raise SystemExit(f"{worker.name} went over its budget")
    return function(np.array(answer)) - least


def regrets(name):
    """The peers take an hour between them, so each result is kept, for that version of the peer."""
    worker = Worker(name, "optimisers.py", environment=on_threads(1)) if name in OPTIMISERS else None
    kept = HERE / "target" / f"regrets of {name} {version(name)}.json" if name in OPTIMISERS[1:] else None
    known = json.loads(kept.read_text()) if kept and kept.exists() else {}
    for problem in PROBLEMS:
        while len(found := known.setdefault(problem, [])) < SEEDS:
            found.append(regret(worker, problem, len(found)))
            if kept:
                kept.write_text(json.dumps(known))
    return known


def regret_table():
    names = [*OPTIMISERS, "random search"]
    found = [regrets(name) for name in names]
    cell = lambda values: "{:.2g} ({:.2g} to {:.2g})".format(*np.quantile(values, [0.5, 0.25, 0.75]))
    rows = [[problem, str(PROBLEMS[problem][-1]), *(cell(known[problem]) for known in found)] for problem in PROBLEMS]
    print_table(["Median regret (quartiles)", "Budget", *names], rows)


def suggestion_table(folder, rounds):
    """The median over five sets of results."""
    workers = [worker for one_thread in (False, True) for worker in field(OPTIMISERS, "optimisers.py", folder, one_thread=one_thread)]
    for worker in workers:
        worker.objective = lambda point: hartmann_6(np.array(point))
    for seed in range(5):
        points = np.random.default_rng(seed).random((100, 6))
        np.array([[*point, hartmann_6(point)] for point in points], "<f8").tofile(f"{folder}/results-{seed}")
    rows = []
    for task, case in [("cold", "With no earlier fit"), ("running", "In a running search")]:
        races = [race(entries(workers, f"{task}/{seed}/6", 100), rounds) for seed in range(5)]
        ours, *theirs = (np.median([best[name] for best in races]) for name in OPTIMISERS)
        rows.append([case, *map(milliseconds, [ours, *theirs]), f"{min(theirs) / ours:.1f}"])
    print_table(["One suggestion, ms", *OPTIMISERS, "Best peer / covary"], rows)
