//! What a generalised posterior predicts and draws.

use super::prediction::Law;
use super::prior::Values;
use super::solution::GeneralizedSolution;
use super::{GeneralizedGp, GeneralizedPosterior, GeneralizedPrediction};
use crate::data::{Inputs, Known, QUERY, read_points, read_targets, typical_noise};
use crate::distribution::Prediction;
use crate::error::ensure_finite;
use crate::gp::{LatentFunction, ProcessExt};
use crate::likelihood::Scatter;
use crate::numeric::vector::quantiles;
use crate::{Error, Result, Targets};
use nalgebra::DMatrix;
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

/// The variance that the doubt about fitted values may add to a logarithm, as far as the mean and the variance of its
/// exponential go. With more, those would be set by one wild draw of the values, in a tail that no interval reaches.
const MOST_DOUBT: f64 = 1.0;

impl GeneralizedPosterior {
    fn law(
        &self,
        values: Values<'_>,
        latent: Prediction,
        log_noise: Option<Prediction>,
        is_observed: bool,
    ) -> Law {
        Law {
            family: self.model.family.description,
            theta: values.theta.into(),
            nugget: values.nugget,
            latent,
            log_noise,
            is_observed,
            rounding: self.model.rounding,
            alternatives: Vec::new(),
            tamed_variances: None,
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
            _ if known.is_empty() => 1.0,
            _ => quantiles(known, [0.5])[0],
        }
    }

    /// The expected value of a target at each point: for counts a rate for each unit of exposure, and for successes
    /// a probability. Its intervals leave out how targets scatter about it.
    ///
    /// # Errors
    /// As [`ProcessExt::predict`].
    pub fn predict(&self, x: &(impl Inputs + ?Sized)) -> Result<GeneralizedPrediction> {
        let x = read_points(x, QUERY)?;
        Ok(self.law_at(&x, false)?.predicting(vec![1.0; x.nrows()]))
    }

    /// A new target at each point.
    ///
    /// It has the median of the training rows' exposures or trials. For others, use
    /// [`with_exposures`](GeneralizedPrediction::with_exposures) or `with_trials`. Known noise is as in
    /// [`ProcessExt::predict_observed`].
    ///
    /// # Errors
    /// As [`ProcessExt::predict`].
    pub fn predict_observed(&self, x: &(impl Inputs + ?Sized)) -> Result<GeneralizedPrediction> {
        let x = read_points(x, QUERY)?;
        Ok(self.law_at(&x, true)?.predicting(vec![self.typical(); x.nrows()]))
    }

    /// The values under which new targets scatter: with the doubt about their noise, and with the solver's jitter.
    fn scattering(&self) -> Values<'_> {
        let values = self.model.values_from(&self.slots);
        Values { nugget: values.nugget + self.solution.jitter, ..values }
    }

    fn law_at(&self, x: &DMatrix<f64>, is_observed: bool) -> Result<Law> {
        let log_noise = self
            .log_noise
            .as_ref()
            .filter(|_| is_observed)
            .map(|process| process.predict(x))
            .transpose()?;
        let values = if is_observed { self.scattering() } else { self.model.values() };
        let mut law = self.law(values, self.latent.predict(x)?, log_noise, is_observed);
        ensure_finite("the variance", law.latent.variance.add_scalar(law.nugget).as_slice())?;
        let alternative = |(model, latent): &(GeneralizedGp, LatentFunction)| {
            let (values, mut latent) = (model.values(), latent.predict(x)?);
            latent.variance *= self.widening();
            Ok(self.law(
                Values { nugget: self.widening() * values.nugget, ..values },
                latent,
                None,
                is_observed,
            ))
        };
        law.alternatives = self.alternatives.iter().map(alternative).collect::<Result<_>>()?;
        if law.family.link.is_logarithm()
            && self.doubt().is_some_and(|doubt| !doubt.values.is_empty())
        {
            let fitted = self.solution.latent.process.predict(x)?.variance;
            law.tamed_variances = Some(fitted.add_scalar(MOST_DOUBT).inf(&law.latent.variance));
        }
        Ok(law)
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
            .law(self.model.values(), latent.cavities.clone(), log_noise, true)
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
        self.draw(&read_points(x, QUERY)?, None, count, &mut &mut *rng)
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
        self.draw(&x, Some(&vec![self.typical(); x.nrows()]), count, &mut &mut *rng)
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
        self.draw(&x, Some(&read_targets(&y, x.nrows(), accepts)?.known), count, &mut &mut *rng)
    }

    /// Of targets of which this is `known`, or else of their expected values.
    fn draw(
        &self,
        x: &DMatrix<f64>,
        known: Option<&[f64]>,
        count: usize,
        rng: &mut dyn Rng,
    ) -> Result<DMatrix<f64>> {
        let mut draws = self.latent.sample(x, count, rng)?;
        if self.alternatives.is_empty() {
            let log_noise = known
                .and(self.log_noise.as_ref())
                .map(|process| process.sample(x, count, rng))
                .transpose()?;
            self.observe(
                if known.is_some() { self.scattering() } else { self.model.values() },
                &mut draws,
                log_noise,
                known,
                rng,
            );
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

    /// Turns `draws` of the latent function into what [`draw`](Self::draw) gives, given those of any `log_noise`.
    fn observe(
        &self,
        values: Values<'_>,
        draws: &mut DMatrix<f64>,
        log_noise: Option<DMatrix<f64>>,
        known: Option<&[f64]>,
        rng: &mut dyn Rng,
    ) {
        let link = self.model.family.description.link;
        let Some(known) = known else {
            return draws.apply(|f| *f = link.moments(values.theta, [*f, 0.0], values.nugget)[0]);
        };
        for (index, (draw, known)) in draws.iter_mut().zip(known.iter().cycle()).enumerate() {
            let known = known + self.model.rounding;
            let noise = log_noise.as_ref().map_or(values.nugget, |logs| known + logs[index].exp());
            let f = *draw + noise.sqrt() * rng.sample::<f64, _>(StandardNormal);
            *draw = match self.model.scatter() {
                Scatter::Own(likelihood) | Scatter::ScaleMixture(likelihood) => {
                    likelihood.draw(values.theta, known, f, rng)
                }
                Scatter::Gaussian | Scatter::Varying => link.response(values.theta, f),
            };
        }
    }
}
