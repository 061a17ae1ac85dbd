"""The processes that stand for each library, and the tables that compare them."""

import json
import os
import subprocess
import sys
import time
import warnings
from functools import cache
from importlib.metadata import version
from pathlib import Path

HERE = Path(__file__).parent


class Worker:
    """A library in a process of its own. A Python one runs `script`, and a Rust one its namesake."""

    def __init__(self, name, script, *arguments, threads=None, setup=None):
        if name in ("covary", "gprx"):
            command = [HERE / "target/release" / Path(script).stem]
        else:
            command = [HERE / "target" / ("torch" if name.endswith("Torch") else "pip") / "bin/python", HERE / script]
        limits = {f"{pool}_NUM_THREADS": str(threads) for pool in ("OMP", "OPENBLAS", "MKL", "RAYON") if threads}
        self.name = name
        self.process = subprocess.Popen([*command, name, *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=os.environ | limits, preexec_fn=setup)
        self.version = self.read()

    def read(self):
        return json.loads(self.process.stdout.readline() or sys.exit(f"{self.name} failed"))

    def write(self, *words):
        print(*words, file=self.process.stdin, flush=True)

    def ask(self, *words):
        """The answer to a timed task, or None if the library has no such call."""
        time.sleep(0.2)  # the last worker's threads spin for a while before they sleep
        self.write(*words)
        return self.read()

    def finish(self):
        """Ends the worker, and returns its peak resident memory in bytes."""
        self.process.stdin.close()
        return os.wait4(self.process.pid, 0)[2].ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def measure(task):
    """The best of as many runs as start within a second, and of two unless the first is long."""
    times = []
    while sum(times) < 1 or (len(times) < 2 and times[0] < 2):
        began = time.perf_counter()
        numbers = [float(number) for number in task()]
        times.append(time.perf_counter() - began)
    return min(times), numbers


def serve(name, tasks):
    """A worker's side: answers each line `TASK N`, given the tasks for each N."""
    tasks = cache(tasks)
    warnings.simplefilter("ignore")
    print(json.dumps(f"in SciPy {version('scipy')}" if name == "OpenBLAS" else version(name)), flush=True)
    for line in sys.stdin:
        task, n = line.split()
        task = tasks(int(n)).get(task)
        print(json.dumps(task and measure(task)), flush=True)


def print_table(header, rows):
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(row), "|")
    print()


def milliseconds(seconds):
    return "" if seconds is None else f"{float(f'{1e3 * seconds:.3g}'):,g}"
