//! The sparse model given data.

use super::gradient::Gradient;
use super::{SparseGp, Summary};
use crate::Result;
use crate::data::{Inputs, Observations, Outputs};
use crate::distribution::JointPrediction;
use crate::error::ensure_finite;
use crate::fit::{self, Ensemble, FitReport, model_methods};
use crate::gp::predict::Members;
use crate::gp::{Gp, LatentFunction, Predictor, Process, Trend, sealed};
use crate::numeric::{Cholesky, Points};
use crate::solver::Solved;
use nalgebra::{DMatrix, DVector};
use std::fmt;
use std::sync::{Arc, OnceLock};

/// A sparse model given data. It is a [`Process`], whose predictions cost O(m²) each.
///
/// ```
/// use covary::{prelude::*, sparse::SparseGp};
///
/// let x: Vec<f64> = (0..200).map(|i| f64::from(i) / 20.0).collect();
/// let y: Vec<f64> = x.iter().map(|x| x.sin()).collect();
/// let gp = Gp::new(Rbf::new(1.0)).with_noise_variance(0.01);
/// let (exact, sparse) = (gp.condition(&x, &y)?, SparseGp::new(gp, 16).condition(&x, &y)?);
/// println!("{sparse}");
/// assert!((sparse.lower_bound()..sparse.upper_bound()).contains(&exact.log_marginal_likelihood()));
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct SparsePosterior {
    model: SparseGp,
    pub(super) summary: Summary,
    function: LatentFunction,
    bounds: [f64; 2],
    /// The known noise to expect of a new row.
    typical_noise: OnceLock<f64>,
    pub(super) report: Option<FitReport>,
    /// It has no members, which would each need their own sums.
    pub(super) doubt: Option<Ensemble<LatentFunction>>,
}

impl SparseGp {
    /// The posterior with the values as written. The rows are read a few thousand at a time, and none
    /// is kept.
    ///
    /// # Errors
    /// As [`summarize`](Self::summarize) and [`Summary::posterior`].
    pub fn condition(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
    ) -> Result<SparsePosterior> {
        SparsePosterior::new(self.summarize(x, y)?)
    }

    /// The [lower bound](SparsePosterior::lower_bound) with the values as written, and its derivative
    /// by each item of [`Gp::params`], with the inducing points held.
    ///
    /// # Errors
    /// As [`condition`](Self::condition).
    pub fn lower_bound_and_gradient(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
    ) -> Result<(f64, DVector<f64>)> {
        let summary = self.summarize(x, y)?;
        let solved = summary.sums.solve()?;
        let mut gradient = Gradient::new(summary.inducing(), &summary.sums, &solved, false)?;
        for chunk in Observations::chunks(x, y) {
            summary.with_rows(&chunk?, |rows| gradient.add(rows, 1.0))?;
        }
        let gradient = self.gp.table.gather(&gradient.slopes.slots);
        ensure_finite("the bound's gradient", &gradient)
            .map(|()| (solved.lower_bound, gradient.into()))
    }
}

impl Summary {
    /// The posterior given those rows, in O(m³).
    ///
    /// # Errors
    /// If the noise is too small for the sums to be solved.
    pub fn posterior(&self) -> Result<SparsePosterior> {
        SparsePosterior::new(self.clone())
    }
}

impl SparsePosterior {
    pub(super) fn new(summary: Summary) -> Result<Self> {
        let (solved, factor) = (summary.sums.solve()?, Cholesky::clone(&summary.factor));
        let bounds = [solved.lower_bound, summary.sums.upper_bound(&solved)?];
        let count = solved.mixing.ncols() - 1;
        let trend = summary.features.clone().map(|features| Trend {
            features,
            coefficients: -solved.mixing.column(0).rows(1, count),
            spread: solved.mixing.view((1, 1), (count, count)).into(),
        });
        let (solved, prior) = (
            Solved::of_inducing_points(factor, &solved.precision, solved.means),
            summary.prior.clone(),
        );
        let mean = summary.inducing().values.mean;
        Ok(Self {
            model: SparseGp::at(prior.gp.clone(), &prior.points),
            typical_noise: summary
                .sums
                .known_noise
                .typical(summary.rows() as f64, prior.gp.values().noise_variance)
                .into(),
            summary,
            function: LatentFunction {
                trend: trend.map(Arc::new),
                ..LatentFunction::new(prior, solved, mean)
            },
            bounds,
            report: None,
            doubt: None,
        })
    }

