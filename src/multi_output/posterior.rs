//! The posterior of several outputs.

use super::coupled::Coupling;
use super::prior::MultiForm;
use super::solution::MultiSolution;
use super::{MultiGp, independent, kronecker, shared, stacked};
use crate::data::{Inputs, MultiObservations, MultiOutputs, QUERY, read_points};
use crate::distribution::JointPrediction;
use crate::error::{counted, ensure_finite};
use crate::fit::{Doubt, Ensemble, FitReport, ParamTable, model_methods};
use crate::gp::MOST_ROWS_WITH_DRAWS;
use crate::numeric::memory;
use crate::params::Tabulated;
use crate::{Error, Posterior, Prediction, Result};
use nalgebra::DMatrix;
use rand::Rng;
use std::fmt;

/// A [`MultiGp`] given data. It predicts one [`Prediction`] for each output, and prints as a table of
/// its parameters.
///
/// ```
/// use covary::multi_output::{MultiGp, MultiTargets};
/// use covary::prelude::*;
///
/// // The second output is measured only up to x = 3.
/// let x: Vec<f64> = (0..40).map(|i| f64::from(i) / 4.0).collect();
/// let y: Vec<_> = x.iter().map(|&x| [x.sin(), if x < 3.0 { -50.0 * x.sin() } else { f64::NAN }]).collect();
/// let y = MultiTargets::new(&y).skip_missing();
/// let posterior = MultiGp::coregionalized(Rbf::new(1.0), 2, 1).fit(&x, &y)?;
///
/// assert!(posterior.correlations()[(0, 1)] < -0.99);
/// assert!((posterior.predict(&[8.0])?[1].mean()[0] + 50.0 * 8f64.sin()).abs() < 0.5);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone)]
pub struct MultiPosterior {
    pub(super) model: MultiGp,
    pub(super) data: MultiObservations,
    pub(super) solution: MultiSolution,
    pub(crate) report: Option<FitReport>,
    /// What the solution carries, unless the outputs are independent and each has its own.
    pub(super) doubt: Option<Doubt>,
}

impl MultiPosterior {
    /// If it `has_levels`, outputs that share a kernel carry the doubt about their means.
    pub(super) fn new(model: MultiGp, data: MultiObservations, has_levels: bool) -> Result<Self> {
        let (slots, limit) = (model.table.slot_values(), model.memory_limit);
        let solution = match model.form()? {
            MultiForm::Independent(gps) => independent::condition(gps, &data, limit)?,
            MultiForm::Coupled(coupled) => {
                coupled.check(&model.table, &data)?;
                match coupled.coupling {
                    Coupling::Shared => {
                        shared::condition(coupled, slots, &data, limit, has_levels)?
                    }
                    _ if kronecker::applies(coupled, &data) => {
                        kronecker::condition(coupled, slots, &data, limit, has_levels)?
                    }
                    _ => stacked::condition(coupled, slots, &data, limit, has_levels)?,
                }
            }
        };
        Ok(Self { model, data, solution, report: None, doubt: None })
    }

    pub(super) fn ensemble(&self, doubt: Doubt) -> Result<Ensemble<MultiSolution>> {
        let posteriors = self.solution.solver.posteriors();
        let size = posteriors
            .iter()
            .map(|posterior| posterior.gp.plan(posterior.data()).cost.size)
            .sum::<f64>();
        let (what, limit) = ("the doubt about the fitted values", self.model.memory_limit);
        memory::check_beside(
            what,
            size,
            doubt.values.len() as f64 * size,
            limit,
            "use fewer rows",
        )?;
        Ensemble::new(doubt, |_, values| {
            Ok(Self::new(self.model.with_values(values), self.data.clone(), true)?.solution)
        })
    }

    pub(super) fn with_doubt(self, ensemble: Ensemble<MultiSolution>) -> Self {
        Self {
            doubt: Some(ensemble.doubt.clone()),
            solution: self.solution.with_doubt(ensemble),
            ..self
        }
    }

    /// The same with the fitted values taken as known, as in [`Posterior::plug_in`]. It conditions afresh.
    ///
    /// # Errors
    /// If that would pass the memory limit.
    pub fn plug_in(&self) -> Result<Self> {
        Ok(Self {
            report: self.report.clone(),
            ..Self::new(self.model.clone(), self.data.clone(), false)?
        })
    }

