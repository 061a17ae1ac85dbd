//! The posterior given values and gradients.

use super::GradientGp;
use super::stack::Stack;
use crate::Result;
use crate::data::{KnownNoise, Observations, QUERY, ensure_columns};
use crate::error::counted;
use crate::fit::{Doubt, Ensemble, FitReport, HeldOut, ParamTable, model_methods};
use crate::gp::predict::Members;
use crate::gp::{Predictor, Process, Trend, sealed};
use crate::kernels::BoxedKernel;
use crate::numeric::{Points, memory};
use crate::params::Tabulated;
use crate::solver::{Covariance, Gram, Plan, Solved, System, Workspace};
use nalgebra::DVector;
use std::fmt;
use std::sync::{Arc, OnceLock};

/// A [`GradientGp`] given data. It is a [`Process`], and prints as a table of its parameters.
///
/// ```
/// use covary::{gradients::GradientGp, prelude::*};
///
/// // Given f(0) = 0 and f′(0) = 1, the mean is x·exp(−x²/2).
/// let posterior = GradientGp::new(Gp::new(Rbf::new(1.0)), 1).condition(&[0.0], &[0.0], &[1.0])?;
/// approx::assert_relative_eq!(posterior.mean_at(&[2.0])?, 2.0 * (-2f64).exp());
/// approx::assert_relative_eq!(posterior.derivative(0)?.mean_at(&[0.0])?, 1.0);
/// # Ok::<(), covary::Error>(())
/// ```
#[derive(Clone)]
pub struct GradientPosterior {
    pub(super) model: GradientGp,
    pub(super) stack: Arc<Stack>,
    /// `None` with no rows.
    solution: Option<Arc<Solution>>,
    log_likelihood: f64,
    pub(super) report: Option<FitReport>,
    pub(super) doubt: Option<Arc<Ensemble<Self>>>,
}

struct Solution {
    kernel: BoxedKernel,
    /// With each derivative taken over its step, and all noise as known.
    directed: Observations,
    steps: Vec<f64>,
    solved: Solved,
    trend: Option<Trend>,
    /// Whether that trend stands in for the constant mean.
    has_level: bool,
    /// Of the values.
    known_noise: Vec<f64>,
    typical_noise: OnceLock<f64>,
}

impl Solution {
    fn new(model: &GradientGp, stack: &Stack, has_level: bool) -> Result<Self> {
        let (n, slots) = (stack.rows.len(), model.table.slot_values());
        let plan = Plan::unstructured(n, model.gp.memory_limit);
        plan.check_memory("conditioning", [0.0, 1.0], model.gp.mean.working_size(&stack.rows)?)?;
        let kernel = model.gp.kernel().with_slopes(model.columns);
        let variances = |x| Gram { kernel: kernel.term(slots), points: Points::of(x) }.diagonal();
        // Jitter and its checks are relative to the largest variance, so each derivative is taken over a step that makes
        // it vary as much as the function does.
        let unit_directions = stack.directed(&vec![1.0; n]);
        let (level, own) =
            (DVector::from(variances(&stack.rows.x)).mean(), variances(&unit_directions));
        let step = |row: usize| {
            let step =
                stack.by[row].map(|_| (level / (own[row] + stack.noise(model, slots, row))).sqrt());
            step.filter(|step| step.is_normal()).unwrap_or(1.0)
        };
        let steps = Vec::from_iter((0..n).map(step));
        let centred = match has_level {
            true => stack.centred(&model.with_gp(model.gp.without_level().into_owned()), &steps)?,
            false => stack.centred(model, &steps)?,
        };
        let directed = Observations {
            x: stack.directed(&steps),
            y: centred.targets.clone(),
            known_noise: (0..n)
                .map(|row| stack.noise(model, slots, row) * steps[row].powi(2))
                .collect(),
            ..stack.rows.clone()
        };
        let system = System::new(
            &plan,
            kernel.term(slots),
            0.0,
            &directed,
            &centred.targets,
            centred.basis(),
        );
        let solved = system.solve()?.0;
        let trend = centred.design.and_then(|design| design.trend(&solved));
        let (known_noise, typical_noise) = (stack.part(None).known_noise, OnceLock::new());
        Ok(Self { kernel, directed, steps, solved, trend, has_level, known_noise, typical_noise })
    }
}

