//! Regression as a model for `fit`.

use super::{Gp, Posterior, Values};
use crate::Result;
use crate::data::{Inputs, Observations, Outputs};
use crate::fit::{
    self, Breadth, Doubt, FitOptions, FitReport, HeldOut, Hints, Learned, Model, Objective, Replan,
    Request, Warning,
};
use crate::inference::GaussianLikelihood;
use crate::kernels::Matern;
use crate::numeric::{Evaluation, vector};
use crate::params::{NamedParam, Param, Role, Tabulated};
use crate::solver::{Covariance, Effort, Gram, LARGEST_MISS, Plan, Precision, Solved};
use nalgebra::{DMatrix, DVector};
use std::sync::Arc;

impl Gp {
    /// The posterior at the parameters that maximise the marginal likelihood, times any priors.
    ///
    /// The data can be in any units, and the values written need not be good. The [`fit`](crate::fit)
    /// module describes the search, and [`Posterior::fit_report`] says how it went. Its error bars
    /// include the uncertainty about those parameters, which [`Posterior::plug_in`] leaves out.
    ///
    /// # Errors
    /// As [`condition`](Self::condition), and if there are no points or more than 1,024 free
    /// parameters.
    pub fn fit(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
    ) -> Result<Posterior> {
        self.fit_with(x, y, FitOptions::new())
    }

    /// [`fit`](Self::fit), with options.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), and if a limit in the options is 0.
    pub fn fit_with(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
        options: FitOptions<'_>,
    ) -> Result<Posterior> {
        self.fit_to(Observations::new(x, y)?, &options)
    }

    /// The same model with a prior on each parameter that `fit` would learn and that has none.
    ///
    /// The priors are wide, and scaled from the data. Those of positive parameters are log-normal, with the
    /// mode below a typical value and the median as far above it. For a length scale that value is a third of
    /// the points' span, times the number of columns. For a variance it is the targets' variance, and for the
    /// noise a fiftieth of that.
    ///
    /// Under them `fit` finds a mode that is never at zero or infinity, which often predicts better
    /// when the columns are many for the rows.
    ///
    /// ```
    /// use covary::prelude::*;
    ///
    /// let (x, y) = ([0.0, 1.0, 2.0, 3.0, 4.0], [0.0, 0.8, 0.9, 0.1, -0.8]);
    /// let gp = Gp::new(Matern::new(1.0)).with_default_priors(&x, &y)?;
    /// assert!(gp.params().iter().all(|param| param.prior().is_some()));
    /// println!("{}", gp.fit(&x, &y)?);
    /// # Ok::<(), covary::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the data or a parameter is invalid, or there are no points.
    pub fn with_default_priors(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
    ) -> Result<Self> {
        self.with_priors_for(&Observations::new(x, y)?, |_| true)
    }

    /// The same for the `chosen` parameters.
    pub(crate) fn with_priors_for(
        &self,
        data: &Observations,
        chosen: impl Fn(&NamedParam) -> bool,
    ) -> Result<Self> {
        self.check_data(data)?;
        fit::ensure_points(data.len())?;
        let mut gp = self.centred_on(data.points()).into_owned();
        let priors =
            // The priors need no solve, so the model is given a solver that there is room for.
            fit::default_priors(&Regression::new(&gp, data, Objective::MarginalLikelihood, Some(1))?)?;
        let table = gp.table.clone();
        for (slot, &owner) in gp.slots_mut().zip(table.owners()) {
            let own =
                priors.iter().find(|(param, _)| *param == owner && chosen(&table.params()[owner]));
            own.into_iter().for_each(|(_, prior)| slot.prior = Some(prior.clone()));
        }
        Ok(gp.tabulated())
    }

    pub(crate) fn fit_to(&self, data: Observations, options: &FitOptions<'_>) -> Result<Posterior> {
        fit(self, None, data, options)
    }

    /// By Vecchia's approximation, if it has `neighbors`.
    pub(crate) fn fit_near(
        &self,
        neighbors: Option<usize>,
        data: Observations,
        options: &FitOptions<'_>,
    ) -> Result<Posterior> {
        fit(self, neighbors, data, options)
    }
}

