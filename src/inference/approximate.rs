//! The approximate marginal likelihood by any method, with its derivatives.

use super::prior::FurtherSlopes;
use super::propagation::{SiteUpdate, WIDE, match_moments, match_rates, raise_bound};
use super::sites::SitePosterior;
use super::{Approximation, LatentModel, Sites};
use crate::Result;
use crate::fit::Request;
use crate::numeric::{GradientAndCurvature, parallel, vector};
use crate::solver::Covariance;
use nalgebra::DVector;

/// For an approximation that is wanted in itself, and for one that only improves on another.
const MOST_SWEEPS: usize = 300;
const MOST_REFINEMENTS: usize = 40;

#[derive(Clone, Copy)]
pub(crate) enum Method {
    Laplace,
    ExpectationPropagation,
    Variational,
}

impl Method {
    /// The factorizations that an iteration holds beside its inverse, counting the cached covariance, and
    /// the further numbers for each row, most of which are the history of the sites.
    pub const FACTORS: f64 = 3.0;
    pub const EACH_ROW: f64 = 120.0;

    fn update(self) -> Option<SiteUpdate> {
        match self {
            Self::Laplace => None,
            Self::ExpectationPropagation => Some(match_moments),
            Self::Variational => Some(raise_bound),
        }
    }
}

impl LatentModel<'_> {
    /// The posterior, unless rounding leaves it none.
    pub fn approximate(
        &self,
        method: Method,
        start: Option<Sites>,
    ) -> Result<Option<Approximation>> {
        let found = match method.update() {
            Some(update) => self.propagate(update, start, MOST_SWEEPS),
            None => self.laplace(start),
        };
        Ok(found?.map(|found| self.with_constant(found)))
    }

    /// Expectation propagation from the `sites` of a rougher method, as far as it settles in a few sweeps. A mode is not a mean,
    /// and a bound's variances are too small.
    pub fn refined(&self, sites: Sites, tolerance: f64) -> Result<Option<Approximation>> {
        let model = Self { tolerance: tolerance * (self.len() as f64).sqrt(), ..*self };
        Ok(model
            .propagate(match_moments, Some(sites), MOST_REFINEMENTS)?
            .map(|found| self.with_constant(found)))
    }

    /// The same again for a log rate whose `posterior` is wide, so that the rate has the right mean at each row.
    pub fn with_sound_rates(
        &self,
        mut posterior: SitePosterior,
        tolerance: f64,
    ) -> Result<SitePosterior> {
        if self.prior.marginals(&mut posterior, |_| true)?[0].max() <= WIDE {
            return Ok(posterior);
        }
        let model = Self { tolerance: tolerance * (self.len() as f64).sqrt(), ..*self };
        let found =
            model.propagate(match_rates, Some(posterior.sites.clone()), MOST_REFINEMENTS)?;
        Ok(found.map_or(posterior, |found| found.posterior))
    }

    fn with_constant(&self, found: Approximation) -> Approximation {
        let constant =
            self.each_row(|i| self.likelihood.log_constant(self.theta, self.data[i])).sum();
        Approximation { log_evidence: found.log_evidence + constant, ..found }
    }

    pub(super) fn each_row(&self, term: impl Fn(usize) -> f64 + Sync) -> DVector<f64> {
        const RUN: usize = 4096;
        let mut terms = DVector::zeros(self.len());
        parallel::map(
            terms.as_mut_slice().chunks_mut(RUN).enumerate(),
            1e3 * self.len() as f64,
            |(run, terms)| {
                terms.iter_mut().zip(run * RUN..).for_each(|(entry, row)| *entry = term(row))
            },
        );
        terms
    }

    /// The evidence is stationary in the sites, but Laplace's is not in its mode, and has a further term. The curvature for the
    /// likelihood's parameters is the sum of the squares of the rows' scores.
    pub fn slopes(
        &self,
        method: Method,
        found: &mut Approximation,
        request: &Request<'_>,
    ) -> Result<GradientAndCurvature> {
        let (n, prior, likelihood, posterior) =
            (self.len(), self.prior, self.likelihood, &mut found.posterior);
        let scores = |term: &(dyn Fn(&[f64], usize) -> f64 + Sync)| {
            prior.by_theta(self.theta, request, |theta| {
                self.each_row(|i| term(theta, i) + likelihood.log_constant(theta, self.data[i]))
            })
        };
        let (implicit, scores) = match method.update() {
            Some(_) if self.theta.is_empty() => (None, Vec::new()),
            Some(update) => {
                let rows = self.row_marginals(posterior, None)?;
                (None, scores(&|theta, i| update(likelihood, theta, rows[i])[2]))
            }
            None => {
                let ((implicit, moved), variances) = self.through_the_mode(posterior)?;
                let mode = &prior.mean + &posterior.lift;
                let term = |theta: &[f64], i: usize| {
                    let (at, _) = likelihood.log_density(theta, self.data[i], mode[i]);
                    at.log - 0.5 * variances[i] * at.curvature.max(0.0) + moved[i] * at.slope
                };
                (Some(implicit), scores(&term))
            }
        };
        let by_theta = scores.iter().map(|scores| (vector::sum(scores), Vec::new())).collect();
        let solved = (&posterior.solved, &mut posterior.workspace);
        let mut slopes = prior.slopes(
            solved,
            FurtherSlopes { implicit, by_theta },
            found.log_evidence,
            request,
        )?;
        if !scores.is_empty() {
            let directions = &request.directions[prior.gram.slots() + 1..];
            let scores = Request { directions, ..*request }.project_vectors(n, &scores)?;
            slopes.curvature += scores.tr_mul(&scores);
        }
        Ok(slopes)
    }
}
