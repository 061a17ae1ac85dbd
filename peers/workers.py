"""The processes that stand for each library.

A worker greets, then reads lines `RUNS TASK N TARGET`. It runs the task that many times, and answers
with the least seconds and the numbers that it computed, or null if its library has no such call.
A fit stops at its first log marginal likelihood that reaches the target. An optimiser may write
{"point": ...} meanwhile, and reads the value or values there. How much to run is for race.py alone to say.
"""

import json
import math
import os
import subprocess
import sys
import time
import warnings
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).parent

Objective = Callable[[list[float]], float | list[float]]


class Answer(NamedTuple):
    seconds: float
    numbers: list[float]


def python_of(name: str) -> Path:
    return HERE / "target" / ("torch" if name.endswith(("Torch", "Optuna")) else "pip") / "bin/python"


def on_threads(count: int) -> dict[str, str]:
    return {f"{pool}_NUM_THREADS": str(count) for pool in ("OMP", "OPENBLAS", "MKL", "RAYON")}


class Worker:
    """A library in a process of its own. A Python one runs `script`, and covary its namesake."""

    def __init__(
        self,
        name: str,
        script: str,
        *arguments: str | Path,
        environment: Mapping[str, str] | None = None,
        setup: Callable[[], object] | None = None,
    ) -> None:
        programs = {"covary": [HERE / "target/release" / Path(script).stem], "gprx": [HERE / "target/native/release/gprx"]}
        self.name = name
        self.objective: Objective | None = None
        self.process = subprocess.Popen(
            [*programs.get(name, [python_of(name), HERE / script]), name, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, **(environment or {})},
            preexec_fn=setup,  # noqa: PLW1509 (no other thread is running)
        )
        weakref.finalize(self, self.process.kill)  # which frees its memory for the next table
        self.read()

    def read(self) -> Any:
        assert self.process.stdout
        return json.loads(self.process.stdout.readline() or sys.exit(f"{self.name} failed"))

    def write(self, *words: object) -> None:
        print(*words, file=self.process.stdin, flush=True)

    def ask(self, task: str, n: int, runs: int = 1, target: float = math.inf) -> Answer | None:
        self.write(runs, task, n, target)
        while isinstance(message := self.read(), dict):
            assert self.objective
            self.write(self.objective(message["point"]))
        return Answer(*message) if message else None

    def peak(self) -> int:
        """Its peak resident bytes so far, on Linux. `ru_maxrss` would count this process, from which it was forked."""
        return 1024 * int(Path(f"/proc/{self.process.pid}/status").read_text().split("VmHWM:")[1].split()[0])


Task = Callable[..., Answer | Iterable[float]]
"""Returns its numbers, or an `Answer` if only a part of it is to be timed. A fit takes its target."""


def say(message: object) -> None:
    print(json.dumps(message), flush=True)


def run(task: Task, *arguments: float) -> Answer:
    began = time.perf_counter()
    outcome = task(*arguments)
    if isinstance(outcome, Answer):
        return outcome
    numbers = [float(number) for number in outcome]  # which waits for JAX
    return Answer(time.perf_counter() - began, numbers)


def serve(prepare: Callable[[str, int], Task | None]) -> None:
    """A worker's side, given the task for a name and a size."""
    prepare = lru_cache(1)(prepare)
    warnings.simplefilter("ignore")
    say("ready")
    while line := sys.stdin.readline():
        runs, name, n, target = line.split()
        if (task := prepare(name, int(n))) is None:
            say(None)
            continue
        arguments = [float(target)] if name.startswith("fit") else []
        answers = [run(task, *arguments) for _ in range(int(runs))]
        say([min(answer.seconds for answer in answers), answers[-1].numbers])


def serve_by_size(tasks: Callable[[int], Mapping[str, Task]]) -> None:
    """`serve`, for tasks that share what is built for a size."""
    cached = lru_cache(1)(tasks)
    serve(lambda name, n: cached(n).get(name))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(row), "|")
    print(flush=True)


def milliseconds(seconds: float | None) -> str:
    return "" if seconds is None else f"{float(f'{1e3 * seconds:.3g}'):,g}"
