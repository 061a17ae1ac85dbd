//! The generalised model given data.

use super::prediction::Law;
use super::prior::Values;
use super::solution::{GeneralizedSolution, Inferred};
use super::{GeneralizedGp, GeneralizedPrediction};
use crate::data::{
    Inputs, Known, Observations, Outputs, QUERY, read_points, read_targets, typical_noise,
};
use crate::distribution::Prediction;
use crate::fit::{Doubt, Ensemble, FitReport, Learned, ParamTable, Warning, model_methods};
use crate::gp::{LatentFunction, MOST_ROWS_WITH_DRAWS, ProcessExt};
use crate::inference::Thinned;
use crate::likelihood::Scatter;
use crate::params::{Role, Tabulated};
use crate::{Error, Result, Targets};
use nalgebra::{DMatrix, DVector};
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;
use std::fmt;
use std::sync::Arc;

/// A [`GeneralizedGp`] given data. It prints as a table of its parameters.
///
/// | Call | Is about |
/// |---|---|
/// | [`predict_observed`](Self::predict_observed) | A new target |
/// | [`predict`](Self::predict) | Its expected value, such as a rate or a probability |
/// | [`latent`](Self::latent) | The latent function, with its slopes and components |
///
/// ```
/// use covary::generalized::{Family, GeneralizedGp};
/// use covary::prelude::*;
///
/// let (dose, dead) = ([1.0, 2.0, 3.0, 4.0, 5.0, 6.0], [0.0, 2.0, 7.0, 14.0, 19.0, 20.0]);
/// let model = GeneralizedGp::new(Gp::new(Matern::new(1.0)), Family::binomial());
/// let posterior = model.fit(&dose, &Targets::new(&dead).with_trials(&[20.0; 6]))?;
/// println!("{posterior}");
///
/// let (lower, upper) = posterior.predict(&[3.4])?.interval(0.95)?;
/// assert!(lower[0] < 0.5 && 0.5 < upper[0]);
/// assert_eq!(posterior.predict_observed(&[6.0])?.quantile(0.99)?[0], 20.0);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone)]
pub struct GeneralizedPosterior {
    pub(super) model: GeneralizedGp,
    pub(super) data: Arc<Observations>,
    pub(super) solution: Arc<GeneralizedSolution>,
    /// The solution's processes and the model's slots, with any doubt about fitted values in them.
    latent: LatentFunction,
    log_noise: Option<LatentFunction>,
    slots: Vec<f64>,
    /// If the warp is in doubt, the model and its latent function at each draw.
    alternatives: Arc<[(GeneralizedGp, LatentFunction)]>,
    pub(super) report: Option<FitReport>,
}

impl GeneralizedPosterior {
    /// If it `has_levels`, it carries the doubt about its constant means.
    pub(super) fn new(
        model: GeneralizedGp,
        data: Arc<Observations>,
        has_levels: bool,
    ) -> Result<Self> {
        let solution = Arc::new(GeneralizedSolution::new(&model, &data, has_levels, 0)?);
        Ok(Self {
            latent: solution.latent.process.clone(),
            log_noise: solution.log_noise.as_ref().map(|own| own.process.clone()),
            alternatives: Arc::new([]),
            slots: model.table.slot_values().into(),
            model,
            data,
            solution,
            report: None,
        })
    }

    pub(super) fn doubt(&self) -> Option<&Doubt> {
        self.latent.doubt.as_deref().map(|ensemble| &ensemble.doubt)
    }

    /// With this `doubt`. If it is of draws, and they have yet to be weighed, that takes what was `learned`.
    pub(super) fn with_doubt(mut self, doubt: Doubt, learned: Option<Learned>) -> Result<Self> {
        let model = self.model.without_level();
        let condition = |held: usize, model: &GeneralizedGp| {
            GeneralizedSolution::new(model, &self.data, false, held + 1)
        };
        let Ensemble { mut doubt, mut members } =
            Ensemble::new(doubt, |held, values| condition(held, &model.with_values(values)))?;
        if let Some(learned) = learned.filter(|_| !members.is_empty()) {
            let drawn = Vec::from_iter(members.iter().map(|member| vec![member.held_out.clone()]));
            doubt.weigh(std::slice::from_ref(&self.solution.held_out), &drawn, learned);
        }
        if doubt.has_draws()
            && matches!(model.scatter(), Scatter::Gaussian)
            && model.family.own.iter().any(|own| own.is_free())
        {
            // Under another warp the latent function is another quantity, so its own doubt is that under the fitted warp.
            let drawn = doubt.values.iter().zip(&mut members).map(|(values, member)| {
                let own = model.with_values(values);
                let fitted =
                    GeneralizedGp { family: model.family.clone(), ..own.clone() }.tabulated();
                let process = member.latent.process.clone();
                *member = condition(2 * doubt.values.len(), &fitted)
                    .unwrap_or_else(|_| GeneralizedSolution::clone(&self.solution));
                (own, process)
            });
            self.alternatives = drawn.collect();
        }
        let table = &self.model.table;
        for slot in
            (0..self.slots.len()).filter(|&slot| table.in_slot(slot).kind.role == Role::Noise)
        {
            let drawn = doubt.values.iter().map(|values| values[table.owners()[slot]]);
            self.slots[slot] = doubt.noise_variance(self.slots[slot], drawn);
        }
        if let (Some(process), Some(fitted)) = (&mut self.log_noise, &self.solution.log_noise) {
            let typical = |own: &Inferred| own.cavities.mean.mean().exp();
            let drawn = members.iter().filter_map(|member| member.log_noise.as_ref()).map(typical);
            process.mean += (doubt.noise_variance(typical(fitted), drawn) / typical(fitted)).ln();
        }
        let members = members.into_iter().map(|member| member.latent.process).collect();
        self.latent.doubt = Some(Ensemble { doubt, members }.into());
        Ok(self)
    }

