"""Times covary beside its peers, checks that they agree, and prints the tables of the manual.

Each library is a process of workers.py, and every time comes from race.py.
"""

import argparse
import ctypes
import os
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import experiments
import optimise
from race import Entry, entries, field, race, to_one_quality
from versions import print_versions
from workers import Worker, milliseconds, print_table

PEERS = ["gprx", "scikit-learn", "GPy", "GPyTorch", "tinygp"]
FLOOR = "OpenBLAS"
KERNELS = ["rbf/8", "matern/8", "periodic/8", "rbf/100", "rbf/1", "periodic/1", "mauna_loa/1"]


def standardised(name, folder):
    """Writes a data set of 8 inputs and a target as raw rows of doubles, and returns the path."""
    source = Path(os.environ.get("COVARY_DATA") or sys.exit("set COVARY_DATA to the folder that holds the data"))
    table = np.loadtxt(source / f"regression/{name}.csv", delimiter=",", skiprows=1)
    ((table - table.mean(0)) / table.std(0)).astype("<f8").tofile(path := Path(folder) / name)
    return path


def lead(best, peers, ours="covary"):
    return f"{min(best[peer] for peer in peers if peer in best) / best[ours]:.2f}"


def alone(script, task, n, *arguments, label="covary", setup=None):
    """covary in a fresh process, as a user would have it."""
    return Entry(label, Worker("covary", script, *arguments, setup=setup), task, n)


def compare(table, rounds):
    """Small problems may be quicker on one thread."""
    names = ["covary", *PEERS, FLOOR]
    on_all, on_one, found = field(names, "worker.py", table), field(names, "worker.py", table, one_thread=True), {}
    for n in (100, 1000, 4000):
        for task in ["condition", "gradient", "predict"] + ["predict_at"] * (n == 100):
            entered = entries(on_all + on_one * (n <= 1000), task, n)
            found[task, n] = race([replace(entry, is_checked=entry.label != FLOOR) for entry in entered], rounds, rtol=1e-5)
    rows = []
    for (task, n), best in sorted(found.items()):
        to_floor = f"{best['covary'] / best[FLOOR]:.2f}" if FLOOR in best else ""
        rows.append([task, f"{n:,}", *(milliseconds(best.get(name)) for name in names), lead(best, PEERS), to_floor])
    print_table(["ms", "n", *names, "Best peer / covary", f"covary / {FLOOR}"], rows)


FIT_COLUMNS = ["Best peer / covary", "Local, to its end", "Best peer / that", "Default, to its end", "Best peer / that", "Optimum"]


def fit_row(workers, peers, table, method, n, rounds):
    """Local searches that stop at the same quality, and beside them covary's two searches left to end by themselves."""
    stopped, optimum = to_one_quality(entries(workers, f"fit_local{method}", n))
    whole = [Entry(task, *field(["covary"], "worker.py", table), task + method, n, stopped[0].target, stops=False) for task in ("fit_local", "fit")]
    best = race(stopped + whole, rounds)
    ends = [cell for entry in whole for cell in (milliseconds(best[entry.label]), lead(best, peers, entry.label))]
    return [*(milliseconds(best[name]) for name in ["covary", *peers]), lead(best, peers), *ends, f"{optimum:.3f}"]


def fits(table, rounds):
    workers = [worker for one_thread in (False, True) for worker in field(["covary", *PEERS], "worker.py", table, one_thread=one_thread)]
    rows = [[f"{n:,}", *fit_row(workers, PEERS, table, "", n, rounds)] for n in (100, 1000)]
    print_table(["Fit, ms, n", "covary", *PEERS, *FIT_COLUMNS], rows)


def python(table, rounds):
    """The default fit, through the package and from Rust."""
    best = race(entries(field(["covary", "Python"], "worker.py", table), "fit", 1000), rounds, rtol=1e-9)
    print_table(["ms, n = 1,000, Rust", "Python", "Ratio"], [[*map(milliseconds, best.values()), lead(best, ["Python"])]])


def classifiers(table, rounds):
    rows = []
    for method, peer in [("laplace", "scikit-learn"), ("ep", "GPy")]:
        rows.append([method, peer, *fit_row(field(["covary", peer], "worker.py", table), [peer], table, f"/{method}", 1000, rounds)])
    print_table(["ms, n = 1,000", "Peer", "covary", "The peer", *FIT_COLUMNS], rows)


