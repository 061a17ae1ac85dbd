"""The one way in which anything is timed, so that every library is treated alike.

Each entry has an untimed call, then the same number of rounds, in turn, of the same number of runs.
A library is entered once for each of its settings, and its best time counts.
"""

import math
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from workers import Answer, Worker, on_threads

SECONDS_A_TURN = 0.7
MOST_RUNS = 200
NATS = 0.01

# glibc returns freed memory to the system, and faults it in again, until a process has freed a large
# block. So a task's time would depend on the tasks before it. These are the values that it rises to.
SETTLED_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(32 * 2**20), "MALLOC_TRIM_THRESHOLD_": str(64 * 2**20)}

# Words on a worker's command line that switch to settings which are faster for some tasks.
SETTINGS = {
    "gprx": [[], ["uncached"], ["fast_exp"], ["uncached", "fast_exp"]],
    "celerite2": [[], ["jax"]],
}


def field(names: Iterable[str], script: str, *arguments: str | Path, one_thread: bool = False) -> list[Worker]:
    """A worker for each setting of each library, on all threads or on one."""
    environment = SETTLED_ALLOCATOR | (on_threads(1) if one_thread else {})
    return [Worker(name, script, *arguments, *words, environment=environment) for name in names for words in SETTINGS.get(name, [[]])]


@dataclass(frozen=True)
class Entry:
    label: str
    worker: Worker
    task: str
    n: int
    target: float = math.inf
    stops: bool = True  # at the target, which it must reach in any case
    is_checked: bool = True

    def ask(self, runs: int = 1) -> Answer | None:
        print(f"{self.worker.name} {self.task} {self.n}".ljust(50), end="\r", file=sys.stderr)
        return self.worker.ask(self.task, self.n, runs, self.target if self.stops else math.inf)


def entries(workers: Iterable[Worker], task: str, n: int) -> list[Entry]:
    return [Entry(worker.name, worker, task, n) for worker in workers]


def race(entered: Sequence[Entry], rounds: int, rtol: float | None = None, warm_up_n: int | None = None) -> dict[str, float]:
    """The best seconds for each label whose library has the call.

    With `rtol`, all must compute the first's numbers. `warm_up_n` is a smaller size for the untimed
    call, for long calls that compile and cache nothing.
    """
    assert len({entry.worker for entry in entered}) == len(entered), "a worker keeps only its last task warm"
    starters = [entry for entry in entered if replace(entry, n=warm_up_n or entry.n).ask()]
    best: dict[str, float] = {}
    runs = 1
    for index in range(rounds):
        answers, longest = [], 0.0
        for entry in starters:
            time.sleep(0.2)  # the last worker's threads spin for a while before they sleep
            began = time.perf_counter()
            answer = entry.ask(runs)
            longest = max(longest, time.perf_counter() - began)
            assert answer
            answers.append(answer)
            check(entry, answer.numbers, answers[0].numbers, rtol)
            best[entry.label] = min(answer.seconds, best.get(entry.label, math.inf))
        if index == 0:
            runs = max(1, min(int(SECONDS_A_TURN / longest), MOST_RUNS))
    return best


def check(entry: Entry, numbers: list[float], expected: list[float], rtol: float | None) -> None:
    who = f"{entry.label}, on {entry.task} at n = {entry.n},"
    # A model that is conditioned afresh repeats its search's value only to its solver's tolerance.
    if math.isfinite(entry.target) and not numbers[0] >= entry.target - NATS / 10:
        sys.exit(f"{who} stops at {numbers[0]}, short of {entry.target}")
    if rtol and entry.is_checked and not all(math.isclose(*pair, rel_tol=rtol, abs_tol=1e-6) for pair in zip(numbers, expected, strict=True)):
        sys.exit(f"{who} computes {numbers}, not {expected}")


def to_one_quality(fits: Sequence[Entry]) -> tuple[list[Entry], float]:
    """The fits, each to stop within `NATS` of the optimum that all reach when left alone, and that optimum."""
    optima: dict[str, float] = {}
    for entry in fits:
        if entry.label not in optima and (answer := entry.ask()):
            optima[entry.label] = answer.numbers[0]
    optimum = max(optima.values())
    if min(optima.values()) < optimum - NATS:
        sys.exit(f"the optima of {fits[0].task} at n = {fits[0].n} differ: {optima}")
    return [replace(entry, target=optimum - NATS) for entry in fits], optimum