fn fit(
    gp: &Gp,
    neighbors: Option<usize>,
    data: Observations,
    options: &FitOptions<'_>,
) -> Result<Posterior> {
    neighbors.map_or(Ok(()), |_| options.ensure_likelihood("Vecchia's approximation"))?;
    let options = &options.timed();
    gp.check_data(&data)?;
    check_memory(gp, &data, options.objective(), &plan(gp, &data, options.objective(), neighbors))?;
    let copies = data.copies();
    let distinct = data.skipping(&copies);
    let gp = gp.centred_on(distinct.points());
    let fit::Found { values, mut report } = search_with(&gp, neighbors, &distinct, options)?;
    let fitted = gp.with_values(&values);
    let data = Arc::new(
        match report.name_copies(&copies, &data.rows, fitted.params(), data.has_known_noise()) {
            true => distinct.into_owned(),
            false => data,
        },
    );
    let mut posterior = fit::conditioned(&*gp, values, |gp| {
        Posterior::with_neighbors(gp, neighbors, data.clone())
    })?;
    if options.objective() == Objective::LeaveOneOut {
        // If no trial had a value, this says why.
        posterior.leave_one_out()?;
    }
    let held_out = posterior.held_out()?;
    if options.carries_doubt() {
        posterior = with_doubt(posterior, &held_out, &mut report, options)?;
    }
    let is_busy = held_out.freedom() > held_out.len() as f64 / ROWS_PER_FREEDOM;
    let further = options.further(&report, 2, 4).filter(|_| is_busy && options.carries_doubt());
    posterior.examine(&mut report, &held_out, || {
        further.is_some_and(|options| lacks_a_rough_term(&posterior, options).unwrap_or(false))
    })?;
    report.weigh_neighbors(&*posterior.solved().factor)?;
    posterior.report = Some(report);
    Ok(posterior)
}

/// Adds the doubt about the values that were fitted.
fn with_doubt(
    posterior: Posterior,
    held_out: &HeldOut,
    report: &mut FitReport,
    options: &FitOptions<'_>,
) -> Result<Posterior> {
    let (gp, data) = (posterior.gp.without_level().into_owned(), posterior.data().clone());
    let learned = Learned::new(gp.params(), report);
    if fit::needs_draws(data.len(), learned.total()) {
        let distinct = data.skipping(&data.copies());
        let model =
            Regression::new(&gp, &distinct, Objective::MarginalLikelihood, posterior.neighbors)?;
        let fitted = Vec::from_iter(gp.params().iter().map(NamedParam::value));
        let draws = fit::draws(&model, &fitted, Breadth::Vague, report, options)?;
        if !draws.is_empty() {
            return posterior.with_draws(draws, held_out.clone(), learned);
        }
    }
    let doubt = Doubt::of_many_rows(std::slice::from_ref(held_out), learned);
    let Solved { factor, solution } = &**posterior.solved();
    let scores =
        factor.predictions().map_or(Ok(Vec::new()), |own| own.held_out_scores(solution))?;
    posterior.with_doubt(doubt.holding(&scores).with_periods(gp.params(), report))
}

/// A kernel that has taken up correlated noise spends a degree of freedom on fewer rows than this.
const ROWS_PER_FREEDOM: f64 = 12.0;
/// The rows on which that is tested, and the nats by which a rough term must do better.
const STRETCH: usize = 200;
const ROUGH_MARGIN: f64 = 5.0;