impl GradientPosterior {
    pub(super) fn new(model: GradientGp, stack: Arc<Stack>) -> Result<Self> {
        let solution =
            (stack.rows.len() > 0).then(|| Solution::new(&model, &stack, false)).transpose()?;
        let log_likelihood = solution.as_ref().map_or(0.0, |own| {
            own.solved.log_likelihood() + own.steps.iter().map(|step| step.ln()).sum::<f64>()
        });
        let solution = solution.map(Arc::new);
        Ok(Self { model, stack, solution, log_likelihood, report: None, doubt: None })
    }

    /// The same rows under a `model` whose level is integrated out, if `fit` solves for that.
    fn with_level(&self, model: GradientGp) -> Result<Self> {
        let solution = Solution::new(&model, &self.stack, model.gp.level().is_some())?;
        Ok(Self { model, solution: Some(solution.into()), ..self.clone() })
    }

    pub(super) fn with_doubt(self, doubt: Doubt) -> Result<Self> {
        let (limit, what) = (self.model.gp.memory_limit, "the doubt about the fitted values");
        let size = Plan::unstructured(self.stack.rows.len(), limit).cost.size;
        memory::check_beside(
            what,
            size,
            (doubt.values.len() + 1) as f64 * size,
            limit,
            "use fewer rows",
        )?;
        let ensemble =
            Ensemble::new(doubt, |_, values| self.with_level(self.model.with_values(values)))?;
        Ok(Self { doubt: Some(ensemble.into()), ..self.with_level(self.model.clone())? })
    }

    /// Each row as all the others predict it, in the user's units.
    pub(super) fn held_out(&self) -> Result<HeldOut> {
        let Some(own) = &self.solution else {
            return Ok(HeldOut::new(DVector::zeros(0), DVector::zeros(0), 0.0, &[]));
        };
        let precisions =
            own.solved.precisions(own.solved.factor.inverse_diagonal(&mut Workspace::default())?);
        let noise = |row| self.stack.noise(&self.model, self.model.table.slot_values(), row);
        Ok(HeldOut::new(
            own.solved.weights().map_with_location(|row, _, weight| weight * own.steps[row]),
            precisions.map_with_location(|row, _, precision| precision * own.steps[row].powi(2)),
            0.0,
            &Vec::from_iter((0..own.steps.len()).map(noise)),
        ))
    }

    /// The same with the fitted values taken as known, as in [`Posterior::plug_in`](crate::Posterior::plug_in). It conditions afresh.
    ///
    /// # Errors
    /// If that would pass the memory limit.
    pub fn plug_in(&self) -> Result<Self> {
        Ok(Self {
            report: self.report.clone(),
            ..Self::new(self.model.clone(), self.stack.clone())?
        })
    }

    /// The prior, with any fitted values in it.
    pub fn model(&self) -> &GradientGp {
        &self.model
    }

    /// The log density of the values and the gradients together.
    pub fn log_marginal_likelihood(&self) -> f64 {
        self.log_likelihood
    }

    model_methods!(fit_report);
}

impl sealed::Process for GradientPosterior {
    fn predictor(&self, x: Points<'_>) -> Result<Predictor<'_>> {
        let (gp, columns) = (&self.model.gp, self.model.columns);
        ensure_columns("columns in the query", columns, x.columns())?;
        let Some(own) = &self.solution else { return gp.predictor(x) };
        gp.kernel().check_points(x, QUERY, |row| row)?;
        let evidence = own.solved.at(own.directed.points());
        let plain = Predictor::of_gp(gp, Points::NONE, evidence, own.trend.as_ref())?;
        Ok(Predictor {
            columns,
            kernel: own.kernel.term(self.model.table.slot_values()),
            offset: if own.has_level { 0.0 } else { plain.offset },
            known_noise: Some((&own.known_noise as &dyn KnownNoise, &own.typical_noise)),
            members: self.doubt.as_deref().map(|ensemble| ensemble as &dyn Members),
            ..plain
        })
    }

    fn shared(&self) -> Arc<dyn Process> {
        Arc::new(self.clone())
    }
}

/// The kernel's formula, the likelihood, a table of the parameters and any warnings.
impl fmt::Display for GradientPosterior {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let values = self.stack.range(None).len();
        let slopes = counted(self.stack.rows.len() - values, "derivative");
        writeln!(f, "Gaussian process posterior on {} and {slopes}", counted(values, "value"))?;
        self.model.gp.describe(f)?;
        writeln!(f, "log marginal likelihood: {:.4}", self.log_likelihood)?;
        ParamTable::new(self.model.params(), self.fit_report()).fmt(f)
    }
}

impl fmt::Debug for GradientPosterior {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GradientPosterior")
            .field("model", &self.model)
            .field("rows", &self.stack.rows.len())
            .finish_non_exhaustive()
    }
}
