//! Regression as a model for `fit`.

use super::covariance::{Covariance, Gram};
use super::dense::Dense;
use super::jitter::LARGEST_MISS;
use super::line::{Dynamics, Line, ROUNDING_ROWS, Timeline};
use super::objectives::{self, Derivatives};
use super::precision::Precision;
use super::prior::Values;
use super::solver::Solver;
use super::{Gp, Posterior, residuals};
use crate::Result;
use crate::data::Observations;
use crate::fit::{self, FitOptions, Model, Objective, Request, Warning};
use crate::kernels::BoxedKernel;
use crate::linalg::memory;
use crate::optimize::{Evaluation, Slopes};
use crate::params::{Param, Role, Table, Tabulated};
use nalgebra::{DMatrix, DVector};
use std::sync::Arc;

/// The fraction of the prior variance that a search on `n` rows adds to the noise.
///
/// Noise-free targets drive the noise to zero and the matrix to singularity. This keeps every
/// trial far enough from it that the likelihood is smooth, and not a staircase of rounding.
pub(crate) fn nugget(n: usize) -> f64 {
    64.0 * n as f64 * f64::EPSILON
}

pub(super) fn fit(gp: &Gp, data: Observations, options: &FitOptions<'_>) -> Result<Posterior> {
    gp.check_data(&data)?;
    check_memory(gp, &data, options.objective())?;
    let copies = data.copies();
    let distinct = data.skipping(&copies);
    let gp = gp.centred_on(distinct.points());
    let fit::Found { values, mut report } = search(&gp, &distinct, options)?;
    let fitted = gp.with_values(&values);
    let data = Arc::new(
        match report.name_copies(&copies, &data.rows, fitted.params(), data.has_known_noise()) {
            true => distinct.into_owned(),
            false => data,
        },
    );
    let mut posterior = fit::conditioned(&*gp, values, |gp| Posterior::new(gp, data.clone()))?;
    if options.objective() == Objective::LeaveOneOut {
        // If no trial had a value, this says why.
        posterior.leave_one_out()?;
    }
    residuals::examine(&posterior, &mut report)?;
    posterior.report = Some(report);
    Ok(posterior)
}

/// Refuses a fit that would not have room, from its search to its examination. Returns the bytes of
/// one evaluation, and the dynamics if it is to use the state-space solver.
fn check_memory(
    gp: &Gp,
    data: &Observations,
    objective: Objective,
) -> Result<(f64, Option<Dynamics>)> {
    let (n, limit) = (data.len(), gp.memory_limit);
    let triangles = if objective == Objective::LeaveOneOut { 4.0 } else { 2.0 };
    let dynamics = Dynamics::if_faster(gp.values().kernel, data.points());
    let dynamics = dynamics.filter(|_| objective == Objective::MarginalLikelihood);
    let of_basis = gp.mean.working_size(data)?;
    let bytes = match &dynamics {
        Some(dynamics) => {
            let search = dynamics.gradient_size(n);
            dynamics.check_memory(n, 4.0 * data.size() + 2.0 * of_basis + search, limit)?
        }
        None => Dense::check_fit_memory(triangles, data, gp.table.owners().len(), of_basis, limit)
            .map_err(|error| super::dense::with_ways_on(error, data.x.ncols()))?,
    };
    Ok((bytes, dynamics))
}

/// The best values, with no posterior.
pub(crate) fn search(gp: &Gp, data: &Observations, options: &FitOptions<'_>) -> Result<fit::Found> {
    gp.check_data(data)?;
    let (objective, limit) = (options.objective(), gp.memory_limit);
    let (bytes, dynamics) = check_memory(gp, data, objective)?;
    let most_at_once = memory::most_at_once(bytes, limit);
    let timeline = dynamics.map(|_| Timeline::new(data.x.as_slice()).into());
    let mut model =
        Regression { gp, data: data.clone(), timeline, basis: None, objective, most_at_once };
    if gp.mean.constant().is_none() {
        let centred = gp.mean.centre(data, limit)?;
        (model.data.y, model.basis) = (centred.targets, centred.design.map(|design| design.values));
    }
    let fit::Found { values, mut report } = fit::search(&model, options)?;
    if model.is_blurred_by_nugget(&values) && !report.warnings().contains(&Warning::ConstantTargets)
    {
        report.blame_precision(model.open_noise().map(|(index, _)| index));
    }
    Ok(fit::Found { values, report })
}

