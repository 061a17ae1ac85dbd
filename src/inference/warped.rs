//! Regression on a rising map of the targets, which is exact. The evidence has the map's Jacobian in it.

use super::prior::FurtherSlopes;
use super::regression::Regression;
use super::{Cavities, LatentPrior};
use crate::Result;
use crate::fit::Request;
use crate::likelihood::{Datum, Link};
use crate::numeric::{GradientAndCurvature, parallel, vector};
use crate::solver::Solved;
use nalgebra::DVector;

/// The noise is the prior's nugget.
pub(crate) struct WarpedModel<'a> {
    pub prior: &'a LatentPrior<'a>,
    pub link: &'a dyn Link,
    pub theta: &'a [f64],
    pub data: &'a [Datum],
    /// What has been taken from the prior's mean.
    pub origin: f64,
}

pub(crate) struct WarpedPosterior {
    regression: Regression,
    pub log_evidence: f64,
}

impl WarpedModel<'_> {
    /// Each target's image, and then the log of each one's slope.
    fn images(&self, theta: &[f64]) -> DVector<f64> {
        let n = self.data.len();
        let pairs = parallel::map(self.data.chunks(1024), 4e3 * n as f64, |data| {
            self.link.latents(theta, data, self.origin)
        })
        .concat();
        DVector::from_iterator(
            2 * n,
            [0, 1].into_iter().flat_map(|k| pairs.iter().map(move |pair| pair[k])),
        )
    }

    pub fn condition(&self) -> Result<Option<WarpedPosterior>> {
        let (n, images) = (self.data.len(), self.images(self.theta));
        let regression = self.prior.regress(images.rows(0, n).into(), DVector::zeros(n))?;
        Ok(regression.map(|regression| WarpedPosterior {
            log_evidence: regression.solved.log_likelihood() + images.rows(n, n).sum(),
            regression,
        }))
    }

    pub fn slopes(
        &self,
        found: &mut WarpedPosterior,
        request: &Request<'_>,
    ) -> Result<GradientAndCurvature> {
        let Regression { solved, workspace, .. } = &mut found.regression;
        let (n, weights) = (self.data.len(), solved.weights().as_slice());
        let slope = |mut both: Vec<f64>| {
            if both.is_empty() {
                return (0.0, both);
            }
            let of_jacobian = vector::sum(&both.split_off(n));
            vector::map(&mut both, |image| -image);
            (of_jacobian + vector::dot(&both, weights), both)
        };
        let by_theta = self
            .prior
            .by_theta(self.theta, request, |theta| self.images(theta))
            .into_iter()
            .map(slope)
            .collect();
        self.prior.slopes(
            (solved, workspace),
            FurtherSlopes { implicit: None, by_theta },
            found.log_evidence,
            request,
        )
    }
}

impl WarpedPosterior {
    pub fn finished(mut self) -> Result<(Solved, Cavities)> {
        let cavities = self.regression.cavities()?;
        Ok((self.regression.solved, cavities))
    }
}