/// Whether the start of a series is much likelier with autoregressive noise. A kernel can follow such noise by
/// giving up its long scales, and then leaves no trace of it in the residuals.
fn lacks_a_rough_term(posterior: &Posterior, options: FitOptions<'_>) -> Result<bool> {
    let (gp, data) = (&posterior.gp, &posterior.data());
    if data.x.ncols() > 1 || gp.kernel().tree().size > 1 {
        return Ok(false);
    }
    let mut rows = Vec::from_iter(0..data.len());
    rows.select_nth_unstable_by(STRETCH.min(data.len()) - 1, |&a, &b| {
        data.x[a].total_cmp(&data.x[b])
    });
    rows.truncate(STRETCH);
    rows.sort_unstable();
    let stretch = data.select(&rows);
    let height = |gp: &Gp, options| {
        let report = search(gp, &stretch, &options)?.report;
        Ok(report.optima().first().map_or(f64::NAN, |best| best.objective() + best.log_prior()))
    };
    let spacing = (stretch.x.max() - stretch.x.min()) / rows.len() as f64;
    let rough = gp.with_kernel(gp.kernel().clone() + Matern::new(4.0 * spacing).with_nu(0.5));
    Ok(height(&rough, options.clone())? > height(gp, options.localised())? + ROUGH_MARGIN)
}

fn plan(gp: &Gp, data: &Observations, objective: Objective, neighbors: Option<usize>) -> Plan {
    match objective {
        Objective::MarginalLikelihood => gp.plan_with(neighbors, data),
        Objective::LeaveOneOut => Plan::unstructured(data.len(), gp.memory_limit),
    }
    .of_regression(data.x.ncols())
}

/// Refuses a fit that would not have room, from its search to its examination. Returns how many
/// evaluations may run at once.
fn check_memory(gp: &Gp, data: &Observations, objective: Objective, plan: &Plan) -> Result<usize> {
    let factors = if objective == Objective::LeaveOneOut { 3.0 } else { 1.0 };
    let more = 3.0 * data.size() + 2.0 * gp.mean.working_size(data)?;
    plan.check_search_memory(factors, gp.table.owners().len(), more)
}

/// The best values, with no posterior.
pub(crate) fn search(gp: &Gp, data: &Observations, options: &FitOptions<'_>) -> Result<fit::Found> {
    search_with(gp, None, data, options)
}

fn search_with(
    gp: &Gp,
    neighbors: Option<usize>,
    data: &Observations,
    options: &FitOptions<'_>,
) -> Result<fit::Found> {
    gp.check_data(data)?;
    let model = Regression::new(gp, data, options.objective(), neighbors)?;
    let fit::Found { values, mut report } = fit::search(&model, options)?;
    if model.is_blurred_by_jitter(&values) && !report.warnings().contains(&Warning::ConstantTargets)
    {
        report.blame_precision(model.open_noise().map(|(index, _)| index));
    }
    Ok(fit::Found { values, report })
}

struct Regression<'a> {
    gp: &'a Gp,
    /// With any mean but a constant already taken from the targets.
    data: Observations,
    plan: Plan,
    basis: Option<DMatrix<f64>>,
    objective: Objective,
    neighbors: Option<usize>,
    most_at_once: usize,
}

struct RegressionTrial<'a> {
    likelihood: GaussianLikelihood<'a>,
    /// How far it moved a mean that has a closed form.
    mean_shift: f64,
    /// For leave-one-out.
    precision: Option<Precision>,
}

impl<'a> Regression<'a> {
    fn new(
        gp: &'a Gp,
        data: &Observations,
        objective: Objective,
        neighbors: Option<usize>,
    ) -> Result<Self> {
        let plan = plan(gp, data, objective, neighbors);
        let most_at_once = check_memory(gp, data, objective, &plan)?;
        let mut model =
            Self { gp, data: data.clone(), plan, basis: None, objective, neighbors, most_at_once };
        if gp.mean.constant().is_none() {
            let centred = gp.mean.centre(data, gp.memory_limit)?;
            (model.data.y, model.basis) =
                (centred.targets, centred.design.map(|design| design.values));
        }
        Ok(model)
    }
}

