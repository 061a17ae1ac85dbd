//! The generalised model meets its data.

use super::evidence::Observed;
use super::{GeneralizedGp, GeneralizedPosterior};
use crate::data::{Inputs, Known, Observations, Outputs};
use crate::fit::{self, Breadth, Doubt, FitOptions, FitReport, Found, Learned, Warning};
use crate::inference::Thinned;
use crate::likelihood::{Scatter, Support};
use crate::params::{NamedParam, Param, Prior, Tabulated};
use crate::{Error, Result};
use std::sync::Arc;

/// The nats, and the nats for each row, by which Laplace's evidence may differ from expectation propagation's at its optimum.
/// Past that, the search is made again with the latter.
const MOST_ROUGHNESS: (f64, f64) = (1.0, 1e-3);

impl GeneralizedGp {
    /// The posterior given `y` at `x`, with every parameter as written. With no points it is the prior.
    ///
    /// # Errors
    /// If the data or a parameter is invalid, if a target is outside the family's support, if a setting or what is known of
    /// the targets belongs to another family, or if the work would pass the memory limit.
    pub fn condition(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
    ) -> Result<GeneralizedPosterior> {
        let data = self.read(x, y, Some(1.0))?;
        let model = self.suited_to(&data);
        model.check_data(&data)?;
        // What came from these rows is to stay, whatever rows follow.
        let values = Vec::from_iter(model.params().iter().map(NamedParam::value));
        GeneralizedPosterior::new(model.with_values(&values).thinned(&data)?, data.into(), false)
    }

    /// The posterior at the parameters that maximise the marginal likelihood, times any priors. The search, its report and
    /// the doubt in its predictions are those of [`Gp::fit`](crate::Gp::fit).
    ///
    /// # Errors
    /// As [`condition`](Self::condition), and if there are no points, or the targets do not bound the coefficients of a trend.
    pub fn fit(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
    ) -> Result<GeneralizedPosterior> {
        self.fit_with(x, y, FitOptions::new())
    }

    /// [`fit`](Self::fit), with options.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), and if a limit in the options is 0 or the objective is not the default.
    pub fn fit_with(
        &self,
        x: &(impl Inputs + ?Sized),
        y: &(impl Outputs + ?Sized),
        options: FitOptions<'_>,
    ) -> Result<GeneralizedPosterior> {
        fit(self, self.read(x, y, Some(1.0))?, &options.timed())
    }

    /// Where many targets are equal, a noise that is free to vanish there would. Rounding to a step has a twelfth of its square.
    fn rounding_of(&self, data: &Observations) -> f64 {
        let is_free =
            self.family.description.accepts == Known::Noise && !self.gp.noise_variance.is_fixed;
        Some(data.resolution().powi(2) / 12.0)
            .filter(|variance| is_free && variance.is_finite())
            .unwrap_or(0.0)
    }

    /// If every count is 0, or every trial succeeded, a mean is the likelier the further out it lies. So the search gives a free one a prior
    /// about where half an event in all the rows would put it, as under Jeffreys' prior. `None` if there is no need.
    fn bounded(&self, data: &Observations) -> Result<Option<Self>> {
        let support = self.family.description.support;
        let sign = match data.y.as_slice() {
            _ if !support.is_discrete() || !self.gp.without_level().mean.has_basis() => {
                return Ok(None);
            }
            y if y.iter().all(|&y| y == 0.0) => 1.0,
            y if support == Support::Successes && y == data.known_noise => -1.0,
            _ => return Ok(None),
        };
        let level = sign * (0.5 / data.known_noise.iter().sum::<f64>()).ln();
        if self.gp.mean.has_basis() || !level.is_finite() {
            return Err(Error::argument(
                "y",
                "no row has an event, or every trial has, which does not bound the mean; add rows, or give the mean a fixed value",
            ));
        }
        let gp = self.gp.clone().with_mean(Param::new(level).with_prior(Prior::normal(level, 1.0)));
        let mut model = Self { gp, ..self.clone() };
        // An endless dispersion would explain the zeros too.
        model.family.slots_mut().for_each(|dispersion| dispersion.is_fixed = true);
        Ok(Some(model.tabulated()))
    }
}