def counts(table, rounds):
    """Poisson counts whose log rate is the table's target, and a million on a line."""
    rows = np.fromfile(table, "<f8").reshape(-1, 9)
    rows[:, 8] = np.random.default_rng(1).poisson(np.exp(1.5 + 0.7 * rows[:, 8]))
    rows.tofile(table)
    row = fit_row(field(["covary", "GPy"], "worker.py", table), ["GPy"], table, "/poisson", 1000, rounds)
    print_table(["ms, n = 1,000, covary", "GPy", *FIT_COLUMNS], [row])

    best = race([alone("large.py", f"family/{name}", 10**6, label=name) for name in ("gaussian", "poisson")], 1, warm_up_n=2000)
    print_table(["s, n = 1,000,000, Gaussian", "Poisson", "Ratio"], [[*(f"{seconds:.1f}" for seconds in best.values()), lead(best, ["poisson"], "gaussian")]])


def posterior(table, rounds):
    workers = field(["covary", "gprx"], "worker.py", table)
    tasks = ["condition", "add", "add_and_predict", "remove", "leave_one_out"]
    found = {task: race(entries(workers, task, 4000), rounds, rtol=1e-5) for task in tasks}
    conditioning = found["condition"]["covary"]
    rows = [[task, *map(milliseconds, best.values()), lead(best, ["gprx"]), f"{best['covary'] / conditioning:.3g}"] for task, best in found.items()]
    print_table(["ms, n = 4,000", "covary", "gprx", "gprx / covary", "In conditionings"], rows)

    entered = {count: alone("worker.py", f"pathwise/{count}", 1000, table, label=f"{count:,}") for count in (1000, 10000, 100000)}
    best, rows = race(list(entered.values()), rounds), []
    for count, entry in entered.items():
        seconds = best[entry.label]
        rows.append([entry.label, milliseconds(seconds), f"{seconds / count * 1e6:.2f}", f"{entry.worker.peak() / 2**20:.0f}"])
    print_table(["Pathwise values", "ms", "µs each", "Peak MiB"], rows)


def kernels(table, rounds):
    best = race([alone("worker.py", kernel, 1000, table, label=kernel) for kernel in KERNELS], rounds)
    rows = [[*kernel.split("/"), milliseconds(t), f"{t / best[KERNELS[0]]:.2f}"] for kernel, t in best.items()]
    print_table(["Gradient, n = 1,000", "Columns", "ms", "Against the first"], rows)


def once(entry):
    """The seconds and peak bytes of a long call, which is compared with no other library's."""
    return race([entry], 1, warm_up_n=2000)[entry.label], entry.worker.peak()


def large_fit(table, rounds):
    best = race([alone("worker.py", task, 10000, table, label=task) for task in ("gradient", "fit")], rounds, warm_up_n=2000)
    print_table(["s, n = 10,000, gradient", "Default fit", "Ratio"], [[*(f"{seconds:.1f}" for seconds in best.values()), lead(best, ["fit"], "gradient")]])


def scale(table):
    rows = []
    for task, n in [("condition", 5000), ("condition", 10000), ("condition", 30000)]:
        seconds, peak = once(alone("worker.py", task, n, table))
        rows.append([task, f"{n:,}", f"{seconds:.2f}", f"{seconds / n**3 * 1e12:.2f}", f"{peak / 2**20:,.0f}", f"{peak / (8 * n * n):.2f}"])
    print_table(["Work", "n", "s", "ps / n³", "Peak MiB", "In n×n matrices"], rows)


def huge_pages(table, rounds):
    """What asking for them gains, against a process to which Linux denies them."""
    PR_SET_THP_DISABLE = 41
    deny = lambda: ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    rows = []
    for task, n, script in [("gradient", 1000, "worker.py"), ("gradient", 4000, "worker.py"), ("likelihood", 10**6, "large.py")]:
        best = race([alone(script, task, n, table), alone(script, task, n, table, label="denied", setup=deny)], rounds)
        rows.append([task, f"{n:,}", *map(milliseconds, best.values()), lead(best, ["denied"])])
    print_table(["ms", "n", "With huge pages", "Without", "Ratio"], rows)


