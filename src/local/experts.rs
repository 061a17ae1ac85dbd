//! The experts for one neighbourhood: the split of its rows that has the most evidence.
//!
//! Outputs that merely vary a lot are not modes. One GP explains those better than several, each of
//! which has fewer rows and must also pay to say which rows are its own.

use super::modes::Splits;
use super::store::{Store, scaled};
use crate::Result;
use crate::data::Observations;
use crate::gp::{Gp, Posterior};
use crate::numeric::squared_distance;
use crate::params::{NamedParam, Role};
use nalgebra::DVector;

/// A region's amplitude counts as this many rows, against those of an expert.
const PRIOR_ROWS: f64 = 1.0;

/// The parameters that were learned for one mode in one part of the data.
#[derive(Clone)]
pub(super) struct Region {
    /// Its scaled inputs, and then its scaled outputs.
    pub centre: Vec<f64>,
    /// For each output.
    pub gps: Vec<Gp>,
}

pub(super) struct Expert {
    /// Its rows' places among the neighbours, the nearest first.
    pub members: Vec<usize>,
    pub outputs: Vec<Fitted>,
}

/// One output is `shift` plus the posterior, whose variances are multiplied by `scale`.
pub(super) struct Fitted {
    pub posterior: Posterior,
    pub shift: f64,
    pub shift_variance: f64,
    pub scale: f64,
    log_evidence: f64,
}

impl Fitted {
    fn new(gp: &Gp, mut data: Observations) -> Result<Self> {
        let gp = &*gp.centred_on(data.points());
        let free_mean = gp.mean.constant().filter(|mean| !mean.is_fixed);
        let noises = DVector::from(data.known_noise.clone()).add_scalar(gp.values().noise_variance);
        let least = noises.min();
        let weights = noises.map(|noise| if noise > least { least / noise } else { 1.0 });
        let (shift, shift_variance) = free_mean.map_or((0.0, 0.0), |mean| {
            (weights.dot(&data.y) / weights.sum() - mean.value, least / weights.sum())
        });
        data.y.add_scalar_mut(-shift);
        let sets_scale = |param: &NamedParam| {
            let is_variance = param.kind.y_power != 0.0 && param.kind.role != Role::Mean;
            is_variance && param.value() != 0.0 && (param.is_fixed() || param.bounds().is_some())
        };
        let is_scalable = !gp.params().iter().any(sets_scale)
            && data.known_noise.iter().all(|&known| known == 0.0);
        // Parameters from a branch with no noise cannot pass through several at once.
        let posterior = Posterior::new(gp.clone(), data.clone()).or_else(|_| {
            data.known_noise.iter_mut().for_each(|known| *known += data.y.variance());
            Posterior::new(gp.clone(), data)
        })?;

        let terms = posterior.log_marginal_likelihood_terms();
        if !is_scalable {
            let log_evidence = terms.complexity() + terms.data_fit();
            return Ok(Self { posterior, shift, shift_variance, scale: 1.0, log_evidence });
        }
        // The scale has an inverse gamma prior, so the targets have Student's distribution.
        let shape = 0.5 * (PRIOR_ROWS + posterior.targets().len() as f64);
        let rate = 0.5 * PRIOR_ROWS - terms.data_fit();
        let normaliser = |shape: f64, rate: f64| libm::lgamma(shape) - shape * rate.ln();
        let log_evidence = terms.complexity() + normaliser(shape, rate)
            - normaliser(0.5 * PRIOR_ROWS, 0.5 * PRIOR_ROWS);
        Ok(Self { posterior, shift, shift_variance, scale: rate / shape, log_evidence })
    }
}

impl Expert {
    /// Whether its rows reach the query, and do not just lie at the edge of the `neighbours`: that is,
    /// whether the nearest of them would be as far down the list by chance.
    pub fn is_present(&self, neighbours: usize) -> bool {
        let (first, size) = (self.members[0], self.members.len());
        let all_beyond =
            (0..size).map(|i| (neighbours - first - i) as f64 / (neighbours - i) as f64);
        all_beyond.product::<f64>() > 1e-3
    }
}

pub(super) struct Neighbourhood<'a> {
    pub store: &'a Store,
    pub output_scales: &'a [f64],
    /// The scaled point that it is around.
    pub point: &'a [f64],
    pub rows: &'a [usize],
}

impl Neighbourhood<'_> {
    /// Each expert takes its parameters from the nearest of the `regions`, of which there is at least one.
    pub fn experts(&self, regions: &[Region], most: usize) -> Result<Vec<Expert>> {
        let targets =
            Vec::from_iter(self.rows.iter().flat_map(|&row| self.store.targets(row)).copied());
        let (targets, n) = (scaled(&targets, self.output_scales), self.rows.len() as f64);
        // The Bayesian information criterion, for a weight and for a mean in each output.
        let penalty = |size: f64| 0.5 * (n.ln() + self.store.outputs as f64 * size.ln());
        let mut splits = Splits::new(&targets, self.store.outputs);
        let mut best = (f64::NEG_INFINITY, Vec::new());
        // Three even branches gain little from being split in two.
        for count in 1..=most {
            if count > best.1.len() + 2 || !splits.advance() {
                break;
            }
            if !splits.are_apart() {
                continue;
            }
            let experts = splits
                .groups()
                .map(|(members, centre)| self.expert(regions, centre, members.into()));
            let experts = experts.collect::<Result<Vec<_>>>()?;
            let evidence = experts.iter().map(|Expert { members, outputs }| {
                let size = members.len() as f64;
                size * (size / n).ln()
                    + outputs.iter().map(|output| output.log_evidence).sum::<f64>()
                    - penalty(size)
            });
            let evidence = evidence.sum::<f64>() + splits.overlap();
            if count == 1 || evidence > best.0 {
                best = (evidence, experts);
            }
        }
        Ok(best.1)
    }

    fn expert(&self, regions: &[Region], centre: &[f64], members: Vec<usize>) -> Result<Expert> {
        let centre = [self.point, centre].concat();
        let distance = |region: &Region| squared_distance(&region.centre, &centre);
        let region = regions.iter().fold(&regions[0], |best, other| {
            if distance(other) < distance(best) { other } else { best }
        });
        let rows = Vec::from_iter(members.iter().map(|&member| self.rows[member]));
        let outputs = region
            .gps
            .iter()
            .enumerate()
            .map(|(output, gp)| Fitted::new(gp, self.store.observations(&rows, output)));
        Ok(Expert { members, outputs: outputs.collect::<Result<_>>()? })
    }
}
