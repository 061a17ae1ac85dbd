//! f plus Gaussian noise whose log variance is a second process g (Goldberg et al. 1998).

use super::link::Identity;
use super::{Description, Scatter, Support};
use crate::data::Known;
use crate::distribution::Gaussian;
use crate::kernels::{BoxedKernel, Kernel, Matern};
use crate::numeric::Points;
use crate::params::{Param, Prior};

pub(crate) static VARYING_NOISE: Description = Description {
    name: "varying_noise",
    support: Support::Real,
    accepts: Known::Noise,
    link: &Identity,
    scatter: Scatter::Varying,
    params: |_| Vec::new(),
};

/// A kernel for g, with a length scale for each column of any points. Residuals say little about their own
/// variance, so its priors favour noise that changes slowly, and by no more than it must.
pub(crate) fn default_noise_kernel(x: Points<'_>) -> BoxedKernel {
    let about = |mode: f64, sigma: f64| {
        Param::default_of(mode).with_prior(Prior::log_normal(mode.ln() + sigma * sigma, sigma))
    };
    let length = |column| {
        let values = nalgebra::DVectorView::from(x.column(column));
        let span = Some(values.max() - values.min()).filter(|span| span.is_normal());
        about(0.5 * span.unwrap_or(1.0) * (x.columns() as f64).sqrt(), 1.2)
    };
    let kernel = match x.columns() {
        _ if x.is_empty() => Matern::new(Param::default_of(1.0)),
        1 => Matern::new(length(0)),
        columns => Matern::ard((0..columns).map(length)),
    };
    let variance =
        Param::default_of(1.0).with_prior(Prior::gamma(1.0, 0.3)).with_bounds(0.0, 100.0);
    kernel.with_nu(1.5).with_variance(variance).boxed()
}

/// The distribution of a target with `known` noise, given the means and the variances of f and of g: the trapezoid rule
/// in g.
pub(crate) fn noise_mixture(
    [mean, variance]: [f64; 2],
    [log_noise, spread]: [f64; 2],
    known: f64,
) -> Vec<Gaussian> {
    let step = (0.5 / spread.sqrt()).clamp(0.05, 0.75);
    let last = ((7.5 + spread.sqrt().min(4.0)) / step) as i32;
    let part = |node: i32| {
        let z = step * f64::from(node);
        let noise = (log_noise + spread.sqrt() * z).exp().min(1e300);
        Gaussian {
            weight: step * (-0.5 * z * z).exp() / std::f64::consts::TAU.sqrt(),
            mean,
            variance: variance + known + noise,
        }
    };
    (-last..=last).map(part).collect()
}
