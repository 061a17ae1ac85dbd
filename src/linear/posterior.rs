//! The posterior of the weights, and so of the function.

use super::wide::Narrowed;
use super::{LinearModel, solver};
use crate::data::{Observations, ensure_columns};
use crate::distribution::JointPrediction;
use crate::error::ensure_finite;
use crate::fit::{Doubt, Ensemble, FitReport, ParamTable, model_methods};
use crate::gp::{Predictor, Process, Trend, sealed};
use crate::numeric::{Points, memory};
use crate::params::Tabulated;
use crate::{Error, Result};
use nalgebra::{DMatrix, DVector};
use rand::Rng;
use rand_distr::{Distribution, StandardNormal};
use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, OnceLock};

/// A [`LinearModel`] given data. It is a [`Process`], whose draws take time linear in the points.
///
/// ```
/// use covary::rand::{SeedableRng, rngs::StdRng};
/// use covary::{linear::LinearModel, prelude::*};
///
/// let x: Vec<f64> = (0..100).map(|i| f64::from(i) / 10.0).collect();
/// let y: Vec<f64> = x.iter().map(|x| 3.0 * x.sin() + 0.1 * (1e3 * x * x).sin()).collect();
/// let posterior = LinearModel::new(Basis::new(|x| [x[0].sin(), x[0].cos()])).fit(&x, &y)?;
/// println!("{posterior}");
///
/// let draws = posterior.sample_weights(5, &mut StdRng::seed_from_u64(1))?;
/// assert!(draws.row(0).iter().all(|amplitude| (amplitude - 3.0).abs() < 0.1));
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone)]
pub struct LinearPosterior {
    model: LinearModel,
    pub(super) data: Arc<Observations>,
    /// `None` with no points, when the model is its prior.
    weights: Option<Trend>,
    log_evidence: f64,
    /// If the functions far outnumber the rows, the work is done on a smaller model.
    narrow: Option<Arc<(Narrowed, LinearPosterior)>>,
    pub(super) report: Option<FitReport>,
    typical_noise: OnceLock<f64>,
    /// The doubt about fitted values, with the weights and the noise variance that carry it.
    pub(super) doubt: Option<(Doubt, Trend, f64)>,
}

impl LinearPosterior {
    pub(super) fn new(model: LinearModel, data: Observations) -> Result<Self> {
        model.checked()?;
        let (mut weights, mut log_evidence, mut narrow) = (None, 0.0, None);
        if data.len() > 0 {
            let (unit, variance) = (model.unit_prior(data.points().row(0))?, model.slots[0].value);
            if let Some(narrowed) = Narrowed::new(&model, &unit, &data)? {
                let small = Self::new(narrowed.model.clone(), narrowed.data.clone())?;
                (weights, log_evidence) =
                    (Some(narrowed.widened(small.trend()?, variance)), small.log_evidence);
                narrow = Some(Arc::new((narrowed, small)));
            } else {
                let solved = solver::solve(&unit, &data, variance, model.slots[1].value)?;
                (weights, log_evidence) = (Some(solved.posterior), solved.log_evidence);
            }
        }
        Ok(Self {
            model,
            data: data.into(),
            weights,
            log_evidence,
            narrow,
            report: None,
            typical_noise: OnceLock::new(),
            doubt: None,
        })
    }

    /// Itself, or the smaller model that stands for it.
    fn narrowest(&self) -> &Self {
        self.narrow.as_deref().map_or(self, |(_, small)| small)
    }

    pub(super) fn ensemble(&self, doubt: Doubt) -> Result<Ensemble<Self>> {
        let Self { model, data, .. } = self.narrowest();
        Ensemble::new(doubt, |_, values| {
            Self::new(model.with_values(values), Observations::clone(data))
        })
    }

