//! The Gaussian posterior that stands in for the true one.
//!
//! Every method replaces row i's likelihood by a *site* exp(νᵢf − ½τᵢf²). That is regression on the
//! targets νᵢ/τᵢ with noise variances 1/τᵢ, so any solver gives the posterior and its predictions.
//! Every method's log evidence is a sum over rows − ½αᵀKα − ½ log det B, with B = I + KT.
//!
//! A likelihood that is not log-concave has some τᵢ = −dᵢ below 0, which no noise can stand for. Those rows
//! N are left out of the regression, whose covariance Σ they then widen by Σ·D½·M⁻¹·D½·Σ, with
//! M = I − D½·Σ·D½ on N. That takes one more solve for each.

use crate::Result;
use crate::likelihood::ObservationModel;
use crate::numeric::{LeastSquares, Points, upper_inverse};
use crate::solver::{Covariance, Gram, Moments, Plan, Query, Solved, Workspace};
use nalgebra::{DMatrix, DVector};

/// A latent function, and what was observed through it.
pub(crate) struct LatentModel<'a> {
    pub plan: &'a Plan,
    pub gram: Gram<'a>,
    /// The same, as the plan has [cached](Plan::cached) it.
    pub covariance: &'a dyn Covariance,
    pub mean: f64,
    pub likelihood: &'a dyn ObservationModel,
    /// The likelihood's parameters.
    pub theta: &'a [f64],
    pub targets: DVector<f64>,
    /// How nearly the iteration must settle, as a fraction of the latent values or their deviations.
    pub tolerance: f64,
}

/// Every τ, and then every ν.
pub(crate) type Sites = DVector<f64>;

/// A site this weak has no effect, and unlike 0 it has a reciprocal.
const LEAST_PRECISION: f64 = 1e-60;

/// Below this an iteration that has stopped improving is at its rounding error, not stuck.
pub(super) const ROUNDING: f64 = 1e-4;

pub(crate) struct SitePosterior {
    pub sites: Sites,
    pub solved: Solved,
    /// Kα: the posterior mean at each row, less the prior's.
    pub lift: DVector<f64>,
    /// Σ·D½·R⁻ᵀ, for M = RRᵀ.
    widening: DMatrix<f64>,
    /// ½ log det B.
    pub complexity: f64,
    pub workspace: Workspace,
}

/// Where a method ended.
pub(crate) struct Approximation {
    pub posterior: SitePosterior,
    pub log_evidence: f64,
    pub has_converged: bool,
}

