//! Regression as a model for `fit`.

use super::covariance::{Covariance, Gram};
use super::dense::Dense;
use super::jitter::LARGEST_MISS;
use super::{Gp, Posterior, residuals};
use crate::Result;
use crate::data::Observations;
use crate::fit::{self, FitOptions, Model, Request};
use crate::kernels::BoxedKernel;
use crate::optimize::{Evaluation, Slopes};
use crate::params::Table;
use nalgebra::DVector;

pub(super) fn fit(gp: &Gp, data: Observations, options: &FitOptions<'_>) -> Result<Posterior> {
    gp.check(data.points().columns())?;
    let bytes = Dense::check_gradient_memory(data.len(), gp.table.owners().len(), gp.memory_limit)?;
    let model = Regression { gp, data, most_at_once: (gp.memory_limit as f64 / bytes) as usize };
    let fit::Found { mut values, mut report } = fit::search(&model, options)?;
    model.move_nugget_into_noise(&mut values);
    let mut posterior = Posterior::new(gp.with_values(&values), model.data)?;
    residuals::examine(&posterior, &mut report)?;
    posterior.report = Some(report);
    Ok(posterior)
}

struct Regression<'a> {
    gp: &'a Gp,
    data: Observations,
    most_at_once: usize,
}

impl Regression<'_> {
    /// The fraction of the prior variance that the search adds to the noise.
    ///
    /// Noise-free targets drive the noise to zero and the matrix to singularity. This keeps every
    /// trial far enough from it that the likelihood is smooth, and not a staircase of rounding.
    fn nugget(&self) -> f64 {
        256.0 * self.data.len() as f64 * f64::EPSILON
    }

    /// The index of the noise variance, if the search may raise it to include the nugget.
    fn open_noise(&self) -> Option<usize> {
        let owners = self.gp.table.owners();
        let index = owners[owners.len() - 2];
        let noise = &self.gp.params()[index];
        (noise.is_free() && noise.param.shared.is_none()).then_some(index)
    }

    /// Makes `condition` at the fitted values give the posterior that the search found.
    fn move_nugget_into_noise(&self, values: &mut [f64]) {
        let Some(noise) = self.open_noise() else { return };
        let slots = self.gp.table.spread(values);
        let variances =
            Gram { kernel: self.gp.values_from(&slots).kernel, points: self.data.points() }
                .diagonal();
        let nugget = self.nugget() * DVector::from(variances).mean();
        let upper = self.gp.params()[noise].bounds().map_or(f64::MAX, |(_, upper)| upper);
        values[noise] = (values[noise] + nugget.max(0.0)).min(upper);
    }
}

impl Model for Regression<'_> {
    fn table(&self) -> &Table {
        &self.gp.table
    }

    fn kernel(&self) -> &BoxedKernel {
        self.gp.kernel()
    }

    fn data(&self) -> &Observations {
        &self.data
    }

    fn most_at_once(&self) -> usize {
        self.most_at_once
    }

    fn subset(&self, rows: &[usize]) -> Self {
        Self { data: self.data.select(rows), ..*self }
    }

    fn evaluate(&self, request: &Request<'_>) -> Result<Option<Evaluation>> {
        let values = self.gp.values_from(request.slots);
        let gram = Gram { kernel: values.kernel, points: self.data.points() };
        let nuggets = DVector::from(gram.diagonal()) * self.nugget();
        let noise: Vec<f64> = nuggets
            .iter()
            .zip(&self.data.known_noise)
            .map(|(nugget, known)| values.noise_variance + known + nugget)
            .collect();
        let centred = self.data.y.add_scalar(-values.mean);
        let Some(dense) = Dense::new(&gram, &noise, &centred)?.ok().filter(Dense::is_finite) else {
            return Ok(None);
        };

        // Where the user has capped the noise, the nugget is jitter, and may not do its work.
        let room = self.open_noise().map_or(0.0, |index| {
            self.gp.params()[index].bounds().map_or(f64::MAX, |(_, upper)| upper)
        });
        if nuggets.max() > room
            && nuggets.component_mul(&dense.weights).amax() > 0.5 * LARGEST_MISS * centred.amax()
        {
            return Ok(None);
        }

        let value = dense.terms.total();
        if value < request.worth_above {
            return Ok(Some(Evaluation { value, slopes: None }));
        }
        let derivatives = dense.derivatives(&gram, self.nugget(), true)?;
        let slopes = Slopes {
            gradient: request.project(&derivatives.gradient),
            curvature: dense.average_information(
                &derivatives,
                request.directions,
                request.coordinates,
            )?,
            resolution: f64::EPSILON * (derivatives.sensitivity + 16.0 * value.abs()),
        };
        Ok(Some(Evaluation { value, slopes: Some(slopes) }))
    }
}
