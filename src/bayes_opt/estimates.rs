//! An output in the user's units: the surrogate, with what it leaves out put back.
//!
//! The surrogate's noise variance is true noise as far as repeats allow. The rest is *roughness*:
//! a part of the objective that differs from point to point, which kriging calls a jitter effect.

use super::history::Reading;
use super::repeats::{NoiseEvidence, by_point};
use super::space::UnitCube;
use super::surrogate::Surrogate;
use crate::Result;
use crate::distribution::Prediction;
use crate::gp::ProcessExt;
use nalgebra::{DMatrix, DVector};

pub(super) struct Estimates<'a> {
    space: &'a UnitCube,
    surrogate: &'a Surrogate,
    sites: Vec<Site<'a>>,
}

/// An output at a point that has results.
#[derive(Clone, Copy)]
pub(super) struct Estimate {
    pub value: f64,
    pub std_dev: f64,
    /// The average of the results.
    pub observed: f64,
}

impl Estimate {
    pub fn exact(reading: &Reading) -> Option<Self> {
        reading.value.map(|value| Self { value, std_dev: 0.0, observed: value })
    }
}

/// A point that has results.
struct Site<'a> {
    trial: &'a Reading,
    place: DVector<f64>,
    estimate: Estimate,
    /// How far the results lie beyond what the surrogate was given, if it drew them in or left them out.
    remainder: f64,
}

impl<'a> Estimates<'a> {
    pub fn new(space: &'a UnitCube, surrogate: &'a Surrogate) -> Result<Self> {
        let trials = &surrogate.readings;
        let groups = by_point(trials);
        let places = space.places(groups.iter().map(|group| &trials[group[0]].point[..]));
        let smooth = surrogate.posterior.predict(&places)?;
        let (unit, (roughness, noise)) = (surrogate.unit, surrogate.roughness_and_noise());
        // A fitted noise variance has a relative variance of 2/ν, and moves the mean by up to about σ.
        let gp = surrogate.posterior.gp();
        let freedom =
            surrogate.posterior.targets().len().saturating_sub(gp.params().len()).max(2) as f64;
        let of_fit = if gp.noise_variance.is_fixed { 0.0 } else { 2.0 * noise / freedom };
        let site = |(row, group): (usize, &Vec<usize>)| {
            let (trial, count, mean) = (&trials[group[0]], group.len() as f64, smooth.mean[row]);
            // Taken about the first, so that values which agree are their own average.
            let average = |of: &dyn Fn(usize) -> f64| {
                of(group[0]) + group.iter().map(|&i| of(i) - of(group[0])).sum::<f64>() / count
            };
            let observed = average(&|i| trials[i].value.unwrap_or_default());
            let target = average(&|i| surrogate.targets[i].unwrap_or(mean));
            // The share of the residual that is noise, and so no part of the objective.
            let share = if noise > 0.0 { noise / (noise + count * roughness) } else { 0.0 };
            let variance = match surrogate.noise {
                NoiseEvidence::Unknown => roughness / count,
                _ => {
                    share * share * (smooth.variance[row] + of_fit) + (1.0 - share) * noise / count
                }
            };
            let (value, std_dev) =
                (observed - unit * share * (target - mean), unit * variance.sqrt());
            let estimate = Estimate { value, std_dev, observed };
            Site {
                trial,
                place: places.row(row).transpose(),
                estimate,
                remainder: observed - unit * target,
            }
        };
        Ok(Self { space, surrogate, sites: groups.iter().enumerate().map(site).collect() })
    }

    pub fn at(&self, point: &[f64]) -> Option<Estimate> {
        self.sites.iter().find(|site| site.trial.is_at(point)).map(|site| site.estimate)
    }

    pub fn predict(&self, points: &[Vec<f64>]) -> Result<Prediction> {
        let places: DMatrix<f64> = self.space.places(points.iter().map(Vec::as_slice));
        let Prediction { mut mean, mut variance, .. } =
            self.surrogate.posterior.predict(&places)?;
        let (unit, (roughness, _)) = (self.surrogate.unit, self.surrogate.roughness_and_noise());
        let has_remainder = self.sites.iter().any(|site| site.remainder != 0.0);
        for (row, point) in points.iter().enumerate() {
            if let Some(told) = self.at(point) {
                (mean[row], variance[row]) = (told.value, told.std_dev.powi(2));
                continue;
            }
            let (remainder, doubt) = if has_remainder {
                self.remainder_at(&places.row(row).transpose())
            } else {
                (0.0, 0.0)
            };
            mean[row] = unit * mean[row] + remainder;
            variance[row] = (variance[row] + roughness) * unit * unit + doubt;
        }
        Ok(Prediction::new(mean, variance))
    }

    /// The mean and variance of the remainder of a site nearby, drawn with the weights of Franke and
    /// Little's local form of Shepard's interpolation. They end at twice the nearest site's distance,
    /// so a penalty does not blur the places that ordinary results surround.
    fn remainder_at(&self, place: &DVector<f64>) -> (f64, f64) {
        let distance = |site: &Site<'_>| {
            self.space
                .squared_distance(place, &site.place)
                .sqrt()
                .clamp(f64::MIN_POSITIVE, f64::MAX)
        };
        let distances = DVector::from_iterator(self.sites.len(), self.sites.iter().map(distance));
        let nearest = distances.min();
        let weights = distances.map(|distance| (nearest / distance - 0.5).max(0.0).powi(2));
        let expected = |of: &dyn Fn(f64) -> f64| {
            let terms =
                self.sites.iter().zip(&weights).map(|(site, weight)| weight * of(site.remainder));
            terms.sum::<f64>() / weights.sum()
        };
        let mean = expected(&|remainder| remainder);
        (mean, expected(&|remainder| (remainder - mean).powi(2)))
    }
}
