//! Unbounded coordinates for the parameters, in which the sampler moves.

use crate::params::{Domain, NamedParam, Prior, Role, Transform};
use crate::{Error, Posterior, Result};
use rand::{Rng, RngExt};

/// Optima this far below the best hold too little probability to start a chain at.
const MARGIN: f64 = 5.0;

pub(super) struct Coordinates {
    axes: Vec<SampledParam>,
    /// The value of every parameter at each optimum that is worth a chain.
    optima: Vec<Vec<f64>>,
}

struct SampledParam {
    param: usize,
    lower: f64,
    upper: f64,
    prior: Option<Prior>,
    transform: Transform,
    /// A rough standard deviation of the value, where the fit found one.
    error: Option<f64>,
}

impl SampledParam {
    fn new(param: usize, named: &NamedParam, error: Option<f64>) -> Self {
        let (mut lower, upper) = named.bounds().unwrap_or((f64::NEG_INFINITY, f64::INFINITY));
        if named.kind.domain != Domain::Real || named.prior().is_some_and(Prior::needs_positive) {
            lower = lower.max(0.0);
        }
        let unit = [error.unwrap_or(0.0), named.value().abs()]
            .into_iter()
            .find(|&unit| unit > 0.0)
            .unwrap_or(1.0);
        let transform = match (lower.is_finite(), upper.is_finite()) {
            (true, true) => Transform::Logistic { lower, upper },
            (true, false) => Transform::Exponential { origin: lower, unit: 1.0 },
            (false, true) => Transform::Exponential { origin: upper, unit: -1.0 },
            (false, false) => Transform::Linear { origin: named.value(), unit },
        };
        Self { param, lower, upper, prior: named.prior().cloned(), transform, error }
    }

    /// A coordinate near `value`, and a standard deviation there.
    fn start(&self, value: f64) -> (f64, f64) {
        let z = self.transform.coordinate(value);
        let error = self.error.map(|error| error / self.transform.at(z)[1].abs());
        if let Some(error) = error.filter(|&error| z.is_finite() && error < 10.0) {
            return (z, error.min(1.0));
        }
        // The mode is at an edge, or ill defined, so the mass lies elsewhere.
        let centre = self.prior.as_ref().map(|prior| self.transform.coordinate(prior.centre()));
        (
            centre
                .filter(|z| z.is_finite())
                .unwrap_or(if self.upper.is_finite() || z.is_infinite() { 0.0 } else { z }),
            1.0,
        )
    }
}

impl Coordinates {
    pub fn new(fitted: &Posterior) -> Result<Self> {
        let (params, report) = (fitted.gp().params(), fitted.fit_report());
        let mut axes = Vec::new();
        for (index, named) in params.iter().enumerate().filter(|(_, named)| named.is_free()) {
            let axis = SampledParam::new(
                index,
                named,
                report.and_then(|report| report.standard_error(named.name()).ok()?),
            );
            // Any other is one that the fit held, and so has no default prior.
            if named.prior().is_some()
                || (axis.upper - axis.lower).is_finite()
                || named.kind.role == Role::Mean
            {
                axes.push(axis);
            }
        }
        if axes.is_empty() {
            return Err(Error::argument(
                "model",
                "it has no free parameter to draw; use `condition`",
            ));
        }
        let found = report.map_or(&[][..], |report| report.optima());
        let height = |rank: usize| found[rank].objective() + found[rank].log_prior();
        let others = (1..found.len())
            .filter(|&rank| height(rank) > height(0) - MARGIN)
            .map(|rank| found[rank].values().to_vec());
        let best = params.iter().map(NamedParam::value).collect();
        Ok(Self { axes, optima: [best].into_iter().chain(others).collect() })
    }

    pub fn len(&self) -> usize {
        self.axes.len()
    }

    /// The indices of the parameters that are drawn.
    pub fn sampled(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.param).collect()
    }

    /// A random start for a chain. Chains start apart, so that R-hat can tell if they never meet.
    pub fn start(&self, chain: usize, rng: &mut impl Rng) -> Vec<f64> {
        let optimum = &self.optima[chain % self.optima.len()];
        let starts = self.axes.iter().map(|axis| axis.start(optimum[axis.param]));
        starts.map(|(z, error)| z + error * rng.random_range(-1.5..1.5)).collect()
    }

    /// The value of every parameter at a position.
    pub fn values(&self, position: &[f64]) -> Vec<f64> {
        let mut values = self.optima[0].clone();
        self.axes.iter().zip(position).for_each(|(axis, &z)| {
            values[axis.param] = axis.transform.at(z)[0].clamp(axis.lower, axis.upper)
        });
        values
    }

    /// The log prior density of a position, the change of variables included. Sets `gradient` to
    /// that of the log posterior, given the likelihood's `by_param`.
    pub fn log_prior(&self, position: &[f64], by_param: &[f64], gradient: &mut [f64]) -> f64 {
        let mut total = 0.0;
        for ((axis, &z), slope) in self.axes.iter().zip(position).zip(gradient) {
            let [value, rate, log_rate_slope] = axis.transform.at(z);
            let value = value.clamp(axis.lower, axis.upper);
            total += rate.abs().ln();
            *slope = by_param[axis.param] * rate + log_rate_slope;
            if let Some(prior) = &axis.prior {
                total += prior.log_density(value);
                *slope += prior.slope_and_curvature(value, rate).0;
            }
        }
        total
    }
}
