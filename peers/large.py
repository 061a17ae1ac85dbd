"""One Python peer as a worker for the tables of docs/performance.md: large.py NAME [TABLE | jax].

A task returns the log marginal likelihood, or that and its slope by the log of the length scale.
"""

import os
import sys

import numpy as np

from workers import serve_by_size


os.environ["JAX_ENABLE_X64"] = "true"

# celerite2's Matérn kernel is an approximation, which a small eps makes close.
EPS = 1e-4


def series(n):
    times = 0.01 * np.arange(n) + 0.004 * np.sin(np.arange(n))
    return times, np.sin(times) + 0.3 * np.sin(1e3 * times)


def celerite2(n):
    from celerite2 import GaussianProcess, terms

    times, y = series(n)
    kernel = terms.Matern32Term(sigma=1.0, rho=2.0, eps=EPS)
    return {"likelihood": lambda: [GaussianProcess(kernel, t=times, diag=0.1, check_sorted=False).log_likelihood(y)]}


def compiled(likelihood, n):
    """The tasks for a likelihood in JAX."""
    import jax

    of_logs = lambda logs, times, y: likelihood(*jax.numpy.exp(logs), times, y)
    value, both = jax.jit(of_logs), jax.jit(jax.value_and_grad(of_logs))
    arguments = [jax.numpy.asarray(part) for part in (np.log([2.0, 1.0, 0.1]), *series(n))]
    return {"likelihood": lambda: [value(*arguments)], "gradient": lambda: [np.ravel(part)[0] for part in both(*arguments)]}


def celerite2_jax(n):
    from celerite2.jax import GaussianProcess, terms

    def likelihood(length, variance, noise, times, y):
        kernel = terms.Matern32Term(sigma=variance**0.5, rho=length, eps=EPS)
        return GaussianProcess(kernel, t=times, diag=noise, check_sorted=False).log_likelihood(y)

    return compiled(likelihood, n)


def tinygp(n):
    import tinygp

    def likelihood(length, variance, noise, times, y):
        kernel = tinygp.kernels.quasisep.Matern32(length, variance**0.5)
        return tinygp.GaussianProcess(kernel, times, diag=noise, assume_sorted=True).log_probability(y)

    return compiled(likelihood, n)


def gpy(n):
    import GPy

    table = np.fromfile(sys.argv[2], "<f8").reshape(-1, 9)[:n]
    x, y = table[:, :8].copy(), table[:, 8:].copy()
    model = GPy.models.SparseGPRegression(x, y, GPy.kern.RBF(8, 1.0, np.full(8, 2.0), ARD=True), Z=x[:512].copy())
    model.likelihood.variance = 0.1
    model.Z.fix()
    model.kern.gradients_X = lambda by_block, z, x=None: np.zeros_like(z)  # it would take these even so

    def bound():
        model.kern.lengthscale[0] = 2.0  # any assignment recomputes everything
        return [model.log_likelihood().item(), model.kern.lengthscale.gradient[0] * 2.0]

    return {"bound": bound}


serve_by_size({"GPy": gpy, "celerite2": celerite2_jax if "jax" in sys.argv else celerite2, "tinygp": tinygp}[sys.argv[1]])
