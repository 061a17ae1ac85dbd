//! Several outputs meet their data.

use super::coupled::{Coupled, Coupling, prefix};
use super::noise::with_shared_noise;
use super::prior::MultiForm;
use super::search::with_search;
use super::{MultiGp, MultiPosterior, independent};
use crate::data::{Inputs, MultiObservations, MultiOutputs, other_rows};
use crate::fit::{
    self, Breadth, Doubt, FitOptions, FitReport, Found, HeldOut, Learned, Residuals, Warning,
};
use crate::gp::{Gp, Posterior};
use crate::numeric::Points;
use crate::params::Tabulated;
use crate::{Error, Result};

impl MultiGp {
    /// The posterior given the table `y` at `x`, with every parameter as written. With no points it is
    /// the prior.
    ///
    /// # Errors
    /// As [`Gp::condition`], and if `y` does not have a column for each output, or a shared kernel is
    /// given known noise.
    pub fn condition(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl MultiOutputs + ?Sized),
    ) -> Result<MultiPosterior> {
        self.form()?;
        MultiPosterior::new(self.clone(), MultiObservations::new(x, y, self.outputs())?, false)
    }

    /// The posterior at the parameters that maximise the marginal likelihood, times any priors. Each
    /// output can be in its own units.
    ///
    /// The outputs' own variances carry the scale of a kernel that they share, so one of its
    /// variances is held as written.
    ///
    /// # Errors
    /// As [`condition`](Self::condition) and [`Gp::fit`], and if an output has no observation, or a fidelity after the first has under three.
    pub fn fit(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl MultiOutputs + ?Sized),
    ) -> Result<MultiPosterior> {
        self.fit_with(x, y, FitOptions::new())
    }

    /// [`fit`](Self::fit), with options. For independent outputs, limits on starts and evaluations
    /// apply to each, and the time limit to all together.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), if a limit is 0, and if outputs that are not independent are to be
    /// fitted by leave-one-out.
    pub fn fit_with(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl MultiOutputs + ?Sized),
        options: FitOptions<'_>,
    ) -> Result<MultiPosterior> {
        self.form()?;
        self.fit_to(MultiObservations::new(x, y, self.outputs())?, &options)
    }

    fn fit_to(&self, data: MultiObservations, options: &FitOptions<'_>) -> Result<MultiPosterior> {
        options.check()?;
        if let Some(output) = (0..data.outputs()).find(|&output| data.observed(output).is_empty()) {
            let reason = "there are no targets to fit; give some, or leave the output out";
            return Err(Error::argument("data", reason).within("output", output));
        }
        match self.form()? {
            MultiForm::Independent(gps) => fit_each(self, gps, data, options),
            MultiForm::Coupled(coupled) => fit_together(self, coupled, data, options),
        }
    }
}

fn fit_each(
    model: &MultiGp,
    gps: &[Gp],
    mut data: MultiObservations,
    options: &FitOptions<'_>,
) -> Result<MultiPosterior> {
    let options = options.parts(gps.len());
    let posteriors = independent::each_output(gps, &data, 1.0, model.memory_limit, |output| {
        gps[output].fit_to(data.output(output), &options[output])
    })?;
    // Copies that a posterior skips are gaps in the table, so that it loads as it was saved.
    for (output, posterior) in posteriors.iter().enumerate() {
        for row in 0..data.len() {
            if posterior.given_rows().binary_search(&data.rows[row]).is_err() {
                (data.y[(row, output)], data.known_noise[(row, output)]) = (f64::NAN, 0.0);
            }
        }
    }
    let data = data.without_empty_rows();
    let reports: Vec<&FitReport> = posteriors.iter().filter_map(Posterior::fit_report).collect();
    let report = Some(FitReport::joined(&reports, prefix));
    let model = model.with_form(MultiForm::Independent(
        posteriors.iter().map(|posterior| posterior.gp().clone()).collect(),
    ));
    Ok(MultiPosterior {
        model,
        data,
        solution: independent::joined(posteriors)?,
        report,
        doubt: None,
    })
}