impl LatentModel<'_> {
    pub fn len(&self) -> usize {
        self.targets.len()
    }

    /// The posterior for some sites, unless it is improper, or singular to rounding.
    pub(super) fn posterior(&self, mut sites: Sites) -> Result<Option<SitePosterior>> {
        let n = self.len();
        sites
            .rows_mut(0, n)
            .apply(|tau| *tau = if tau.abs() < LEAST_PRECISION { LEAST_PRECISION } else { *tau });
        let noise = sites.rows(0, n).map(|tau| tau.max(LEAST_PRECISION).recip());
        let pulls = sites.rows(n, n) - sites.rows(0, n) * self.mean;
        let (targets, log_noise) = (pulls.component_mul(&noise), noise.map(f64::ln).sum());
        let Ok(solved) =
            self.plan.solve(self.covariance, noise.data.into(), targets.data.into(), None)?
        else {
            return Ok(None);
        };
        let complexity = 0.5 * (solved.factor.log_determinant() - log_noise);
        let (lift, widening, workspace) =
            (DVector::zeros(0), DMatrix::zeros(n, 0), Workspace::default());
        let Some(mut posterior) =
            self.widened(SitePosterior { sites, solved, lift, widening, complexity, workspace })?
        else {
            return Ok(None);
        };
        if !posterior.widening.is_empty() {
            posterior.solved = posterior.for_pulls(&pulls);
        }
        posterior.lift = posterior.solved.fitted(self.covariance);
        Ok(posterior.lift.sum().is_finite().then_some(posterior))
    }

    /// Takes in the covariance of the sites that are negative.
    fn widened(&self, mut posterior: SitePosterior) -> Result<Option<SitePosterior>> {
        let n = self.len();
        let rows = Vec::from_iter((0..n).filter(|&row| posterior.sites[row] < 0.0));
        let (k, root) = (rows.len(), |j: usize| (-posterior.sites[rows[j]]).sqrt());
        if k == 0 {
            return Ok(Some(posterior));
        }
        self.plan.check_memory("the outlying rows", [1.0, 0.0], 6.0 * n as f64 * k as f64)?;
        let targets =
            DMatrix::from_fn(n, k, |i, j| f64::from(i == rows[j]) * root(j) / LEAST_PRECISION);
        let each = posterior.solved.for_targets(targets.data.into(), k);
        let columns = DMatrix::from_columns(&Vec::from_iter(
            (0..k).map(|j| each.column(j).fitted(self.covariance)),
        ));
        let m = DMatrix::from_fn(k, k, |i, j| f64::from(i == j) - root(i) * columns[(rows[i], j)]);
        let Some(r) = m.cholesky().map(|factor| factor.unpack()) else { return Ok(None) };
        let inverse = upper_inverse(&r.transpose());
        let q = DMatrix::from_column_slice(n, k, each.solution.whitened.as_slice()) * &inverse;
        posterior.complexity += r.diagonal().map(f64::ln).sum();
        posterior.widening = columns * &inverse;
        posterior.solved = posterior.solved.with_corrections(LeastSquares { q, inverse });
        Ok(Some(posterior))
    }

    /// Each row's posterior variance Σᵢᵢ, and 1 − τᵢΣᵢᵢ: the share of its precision that is not its site's.
    ///
    /// Where a share is too near 1 to give the variance, that is predicted if the row `needs` it.
    pub(super) fn marginals(
        &self,
        posterior: &mut SitePosterior,
        needs: impl Fn(usize) -> bool,
    ) -> Result<[DVector<f64>; 2]> {
        let SitePosterior { sites, solved, workspace, .. } = posterior;
        let precisions = sites.rows(0, self.len());
        let shares = solved
            .precisions(solved.factor.inverse_diagonal(workspace)?)
            .component_div(&precisions);
        let mut variances = shares.zip_map(&precisions, |share, tau| (1.0 - share) / tau);
        let weak = Vec::from_iter(
            (0..self.len()).filter(|&row| (1.0 - shares[row]).abs() < 1e-7 && needs(row)),
        );
        let points = self.gram.points;
        let x = DMatrix::from_fn(weak.len(), points.columns(), |i, j| points.column(j)[weak[i]]);
        let (kernel, solution, memory_limit) =
            (self.gram.kernel, &solved.solution, self.plan.memory_limit);
        let query =
            Query { x: Points::of(&x), kernel, first_slot: 0, by: None, solution, memory_limit };
        let evidence = solved.at(points);
        let predicted = evidence.each_band(query, true, |rows| {
            let (mut means, mut variances) = (vec![0.0; rows.len()], vec![0.0; rows.len()]);
            let out = Moments { means: &mut means, variances: &mut variances, loadings: &mut [] };
            evidence.method().moments(query.rows(rows), out).map(|()| variances)
        })?;
        for (&row, variance) in weak.iter().zip(predicted.into_iter().flat_map(|(_, band)| band)) {
            variances[row] = variance.max(0.0) + posterior.widening.row(row).norm_squared();
        }
        Ok([variances, shares])
    }
}

impl SitePosterior {
    /// The solution whose weights are (I + TK)⁻¹·`pulls`.
    pub(super) fn for_pulls(&self, pulls: &DVector<f64>) -> Solved {
        let targets = pulls
            .zip_map(&self.sites.rows(0, pulls.len()), |pull, tau| pull / tau.max(LEAST_PRECISION));
        let (mut solved, corrections) =
            (self.solved.for_targets(targets.data.into(), 1), &self.solved.solution.corrections);
        solved.solution.whitened.gemv(
            1.0,
            &corrections.whitened.q,
            &self.widening.tr_mul(pulls),
            1.0,
        );
        solved.solution.corrections = corrections.clone();
        solved
    }
}