impl Regression<'_> {
    fn gram<'a>(&'a self, slots: &'a [f64]) -> Gram<'a> {
        Gram { kernel: self.gp.kernel().term(slots), points: self.data.points() }
    }

    /// The index of the noise variance and its bounds, if the search may raise it by the jitter.
    fn open_noise(&self) -> Option<(usize, (f64, f64))> {
        let index = self.gp.unshared(Role::Noise)?;
        Some((index, self.gp.params()[index].bounds().unwrap_or((0.0, f64::MAX))))
    }

    /// The mean jitter and the noise variance, given a value for each parameter.
    fn jitter_and_noise(&self, values: &[f64]) -> (f64, f64) {
        let slots = self.gp.table.spread(values);
        (
            self.plan.search_jitter() * DVector::from(self.gram(&slots).diagonal()).mean().max(0.0),
            self.gp.values_from(&slots).noise_variance,
        )
    }

    /// Whether the jitter is most of the noise, and large enough to hide detail in the targets.
    fn is_blurred_by_jitter(&self, values: &[f64]) -> bool {
        let ((jitter, noise), y) = (self.jitter_and_noise(values), &self.data.y);
        let known = self.data.known_noise.iter().copied().fold(f64::INFINITY, f64::min);
        jitter > 0.5 * (noise + known)
            && jitter > 1e-5 * y.add_scalar(-y.mean()).norm_squared() / y.len() as f64
    }

    fn solve<'a>(
        &self,
        gram: &'a Gram<'a>,
        values: Values<'_>,
    ) -> Result<Option<RegressionTrial<'a>>> {
        let (fraction, y) = (self.plan.search_jitter(), &self.data.y);
        let noise = |row: usize| values.noise_variance + self.data.known_noise[row];
        let centred = y.add_scalar(-values.mean).data.into();
        let Some(mut likelihood) = GaussianLikelihood::new(
            &self.plan,
            gram,
            fraction,
            noise,
            centred,
            self.basis.as_ref(),
        )?
        else {
            return Ok(None);
        };
        let precision = match self.objective {
            Objective::LeaveOneOut => {
                Precision::new(&likelihood.solved, 0.0, self.gp.memory_limit)?
            }
            Objective::MarginalLikelihood => None,
        };
        let mean_shift = match &precision {
            _ if !self.has_plain_mean() => 0.0,
            None => likelihood.remove_means(|_| true)[0],
            Some(precision) => {
                let (shift, ones) =
                    (precision.mean_shift(&likelihood.solved), likelihood.whitened_ones());
                likelihood.change_targets(|_, targets| {
                    vector::add_scaled(targets, -shift, ones.as_slice())
                });
                shift
            }
        };

        // Where the user has capped the noise, jitter cannot become part of it, and may not do its work.
        let (weights, jitter) = (likelihood.solved.weights(), likelihood.largest_jitter);
        let is_capped = jitter > self.open_noise().map_or(0.0, |(_, (_, upper))| upper);
        let (least, most, mean) = (y.min(), y.max(), values.mean + mean_shift);
        let size = (most - mean).max(mean - least);
        let tolerance =
            0.5 * LARGEST_MISS * if most > least { size.min(most - least) } else { size };
        let is_missed = is_capped
            && fraction * DVector::from(gram.diagonal()).component_mul(weights).amax() > tolerance;
        // A variance that dwarfs the noise costs nothing where a trend absorbs it, but rounding in Σ α·k
        // would then spoil the means.
        let is_rounded = 8.0 * self.plan.cost.cancellation * jitter / fraction * weights.norm()
            > LARGEST_MISS * size;
        let is_sound = likelihood.solved.is_finite() && !is_missed && !is_rounded;
        Ok(is_sound.then_some(RegressionTrial { likelihood, mean_shift, precision }))
    }

    /// Whether the mean is free of any constraint. Its best value can lie thousands of the targets'
    /// spreads away, as under a linear kernel on calendar years, and no search would walk there.
    fn has_plain_mean(&self) -> bool {
        self.gp.mean.constant().is_some_and(Param::is_plain)
    }
}

