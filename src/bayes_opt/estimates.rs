//! The objective in the user's units: the surrogate, with what it leaves out put back.
//!
//! The surrogate's noise variance is true noise as far as repeats allow. The rest is *roughness*:
//! a part of the objective that differs from point to point, which kriging calls a jitter effect.

use super::repeats::{NoiseEvidence, by_point};
use super::space::UnitCube;
use super::surrogate::Surrogate;
use super::{Best, Trial};
use crate::Result;
use crate::distribution::Prediction;
use crate::gp::ProcessExt;
use nalgebra::{DMatrix, DVector};

pub(super) struct Estimates<'a> {
    space: &'a UnitCube,
    surrogate: &'a Surrogate,
    sites: Vec<Site<'a>>,
}

/// A point that has results.
struct Site<'a> {
    trial: &'a Trial,
    place: DVector<f64>,
    estimate: Best,
    /// How far the results lie beyond what the surrogate was given, if it drew them in or left them out.
    excess: f64,
}

impl<'a> Estimates<'a> {
    pub fn new(space: &'a UnitCube, surrogate: &'a Surrogate, trials: &'a [Trial]) -> Result<Self> {
        let groups = by_point(trials);
        let places = space.places(groups.iter().map(|group| trials[group[0]].point()));
        let smooth = surrogate.posterior.predict(&places)?;
        let (unit, (roughness, noise)) = (surrogate.unit, surrogate.roughness_and_noise());
        // A fitted noise variance has a relative variance of 2/ν, and moves the mean by up to about σ.
        let gp = surrogate.posterior.gp();
        let freedom = surrogate.means.len().saturating_sub(gp.params().len()).max(2) as f64;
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
            let estimate = Best { point: trial.point.clone(), value, std_dev, observed };
            Site {
                trial,
                place: places.row(row).transpose(),
                estimate,
                excess: observed - unit * target,
            }
        };
        Ok(Self { space, surrogate, sites: groups.iter().enumerate().map(site).collect() })
    }

    /// The objective at each point that has results, best first.
    pub fn ranked(self) -> Vec<Best> {
        let gain = |best: &Best| self.surrogate.sign * best.value;
        let mut all = Vec::from_iter(self.sites.into_iter().map(|site| site.estimate));
        all.sort_by(|a, b| gain(b).total_cmp(&gain(a)));
        all
    }

    pub fn predict(&self, points: &[Vec<f64>]) -> Result<Prediction> {
        let places: DMatrix<f64> = self.space.places(points.iter().map(Vec::as_slice));
        let Prediction { mut mean, mut variance, .. } =
            self.surrogate.posterior.predict(&places)?;
        let (unit, (roughness, _)) = (self.surrogate.unit, self.surrogate.roughness_and_noise());
        let has_excess = self.sites.iter().any(|site| site.excess != 0.0);
        for (row, point) in points.iter().enumerate() {
            if let Some(site) = self.sites.iter().find(|site| site.trial.is_at(point)) {
                (mean[row], variance[row]) = (site.estimate.value, site.estimate.std_dev.powi(2));
                continue;
            }
            let (excess, doubt) =
                if has_excess { self.excess_at(&places.row(row).transpose()) } else { (0.0, 0.0) };
            mean[row] = unit * mean[row] + excess;
            variance[row] = (variance[row] + roughness) * unit * unit + doubt;
        }
        Ok(Prediction::new(mean, variance))
    }

    /// The mean and variance of the excess of a site nearby, drawn with the weights of Franke and
    /// Little's local form of Shepard's interpolation. They end at twice the nearest site's distance,
    /// so a penalty does not blur the places that ordinary results surround.
    fn excess_at(&self, place: &DVector<f64>) -> (f64, f64) {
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
                self.sites.iter().zip(&weights).map(|(site, weight)| weight * of(site.excess));
            terms.sum::<f64>() / weights.sum()
        };
        let mean = expected(&|excess| excess);
        (mean, expected(&|excess| (excess - mean).powi(2)))
    }
}
