//! What a generalised posterior predicts and draws.

use super::prediction::Law;
use super::prior::Values;
use super::solution::GeneralizedSolution;
use super::{GeneralizedGp, GeneralizedPosterior, GeneralizedPrediction};
use crate::data::{Inputs, Known, QUERY, read_points, read_targets, typical_noise};
use crate::distribution::Prediction;
use crate::gp::{LatentFunction, ProcessExt};
use crate::likelihood::Scatter;
use crate::{Error, Result, Targets};
use nalgebra::DMatrix;
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

impl GeneralizedPosterior {
    fn law(
        &self,
        slots: &[f64],
        latent: Prediction,
        log_noise: Option<Prediction>,
        is_observed: bool,
    ) -> Law {
        let (values, family) = (self.model.values_from(slots), self.model.family.description);
        Law {
            family,
            theta: values.theta.into(),
            nugget: values.nugget,
            latent,
            log_noise,
            is_observed,
            alternatives: Vec::new(),
        }
    }

    /// How far held-out rows have shown the variances of the alternatives to fall short.
    fn widening(&self) -> f64 {
        self.doubt().map_or(1.0, |doubt| doubt.scale)
    }

    /// The known noise, the exposure or the trials to expect of a new row.
    pub(super) fn typical(&self) -> f64 {
        let known = &self.data.known_noise;
        match self.model.family.description.accepts {
            Known::Nothing | Known::Noise => {
                typical_noise(known, self.model.values().noise_variance)
            }
            _ => known
                .first()
                .copied()
                .filter(|first| known.iter().all(|size| size == first))
                .unwrap_or(1.0),
        }
    }

    /// The expected value of a target at each point: for counts a rate for each unit of exposure, and for successes
    /// a probability. Its intervals leave out how targets scatter about it.
    ///
    /// # Errors
    /// As [`ProcessExt::predict`].
    pub fn predict(&self, x: &(impl Inputs + ?Sized)) -> Result<GeneralizedPrediction> {
        let latent = self.latent.predict(x)?;
        let ones = vec![1.0; latent.mean.len()];
        Ok(self.law(self.model.table.slot_values(), latent, None, false).predicting(ones))
    }

    /// A new target at each point.
    ///
    /// It has the exposure or the trials that all the training rows have, or if those differ, 1. For others, use
    /// [`with_exposures`](GeneralizedPrediction::with_exposures) or `with_trials`. Known noise is as in
    /// [`ProcessExt::predict_observed`].
    ///
    /// # Errors
    /// As [`ProcessExt::predict`].
    pub fn predict_observed(&self, x: &(impl Inputs + ?Sized)) -> Result<GeneralizedPrediction> {
        let x = read_points(x, QUERY)?;
        let (latent, log_noise) = (
            self.latent.predict(&x)?,
            self.log_noise.as_ref().map(|process| process.predict(&x)).transpose()?,
        );
        let law = self.law(&self.slots, latent, log_noise, true);
        let alternative = |(model, latent): &(GeneralizedGp, LatentFunction)| {
            let (values, mut latent) = (model.values(), latent.predict(&x)?);
            latent.variance *= self.widening();
            Ok(Law {
                theta: values.theta.into(),
                nugget: self.widening() * values.nugget,
                latent,
                ..law.clone()
            })
        };
        let alternatives = self.alternatives.iter().map(alternative).collect::<Result<_>>()?;
        Ok(Law { alternatives, ..law }.predicting(vec![self.typical(); x.nrows()]))
    }

    /// Each training target as predicted from all the others, with its own exposure, trials or known noise. Otherwise it is as
    /// [`Posterior::leave_one_out`](crate::Posterior::leave_one_out). Nothing is conditioned afresh.
    ///
    /// # Errors
    /// If the mean's basis is not determined without some row.
    pub fn leave_one_out(&self) -> Result<GeneralizedPrediction> {
        let GeneralizedSolution { latent, log_noise, .. } = &*self.solution;
        if let Some(row) = latent.cavities.mean.iter().position(|mean| !mean.is_finite()) {
            let reason = format!(
                "without row {} its coefficients are unknown; add points, or use fewer basis functions",
                self.data.rows[row]
            );
            return Err(Error::argument("mean", reason));
        }
        let log_noise = log_noise.as_ref().map(|own| own.cavities.clone());
        Ok(self
            .law(self.model.table.slot_values(), latent.cavities.clone(), log_noise, true)
            .predicting(self.data.known_noise.clone()))
    }