struct Regression<'a> {
    gp: &'a Gp,
    /// With any mean but a constant already taken from the targets.
    data: Observations,
    /// For the state-space solver.
    timeline: Option<Arc<Timeline>>,
    basis: Option<DMatrix<f64>>,
    objective: Objective,
    most_at_once: usize,
}

/// One trial's solver, which has the nugget in it.
struct Solved {
    solver: Solver,
    /// How far it moved a mean that has a closed form.
    mean_shift: f64,
    /// For leave-one-out.
    precision: Option<Precision>,
}

impl Regression<'_> {
    fn nugget(&self) -> f64 {
        nugget(if self.timeline.is_some() { ROUNDING_ROWS } else { self.data.len() })
    }

    /// The index of the noise variance and its bounds, if the search may raise it by the nugget.
    fn open_noise(&self) -> Option<(usize, (f64, f64))> {
        let index = self.gp.unshared(Role::Noise)?;
        Some((index, self.gp.params()[index].bounds().unwrap_or((0.0, f64::MAX))))
    }

    /// The mean nugget and the noise variance, given a value for each parameter.
    fn nugget_and_noise(&self, values: &[f64]) -> (f64, f64) {
        let slots = self.gp.table.spread(values);
        let values = self.gp.values_from(&slots);
        let variances = Gram { kernel: values.kernel, points: self.data.points() }.diagonal();
        (self.nugget() * DVector::from(variances).mean().max(0.0), values.noise_variance)
    }

    /// Whether the nugget is most of the noise, and large enough to hide detail in the targets.
    fn is_blurred_by_nugget(&self, values: &[f64]) -> bool {
        let ((nugget, noise), y) = (self.nugget_and_noise(values), &self.data.y);
        let known = self.data.known_noise.iter().copied().fold(f64::INFINITY, f64::min);
        nugget > 0.5 * (noise + known)
            && nugget > 1e-5 * y.add_scalar(-y.mean()).norm_squared() / y.len() as f64
    }

    fn solve(&self, values: Values<'_>) -> Result<Option<Solved>> {
        let gram = Gram { kernel: values.kernel, points: self.data.points() };
        let nuggets = DVector::from(gram.diagonal()) * self.nugget();
        let noise: Vec<f64> = nuggets
            .iter()
            .zip(&self.data.known_noise)
            .map(|(nugget, known)| values.noise_variance + known + nugget)
            .collect();
        let centred = self.data.y.add_scalar(-values.mean);
        let basis = self.basis.as_ref();
        let solver = match self
            .timeline
            .as_ref()
            .and_then(|timeline| Some((Dynamics::of(values.kernel)?, timeline.clone())))
        {
            Some((dynamics, timeline)) => Line::new(dynamics, timeline, noise, &centred, basis)?
                .map(|line| Solver::Line(line.into())),
            None => {
                Dense::new(&gram, &noise, &centred, basis)?.map(|dense| Solver::Dense(dense.into()))
            }
        };
        let Ok(mut solver) = solver else { return Ok(None) };
        let precision = solver
            .dense()
            .filter(|_| self.objective == Objective::LeaveOneOut)
            .map(Precision::new)
            .transpose()?;
        let mut shift = 0.0;
        if self.has_plain_mean() {
            shift = match &precision {
                None => solver.best_mean_shift(),
                Some(precision) => objectives::leave_one_out_mean_shift(&solver, precision),
            };
            solver.set_targets(centred.add_scalar(-shift));
        }

        // Where the user has capped the noise, the nugget is jitter, and may not do its work.
        let is_jitter = nuggets.max() > self.open_noise().map_or(0.0, |(_, (_, upper))| upper);
        let sizes = [centred.add_scalar(-shift).amax(), centred.max() - centred.min()];
        let tolerance =
            0.5 * LARGEST_MISS * if sizes[1] > 0.0 { sizes[0].min(sizes[1]) } else { sizes[0] };
        let is_missed = is_jitter && nuggets.component_mul(solver.weights()).amax() > tolerance;
        // A variance that dwarfs the noise costs nothing where a trend absorbs it, but rounding in Σ α·k
        // would then spoil the dense solver's means.
        let rounding =
            32.0 * f64::EPSILON * nuggets.max() / self.nugget() * solver.weights().norm();
        let is_rounded = solver.dense().is_some() && rounding > LARGEST_MISS * sizes[0];
        Ok((solver.is_finite() && !is_missed && !is_rounded).then_some(Solved {
            solver,
            mean_shift: shift,
            precision,
        }))
    }

    /// Whether the mean is free of any constraint. Its best value can lie thousands of the targets'
    /// spreads away, as under a linear kernel on calendar years, and no search would walk there.
    fn has_plain_mean(&self) -> bool {
        self.gp.mean.constant().is_some_and(Param::is_plain)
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
        let basis = self.basis.as_ref().map(|basis| basis.select_rows(rows));
        let data = self.data.select(rows);
        let timeline = self.timeline.as_ref().map(|_| Timeline::new(data.x.as_slice()).into());
        Self { data, timeline, basis, ..*self }
    }

    fn flops_per_row(&self) -> Option<f64> {
        self.timeline
            .as_ref()
            .and(Dynamics::of(self.gp.values().kernel))
            .map(|dynamics| 8.0 * dynamics.flops_per_row())
    }

    fn residuals(&self, values: &[f64]) -> Result<DVector<f64>> {
        let solved = self.solve(self.gp.values_from(&self.gp.table.spread(values)))?;
        Ok(solved.map_or_else(|| self.data.y.clone(), |solved| solved.solver.weights().clone()))
    }

    /// Moves the nugget into the noise, unless that would only nudge it off the user's lower bound.
    fn settle(&self, values: &mut [f64]) {
        let Some((index, (lower, upper))) = self.open_noise() else { return };
        let (nugget, noise) = self.nugget_and_noise(values);
        if noise > lower || nugget > 0.01 * lower {
            values[index] = (noise + nugget).min(upper);
        }
    }

    fn evaluate(&self, request: &Request<'_>) -> Result<Option<Evaluation>> {
        let values = self.gp.values_from(request.slots);
        let Some(Solved { solver, mean_shift, precision }) = self.solve(values)? else {
            return Ok(None);
        };
        let value = match &precision {
            None => solver.solution.terms.total(),
            Some(precision) => objectives::leave_one_out(&solver, precision),
        };
        let solved_mean =
            request.directions.last().copied().flatten().filter(|_| self.has_plain_mean());
        let mut evaluation = request.answer(value, || {
            let gram = Gram { kernel: values.kernel, points: self.data.points() };
            let derivatives = match solver.dense().zip(precision.as_ref()) {
                None => solver.derivatives(&gram, self.nugget(), true)?,
                Some((dense, precision)) => {
                    Derivatives::of_leave_one_out(dense, precision, &gram, self.nugget())?
                }
            };
            let mut gradient = request.project(&derivatives.gradient);
            let mut curvature = derivatives.average_information(&solver, request)?;
            if let Some((mean, _)) = solved_mean {
                // The search is to leave the mean alone. Its own curvature stays, for its standard
                // error.
                let own = curvature[(mean, mean)];
                curvature.fill_row(mean, 0.0);
                curvature.fill_column(mean, 0.0);
                (gradient[mean], curvature[(mean, mean)]) = (0.0, own);
            }
            Ok(Slopes { gradient, curvature, resolution: derivatives.resolution(value) })
        })?;
        if let (Some(evaluation), Some((mean, rate))) = (&mut evaluation, solved_mean) {
            evaluation.shift[mean] = mean_shift / rate;
        }
        Ok(evaluation)
    }
}