def line(rounds):
    names = ["covary", "celerite2", "tinygp"]
    workers, rows = field(names, "large.py"), []
    for task in ("likelihood", "gradient"):
        best = race(entries(workers, task, 10**6), rounds, rtol=1e-5)
        rows.append([task, *(milliseconds(best[name]) for name in names), lead(best, names[1:])])
    print_table(["ms, n = 1,000,000", *names, "Best peer / covary"], rows)

    rows = []
    for task in ("likelihood", "gradient", "leave_one_out", "predict", "sample"):
        entered = [alone("large.py", task, n, label=str(n)) for n in (10**6, 10**7)]
        small, large = race(entered, rounds).values()
        rows.append([task, milliseconds(small), milliseconds(large), f"{large / small:.1f}", f"{entered[1].worker.peak() / 2**30:.2f}"])
    print_table(["ms, with conditioning", "1,000,000", "10,000,000", "Ratio", "Peak GiB"], rows)


def sparse(table, rounds):
    best = race(entries(field(["covary", "GPy"], "large.py", table), "bound", 36000), rounds, rtol=1e-5)
    print_table(["ms", "covary", "GPy", "GPy / covary"], [["bound and gradient", *map(milliseconds, best.values()), lead(best, ["GPy"])]])

    best = race([alone("large.py", "sparse_fit", 20000, table)], rounds, warm_up_n=2000)
    print_table(["s", "covary"], [["fit of 200 points to 20,000 rows", f"{best['covary']:.2f}"]])

    rows = []
    for n in (500_000, 5_000_000):
        seconds, peak = once(alone("large.py", "sparse", n))
        rows.append([f"{n:,}", f"{seconds:.1f}", f"{(peak - 72 * n) / 1e6:.0f}"])
    print_table(["Rows", "s", "MB beyond the data"], rows)


def local(rounds):
    small, large = race([alone("large.py", "query", n, label=str(n)) for n in (200_000, 2_000_000)], rounds).values()
    print_table(["ms", "200,000", "2,000,000", "Ratio"], [["query", milliseconds(small), milliseconds(large), f"{large / small:.2f}"]])


def neural(folder, rounds):
    workers = [worker for one_thread in (False, True) for worker in field(["covary", "PyTorch"], "neural.py", folder, one_thread=one_thread)]
    rows = []
    for task, n in [("plain", 25), ("plain", 250), ("attentive", 25), ("attentive", 250)]:
        best = race(entries(workers, task, n), rounds, rtol=1e-4)
        rows.append([task, str(n), *map(milliseconds, best.values()), lead(best, ["PyTorch"])])
    print_table(["One step, ms", "n = m", "covary", "PyTorch", "PyTorch / covary"], rows)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rounds", type=int, default=3)
with tempfile.TemporaryDirectory() as folder:
    tables = {
        "peers": lambda: compare(standardised("kin8nm", folder), arguments.rounds),
        "fits": lambda: fits(standardised("kin8nm", folder), arguments.rounds),
        "python": lambda: python(standardised("kin8nm", folder), arguments.rounds),
        "classifiers": lambda: classifiers(standardised("kin8nm", folder), arguments.rounds),
        "counts": lambda: counts(standardised("kin8nm", folder), arguments.rounds),
        "line": lambda: line(arguments.rounds),
        "suggestion": lambda: optimise.suggestion_table(folder, arguments.rounds),
        "neural": lambda: neural(folder, arguments.rounds),
        "posterior": lambda: posterior(standardised("kin8nm", folder), arguments.rounds),
        "sparse": lambda: sparse(standardised("kin40k", folder), arguments.rounds),
        "kernels": lambda: kernels(standardised("kin8nm", folder), arguments.rounds),
        "huge_pages": lambda: huge_pages(standardised("kin8nm", folder), arguments.rounds),
        "local": lambda: local(arguments.rounds),
        "large_fit": lambda: large_fit(standardised("kin40k", folder), arguments.rounds),
        "scale": lambda: scale(standardised("kin40k", folder)),
        "experiment_suggestion": lambda: experiments.suggestion_table(folder, arguments.rounds),
        "regret": optimise.regret_table,
        "experiments": experiments.result_table,
    }
    parser.add_argument("--only", choices=tables, nargs="+", default=tables, help="print just these tables")
    arguments = parser.parse_args()
    print_versions()
    failures = []
    for name in arguments.only:
        began = time.perf_counter()
        try:
            tables[name]()
            print(f"{name} took {time.perf_counter() - began:.0f} s".ljust(50), file=sys.stderr)
        except SystemExit as failure:
            print(f"{name} failed: {failure}", file=sys.stderr)
            failures.append(name)
sys.exit(f"failed: {', '.join(failures)}" if failures else 0)