    /// The same with the fitted values taken as known, as if it came from [`GeneralizedGp::condition`]. It conditions afresh.
    ///
    /// # Errors
    /// If that would pass the memory limit.
    pub fn plug_in(&self) -> Result<Self> {
        Ok(Self {
            report: self.report.clone(),
            ..Self::new(self.model.clone(), self.data.clone(), false)?
        })
    }

    /// The prior, with any fitted values and any inducing points in it.
    pub fn model(&self) -> &GeneralizedGp {
        &self.model
    }

    /// The training points, a row each, in the order given and less any that were skipped.
    pub fn inputs(&self) -> &DMatrix<f64> {
        &self.data.x
    }

    /// Their targets.
    pub fn targets(&self) -> &DVector<f64> {
        &self.data.y
    }

    /// Where each stands among all the rows given, as in [`Posterior::given_rows`](crate::Posterior::given_rows).
    pub fn given_rows(&self) -> &[usize] {
        &self.data.rows
    }

    /// log p(y | x), in the targets' own units, so that it compares with another family's and with a
    /// [`Gp`](crate::Gp)'s. A probability of counts does not compare with a density.
    ///
    /// It is exact for `log_normal` and `warped`, by Laplace's method for `varying_noise`, and otherwise by expectation propagation.
    pub fn log_marginal_likelihood(&self) -> f64 {
        self.solution.log_evidence
    }

    /// Whether the inner iteration settled. If not, the posterior is its last step, and says so when printed.
    pub fn converged(&self) -> bool {
        self.solution.has_converged
    }

    model_methods!(fit_report);

    /// The latent function, which is a [`Process`](crate::Process).
    pub fn latent(&self) -> &LatentFunction {
        &self.latent
    }

    /// The logarithm of the noise variance, beside any that is known.
    ///
    /// # Errors
    /// Unless the family is [`varying_noise`](super::Family::varying_noise).
    pub fn log_noise(&self) -> Result<&LatentFunction> {
        self.log_noise.as_ref().ok_or_else(|| self.lacking("second process", "varying_noise"))
    }

    /// How much each of the [`inputs`](Self::inputs) counts. It is about 1 for a typical row, and near 0 for an outlier.
    ///
    /// # Errors
    /// Unless the family is [`student_t`](super::Family::student_t).
    pub fn row_weights(&self) -> Result<&DVector<f64>> {
        self.solution.row_weights.as_ref().ok_or_else(|| self.lacking("weights", "student_t"))
    }

    fn lacking(&self, what: &str, family: &str) -> Error {
        Error::argument("family", format!("`{}` has no {what}; use `{family}`", self.model.family))
    }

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
    fn typical(&self) -> f64 {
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

    /// Adds rows after those held, with the parameters and any inducing points as they are. It conditions afresh, keeps any
    /// doubt about fitted values, and drops the [`fit_report`](Self::fit_report).
    ///
    /// Rows with no exposures or trials have those of [`predict_observed`](Self::predict_observed).
    ///
    /// # Errors
    /// As [`GeneralizedGp::condition`], and if the columns differ from those held. The model is then as it was.
    pub fn update(
        &mut self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
    ) -> Result<()> {
        let more = self.model.read(x, y, self.typical())?;
        let data = Arc::new(self.data.followed_by(&more)?);
        self.model.check_data(&more)?;
        let mut updated = Self::new(self.model.thinned(&data)?, data, self.doubt().is_some())?;
        if let Some(doubt) = self.doubt() {
            let doubt = match doubt.has_draws() && updated.data.len() > MOST_ROWS_WITH_DRAWS {
                true => Doubt::of_many_rows(
                    std::slice::from_ref(&updated.solution.held_out),
                    Learned::of_free(self.model.params()),
                ),
                false => doubt.clone(),
            };
            updated = updated.with_doubt(doubt, None)?;
        }
        *self = updated;
        Ok(())
    }
}

/// The family, the kernel, the likelihood, a table of the parameters and any warnings.
impl fmt::Display for GeneralizedPosterior {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Generalized Gaussian process posterior on {}", self.data)?;
        self.model.describe(f)?;
        writeln!(f, "log marginal likelihood: {:.4}", self.log_marginal_likelihood())?;
        ParamTable::new(self.model.params(), self.fit_report()).fmt(f)?;
        if self.converged() || self.report.is_some() {
            Ok(())
        } else {
            write!(f, "\n\nwarning: {}", Warning::InferenceNotConverged)
        }
    }
}

impl fmt::Debug for GeneralizedPosterior {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GeneralizedPosterior")
            .field("model", &self.model)
            .field("points", &self.data.len())
            .finish_non_exhaustive()
    }
}