    /// The prior, with any fitted values in it.
    pub fn gp(&self) -> &Gp {
        &self.summary.prior.gp
    }

    /// The inducing points, a row each.
    pub fn inducing_points(&self) -> &DMatrix<f64> {
        &self.summary.prior.points
    }

    /// The model with these values and these points, with which to summarise other shards.
    pub fn model(&self) -> &SparseGp {
        &self.model
    }

    /// What it keeps of the data.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// A lower bound on the exact model's log marginal likelihood. It falls short by the
    /// Kullback–Leibler divergence from this posterior to the exact one.
    pub fn lower_bound(&self) -> f64 {
        self.bounds[0]
    }

    /// An upper bound on the same. A gap of a few units shows that the inducing points are enough
    /// for these parameter values. A wide one shows little, since this bound is loose until they nearly are.
    pub fn upper_bound(&self) -> f64 {
        self.bounds[1]
    }

    model_methods!(fit_report);

    /// The posterior of a trend's coefficients, as in [`Posterior::mean_coefficients`](crate::Posterior::mean_coefficients).
    ///
    /// # Errors
    /// If the mean has no basis, or a coefficient is beyond the range of `f64`.
    pub fn mean_coefficients(&self) -> Result<JointPrediction> {
        Trend::coefficients_of(
            self.function.trend.as_deref(),
            self.doubt.as_ref().map(|all| &all.doubt),
            [].into_iter(),
        )
    }

    /// The same with the fitted values taken as known, as in [`Posterior::plug_in`](crate::Posterior::plug_in).
    ///
    /// # Errors
    /// None for this model. Those that must condition afresh can pass the memory limit.
    pub fn plug_in(&self) -> Result<Self> {
        Ok(Self { doubt: None, ..self.clone() })
    }

    /// Adds rows, with the parameters and the inducing points as they are. Each call also costs O(m³),
    /// so for a stream [`update`](Summary::update) a summary, and take its posterior when you need one.
    ///
    /// # Errors
    /// As [`SparseGp::condition`]. The model is then as it was.
    pub fn update(
        &mut self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
    ) -> Result<()> {
        let mut summary = self.summary.clone();
        summary.update(x, y)?;
        Self::new(summary).map(|updated| *self = Self { doubt: self.doubt.take(), ..updated })
    }
}

impl sealed::Process for SparsePosterior {
    fn predictor(&self, x: Points<'_>) -> Result<Predictor<'_>> {
        static NO_ROWS: Vec<f64> = Vec::new();
        let noise_variance = Some(self.gp().values().noise_variance);
        let known_noise = Some((&NO_ROWS as _, &self.typical_noise));
        let members = self.doubt.as_ref().map(|ensemble| ensemble as &dyn Members);
        Ok(Predictor { noise_variance, known_noise, members, ..self.function.predictor(x)? })
    }

    fn shared(&self) -> Arc<dyn Process> {
        Arc::new(self.clone())
    }
}

/// The kernel's formula, the bounds, a table of the parameters and any warnings.
impl fmt::Display for SparsePosterior {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rows, points) = (self.summary.rows(), self.inducing_points().nrows());
        writeln!(f, "Sparse Gaussian process posterior (rows: {rows}, inducing points: {points})")?;
        self.gp().describe(f)?;
        writeln!(
            f,
            "log marginal likelihood: from {:.4} to {:.4}",
            self.bounds[0], self.bounds[1]
        )?;
        let trend = self.function.trend.as_ref().zip(self.mean_coefficients().ok());
        trend.iter().try_for_each(|(trend, coefficients)| trend.describe(coefficients, f))?;
        fit::ParamTable::new(self.gp().params(), self.fit_report()).fmt(f)
    }
}
