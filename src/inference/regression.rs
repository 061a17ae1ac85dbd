//! Regression with a noise for each row, and each row's latent value as the others predict it.

use super::LatentPrior;
use crate::Result;
use crate::solver::{Solved, Workspace};
use nalgebra::DVector;

/// The posterior at each row without that row's own target: Rasmussen & Williams (3.56) and (5.12). A row without
/// which a trend is not determined has no finite one.
#[derive(Clone, Default)]
pub(crate) struct Cavities {
    pub means: DVector<f64>,
    pub variances: DVector<f64>,
}

pub(super) struct Regression {
    pub solved: Solved,
    pub targets: DVector<f64>,
    pub noise: DVector<f64>,
    pub workspace: Workspace,
}

impl LatentPrior<'_> {
    pub(super) fn regress(
        &self,
        targets: DVector<f64>,
        noise: DVector<f64>,
    ) -> Result<Option<Regression>> {
        let solved =
            self.solve(noise.as_slice().into(), &targets - &self.mean)?.filter(Solved::is_finite);
        Ok(solved.map(|solved| Regression {
            solved,
            targets,
            noise,
            workspace: Workspace::default(),
        }))
    }
}

impl Regression {
    /// The diagonal of P.
    fn precisions(&mut self) -> Result<DVector<f64>> {
        Ok(self.solved.precisions(self.solved.factor.inverse_diagonal(&mut self.workspace)?))
    }

    /// The log likelihood's derivative by each row's noise. It is ½·(α² − P) only if K does not change with the noise.
    pub fn by_noise(&mut self, prior: &LatentPrior<'_>) -> Result<DVector<f64>> {
        if prior.plan.is_local() {
            return Ok(self
                .solved
                .derivatives(&prior.gram, 0.0, None, &mut self.workspace)?
                .by_noise
                .into());
        }
        Ok(self
            .precisions()?
            .zip_map(self.solved.weights(), |precision, alpha| 0.5 * (alpha * alpha - precision)))
    }

    /// Their variances have the prior's nugget in them.
    pub fn cavities(&mut self) -> Result<Cavities> {
        let precisions = self.precisions()?;
        Ok(Cavities {
            means: &self.targets - self.solved.weights().component_div(&precisions),
            variances: precisions
                .zip_map(&self.noise, |precision, noise| (precision.recip() - noise).max(0.0)),
        })
    }
}
