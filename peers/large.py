"""One Python peer as a worker for the tables of docs/large.md: large.py NAME [TABLE].

A task returns the log marginal likelihood, or that and its slope by the log of the length scale.
"""

import sys

import numpy as np

from workers import serve


def series(n):
    times = 0.01 * np.arange(n) + 0.004 * np.sin(np.arange(n))
    return times, np.sin(times) + 0.3 * np.sin(1e3 * times)


def celerite2(n):
    from celerite2 import GaussianProcess, terms

    times, y = series(n)
    # Its Matérn kernel is an approximation, which a small eps makes close.
    kernel = terms.Matern32Term(sigma=1.0, rho=2.0, eps=1e-4)
    return {"likelihood": lambda: [GaussianProcess(kernel, t=times, diag=0.1, check_sorted=False).log_likelihood(y)]}


def tinygp(n):
    import jax
    import tinygp

    jax.config.update("jax_enable_x64", True)

    def likelihood(logs, times, y):
        length, variance, noise = jax.numpy.exp(logs)
        kernel = tinygp.kernels.quasisep.Matern32(length, variance**0.5)
        return tinygp.GaussianProcess(kernel, times, diag=noise, assume_sorted=True).log_probability(y)

    value, both = jax.jit(likelihood), jax.jit(jax.value_and_grad(likelihood))
    arguments = [jax.numpy.asarray(part) for part in (np.log([2.0, 1.0, 0.1]), *series(n))]
    jax.block_until_ready([value(*arguments), both(*arguments)])  # compiled before any timing
    return {"likelihood": lambda: [value(*arguments)], "gradient": lambda: [part.ravel()[0] for part in both(*arguments)]}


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


serve(sys.argv[1], {"GPy": gpy, "celerite2": celerite2, "tinygp": tinygp}[sys.argv[1]])
