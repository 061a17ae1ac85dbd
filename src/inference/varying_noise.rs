//! Regression whose log noise variance is a second process g.
//!
//! Given g, the function is integrated out exactly. Then g is by Laplace's method, with the Fisher information of ½ for each
//! row as its curvature. That does not depend on g, so one factor serves the whole climb to the mode, and the evidence is
//! stationary there.

use super::prior::FurtherSlopes;
use super::regression::Regression;
use super::sites::{Iterate, SitePosterior};
use super::{Cavities, LatentPrior, Sites};
use crate::Result;
use crate::fit::Request;
use crate::likelihood::Datum;
use crate::numeric::GradientAndCurvature;
use crate::solver::{Covariance, Solved};
use nalgebra::DVector;
use std::collections::VecDeque;
use std::f64::consts::TAU;

const MOST_STEPS: usize = 200;
/// The steps from which the climb learns the curvature that Fisher's leaves out.
const MEMORY: usize = 8;
/// The most that one step may change any log variance.
const LONGEST_STEP: f64 = 3.0;

/// The rows at one point, whose mean is that point's [`Datum`].
#[derive(Clone, Copy)]
pub(crate) struct Replicates {
    pub count: f64,
    /// The sum of their squares about that mean.
    pub squares: f64,
}

/// Its θ is the kernel of g, and in the place of the nugget it has the noise variance where g is at its mean.
pub(crate) struct VaryingNoiseModel<'a> {
    pub function: &'a LatentPrior<'a>,
    pub log_noise: &'a LatentPrior<'a>,
    pub data: &'a [Datum],
    pub replicates: &'a [Replicates],
    /// The gain, in nats, that the climb may leave.
    pub tolerance: f64,
}

/// The function's posterior at one g.
struct Trial {
    at: Iterate,
    regression: Regression,
    /// log p(y | g) − ½·gᵀK⁻¹g.
    value: f64,
}

pub(crate) struct VaryingNoisePosterior {
    function: Regression,
    pub log_noise: SitePosterior,
    pub log_evidence: f64,
    pub has_converged: bool,
}

/// A step, and the fall in the gradient along it.
type Secant = (Iterate, DVector<f64>);

fn moved(from: &Iterate, by: f64, along: &Iterate) -> Iterate {
    (&from.0 + &along.0 * by, &from.1 + &along.1 * by)
}

