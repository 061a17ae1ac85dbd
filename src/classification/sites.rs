//! The Gaussian posterior that stands in for the true one.
//!
//! Every method replaces row i's likelihood by a *site* exp(νᵢf − ½τᵢf²). That is regression with
//! noise variances 1/τᵢ, so the factor of A = K + diag(1/τ) and the weights α serve one predictor.
//! Every method's log evidence is a sum over rows − ½αᵀKα − ½ log det B, with B = I + T½KT½.

use super::likelihood::Likelihood;
use crate::Result;
use crate::gp::{Covariance, Dense, Stored};
use crate::linalg::{BAND, InverseFactor};
use nalgebra::DVector;

/// One class against the rest.
pub(super) struct Binary<'a> {
    pub covariance: &'a Stored,
    /// ±1 for each row.
    pub signs: &'a DVector<f64>,
    pub mean: f64,
    pub likelihood: Likelihood,
    /// How nearly the iteration must settle, as a fraction of the latent values or their deviations.
    pub tolerance: f64,
}

/// Every τ, and then every ν.
pub(super) type Sites = DVector<f64>;

/// A site this weak has no effect, and unlike 0 it has a reciprocal.
const LEAST_PRECISION: f64 = 1e-60;

/// Below this an iteration that has stopped improving is at its rounding error, not stuck.
pub(super) const ROUNDING: f64 = 1e-4;

pub(super) struct Gaussian {
    pub sites: Sites,
    pub dense: Dense,
    pub weights: DVector<f64>,
    /// Kα: the posterior mean at each row, less the prior's.
    pub lift: DVector<f64>,
}

/// Where a method ended.
pub(super) struct Approximation {
    pub gaussian: Gaussian,
    /// Kept by the methods that need it anyway.
    pub inverse: Option<InverseFactor>,
    pub log_evidence: f64,
    pub has_converged: bool,
}

impl Binary<'_> {
    pub fn len(&self) -> usize {
        self.signs.len()
    }

    /// The posterior for some sites, unless rounding leaves A singular.
    pub fn gaussian(&self, mut sites: Sites) -> Result<Option<Gaussian>> {
        let n = self.len();
        sites.rows_mut(0, n).apply(|precision| *precision = precision.max(LEAST_PRECISION));
        let noise = sites.rows(0, n).map(f64::recip);
        let Ok(dense) = Dense::new(self.covariance, noise.as_slice(), &DVector::zeros(n), None)?
        else {
            return Ok(None);
        };
        // With b = ν − τm, α is both A⁻¹(b/τ) and b − A⁻¹Kb. The first cancels for sites that are weaker
        // than the prior and the second for the rest, so each row takes the other.
        let pulls = sites.rows(n, n) - sites.rows(0, n) * self.mean;
        let variances = self.covariance.diagonal();
        let weak =
            pulls.map_with_location(|i, _, pull| if noise[i] > variances[i] { pull } else { 0.0 });
        let mut weights = (pulls - &weak).component_mul(&noise) - self.covariance.times(&weak);
        dense.factor.solve(weights.as_mut_slice());
        weights += weak;
        let lift = self.covariance.times(&weights);
        Ok(lift.sum().is_finite().then_some(Gaussian { sites, dense, weights, lift }))
    }
}

impl Gaussian {
    /// ½ log det B.
    pub fn complexity(&self) -> f64 {
        let precisions = self.sites.rows(0, self.weights.len());
        0.5 * (self.dense.factor.log_determinant() + precisions.map(f64::ln).sum())
    }

    /// The diagonal of B⁻¹, which is 1 − τᵢΣᵢᵢ: the share of each row's precision that is not its site's.
    pub fn shares(&self, inverse: &InverseFactor) -> DVector<f64> {
        DVector::from(inverse.inverse_diagonal())
            .component_div(&self.sites.rows(0, self.weights.len()))
    }

    /// Each row's posterior variance Σᵢᵢ. Where its share is too near 1 to give that, it takes a solve.
    pub fn variances(&self, covariance: &Stored, shares: &DVector<f64>) -> Result<DVector<f64>> {
        let mut variances = shares.map_with_location(|i, _, share| (1.0 - share) / self.sites[i]);
        let weak = Vec::from_iter((0..shares.len()).filter(|&i| shares[i] > 1.0 - 1e-7));
        for rows in weak.chunks(4 * BAND) {
            let mut solved = covariance.matrix().select_columns(rows);
            self.dense.factor.solve_lower_columns(&mut solved)?;
            for (&i, column) in rows.iter().zip(solved.column_iter()) {
                variances[i] = (covariance.matrix()[(i, i)] - column.norm_squared()).max(0.0);
            }
        }
        Ok(variances)
    }
}
