//! Unbounded coordinates for the parameters, in which the sampler moves.

use crate::fit::Finding;
use crate::params::{Domain, NamedParam, Prior, Role};
use crate::{Error, Posterior, Result};
use rand::{Rng, RngExt};

/// Optima this far below the best hold too little probability to start a chain at.
const MARGIN: f64 = 5.0;

pub(super) struct Coordinates {
    axes: Vec<Axis>,
    /// The value of every parameter at each optimum that is worth a chain.
    optima: Vec<Vec<f64>>,
}

struct Axis {
    param: usize,
    lower: f64,
    upper: f64,
    prior: Option<Prior>,
    /// For an axis with no bounds, the value is origin + unit·z.
    origin: f64,
    unit: f64,
    /// A rough standard deviation of the value, where the fit found one.
    error: Option<f64>,
}

/// An axis's value at a coordinate z, with its derivative, and the derivative of that one's log.
struct Mapped {
    value: f64,
    rate: f64,
    log_rate_slope: f64,
}

impl Axis {
    fn new(param: usize, named: &NamedParam, error: Option<f64>) -> Self {
        let (mut lower, upper) = named.bounds().unwrap_or((f64::NEG_INFINITY, f64::INFINITY));
        if named.kind.domain != Domain::Real || named.prior().is_some_and(Prior::needs_positive) {
            lower = lower.max(0.0);
        }
        let unit = [error.unwrap_or(0.0), named.value().abs()]
            .into_iter()
            .find(|&unit| unit > 0.0)
            .unwrap_or(1.0);
        Self {
            param,
            lower,
            upper,
            prior: named.prior().cloned(),
            origin: named.value(),
            unit,
            error,
        }
    }

    fn map(&self, z: f64) -> Mapped {
        let (value, rate, log_rate_slope) = match (self.lower.is_finite(), self.upper.is_finite()) {
            (true, true) => {
                let [below, above] = [-z, z].map(|z| 1.0 / (1.0 + z.exp()));
                (
                    above * self.lower + below * self.upper,
                    (self.upper - self.lower) * below * above,
                    above - below,
                )
            }
            (true, false) => (self.lower + z.exp(), z.exp(), 1.0),
            (false, true) => (self.upper - (-z).exp(), (-z).exp(), -1.0),
            (false, false) => (self.origin + self.unit * z, self.unit, 0.0),
        };
        Mapped { value: value.clamp(self.lower, self.upper), rate, log_rate_slope }
    }

    fn coordinate(&self, value: f64) -> f64 {
        let log_gap = |gap: f64| if gap.is_finite() { gap.ln() } else { 0.0 };
        match self.lower.is_finite() || self.upper.is_finite() {
            true => log_gap(value - self.lower) - log_gap(self.upper - value),
            false => (value - self.origin) / self.unit,
        }
    }

    /// A coordinate near `value`, and a standard deviation there.
    fn start(&self, value: f64) -> (f64, f64) {
        let z = self.coordinate(value);
        let error = self.error.map(|error| error / self.map(z).rate);
        if let Some(error) = error.filter(|&error| z.is_finite() && error < 10.0) {
            return (z, error.min(1.0));
        }
        // The mode is at an edge, or ill defined, so the mass lies elsewhere.
        let centre = self.prior.as_ref().map(|prior| self.coordinate(prior.centre()));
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
        let (mut axes, mut improper) = (Vec::new(), Vec::new());
        for (index, named) in params.iter().enumerate().filter(|(_, named)| named.is_free()) {
            let axis = Axis::new(
                index,
                named,
                report.and_then(|report| report.standard_error(named.name()).ok()?),
            );
            let is_held =
                report.and_then(|report| report.finding(named.name()).ok()?) == Some(Finding::Held);
            if named.prior().is_some()
                || (axis.upper - axis.lower).is_finite()
                || named.kind.role == Role::Mean
            {
                axes.push(axis);
            } else if !is_held {
                improper.push(named.name());
            }
        }
        if let Some(first) = improper.first() {
            let reason = format!(
                "it has no prior, so its posterior may not exist; give each of {improper:?} a prior or finite bounds, or fix it"
            );
            return Err(Error::param(first, reason));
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
        self.axes
            .iter()
            .zip(position)
            .for_each(|(axis, &z)| values[axis.param] = axis.map(z).value);
        values
    }

    /// The log prior density of a position, the change of variables included. Sets `gradient` to
    /// that of the log posterior, given the likelihood's `by_param`.
    pub fn log_prior(&self, position: &[f64], by_param: &[f64], gradient: &mut [f64]) -> f64 {
        let mut total = 0.0;
        for ((axis, &z), slope) in self.axes.iter().zip(position).zip(gradient) {
            let Mapped { value, rate, log_rate_slope } = axis.map(z);
            total += rate.ln();
            *slope = by_param[axis.param] * rate + log_rate_slope;
            if let Some(prior) = &axis.prior {
                total += prior.log_density(value);
                *slope += prior.slope_and_curvature(value, rate).0;
            }
        }
        total
    }
}