fn fit(
    model: &GeneralizedGp,
    data: Observations,
    options: &FitOptions<'_>,
) -> Result<GeneralizedPosterior> {
    options.ensure_likelihood("a generalized model")?;
    fit::ensure_points(data.len())?;
    let model = GeneralizedGp { rounding: model.rounding_of(&data), ..model.suited_to(&data) };
    model.check_data(&data)?;
    let copies =
        if model.family.description.support.is_discrete() { Vec::new() } else { data.copies() };
    let distinct = data.skipping(&copies).into_owned();
    let model = GeneralizedGp { gp: model.gp.centred_on(distinct.points()).into_owned(), ..model }
        .tabulated();
    let bounded = model.bounded(&data)?;
    let (is_one_sided, given) = (bounded.is_some(), model);
    let model = bounded.as_ref().unwrap_or(&given);
    let search = |model: &GeneralizedGp, is_refined, options: &FitOptions<'_>| {
        fit::search(&Observed::new(model, &distinct, is_refined)?, options)
    };
    let (model, mut found) =
        model.searched(&distinct, options, |model, options| search(model, false, options))?;
    let refine = |found: &mut Found, options: FitOptions<'_>| -> Result<()> {
        let mut refined = search(&model.with_values(&found.values), true, &options)?;
        refined.report.follow(&found.report);
        *found = refined;
        Ok(())
    };
    // The bound for Student's t is loosest where the tails are heavy, and so leads to light ones. It only finds the basin.
    if let (Scatter::ScaleMixture(_), Some(options)) =
        (model.scatter(), options.following(&found.report))
    {
        refine(&mut found, options.localised())?;
    }
    let condition = |Found { values, report }: &mut Found| {
        let fitted = given.with_inducing(model.inducing.clone()).with_values(values);
        let are_skipped =
            report.name_copies(&copies, &data.rows, fitted.params(), data.has_known_noise());
        GeneralizedPosterior::new(
            fitted,
            Arc::new(if are_skipped { &distinct } else { &data }.clone()),
            options.carries_doubt(),
        )
    };
    let mut posterior = condition(&mut found)?;
    // Among many zeros, Laplace's method can have a false optimum at a huge variance.
    let is_rough = matches!(model.scatter(), Scatter::Own(_))
        && posterior.solution.roughness > MOST_ROUGHNESS.0 + MOST_ROUGHNESS.1 * data.len() as f64;
    if let Some(options) = options.following(&found.report).filter(|_| is_rough) {
        drop(posterior);
        refine(&mut found, options)?;
        posterior = condition(&mut found)?;
    }

    let mut report = found.report;
    if options.carries_doubt() {
        posterior = match is_one_sided {
            true => posterior.with_doubt(Doubt::NONE, None)?,
            false => with_doubt(posterior, &distinct, is_rough, &mut report, options)?,
        };
    }
    match is_one_sided {
        true => report.warn(Warning::ConstantTargets),
        false => posterior.examine(&mut report, is_rough, options)?,
    }
    report.weigh_neighbors(&*posterior.latent().solved.factor)?;
    posterior.report = Some(report);
    Ok(posterior)
}

fn with_doubt(
    posterior: GeneralizedPosterior,
    distinct: &Observations,
    is_refined: bool,
    report: &mut FitReport,
    options: &FitOptions<'_>,
) -> Result<GeneralizedPosterior> {
    let mut model = posterior.model.without_level();
    let learned = Learned::new(model.params(), report);
    if fit::needs_draws(posterior.data.len(), learned.total()) {
        // A vague variance, once exponentiated, would swamp any mean.
        let breadth =
            if let Scatter::Own(_) = model.scatter() { Breadth::Weak } else { Breadth::Vague };
        if let Scatter::ScaleMixture(_) = model.scatter() {
            // Under other tails the noise variance is another quantity.
            model.family.slots_mut().for_each(|nu| nu.is_fixed = true);
            model = model.tabulated();
        }
        let fitted = Vec::from_iter(model.params().iter().map(NamedParam::value));
        let draws = fit::draws(
            &Observed::new(&model, distinct, is_refined)?,
            &fitted,
            breadth,
            report,
            options,
        )?;
        if !draws.is_empty() {
            return posterior.with_doubt(Doubt::at(draws), Some(learned));
        }
    }
    let doubt = Doubt::of_many_rows(std::slice::from_ref(&posterior.solution.held_out), learned);
    posterior.with_doubt(doubt.with_periods(model.params(), report), None)
}
