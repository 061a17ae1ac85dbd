//! The approximate marginal likelihood by any method, with its derivatives.

use super::propagation::{SiteUpdate, match_moments, raise_bound};
use super::sites::SitePosterior;
use super::{Approximation, LatentModel, Sites};
use crate::Result;
use crate::fit::Request;
use crate::kernels::finite_difference;
use crate::numeric::{GradientAndCurvature, vector};
use crate::solver::{Covariance, Derivatives};
use nalgebra::{DMatrix, DVector};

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

/// Of the log evidence, by the kernel's slots, then the likelihood's, and then the mean.
pub(crate) struct EvidenceDerivatives {
    pub gradient: Vec<f64>,
    of_regression: Derivatives,
    /// The derivative of each row's term by each of the likelihood's parameters.
    scores: DMatrix<f64>,
}

impl LatentModel<'_> {
    /// The posterior, unless rounding leaves it none.
    pub fn approximate(
        &self,
        method: Method,
        warm: Option<Sites>,
    ) -> Result<Option<Approximation>> {
        match method.update() {
            Some(update) => self.propagate(update, warm),
            None => self.laplace(warm),
        }
    }

    /// They are those of regression on the sites, since the evidence is stationary in those. Laplace's is
    /// not stationary in its mode, and has a further term.
    pub fn derivatives(
        &self,
        method: Method,
        posterior: &mut SitePosterior,
    ) -> Result<EvidenceDerivatives> {
        let (n, likelihood) = (self.len(), self.likelihood);
        let (mut implicit, mut scores) = (DVector::zeros(n), DMatrix::zeros(n, 0));
        if let Some(update) = method.update() {
            if !self.theta.is_empty() {
                let rows = self.row_marginals(posterior)?;
                scores = self.scores(&|theta, i| update(likelihood, theta, rows[i])[2]);
            }
        } else {
            let (mode, variances) = self.through_the_mode(posterior)?;
            let moved = if self.theta.is_empty() {
                DVector::zeros(0)
            } else {
                mode.fitted(self.covariance)
            };
            scores = self.scores(&|theta, i| {
                let (at, _) =
                    likelihood.log_density(theta, self.targets[i], self.mean + posterior.lift[i]);
                at.log - 0.5 * variances[i] * at.curvature + moved[i] * at.slope
            });
            implicit.copy_from(mode.weights());
        }
        let SitePosterior { solved, workspace, .. } = posterior;
        let of_regression =
            solved.derivatives(&self.gram, 0.0, Some(solved.weights().as_slice()), workspace)?;
        let by_kernel = of_regression.products.chunks_exact(n).zip(&of_regression.gradient);
        let mut gradient = Vec::from_iter(
            by_kernel.map(|(product, slope)| slope + vector::dot(product, implicit.as_slice())),
        );
        gradient.extend(
            scores.row_sum().iter().copied().chain([solved.weights().sum() + implicit.sum()]),
        );
        Ok(EvidenceDerivatives { gradient, of_regression, scores })
    }

    /// The derivative of each row's `term` by each of the likelihood's parameters. Differences keep nine
    /// digits, and cost little beside a solve.
    fn scores(&self, term: &dyn Fn(&[f64], usize) -> f64) -> DMatrix<f64> {
        let fill = |theta: &[f64], terms: &mut [f64]| {
            terms.iter_mut().enumerate().for_each(|(i, entry)| *entry = term(theta, i))
        };
        let mut scores = DMatrix::zeros(self.len(), self.theta.len());
        for (index, (param, scores)) in self
            .likelihood
            .params()
            .iter()
            .zip(scores.as_mut_slice().chunks_mut(self.len()))
            .enumerate()
        {
            finite_difference(&fill, self.theta, index, param.kind.domain, scores);
        }
        scores
    }

    /// The curvature is [that of regression](Request::slopes) on the sites, and for the likelihood's parameters the sum of
    /// the squares of the rows' scores.
    pub fn slopes(
        &self,
        method: Method,
        found: &mut Approximation,
        request: &Request<'_>,
    ) -> Result<GradientAndCurvature> {
        let EvidenceDerivatives { gradient, of_regression, scores } =
            self.derivatives(method, &mut found.posterior)?;
        let (n, of_mean) = (self.len(), vec![2f64.sqrt(); self.len()]);
        let (of_kernel, none) = (of_regression.products.chunks_exact(n), vec![0.0; n]);
        let vectors = of_kernel.chain(self.theta.iter().map(|_| &none[..])).chain([&of_mean[..]]);
        // The inner iteration leaves more error than rounding does.
        let resolution = of_regression.resolution(found.log_evidence) + 1e-3;
        let mut slopes = request.slopes(
            &found.posterior.solved,
            &gradient,
            request.project_vectors(n, vectors)?,
            resolution,
        );
        if !self.theta.is_empty() {
            let vectors = std::iter::repeat_n(&none[..], self.gram.slots())
                .chain(scores.as_slice().chunks(n));
            let scores = request.project_vectors(n, vectors)?;
            slopes.curvature += scores.tr_mul(&scores);
        }
        Ok(slopes)
    }
}