fn fit_together(
    model: &MultiGp,
    coupled: &Coupled,
    data: MultiObservations,
    options: &FitOptions<'_>,
) -> Result<MultiPosterior> {
    options.ensure_likelihood("a model whose outputs share a kernel")?;
    coupled.check(&model.table, &data)?;
    ensure_runs(coupled, &data)?;
    let options = &options.timed();
    let (copies, given) = (data.copies(), data);
    let data = given.select(&other_rows(given.len(), &copies));
    let coupled = coupled.centred_on(Points::of(&data.x));
    let limit = model.memory_limit;
    let found = with_search(&coupled, &data, limit, false, |search| fit::search(search, options))?;
    let (coupled, Found { values, mut report }) =
        with_shared_noise(coupled, found, &data, limit, options)?;
    let (learned, draws) = with_search(&coupled, &data, limit, false, |search| {
        let learned = Learned::new(search.params(), &report);
        let draws = match options.carries_doubt() && needs_draws(&coupled, &data, learned) {
            true => fit::draws(search, &values, Breadth::Vague, &mut report, options)?,
            false => Vec::new(),
        };
        search
            .constant_outputs()
            .for_each(|output| report.warn_about(output, Warning::ConstantTargets));
        Ok((learned, draws))
    })?;
    let is_shared = coupled.coupling == Coupling::Shared;
    let spent = coupled.own_freedoms();
    let fitted = model.with_form(MultiForm::Coupled(coupled)).with_values(&values);
    let are_skipped =
        report.name_copies(&copies, &given.rows, fitted.params(), given.has_known_noise());
    let data = if are_skipped { data } else { given };
    let mut posterior = fit::conditioned(&fitted, values, |model| {
        MultiPosterior::new(model, data.clone(), options.carries_doubt())
    })?;
    let held_out = posterior.solution.held_out(&data)?;
    for (output, held_out) in held_out.iter().enumerate() {
        let solve = |vector| Ok(posterior.solution.solver.precision_times(output, &vector));
        let warnings = Residuals { data: &data.output(output), held_out, solve: &solve }
            .warnings(&report, || false)?;
        warnings.into_iter().for_each(|warning| report.warn_about(output, warning));
    }
    if options.carries_doubt() {
        let mut ensemble = posterior.ensemble(Doubt::at(draws))?;
        if ensemble.members.is_empty() {
            ensemble = posterior.ensemble(
                Doubt::of_many_rows(&held_out, learned).with_periods(fitted.params(), &report),
            )?;
        } else {
            ensemble.weigh(&held_out, learned, |member| member.held_out(&data))?;
            // An output's own variance rests on its own rows, however many the others have.
            let each = ensemble.doubt.shares.iter_mut().zip(&held_out).enumerate();
            for (output, (share, own)) in each.filter(|_| !is_shared) {
                *share *= student_widening(own.len().saturating_sub(spent[output]));
            }
        }
        if is_shared {
            // So does its scale, which is solved for and so is the same in every draw.
            let widening = student_widening(
                held_out.iter().map(HeldOut::len).min().unwrap_or(0).saturating_sub(1),
            );
            ensemble.doubt.scale *= widening;
            ensemble.doubt.noise_scale *= widening;
        }
        posterior = posterior.with_doubt(ensemble);
    }
    Ok(MultiPosterior { report: Some(report), ..posterior })
}

/// A fidelity's multiple and mean would pass through two runs, and leave no sign of its discrepancy.
fn ensure_runs(coupled: &Coupled, data: &MultiObservations) -> Result<()> {
    let variances = coupled.own(coupled.layout().variances);
    let is_short = |&j: &usize| data.observed(j).len() < 3 && variances[j].is_plain();
    match (1..coupled.outputs).filter(|_| coupled.coupling == Coupling::Fidelities).find(is_short) {
        None => Ok(()),
        Some(output) => {
            let reason = "it takes three runs to learn a fidelity's multiple, mean and discrepancy; add some, or fix its `own_variance`";
            Err(Error::argument("data", reason).within("output", output))
        }
    }
}

/// The variance of the Gaussian that has the 95% interval of Student's t, to 12%.
fn student_widening(freedom: usize) -> f64 {
    let inverse = (freedom.max(1) as f64).recip();
    (1.0 + inverse * (1.21 + inverse * (1.44 + 2.83 * inverse))).powi(2)
}

/// An output with fewer rows than the first number has loadings and a variance that are in doubt, however
/// many rows the others have. Past the second number of cells, draws would take many times as long as the fit.
const SCARCE: (usize, usize) = (30, 1500);

fn needs_draws(coupled: &Coupled, data: &MultiObservations, learned: Learned) -> bool {
    let rows = || (0..data.outputs()).map(|output| data.observed(output).len());
    let (cells, is_scarce) = (rows().sum(), rows().any(|rows| rows < SCARCE.0));
    fit::needs_draws(cells, learned.total())
        || ((coupled.rank() > 0 || !coupled.is_separable()) && is_scarce && cells <= SCARCE.1)
}
