//! The prior of a latent function at the training rows.

use crate::Result;
use crate::fit::Request;
use crate::numeric::{GradientAndCurvature, vector};
use crate::solver::{Covariance, Gram, Plan, Solved, Workspace};
use nalgebra::{DMatrix, DVector};
use std::f64::consts::SQRT_2;

/// The slots of a model of it are the kernel's, the nugget, the model's own θ, and then any constant mean.
pub(crate) struct LatentPrior<'a> {
    pub plan: &'a Plan,
    pub gram: Gram<'a>,
    /// The same, as the plan has [cached](Plan::cached) it.
    pub(super) covariance: Box<dyn Covariance + 'a>,
    pub mean: DVector<f64>,
    /// Its coefficients have a flat prior.
    pub basis: Option<&'a DMatrix<f64>>,
    /// The kernel's variance at each row.
    pub(super) variances: DVector<f64>,
    /// The variance of an effect of each row's own, which also has the share `jitter` of the kernel's.
    pub nugget: f64,
    pub jitter: f64,
}

/// What a model knows of its evidence, beside regression on its sites.
#[derive(Default)]
pub(super) struct FurtherSlopes {
    /// The weights u for which the evidence also gains uᵀ(dK·α + dm).
    pub implicit: Option<DVector<f64>>,
    /// For each of θ, the derivative, and the change in the prior's mean that would move the residuals alike, or nothing.
    pub by_theta: Vec<(f64, Vec<f64>)>,
}

impl<'a> LatentPrior<'a> {
    /// With a constant `mean`, and no more.
    pub fn new(plan: &'a Plan, gram: Gram<'a>, mean: f64) -> Result<Self> {
        Ok(Self { covariance: plan.cached(gram)?, ..Self::uncached(plan, gram, mean) })
    }

    /// The same, to be factored only once.
    pub fn uncached(plan: &'a Plan, gram: Gram<'a>, mean: f64) -> Self {
        let (mean, variances) = (DVector::repeat(gram.order(), mean), gram.diagonal().into());
        Self {
            plan,
            gram,
            covariance: Box::new(gram),
            mean,
            basis: None,
            variances,
            nugget: 0.0,
            jitter: 0.0,
        }
    }

    pub fn len(&self) -> usize {
        self.mean.len()
    }

    pub fn variances(&self) -> &DVector<f64> {
        &self.variances
    }

    pub(super) fn own_variance(&self, row: usize) -> f64 {
        self.nugget + self.jitter * self.variances[row]
    }

    /// The solution for `targets` less their mean, with this `noise`, unless it is singular to rounding.
    pub(super) fn solve(
        &self,
        mut noise: Vec<f64>,
        targets: DVector<f64>,
    ) -> Result<Option<Solved>> {
        noise.iter_mut().enumerate().for_each(|(row, noise)| *noise += self.own_variance(row));
        Ok(self.plan.solve(&*self.covariance, noise, targets.data.into(), self.basis)?.ok())
    }

    /// The slopes of an evidence of this `value`. They are those of a regression that is `solved`, since the evidence is
    /// stationary in its targets and its noise, and then some `further` ones.
    pub(super) fn slopes(
        &self,
        (solved, workspace): (&Solved, &mut Workspace),
        further: FurtherSlopes,
        value: f64,
        request: &Request<'_>,
    ) -> Result<GradientAndCurvature> {
        let (n, alpha) = (self.len(), solved.weights().as_slice());
        let implicit = further.implicit.as_ref().map(DVector::as_slice);
        let of_regression =
            solved.derivatives_with(&self.gram, self.jitter, [Some(alpha), implicit], workspace)?;
        let (mut gradient, slots) = (of_regression.gradient.clone(), self.gram.slots());
        if let Some(u) = implicit {
            gradient[slots] += vector::dot(u, alpha);
            gradient[slots + 1] += vector::sum(u);
        }
        gradient.splice(slots + 1..slots + 1, further.by_theta.iter().map(|(slope, _)| *slope));

        let shifts = further.by_theta.into_iter().map(|(_, shift)| shift).chain([vec![1.0; n]]);
        let shifts = Vec::from_iter(shifts.map(|mut shift| {
            shift.resize(n, 0.0);
            DVector::from(shift) * SQRT_2
        }));
        let vectors = of_regression.columns(alpha).chain(shifts.iter().map(DVector::as_slice));
        // The inner iteration leaves more error than rounding does.
        // Under a local solver the evidence is not quite stationary in the sites.
        let leeway = if self.plan.is_local() { 1e-5 * n as f64 } else { 0.0 };
        let resolution = of_regression.resolution(value) + 1e-3 + leeway;
        Ok(request.slopes(solved, &gradient, request.project_vectors(n, vectors)?, resolution))
    }

    /// For each of `theta` that the `request` moves, the derivatives of some `terms` by it, and for the others nothing.
    /// Differences keep eight digits, and cost little beside a solve.
    pub(super) fn by_theta(
        &self,
        theta: &[f64],
        request: &Request<'_>,
        terms: impl Fn(&[f64]) -> DVector<f64>,
    ) -> Vec<Vec<f64>> {
        let directions = &request.directions[self.gram.slots() + 1..];
        let by = |(index, direction): (usize, &Option<(usize, f64)>)| {
            let Some((_, rate)) = *direction else { return Vec::new() };
            let [up, down] = [1e-4, -1e-4].map(|step| {
                let mut moved = theta.to_vec();
                moved[index] += step * rate;
                terms(&moved)
            });
            ((up - down) / (2e-4 * rate)).data.into()
        };
        directions.iter().take(theta.len()).enumerate().map(by).collect()
    }
}