    /// `count` joint draws of what [`predict`](Self::predict) describes: a row for each point and a column for each draw.
    ///
    /// # Errors
    /// As [`ProcessExt::sample`].
    pub fn sample(
        &self,
        x: &(impl Inputs + ?Sized),
        count: usize,
        rng: &mut (impl Rng + ?Sized),
    ) -> Result<DMatrix<f64>> {
        let (mut draws, values) = (self.latent.sample(x, count, rng)?, self.model.values());
        draws.apply(|f| {
            *f = self.model.family.description.link.moments(values.theta, [*f, 0.0], values.nugget)
                [0]
        });
        Ok(draws)
    }

    /// The same for what [`predict_observed`](Self::predict_observed) describes, such as paths of counts to add up.
    ///
    /// # Errors
    /// As [`ProcessExt::sample`].
    pub fn sample_observed(
        &self,
        x: &(impl Inputs + ?Sized),
        count: usize,
        rng: &mut (impl Rng + ?Sized),
    ) -> Result<DMatrix<f64>> {
        let x = read_points(x, QUERY)?;
        self.draw(&x, &vec![self.typical(); x.nrows()], count, &mut &mut *rng)
    }

    /// [`sample_observed`](Self::sample_observed), with the exposure or the trials at each point.
    ///
    /// # Errors
    /// As [`ProcessExt::sample`] and [`GeneralizedPrediction::with_exposures`].
    pub fn sample_counts(
        &self,
        x: &(impl Inputs + ?Sized),
        sizes: &(impl Inputs + ?Sized),
        count: usize,
        rng: &mut (impl Rng + ?Sized),
    ) -> Result<DMatrix<f64>> {
        let (x, accepts) = (read_points(x, QUERY)?, self.model.family.description.accepts);
        let y = Targets::new(&vec![0.0; x.nrows()]);
        let y =
            if accepts == Known::Trials { y.with_trials(sizes) } else { y.with_exposures(sizes) };
        self.draw(&x, &read_targets(&y, x.nrows(), accepts)?.known, count, &mut &mut *rng)
    }

    fn draw(
        &self,
        x: &DMatrix<f64>,
        known: &[f64],
        count: usize,
        rng: &mut dyn Rng,
    ) -> Result<DMatrix<f64>> {
        let mut draws = self.latent.sample(x, count, rng)?;
        if self.alternatives.is_empty() {
            let log_noise =
                self.log_noise.as_ref().map(|process| process.sample(x, count, rng)).transpose()?;
            self.observe(self.model.values_from(&self.slots), &mut draws, log_noise, known, rng);
            return Ok(draws);
        }
        let choices =
            Vec::from_iter((0..count).map(|_| rng.random_range(0..self.alternatives.len())));
        for (index, (model, latent)) in self.alternatives.iter().enumerate() {
            let columns = Vec::from_iter((0..count).filter(|&column| choices[column] == index));
            let (means, values) = (latent.predict_mean(x)?, model.values());
            let mut own = latent
                .sample(x, columns.len(), rng)?
                .map_with_location(|i, _, f| means[i] + self.widening().sqrt() * (f - means[i]));
            self.observe(
                Values { nugget: self.widening() * values.nugget, ..values },
                &mut own,
                None,
                known,
                rng,
            );
            columns
                .into_iter()
                .zip(own.column_iter())
                .for_each(|(column, own)| draws.set_column(column, &own));
        }
        Ok(draws)
    }

    /// Turns `draws` of the latent function into targets, given those of any `log_noise`.
    fn observe(
        &self,
        values: Values<'_>,
        draws: &mut DMatrix<f64>,
        log_noise: Option<DMatrix<f64>>,
        known: &[f64],
        rng: &mut dyn Rng,
    ) {
        for (index, (draw, &known)) in draws.iter_mut().zip(known.iter().cycle()).enumerate() {
            let noise = log_noise.as_ref().map_or(values.nugget, |logs| known + logs[index].exp());
            let f = *draw + noise.sqrt() * rng.sample::<f64, _>(StandardNormal);
            *draw = match self.model.scatter() {
                Scatter::Own(likelihood) | Scatter::ScaleMixture(likelihood) => {
                    likelihood.draw(values.theta, known, f, rng)
                }
                Scatter::Gaussian | Scatter::Varying => {
                    self.model.family.description.link.response(values.theta, f)
                }
            };
        }
    }
}