impl Model for Regression<'_> {
    fn hints(&self) -> Hints<'_> {
        Hints::of_regression(&self.gp.table, self.gp.kernel().tree(), &self.data, self.most_at_once)
    }

    fn effort(&self) -> Effort {
        self.plan.cost.effort
    }

    fn subset(&self, rows: &[usize]) -> Self {
        let (data, basis) =
            (self.data.select(rows), self.basis.as_ref().map(|basis| basis.select_rows(rows)));
        Self { plan: plan(self.gp, &data, self.objective, self.neighbors), data, basis, ..*self }
    }

    fn plan(&self) -> Option<&Plan> {
        Some(&self.plan)
    }

    fn replanned(&self, values: &[f64], change: Replan) -> Option<Self> {
        let plan = change(&self.plan, self.gram(&self.gp.table.spread(values)))?;
        Some(Self { plan, data: self.data.clone(), basis: self.basis.clone(), ..*self })
    }

    fn sketched(&self) -> Option<Self> {
        let plan = self.plan.sketched(self.gp.params().len());
        let plan = plan.filter(|_| self.objective == Objective::MarginalLikelihood)?;
        Some(Self { plan, data: self.data.clone(), basis: self.basis.clone(), ..*self })
    }

    fn residuals(&self, values: &[f64], warm: &[f64]) -> Result<Option<DVector<f64>>> {
        if !warm.is_empty() {
            return Ok(Some(DVector::from_column_slice(warm)));
        }
        let slots = self.gp.table.spread(values);
        let gram = self.gram(&slots);
        Ok(self
            .solve(&gram, self.gp.values_from(&slots))?
            .map(|trial| trial.likelihood.solved.weights().clone()))
    }

    /// Moves the jitter into the noise, unless that would only nudge it off the user's lower bound.
    fn fold_jitter_into_noise(&self, values: &mut [f64]) {
        let Some((index, (lower, upper))) = self.open_noise() else { return };
        let (jitter, noise) = self.jitter_and_noise(values);
        if noise > lower || jitter > 0.01 * lower {
            values[index] = (noise + jitter).min(upper);
        }
    }

    fn evaluate(&self, request: &Request<'_>) -> Result<Option<Evaluation>> {
        let gram = self.gram(request.slots);
        let Some(RegressionTrial { likelihood, mean_shift, precision }) =
            self.solve(&gram, self.gp.values_from(request.slots))?
        else {
            return Ok(None);
        };
        let (solved, n) = (&likelihood.solved, self.data.len());
        let value = precision
            .as_ref()
            .map_or(likelihood.value(), |precision| precision.leave_one_out(solved));
        let mean = request.directions.get(gram.slots() + 1).copied().flatten();
        let solved_mean = mean.filter(|_| self.has_plain_mean());
        let mut evaluation = request.answer(value, || {
            let derivatives = match &precision {
                None => likelihood.derivatives(solved.weights())?,
                Some(precision) => {
                    precision.derivatives(solved, &gram, self.plan.search_jitter())?
                }
            };
            let ones = vec![1.0; n];
            let vectors = derivatives.columns(solved.weights().as_slice()).chain([&ones[..]]);
            let mut slopes = request.slopes(
                solved,
                &derivatives.gradient,
                request.project_vectors(n, vectors)?,
                derivatives.resolution(value),
            );
            if let Some((mean, _)) = mean {
                // Its own information is 1ᵀP1. If it is solved for, the search is to leave it alone, and that
                // stays for its standard error.
                let own = 2.0 * slopes.curvature[(mean, mean)];
                if solved_mean.is_some() {
                    slopes.curvature.fill_row(mean, 0.0);
                    slopes.curvature.fill_column(mean, 0.0);
                    slopes.gradient[mean] = 0.0;
                }
                slopes.curvature[(mean, mean)] = own;
            }
            Ok(slopes)
        })?;
        if let (Some(evaluation), Some((mean, rate))) = (&mut evaluation, solved_mean) {
            evaluation.shift[mean] = mean_shift / rate;
        }
        // Beside a dense factor, α takes no room to keep and long to find again.
        if let (Some(evaluation), Some(_)) = (&mut evaluation, self.plan.probes) {
            evaluation.warm = solved.weights().as_slice().into();
        }
        Ok(evaluation)
    }
}
