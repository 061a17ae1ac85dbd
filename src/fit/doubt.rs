//! What a fit does not know about its values, and how predictions carry that.
//!
//! The mean stays m, that of the fitted values, whose covariance is C. With mⱼ and Cⱼ the posterior at J
//! other values, the covariance becomes
//!
//! ```text
//! s·C + (t/J)·Σ [a·Cⱼ + (mⱼ − m)(mⱼ − m)ᵀ]
//! ```
//!
//! With few rows the other values are [draws](super::draws()), and the share a is how far C falls short of the
//! average Cⱼ. With s = t = 1 the whole is then about the mean square error of m under the full posterior.
//! But the kernel is never quite right, so t is the mean square of the held-out scores, and s the same or 1.
//!
//! With many rows there are no draws, and s has the first-order correction too.

use super::{Finding, FitReport, HeldOut, Warning};
use crate::Result;
use crate::numeric::{log_sum_exp, vector};
use crate::params::{NamedParam, Role};

/// Held-out rows lie among the others, and cannot show that new ones are far easier to predict.
const LEAST_SPREAD: f64 = 0.25;

#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(deny_unknown_fields)
)]
pub(crate) struct Doubt {
    /// s, and the same for the noise variance.
    pub scale: f64,
    pub noise_scale: f64,
    /// t.
    pub spread: f64,
    /// a, for each output.
    #[cfg_attr(feature = "serde", serde(default))]
    pub shares: Vec<f64>,
    /// Each has a value for each parameter.
    #[cfg_attr(feature = "serde", serde(default))]
    pub values: Vec<Vec<f64>>,
}

/// How many parameters a fit has learned, beside its means.
#[derive(Clone, Copy)]
pub(crate) struct Learned {
    pub noises: usize,
    pub others: usize,
}

impl Learned {
    /// None, if the targets were constant.
    pub fn new(params: &[NamedParam], report: &FitReport) -> Self {
        let is_constant =
            report.warnings[report.warning_outputs.len()..].contains(&Warning::ConstantTargets);
        let learned = params.iter().zip(&report.estimates).filter(|(param, estimate)| {
            let is_held = estimate.finding == Some(Finding::Held);
            param.is_free() && param.kind.role != Role::Mean && !is_held && !is_constant
        });
        let noises = learned.clone().filter(|(param, _)| param.kind.role == Role::Noise).count();
        Self { noises, others: learned.count() - noises }
    }

    /// At most, for a model whose report is gone.
    pub fn of_free(params: &[NamedParam]) -> Self {
        let count = |is_noise| {
            let free =
                params.iter().filter(|param| param.is_free() && param.kind.role != Role::Mean);
            free.filter(|param| (param.kind.role == Role::Noise) == is_noise).count()
        };
        Self { noises: count(true), others: count(false) }
    }

    pub fn total(self) -> usize {
        self.noises + self.others
    }
}

impl Doubt {
    pub const NONE: Self =
        Self { scale: 1.0, noise_scale: 1.0, spread: 1.0, shares: Vec::new(), values: Vec::new() };

    /// One that has only the `values` so far.
    pub fn at(values: Vec<Vec<f64>>) -> Self {
        Self { values, ..Self::NONE }
    }

    /// For a fit to many rows, given each output's. Each parameter of the kernel acts as one more regressor: it
    /// adds to the function's variance as much as a degree of freedom does, and takes as much from the residuals.
    pub fn of_many_rows(fitted: &[HeldOut], learned: Learned) -> Self {
        if learned.total() == 0 {
            return Self::NONE;
        }
        let n = fitted.iter().map(HeldOut::len).sum::<usize>() as f64;
        let p = (learned.others as f64).min(0.5 * n);
        let freedom = fitted.iter().map(HeldOut::freedom).sum::<f64>().max(p).max(1.0);
        let squares = fitted.iter().flat_map(|own| own.rows().map(|row| own.score(row).powi(2)));
        // With Student's correction for a scale that is learned.
        let misfit = excess(squares, n) * (1.0 + 2.0 * learned.noises.max(1) as f64 / n);
        let noise_scale = if learned.noises > 0 { misfit * n / (n - p) } else { 1.0 };
        Self { scale: misfit * (1.0 + p / freedom), noise_scale, ..Self::NONE }
    }

