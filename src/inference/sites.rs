//! The Gaussian posterior that stands in for the true one.
//!
//! Every method replaces row i's likelihood by a *site* exp(νᵢf − ½τᵢf²). That is regression on the
//! targets νᵢ/τᵢ with noise variances 1/τᵢ, so any solver gives the posterior and its predictions.
//! Every method's log evidence is a sum over rows − ½αᵀKα − ½ log det B, with B = I + KT.
//!
//! No noise can stand for a τᵢ below 0, and each such row would cost a solve of its own. So where a likelihood
//! is not log-concave, a row pulls the mean as it should, and leaves the variance as it is.

use super::{Cavities, LatentPrior};
use crate::Result;
use crate::likelihood::{Datum, ObservationModel};
use crate::numeric::{Points, vector};
use crate::solver::{Moments, Query, Solved, Workspace};
use nalgebra::{DMatrix, DVector};

/// A latent function, and what was observed through it.
pub(crate) struct LatentModel<'a> {
    pub prior: &'a LatentPrior<'a>,
    pub likelihood: &'a dyn ObservationModel,
    /// The likelihood's parameters.
    pub theta: &'a [f64],
    pub data: &'a [Datum],
    /// How nearly the iteration must settle, as a fraction of the latent values or their deviations.
    pub tolerance: f64,
}

/// Every τ, and then every ν.
pub(crate) type Sites = DVector<f64>;

/// Beside the prior's precision, a site this weak has no effect, and unlike 0 it has a reciprocal.
const LEAST_PRECISION: f64 = 1e-60;

/// Below this an iteration that has stopped improving is at its rounding error, not stuck.
pub(super) const ROUNDING: f64 = 1e-4;

/// A `precision` that is not negative. In place of one that is, it gives about a millionth of 1/`variance`: a site that
/// pulls with no precision at all would lose the solver its digits.
pub(super) fn floored(precision: f64, variance: f64) -> f64 {
    if precision < 0.0 { (-precision).min(1e-6 / variance) } else { precision }
}

pub(crate) struct SitePosterior {
    pub sites: Sites,
    pub solved: Solved,
    /// Kα with any trend: the posterior mean at each row, less the prior's.
    pub(super) lift: DVector<f64>,
    /// ½ log det B.
    pub(super) complexity: f64,
    pub(super) workspace: Workspace,
}

/// Where a method ended.
pub(crate) struct Approximation {
    pub posterior: SitePosterior,
    pub log_evidence: f64,
    pub has_converged: bool,
}

/// α and its lift.
pub(super) type Iterate = (DVector<f64>, DVector<f64>);

/// Whether a row has so great a `share` of its precision from the others that its own site cannot give its variance.
pub(super) fn is_weak(share: f64) -> bool {
    1.0 - share < 1e-7
}