    /// Adds rows after those held, with the parameters as they are. It keeps any uncertainty about fitted values, and drops the
    /// [`fit_report`](Self::fit_report). Independent outputs each take [`Posterior::update`], and others are conditioned afresh.
    ///
    /// # Errors
    /// As [`MultiGp::condition`], and if the columns differ from those held. The model is then as it was.
    pub fn update(
        &mut self,
        x: &(impl Inputs + ?Sized),
        y: &(impl MultiOutputs + ?Sized),
    ) -> Result<()> {
        let more = MultiObservations::new(x, y, self.model.outputs())?;
        let (model, data) = (self.model.clone(), self.data.followed_by(&more)?);
        *self = match (self.model.form()?, &self.doubt) {
            (MultiForm::Independent(_), _) => {
                let each = self.solution.solver.posteriors().into_iter().enumerate().map(
                    |(output, own)| {
                        let mut own = own.share();
                        own.take_in(&more.output(output))
                            .map(|()| own)
                            .map_err(|error| error.within("output", output))
                    },
                );
                Self {
                    model,
                    data,
                    solution: independent::joined(each.collect::<Result<_>>()?)?,
                    report: None,
                    doubt: None,
                }
            }
            (_, None) => Self::new(model, data, false)?,
            (_, Some(doubt)) => {
                let updated = Self::new(model, data, true)?;
                // An output with few rows is in doubt, however many the others have.
                let fewest = (0..updated.data.outputs())
                    .map(|output| updated.data.observed(output).len())
                    .min();
                let is_spent = doubt.has_draws()
                    && fewest > Some(MOST_ROWS_WITH_DRAWS / 10)
                    && updated.data.len() > MOST_ROWS_WITH_DRAWS;
                let ensemble =
                    updated.ensemble(if is_spent { Doubt::NONE } else { doubt.clone() })?;
                updated.with_doubt(ensemble)
            }
        };
        Ok(())
    }

    /// The covariance of the outputs' noise at one row, beside any that is known. It is diagonal unless they are
    /// [coregionalised](MultiGp::coregionalized) or fidelities, and share some.
    pub fn noise_covariance(&self) -> DMatrix<f64> {
        let (m, slots) = (self.model.outputs(), self.model.table.slot_values());
        DMatrix::from_fn(m, m, |a, b| match &self.model.form {
            Ok(MultiForm::Coupled(coupled)) if coupled.coupling != Coupling::Shared => {
                coupled.noise_covariance(slots, a, b)
            }
            Ok(MultiForm::Coupled(coupled)) if a == b => {
                slots[coupled.layout().noises.start] * slots[coupled.layout().variances.start + a]
            }
            Ok(MultiForm::Independent(gps)) if a == b => gps[a].values().noise_variance,
            _ => 0.0,
        })
    }

    /// The prior, with any fitted values in it.
    pub fn model(&self) -> &MultiGp {
        &self.model
    }

    /// The training points, a row each, in the order given and less any that have no target.
    pub fn inputs(&self) -> &DMatrix<f64> {
        &self.data.x
    }

    /// Their targets, with NaN where one was missing.
    pub fn targets(&self) -> &DMatrix<f64> {
        &self.data.y
    }

    /// log p(y | x), for all the outputs together.
    pub fn log_marginal_likelihood(&self) -> f64 {
        self.solution.log_likelihood
    }

    model_methods!(fit_report);

    /// The correlation of each pair of outputs in the prior, without their noise. It is the identity
    /// unless they are coregionalised or fidelities.
    pub fn correlations(&self) -> DMatrix<f64> {
        let m = self.model.outputs();
        let covariance = match &self.model.form {
            Ok(MultiForm::Coupled(coupled)) if coupled.coupling != Coupling::Shared => {
                coupled.signal_covariance(self.model.table.slot_values(), &self.data.x)
            }
            _ => return DMatrix::identity(m, m),
        };
        let size = |j: usize| covariance[(j, j)].sqrt().max(f64::MIN_POSITIVE);
        DMatrix::from_fn(m, m, |a, b| match (a.min(b), a.max(b)) {
            _ if a == b => 1.0,
            (a, b) => (covariance[(a, b)] / size(a) / size(b)).clamp(-1.0, 1.0),
        })
    }

    /// One independent output's own posterior, for its cross-validation, slopes and the rest.
    ///
    /// # Errors
    /// If there is no such output, or the outputs are not independent.
    pub fn output(&self, output: usize) -> Result<&Posterior> {
        let reason = match (self.model.form()?, self.solution.solver.posteriors().get(output)) {
            (MultiForm::Independent(_), Some(posterior)) => return Ok(posterior),
            (MultiForm::Independent(gps), None) => {
                format!(
                    "it is {output}, but the model has {}, and they count from 0",
                    counted(gps.len(), "output")
                )
            }
            _ => "only independent outputs have a posterior of their own; use `predict`".into(),
        };
        Err(Error::argument("output", reason))
    }

    /// Each output's function at each point, without noise.
    ///
    /// # Errors
    /// As [`ProcessExt::predict`](crate::ProcessExt::predict), and if the answer would pass the memory
    /// limit.
    pub fn predict(&self, x: &(impl Inputs + ?Sized)) -> Result<Vec<Prediction>> {
        self.marginals(&read_points(x, QUERY)?, false)
    }