    /// Wide enough for 95% intervals to hold nearly that share of these absolute `scores`. Values that were fitted for a few
    /// neighbours may be too sure of a prediction from many.
    pub fn holding(self, scores: &[f64]) -> Self {
        let share = 0.95 - 2.0 * (0.95 * 0.05 / scores.len() as f64).sqrt();
        let least =
            if share > 0.5 { (vector::quantiles(scores, [share])[0] / 1.96).powi(2) } else { 0.0 };
        match least > self.scale && least.is_finite() {
            true => Self { scale: least, noise_scale: self.noise_scale.max(least), ..self },
            false => self,
        }
    }

    /// With each period moved by its standard error. However small that is, the phase drifts without limit
    /// beyond the data, which no scale describes.
    pub fn with_periods(self, params: &[NamedParam], report: &FitReport) -> Self {
        let fitted = Vec::from_iter(params.iter().map(NamedParam::value));
        let periods = (0..params.len()).filter(|&index| params[index].kind.role == Role::Period);
        let values = Vec::from_iter(periods.filter_map(|index| {
            let mut values = fitted.clone();
            values[index] += report.estimates[index].standard_error?;
            Some(values)
        }));
        Self { spread: values.len().max(1) as f64, values, ..self }
    }

    /// Weighs its draws, given each output's rows at the `fitted` values and at each of those `drawn`.
    pub fn weigh(&mut self, fitted: &[HeldOut], drawn: &[Vec<HeldOut>], learned: Learned) {
        let (mut squares, mut rows) = (0.0, 0);
        for (output, own) in fitted.iter().enumerate() {
            let mut shortfall = 0.0;
            for row in own.rows() {
                let members = drawn
                    .iter()
                    .map(|all| &all[output])
                    .filter(|member| member.precisions[row] > 0.0);
                // Without this row, the draws would be likelier in proportion to how badly they predict it.
                let total = log_sum_exp(members.clone().map(|member| -member.log_density(row)));
                let square = |member: &HeldOut| {
                    (-member.log_density(row) - total).exp() * member.score(row).powi(2)
                };
                squares += members.clone().map(square).sum::<f64>();
                rows += 1;
                let variance = members.map(|member| member.function_variance(row)).sum::<f64>()
                    / drawn.len() as f64;
                if variance > 0.0 {
                    shortfall += (1.0 - own.function_variance(row) / variance).max(0.0);
                }
            }
            self.shares.push(shortfall / own.len().max(1) as f64);
        }
        // With under two rows for each parameter, so few draws cannot undo what a row has taught them.
        let least = if rows < 2 * learned.total() { 1.0 } else { LEAST_SPREAD };
        self.spread =
            Some(squares / rows as f64).filter(|mean| mean.is_finite()).unwrap_or(1.0).max(least);
        self.scale = self.spread.max(1.0);
        self.noise_scale = if learned.noises > 0 { self.scale } else { 1.0 };
    }

    /// Widens it if rows that came after the fit show it to be too narrow, given all the rows at the `fitted`
    /// values and at each of those `drawn`.
    pub fn review(&mut self, fitted: &HeldOut, drawn: &[HeldOut]) {
        let [own, between] = self.weights(0);
        let square = |row: usize| {
            let members = drawn.iter().filter(|member| member.precisions[row] > 0.0);
            let doubt = members.map(|member| {
                own * member.function_variance(row)
                    + between * (member.residual(row) - fitted.residual(row)).powi(2)
            });
            let noise =
                self.noise_variance(fitted.noises[row], drawn.iter().map(|all| all.noises[row]));
            let function = self.scale * fitted.function_variance(row) + doubt.sum::<f64>();
            fitted.residual(row).powi(2) / (function + noise)
        };
        let widening = excess(fitted.rows().map(square), fitted.len() as f64);
        if widening.is_finite() {
            (self.scale, self.spread) = (widening * self.scale, widening * self.spread);
            self.noise_scale *= widening;
        }
    }