impl LatentPrior<'_> {
    /// The posterior for some sites, unless it is singular to rounding.
    pub fn posterior(&self, mut sites: Sites) -> Result<Option<SitePosterior>> {
        let (n, largest) = (self.len(), self.variances.max());
        let least =
            LEAST_PRECISION / if largest > 0.0 { largest.clamp(1e-200, 1e200) } else { 1.0 };
        sites.rows_mut(0, n).apply(|tau| *tau = tau.max(least));
        let noise = sites.rows(0, n).map(f64::recip);
        let targets = sites.rows(n, n).component_mul(&noise) - &self.mean;
        let Some(solved) = self.solve(noise.as_slice().into(), targets.clone())? else {
            return Ok(None);
        };
        let terms = solved.solution.terms;
        let of_basis = 0.5 * solved.solution.corrections.rank() as f64 * std::f64::consts::TAU.ln();
        let complexity =
            -terms.complexity() - of_basis - 0.5 * vector::log_product(noise.as_slice());
        let lift = self.lift(&solved, &sites, targets);
        let is_finite = lift.sum().is_finite();
        Ok(is_finite.then(|| SitePosterior {
            sites,
            solved,
            lift,
            complexity,
            workspace: Workspace::default(),
        }))
    }

    /// A row's lift is its target less α/τ, which takes no product with K. A weak site leaves that no digits.
    fn lift(&self, solved: &Solved, sites: &Sites, targets: DVector<f64>) -> DVector<f64> {
        let (weights, is_strong) =
            (solved.weights(), |row: usize| sites[row] * self.variances[row] > 1e-5);
        let mut lift = targets;
        lift.zip_zip_apply(weights, &sites.rows(0, self.len()), |lift, alpha, tau| {
            *lift -= alpha / tau
        });
        if !(0..self.len()).all(is_strong) {
            let mut fitted = solved.fitted(&*self.covariance);
            if let Some((basis, coefficients)) =
                self.basis.zip(solved.solution.coefficients.as_ref())
            {
                fitted.gemv(1.0, basis, coefficients, 1.0);
            }
            for row in (0..self.len()).filter(|&row| !is_strong(row)) {
                lift[row] = fitted[row] + self.own_variance(row) * weights[row];
            }
        }
        lift
    }

    /// The solution whose weights are (I + TK)⁻¹·`pulls`, and its lift.
    pub(super) fn pulled(
        &self,
        posterior: &SitePosterior,
        pulls: &DVector<f64>,
    ) -> (Solved, DVector<f64>) {
        let targets = pulls.component_div(&posterior.sites.rows(0, self.len()));
        let solved = posterior.solved.for_other(targets.clone());
        let lift = self.lift(&solved, &posterior.sites, targets);
        (solved, lift)
    }

    /// Moves the sites' targets so that the posterior's mean is `at` some iterate.
    pub(super) fn move_to(&self, posterior: &mut SitePosterior, (weights, lift): Iterate) {
        let n = self.len();
        let pulls = weights + lift.component_mul(&posterior.sites.rows(0, n));
        let nus = &pulls + self.mean.component_mul(&posterior.sites.rows(0, n));
        posterior.solved = self.pulled(posterior, &pulls).0;
        posterior.sites.rows_mut(n, n).copy_from(&nus);
        posterior.lift = lift;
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
        let mut shares = solved.precisions(solved.factor.inverse_diagonal(workspace)?);
        shares
            .iter_mut()
            .zip(solved.factor.precision_limits().into_iter().flatten())
            .for_each(|(own, most)| *own = own.min(most));
        shares.component_div_assign(&precisions);
        let mut variances = shares.zip_map(&precisions, |share, tau| (1.0 - share) / tau);
        let weak =
            Vec::from_iter((0..self.len()).filter(|&row| is_weak(shares[row]) && needs(row)));
        if !weak.is_empty() {
            weak.iter()
                .zip(self.predicted_variances(solved, &weak)?)
                .for_each(|(&row, variance)| variances[row] = variance);
        }
        Ok([variances, shares])
    }

    /// For `rows` whose own sites count for nothing.
    fn predicted_variances(&self, solved: &Solved, rows: &[usize]) -> Result<Vec<f64>> {
        let (points, spread) = (self.gram.points, &solved.solution.corrections.whitened.inverse);
        let x = DMatrix::from_fn(rows.len(), points.columns(), |i, j| points.column(j)[rows[i]]);
        let (inducing, predictive) = solved.clone().predictive();
        let (kernel, solution, memory_limit) =
            (self.gram.kernel, &predictive.solution, self.plan.memory_limit);
        let query =
            Query { x: Points::of(&x), kernel, first_slot: 0, by: None, solution, memory_limit };
        let evidence = predictive.at(inducing.as_deref().map_or(points, Points::of));
        let bands = evidence.each_band(query, true, |band| {
            let (rows, mut means, mut variances) =
                (&rows[band.clone()], vec![0.0; band.len()], vec![0.0; band.len()]);
            let mut loadings = DMatrix::zeros(band.len(), solution.corrections.rank());
            let out = Moments {
                means: &mut means,
                variances: &mut variances,
                loadings: loadings.as_mut_slice(),
            };
            evidence.method().moments(query.rows(band), out)?;
            if let Some(basis) = self.basis {
                loadings.columns_mut(0, spread.ncols()).gemm(
                    1.0,
                    &basis.select_rows(rows),
                    spread,
                    1.0,
                );
            }
            let whole = |i: usize| {
                variances[i].max(0.0) + loadings.row(i).norm_squared() + self.own_variance(rows[i])
            };
            Ok(Vec::from_iter((0..rows.len()).map(whole)))
        })?;
        Ok(bands.into_iter().flat_map(|(_, band)| band).collect())
    }

    pub fn cavities(&self, posterior: &mut SitePosterior) -> Result<Cavities> {
        let [variances, shares] = self.marginals(posterior, |_| true)?;
        let variances = variances.component_div(&shares);
        let means =
            &self.mean + &posterior.lift - posterior.solved.weights().component_mul(&variances);
        Ok(Cavities { means, variances })
    }
}

impl LatentModel<'_> {
    pub fn len(&self) -> usize {
        self.data.len()
    }
}