impl VaryingNoiseModel<'_> {
    /// exp(g) at a point, and the noise variance of each row there.
    fn noise(&self, lift: &DVector<f64>, i: usize) -> [f64; 2] {
        let own = (self.log_noise.mean[i] + lift[i]).exp();
        [own, own + self.data[i].known + self.function.own_variance(i)]
    }

    fn trial(&self, at: Iterate) -> Result<Option<Trial>> {
        let (n, mut value) = (self.data.len(), -0.5 * at.0.dot(&at.1));
        let noise = DVector::from_fn(n, |i, _| {
            let ([own, each], Replicates { count, squares }) =
                (self.noise(&at.1, i), self.replicates[i]);
            if count > 1.0 {
                value -= 0.5 * ((count - 1.0) * (TAU * each).ln() + count.ln() + squares / each);
            }
            (own + self.data[i].known) / count
        });
        let regression =
            self.function.regress(DVector::from_fn(n, |i, _| self.data[i].y), noise)?;
        let trial = regression.map(|regression| Trial {
            at,
            value: value + regression.solved.log_likelihood(),
            regression,
        });
        Ok(trial.filter(|trial| trial.value.is_finite()))
    }

    /// The value's gradient by g.
    fn gradient(&self, Trial { at, regression, .. }: &mut Trial) -> Result<DVector<f64>> {
        let by_noise = regression.by_noise(self.function)?;
        Ok(DVector::from_fn(self.data.len(), |i, _| {
            let ([own, each], Replicates { count, squares }) =
                (self.noise(&at.1, i), self.replicates[i]);
            let within = (squares / each - (count - 1.0)) / each;
            own * (by_noise[i] / count + 0.5 * within) - at.0[i]
        }))
    }

    /// The two loops of L-BFGS, about the inverse of Fisher's curvature.
    fn direction(
        &self,
        fisher: &SitePosterior,
        secants: &VecDeque<Secant>,
        mut pulls: DVector<f64>,
    ) -> Iterate {
        let shares = Vec::from_iter(secants.iter().rev().map(|(step, fall)| {
            let share = step.1.dot(&pulls) / step.1.dot(fall);
            pulls.axpy(-share, fall, 1.0);
            share
        }));
        let (solved, lift) = self.log_noise.pulled(fisher, &pulls);
        secants.iter().zip(shares.into_iter().rev()).fold(
            (solved.weights().clone(), lift),
            |direction, ((step, fall), share)| {
                moved(&direction, share - fall.dot(&direction.1) / step.1.dot(fall), step)
            },
        )
    }

    /// From the mean of g under some `warm` sites, or else from its prior's.
    pub fn approximate(&self, warm: Option<Sites>) -> Result<Option<VaryingNoisePosterior>> {
        let n = self.data.len();
        let information = |i: usize| 0.5 * self.replicates[i].count;
        let cold = || {
            Sites::from_fn(2 * n, |k, _| {
                information(k % n) * if k < n { 1.0 } else { self.log_noise.mean[k - n] }
            })
        };
        let Some(mut fisher) = self.log_noise.posterior(warm.unwrap_or_else(cold))? else {
            return Ok(None);
        };
        let Some(mut best) = self.trial((fisher.solved.weights().clone(), fisher.lift.clone()))?
        else {
            return Ok(None);
        };
        let (mut gradient, mut secants, mut gain) =
            (self.gradient(&mut best)?, VecDeque::new(), f64::INFINITY);
        'climb: for _ in 0..MOST_STEPS {
            let direction = self.direction(&fisher, &secants, gradient.clone());
            gain = 0.5 * gradient.dot(&direction.1);
            let longest = (LONGEST_STEP / direction.1.amax()).min(1.0);
            let fractions = (0..8).map(|tries| longest * 0.3f64.powi(tries));
            for fraction in
                fractions.take_while(|fraction| fraction * gain > longest * self.tolerance)
            {
                let trial = self.trial(moved(&best.at, fraction, &direction))?;
                let Some(mut next) = trial.filter(|next| next.value > best.value) else { continue };
                let later = self.gradient(&mut next)?;
                let secant = (moved(&next.at, -1.0, &best.at), &gradient - &later);
                // Where the value is convex or all but straight, the secant would promise too much.
                if secant.0.1.dot(&secant.1) > 0.02 * fraction * gain {
                    secants.push_back(secant);
                    secants.drain(..secants.len().saturating_sub(MEMORY));
                }
                (best, gradient) = (next, later);
                continue 'climb;
            }
            break;
        }
        self.log_noise.move_to(&mut fisher, best.at);
        Ok(Some(VaryingNoisePosterior {
            function: best.regression,
            log_evidence: best.value - fisher.complexity,
            log_noise: fisher,
            has_converged: gain < 1e-3f64.max(self.tolerance),
        }))
    }

    pub fn slopes(
        &self,
        found: &mut VaryingNoisePosterior,
        request: &Request<'_>,
    ) -> Result<GradientAndCurvature> {
        let (first, count) = (self.function.gram.slots(), self.log_noise.gram.slots());
        let (own, rest) = request.directions.split_at(first);
        // The mean of g is the log of the noise variance.
        let level = rest[0].map(|(coordinate, rate)| (coordinate, rate / request.slots[first]));
        let of_function = [own, &[None], &rest[1 + count..]].concat();
        let of_noise = [&rest[1..=count], &[None, level]].concat();
        let slopes = |prior: &LatentPrior<'_>, solved, directions| {
            prior.slopes(
                solved,
                FurtherSlopes::default(),
                found.log_evidence,
                &Request { directions, ..*request },
            )
        };
        let mut sum = slopes(
            self.function,
            (&found.function.solved, &mut found.function.workspace),
            &of_function,
        )?;
        sum += slopes(
            self.log_noise,
            (&found.log_noise.solved, &mut found.log_noise.workspace),
            &of_noise,
        )?;
        Ok(sum)
    }

    /// The solutions for the function and for g, with the cavities of each for every one of the `rows`: a target, and the
    /// index of its point.
    pub fn finished(
        &self,
        mut found: VaryingNoisePosterior,
        rows: impl Iterator<Item = (f64, usize)>,
    ) -> Result<[(Solved, Cavities); 2]> {
        let (apart, lift) = (found.function.cavities()?, found.log_noise.lift.clone());
        let [spreads, _] = self.log_noise.marginals(&mut found.log_noise, |_| true)?;
        let all = Vec::from_iter(rows.map(|(y, i)| {
            let ([own, each], others) = (self.noise(&lift, i), self.replicates[i].count - 1.0);
            let (mut mean, mut variance) = (apart.means[i], apart.variances[i]);
            if others > 0.0 {
                let (theirs, gain) = (
                    self.data[i].y + (self.data[i].y - y) / others,
                    1.0 / (1.0 + each / others / variance),
                );
                (mean, variance) = (
                    if gain < 1.0 { mean + gain * (theirs - mean) } else { theirs },
                    gain * each / others,
                );
            }
            let slope =
                0.5 * own / (variance + each) * ((y - mean).powi(2) / (variance + each) - 1.0);
            let spread = spreads[i] / (1.0 - 0.5 * spreads[i]);
            [mean, variance, self.log_noise.mean[i] + lift[i] - spread * slope, spread]
        }));
        let cavities = |first: usize| {
            let [means, variances] =
                [first, first + 1].map(|k| DVector::from_fn(all.len(), |row, _| all[row][k]));
            Cavities { means, variances }
        };
        Ok([(found.function.solved, cavities(0)), (found.log_noise.solved, cavities(2))])
    }
}
