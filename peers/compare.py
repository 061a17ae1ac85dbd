"""Times covary beside its peers, checks that they agree, and prints the tables of docs/performance.md.

Each library is a worker process that reads a line `TASK N` and answers with its best time and the
numbers that it computed. Workers take turns, round after round, so all see the same machine.
"""

import argparse
import ctypes
import os
import sys
import tempfile
from pathlib import Path

import numpy as np

import optimise
from workers import Worker, milliseconds, print_table

PEERS = ["gprx", "scikit-learn", "GPy", "GPyTorch", "tinygp"]
FLOOR = "OpenBLAS"
SIZES = (100, 1000, 4000)
ROWS = [(task, n) for task in ("condition", "gradient", "predict") for n in SIZES]
ROWS += [("predict_at", 100), ("fit_local", 100), ("fit_local", 1000), ("fit", 1000)]
KERNELS = ["rbf/8", "matern/8", "periodic/8", "rbf/100", "rbf/1", "periodic/1", "mauna_loa/1"]


def standardised(name, folder):
    """Writes a data set of 8 inputs and a target as raw rows of doubles, and returns the path."""
    source = Path(os.environ.get("COVARY_DATA") or sys.exit("set COVARY_DATA to the folder that holds the data"))
    table = np.loadtxt(source / f"regression/{name}.csv", delimiter=",", skiprows=1)
    ((table - table.mean(0)) / table.std(0)).astype("<f8").tofile(path := Path(folder) / name)
    return path


def compare(table, rounds):
    workers = [Worker(name, "worker.py", table) for name in ["covary", *PEERS, FLOOR]]
    print(", ".join(f"{worker.name} {worker.version}" for worker in workers), end="\n\n")
    best = {}
    for task, n in ROWS * rounds:
        print(f"{task} {n}", " " * 9, end="\r", file=sys.stderr)
        for worker in workers:
            # A peer's fit is a local one, timed once: it takes seconds, and varies little.
            if worker.name != "covary" and (task == "fit" or best.get((task, n, worker.name), 0) > 2):
                continue
            if (answer := worker.ask(task, n)) is None:
                continue
            seconds, numbers = answer
            best[task, n, worker.name] = min(seconds, best.get((task, n, worker.name), seconds))
            if worker.name == "covary":
                expected = numbers
            elif worker.name != FLOOR and not np.allclose(numbers, expected, rtol=1e-5, atol=1e-6):
                sys.exit(f"{worker.name} disagrees on {task} at n = {n}: {numbers}, not {expected}")

    rows = []
    for task, n in ROWS:
        ours, floor = best[task, n, "covary"], best.get((task, n, FLOOR))
        theirs = [best.get(("fit_local" if task == "fit" else task, n, peer)) for peer in PEERS]
        ratios = [f"{min(filter(None, theirs)) / ours:.2f}", f"{ours / floor:.2f}" if floor else ""]
        rows.append([task, f"{n:,}", *map(milliseconds, [ours, *theirs, floor]), *ratios])
    print_table(["ms", "n", "covary", *PEERS, FLOOR, "Best peer / covary", f"covary / {FLOOR}"], rows)


def posterior(table, rounds):
    workers = [Worker(name, "worker.py", table) for name in ("covary", "gprx")]
    best = {}
    for task in ["condition", "add", "add_and_predict", "remove", "leave_one_out"] * rounds:
        times, numbers = zip(*(worker.ask(task, 4000) for worker in workers))
        if not np.allclose(*numbers, rtol=1e-5, atol=1e-6):
            sys.exit(f"gprx disagrees on {task}: {numbers}")
        best[task] = np.minimum(times, best.get(task, times))
    rows = [[task, *map(milliseconds, t), f"{t[1] / t[0]:.2f}", f"{t[0] / best['condition'][0]:.3g}"] for task, t in best.items()]
    print_table(["ms, n = 4,000", "covary", "gprx", "gprx / covary", "In conditionings"], rows)

    rows = []
    for count in (1000, 10000, 100000):
        worker = Worker("covary", "worker.py", table)
        seconds = worker.ask(f"pathwise/{count}", 1000)[0]
        rows.append([f"{count:,}", milliseconds(seconds), f"{seconds / count * 1e6:.2f}", f"{worker.finish() / 2**20:.0f}"])
    print_table(["Pathwise values", "ms", "µs each", "Peak MiB"], rows)