    pub fn has_draws(&self) -> bool {
        !self.shares.is_empty()
    }

    /// The weights of each Cⱼ for one `output`, and of each (mⱼ − m)(mⱼ − m)ᵀ.
    pub fn weights(&self, output: usize) -> [f64; 2] {
        let each = self.spread / self.values.len().max(1) as f64;
        [self.shares.get(output).map_or(0.0, |share| share * each), each]
    }

    /// The noise variance to expect, from the `fitted` one and those at the other values.
    pub fn noise_variance(&self, fitted: f64, others: impl Iterator<Item = f64>) -> f64 {
        let [_, each] = self.weights(0);
        self.noise_scale * fitted
            + others.map(|noise| each * (noise - fitted)).sum::<f64>().max(0.0)
    }

    /// Checks one that was loaded, for a model with these `params` and this many `outputs`.
    #[cfg(feature = "serde")]
    pub fn checked(self, params: &[NamedParam], outputs: usize) -> Result<Self> {
        let suits = |values: &Vec<f64>| {
            values.len() == params.len()
                && params
                    .iter()
                    .zip(values)
                    .all(|(param, &value)| param.kind.domain.contains(value))
        };
        let is_sound = [self.scale, self.noise_scale, self.spread]
            .iter()
            .all(|scale| scale.is_normal() && *scale > 0.0)
            && [0, outputs].contains(&self.shares.len())
            && self.shares.iter().all(|share| (0.0..f64::INFINITY).contains(share))
            && self.values.len() <= params.len().max(64)
            && self.values.iter().all(suits);
        let reason =
            "it does not match the model's parameters; remove `doubt` from the saved model";
        is_sound.then_some(self).ok_or_else(|| crate::Error::argument("doubt", reason))
    }
}

/// The mean of `n` squared scores less two standard errors, or 1 if that is more.
fn excess(squares: impl Iterator<Item = f64>, n: f64) -> f64 {
    (squares.sum::<f64>() / n - 2.0 * (2.0 / n).sqrt()).max(1.0)
}

/// A model's doubt, with its posterior at each of the other values.
#[derive(Clone, Debug)]
pub(crate) struct Ensemble<P> {
    pub doubt: Doubt,
    pub members: Vec<P>,
}

impl<P> Ensemble<P> {
    /// `condition` takes an index and its values. Those at which rounding leaves no posterior are dropped.
    pub fn new(
        doubt: Doubt,
        mut condition: impl FnMut(usize, &[f64]) -> Result<P>,
    ) -> Result<Self> {
        let (mut values, mut members) = (Vec::new(), Vec::new());
        for (index, own) in doubt.values.into_iter().enumerate() {
            match condition(index, &own) {
                Ok(member) => {
                    members.push(member);
                    values.push(own);
                }
                Err(error) if error.is_about_memory() => return Err(error),
                Err(_) => {}
            }
        }
        Ok(Self { doubt: Doubt { values, ..doubt }, members })
    }

    /// Weighs its draws, given each output's rows at the `fitted` values, and those that a member has `held_out`.
    pub fn weigh(
        &mut self,
        fitted: &[HeldOut],
        learned: Learned,
        held_out: impl Fn(&P) -> Result<Vec<HeldOut>>,
    ) -> Result<()> {
        let drawn = self.members.iter().map(held_out).collect::<Result<Vec<_>>>()?;
        self.doubt.weigh(fitted, &drawn, learned);
        Ok(())
    }
}