    /// A new observation of each output at each point: [`predict`](Self::predict) with its noise added,
    /// as in [`ProcessExt::predict_observed`](crate::ProcessExt::predict_observed).
    ///
    /// # Errors
    /// As [`predict`](Self::predict).
    pub fn predict_observed(&self, x: &(impl Inputs + ?Sized)) -> Result<Vec<Prediction>> {
        self.marginals(&read_points(x, QUERY)?, true)
    }

    /// The means alone: a row for each point and a column for each output.
    ///
    /// # Errors
    /// As [`predict`](Self::predict).
    pub fn predict_mean(&self, x: &(impl Inputs + ?Sized)) -> Result<DMatrix<f64>> {
        self.means(&read_points(x, QUERY)?)
    }

    /// All the outputs at all the points together. Output j at point i of q comes at j·q + i.
    ///
    /// # Errors
    /// As [`predict`](Self::predict).
    pub fn predict_joint(&self, x: &(impl Inputs + ?Sized)) -> Result<JointPrediction> {
        let x = read_points(x, QUERY)?;
        self.check_memory(
            "the joint covariance",
            &x,
            x.nrows() as f64
                * self.model.outputs() as f64
                * if self.doubt.is_some() { 2.0 } else { 1.0 },
        )?;
        let covariance = self.solution.solver.covariance(&x)?;
        ensure_finite("the variance", covariance.diagonal().as_slice())?;
        Ok(JointPrediction { mean: self.means(&x)?.as_slice().to_vec().into(), covariance })
    }

    /// `count` joint draws of the functions: for each output, a row for each point and a column for
    /// each draw.
    ///
    /// # Errors
    /// As [`ProcessExt::sample`](crate::ProcessExt::sample).
    pub fn sample(
        &self,
        x: &(impl Inputs + ?Sized),
        count: usize,
        mut rng: &mut (impl Rng + ?Sized),
    ) -> Result<Vec<DMatrix<f64>>> {
        let x = read_points(x, QUERY)?;
        self.check_memory(
            "sampling",
            &x,
            count as f64 * if self.doubt.is_some() { 4.0 } else { 2.0 },
        )?;
        let mut draws = self.solution.solver.sample(&x, count, &mut rng)?;
        for (draws, mean) in draws.iter_mut().zip(&self.solution.means) {
            draws.as_mut_slice().iter_mut().for_each(|draw| *draw += mean);
        }
        Ok(draws)
    }

    /// Refuses to hold this many numbers for each output at each point.
    fn check_memory(&self, what: &'static str, x: &DMatrix<f64>, each: f64) -> Result<()> {
        let numbers = each * x.nrows() as f64 * self.model.outputs() as f64;
        memory::check(what, numbers, self.model.memory_limit, "ask for fewer at a time")
    }

    fn means(&self, x: &DMatrix<f64>) -> Result<DMatrix<f64>> {
        self.check_memory("the prediction", x, 3.0)?;
        shifted(self.solution.solver.means(x)?, &self.solution.means)
    }

    fn marginals(&self, x: &DMatrix<f64>, with_noise: bool) -> Result<Vec<Prediction>> {
        self.check_memory("the prediction", x, if self.doubt.is_some() { 8.0 } else { 5.0 })?;
        let MultiSolution { solver, means, noise_variances, .. } = &self.solution;
        let [mean, variance] = solver.marginals(x)?;
        let mean = shifted(mean, means)?;
        let each = (0..means.len()).map(|j| {
            let prediction = Prediction::new(mean.column(j).into(), variance.column(j).into());
            let noise = f64::from(with_noise) * noise_variances[j];
            let known = if with_noise { self.data.typical_noise(j, noise) } else { 0.0 };
            prediction.observed(noise, known).map_err(|error| error.within("output", j))
        });
        each.collect()
    }
}

fn shifted(mut table: DMatrix<f64>, offsets: &[f64]) -> Result<DMatrix<f64>> {
    let points = table.nrows().max(1);
    for (output, (column, offset)) in
        table.as_mut_slice().chunks_mut(points).zip(offsets).enumerate()
    {
        column.iter_mut().for_each(|entry| *entry += offset);
        ensure_finite("the mean", column).map_err(|error| error.within("output", output))?;
    }
    Ok(table)
}

/// The kind of model, the likelihood, a table of the parameters and any warnings.
impl fmt::Display for MultiPosterior {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Gaussian process posterior on {}", counted(self.data.len(), "point"))?;
        self.model.describe(f)?;
        writeln!(f, "log marginal likelihood: {:.4}", self.log_marginal_likelihood())?;
        ParamTable::new(self.model.params(), self.fit_report()).fmt(f)
    }
}

impl fmt::Debug for MultiPosterior {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MultiPosterior")
            .field("model", &self.model)
            .field("points", &self.data.len())
            .finish_non_exhaustive()
    }
}
