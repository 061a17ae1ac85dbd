"""One Python peer as a worker for compare.py: worker.py NAME TABLE.

A peer is a function of the data that returns its tasks. Each task returns numbers to compare: the
log marginal likelihood; that and its slope by the log of the first length scale; or the sums of the
latent means and variances.
"""

import sys

import numpy as np
import scipy.linalg
import scipy.optimize

from workers import serve_by_size

LENGTHS, VARIANCE, NOISE = np.full(8, 2.0), 1.0, 0.1
LOG_START = np.log([*LENGTHS, VARIANCE, NOISE])


def minimise(value_and_slope, start, target, **options):
    """L-BFGS-B, which all of these use, until the negated likelihood is down to the target's. Returns the point and value."""

    def objective(point):
        value, slope = value_and_slope(point)
        if -value >= target:
            raise Reached(point.copy(), value)
        return value, slope

    try:
        found = scipy.optimize.minimize(objective, start, jac=True, method="L-BFGS-B", **options)
        return found.x, found.fun
    except Reached as reached:
        return reached.args


class Reached(Exception):
    pass


def maximise(value_and_slope, start, target):
    negated = lambda point: tuple(-np.asarray(part) for part in value_and_slope(point))
    return [-minimise(negated, start, target)[1]]


def first_slope(value, slope):
    return [value, slope[0]]


def scikit_learn(x, y, query):
    from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor, kernels

    signal = kernels.RBF(LENGTHS.copy()) * kernels.ConstantKernel(VARIANCE)
    noisy = signal + kernels.WhiteKernel(NOISE)
    fit = lambda kernel, **options: GaussianProcessRegressor(kernel, copy_X_train=False, **options).fit(x, y)
    condition = lambda: fit(signal, alpha=NOISE, optimizer=None)
    latent, learnable = condition(), fit(noisy, alpha=0, optimizer=None)

    until = lambda target: lambda objective, start, bounds: minimise(objective, start, target, bounds=bounds)
    # With warm_start its Newton steps end too soon: likelihoods are off by nats, and it misses the optimum.
    classifier = lambda target: GaussianProcessClassifier(signal, copy_X_train=False, optimizer=until(target))

    def predict():
        mean, std_dev = latent.predict(query, return_std=True)
        return [mean.sum(), std_dev @ std_dev]

    return {
        "condition": lambda: [condition().log_marginal_likelihood_value_],
        "gradient": lambda: first_slope(*learnable.log_marginal_likelihood(LOG_START, True, clone_kernel=False)),
        "predict": predict,
        "fit_local": lambda target: [fit(noisy, optimizer=until(target)).log_marginal_likelihood_value_],
        "fit_local/laplace": lambda target: [classifier(target).fit(x, y > 0).log_marginal_likelihood_value_],
    }


def gpy(x, y, query):
    import GPy

    build = lambda: GPy.models.GPRegression(x, y[:, None], GPy.kern.RBF(8, VARIANCE, LENGTHS.copy(), ARD=True), noise_var=NOISE)
    model = build()

    def gradient():
        model.kern.lengthscale[0] = LENGTHS[0]  # any assignment recomputes everything
        return [model.log_likelihood(), model.kern.lengthscale.gradient[0] * LENGTHS[0]]

    def fit(fresh, target):
        """What `optimize` does, but it takes no callback."""
        return [-minimise(fresh._objective_grads, fresh.optimizer_array, target)[1]]

    def classifier():
        # Parallel updates are its fastest. Unless EP is nested, the search holds the first sites throughout.
        inference = GPy.inference.latent_function_inference.EP(ep_mode="nested", parallel_updates=True)
        kernel = GPy.kern.RBF(8, VARIANCE, LENGTHS.copy(), ARD=True)
        return GPy.core.GP(x, 1.0 * (y > 0)[:, None], kernel, GPy.likelihoods.Bernoulli(), inference_method=inference)

    def counter():
        kernel, inference = GPy.kern.RBF(8, VARIANCE, LENGTHS.copy(), ARD=True), GPy.inference.latent_function_inference.Laplace()
        return GPy.core.GP(x, y[:, None], kernel, GPy.likelihoods.Poisson(), inference_method=inference)

    # GPy cannot condition without also computing the gradient.
    predict = lambda: [part.sum() for part in model.predict_noiseless(query)]
    fits = {"fit_local": lambda target: fit(build(), target), "fit_local/ep": lambda target: fit(classifier(), target)}
    return {"gradient": gradient, "predict": predict, **fits, "fit_local/poisson": lambda target: fit(counter(), target)}