    /// The weights stay Gaussian, so no member is kept.
    pub(super) fn with_doubt(self, Ensemble { doubt, members }: Ensemble<Self>) -> Self {
        let noise = |of: &Self| of.model.slots[1].value;
        let noise = doubt.noise_variance(noise(&self), members.iter().map(noise));
        let others = members.iter().filter_map(|member| member.weights.as_ref());
        let mut weights =
            self.narrowest().weights.as_ref().map(|own| own.with_doubt(&doubt, others));
        if let Some((narrowed, _)) = self.narrow.as_deref() {
            let variance = |of: &Self| of.model.slots[0].value;
            let unseen = doubt.scale * variance(&self)
                + doubt.weights(0)[0] * members.iter().map(variance).sum::<f64>();
            weights = weights.map(|own| narrowed.widened(&own, unseen));
        }
        Self { doubt: weights.map(|weights| (doubt, weights, noise)), ..self }
    }

    /// The same with the fitted values taken as known, as in [`Posterior::plug_in`](crate::Posterior::plug_in).
    ///
    /// # Errors
    /// None for this model. Those that must condition afresh can pass the memory limit.
    pub fn plug_in(&self) -> Result<Self> {
        Ok(Self { doubt: None, ..self.clone() })
    }

    /// The prior, with any fitted values in it.
    pub fn model(&self) -> &LinearModel {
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

    /// The weights' mean and covariance, in the order of the basis functions.
    ///
    /// # Errors
    /// If there are no training points, without which the number of weights is not known.
    pub fn weights(&self) -> Result<JointPrediction> {
        self.trend()?.distribution()
    }

    /// `count` draws of the weights, a column each.
    ///
    /// # Errors
    /// As [`weights`](Self::weights), and if the draws would pass the memory limit.
    pub fn sample_weights(
        &self,
        count: usize,
        rng: &mut (impl Rng + ?Sized),
    ) -> Result<DMatrix<f64>> {
        let trend = self.trend()?;
        let numbers = 2.0 * trend.features.count as f64 * count as f64;
        memory::check("sampling", numbers, self.model.memory_limit, "draw fewer at a time")?;
        let draws = trend.features.uncentring()
            * trend.draw_coefficients(count, &mut || StandardNormal.sample(rng))?;
        ensure_finite("a weight", draws.as_slice()).map(|()| draws)
    }

    /// The log evidence, log p(y | x), with the weights integrated out.
    pub fn log_marginal_likelihood(&self) -> f64 {
        self.log_evidence
    }

    model_methods!(fit_report);

    pub(super) fn trend(&self) -> Result<&Trend> {
        let reason =
            "there are no points to show how many weights there are; condition on at least one";
        let doubted = self.doubt.as_ref().map(|(_, weights, _)| weights);
        doubted.or(self.weights.as_ref()).ok_or_else(|| Error::argument("data", reason))
    }
}

impl sealed::Process for LinearPosterior {
    fn predictor(&self, x: Points<'_>) -> Result<Predictor<'_>> {
        let Ok(weights) = self.trend() else { return self.model.predictor(x) };
        ensure_columns("columns in the query", self.data.x.ncols(), x.columns())?;
        let predictor = self.model.predictor_of(Some(Cow::Borrowed(weights)), self.data.x.ncols());
        Ok(Predictor {
            known_noise: Some((&self.data.known_noise, &self.typical_noise)),
            noise_variance: self
                .doubt
                .as_ref()
                .map(|(.., noise)| *noise)
                .or(predictor.noise_variance),
            ..predictor
        })
    }

    fn shared(&self) -> Arc<dyn Process> {
        Arc::new(self.clone())
    }
}

/// The basis, the evidence, a table of the parameters and any warnings.
impl fmt::Display for LinearPosterior {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Linear regression posterior on {}\nbasis: {}", self.data, self.model.basis)?;
        writeln!(f, "log marginal likelihood: {:.4}", self.log_evidence)?;
        ParamTable::new(self.model.params(), self.fit_report()).fmt(f)
    }
}

impl fmt::Debug for LinearPosterior {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LinearPosterior")
            .field("model", &self.model)
            .field("points", &self.data.len())
            .finish_non_exhaustive()
    }
}