def kernels(table, rounds):
    worker = Worker("covary", "worker.py", table)
    times = np.min([[worker.ask(kernel, 1000)[0] for kernel in KERNELS] for _ in range(2 * rounds)], axis=0)
    rows = [[*kernel.split("/"), milliseconds(t), f"{t / times[0]:.2f}"] for kernel, t in zip(KERNELS, times)]
    print_table(["Gradient, n = 1,000", "Columns", "ms", "Against the first"], rows)


def classifiers(table, rounds):
    rows = []
    for method, peer in [("laplace", "scikit-learn"), ("ep", "GPy")]:
        asked = [("covary", "classify_local"), ("covary", "classify"), (peer, "classify_local")]
        times, optima = zip(*(Worker(name, "worker.py", table).ask(f"{task}/{method}", 1000) for name, task in asked * rounds))
        times, optima = np.reshape(times, (rounds, -1)).min(0), optima[:3]
        if min(optima[:2])[0] < optima[2][0] - 0.1:
            sys.exit(f"{peer} finds a better optimum for {method}: {optima}")
        ratios = [f"{times[2] / ours:.1f}" for ours in times[:2]]
        rows.append([method, peer, *(f"{t:.2f}" for t in times), *ratios, ", ".join(f"{value:.2f}" for value, in optima)])
    print_table(["s, n = 1,000", "Peer", "Local", "Default", "Peer's", "Peer / local", "Peer / default", "Optima"], rows)


def scale(table):
    rows = []
    for task, n in [("condition", 5000), ("condition", 10000), ("condition", 30000), ("fit", 10000)]:
        worker = Worker("covary", "worker.py", table)
        seconds = worker.ask(task, n)[0]
        peak = worker.finish()
        rows.append([task, f"{n:,}", f"{seconds:.2f}", f"{seconds / n**3 * 1e12:.2f}", f"{peak / 2**20:,.0f}", f"{peak / (8 * n * n):.2f}"])
    print_table(["Work", "n", "s", "ps / n³", "Peak MiB", "In n×n matrices"], rows)


def huge_pages(table, rounds):
    """What the one `unsafe` call gains, against a process to which Linux denies them."""
    if sys.platform != "linux":
        return
    PR_SET_THP_DISABLE = 41
    deny = lambda: ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    rows = []
    for task, n, script in [("gradient", 1000, "worker.py"), ("gradient", 4000, "worker.py"), ("likelihood", 10**6, "large.py")]:
        workers = [Worker("covary", script, table, setup=setup) for setup in (None, deny)]
        times = np.min([[worker.ask(task, n)[0] for worker in workers] for _ in range(rounds)], axis=0)
        rows.append([task, f"{n:,}", *map(milliseconds, times), f"{times[1] / times[0]:.2f}"])
    print_table(["ms", "n", "With huge pages", "Without", "Ratio"], rows)


def line(rounds):
    workers, rows = [Worker(name, "large.py") for name in ("covary", "celerite2", "tinygp")], []
    print(", ".join(f"{worker.name} {worker.version}" for worker in workers), end="\n\n")
    for task in ("likelihood", "gradient"):
        answers = [[worker.ask(task, 10**6) for worker in workers] for _ in range(rounds)]
        if not all(np.allclose(answer[1], answers[0][0][1], rtol=1e-5) for answer in answers[0] if answer):
            sys.exit(f"they disagree on {task}: {answers[0]}")
        times = [turns[0] and min(turn[0] for turn in turns) for turns in zip(*answers)]
        rows.append([task, *map(milliseconds, times), f"{min(filter(None, times[1:])) / times[0]:.1f}"])
    print_table(["ms, n = 1,000,000", *(worker.name for worker in workers), "Best peer / covary"], rows)

    rows = []
    for task in ("likelihood", "gradient", "leave_one_out", "predict", "sample"):
        worker = Worker("covary", "large.py")
        small, large = (min(worker.ask(task, n)[0] for _ in range(rounds)) for n in (10**6, 10**7))
        rows.append([task, milliseconds(small), milliseconds(large), f"{large / small:.1f}", f"{worker.finish() / 2**30:.2f}"])
    print_table(["ms, with conditioning", "1,000,000", "10,000,000", "Ratio", "Peak GiB"], rows)