def gpytorch(x, y, query):
    import gpytorch
    import torch

    torch.set_default_dtype(torch.float64)
    # Exact Cholesky throughout, and a cached factor for the variances.
    for setting in gpytorch.settings.max_cholesky_size(10**9), gpytorch.settings.fast_pred_var(), gpytorch.settings.debug(False):
        setting.__enter__()
    x, y, query = map(torch.from_numpy, (x, y, query))

    class Exact(gpytorch.models.ExactGP):
        def __init__(self):
            super().__init__(x, y, gpytorch.likelihoods.GaussianLikelihood())
            self.kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel(ard_num_dims=8))
            self.initialize(**{"kernel.base_kernel.lengthscale": LENGTHS[0], "kernel.outputscale": VARIANCE, "likelihood.noise": NOISE})

        def forward(self, points):
            return gpytorch.distributions.MultivariateNormal(points.new_zeros(len(points)), self.kernel(points))

    model, predictor = Exact(), Exact().eval()
    raw = [model.kernel.base_kernel.raw_lengthscale, model.kernel.raw_outputscale, model.likelihood.raw_noise]
    start = torch.cat([part.detach().ravel() for part in raw]).numpy()

    def likelihood(point):
        torch.nn.utils.vector_to_parameters(torch.tensor(point), raw)
        return model.likelihood(model(x)).log_prob(y)

    def value_and_slope(point):
        value = likelihood(point)
        return value.item(), torch.cat([part.ravel() for part in torch.autograd.grad(value, raw)]).numpy()

    def gradient():
        value, slope = value_and_slope(start)
        return [value, slope[0] * LENGTHS[0] / -np.expm1(-LENGTHS[0])]  # from softplus to log

    @torch.no_grad()
    def predict():
        latent = predictor(query)
        return [latent.mean.sum(), latent.variance.sum()]

    condition = torch.no_grad()(lambda: [likelihood(start)])
    return {"condition": condition, "gradient": gradient, "predict": predict, "fit_local": lambda target: maximise(value_and_slope, start, target)}


def tinygp(x, y, query):
    import jax
    import tinygp

    jax.config.update("jax_enable_x64", True)
    x, y, query = map(jax.numpy.asarray, (x, y, query))

    def process(logs, x):
        values = jax.numpy.exp(logs)
        return tinygp.GaussianProcess(values[8] * tinygp.kernels.ExpSquared(), x / values[:8], diag=values[9])

    likelihood = lambda logs, x, y: process(logs, x).log_probability(y)
    value, both = jax.jit(likelihood), jax.jit(jax.value_and_grad(likelihood))
    value_and_slope = lambda logs: tuple(map(np.asarray, both(logs, x, y)))
    factored = process(LOG_START, x)
    whitened = factored.solver.solve_triangular(y)

    @jax.jit
    def predict(factored, whitened, query):
        solved = factored.solver.solve_triangular(factored.kernel(factored.X, query / LENGTHS))
        return [(whitened @ solved).sum(), (VARIANCE - (solved**2).sum(0)).sum()]

    return {
        "condition": lambda: [value(LOG_START, x, y)],
        "gradient": lambda: first_slope(*value_and_slope(LOG_START)),
        "predict": lambda: predict(factored, whitened, query),
        "fit_local": lambda target: maximise(value_and_slope, LOG_START, target),
    }


def openblas(x, y, query):
    """The cubic calls alone, on matrices that are already built: dpotrf, then dpotri, and dtrsm."""
    from scipy.spatial.distance import cdist

    kernel = lambda a, b: np.asfortranarray(np.exp(-0.5 * cdist(a / LENGTHS, b / LENGTHS, "sqeuclidean")))
    matrix, cross = np.asfortranarray(kernel(x, x) + NOISE * np.eye(len(x))), kernel(x, query)
    factor = lambda: scipy.linalg.lapack.dpotrf(matrix, lower=True, clean=False)[0]
    lower = factor()
    return {
        "condition": lambda: factor()[0, :1],
        "gradient": lambda: scipy.linalg.lapack.dpotri(factor(), lower=True, overwrite_c=True)[0][0, :1],
        "predict": lambda: scipy.linalg.blas.dtrsm(1.0, lower, cross, lower=True)[0, :1],
    }


def python(x, y, query):
    """covary itself, with the model of rust/src/bin/worker.rs."""
    from covary import GPRegressor, kernels

    model = GPRegressor(kernels.RBF(LENGTHS, variance=VARIANCE), noise_variance=NOISE, mean=kernels.Param(0, fixed=True))
    return {"fit": lambda target: [model.fit(x, y).log_marginal_likelihood_value_]}


PEERS = {"Python": python, "scikit-learn": scikit_learn, "GPy": gpy, "GPyTorch": gpytorch, "tinygp": tinygp, "OpenBLAS": openblas}
name, table = sys.argv[1], np.fromfile(sys.argv[2], "<f8").reshape(-1, 9)
serve_by_size(lambda n: PEERS[name](table[:n, :8].copy(), table[:n, 8].copy(), table[-1000:, :8].copy()))