def sparse(table, rounds):
    workers = [Worker(name, "large.py", table) for name in ("covary", "GPy")]
    times, numbers = zip(*(worker.ask("bound", 36000) for worker in workers * rounds))
    if not np.allclose(*numbers[:2], rtol=1e-5):
        sys.exit(f"GPy disagrees on the bound: {numbers[:2]}")
    ours, theirs = min(times[::2]), min(times[1::2])
    print_table(["ms", "covary", "GPy", "GPy / covary"], [["bound and gradient", milliseconds(ours), milliseconds(theirs), f"{theirs / ours:.1f}"]])

    rows = []
    for n in (500_000, 5_000_000):
        worker = Worker("covary", "large.py")
        rows.append([f"{n:,}", f"{worker.ask('sparse', n)[0]:.1f}", f"{(worker.finish() - 72 * n) / 1e6:.0f}"])
    print_table(["Rows", "s", "MB beyond the data"], rows)


def local():
    worker = Worker("covary", "large.py")
    small, large = (worker.ask("query", n)[0] for n in (200_000, 2_000_000))
    print_table(["ms", "200,000", "2,000,000", "Ratio"], [["query", milliseconds(small), milliseconds(large), f"{large / small:.2f}"]])


def neural(folder, rounds):
    """PyTorch has the better of one thread and all of them."""
    workers = [Worker("covary", "neural.py", folder), *(Worker("PyTorch", "neural.py", folder, threads=threads) for threads in (1, None))]
    rows = []
    for task, n in [("plain", 25), ("plain", 250), ("attentive", 25), ("attentive", 250)]:
        times, numbers = zip(*(worker.ask(task, n) for worker in workers * rounds))
        if not np.allclose(*numbers[:2], rtol=1e-4):
            sys.exit(f"PyTorch disagrees on the {task} model's loss: {numbers[:2]}")
        ours, theirs = min(times[::3]) / 50, min(times[1::3] + times[2::3]) / 50
        rows.append([task, str(n), milliseconds(ours), milliseconds(theirs), f"{theirs / ours:.2f}"])
    print_table(["One step, ms", "n = m", "covary", f"PyTorch {workers[1].version}", "PyTorch / covary"], rows)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rounds", type=int, default=2)
with tempfile.TemporaryDirectory() as folder:
    tables = {
        "peers": lambda: compare(standardised("kin8nm", folder), arguments.rounds),
        "posterior": lambda: posterior(standardised("kin8nm", folder), arguments.rounds),
        "kernels": lambda: kernels(standardised("kin8nm", folder), arguments.rounds),
        "classifiers": lambda: classifiers(standardised("kin8nm", folder), arguments.rounds),
        "scale": lambda: scale(standardised("kin40k", folder)),
        "huge_pages": lambda: huge_pages(standardised("kin8nm", folder), arguments.rounds),
        "line": lambda: line(arguments.rounds),
        "sparse": lambda: sparse(standardised("kin40k", folder), arguments.rounds),
        "local": local,
        "neural": lambda: neural(folder, arguments.rounds),
        "suggestion": optimise.suggestion_table,
        "regret": optimise.regret_table,
    }
    parser.add_argument("--only", choices=tables, nargs="+", default=tables, help="print just these tables")
    arguments = parser.parse_args()
    for name in arguments.only:
        tables[name]()
